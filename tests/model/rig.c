/* Feeds a model on an injected clock, and asks it. */
#include "tests/model/rig.h"

#include "daemon/core/drops.h"
#include "daemon/model/client.h"
#include "proto/bucket.h"

#include <event2/event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void need(bool condition, const char *what)
{
	if (condition)
		return;
	(void)fprintf(stderr, "rig: %s\n", what);
	abort();
}

struct rig *rig_new(void)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	need(rig && config_init(&rig->core.config) == 0 && drops_new(&rig->core.drops) == 0 &&
		     model_add(&rig->core, &rig->model) == 0 && core_start(&rig->core) == 0,
	     "out of memory");
	rig->backend = (struct backend){ .core = &rig->core, .model = rig->model };
	rig->caller.sees_all = true;
	rig->now = 1000 * SECONDS;
	rig->wall_at_boot = RIG_WALL;
	rig->replies = json_array();
	return rig;
}

void rig_add_history(struct rig *rig)
{
	rig->core.base = event_base_new();
	need(rig->core.base && event_base_priority_init(rig->core.base, DAEMON_PRIORITIES) == 0 &&
		     history_new(&rig->core, &rig->history) == 0,
	     "cannot make a history");
	model_set_history(rig->model, rig->history);
}

void rig_start_history(struct rig *rig)
{
	need(rig->has_started_history || history_module.start(rig->history) == 0,
	     "cannot start the history");
	rig->has_started_history = true;
}

void rig_free(struct rig *rig)
{
	if (rig->has_started_history)
		history_module.stop(rig->history);
	history_free(rig->history);
	core_stop(&rig->core);
	if (rig->core.base)
		event_base_free(rig->core.base);
	drops_free(rig->core.drops);
	config_done(&rig->core.config);
	json_decref(rig->replies);
	free(rig);
}

static void flush(struct rig *rig)
{
	struct batch head = { .size = (uint32_t)rig->size };

	if (rig->size == 0)
		return;
	memcpy(rig->batch, &head, sizeof(head));
	model_batch(rig->model, rig->client, (const struct batch *)rig->batch);
	rig->size = 0;
}

static struct binding *level_of(const struct rig *rig, uint64_t id, uint32_t handle)
{
	const struct client *client = client_find(rig->model, id);
	struct binding *binding = client ? binding_find(client, handle) : NULL;

	return binding && binding->process_cell && binding->process_cell->kind == SHM_LEVEL
		       ? binding
		       : NULL;
}

static void report_levels(struct rig *rig)
{
	uint64_t writer = rig->client;

	flush(rig);
	for (size_t i = 0; i < rig->n_levels; i++) {
		const struct binding *level =
			level_of(rig, rig->levels[i].client, rig->levels[i].handle);
		struct batch_number value = { .is_int = true,
					      .integer = level ? (int64_t)level->added.lo : 0 };
		struct batch_value item = { .value = value, .min = value, .max = value };

		if (!level)
			continue;
		rig->client = rig->levels[i].client;
		if (!wide_fits(level->added))
			rig_announce(
				rig,
				(struct shm_series){ .handle = level->handle, .per_thread = true },
				NULL);
		rig_thread(rig, (struct batch_thread){ 0 });
		rig_item(rig, BATCH_LEVEL, level->handle, &item, sizeof(item));
		flush(rig);
	}
	rig->n_levels = 0;
	rig->client = writer;
}

void rig_settle(struct rig *rig)
{
	report_levels(rig);
	model_settle(rig->model);
}

void rig_tick(struct rig *rig, uint64_t after)
{
	rig_settle(rig);
	rig->now += after;
	model_tick(rig->model, rig->now, rig->wall_at_boot + rig->now);
}

void rig_idle(struct rig *rig, uint64_t ns)
{
	for (uint64_t i = 0; i < ns / TICK; i++)
		rig_tick(rig, TICK);
}

