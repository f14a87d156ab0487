/* Writes the model in the form that saved.h describes. */
#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/exported.h"
#include "daemon/model/open_timers.h"
#include "daemon/model/saved.h"
#include "daemon/model/series.h"
#include "daemon/model/worst.h"
#include "stats/stays.h"

static void save_birth(struct buffer *out, struct birth birth)
{
	encode_uint(out, birth.start);
	encode_uint(out, birth.seen);
}

static void save_gaps(struct buffer *out, const struct gaps *gaps)
{
	for (size_t i = 0; i < GAPS_KEPT; i++) {
		encode_uint(out, gaps->spans[i].from);
		encode_uint(out, gaps->spans[i].to);
	}
}

static void save_expiry(struct buffer *out, const struct expiry *expiry)
{
	encode_bool(out, expiry->queued);
	encode_uint(out, expiry->since);
}

static void save_timeline(struct buffer *out, const struct timeline *timeline)
{
	encode_uint(out, timeline->now);
	encode_uint(out, timeline->before);
	encode_uint(out, timeline->step);
	encode_uint(out, timeline->cut);
	encode_uint(out, timeline->powered_off);
	encode_uint(out, timeline->missed);
	encode_uint(out, timeline->last_gap);
	for (const struct mark *mark = timeline->marks; mark < timeline->marks + timeline->n_marks;
	     mark++) {
		if (!(mark->keeps & KEEP_OWN))
			continue;
		encode_bool(out, true);
		encode_uint(out, mark->time);
		encode_uint(out, mark->powered_off);
		encode_uint(out, mark->missed);
		encode_uint(out, mark->keeps & KEEP_OWN);
	}
	encode_bool(out, false);
}

static void save_series(struct buffer *out, const struct series *series)
{
	save_key(out, &series->key);
	encode_uint(out, series->id);
	encode_bool(out, series->forgotten);
	encode_uint(out, series->merge);
	encode_uint(out, series->reset);
	encode_uint(out, series->last_disabled);
	save_optional(out, series->help);
	save_expiry(out, &series->expiry);
	encode_bool(out, series->is_expired);
	encode_bool(out, series->lacks_entries);
	worst_save(series, out);
	exported_save(series, out);
}

/* Asks for the cell after `ahead`, and for what that one leads to. Returns the next. */
static const struct cell *look_ahead(const struct cell *ahead)
{
	const struct cell *next = ahead ? LIST_NEXT(ahead, of_owner) : NULL;

	if (!next)
		return NULL;
	prefetch_range(next, sizeof(*next));
	__builtin_prefetch(&ahead->series->id);
	if (ahead->lender)
		__builtin_prefetch(&ahead->lender->owner);
	if (ahead->kind == SHM_COUNTER && ahead->window.steps)
		prefetch_range(ahead->window.steps, ahead->window.n * sizeof(struct count_step));
	return next;
}

static void save_cells(const struct model *model, struct buffer *out, const struct owner *owner)
{
	const struct cell *ahead = look_ahead(look_ahead(LIST_FIRST(&owner->cells)));

	for (const struct cell *cell = LIST_FIRST(&owner->cells); save_more(out, cell);
	     cell = LIST_NEXT(cell, of_owner)) {
		ahead = look_ahead(ahead);
		encode_uint(out, cell->series->id);
		save_birth(out, cell->birth);
		encode_wide(out, cell->level);
		encode_uint(out, cell->lender ? cell->lender->owner->tier : TIER_THREAD);
		encode_bool(out, cell->column || cell->window.steps);
		if (!cell->column && !cell->window.steps)
			continue;
		save_window(out, &cell->window, cell_step_type(cell->kind));
		if (cell->kind == SHM_COUNTER)
			recent_save_column(&model->recent, cell->column, out);
	}
}

static const struct owner *child_from(const struct owner *child, enum tier low, enum tier high)
{
	while (child && (child->tier < low || child->tier > high))
		child = LIST_NEXT(child, sibling);
	return child;
}

static void save_children(const struct model *model, struct buffer *out, const struct owner *parent,
			  enum tier low, enum tier high,
			  void (*save)(const struct model *, struct buffer *, const struct owner *))
{
	for (const struct owner *child = child_from(LIST_FIRST(&parent->children), low, high);
	     save_more(out, child); child = child_from(LIST_NEXT(child, sibling), low, high))
		save(model, out, child);
}

static void save_thread_group(const struct model *model, struct buffer *out,
			      const struct owner *group)
{
	encode_bool(out, group->tier == TIER_GROUP);
	save_optional(out, group->name);
	save_birth(out, group->birth);
	encode_uint(out, group->id);
	encode_uint(out, group->last_thread_end);
	save_cells(model, out, group);
	mmu_save_group(group, out);
}

static void save_thread(const struct model *model, struct buffer *out, const struct owner *owner)
{
	const struct thread *thread = (const struct thread *)owner;

	save_optional(out, owner->in[TIER_TYPE]->name);
	save_optional(out, owner->in[TIER_GROUP]->name);
	encode_uint(out, owner->id);
	save_birth(out, owner->birth);
	encode_uint(out, owner->end);
	save_optional(out, owner->name);
	save_expiry(out, &owner->expiry);
	encode_uint(out, thread->client ? thread->client->identity.id : 0);
	encode_uint(out, thread->serial);
	encode_int(out, thread->tid);
	encode_int(out, thread->own_tid);
	encode_int(out, thread->type_id);
	encode_uint(out, thread->cpu_ns);
	encode_uint(out, thread->wait_ns);
	encode_uint(out, thread->read_at);
	save_gaps(out, &thread->unread);
	save_window(out, &thread->kernel, &stays_type);
	save_cells(model, out, owner);
	encode_uint(out, thread->stay ? thread->stay->series->id : 0);
	encode_uint(out, thread->since);
	encode_uint(out, thread->running_ns);
	encode_int(out, thread->unexplained_ns);
}

