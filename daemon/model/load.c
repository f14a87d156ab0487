/* Reads what save.c writes. It trusts no byte: whatever it has built when it fails can be freed. */
#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/expiry.h"
#include "daemon/model/exported.h"
#include "daemon/model/feed.h"
#include "daemon/model/open_timers.h"
#include "daemon/model/process.h"
#include "daemon/model/saved.h"
#include "daemon/model/series.h"
#include "daemon/model/share.h"
#include "daemon/model/worst.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct model_loader {
	struct model *model;
	struct decoder *in;
	uint32_t version;
	struct app *app;
	struct table series; /* The app's, by id. */
};

struct known_series {
	struct table_link link;
	struct series *series;
};

static uint64_t load_time(struct decoder *in)
{
	return decode_below(in, SAVED_TIME_LIMIT);
}

/* A time or a count that version 1 did not have. */
static uint64_t load_added(const struct model_loader *loader)
{
	return loader->version > 1 ? load_time(loader->in) : 0;
}

static struct birth load_birth(struct decoder *in)
{
	struct birth birth = { .start = load_time(in) };

	birth.seen = load_time(in);
	return birth;
}

static void load_gaps(struct decoder *in, struct gaps *gaps)
{
	for (size_t i = 0; i < GAPS_KEPT; i++) {
		gaps->spans[i].from = load_time(in);
		gaps->spans[i].to = load_time(in);
	}
}

static void load_expiry(struct decoder *in, struct tree *queue, struct expiry *expiry,
			bool may_wait)
{
	bool queued = decode_bool(in);
	uint64_t since = load_time(in);

	expiry_cancel(queue, expiry);
	if (queued && may_wait)
		expiry_set(queue, expiry, since == EXPIRY_AT_ONCE ? since + 1 : since);
}

static void load_timeline(const struct model_loader *loader, struct timeline *timeline)
{
	struct decoder *in = loader->in;
	uint64_t last = 0;

	timeline->now = load_time(in);
	timeline->before = decode_below(in, timeline->now + 1);
	timeline->step = decode_below(in, timeline->now + 1);
	timeline->cut = decode_below(in, timeline->now + 1);
	timeline->powered_off = decode_uint(in);
	timeline->missed = decode_uint(in);
	timeline->last_gap = load_added(loader);
	while (decode_bool(in)) {
		struct mark mark = { .time = decode_below(in, timeline->cut + 1) };

		mark.powered_off = decode_uint(in);
		mark.missed = decode_uint(in);
		mark.keeps = (uint32_t)decode_below(in, KEEP_OWN + 1);
		if (mark.time < last || timeline->n_marks == TIMELINE_OWN_MARKS)
			(void)decoder_fail(in, -EBADMSG);
		else
			timeline->marks[timeline->n_marks++] = mark;
		last = mark.time;
	}
}

static struct series *series_of(const struct model_loader *loader, uint64_t id)
{
	const struct table *table = &loader->series;

	for (struct table_link *l = table_first(table, table_hash_number(table, 0, id)); l;
	     l = table_next(l))
		if (CONTAINER_OF(l, struct known_series, link)->series->id == id)
			return CONTAINER_OF(l, struct known_series, link)->series;
	return NULL;
}

static void clear_series(struct table *table)
{
	for (struct table_link *link = table_walk(table, NULL), *next; link; link = next) {
		next = table_walk(table, link);
		free(CONTAINER_OF(link, struct known_series, link));
	}
	table_done(table);
}

static void load_series(struct model_loader *loader)
{
	struct shm_label labels[SHM_LABELS_MAX];
	struct user *user = loader->app->user;
	struct decoder *in = loader->in;
	struct known_series *known;
	struct series_key key;
	struct series *series;

	load_key(in, &key, labels);
	if (!load_check(loader->in, key.kind != 0 && !series_find(loader->app, &key)))
		return;
	series = series_new(loader->model, loader->app, &key);
	known = series ? malloc(sizeof(*known)) : NULL;
	if (!load_made(loader->in, known))
		return;
	series->id = decode_uint(in);
	series->forgotten = decode_bool(in);
	series->merge = (enum shm_merge)decode_below(in, SHM_MERGE_MIN + 1);
	series->reset = load_time(in);
	series->last_disabled = load_added(loader);
	if (series->reset > loader->model->last_reset)
		loader->model->last_reset = series->reset;
	app_set_text(loader->app, &series->help, load_optional(in));
	load_expiry(in, &user->unheld, &series->expiry, true);
	if (loader->version > 1 && decode_bool(in))
		expiry_keep(series, series->expiry.since);
	series->lacks_entries = loader->version > 1 && decode_bool(in);
	if (loader->version > 1) {
		worst_load(series, in);
		exported_load(series, in);
	}
	known->series = series;
	table_insert(&loader->series, &known->link,
		     table_hash_number(&loader->series, 0, series->id));
}

