/* Adds a batch to the cells of its threads. This is the daemon's hot path. */
#include "daemon/model/batch_scope.h"
#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/column_cache.h"
#include "daemon/model/open_timers.h"
#include "daemon/model/process.h"
#include "daemon/model/value.h"
#include "daemon/model/worst.h"
#include "proto/bucket.h"
#include "stats/count.h"
#include "stats/samples.h"
#include "stats/stays.h"

#include <errno.h>

/* A first batch that reaches back less than this before the last tick is dated like any other. */
#define LATE_NS (500 * NS_PER_MS)

/* For what a column cannot take. Steps must reach a window in order, so the column's go first. */
static void add_to_window(struct batch_scope *scope, struct cell *cell, struct wide amount)
{
	struct count_step more = { .sum = amount, .peak = wide_to_double(amount) * scope->weight };
	struct count_step *step;

	recent_flush(scope->model, cell);
	step = cell_open(scope->model, cell);
	if (!step) {
		scope->drops[DROP_WRITES]++;
		return;
	}
	count_complete(step, &more);
	/* The very first tick reaches further back with each older client that it brings. */
	if (scope->model->timeline.before == 0)
		step->peak = wide_to_double(step->sum) * scope->weight;
}

/* Returns false if it cannot take the amount at all. */
static bool add_to_recent(struct batch_scope *scope, uint32_t handle, struct cell *const *targets,
			  size_t n, struct wide amount)
{
	struct recent_counters *recent = &scope->model->recent;

	if (!scope->is_recent || amount.hi != 0 || amount.lo > UINT32_MAX)
		return false;
	for (size_t i = 0; i < n; i++)
		if (!recent_column(recent, targets[i]))
			return false;
	if (targets[0]->owner == &scope->thread->owner)
		column_cache_set(handle, targets, n);
	for (size_t i = 0; i < n; i++)
		if (!recent_add(recent->newest, targets[i]->column, amount.lo))
			add_to_window(scope, targets[i], amount);
	return true;
}

static void add(struct batch_scope *scope, uint32_t handle, struct wide amount)
{
	struct cell *cell = scope_cell(scope, handle), *targets[TIERS];
	size_t n = cell ? cell_targets(cell, targets) : 0;

	if (n == 0 || (cell->kind != SHM_LEVEL && (cell->kind != SHM_COUNTER || amount.hi < 0))) {
		scope->drops[DROP_WRITES]++;
		return;
	}
	if (cell->kind == SHM_LEVEL) {
		struct binding *binding = binding_find(scope->client, handle);

		if (!binding || value_add(scope->model, binding, cell, amount) < 0)
			scope->drops[DROP_WRITES]++;
	} else if (!add_to_recent(scope, handle, targets, n, amount)) {
		for (size_t i = 0; i < n; i++)
			add_to_window(scope, targets[i], amount);
	}
}

/* The next page is probably like this one, and leads to the columns that follow. */
PREFETCHER look_ahead(const struct recent_counters *recent, const struct column_page *page,
		      const struct column_page *next)
{
	prefetch_range(next, offsetof(struct column_page, columns) +
				     page->n[0] * sizeof(page->columns[0]));
	if (page->n[0] > 0 && page->columns[0][0] / RECENT_COLUMNS + 3 < recent->n_pages)
		prefetch_range(&recent->newest.amounts[page->columns[0][0] + COLUMN_PAGE_HANDLES],
			       sizeof(page->columns[0]));
}

/* Goes on with a handle's columns from the one at `full`, which had no room for the amount. */
static void spill(struct batch_scope *scope, const struct column_page *page, size_t at, size_t full,
		  int64_t amount)
{
	struct recent_counters *recent = &scope->model->recent;

	for (size_t i = full; i < page->n[at]; i++)
		if (!recent_add(recent->newest, page->columns[i][at], (uint64_t)amount))
			add_to_window(scope, recent_cell(recent, page->columns[i][at]),
				      wide_of(amount));
}

/* Takes adds for as long as one page has their columns. Returns the first item that it leaves. The
 * loop makes no call, so that all it needs stays in registers. */
