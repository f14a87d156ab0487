#include "daemon/tally/stage.h"

#include "daemon/tally/app.h"
#include "daemon/tally/cell.h"

#include <stdlib.h>

/* A sweep leaves so many rows, which the trend and the shortest horizon still tell apart. */
#define YOUNG_ROWS 24u
#define STEPS_PER_SWEEP 4u
#define PREFETCH_AHEAD 4u
#define CACHE_LINE 64u

_Static_assert(YOUNG_ROWS + STAGE_SWEEP < STAGE_ROWS, "a row would be reused before its sweep");
_Static_assert(STAGE_TARGETS == TIERS, "a write goes to one cell of each tier");

static unsigned row_of_age(const struct stage *stage, unsigned age)
{
	return (stage->row - age) % STAGE_ROWS;
}

/* Rows to be moved, oldest first. */
struct sweep {
	unsigned n;
	uint8_t rows[STAGE_ROWS];
	bool begins_step[STAGE_ROWS];
};

static void plan(const struct tally *tally, const struct stage_page *page, unsigned youngest,
		 struct sweep *ret)
{
	const struct timeline *timeline = &tally->timeline;
	const struct stage *stage = &tally->stage;
	bool is_edge = true;
	size_t mark = 0;

	ret->n = 0;
	for (unsigned age = STAGE_ROWS; age-- > youngest;) {
		unsigned row = row_of_age(stage, age);

		for (; mark < timeline->n_marks && timeline->marks[mark].time <= stage->starts[row];
		     mark++)
			is_edge = true;
		is_edge = is_edge || (stage->resets >> row & 1);
		if (!(page->rows >> row & 1))
			continue;
		ret->rows[ret->n] = (uint8_t)row;
		ret->begins_step[ret->n++] = is_edge;
		is_edge = false;
	}
}

static void deliver(struct tally *tally, struct cell *cell, uint64_t start, uint64_t sum,
		    double peak)
{
	struct count_step *step = window_try_open(&cell->window, sizeof(*step), start);

	if (!step)
		step = cell_open_at(tally, cell, start);
	if (step)
		count_complete(step, &(struct count_step){ start, wide_of_unsigned(sum), peak });
	else
		app_drop(tally, cell->series->app, DROP_WRITES, 1);
}

static void move(struct tally *tally, const struct column *column, const struct sweep *sweep)
{
	const struct stage *stage = &tally->stage;
	struct stage_page *page = column->page;
	struct cell *cell = column->cell;
	uint32_t index = column->index;
	uint64_t start = 0, sum = 0;
	double peak = 0;

	for (unsigned i = 0; i < sweep->n; i++) {
		unsigned row = sweep->rows[i];
		uint32_t amount = page->amounts[row][index];
		double rate = amount * stage->weights[row];

		/* What completes the window's last step adds to its peak, so it goes alone. */
		if (sum > 0 && (sweep->begins_step[i] || start == cell->window.newest)) {
			deliver(tally, cell, start, sum, peak);
			sum = 0;
			peak = 0;
		}
		start = sum == 0 ? stage->starts[row] : start;
		sum += amount;
		peak = rate > peak ? rate : peak;
		page->amounts[row][index] = 0;
	}
	if (sum > 0)
		deliver(tally, cell, start, sum, peak);
}

PREFETCHER prefetch_range(const void *start, size_t size)
{
	for (size_t i = 0; i < size; i += CACHE_LINE)
		__builtin_prefetch((const char *)start + i, 1);
}

/* A window that is nearly full will be merged, which reads all of it. */
PREFETCHER prefetch_window(const struct cell *cell)
{
	const struct window *window = cell && cell->window.steps ? &cell->window : NULL;
	size_t first;

	if (!window)
		return;
	first = window->n + STEPS_PER_SWEEP > window->capacity ? 0 : window->n;
	if (first == 0)
		__builtin_prefetch(&cell->series->reset);
	prefetch_range(window_step(window, sizeof(struct count_step), first),
		       (window->n + STEPS_PER_SWEEP - first) * sizeof(struct count_step));
}

static void sweep_page(struct tally *tally, struct stage_page *page)
{
	struct sweep sweep;

	plan(tally, page, YOUNG_ROWS, &sweep);
	if (sweep.n == 0)
		return;
	for (unsigned i = 0; i < STAGE_COLUMNS; i++)
		if (page->columns[i].cell)
			prefetch_range(page->columns[i].cell, 2 * CACHE_LINE);
	for (unsigned i = 0; i < sweep.n; i++)
		prefetch_range(page->amounts[sweep.rows[i]], sizeof(page->amounts[0]));
	for (unsigned i = 0; i < STAGE_COLUMNS; i++) {
		if (i + PREFETCH_AHEAD < STAGE_COLUMNS)
			prefetch_window(page->columns[i + PREFETCH_AHEAD].cell);
		if (page->columns[i].cell)
			move(tally, &page->columns[i], &sweep);
	}
	for (unsigned i = 0; i < sweep.n; i++)
		page->rows &= ~(UINT64_C(1) << sweep.rows[i]);
	if (page->rows == 0)
		LIST_REMOVE(page, to_sweep);
}

