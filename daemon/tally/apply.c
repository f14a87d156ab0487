/* Adds a batch to the cells of its threads. This is the daemon's hot path. */
#include "daemon/drops.h"
#include "daemon/mmu/mmu.h"
#include "daemon/tally/app.h"
#include "daemon/tally/cell.h"
#include "daemon/tally/client.h"
#include "daemon/tally/expiry.h"
#include "daemon/tally/process.h"
#include "daemon/tally/route.h"
#include "daemon/tally/series.h"
#include "stats/count.h"
#include "stats/samples.h"
#include "stats/stays.h"
#include "stats/track.h"

#include <errno.h>

/* A first batch that reaches back less than this before the last tick is dated like any other. */
#define LATE_NS (500 * NS_PER_MS)

#define CROWD_BIT (UINT64_C(1) << 63)

struct writer {
	struct tally *tally;
	struct client *client;
	struct process *process;
	struct app *app;
	struct thread *thread; /* NULL if there is no room for it. */
	const char *end;       /* Of the batch. */
	double weight;
	bool is_staged; /* The weight is that of the stage's newest row. */
	uint64_t drops[TALLY_DROPS];
};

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

	if (user_is_tight(writer->tally, writer->app->user) &&
	    !team_find(writer->tally, process, tier, name))
		name = NULL;
	return team_get(writer->tally, process, tier, name, birth);
}

static struct thread *crowd_of(const struct writer *writer, struct owner *type, struct owner *group,
			       struct birth birth)
{
	struct tally *tally = writer->tally;
	uint64_t teams = (type->id & 0xffffff) << 24 | (group->id & 0xffffff);
	uint64_t id = CROWD_BIT | client_thread_id(writer->client, teams);
	struct thread *crowd = thread_find(tally, type->in[TIER_PROCESS]->id, id);

	if (!crowd && !user_is_full(tally, writer->app->user))
		crowd = thread_new(tally, type, group, id, birth, tally->timeline.now);
	if (!crowd)
		return NULL;
	crowd->client = writer->client;
	crowd->owner.end = tally->timeline.now;
	expiry_set(&writer->app->user->ended, &crowd->owner.expiry, tally->timeline.now);
	return crowd;
}

static struct cell *new_cell(struct writer *writer, struct cell *member)
{
	struct owner *const *in = writer->thread->owner.in;
	struct tally *tally = writer->tally;
	struct thread *thread = writer->thread;
	struct cell *cell;

	/* A thread keeps its own states, or its open stay would have no place. */
	if (user_is_tight(tally, writer->app->user) && thread->serial != 0 &&
	    member->kind != SHM_STATE) {
		writer->drops[DROP_THREAD_ROWS]++;
		thread = crowd_of(writer, in[TIER_TYPE], in[TIER_GROUP], thread->owner.birth);
	}
	cell = thread ? cell_find(tally, &thread->owner, member->series) : NULL;
	if (cell || !thread || user_is_full(tally, writer->app->user))
		return cell;
	return cell_of_thread(tally, thread, member);
}

static struct cell *uncached_cell(struct writer *writer, uint32_t handle)
{
	const struct binding *binding = binding_find(writer->client, handle);
	struct thread *thread = writer->thread;
	struct cell *member = binding ? binding->member : NULL, *cell;

	if (!member || !cell_step_type(member->kind) || member->kind == SHM_GAUGE)
		return NULL;
	member->series->forgotten = false;
	cell = cell_find(writer->tally, &thread->owner, member->series);
	if (!cell)
		cell = new_cell(writer, member);
	if (cell && cell->owner == &thread->owner && cell->kind != SHM_COUNTER)
		cell_cache(cell, handle);
	return cell;
}

static struct cell *cell_for(struct writer *writer, uint32_t handle)
{
	struct cell *cell = writer->thread ? slots_get(&writer->thread->cells, handle) : NULL;

	return cell || !writer->thread ? cell : uncached_cell(writer, handle);
}

/* Time in a state that has no room counts as "other", so that states still add up. */
static struct cell *state_cell(struct writer *writer, uint32_t handle)
{
	struct cell *cell = cell_for(writer, handle);

	return cell && cell->kind == SHM_STATE ? cell : cell_for(writer, 0);
}

