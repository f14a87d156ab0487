/* Keeps a client's open timers in order of thread, to replace them, and of handle, to add them up.
 */
#include "daemon/model/open_timers.h"

#include "daemon/model/client.h"
#include "daemon/model/process.h"
#include "daemon/model/saved.h"

#include <stdlib.h>

#define COUNT_LIMIT (INT64_C(1) << 48) /* So that a client's nonsense cannot overflow. */

/* Those of one phase in one thread; with serial 0, those that no thread tracks. */
struct open_timers {
	struct tree_node by_thread, by_handle;
	uint64_t serial;
	uint32_t handle;
	int64_t count; /* Negative if a harvest has seen an end before its beginning. */
	uint64_t oldest;
};

static int compare_threads(const void *key, const struct tree_node *node)
{
	return COMPARE(((const struct open_timers *)key)->serial,
		       CONTAINER_OF(node, struct open_timers, by_thread)->serial);
}

static int compare_handles(const void *key, const struct tree_node *node)
{
	const struct open_timers *a = key, *b = CONTAINER_OF(node, struct open_timers, by_handle);

	return a->handle != b->handle ? COMPARE(a->handle, b->handle)
				      : COMPARE(a->serial, b->serial);
}

static struct open_timers *of_handle(const struct tree_node *node, uint32_t handle)
{
	struct open_timers *timers =
		node ? CONTAINER_OF(node, struct open_timers, by_handle) : NULL;

	return timers && timers->handle == handle ? timers : NULL;
}

static struct open_timers *find(const struct client *client, uint32_t handle, uint64_t serial)
{
	struct open_timers key = { .serial = serial, .handle = handle };

	return of_handle(tree_find(&client->open_by_handle, &key, compare_handles), handle);
}

static bool insert(struct client *client, struct open_timers given)
{
	struct open_timers *timers = malloc(sizeof(*timers));

	if (!timers)
		return false;
	*timers = given;
	tree_insert(&client->open_by_thread, &timers->by_thread, timers, compare_threads);
	tree_insert(&client->open_by_handle, &timers->by_handle, timers, compare_handles);
	room_charge(app_of(&client->process->owner), sizeof(*timers));
	return true;
}

static void admit(struct model *model, struct client *client, struct open_timers given)
{
	struct app *app = app_of(&client->process->owner);

	if (given.count != 0 && !(room_is_left(model, app, ROOM_TOTALS) && insert(client, given)))
		app_drop(model, app, DROP_WRITES, 1);
}

static void discard(struct client *client, struct open_timers *timers)
{
	tree_remove(&client->open_by_thread, &timers->by_thread);
	tree_remove(&client->open_by_handle, &timers->by_handle);
	room_charge(app_of(&client->process->owner), -sizeof(*timers));
	free(timers);
}

void open_timers_set(struct model *model, struct client *client, uint64_t serial,
		     const struct batch_open *item)
{
	const struct open_timers key = { .serial = serial };
	struct tree_node *node;

	if (serial == 0)
		return;
	while ((node = tree_find(&client->open_by_thread, &key, compare_threads)))
		discard(client, CONTAINER_OF(node, struct open_timers, by_thread));
	for (size_t i = 0; item && i < item->n_phases; i++)
		admit(model, client,
		      (struct open_timers){ .serial = serial,
					    .handle = item->phases[i].series,
					    .count = item->phases[i].count,
					    .oldest = model_at(model, item->phases[i].oldest) });
}

void open_timers_add_untracked(struct model *model, struct client *client, uint32_t handle,
			       int64_t change)
{
	struct open_timers *timers = find(client, handle, 0);

	change %= COUNT_LIMIT;
	if (!timers)
		admit(model, client, (struct open_timers){ .handle = handle, .count = change });
	else if ((timers->count = (timers->count + change) % COUNT_LIMIT) == 0)
		discard(client, timers);
}