void rig_reload(struct rig *rig)
{
	struct buffer out = { 0 };
	struct decoder in;

	rig_settle(rig);
	model_save(rig->model, &out);
	in = decoder_of(out.data, out.size);
	need(!out.failed && model_load(rig->model, &in) == 0 && decoder_left(&in) == 0,
	     "cannot load what was saved");
	buffer_done(&out);
}

void rig_client(struct rig *rig, struct model_client client)
{
	flush(rig);
	client.pid = client.pid ? client.pid : (pid_t)client.id;
	client.start = client.start ? client.start : rig->now - TICK;
	client.app = client.app ? client.app : "app";
	rig->client = client.id;
	model_client(rig->model, &client);
}

void rig_as(struct rig *rig, uint64_t client)
{
	flush(rig);
	rig->client = client;
}

void rig_end(struct rig *rig, uint64_t client, uint64_t time)
{
	report_levels(rig);
	model_client_end(rig->model, client, time);
}

void rig_announce(struct rig *rig, struct shm_series series, const char *labels)
{
	const char **texts[] = { &series.unit, &series.help, &series.numerator, &series.denominator,
				 &series.fields };
	char copy[256], *rest = labels ? copy : NULL;

	flush(rig);
	for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++)
		*texts[i] = *texts[i] ? *texts[i] : "";
	(void)snprintf(copy, sizeof(copy), "%s", labels ? labels : "");
	for (; rest; series.n_labels++) {
		series.labels[series.n_labels].key = strsep(&rest, "=");
		series.labels[series.n_labels].value = strsep(&rest, ",");
	}
	model_series(rig->model, rig->client, &series);
}

void rig_series(struct rig *rig, uint32_t handle, enum shm_kind kind, const char *name,
		const char *labels)
{
	rig_announce(rig, (struct shm_series){ .handle = handle, .kind = kind, .name = name },
		     labels);
}

void rig_item(struct rig *rig, enum batch_type type, uint32_t handle, void *item, size_t size)
{
	struct batch_item head = { handle, (uint16_t)type, (uint16_t)(size / 8) };

	need(rig->size > 0 && rig->size + size <= sizeof(rig->batch), "no room in a batch");
	memcpy(item, &head, sizeof(head));
	memcpy((char *)rig->batch + rig->size, item, size);
	rig->size += size;
}

void rig_thread(struct rig *rig, struct batch_thread thread)
{
	flush(rig);
	thread.tid = (int32_t)thread.serial;
	thread.start = thread.start ? thread.start : rig->now - TICK;
	rig->size = sizeof(struct batch);
	rig_item(rig, BATCH_THREAD, 0, &thread, sizeof(thread));
}

void rig_add(struct rig *rig, uint32_t handle, int64_t value)
{
	struct batch_add item = { .value = value };

	rig_item(rig, BATCH_ADD, handle, &item, sizeof(item));
	if (!level_of(rig, rig->client, handle))
		return;
	need(rig->n_levels < sizeof(rig->levels) / sizeof(rig->levels[0]), "too many levels");
	rig->levels[rig->n_levels].client = rig->client;
	rig->levels[rig->n_levels++].handle = handle;
}

void rig_set(struct rig *rig, uint32_t handle, struct batch_number value)
{
	struct batch_value item = { .value = value, .min = value, .max = value };

	rig_item(rig, BATCH_GAUGE, handle, &item, sizeof(item));
}

void rig_sample(struct rig *rig, uint32_t handle, uint64_t value, uint64_t times)
{
	struct batch_samples head = { .count = times, .min = value, .max = value, .n_buckets = 1 };
	struct batch_bucket bucket = { shm_bucket(value), times };
	uint64_t item[(sizeof(head) + sizeof(bucket)) / 8];

	for (uint64_t i = 0; i < times; i++)
		head.sum = wide_add(head.sum, wide_of_unsigned(value));
	memcpy(item, &head, sizeof(head));
	memcpy((char *)item + sizeof(head), &bucket, sizeof(bucket));
	rig_item(rig, BATCH_SAMPLES, handle, item, sizeof(item));
}

