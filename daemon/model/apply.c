/* Adds a batch to the cells of its threads. This is the daemon's hot path. */
#include "daemon/core/drops.h"
#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/column_cache.h"
#include "daemon/model/mmu/mmu.h"
#include "daemon/model/series.h"
#include "daemon/model/writer.h"
#include "stats/count.h"
#include "stats/samples.h"
#include "stats/stays.h"
#include "stats/track.h"

#include <errno.h>

/* A first batch that reaches back less than this before the last tick is dated like any other. */
#define LATE_NS (500 * NS_PER_MS)

/* For what the stage cannot take. Steps must reach a window in order, so the stage's go first. */
static void add_to_window(struct writer *writer, struct cell *cell, struct wide amount)
{
	struct count_step more = { .sum = amount, .peak = wide_to_double(amount) * writer->weight };
	struct count_step *step;

	stage_flush(writer->model, cell);
	step = cell_open(writer->model, cell);
	if (step)
		count_complete(step, &more);
	else
		writer->drops[DROP_WRITES]++;
}

/* Returns false if it cannot take the amount at all. */
static bool add_to_stage(struct writer *writer, uint32_t handle, struct cell *const *targets,
			 size_t n, struct wide amount)
{
	struct stage *stage = &writer->model->stage;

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
	struct cell *cell = writer_cell(writer, handle), *targets[TIERS];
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
		else if (cell_add_level(writer->model, targets[i], amount) < 0)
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

/* Goes on with a route from the column `full`, which had no room for the amount. */
static void spill(struct writer *writer, const struct route_page *page, size_t at, size_t full,
		  int64_t amount)
{
	struct stage *stage = &writer->model->stage;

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
	const struct stage_row newest = writer->model->stage.newest;
	const char *end = writer->end;

	if (!page || page->wiring != writer->process->wiring)
		return item;
	next = route_page(writer->thread, first + ROUTES_PER_PAGE);
	if (next && shm_index(item->item.series) == first)
		look_ahead(&writer->model->stage, page, next);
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

	step = member && member->kind == SHM_GAUGE ? cell_open(writer->model, member) : NULL;
	if (!step) {
		writer->drops[DROP_WRITES]++;
		return;
	}
	track_set(step, writer->model->timeline.now, value);
	member->series->forgotten = false;
	series_unsettle(writer->model, member->series);
}

static void apply_samples(struct writer *writer, const struct batch_item *head)
{
	const struct batch_samples *item = (const void *)head;
	struct samples_step more = {
		.count = item->count, .min = item->min, .max = item->max, .sum = item->sum
	};
	struct cell *cell = writer_cell(writer, head->series), *targets[TIERS];
	struct user *user = writer->app->user;
	uint8_t packed[HISTOGRAM_BYTES_MAX];
	size_t size;

	if (!cell || cell_step_type(cell->kind) != &samples_type) {
		writer->drops[DROP_WRITES]++;
		return;
	}
	size = histogram_pack(item->buckets, (size_t)item->n_buckets, packed);
	for (size_t i = 0, n = cell_targets(cell, targets); i < n; i++) {
		struct samples_step *step = cell_open(writer->model, targets[i]);

		if (!step) {
			writer->drops[DROP_WRITES]++;
			continue;
		}
		samples_join(step, &more);
		if (cell_has_histograms(targets[i]) &&
		    (user_is_full(writer->model, user) ||
		     histogram_add(&step->histogram, packed, size, &user->bytes) < 0))
			writer->drops[DROP_HISTOGRAMS]++;
	}
}

static void apply_state(struct writer *writer, const struct batch_item *head)
{
	const struct batch_state *item = (const void *)head;
	struct stays_step more = { .ns = wide_of_unsigned(item->ns), .entries = item->entries };
	struct cell *cell = writer_state_cell(writer, head->series), *targets[TIERS];
	size_t n = cell ? cell_targets(cell, targets) : 0;

	writer->drops[DROP_WRITES] += !cell;
	for (size_t i = 0; i < n; i++) {
		struct stays_step *step = cell_open(writer->model, targets[i]);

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
	struct model *model = writer->model;
	int r = -ENOSPC;

	if (series && series->key.phase_kind != SHM_CONCURRENT)
		r = mmu_pause(model->mmu, process, client_thread_id(writer->client, item->thread),
			      item, series->key.phase_kind, series->key.name);
	else
		mmu_lost(model->mmu, process, item->start,
			 item->end > item->start ? item->end : model->mono);
	if (r < 0)
		writer->drops[r == -ETIME ? DROP_PAUSE_LATE : DROP_PAUSE_ROOM]++;
}

static void apply_pauses_lost(struct writer *writer, const struct batch_item *head)
{
	const struct batch_pauses_lost *item = (const void *)head;

	writer->drops[DROP_PAUSE_ROOM] += item->count;
	mmu_lost(writer->model->mmu, writer->process->owner.id, item->start, item->end);
}

/* The time since which a client's batch may hold writes. */
static uint64_t reach_of(const struct writer *writer)
{
	const struct timeline *timeline = &writer->model->timeline;
	uint64_t start = model_at(writer->model, writer->client->identity.start);

	if (writer->client->first_ticks == 0)
		return timeline->step;
	if (start + LATE_NS + writer->model->config->daemon.tick < timeline->before)
		blind_add(&writer->app->blind, (struct span){ start, timeline->now });
	return start;
}

void model_batch(struct model *model, uint64_t client, const struct batch *batch)
{
	static void (*const appliers[])(struct writer *, const struct batch_item *) = {
		[BATCH_THREAD] = writer_set_thread,
		[BATCH_ADD_WIDE] = apply_add_wide,
		[BATCH_GAUGE] = apply_gauge,
		[BATCH_SAMPLES] = apply_samples,
		[BATCH_STATE] = apply_state,
		[BATCH_PAUSE] = apply_pause,
		[BATCH_PAUSES_LOST] = apply_pauses_lost,
	};
	struct writer writer = { .model = model, .client = client_harvested(model, client) };
	const struct batch_item *item = (const void *)(batch + 1);

	if (!writer.client) {
		writer.client = client_find(model, client);
		if (writer.client)
			drops_add(model->drops, model_drop_name(DROP_WRITES),
				  writer.client->identity.uid, NULL, 1);
		return;
	}
	writer.process = writer.client->process;
	writer.app = app_of(&writer.process->owner);
	writer.end = (const char *)batch + batch->size;
	writer.weight = timeline_weight(&model->timeline, reach_of(&writer));
	stage_advance(model);
	writer.is_staged = writer.weight == model->stage.weights[model->stage.row];
	writer.client->has_writes = writer.process->has_writes = true;
	while ((const char *)item < writer.end) {
		if (item->type == BATCH_ADD) {
			item = apply_adds(&writer, (const struct batch_add *)item);
			continue;
		}
		appliers[item->type](&writer, item);
		item = (const void *)((const uint64_t *)item + item->words);
	}
	for (enum model_drop drop = 0; drop < MODEL_DROPS; drop++)
		app_drop(model, writer.app, drop, writer.drops[drop]);
}