static const struct batch_add *add_cached(struct batch_scope *scope, const struct batch_add *item)
{
	uint32_t first = shm_index(item->item.series) / COLUMN_PAGE_HANDLES * COLUMN_PAGE_HANDLES;
	const struct column_page *page = column_cache_page(scope->thread, first), *next;
	const struct recent_row newest = scope->model->recent.newest;
	const char *end = scope->end;

	if (!page || page->cache_generation != scope->process->cache_generation)
		return item;
	next = column_cache_page(scope->thread, first + COLUMN_PAGE_HANDLES);
	if (next && shm_index(item->item.series) == first)
		look_ahead(&scope->model->recent, page, next);
	for (; (const char *)item < end && item->item.type == BATCH_ADD; item++) {
		size_t at = shm_index(item->item.series) - first, i = 0;
		size_t n = at < COLUMN_PAGE_HANDLES ? page->n[at] : 0;
		int64_t amount = item->value;

		if (n == 0 || amount < 0)
			break;
		while (i < n && recent_add(newest, page->columns[i][at], (uint64_t)amount))
			i++;
		if (i < n) {
			spill(scope, page, at, i, amount);
			return item + 1;
		}
	}
	return item;
}

/* Takes one add, or a run of them. Returns the item after that. */
static const void *apply_adds(struct batch_scope *scope, const struct batch_add *item)
{
	const struct batch_add *left =
		scope->is_recent && scope->thread ? add_cached(scope, item) : item;

	if (left != item)
		return left;
	add(scope, item->item.series, wide_of(item->value));
	return item + 1;
}

static void apply_add_wide(struct batch_scope *scope, const struct batch_item *head)
{
	add(scope, head->series, ((const struct batch_add_wide *)head)->value);
}

static struct number number_of(struct batch_number number)
{
	return number.is_int ? number_of_int(number.integer) : number_of_real(number.real);
}

static void apply_value(struct batch_scope *scope, const struct batch_item *head)
{
	const struct batch_value *item = (const void *)head;
	struct value_report report = { number_of(item->value), number_of(item->min),
				       number_of(item->max), scope->gap_ns > 0 };
	struct binding *binding = binding_find(scope->client, head->series);

	if (!binding || !binding->process_cell ||
	    binding->process_cell->kind != (head->type == BATCH_LEVEL ? SHM_LEVEL : SHM_GAUGE) ||
	    value_report(scope->model, binding, report) < 0)
		scope->drops[DROP_WRITES]++;
}

/* The cell of the samples after `item`, if the thread has it cached; else NULL. */
static const struct cell *peek(const struct batch_scope *scope, const struct batch_item **item)
{
	const struct batch_item *next = (const void *)((const uint64_t *)*item + (*item)->words);

	if ((const char *)next >= scope->end || next->type != BATCH_SAMPLES)
		return NULL;
	*item = next;
	return handle_map_get(&scope->thread->cells, next->series);
}

/* Each item costs a miss for its cell, and another for that one's newest step. */
PREFETCHER prefetch_samples(const struct batch_scope *scope, const struct batch_item *item)
{
	const struct cell *next = peek(scope, &item), *later = peek(scope, &item);

	if (next && next->window.n > 0)
		prefetch_range(window_step(&next->window, sizeof(struct samples_step),
					   next->window.n - 1u),
			       2 * sizeof(struct samples_step));
	if (later)
		prefetch_range(later, offsetof(struct cell, level));
}

static void add_samples(struct batch_scope *scope, const struct batch_samples *item,
			const struct batch_bucket *buckets)
{
	struct samples_step more = {
		.count = item->count, .min = item->min, .max = item->max, .sum = item->sum
	};
	struct cell *cell = scope_cell(scope, item->item.series), *targets[TIERS];
	uint8_t packed[HISTOGRAM_BYTES_MAX];
	size_t size;

	if (!cell || cell_step_type(cell->kind) != &samples_type) {
		scope->drops[DROP_WRITES]++;
		return;
	}
	worst_count(scope, cell->series, item);
	size = histogram_pack(buckets, (size_t)item->n_buckets, packed);
	for (size_t i = 0, n = cell_targets(cell, targets); i < n; i++) {
		struct samples_step *step = cell_open(scope->model, targets[i]);

		if (!step) {
			scope->drops[DROP_WRITES]++;
			continue;
		}
		samples_join(step, &more);
		if (cell_has_histograms(targets[i]) &&
		    (!room_is_left(scope->model, scope->app,
				   cell_has_totals(targets[i]) ? ROOM_TOTALS : ROOM_DETAIL) ||
		     histogram_add(&step->histogram, packed, size, &scope->app->bytes) < 0))
			scope->drops[DROP_HISTOGRAMS]++;
	}
}