static struct thread *begin_thread(struct writer *writer, const struct batch_thread *item)
{
	struct tally *tally = writer->tally;
	struct birth birth = { tally_at(tally, item->start), tally->timeline.now };
	struct owner *type = team_of(writer, TIER_TYPE, tag_of(writer, item->type), birth);
	struct owner *group = team_of(writer, TIER_GROUP, tag_of(writer, item->group), birth);
	uint64_t id = client_thread_id(writer->client, item->serial);
	struct thread *thread;

	if (!type || !group)
		return NULL;
	if (item->serial == 0 || user_is_tight(tally, writer->app->user)) {
		writer->drops[DROP_THREAD_ROWS] += item->serial != 0;
		return crowd_of(writer, type, group, birth);
	}
	thread = thread_new(tally, type, group, id, birth, 0);
	if (!thread)
		return NULL;
	thread->client = writer->client;
	thread->serial = item->serial;
	thread->tid = thread->own_tid = item->tid;
	mmu_thread_begin(tally->mmu, type->in[TIER_PROCESS]->id, id, type->kin->id, group->kin->id);
	return thread;
}

static void update_thread(struct writer *writer, const struct batch_thread *item)
{
	struct tally *tally = writer->tally;
	struct thread *thread = writer->thread;
	uint64_t since = tally_at(tally, item->since);

	if (since < thread->owner.birth.start)
		since = thread->owner.birth.start;
	if (thread->owner.end == 0 && since > thread->since)
		thread_enter(tally, thread, state_cell(writer, item->state), since);
	if (thread->owner.end == 0 && item->end != 0)
		thread_end(tally, thread, tally_at(tally, item->end), true);
	if (item->has_schedstat)
		thread_schedstat(tally, thread, item->cpu_ns, item->wait_ns);
	if (item->type)
		thread->type_id = item->id;
	/* While it lives, /proc may know a newer name. */
	if (!thread->owner.name || (item->end != 0 && item->name[0]))
		user_set_text(writer->app->user, &thread->owner.name, item->name);
}

static void apply_thread(struct writer *writer, const struct batch_item *head)
{
	const struct batch_thread *item = (const void *)head;
	struct client *client = writer->client;

	writer->thread = item->serial ? thread_find(writer->tally, client->process->owner.id,
						    client_thread_id(client, item->serial))
				      : NULL;
	if (writer->thread && writer->thread->client != client)
		writer->thread = NULL;
	else if (!writer->thread)
		writer->thread = begin_thread(writer, item);
	if (writer->thread && writer->thread->serial != 0)
		update_thread(writer, item);
}

/* For what the stage cannot take. Steps must reach a window in order, so the stage's go first. */
static void add_to_window(struct writer *writer, struct cell *cell, struct wide amount)
{
	struct count_step more = { .sum = amount, .peak = wide_to_double(amount) * writer->weight };
	struct count_step *step;

	stage_flush(writer->tally, cell);
	step = cell_open(writer->tally, cell);
	if (step)
		count_complete(step, &more);
	else
		writer->drops[DROP_WRITES]++;
}

/* Returns false if it cannot take the amount at all. */
static bool add_to_stage(struct writer *writer, uint32_t handle, struct cell *const *targets,
			 size_t n, struct wide amount)
{
	struct stage *stage = &writer->tally->stage;

	if (!writer->is_staged || amount.hi != 0 || amount.lo > UINT32_MAX)
		return false;
	for (size_t i = 0; i < n; i++)
		if (!stage_column(stage, targets[i]))
			return false;
	if (targets[0]->owner == &writer->thread->owner)
		route_set(handle, targets, n);
	for (size_t i = 0; i < n; i++)
		if (!stage_add(stage->newest, targets[i]->column, amount.lo))
			add_to_window(writer, targets[i], amount);
	return true;
}

static void add(struct writer *writer, uint32_t handle, struct wide amount)
{
	struct cell *cell = cell_for(writer, handle), *targets[TIERS];
	size_t n = cell ? cell_targets(cell, targets) : 0;

	if (n == 0 || (cell->kind != SHM_LEVEL && (cell->kind != SHM_COUNTER || amount.hi < 0))) {
		writer->drops[DROP_WRITES]++;
		return;
	}
	if (cell->kind == SHM_COUNTER && add_to_stage(writer, handle, targets, n, amount))
		return;
	for (size_t i = 0; i < n; i++)
		if (cell->kind == SHM_COUNTER)
			add_to_window(writer, targets[i], amount);
		else if (cell_add_level(writer->tally, targets[i], amount) < 0)
			writer->drops[DROP_WRITES]++;
}

