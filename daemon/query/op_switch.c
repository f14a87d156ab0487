/* daemon/query/op_switch.c: the ops that set rules: enable, disable and record. */
#include "daemon/model/model.h"
#include "daemon/query/op.h"
#include "daemon/trace/switches.h"

#include <errno.h>
#include <stdlib.h>

#define RULE_KEYS "match exclude app user pid"

/* The rows of a reply are those of `list`, with what the setting was. */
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

static void switch_close(struct op_call *call)
{
	struct switching *switching = call->cursor;

	op_list.close(&switching->list);
	rulebook_done(&switching->before);
	free(switching);
}

static int switch_open(struct op_call *call, bool on)
{
	struct switching *switching = calloc(1, sizeof(*switching));
	int r;

	if (!switching)
		return op_fail(call, -ENOMEM, "out of memory");
	switching->list = *call;
	r = op_list.open(&switching->list);
	if (r < 0) {
		op_fail(call, r, "%s", switching->list.why);
		free(switching);
		return r;
	}
	call->cursor = switching;
	if (rulebook_copy(&call->backend->trace->books[BOOK_ENABLED], &switching->before) < 0)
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

static const char *text_of(const json_t *row, const char *key)
{
	const char *text = json_string_value(json_object_get(row, key));

	return text ? text : "";
}

static bool was_enabled(const struct op_call *call, const json_t *row)
{
	const struct switching *switching = call->cursor;
	struct shm_label labels[SHM_LABELS_MAX];
	struct shm_subject subject = {
		.uid = (uid_t)json_integer_value(json_object_get(row, "uid")),
		.pid = call->request->pid,
		.app = text_of(row, "app"),
		.name = text_of(row, "name"),
		.labels = labels,
		.systemd_unit = call->caller.sees_all ? text_of(row, "systemd_unit")
						      : call->caller.systemd_unit,
	};
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(row, "labels"), key, value)
		if (subject.n_labels < SHM_LABELS_MAX && json_is_string(value))
			labels[subject.n_labels++] =
				(struct shm_label){ key, json_string_value(value) };
	return rulebook_decides_for_all(&switching->before, &subject);
}

static int switch_next(struct op_call *call, struct emit *out)
{
	struct switching *switching = call->cursor;
	struct emit *listed;
	json_t *row;
	size_t i;
	int r;

	if (!switches_sweep(call->backend->trace))
		return 1;
	listed = emit_new_tree();
	if (!listed)
		return -ENOMEM;
	emit_list(listed, NULL);
	r = op_list.next(&switching->list, listed);
	json_array_foreach(emit_tree(listed), i, row) {
		if (json_object_set_new(row, "was", json_boolean(was_enabled(call, row))) < 0)
			r = -ENOMEM;
		emit_json(out, NULL, json_incref(row));
	}
	if (emit_failed(listed))
		r = -ENOMEM;
	emit_free(listed);
	return r;
}

const struct op op_enable = {
	.name = "enable",
	.keys = RULE_KEYS,
	.always_fresh = true,
	.open = enable_open,
	.next = switch_next,
	.close = switch_close,
};

const struct op op_disable = {
	.name = "disable",
	.keys = RULE_KEYS,
	.always_fresh = true,
	.open = disable_open,
	.next = switch_next,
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

static int record_rows(struct op_call *call, struct emit *out)
{
	const struct rulebook *book = &call->backend->trace->books[BOOK_RECORDED];

	if (!switches_sweep(call->backend->trace))
		return 1;
	for (size_t i = 0; i < book->n; i++) {
		const struct rule *rule = book->rules[i];

		if (!scope_concerns(&rule->selector->scope, &call->caller))
			continue;
		emit_object(out, NULL);
		emit_string(out, "match", rule->selector->match.items[0]);
		emit_bool(out, "on", rule->on);
		rule_emit_details(rule, out);
		emit_end(out);
	}
	return 0;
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
	.open = record_open,
	.next = record_rows,
	.tail = record_tail,
};