void rig_stay(struct rig *rig, uint32_t handle, uint64_t ns, uint64_t entries)
{
	struct batch_state item = { .ns = ns, .entries = entries };

	rig_item(rig, BATCH_STATE, handle, &item, sizeof(item));
}

static json_t *keep(struct rig *rig, json_t *value)
{
	need(value && json_array_append(rig->replies, value) == 0, "no value");
	return value;
}

void rig_forget_replies(struct rig *rig)
{
	(void)json_array_clear(rig->replies);
}

json_t *rig_parse(struct rig *rig, const char *text)
{
	char *copy = strdup(text);
	json_t *value;

	need(copy, "out of memory");
	for (char *quote = copy; (quote = strchr(quote, '\''));)
		*quote = '"';
	value = json_loads(copy, JSON_DECODE_ANY, NULL);
	need(value, text);
	free(copy);
	json_decref(keep(rig, value));
	return value;
}

static void on_wake(struct op_call *call)
{
	(void)call;
}

int rig_open(struct rig *rig, struct rig_call *call, const char *request)
{
	static const struct op *const ops[] = { &op_get,   &op_history, &op_states, &op_list,
						&op_reset, &op_forget,	&op_mmu,    &op_worst };
	int r;

	rig_settle(rig);
	*call = (struct rig_call){
		.rig = rig, .call = { &rig->backend, &call->request, rig->caller, .wake = on_wake }
	};
	need(request_from_json(rig_parse(rig, request), &call->request, call->call.why) == 0,
	     call->call.why);
	for (size_t i = 0; i < sizeof(ops) / sizeof(ops[0]); i++)
		if (strcmp(ops[i]->name, call->request.op) == 0)
			call->op = ops[i];
	need(call->op && request_check_keys(&call->request, call->op->keys, call->call.why) == 0,
	     request);
	if (call->op == &op_worst || request_is_range(&call->request))
		rig_start_history(rig);
	r = op_open(&call->call, call->op);
	if (r < 0) {
		request_done(&call->request);
		return r;
	}
	call->out = emit_new_text();
	call->call.sink = op_json_sink(call->out);
	emit_list(call->out, NULL);
	return 0;
}

bool rig_step(struct rig_call *call)
{
	int r;

	rig_settle(call->rig);
	if (call->request.for_ns)
		need(op_finish(&call->call) == 0, call->call.why);
	r = op_next(&call->call);
	need(r >= 0, call->call.why);
	if (r == OP_WAITS)
		history_finish(call->rig->history);
	return r > 0;
}

static json_t *take(struct rig *rig, struct emit *out)
{
	json_t *value;
	const char *text;
	size_t size;

	emit_end(out);
	text = emit_text(out, &size);
	json_decref(value = keep(rig, json_loadb(text, size, 0, NULL)));
	emit_free(out);
	return value;
}

json_t *rig_close(struct rig_call *call)
{
	while (rig_step(call))
		continue;
	op_close(&call->call);
	request_done(&call->request);
	return take(call->rig, call->out);
}

json_t *rig_ask(struct rig *rig, const char *format, ...)
{
	struct rig_call call;
	char request[512];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(request, sizeof(request), format, arguments);
	va_end(arguments);
	need(rig_open(rig, &call, request) == 0, call.call.why);
	return rig_close(&call);
}

json_t *rig_status(struct rig *rig)
{
	struct emit *out = emit_new_text();

	rig_settle(rig);
	emit_object(out, NULL);
	op_status.tail(&(struct op_call){ .backend = &rig->backend, .caller = rig->caller }, out);
	return take(rig, out);
}

json_t *json_at(const json_t *value, const char *path)
{
	char copy[128], *rest = *path ? copy : NULL;

	(void)snprintf(copy, sizeof(copy), "%s", path);
	while (rest) {
		const char *key = strsep(&rest, "/");

		value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
					     : json_object_get(value, key);
	}
	return (json_t *)value;
}
