/* daemon/query/op_switch.c: the ops that set rules: enable, disable and record. */
#include "daemon/query/op.h"
#include "daemon/query/op_list.h"
#include "daemon/trace/switches.h"

#include <errno.h>
#include <stdlib.h>

#define RULE_KEYS "match exclude app user pid"

/* A row of `list`, with what the setting was. */
struct switch_row {
	const struct list_row *listed;
	bool was_enabled;
};

struct switching {
	struct rulebook before;
	struct op_call list;
};

static int set_rule(struct op_call *call, enum book book, struct selector *selector, bool on)
{
	struct trace *trace = call->backend->trace;
	struct rule_change change = { .on = on, .owner = call->caller.uid, .selector = selector };
	int r;

	if (selector->scope.pid) {
		const struct trace_client *client = trace_find_process(trace, &selector->scope);

		if (!client)
			return op_fail(call, -ENOENT, "pid: no client with pid %d is running",
				       (int)selector->scope.pid);
		change.process = client->harvest->id;
		/* So that the rule tells which app's rows it bears on. */
		selector->scope.uid = client->harvest->uid;
		selector->scope.app = client->harvest->app;
	}
	r = trace_rule(trace, book, &change);
	if (r == -E2BIG)
		return op_fail(call, r,
			       "a user may have %d patterns of %u bytes in all in force; a wider "
			       "pattern, such as \"*\", replaces those that it covers",
			       RULES_PER_USER, SELECTOR_TEXT_MAX);
	return r < 0 ? op_fail(call, r, "out of memory") : 0;
}

static int rule_from_call(struct op_call *call, enum book book, bool on)
{
	struct selector *selector;
	int r = selector_of_request(call->request, &call->caller, &selector, call->why);

	if (r < 0)
		return r;
	r = set_rule(call, book, selector, on);
	free(selector);
	return r;
}

static bool was_enabled(const struct op_call *call, const struct list_row *row)
{
	const struct switching *switching = call->cursor;
	const struct shm_subject subject = {
		.uid = row->owner.uid,
		.pid = call->request->pid,
		.app = row->owner.app,
		.systemd_unit =
			call->caller.sees_all ? row->owner.systemd_unit : call->caller.systemd_unit,
		.name = row->series.name,
		.labels = row->series.labels,
		.n_labels = row->series.n_labels,
	};

	return rulebook_decides_for_all(&switching->before, &subject);
}

static int take_listed(void *call, const struct op_call *list, const void *row)
{
	(void)list;
	op_yield(call, &(struct switch_row){ row, was_enabled(call, row) });
	return 0;
}

static void switch_close(struct op_call *call)
{
	struct switching *switching = call->cursor;

	op_close(&switching->list);
	rulebook_done(&switching->before);
	free(switching);
}

static int switch_open(struct op_call *call, bool on)
{
	struct switching *switching = calloc(1, sizeof(*switching));
	int r;

	if (!switching)
		return op_fail(call, -ENOMEM, "out of memory");
	call->cursor = switching;
	switching->list = (struct op_call){ .backend = call->backend,
					    .request = call->request,
					    .caller = call->caller,
					    .now = call->now,
					    .sink = { take_listed, call } };
	r = op_open(&switching->list, &op_list);
	if (r < 0)
		op_fail(call, r, "%s", switching->list.why);
	else if (rulebook_copy(&call->backend->trace->books[BOOK_ENABLED], &switching->before) < 0)
		r = op_fail(call, -ENOMEM, "out of memory");
	else
		r = rule_from_call(call, BOOK_ENABLED, on);
	if (r < 0)
		switch_close(call);
	return r;
}

static int enable_open(struct op_call *call)
{
	return switch_open(call, true);
}

static int disable_open(struct op_call *call)
{
	return switch_open(call, false);
}

static int switch_rows(struct op_call *call)
{
	struct switching *switching = call->cursor;

	return switches_sweep(call->backend->trace) ? op_next(&switching->list) : 1;
}

static void emit_switch_row(const void *data, struct emit *out)
{
	const struct switch_row *row = data;

	emit_object(out, NULL);
	list_row_emit_members(row->listed, out);
	emit_bool(out, "was", row->was_enabled);
	emit_end(out);
}

const struct op op_enable = {
	.name = "enable",
	.keys = RULE_KEYS,
	.always_fresh = true,
	.changes = true,
	.open = enable_open,
	.rows = switch_rows,
	.emit_row = emit_switch_row,
	.close = switch_close,
};

const struct op op_disable = {
	.name = "disable",
	.keys = RULE_KEYS,
	.always_fresh = true,
	.changes = true,
	.open = disable_open,
	.rows = switch_rows,
	.emit_row = emit_switch_row,
	.close = switch_close,
};

static int record_open(struct op_call *call)
{
	const struct request *request = call->request;
	bool on;
	int r = request_bool(request, "on", &on, call->why);

	if (r == 0 && (request->match.n > 0 || request->exclude.n > 0 || request->app ||
		       request->user || request->pid))
		return op_fail(
			call, -EINVAL,
			"on: expected true or false beside match, exclude, app, user or pid");
	return r <= 0 ? r : rule_from_call(call, BOOK_RECORDED, on);
}

static int record_rows(struct op_call *call)
{
	const struct rulebook *book = &call->backend->trace->books[BOOK_RECORDED];

	if (!switches_sweep(call->backend->trace))
		return 1;
	for (size_t i = 0; i < book->n; i++)
		if (scope_concerns(&book->rules[i]->selector->scope, &call->caller))
			op_yield(call, book->rules[i]);
	return 0;
}

static void emit_record_row(const void *row, struct emit *out)
{
	const struct series_rule *rule = row;

	emit_object(out, NULL);
	emit_string(out, "match", rule->selector->match.items[0]);
	emit_bool(out, "on", rule->on);
	rule_emit_details(rule, out);
	emit_end(out);
}

static void record_tail(struct op_call *call, struct emit *out)
{
	struct scope scope = scope_of_caller(&call->caller);

	emit_uint(out, "bytes", recorder_extent(&call->backend->trace->recorder, &scope).bytes);
	emit_uint(out, "record_size", call->backend->core->config.trace.record_size);
}

const struct op op_record = {
	.name = "record",
	.keys = RULE_KEYS " on",
	.always_fresh = true,
	.changes = true,
	.open = record_open,
	.rows = record_rows,
	.emit_row = emit_record_row,
	.tail = record_tail,
};