static void apply_samples(struct batch_scope *scope, const struct batch_item *head)
{
	const struct batch_samples *item = (const void *)head;

	if (scope->thread)
		prefetch_samples(scope, head);
	add_samples(scope, item, item->buckets);
}

static void apply_worst(struct batch_scope *scope, const struct batch_item *head)
{
	const struct cell *cell = scope_cell(scope, head->series);

	if (cell && cell_step_type(cell->kind) == &samples_type)
		worst_describe(scope, cell->series, (const void *)head);
}

static void apply_open(struct batch_scope *scope, const struct batch_item *head)
{
	const struct batch_open *item = (const void *)head;

	/* A thread has a row from its first timer on. */
	for (size_t i = 0; i < item->n_phases; i++)
		(void)scope_cell(scope, item->phases[i].series);
	open_timers_set(scope->model, scope->client, scope->heading->serial, item);
}

static void apply_untracked(struct batch_scope *scope, const struct batch_item *head)
{
	open_timers_add_untracked(scope->model, scope->client, head->series,
				  ((const struct batch_add *)head)->value);
}

static void apply_state(struct batch_scope *scope, const struct batch_item *head)
{
	const struct batch_state *item = (const void *)head;
	struct stays_step more = { .ns = wide_of_unsigned(item->ns), .entries = item->entries };
	struct cell *cell = scope_state_cell(scope, head->series), *targets[TIERS];
	size_t n = cell ? cell_targets(cell, targets) : 0;

	scope->drops[DROP_WRITES] += !cell;
	if (cell && scope->heading->state == BATCH_NO_STATE)
		cell->series->lacks_entries = true;
	for (size_t i = 0; i < n; i++) {
		struct stays_step *step = cell_open(scope->model, targets[i]);

		if (step)
			stays_join(step, &more);
		else
			scope->drops[DROP_WRITES]++;
	}
}

static void apply_pause(struct batch_scope *scope, const struct batch_item *head)
{
	const struct batch_pause *item = (const void *)head;
	const struct series *series = binding_series(scope->client, head->series);
	int r = -ENOSPC;

	if (series && series->key.phase_kind != SHM_CONCURRENT)
		r = mmu_pause(scope->model, scope->process,
			      client_thread_id(scope->client, item->thread), item, series);
	else
		mmu_lost(scope->process, item->end > item->start ? item->end : 0);
	if (r < 0)
		scope->drops[r == -ETIME ? DROP_PAUSE_LATE : DROP_PAUSE_ROOM]++;
}

static void apply_pauses_lost(struct batch_scope *scope, const struct batch_item *head)
{
	const struct batch_pauses_lost *item = (const void *)head;

	scope->drops[DROP_PAUSE_ROOM] += item->count;
	mmu_lost(scope->process, item->end > item->start ? item->end : item->start);
}

/*
 * The time over which a client's batch is spread, for its rate. The peaks of all clients add up, so
 * one that lived for only a part of a long tick must not count as if it had kept that pace for all.
 */
static uint64_t reach_of(const struct batch_scope *scope)
{
	const struct timeline *timeline = &scope->model->timeline;
	uint64_t start = model_at(scope->model, scope->client->identity.start);

	if (scope->client->first_ticks == 0)
		return timeline->step;
	if (timeline->before == 0)
		return scope->app->owner.birth.start;
	if (start + LATE_NS + scope->model->config->daemon.tick < timeline->before)
		gaps_add(&scope->app->gaps, (struct span){ start, timeline->now });
	return start < timeline->step ? start : timeline->step;
}

static void count_drops(const struct batch_scope *scope)
{
	for (enum model_drop drop = 0; drop < MODEL_DROPS; drop++)
		app_drop(scope->model, scope->app, drop, scope->drops[drop]);
	room_charge(scope->app, 0);
}

