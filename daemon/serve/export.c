/* The table of output formats, and the op that feeds one of them all metrics. */
#include "daemon/serve/export.h"

#include "daemon/serve/prometheus/formats.h"

#include <errno.h>
#include <stdlib.h>

#define PIECE_SIZE 65536

const struct metric_format *const export_formats[] = {
	&prometheus_text,
	&prometheus_protobuf,
	NULL,
};

struct export_cursor {
	const struct metric_format *format;
	void *writer;
	struct op_call metrics; /* Open until the writer has them all. */
	struct buffer piece;
};

static int add_metric(void *context, const struct op_call *call, const void *metric)
{
	struct export_cursor *cursor = context;

	(void)call;
	return cursor->format->add(cursor->writer, metric);
}

static int export_rows(struct op_call *call)
{
	struct export_cursor *cursor = call->cursor;
	int r;

	if (cursor->metrics.op) {
		r = op_next(&cursor->metrics);
		if (r == 0)
			op_close(&cursor->metrics);
		return r < 0 ? op_fail(call, r, "%s", cursor->metrics.why) : 1;
	}
	cursor->piece.size = 0;
	r = cursor->format->write(cursor->writer, &cursor->piece, PIECE_SIZE);
	if (r < 0 || cursor->piece.failed)
		return -ENOMEM;
	if (cursor->piece.size > 0)
		op_yield(call, &(struct export_piece){ cursor->piece.data, cursor->piece.size });
	return r;
}

static void emit_piece(const void *piece, struct emit *out)
{
	emit_object(out, NULL);
	emit_string(out, "text", ((const struct export_piece *)piece)->data);
	emit_end(out);
}

static void export_close(struct op_call *call)
{
	struct export_cursor *cursor = call->cursor;

	op_close(&cursor->metrics);
	if (cursor->writer)
		cursor->format->close(cursor->writer);
	buffer_done(&cursor->piece);
	free(cursor);
}

static int export_open(struct op_call *call)
{
	struct export_cursor *cursor = call->cursor = calloc(1, sizeof(*cursor));
	int r;

	if (!cursor)
		return -ENOMEM;
	cursor->format = call->request->format ? call->request->format : export_formats[0];
	cursor->writer = cursor->format->open(&call->backend->core->config);
	cursor->metrics = (struct op_call){
		.backend = call->backend,
		.request = call->request,
		.caller = call->caller,
		.sink = { add_metric, cursor },
	};
	r = cursor->writer ? op_open(&cursor->metrics, &op_metrics) : -ENOMEM;
	if (r < 0)
		export_close(call);
	return r;
}

const struct op op_prometheus = {
	.name = "prometheus",
	.keys = "match exclude app user without uids",
	.open = export_open,
	.rows = export_rows,
	.emit_row = emit_piece,
	.close = export_close,
};
