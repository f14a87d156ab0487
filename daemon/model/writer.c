#include "daemon/model/writer.h"

#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/expiry.h"
#include "daemon/model/mmu/mmu.h"
#include "daemon/model/process.h"

#define CROWD_BIT (UINT64_C(1) << 63)

static const char *tag_of(const struct writer *writer, uint32_t handle)
{
	const struct binding *binding = binding_find(writer->client, handle);

	return binding && !binding->member ? binding->tag : NULL;
}

/* With memory tight, a thread of a new type or group counts as one of none. */
static struct owner *team_of(const struct writer *writer, enum tier tier, const char *name,
			     struct birth birth)
{
	struct owner *process = &writer->process->owner;

	if (user_is_tight(writer->model, writer->app->user) &&
	    !team_find(writer->model, process, tier, name))
		name = NULL;
	return team_get(writer->model, process, tier, name, birth);
}

static struct thread *crowd_of(const struct writer *writer, struct owner *type, struct owner *group,
			       struct birth birth)
{
	struct model *model = writer->model;
	uint64_t teams = (type->id & 0xffffff) << 24 | (group->id & 0xffffff);
	uint64_t id = CROWD_BIT | client_thread_id(writer->client, teams);
	struct thread *crowd = thread_find(model, type->in[TIER_PROCESS]->id, id);

	if (!crowd && !user_is_full(model, writer->app->user))
		crowd = thread_new(model, type, group, id, birth, model->timeline.now);
	if (!crowd)
		return NULL;
	crowd->client = writer->client;
	crowd->owner.end = model->timeline.now;
	expiry_set(&writer->app->user->ended, &crowd->owner.expiry, model->timeline.now);
	return crowd;
}

static struct cell *new_cell(struct writer *writer, struct cell *member)
{
	struct owner *const *in = writer->thread->owner.in;
	struct model *model = writer->model;
	struct thread *thread = writer->thread;
	struct cell *cell;

	/* A thread keeps its own states, or its open stay would have no place. */
	if (user_is_tight(model, writer->app->user) && thread->serial != 0 &&
	    member->kind != SHM_STATE) {
		writer->drops[DROP_THREAD_ROWS]++;
		thread = crowd_of(writer, in[TIER_TYPE], in[TIER_GROUP], thread->owner.birth);
	}
	cell = thread ? cell_find(model, &thread->owner, member->series) : NULL;
	if (cell || !thread || user_is_full(model, writer->app->user))
		return cell;
	return cell_of_thread(model, thread, member);
}

static struct cell *uncached_cell(struct writer *writer, uint32_t handle)
{
	const struct binding *binding = binding_find(writer->client, handle);
	struct thread *thread = writer->thread;
	struct cell *member = binding ? binding->member : NULL, *cell;

	if (!member || !cell_step_type(member->kind) || member->kind == SHM_GAUGE)
		return NULL;
	member->series->forgotten = false;
	cell = cell_find(writer->model, &thread->owner, member->series);
	if (!cell)
		cell = new_cell(writer, member);
	if (cell && cell->owner == &thread->owner && cell->kind != SHM_COUNTER)
		cell_cache(cell, handle);
	return cell;
}

struct cell *writer_cell(struct writer *writer, uint32_t handle)
{
	struct cell *cell = writer->thread ? slots_get(&writer->thread->cells, handle) : NULL;

	return cell || !writer->thread ? cell : uncached_cell(writer, handle);
}

/* Time in a state that has no room counts as "other", so that states still add up. */
struct cell *writer_state_cell(struct writer *writer, uint32_t handle)
{
	struct cell *cell = writer_cell(writer, handle);

	return cell && cell->kind == SHM_STATE ? cell : writer_cell(writer, 0);
}

static struct thread *begin_thread(struct writer *writer, const struct batch_thread *item)
{
	struct model *model = writer->model;
	struct birth birth = { model_at(model, item->start), model->timeline.now };
	struct owner *type = team_of(writer, TIER_TYPE, tag_of(writer, item->type), birth);
	struct owner *group = team_of(writer, TIER_GROUP, tag_of(writer, item->group), birth);
	uint64_t id = client_thread_id(writer->client, item->serial);
	struct thread *thread;

	if (!type || !group)
		return NULL;
	if (item->serial == 0 || user_is_tight(model, writer->app->user)) {
		writer->drops[DROP_THREAD_ROWS] += item->serial != 0;
		return crowd_of(writer, type, group, birth);
	}
	thread = thread_new(model, type, group, id, birth, 0);
	if (!thread)
		return NULL;
	thread->client = writer->client;
	thread->serial = item->serial;
	thread->tid = thread->own_tid = item->tid;
	mmu_thread_begin(model->mmu, type->in[TIER_PROCESS]->id, id, type->kin->id, group->kin->id);
	return thread;
}

static void update_thread(struct writer *writer, const struct batch_thread *item)
{
	struct model *model = writer->model;
	struct thread *thread = writer->thread;
	uint64_t since = model_at(model, item->since);

	if (since < thread->owner.birth.start)
		since = thread->owner.birth.start;
	if (thread->owner.end == 0 && since > thread->since)
		thread_enter(model, thread, writer_state_cell(writer, item->state), since);
	if (thread->owner.end == 0 && item->end != 0)
		thread_end(model, thread, model_at(model, item->end), true);
	if (item->has_schedstat)
		thread_schedstat(model, thread, item->cpu_ns, item->wait_ns);
	if (item->type)
		thread->type_id = item->id;
	/* While it lives, /proc may know a newer name. */
	if (!thread->owner.name || (item->end != 0 && item->name[0]))
		user_set_text(writer->app->user, &thread->owner.name, item->name);
}

void writer_set_thread(struct writer *writer, const struct batch_item *head)
{
	const struct batch_thread *item = (const void *)head;
	struct client *client = writer->client;

	writer->thread = item->serial ? thread_find(writer->model, client->process->owner.id,
						    client_thread_id(client, item->serial))
				      : NULL;
	if (writer->thread && writer->thread->client != client)
		writer->thread = NULL;
	else if (!writer->thread)
		writer->thread = begin_thread(writer, item);
	if (writer->thread && writer->thread->serial != 0)
		update_thread(writer, item);
}
