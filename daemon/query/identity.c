/* Takes a row's owner and series from the model, and writes them as JSON. */
#include "daemon/query/identity.h"

#include "daemon/model/structures.h"

struct row_owner row_owner_of(const struct owner *owner)
{
	const struct process *process = process_of(owner);
	const struct app *app = app_of(owner);
	const char *unit = process ? process->systemd_unit : app->systemd_unit;
	struct row_owner row = {
		.by = (enum request_by)(REQUEST_BY_THREAD + owner->tier),
		.app = app->owner.name,
		.user = app->user_name,
		.uid = app->user->uid,
		.systemd_unit = unit && unit[0] ? unit : NULL,
		.alive = owner_is_alive(owner),
		.pid = process ? process->pid : 0,
		.type = owner->tier == TIER_TYPE ? owner->name : NULL,
		.group = owner->tier == TIER_GROUP ? owner->name : NULL,
	};

	if (owner->tier == TIER_THREAD) {
		const struct thread *thread = (const struct thread *)owner;

		row.has_tid = thread->serial != 0;
		row.tid = thread->tid;
		row.id = thread->type_id;
		row.thread = owner->name;
		row.type = owner->in[TIER_TYPE]->name;
		row.group = owner->in[TIER_GROUP]->name;
	}
	return row;
}

void row_series_of(const struct series *series, const struct series *labelled, uint64_t labels,
		   struct row_series *ret)
{
	const struct series_key *key = &series->key;

	ret->name = key->name;
	ret->kind = key->kind;
	ret->unit = key->kind == SHM_PHASE ? "ns" : key->unit[0] ? key->unit : NULL;
	ret->help = series->help;
	ret->phase_kind = key->phase_kind;
	ret->merge = series->merge;
	ret->numerator = key->numerator;
	ret->denominator = key->denominator;
	ret->enabled = false;
	ret->n_labels = 0;
	for (size_t i = 0; i < labelled->key.n_labels; i++)
		if (labels >> i & 1)
			ret->labels[ret->n_labels++] = labelled->labels[i];
}

static void emit_int_if(struct emit *out, const char *key, bool known, int64_t value)
{
	if (known)
		emit_int(out, key, value);
	else
		emit_null(out, key);
}

void row_owner_emit(const struct row_owner *owner, struct emit *out)
{
	bool is_thread = owner->by == REQUEST_BY_THREAD;

	emit_string(out, "app", owner->app);
	emit_string(out, "user", owner->user);
	emit_uint(out, "uid", owner->uid);
	emit_string(out, "systemd_unit", owner->systemd_unit);
	if (owner->pid || is_thread || owner->by == REQUEST_BY_PROCESS)
		emit_int(out, "pid", owner->pid);
	if (is_thread) {
		emit_int_if(out, "tid", owner->has_tid, owner->tid);
		emit_string(out, "thread", owner->thread);
	}
	if (is_thread || owner->by == REQUEST_BY_TYPE)
		emit_string(out, "type", owner->type);
	if (is_thread)
		emit_int_if(out, "id", owner->has_tid && owner->type, owner->id);
	if (is_thread || owner->by == REQUEST_BY_GROUP)
		emit_string(out, "group", owner->group);
	emit_bool(out, "alive", owner->alive);
}

void row_labels_emit(const struct shm_label *labels, size_t n_labels, struct emit *out)
{
	emit_object(out, "labels");
	for (size_t i = 0; i < n_labels; i++)
		emit_string(out, labels[i].key, labels[i].value);
	emit_end(out);
}

void row_series_emit(const struct row_series *series, struct emit *out)
{
	static const char *const phase_kinds[] = {
		[SHM_CONCURRENT] = "concurrent", [SHM_PAUSE] = "pause", [SHM_STALL] = "stall"
	};
	static const char *const merges[] = {
		[SHM_MERGE_SUM] = "sum", [SHM_MERGE_MAX] = "max", [SHM_MERGE_MIN] = "min"
	};

	emit_string(out, "name", series->name);
	emit_string(out, "kind", shm_kind_name(series->kind));
	emit_string(out, "unit", series->unit);
	emit_string(out, "help", series->help);
	row_labels_emit(series->labels, series->n_labels, out);
	if (series->kind == SHM_PHASE)
		emit_string(out, "phase_kind", phase_kinds[series->phase_kind]);
	if (series->kind == SHM_GAUGE)
		emit_string(out, "merge", merges[series->merge]);
	if (series->kind == SHM_RATIO) {
		emit_string(out, "numerator_name", series->numerator);
		emit_string(out, "denominator_name", series->denominator);
	}
	emit_bool(out, "enabled", series->enabled);
}
