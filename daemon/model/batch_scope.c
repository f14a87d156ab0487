/* Finds or makes the thread of a batch, and its cells. */
#include "daemon/model/batch_scope.h"

#include "base/sys.h"
#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/expiry.h"
#include "daemon/model/open_timers.h"
#include "daemon/model/process.h"

#define MERGED_BIT (UINT64_C(1) << 63)

static const char *tag_of(const struct batch_scope *scope, uint32_t handle)
{
	const struct binding *binding = binding_find(scope->client, handle);

	return binding && !binding->process_cell ? binding->tag : NULL;
}

/* With memory tight, a thread of a new type or group counts as one of none. */
static struct owner *thread_group_of(const struct batch_scope *scope, enum tier tier,
				     const char *name, struct birth birth)
{
	struct owner *process = &scope->process->owner;

	if (!room_is_left(scope->model, scope->app, ROOM_DETAIL) &&
	    !thread_group_find(scope->model, process, tier, name))
		name = NULL;
	return thread_group_get(scope->model, process, tier, name, birth);
}

static struct thread *merged_threads_of(const struct batch_scope *scope, struct owner *type,
					struct owner *group, struct birth birth)
{
	struct model *model = scope->model;
	uint64_t groups = (type->id & 0xffffff) << 24 | (group->id & 0xffffff);
	uint64_t id = MERGED_BIT | client_thread_id(scope->client, groups);
	struct thread *merged = thread_find(model, type->in[TIER_PROCESS]->id, id);

	if (!merged && room_is_left(model, scope->app, ROOM_TOTALS))
		merged = thread_new(model, type, group, id, birth, model->timeline.now);
	if (!merged)
		return NULL;
	merged->client = scope->client;
	merged->owner.end = type->last_thread_end = group->last_thread_end = model->timeline.now;
	type->app_group->last_thread_end = group->app_group->last_thread_end = model->timeline.now;
	expiry_set(&scope->app->user->ended, &merged->owner.expiry, model->timeline.now);
	return merged;
}

static uint64_t tags_of(const struct batch_thread *item)
{
	return (uint64_t)item->type << 32 | item->group;
}

static void regroup(struct batch_scope *scope, const struct batch_thread *item)
{
	const struct timeline *timeline = &scope->model->timeline;
	struct birth birth = { timeline->before, timeline->now };
	struct thread *thread = scope->thread;

	if (thread->tags == tags_of(item))
		return;
	if (item->is_former)
		memcpy(scope->own_groups, &thread->owner.in[TIER_TYPE], sizeof(scope->own_groups));
	else
		thread->tags = tags_of(item);
	if (birth.start < thread->owner.birth.start)
		birth.start = thread->owner.birth.start;
	for (enum tier tier = TIER_TYPE; tier <= TIER_GROUP; tier++) {
		const char *name = tag_of(scope, tier == TIER_TYPE ? item->type : item->group);
		struct owner *group = thread_group_of(scope, tier, name, birth);

		if (group)
			thread_regroup(scope->model, thread, group);
	}
}

static struct thread *begin_thread(struct batch_scope *scope, const struct batch_thread *item)
{
	struct model *model = scope->model;
	struct birth birth = { model_at(model, item->start), model->timeline.now };
	struct owner *type = thread_group_of(scope, TIER_TYPE, tag_of(scope, item->type), birth);
	struct owner *group = thread_group_of(scope, TIER_GROUP, tag_of(scope, item->group), birth);
	uint64_t id = client_thread_id(scope->client, item->serial);
	struct thread *thread;

	if (!type || !group)
		return NULL;
	if (item->serial == 0 || !room_is_left(model, scope->app, ROOM_DETAIL)) {
		scope->drops[DROP_THREAD_ROWS] += item->serial != 0;
		return merged_threads_of(scope, type, group, birth);
	}
	thread = thread_new(model, type, group, id, birth, 0);
	if (!thread)
		return NULL;
	thread->client = scope->client;
	thread->serial = item->serial;
	thread->tags = tags_of(item);
	thread->tid = thread->own_tid = item->tid;
	mmu_thread_update(thread);
	return thread;
}

static struct cell *new_cell(struct batch_scope *scope, struct cell *process_cell)
{
	struct owner *const *in = scope->thread->owner.in;
	struct model *model = scope->model;
	struct thread *thread = scope->thread;
	struct cell *cell = NULL;

	/* A thread keeps its own states, or its open stay would have no place. */
	if (thread->serial != 0 && process_cell->kind != SHM_STATE &&
	    !room_is_left(model, scope->app, ROOM_DETAIL)) {
		scope->drops[DROP_THREAD_ROWS]++;
		if (!scope->merged)
			scope->merged = merged_threads_of(scope, in[TIER_TYPE], in[TIER_GROUP],
							  thread->owner.birth);
		thread = scope->merged;
		cell = thread ? cell_find(model, &thread->owner, process_cell->series) : NULL;
	}
	if (cell || !thread || !room_is_left(model, scope->app, ROOM_TOTALS))
		return cell;
	cell = cell_of_thread(model, thread, process_cell);
	/* Its earlier writes may be elsewhere, so its figures run from here. */
	if (cell && thread->serial != 0 && cell->kind != SHM_STATE &&
	    scope->app->last_merged > cell->birth.start &&
	    model->timeline.before > cell->birth.start)
		cell->birth = (struct birth){ model->timeline.before, model->timeline.now };
	return cell;
}