void stage_advance(struct tally *tally)
{
	const struct timeline *timeline = &tally->timeline;
	struct stage *stage = &tally->stage;
	struct stage_page *page, *next;

	if (stage->starts[stage->row] != timeline->cut) {
		stage->row = (stage->row + 1) % STAGE_ROWS;
		stage->starts[stage->row] = timeline->cut;
		stage->resets &= ~(UINT64_C(1) << stage->row);
		for (page = LIST_FIRST(&stage->to_sweep[stage->row % STAGE_SWEEP]); page;
		     page = next) {
			next = LIST_NEXT(page, to_sweep);
			sweep_page(tally, page);
		}
	}
	stage->weights[stage->row] = timeline_weight(timeline, timeline->step);
	stage->resets |= (uint64_t)(timeline->cut == tally->last_reset) << stage->row;
}

void stage_begin_row(struct stage *stage, struct stage_page *page)
{
	if (page->rows == 0)
		LIST_INSERT_HEAD(&stage->to_sweep[page->turn], page, to_sweep);
	page->rows |= UINT64_C(1) << stage->row;
}

static struct column *column_of(struct stage *stage, struct cell *cell)
{
	struct stage_page *page = LIST_FIRST(&stage->with_room);
	uint32_t index;

	if (cell->column)
		return cell->column;
	if (!page) {
		page = calloc(1, sizeof(*page));
		if (!page)
			return NULL;
		page->turn = stage->pages_made++ % STAGE_SWEEP;
		LIST_INSERT_HEAD(&stage->with_room, page, with_room);
	}
	index = (uint32_t)__builtin_ctzll(~page->used);
	page->used |= UINT64_C(1) << index;
	if (page->used == UINT64_MAX)
		LIST_REMOVE(page, with_room);
	page->columns[index] = (struct column){ .page = page, .cell = cell, .index = index };
	return cell->column = &page->columns[index];
}

struct column *stage_wire(struct stage *stage, struct cell *cell)
{
	struct column *column = column_of(stage, cell);
	struct cell *targets[TIERS];
	size_t n = cell_targets(cell, targets);

	if (!column)
		return NULL;
	for (size_t i = 1; i < n; i++) {
		column->above[i - 1] = column_of(stage, targets[i]);
		if (!column->above[i - 1])
			return NULL;
	}
	column->n_above = (uint32_t)(n - 1);
	column->wiring = process_of(cell->owner)->wiring;
	return column;
}

void stage_flush(struct tally *tally, struct cell *cell)
{
	struct sweep sweep;

	if (!cell->column || cell->column->page->rows == 0)
		return;
	plan(tally, cell->column->page, 0, &sweep);
	move(tally, cell->column, &sweep);
}

void stage_release(struct stage *stage, struct cell *cell)
{
	struct column *column = cell->column;
	struct stage_page *page = column ? column->page : NULL;

	if (!page)
		return;
	for (uint64_t rows = page->rows; rows; rows &= rows - 1)
		page->amounts[__builtin_ctzll(rows)][column->index] = 0;
	column->cell = NULL;
	cell->column = NULL;
	if (page->used == UINT64_MAX)
		LIST_INSERT_HEAD(&stage->with_room, page, with_room);
	page->used &= ~(UINT64_C(1) << column->index);
	if (page->used != 0)
		return;
	if (page->rows != 0)
		LIST_REMOVE(page, to_sweep);
	LIST_REMOVE(page, with_room);
	free(page);
}

size_t stage_steps(const struct stage *stage, const struct column *column, uint64_t from,
		   struct count_step ret[STAGE_ROWS])
{
	size_t n = 0;

	if (!column || column->page->rows == 0)
		return 0;
	for (unsigned age = STAGE_ROWS; age-- > 0;) {
		unsigned row = row_of_age(stage, age);
		uint32_t amount = column->page->rows >> row & 1 && stage->starts[row] >= from
					  ? column->page->amounts[row][column->index]
					  : 0;

		if (amount > 0)
			ret[n++] =
				(struct count_step){ stage->starts[row], wide_of_unsigned(amount),
						     amount * stage->weights[row] };
	}
	return n;
}