/* A thread's cell is tied to those above it as if it were new: they borrow from it if they were
 * saved with no window. */
static struct cell *make_cell(const struct model_loader *loader, struct owner *owner,
			      struct series *series)
{
	struct owner *above =
		owner->in[owner->tier < TIER_PROCESS && process_of(owner) ? TIER_PROCESS
									  : TIER_APP];
	struct cell *process_cell = cell_find(loader->model, above, series), *cell;
	bool by_threads = kind_rules[series->key.kind].by_thread;

	if (!load_check(loader->in, !cell_find(loader->model, owner, series) &&
					    (process_cell || above == owner) &&
					    (by_threads || owner->tier >= TIER_PROCESS)))
		return NULL;
	cell = owner->tier == TIER_THREAD
		       ? cell_of_thread(loader->model, (struct thread *)owner, process_cell)
		       : cell_new(loader->model, owner, series);
	return load_made(loader->in, cell) ? cell : NULL;
}

static void load_lender(const struct model_loader *loader, struct cell *cell)
{
	enum tier tier = (enum tier)decode_below(loader->in, TIERS);
	const struct owner *owner = cell->owner;
	struct cell *lender;

	if (tier == TIER_THREAD ||
	    !load_check(loader->in, tier >= TIER_PROCESS && tier > owner->tier &&
					    owner->tier != TIER_THREAD && process_of(owner) &&
					    kind_rules[cell->kind].by_thread))
		return;
	lender = cell_find(loader->model, owner->in[tier], cell->series);
	if (load_check(loader->in,
		       lender && lender->window.steps && !lender->ties[owner->tier - 1]))
		share_lend(lender, cell);
}

static void load_cells(const struct model_loader *loader, struct owner *owner)
{
	struct decoder *in = loader->in;

	while (decode_bool(in)) {
		struct series *series = series_of(loader, decode_uint(in));
		struct cell *cell =
			load_check(loader->in, series) ? make_cell(loader, owner, series) : NULL;

		if (!cell)
			return;
		cell->birth = load_birth(in);
		cell->level = decode_wide(in);
		load_lender(loader, cell);
		if (decode_bool(in) &&
		    load_check(loader->in, cell_step_type(cell->kind) && !cell->lender))
			cell_load_window(loader->model, cell, in);
	}
}

static void load_thread_group(const struct model_loader *loader, struct owner *parent)
{
	enum tier tier = decode_bool(loader->in) ? TIER_GROUP : TIER_TYPE;
	const char *name = load_optional(loader->in);
	struct birth birth = load_birth(loader->in);
	struct owner *group = thread_group_get(loader->model, parent, tier, name, birth);

	if (!load_made(loader->in, group))
		return;
	group->id = decode_uint(loader->in);
	group->last_thread_end = load_added(loader);
	load_cells(loader, group);
	if (loader->version > 1)
		mmu_load_group(loader->model, group, loader->in);
}

static void load_thread_figures(const struct model_loader *loader, struct thread *thread)
{
	struct window_rules rules = thread_kernel_rules(loader->model, thread);
	struct decoder *in = loader->in;
	const struct series *state;

	thread->cpu_ns = decode_uint(in);
	thread->wait_ns = decode_uint(in);
	thread->read_at = load_time(in);
	load_gaps(in, &thread->unread);
	load_window(in, &thread->kernel, &rules);
	load_cells(loader, &thread->owner);
	state = series_of(loader, decode_uint(in));
	if (state && load_check(loader->in, state->key.kind == SHM_STATE))
		thread->stay = cell_find(loader->model, &thread->owner, state);
	thread->since = load_time(in);
	thread->running_ns = load_added(loader);
	if (loader->version > 1)
		thread->unexplained_ns = decode_int(in) % (int64_t)(SAVED_TIME_LIMIT / 2);
}