static struct cell *uncached_cell(struct batch_scope *scope, uint32_t handle)
{
	const struct binding *binding = binding_find(scope->client, handle);
	struct thread *thread = scope->thread;
	struct cell *process_cell = binding ? binding->process_cell : NULL, *cell;

	if (!process_cell || !kind_rules[process_cell->kind].by_thread)
		return NULL;
	process_cell->series->forgotten = false;
	cell = cell_find(scope->model, &thread->owner, process_cell->series);
	if (!cell)
		cell = new_cell(scope, process_cell);
	if (cell && cell->owner == &thread->owner && cell->kind != SHM_COUNTER)
		cell_cache(cell, handle);
	return cell;
}

struct cell *scope_cell(struct batch_scope *scope, uint32_t handle)
{
	struct cell *cell;

	if (scope->is_thread_due)
		scope->thread = begin_thread(scope, scope->heading);
	scope->is_thread_due = false;
	if (!scope->thread)
		return NULL;
	cell = handle_map_get(&scope->thread->cells, handle);
	return cell ? cell : uncached_cell(scope, handle);
}

/* Time in a state that has no room counts as "other", so that states still add up. */
struct cell *scope_state_cell(struct batch_scope *scope, uint32_t handle)
{
	struct cell *cell = scope_cell(scope, handle);

	return cell && cell->kind == SHM_STATE ? cell : scope_cell(scope, 0);
}

/* While it lives, /proc may know a newer name than one that it only repeats. */
static void update_name(struct batch_scope *scope, const struct batch_thread *item)
{
	struct thread *thread = scope->thread;
	uint64_t hash = sys_hash(SYS_HASH_START, item->name);
	bool is_newest = item->end != 0 || (thread->name_hash != 0 && thread->name_hash != hash);

	if (!thread->owner.name || (is_newest && item->name[0]))
		app_set_text(scope->app, &thread->owner.name, item->name);
	thread->name_hash = hash;
}

static void update_thread(struct batch_scope *scope, const struct batch_thread *item)
{
	struct model *model = scope->model;
	struct thread *thread = scope->thread;
	uint64_t since = model_at(model, item->since);
	bool has_moved_on;

	if (since < thread->owner.birth.start)
		since = thread->owner.birth.start;
	has_moved_on =
		item->state != BATCH_NO_STATE && thread->owner.end == 0 && since >= thread->since &&
		(since > thread->since || scope_state_cell(scope, item->state) != thread->stay);
	/* A stay that has ended is reported in full, under whichever type it was in. */
	if (has_moved_on)
		thread_enter(model, thread, NULL, since);
	regroup(scope, item);
	if (has_moved_on)
		thread_enter(model, thread, scope_state_cell(scope, item->state), since);
	if (thread->owner.end == 0 && item->end != 0)
		thread_end(model, thread, model_at(model, item->end));

	if (item->type)
		thread->type_id = item->id;
	update_name(scope, item);
}

void scope_end_thread(struct batch_scope *scope)
{
	const struct batch_thread *item = scope->heading;

	for (size_t i = 0; i < 2 && scope->own_groups[i]; i++)
		thread_regroup(scope->model, scope->thread, scope->own_groups[i]);
	memset(scope->own_groups, 0, sizeof(scope->own_groups));
	if (item && item->end != 0 && !item->is_former)
		open_timers_set(scope->model, scope->client, item->serial, NULL);
	/* After its stays, which the kernel's times are held against. */
	if (item && item->has_schedstat && scope->thread && scope->thread->serial != 0)
		thread_schedstat(scope->model, scope->thread, item->cpu_ns, item->wait_ns, true);
	scope->thread = scope->merged = NULL;
}

void scope_set_thread(struct batch_scope *scope, const struct batch_item *head)
{
	const struct batch_thread *item = (const void *)head;
	struct client *client = scope->client;

	scope_end_thread(scope);
	scope->heading = item;
	client->is_bridged |= item->state == BATCH_NO_STATE;
	scope->is_thread_due = item->serial == 0 && item->threads == 0;
	scope->thread = item->serial ? thread_find(scope->model, client->process->owner.id,
						   client_thread_id(client, item->serial))
				     : NULL;
	if (scope->thread && scope->thread->client != client)
		scope->thread = NULL;
	else if (!scope->thread && !scope->is_thread_due)
		scope->thread = begin_thread(scope, item);
	if (!scope->thread || scope->thread->serial == 0)
		return;
	if (item->is_former)
		regroup(scope, item);
	else
		update_thread(scope, item);
}
