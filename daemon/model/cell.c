/* Makes, charges for and frees cells. */
#include "daemon/model/cell.h"

#include "daemon/model/app.h"
#include "daemon/model/column_cache.h"
#include "daemon/model/feed.h"
#include "daemon/model/saved.h"
#include "daemon/model/share.h"
#include "stats/count.h"
#include "stats/samples.h"

#include <errno.h>
#include <stdlib.h>

/* About how many steps a full window has room for. */
#define STEPS_OF_APP 80
#define STEPS_BELOW_APP 40
#define STEPS_RECENT 10
#define NEIGHBOURS 32

/* A window is paid for in full before it grows, so that it is never refused a step. */
static size_t price_of(const struct cell *cell)
{
	const struct step_type *type = cell_step_type(cell->kind);
	size_t steps = 0;

	if (cell->owner->tier == TIER_APP)
		steps = STEPS_OF_APP;
	else if (cell->owner->tier == TIER_THREAD || cell->window.steps)
		steps = STEPS_BELOW_APP;
	if (steps > 0 && type == &count_type)
		return sizeof(*cell) + RECENT_COLUMN_BYTES + (steps - STEPS_RECENT) * type->size;
	return sizeof(*cell) + (type ? steps * type->size : 0);
}

static void reprice(struct cell *cell, size_t old_price)
{
	room_charge(cell->series->app, price_of(cell) - old_price);
}

/* Series that are made together are mostly written together, so they get neighbouring chains. */
static uint64_t hash_of(const struct model *model, const struct owner *owner,
			const struct series *series)
{
	return table_hash_number(&model->cells, (uintptr_t)owner, series->id / NEIGHBOURS) ^
	       series->id % NEIGHBOURS;
}

struct cell *cell_find(const struct model *model, const struct owner *owner,
		       const struct series *series)
{
	struct table_link *link;

	if (owner->tier == TIER_APP)
		return TAILQ_FIRST(&series->cells[TIER_APP]);
	if (series->id > owner->last_series)
		return NULL;
	for (link = table_first(&model->cells, hash_of(model, owner, series)); link;
	     link = table_next(link)) {
		struct cell *cell = CONTAINER_OF(link, struct cell, link);

		if (cell->owner == owner && cell->series == series)
			return cell;
	}
	return NULL;
}

struct cell *cell_new(struct model *model, struct owner *owner, struct series *series)
{
	struct cell *cell = calloc(1, sizeof(*cell));

	if (!cell)
		return NULL;
	cell->kind = (uint8_t)series->key.kind;
	cell->owner = owner;
	cell->series = series;
	cell->birth = (struct birth){ UINT64_MAX, UINT64_MAX };
	if (owner->tier != TIER_APP)
		table_insert(&model->cells, &cell->link, hash_of(model, owner, series));
	LIST_INSERT_HEAD(&owner->cells, cell, of_owner);
	if (series->id > owner->last_series)
		owner->last_series = series->id;
	if (owner->end == 0)
		TAILQ_INSERT_HEAD(&series->cells[owner->tier], cell, of_series);
	else
		TAILQ_INSERT_TAIL(&series->cells[owner->tier], cell, of_series);
	reprice(cell, 0);
	return cell;
}

/* Finds or makes a cell that has been there since `birth` at the latest. */
static struct cell *cell_get(struct model *model, struct owner *owner, struct series *series,
			     struct birth birth)
{
	struct cell *cell = cell_find(model, owner, series);

	if (!cell)
		cell = cell_new(model, owner, series);
	if (cell && birth.start < cell->birth.start)
		cell->birth.start = birth.start;
	if (cell && birth.seen < cell->birth.seen)
		cell->birth.seen = birth.seen;
	return cell;
}

struct cell *cell_of_process(struct model *model, struct process *process, struct series *series,
			     struct birth birth)
{
	if (!cell_get(model, process->owner.in[TIER_APP], series, birth))
		return NULL;
	return cell_get(model, &process->owner, series, birth);
}

/* An owner's figure runs from when both it and the series were there, not from its first write. */
static struct cell *cell_in_process(struct model *model, struct owner *owner,
				    const struct cell *process_cell)
{
	struct birth birth = process_cell->birth;

	if (owner->birth.start > birth.start)
		birth.start = owner->birth.start;
	if (owner->birth.seen > birth.seen)
		birth.seen = owner->birth.seen;
	return cell_get(model, owner, process_cell->series, birth);
}

struct cell *cell_of_thread(struct model *model, struct thread *thread, struct cell *process_cell)
{
	struct cell *cell = cell_find(model, &thread->owner, process_cell->series);
	struct cell *above[ABOVE_THREAD];

	if (cell)
		return cell;
	above[TIER_TYPE - 1] = cell_in_process(model, thread->owner.in[TIER_TYPE], process_cell);
	above[TIER_GROUP - 1] = cell_in_process(model, thread->owner.in[TIER_GROUP], process_cell);
	above[TIER_PROCESS - 1] = process_cell;
	above[TIER_APP - 1] = TAILQ_FIRST(&process_cell->series->cells[TIER_APP]);
	if (!above[TIER_TYPE - 1] || !above[TIER_GROUP - 1] || share_make_way(model, above) < 0)
		return NULL;
	cell = cell_in_process(model, &thread->owner, process_cell);
	if (!cell)
		return NULL;
	share_tie(cell, above);
	if (thread->serial != 0)
		thread->has_new_cells = app_of(&thread->owner)->has_new_cells = true;
	return cell;
}