void model_batch(struct model *model, uint64_t client, const struct batch *batch)
{
	static void (*const appliers[])(struct batch_scope *, const struct batch_item *) = {
		[BATCH_THREAD] = scope_set_thread,   [BATCH_ADD_WIDE] = apply_add_wide,
		[BATCH_GAUGE] = apply_value,	     [BATCH_LEVEL] = apply_value,
		[BATCH_SAMPLES] = apply_samples,     [BATCH_STATE] = apply_state,
		[BATCH_PAUSE] = apply_pause,	     [BATCH_PAUSES_LOST] = apply_pauses_lost,
		[BATCH_WORST] = apply_worst,	     [BATCH_OPEN] = apply_open,
		[BATCH_UNTRACKED] = apply_untracked,
	};
	struct batch_scope scope = { .model = model, .client = client_harvested(model, client) };
	const struct batch_item *item = (const void *)(batch + 1);
	uint64_t reach;

	if (!scope.client) {
		client_refuse(model, client, DROP_WRITES);
		return;
	}
	scope.process = scope.client->process;
	scope.app = app_of(&scope.process->owner);
	scope.end = (const char *)batch + batch->size;
	reach = reach_of(&scope);
	scope.weight = timeline_weight(&model->timeline, reach);
	if (timeline_is_gap(model->timeline.now - reach, model->config->daemon.tick))
		scope.gap_ns = model->timeline.now - reach;
	recent_advance(model);
	scope.is_recent = scope.weight == model->recent.weights[model->recent.row];
	scope.client->has_writes = scope.process->has_writes = true;
	while ((const char *)item < scope.end) {
		if (item->type == BATCH_ADD) {
			item = apply_adds(&scope, (const struct batch_add *)item);
			continue;
		}
		appliers[item->type](&scope, item);
		item = (const void *)((const uint64_t *)item + item->words);
	}
	scope_end_thread(&scope);
	count_drops(&scope);
}

static void add_unended(void *context, uint64_t thread, uint32_t handle, uint64_t ns)
{
	struct batch_scope *scope = context;
	struct batch_samples item = { .item.series = handle,
				      .count = 1,
				      .min = ns,
				      .max = ns,
				      .sum = wide_of_unsigned(ns),
				      .n_buckets = 1 };

	scope->thread = thread_find(scope->model, scope->process->owner.id, thread);
	if (scope->thread && scope->thread->client == scope->client)
		add_samples(scope, &item, &(struct batch_bucket){ shm_bucket(ns), 1 });
	else
		scope->drops[DROP_WRITES]++;
}

void client_sample_unended(struct model *model, struct client *client, uint64_t end)
{
	struct batch_scope scope = { .model = model,
				     .client = client,
				     .process = client->process,
				     .app = app_of(&client->process->owner) };

	mmu_each_unended(scope.process, model_mono(model, end), add_unended, &scope);
	count_drops(&scope);
}

void model_measure(struct model *model, uint64_t client, const struct shm_series *series,
		   int64_t value, uint64_t since)
{
	struct batch_scope scope = { .model = model, .client = client_harvested(model, client) };
	struct number number = number_of_int(value);
	struct binding *binding;
	struct cell *cell;

	if (!scope.client)
		return;
	binding_announce(model, scope.client, series);
	binding = binding_find(scope.client, series->handle);
	cell = binding ? binding->process_cell : NULL;
	if (cell && cell->kind == SHM_GAUGE)
		(void)value_report(model, binding,
				   (struct value_report){ number, number, number, false });
	/* A cell borrows only if the program writes to a series of this name itself. */
	if (!cell || cell->kind != SHM_COUNTER || cell->lender || value == 0)
		return;
	since = since ? model_at(model, since) : model->timeline.step;
	scope.weight = timeline_weight(&model->timeline, since);
	cell->series->forgotten = false;
	add_to_window(&scope, cell, wide_of(value));
	cell = TAILQ_FIRST(&cell->series->cells[TIER_APP]);
	if (!cell->lender)
		add_to_window(&scope, cell, wide_of(value));
}