static void load_thread(const struct model_loader *loader, struct process *process)
{
	struct model *model = loader->model;
	struct decoder *in = loader->in;
	struct owner *type =
		thread_group_find(model, &process->owner, TIER_TYPE, load_optional(in));
	struct owner *group =
		thread_group_find(model, &process->owner, TIER_GROUP, load_optional(in));
	uint64_t id = decode_uint(in);
	struct birth birth = load_birth(in);
	uint64_t end = load_time(in);
	struct thread *thread;
	struct client *client;

	if (!load_check(loader->in, type && group && !thread_find(model, process->owner.id, id)))
		return;
	thread = thread_new(model, type, group, id, birth, end);
	if (!load_made(loader->in, thread))
		return;
	app_set_text(loader->app, &thread->owner.name, load_optional(in));
	load_expiry(in, &loader->app->user->ended, &thread->owner.expiry, end != 0);
	client = client_find(model, decode_uint(in));
	if (load_check(loader->in, client ? client->process == process : end != 0))
		thread->client = client;
	thread->serial = decode_uint(in);
	thread->tid = decode_i32(in);
	thread->own_tid = decode_i32(in);
	thread->type_id = decode_i32(in);
	load_thread_figures(loader, thread);
}

static struct client *load_identity(const struct model_loader *loader)
{
	struct decoder *in = loader->in;
	struct model_client identity = { .id = decode_uint(in) };
	struct client *client;

	identity.uid = decode_u32(in);
	identity.pid = decode_i32(in);
	identity.pid_confirmed = decode_bool(in);
	identity.clock_unsure = decode_bool(in);
	identity.start = decode_uint(in);
	identity.app = decode_string(in);
	identity.systemd_unit = decode_string(in);
	identity.labels = loader->version > 1 ? decode_string(in) : NULL;
	if (!load_check(loader->in, identity.id != 0 && !client_find(loader->model, identity.id)))
		return NULL;
	client = client_new(loader->model, &identity);
	return load_made(loader->in, client) ? client : NULL;
}

static void load_binding(const struct model_loader *loader, struct client *client)
{
	struct decoder *in = loader->in;
	uint32_t handle = decode_u32(in);
	uint64_t id = decode_uint(in);
	const struct series *series = series_of(loader, id);
	struct cell *process_cell =
		series ? cell_find(loader->model, &client->process->owner, series) : NULL;
	const char *tag = decode_string(in);
	struct binding *binding;

	/* Handle 0 is taken to be a state. */
	if (!load_check(loader->in, (process_cell || id == 0) &&
					    !handle_map_get(&client->bindings, handle) &&
					    (shm_index(handle) != 0 ||
					     (process_cell && process_cell->kind == SHM_STATE))))
		return;
	binding = binding_new(client, handle, process_cell, tag);
	if (!load_made(loader->in, binding))
		return;
	binding_set_released(loader->model, binding, decode_bool(in));
	binding_set_disabled(loader->model, binding, decode_bool(in));
	binding->merge = (enum shm_merge)decode_below(in, SHM_MERGE_MIN + 1);
	/* Version 1 had no other kind of level. */
	binding->per_thread = loader->version == 1 || decode_bool(in);
	if (loader->version == 1)
		return;
	binding->is_base = decode_bool(in);
	binding->level = decode_wide(in);
	binding->added = decode_wide(in);
	if (decode_bool(in) && load_check(in, shm_index(handle) != 0)) {
		size_t size;
		const void *wanted = decode_bytes(in, &size);

		binding_wait(binding, wanted, size);
	}
}

static void load_client(const struct model_loader *loader, struct process *process)
{
	struct client *client = load_identity(loader);
	struct decoder *in = loader->in;
	unsigned first_ticks;

	if (!client)
		return;
	client->process = process;
	LIST_INSERT_HEAD(&process->clients, client, sibling);
	client->ordinal = decode_u32(in);
	first_ticks = (unsigned)decode_below(in, FIRST_TICKS + 2); /* Version 1 had one more. */
	if (first_ticks == 0)
		client_settle_in(client);
	client->first_ticks = first_ticks;
	client->has_writes = decode_bool(in);
	while (decode_bool(in))
		load_binding(loader, client);
	client->is_bridged = loader->version > 1 && decode_bool(in);
	if (loader->version > 1)
		open_timers_load(client, in);
}

static void load_process(const struct model_loader *loader)
{
	struct decoder *in = loader->in;
	struct process *process = process_new(loader->model, loader->app, load_birth(in));
	struct owner *owner = (struct owner *)process;
	uint64_t ended_at;
	pid_t pid;

	if (!load_made(loader->in, process))
		return;
	owner->id = decode_uint(in);
	owner->end = load_time(in);
	pid = decode_i32(in);
	process_set_pid(loader->model, process, pid, decode_bool(in) && owner->end == 0);
	process->has_writes = decode_bool(in);
	app_set_text(loader->app, &process->systemd_unit, load_optional(in));
	process->clients_made = decode_u32(in);
	process->last_end = load_time(in);
	process->last_disabled = load_added(loader);
	ended_at = load_time(in);
	if (owner->end != 0) {
		loader->app->n_processes--;
		expiry_set(&loader->app->user->ended, &owner->expiry, ended_at);
	}
	load_cells(loader, owner);
	while (decode_bool(in))
		load_client(loader, process);
	(void)load_check(loader->in, LIST_EMPTY(&process->clients) == (owner->end != 0));
	while (decode_bool(in))
		load_thread_group(loader, owner);
	while (decode_bool(in))
		load_thread(loader, process);
	if (loader->version > 1)
		mmu_load_process(loader->model, process, in);
}