/* The next page's routes are probably like this one's, and lead to the columns after its. */
PREFETCHER look_ahead(const struct stage *stage, const struct route_page *page,
		      const struct route_page *next)
{
	prefetch_range(next, offsetof(struct route_page, columns) +
				     page->n[0] * sizeof(page->columns[0]));
	if (page->n[0] > 0 && page->columns[0][0] / STAGE_COLUMNS + 3 < stage->n_pages)
		prefetch_range(&stage->newest.amounts[page->columns[0][0] + ROUTES_PER_PAGE],
			       sizeof(page->columns[0]));
}

/* The stage had no room for the amount in the route's column `full`, and has yet to try the rest.
 */
static void spill(struct writer *writer, const struct route_page *page, size_t at, size_t full,
		  int64_t amount)
{
	struct stage *stage = &writer->tally->stage;

	for (size_t i = full; i < page->n[at]; i++)
		if (!stage_add(stage->newest, page->columns[i][at], (uint64_t)amount))
			add_to_window(writer, stage_cell(stage, page->columns[i][at]),
				      wide_of(amount));
}

/* Takes adds for as long as one page has their routes. Returns the first item that it leaves. The
 * loop makes no call, so that all it needs stays in registers. */
static const struct batch_add *follow_routes(struct writer *writer, const struct batch_add *item)
{
	uint32_t first = shm_index(item->item.series) / ROUTES_PER_PAGE * ROUTES_PER_PAGE;
	const struct route_page *page = route_page(writer->thread, first), *next;
	const struct stage_row newest = writer->tally->stage.newest;
	const char *end = writer->end;

	if (!page || page->wiring != writer->process->wiring)
		return item;
	next = route_page(writer->thread, first + ROUTES_PER_PAGE);
	if (next && shm_index(item->item.series) == first)
		look_ahead(&writer->tally->stage, page, next);
	for (; (const char *)item < end && item->item.type == BATCH_ADD; item++) {
		size_t at = shm_index(item->item.series) - first, i = 0;
		size_t n = at < ROUTES_PER_PAGE ? page->n[at] : 0;
		int64_t amount = item->value;

		if (n == 0 || amount < 0)
			break;
		while (i < n && stage_add(newest, page->columns[i][at], (uint64_t)amount))
			i++;
		if (i < n) {
			spill(writer, page, at, i, amount);
			return item + 1;
		}
	}
	return item;
}

/* Takes one add, or a run of them. Returns the item after that. */
static const void *apply_adds(struct writer *writer, const struct batch_add *item)
{
	const struct batch_add *left =
		writer->is_staged && writer->thread ? follow_routes(writer, item) : item;

	if (left != item)
		return left;
	add(writer, item->item.series, wide_of(item->value));
	return item + 1;
}

static void apply_add_wide(struct writer *writer, const struct batch_item *head)
{
	add(writer, head->series, ((const struct batch_add_wide *)head)->value);
}

static void apply_gauge(struct writer *writer, const struct batch_item *head)
{
	const struct batch_gauge *item = (const void *)head;
	const struct binding *binding = binding_find(writer->client, head->series);
	struct number value =
		item->is_int ? number_of_int(item->integer) : number_of_real(item->real);
	struct cell *member = binding ? binding->member : NULL;
	struct track_step *step;

	step = member && member->kind == SHM_GAUGE ? cell_open(writer->tally, member) : NULL;
	if (!step) {
		writer->drops[DROP_WRITES]++;
		return;
	}
	track_set(step, writer->tally->timeline.now, value);
	member->series->forgotten = false;
	series_unsettle(writer->tally, member->series);
}

static void apply_samples(struct writer *writer, const struct batch_item *head)
{
	const struct batch_samples *item = (const void *)head;
	struct samples_step more = {
		.count = item->count, .min = item->min, .max = item->max, .sum = item->sum
	};
	struct cell *cell = cell_for(writer, head->series), *targets[TIERS];
	struct user *user = writer->app->user;
	uint8_t packed[HISTOGRAM_BYTES_MAX];
	size_t size;

	if (!cell || cell_step_type(cell->kind) != &samples_type) {
		writer->drops[DROP_WRITES]++;
		return;
	}
	size = histogram_pack(item->buckets, (size_t)item->n_buckets, packed);
	for (size_t i = 0, n = cell_targets(cell, targets); i < n; i++) {
		struct samples_step *step = cell_open(writer->tally, targets[i]);

		if (!step) {
			writer->drops[DROP_WRITES]++;
			continue;
		}
		samples_join(step, &more);
		if (cell_has_histograms(targets[i]) &&
		    (user_is_full(writer->tally, user) ||
		     histogram_add(&step->histogram, packed, size, &user->bytes) < 0))
			writer->drops[DROP_HISTOGRAMS]++;
	}
}

