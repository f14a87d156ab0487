/* daemon/query/op_trace.c: the op `trace`, which hands its connection to a reader. */
#include "daemon/query/op.h"
#include "daemon/trace/reader.h"

#include <errno.h>

static void end_stream(void *stream)
{
	stream_end(stream);
}

static int trace_open(struct op_call *call)
{
	const struct request *request = call->request;
	struct reader_request asked = {
		.request = request,
		.now = call->now,
		.output = { .caller = &call->caller,
			    .buffer = stream_output(call->stream),
			    .end = end_stream,
			    .context = call->stream },
	};
	const char *format = "json";
	struct reader *reader;
	int r;

	if (request_string(request, "format", &format, call->why) < 0 ||
	    request_string(request, "where", &asked.where, call->why) < 0 ||
	    request_seconds(request, "last", &asked.last_ns, call->why) < 0)
		return -EINVAL;
	asked.output.binary = strcmp(format, "binary") == 0;
	if (!asked.output.binary && strcmp(format, "json") != 0)
		return op_fail(call, -EINVAL, "format: expected json or binary");
	if (asked.last_ns && request->for_ns)
		return op_fail(call, -EINVAL, "last: it reads the past, so it cannot go with for");
	r = reader_open(call->backend->trace, &asked, &reader, call->why);
	if (r == 0)
		call->cursor = reader;
	return r;
}

static void trace_tail(struct op_call *call, struct emit *out)
{
	emit_uint(out, "now_ns", call->now);
	reader_describe(call->cursor, out);
}

static void trace_drained(struct op_call *call)
{
	reader_resume(call->cursor);
}

static void trace_stop(struct op_call *call)
{
	reader_stop(call->cursor);
}

static void trace_close(struct op_call *call)
{
	reader_close(call->cursor);
}

const struct op op_trace = {
	.name = "trace",
	.keys = OP_SELECT_KEYS " for last where format",
	.always_fresh = true,
	.takes_over = true,
	.open = trace_open,
	.tail = trace_tail,
	.close = trace_close,
	.drained = trace_drained,
	.stop = trace_stop,
};