static void load_app(struct model_loader *loader)
{
	struct decoder *in = loader->in;
	struct app_key key = { .name = decode_string(in) };
	struct app *app;

	key.uid = decode_u32(in);
	key.systemd_unit = decode_string(in);
	key.service = loader->version > 1 ? decode_string(in) : service_of(key.systemd_unit);
	key.labels = loader->version > 1 ? decode_string(in) : "";
	app = loader->app = app_get(loader->model, &key, true);
	if (!load_made(loader->in, app) ||
	    !load_check(loader->in,
			!app->series.root && !app->pauses && LIST_EMPTY(&app->owner.children)))
		return;
	app->user->keeps_expired = loader->version > 1 && decode_bool(in);
	app->user->summed_since = load_added(loader);
	if (app->user->summed_since > loader->model->last_reset)
		loader->model->last_reset = app->user->summed_since;
	(void)snprintf(app->user_name, sizeof(app->user_name), "%s", decode_string(in));
	app->owner.id = decode_uint(in);
	app->owner.birth = load_birth(in);
	app->last_end = load_time(in);
	app->states_reset = load_time(in);
	load_gaps(in, &app->gaps);
	app->last_loss = load_added(loader);
	(void)snprintf(app->loss_cause, sizeof(app->loss_cause), "%s",
		       loader->version > 1 ? decode_string(in) : "");
	app->last_rowless = load_added(loader);
	app->last_merged = load_added(loader);
	app->unfed.since = load_added(loader);
	app->unfed.started = load_added(loader);
	app->unfed.exited = load_added(loader);
	app->unfed.crashed = load_added(loader);
	if (loader->version > 1)
		mmu_load_app(loader->model, app, in);
	while (decode_bool(in))
		load_series(loader);
	load_cells(loader, &app->owner);
	while (decode_bool(in))
		load_thread_group(loader, &app->owner);
	while (decode_bool(in))
		load_process(loader);
	if (loader->version > 1)
		mmu_load_expired(loader->model, app, in);
	clear_series(&loader->series);
}

static void load_all(struct model *model, struct decoder *in)
{
	struct model_loader loader = { .model = model, .in = in };
	bool has_history;
	int r = 0;

	table_init(&loader.series);
	loader.version = decode_version(in, MODEL_VERSION);
	model->mono = load_time(in);
	model->wall = decode_uint(in);
	model->offset = decode_int(in);
	(void)load_check(in, (uint64_t)model->offset + SAVED_TIME_LIMIT / 2 < SAVED_TIME_LIMIT &&
				     model->mono < SAVED_TIME_LIMIT / 2);
	model->booted = load_time(in);
	model->counted_since = model->last_reset = load_added(&loader);
	model->feed.until = load_added(&loader);
	model->feed.origin.time = load_added(&loader);
	if (loader.version > 1) {
		model->feed.origin.wall = decode_uint(in);
		wall_clock_load(&model->wall_clock, in);
	}
	load_timeline(&loader, &model->timeline);
	if (loader.version == 1)
		wall_clock_note(&model->wall_clock, 0, model->timeline.now, model->wall);
	recent_load(model, in);
	if (loader.version > 1)
		mmu_load_clock(&model->mmu, in);
	while (decode_bool(in))
		load_app(&loader);
	while (decode_bool(in))
		(void)load_identity(&loader);
	model->last_id = decode_uint(in);
	if (in->error)
		return;
	recent_sweep_all(model);
	if (loader.version == 1)
		mmu_load_version_1(model, in);
	model_configure(model);
	has_history = loader.version > 1 && decode_bool(in);
	if (has_history && load_check(in, model->history))
		r = history_load(model->history, in);
	if (r < 0)
		(void)decoder_fail(in, r);
	if (!in->error)
		feed_loaded(model, !has_history);
}

int model_load(struct model *model, struct decoder *in)
{
	model_clear(model);
	if (!in)
		return 0;
	load_all(model, in);
	if (in->error)
		model_clear(model);
	return in->error;
}