static void save_identity(struct buffer *out, const struct model_client *identity)
{
	encode_uint(out, identity->id);
	encode_uint(out, identity->uid);
	encode_int(out, identity->pid);
	encode_bool(out, identity->pid_confirmed);
	encode_bool(out, identity->clock_unsure);
	encode_uint(out, identity->start);
	encode_string(out, identity->app);
	encode_string(out, identity->systemd_unit);
	encode_string(out, identity->labels);
}

static void save_binding(struct buffer *out, const struct binding *binding)
{
	encode_uint(out, binding->handle);
	encode_uint(out, binding->process_cell ? binding->process_cell->series->id : 0);
	encode_string(out, binding->tag);
	encode_bool(out, binding->released);
	encode_bool(out, binding->disabled);
	encode_uint(out, binding->merge);
	encode_bool(out, binding->per_thread);
	encode_bool(out, binding->is_base);
	encode_wide(out, binding->level);
	encode_wide(out, binding->added);
	if (save_more(out, binding->waiting))
		encode_bytes(out, binding->waiting->wanted, binding->waiting->size);
}

static void save_clients(struct buffer *out, const struct process *process)
{
	const struct binding *binding;

	for (const struct client *client = LIST_FIRST(&process->clients); save_more(out, client);
	     client = LIST_NEXT(client, sibling)) {
		save_identity(out, &client->identity);
		encode_uint(out, client->ordinal);
		encode_uint(out, client->first_ticks);
		encode_bool(out, client->has_writes);
		for (uint32_t index = 0;
		     save_more(out, binding = handle_map_next(&client->bindings, &index));)
			save_binding(out, binding);
		encode_bool(out, client->is_bridged);
		open_timers_save(client, out);
	}
}

static void save_process(const struct model *model, struct buffer *out, const struct owner *owner)
{
	const struct process *process = (const struct process *)owner;

	save_birth(out, owner->birth);
	encode_uint(out, owner->id);
	encode_uint(out, owner->end);
	encode_int(out, process->pid);
	encode_bool(out, process->pid_confirmed);
	encode_bool(out, process->has_writes);
	save_optional(out, process->systemd_unit);
	encode_uint(out, process->clients_made);
	encode_uint(out, process->last_end);
	encode_uint(out, process->last_disabled);
	encode_uint(out, owner->expiry.since);
	save_cells(model, out, owner);
	save_clients(out, process);
	save_children(model, out, owner, TIER_TYPE, TIER_GROUP, save_thread_group);
	save_children(model, out, owner, TIER_THREAD, TIER_THREAD, save_thread);
	mmu_save_process(process, out);
}

static void save_app(const struct model *model, struct buffer *out, const struct app *app)
{
	encode_string(out, app->owner.name);
	encode_uint(out, app->user->uid);
	encode_string(out, app->systemd_unit);
	encode_string(out, app->service);
	encode_string(out, app->labels_text);
	encode_bool(out, app->user->keeps_expired);
	encode_uint(out, app->user->summed_since);
	encode_string(out, app->user_name);
	encode_uint(out, app->owner.id);
	save_birth(out, app->owner.birth);
	encode_uint(out, app->last_end);
	encode_uint(out, app->states_reset);
	save_gaps(out, &app->gaps);
	encode_uint(out, app->last_loss);
	encode_string(out, app->loss_cause);
	encode_uint(out, app->last_rowless);
	encode_uint(out, app->last_merged);
	encode_uint(out, app->unfed.since);
	encode_uint(out, app->unfed.started);
	encode_uint(out, app->unfed.exited);
	encode_uint(out, app->unfed.crashed);
	mmu_save_app(app, out);
	for (const struct series *series = series_seek(app, ""); save_more(out, series);
	     series = series_next(series))
		save_series(out, series);
	save_cells(model, out, &app->owner);
	save_children(model, out, &app->owner, TIER_TYPE, TIER_GROUP, save_thread_group);
	save_children(model, out, &app->owner, TIER_PROCESS, TIER_PROCESS, save_process);
	mmu_save_expired(app, out);
}

void model_save(const struct model *model, struct buffer *out)
{
	const struct client *client;

	encode_uint(out, MODEL_VERSION);
	encode_uint(out, model->mono);
	encode_uint(out, model->wall);
	encode_int(out, model->offset);
	encode_uint(out, model->booted);
	encode_uint(out, model->counted_since);
	encode_uint(out, model->feed.until);
	encode_uint(out, model->feed.origin.time);
	encode_uint(out, model->feed.origin.wall);
	wall_clock_save(&model->wall_clock, out);
	save_timeline(out, &model->timeline);
	recent_save(&model->recent, out);
	mmu_save_clock(&model->mmu, out);
	for (const struct app *app = app_seek(model, ""); save_more(out, app); app = app_next(app))
		save_app(model, out, app);
	LIST_FOREACH(client, &model->newcomers, newcomer)
		if (!client->process && save_more(out, client))
			save_identity(out, &client->identity);
	encode_bool(out, false);
	encode_uint(out, model->last_id);
	if (save_more(out, model->history))
		history_save(model->history, out);
}
