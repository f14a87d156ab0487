#include "daemon/query/op.h"

#include "base/suggest.h"
#include "daemon/serve/http/http.h"
#include "daemon/trace/trace.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct entry {
	const struct op *op;
	bool changes;
	bool shows_threads;
} ops[] = {
	{ .op = &op_status },
	{ .op = &op_list },
	{ .op = &op_get },
	{ .op = &op_history },
	{ .op = &op_states, .shows_threads = true },
	{ .op = &op_mmu },
	{ .op = &op_prometheus },
	{ .op = &op_trace },
	{ .op = &op_record, .changes = true },
	{ .op = &op_enable, .changes = true },
	{ .op = &op_disable, .changes = true },
	{ .op = &op_reset, .changes = true },
	{ .op = &op_forget, .changes = true },
};

#define N_OPS (sizeof(ops) / sizeof(*ops))

static const struct entry *entry_of(const char *name)
{
	for (size_t i = 0; i < N_OPS; i++)
		if (strcmp(ops[i].op->name, name) == 0)
			return &ops[i];
	return NULL;
}

const struct op *op_find(const char *name)
{
	const struct entry *entry = entry_of(name);

	return entry ? entry->op : NULL;
}

bool op_changes(const struct op *op)
{
	return entry_of(op->name)->changes;
}

bool op_shows_threads(const struct op *op)
{
	return entry_of(op->name)->shows_threads;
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
	int r = call->op->rows ? call->op->rows(call) : call->op->next(call, call->sink.context);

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

	for (size_t i = 0; i < N_OPS; i++) {
		size_t length = strlen(names);

		suggestion_offer(&suggestion, ops[i].op->name);
		(void)snprintf(names + length, sizeof(names) - length, "%s%s", i > 0 ? ", " : "",
			       ops[i].op->name);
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