int cell_regroup(struct model *model, struct cell *cell, struct owner *group)
{
	struct cell **tie = &cell->ties[group->tier - 1];
	struct cell *other = cell_in_process(model, group, cell->ties[TIER_PROCESS - 1]);
	size_t price;

	/* Neither has the same writers as any other cell any more. */
	if (!other || share_isolate(model, *tie) < 0 || share_isolate(model, other) < 0)
		return -ENOMEM;
	price = price_of(other);
	if (!other->window.steps &&
	    window_reserve(&other->window, cell_step_type(cell->kind)->size, 1) < 0)
		return -ENOMEM;
	reprice(other, price);
	*tie = other;
	return 0;
}

bool cell_serves(const struct cell *cell, enum tier tier)
{
	if (cell->owner->tier != TIER_THREAD)
		return cell->owner->tier == tier;
	return cell->ties[tier - 1] && cell->ties[tier - 1]->lender == cell;
}

bool cell_has_totals(const struct cell *cell)
{
	return cell_serves(cell, TIER_PROCESS) || cell_serves(cell, TIER_APP);
}

bool cell_has_histograms(const struct cell *cell)
{
	return cell_has_totals(cell) || cell_serves(cell, TIER_TYPE);
}

static struct window_rules cell_rules(const struct model *model, const struct cell *cell)
{
	return (struct window_rules){
		.type = cell_step_type(cell->kind),
		.timeline = &model->timeline,
		.keeps = (cell_serves(cell, TIER_APP) ? tier_keeps(TIER_APP) | KEEP_HELD
						      : tier_keeps(TIER_THREAD)) |
			 KEEP_PINNED | (cell->kind == SHM_COUNTER ? KEEP_TREND : 0),
		.edges = { cell->series->reset, model->counted_since, model->feed.until,
			   cell->series->app->user->summed_since },
		.heap = &cell->series->app->bytes,
	};
}

void *cell_open_at(struct model *model, struct cell *cell, uint64_t cut)
{
	size_t size = cell_step_type(cell->kind)->size, price;
	void *step = window_try_open(&cell->window, size, cut);
	struct window_rules rules;

	if (step)
		return step;
	price = price_of(cell);
	rules = cell_rules(model, cell);
	step = window_open(&cell->window, &rules, cut);
	reprice(cell, price);
	return step;
}

void *cell_open(struct model *model, struct cell *cell)
{
	if (cell->window.newest != model->timeline.cut || cell->window.n == 0)
		feed_note(model, cell->series);
	return cell_open_at(model, cell, model->timeline.cut);
}

void cell_load_window(struct model *model, struct cell *cell, struct decoder *in)
{
	struct window_rules rules = cell_rules(model, cell);
	size_t price = price_of(cell);

	load_window(in, &cell->window, &rules);
	if (cell->kind == SHM_COUNTER)
		recent_load_column(&model->recent, cell, in);
	reprice(cell, price);
}

void cell_shed_histograms(struct cell *cell)
{
	if (cell_step_type(cell->kind) == &samples_type && !cell_has_histograms(cell))
		samples_drop_histograms(&cell->window, &cell->series->app->bytes);
}

int cell_absorb(struct model *model, struct cell *cell, struct cell *other)
{
	struct window_rules rules = cell_rules(model, cell);
	size_t price = price_of(cell);
	int r = cell->window.steps ? 0 : window_reserve(&cell->window, rules.type->size, 1);

	recent_flush(model, other);
	if (r == 0)
		r = window_absorb(&cell->window, &other->window, &rules);
	if (r < 0 && cell->window.n == 0)
		window_done(&cell->window, &rules);
	reprice(cell, price);
	cell_shed_histograms(cell);
	return r;
}

void cell_merge_into_app_group(struct model *model, struct cell *cell)
{
	struct cell *heir;

	/* A level counts live processes only. */
	if (kind_rules[cell->kind].is_value)
		return;
	heir = cell_get(model, cell->owner->app_group, cell->series, cell->birth);
	if (!heir || cell_absorb(model, heir, cell->lender ? cell->lender : cell) < 0)
		app_drop(model, cell->series->app, DROP_WRITES, 1);
}

void cell_uncache(struct cell *cell)
{
	struct thread *thread = (struct thread *)cell->owner;

	if (cell->kind == SHM_COUNTER)
		column_cache_clear(cell);
	else if (handle_map_get(&thread->cells, cell->handle) == cell)
		handle_map_clear(&thread->cells, cell->handle);
}

void cell_cache(struct cell *cell, uint32_t handle)
{
	struct thread *thread = (struct thread *)cell->owner;

	cell_uncache(cell);
	cell->handle = handle;
	(void)handle_map_set(&thread->cells, handle, cell, &cell->series->app->bytes);
}

void cell_free(struct model *model, struct cell *cell)
{
	struct window_rules rules = cell_rules(model, cell);
	struct thread *thread = (struct thread *)cell->owner;

	if (cell->owner->tier == TIER_THREAD)
		cell_uncache(cell);
	if (cell->owner->tier == TIER_THREAD && thread->stay == cell)
		thread->stay = NULL;
	*rules.heap -= price_of(cell);
	share_leave(cell);
	recent_release(&model->recent, cell);
	if (rules.type)
		window_done(&cell->window, &rules);
	if (cell->owner->tier != TIER_APP)
		table_remove(&model->cells, &cell->link);
	LIST_REMOVE(cell, of_owner);
	TAILQ_REMOVE(&cell->series->cells[cell->owner->tier], cell, of_series);
	model->cells_freed++;
	room_charge(cell->series->app, 0);
	free(cell);
}