static void apply_state(struct writer *writer, const struct batch_item *head)
{
	const struct batch_state *item = (const void *)head;
	struct stays_step more = { .ns = wide_of_unsigned(item->ns), .entries = item->entries };
	struct cell *cell = state_cell(writer, head->series), *targets[TIERS];
	size_t n = cell ? cell_targets(cell, targets) : 0;

	writer->drops[DROP_WRITES] += !cell;
	for (size_t i = 0; i < n; i++) {
		struct stays_step *step = cell_open(writer->tally, targets[i]);

		if (step)
			stays_join(step, &more);
		else
			writer->drops[DROP_WRITES]++;
	}
}

static void apply_pause(struct writer *writer, const struct batch_item *head)
{
	const struct batch_pause *item = (const void *)head;
	const struct binding *binding = binding_find(writer->client, head->series);
	const struct series *series = binding && binding->member ? binding->member->series : NULL;
	uint64_t process = writer->process->owner.id;
	struct tally *tally = writer->tally;
	int r = -ENOSPC;

	if (series && series->key.phase_kind != SHM_CONCURRENT)
		r = mmu_pause(tally->mmu, process, client_thread_id(writer->client, item->thread),
			      item, series->key.phase_kind, series->key.name);
	else
		mmu_lost(tally->mmu, process, item->start,
			 item->end > item->start ? item->end : tally->mono);
	if (r < 0)
		writer->drops[r == -ETIME ? DROP_PAUSE_LATE : DROP_PAUSE_ROOM]++;
}

static void apply_pauses_lost(struct writer *writer, const struct batch_item *head)
{
	const struct batch_pauses_lost *item = (const void *)head;

	writer->drops[DROP_PAUSE_ROOM] += item->count;
	mmu_lost(writer->tally->mmu, writer->process->owner.id, item->start, item->end);
}

/* The time since which a client's batch may hold writes. */
static uint64_t reach_of(const struct writer *writer)
{
	const struct timeline *timeline = &writer->tally->timeline;
	uint64_t start = tally_at(writer->tally, writer->client->identity.start);

	if (writer->client->first_ticks == 0)
		return timeline->step;
	if (start + LATE_NS + writer->tally->config->daemon.tick < timeline->before)
		blind_add(&writer->app->blind, (struct span){ start, timeline->now });
	return start;
}

void tally_batch(struct tally *tally, uint64_t client, const struct batch *batch)
{
	static void (*const appliers[])(struct writer *, const struct batch_item *) = {
		[BATCH_THREAD] = apply_thread,
		[BATCH_ADD_WIDE] = apply_add_wide,
		[BATCH_GAUGE] = apply_gauge,
		[BATCH_SAMPLES] = apply_samples,
		[BATCH_STATE] = apply_state,
		[BATCH_PAUSE] = apply_pause,
		[BATCH_PAUSES_LOST] = apply_pauses_lost,
	};
	struct writer writer = { .tally = tally, .client = client_harvested(tally, client) };
	const struct batch_item *item = (const void *)(batch + 1);

	if (!writer.client) {
		writer.client = client_find(tally, client);
		if (writer.client)
			drops_add(tally->drops, tally_drop_name(DROP_WRITES),
				  writer.client->identity.uid, NULL, 1);
		return;
	}
	writer.process = writer.client->process;
	writer.app = app_of(&writer.process->owner);
	writer.end = (const char *)batch + batch->size;
	writer.weight = timeline_weight(&tally->timeline, reach_of(&writer));
	stage_advance(tally);
	writer.is_staged = writer.weight == tally->stage.weights[tally->stage.row];
	writer.client->has_writes = writer.process->has_writes = true;
	while ((const char *)item < writer.end) {
		if (item->type == BATCH_ADD) {
			item = apply_adds(&writer, (const struct batch_add *)item);
			continue;
		}
		appliers[item->type](&writer, item);
		item = (const void *)((const uint64_t *)item + item->words);
	}
	for (enum tally_drop drop = 0; drop < TALLY_DROPS; drop++)
		app_drop(tally, writer.app, drop, writer.drops[drop]);
}
