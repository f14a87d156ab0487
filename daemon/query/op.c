/* Takes an op through its steps, finds one by name, and writes its errors. */
#include "daemon/query/op.h"

#include "base/suggest.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const struct op *op_find(const struct backend *backend, const char *name)
{
	const struct op *const *op = backend->ops;

	while (*op && strcmp((*op)->name, name) != 0)
		op++;
	return *op;
}

int op_fail(struct op_call *call, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(call->why, sizeof(call->why), format, arguments);
	va_end(arguments);
	return error;
}

void op_yield(struct op_call *call, const void *row)
{
	if (call->sink_error == 0)
		call->sink_error = call->sink.row(call->sink.context, call, row);
}

int op_open(struct op_call *call, const struct op *op)
{
	int r;

	if (op->of_range && request_is_range(call->request))
		op = op->of_range;
	call->op = op;
	call->now = daemon_now();
	call->cursor = NULL;
	r = op->open ? op->open(call) : 0;
	if (r < 0)
		call->op = NULL;
	return r;
}

int op_finish(struct op_call *call)
{
	call->now = daemon_now();
	return call->op->finish ? call->op->finish(call) : 0;
}

int op_next(struct op_call *call)
{
	int r = call->op->rows(call);

	return call->sink_error < 0 ? call->sink_error : r;
}

void op_close(struct op_call *call)
{
	if (call->op && call->op->close)
		call->op->close(call);
	call->op = NULL;
}

static int emit_row(void *out, const struct op_call *call, const void *row)
{
	call->op->emit_row(row, out);
	return emit_failed(out) ? -ENOMEM : 0;
}

struct row_sink op_json_sink(struct emit *out)
{
	return (struct row_sink){ emit_row, out };
}

int op_fail_unknown(struct op_call *call)
{
	struct suggestion suggestion = { .typed = call->request->op };
	char names[REQUEST_WHY_SIZE] = "";

	for (const struct op *const *op = call->backend->ops; *op; op++) {
		size_t length = strlen(names);

		suggestion_offer(&suggestion, (*op)->name);
		(void)snprintf(names + length, sizeof(names) - length, "%s%s",
			       length > 0 ? ", " : "", (*op)->name);
	}
	if (suggestion.best)
		return op_fail(call, -EINVAL, "op: unknown \"%.64s\"; did you mean \"%s\"?",
			       suggestion.typed, suggestion.best);
	return op_fail(call, -EINVAL, "op: unknown \"%.64s\"; expected %s", suggestion.typed,
		       names);
}

static const char *code_of(int error)
{
	static const struct {
		int error;
		const char *code;
	} codes[] = {
		{ -EINVAL, "bad_request" }, { -EPERM, "denied" }, { -ENOENT, "not_found" },
		{ -E2BIG, "too_large" },    { -EBUSY, "busy" },
	};

	for (size_t i = 0; i < sizeof(codes) / sizeof(*codes); i++)
		if (codes[i].error == error)
			return codes[i].code;
	return "failed";
}

void op_emit_error(struct emit *out, int error, const char *message)
{
	emit_object(out, NULL);
	emit_bool(out, "ok", false);
	emit_object(out, "error");
	emit_string(out, "code", code_of(error));
	emit_string(out, "message", message);
	emit_end(out);
	emit_end(out);
}