void open_timers_free(struct client *client)
{
	while (client->open_by_thread.root)
		discard(client,
			CONTAINER_OF(client->open_by_thread.root, struct open_timers, by_thread));
}

static void join(struct open_sum *sum, const struct open_sum *more)
{
	sum->count += more->count;
	sum->lacks_ages |= more->lacks_ages;
	sum->lacks_count |= more->lacks_count;
	if (more->oldest != 0 && (sum->oldest == 0 || more->oldest < sum->oldest))
		sum->oldest = more->oldest;
}

static void add(const struct open_timers *timers, struct open_sum *sum)
{
	if (timers && timers->count > 0)
		join(sum, &(struct open_sum){ .count = (uint64_t)timers->count,
					      .oldest = timers->oldest,
					      .lacks_ages = timers->serial == 0 });
}

static void add_binding(const struct model *model, const struct binding *binding,
			const struct owner *owner, struct open_sum *sum)
{
	const struct open_timers *untracked = find(binding->client, binding->handle, 0);
	const struct open_timers key = { .handle = binding->handle };
	const struct client *client = binding->client;

	sum->lacks_count |= untracked && untracked->count > 0 && owner->tier < TIER_PROCESS;
	if (owner->tier == TIER_THREAD) {
		const struct thread *thread = (const struct thread *)owner;

		if (thread->client == client && thread->serial != 0)
			add(find(client, binding->handle, thread->serial), sum);
		return;
	}
	for (const struct open_timers *timers = of_handle(
		     tree_seek(&client->open_by_handle, &key, compare_handles), binding->handle);
	     timers; timers = of_handle(tree_next(&timers->by_handle), binding->handle)) {
		const struct thread *thread =
			owner->tier < TIER_PROCESS
				? thread_find(model, client->process->owner.id,
					      client_thread_id(client, timers->serial))
				: NULL;

		if (owner->tier >= TIER_PROCESS ||
		    (thread && thread->owner.in[owner->tier] == owner))
			add(timers, sum);
		else if (!thread && timers->serial != 0)
			sum->lacks_count = true;
	}
}

/* The MMU has the start of every pause and stall, however many timers its thread has open. */
static void find_ages(const struct model *model, const struct binding *binding,
		      struct open_sum *own)
{
	uint64_t oldest;

	if (own->lacks_ages &&
	    mmu_count_open(binding->client, binding->handle, &oldest) == own->count)
		*own = (struct open_sum){ .count = own->count, .oldest = model_at(model, oldest) };
}

void open_timers_sum(const struct model *model, const struct cell *cell, struct open_sum *sum)
{
	const struct binding *binding;

	LIST_FOREACH(binding, &cell->series->bindings, sibling) {
		struct open_sum own = { 0 };

		if (!binding->client->open_by_handle.root ||
		    (cell->owner->tier != TIER_APP &&
		     binding->client->process != process_of(cell->owner)))
			continue;
		add_binding(model, binding, cell->owner, &own);
		if (cell->series->key.phase_kind != SHM_CONCURRENT)
			find_ages(model, binding, &own);
		join(sum, &own);
	}
}

void open_timers_save(const struct client *client, struct buffer *out)
{
	for (const struct tree_node *node = tree_first(&client->open_by_thread);
	     save_more(out, node); node = tree_next(node)) {
		const struct open_timers *timers =
			CONTAINER_OF(node, struct open_timers, by_thread);

		encode_uint(out, timers->serial);
		encode_uint(out, timers->handle);
		encode_int(out, timers->count);
		encode_uint(out, timers->oldest);
	}
}

void open_timers_load(struct client *client, struct decoder *in)
{
	while (decode_bool(in)) {
		struct open_timers timers = { .serial = decode_uint(in) };

		timers.handle = decode_u32(in);
		timers.count = decode_int(in) % COUNT_LIMIT;
		timers.oldest = decode_below(in, SAVED_TIME_LIMIT);
		if (!insert(client, timers))
			(void)decoder_fail(in, -ENOMEM);
	}
}
