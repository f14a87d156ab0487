#include "daemon/model/recent_counters.h"

#include "daemon/model/app.h"
#include "daemon/model/cell.h"

#include <errno.h>
#include <stdlib.h>

/* A sweep leaves so many rows, which the trend and the shortest horizon still tell apart. */
#define YOUNG_ROWS 24u
#define STEPS_PER_SWEEP 4u
#define PREFETCH_AHEAD 4u
#define ROW_BYTES (STAGE_COLUMNS * sizeof(uint32_t))

_Static_assert(YOUNG_ROWS + STAGE_SWEEP < STAGE_ROWS, "a row would be reused before its sweep");

static unsigned row_of_age(const struct stage *stage, unsigned age)
{
	return (stage->row - age) % STAGE_ROWS;
}

static struct stage_page *page_of(const struct stage *stage, uint32_t column)
{
	return stage->pages[column / STAGE_COLUMNS];
}

/* From rows to windows. */

/* Rows to be moved, oldest first. */
struct sweep {
	unsigned n;
	uint64_t mask;
	struct sweep_row {
		const uint32_t *amounts;
		double weight;
		uint64_t start;
		bool begins_step;
	} rows[STAGE_ROWS];
};

static void plan(const struct model *model, const struct stage_page *page, unsigned youngest,
		 struct sweep *ret)
{
	const struct timeline *timeline = &model->timeline;
	const struct stage *stage = &model->stage;
	bool is_edge = true;
	size_t mark = 0;

	ret->n = 0;
	ret->mask = 0;
	for (unsigned age = STAGE_ROWS; age-- > youngest && page->rows;) {
		unsigned row = row_of_age(stage, age);

		for (; mark < timeline->n_marks && timeline->marks[mark].time <= stage->starts[row];
		     mark++)
			is_edge = true;
		is_edge = is_edge || (stage->resets >> row & 1);
		if (!(page->rows >> row & 1))
			continue;
		ret->rows[ret->n++] = (struct sweep_row){ page->amounts[row], stage->weights[row],
							  stage->starts[row], is_edge };
		ret->mask |= UINT64_C(1) << row;
		is_edge = false;
	}
}

static void deliver(struct model *model, struct cell *cell, uint64_t start, uint64_t sum,
		    double peak)
{
	struct count_step *step = window_try_open(&cell->window, sizeof(*step), start);

	if (!step)
		step = cell_open_at(model, cell, start);
	if (step)
		count_complete(step, &(struct count_step){ start, wide_of_unsigned(sum), peak });
	else
		app_drop(model, cell->series->app, DROP_WRITES, 1);
}

static void move(struct model *model, struct cell *cell, const struct sweep *sweep)
{
	const struct sweep_row *row = sweep->rows, *end = row + sweep->n;
	size_t index = cell->column % STAGE_COLUMNS;

	while (row < end) {
		uint64_t start = row->start, sum = row->amounts[index];
		double peak = row->amounts[index] * row->weight;
		/* What completes the window's last step adds to its peak, so it goes alone. */
		const struct sweep_row *most = start == cell->window.newest ? row + 1 : end;

		row++;
		if (sum == 0)
			continue;
		for (; row < most && !row->begins_step; row++) {
			double rate = row->amounts[index] * row->weight;

			sum += row->amounts[index];
			peak = rate > peak ? rate : peak;
		}
		deliver(model, cell, start, sum, peak);
	}
}

/* A window that is nearly full will be merged, which reads all of it, and its rules. */
PREFETCHER prefetch_window(const struct cell *cell)
{
	const struct window *window = cell && cell->window.steps ? &cell->window : NULL;
	size_t first;

	if (!window)
		return;
	first = window->n + STEPS_PER_SWEEP > window->capacity ? 0 : window->n;
	if (first == 0) {
		__builtin_prefetch(&cell->series->reset);
		if (cell->ties[TIER_APP - 1])
			__builtin_prefetch(&cell->ties[TIER_APP - 1]->source);
	}
	prefetch_range(window_step(window, sizeof(struct count_step), first),
		       (window->n + STEPS_PER_SWEEP - first) * sizeof(struct count_step));
}

static void sweep_page(struct model *model, struct stage_page *page)
{
	struct sweep sweep;

	plan(model, page, YOUNG_ROWS, &sweep);
	if (sweep.n == 0)
		return;
	for (unsigned i = 0; i < STAGE_COLUMNS; i++)
		if (page->cells[i])
			prefetch_range(page->cells[i], offsetof(struct cell, level));
	for (unsigned i = 0; i < sweep.n; i++)
		prefetch_range(sweep.rows[i].amounts, ROW_BYTES);
	for (unsigned i = 0; i < STAGE_COLUMNS; i++) {
		if (i + PREFETCH_AHEAD < STAGE_COLUMNS)
			prefetch_window(page->cells[i + PREFETCH_AHEAD]);
		if (page->cells[i])
			move(model, page->cells[i], &sweep);
	}
	page->rows &= ~sweep.mask;
	if (page->rows == 0)
		LIST_REMOVE(page, to_sweep);
}

static void sweep_turn(struct model *model, unsigned turn)
{
	for (struct stage_page *page = LIST_FIRST(&model->stage.to_sweep[turn]), *next; page;
	     page = next) {
		next = LIST_NEXT(page, to_sweep);
		sweep_page(model, page);
	}
}

void stage_sweep_all(struct model *model)
{
	for (unsigned turn = 0; turn < STAGE_SWEEP; turn++)
		sweep_turn(model, turn);
}

static void add_row(struct stage *stage, struct stage_page *page, unsigned row)
{
	if (page->rows == 0)
		LIST_INSERT_HEAD(&stage->to_sweep[page->number % STAGE_SWEEP], page, to_sweep);
	page->rows |= UINT64_C(1) << row;
}

static void file_newest(struct stage *stage)
{
	for (uint32_t number = 1; number < stage->n_pages; number++) {
		uint32_t *amounts = &stage->newest.amounts[(size_t)number * STAGE_COLUMNS];
		uint32_t ahead = number + PREFETCH_AHEAD;

		if (!stage->newest.written[number])
			continue;
		if (ahead < stage->n_pages && stage->newest.written[ahead]) {
			__builtin_prefetch(stage->pages[ahead], 1);
			prefetch_range(stage->pages[ahead]->amounts[stage->row], ROW_BYTES);
		}
		add_row(stage, stage->pages[number], stage->row);
		memcpy(stage->pages[number]->amounts[stage->row], amounts, ROW_BYTES);
		memset(amounts, 0, ROW_BYTES);
		stage->newest.written[number] = false;
	}
}

void stage_advance(struct model *model)
{
	const struct timeline *timeline = &model->timeline;
	struct stage *stage = &model->stage;

	if (stage->starts[stage->row] != timeline->cut) {
		file_newest(stage);
		stage->row = (stage->row + 1) % STAGE_ROWS;
		stage->starts[stage->row] = timeline->cut;
		stage->resets &= ~(UINT64_C(1) << stage->row);
		sweep_turn(model, stage->row % STAGE_SWEEP);
	}
	stage->weights[stage->row] = timeline_weight(timeline, timeline->step);
	stage->resets |= (uint64_t)(timeline->cut == model->last_reset) << stage->row;
}

/* Columns. */

static bool grow(struct stage *stage)
{
	uint32_t old = stage->n_pages, n = old + old / 2 + 2;
	void *more;

	if (n > UINT32_MAX / STAGE_COLUMNS ||
	    !(more = reallocarray(stage->newest.amounts, n, ROW_BYTES)))
		return false;
	stage->newest.amounts = more;
	if (!(more = realloc(stage->newest.written, n * sizeof(bool))))
		return false;
	stage->newest.written = more;
	if (!(more = reallocarray(stage->pages, n, sizeof(struct stage_page *))))
		return false;
	stage->pages = more;
	memset(stage->newest.amounts + (size_t)old * STAGE_COLUMNS, 0, (n - old) * ROW_BYTES);
	memset(stage->newest.written + old, 0, (n - old) * sizeof(bool));
	memset(stage->pages + old, 0, (n - old) * sizeof(struct stage_page *));
	stage->n_pages = n;
	return true;
}

static struct stage_page *page_new(struct stage *stage)
{
	uint32_t number = stage->last_taken + 1;
	struct stage_page *page;

	while (number < stage->n_pages && stage->pages[number])
		number++;
	page = number < stage->n_pages || grow(stage) ? malloc(sizeof(*page)) : NULL;
	if (!page)
		return NULL;
	memset(page, 0, offsetof(struct stage_page, amounts));
	page->number = stage->last_taken = number;
	stage->pages[number] = page;
	LIST_INSERT_HEAD(&stage->with_room, page, with_room);
	return page;
}

static void page_free(struct stage *stage, struct stage_page *page)
{
	if (page->rows != 0)
		LIST_REMOVE(page, to_sweep);
	LIST_REMOVE(page, with_room);
	stage->pages[page->number] = NULL;
	stage->newest.written[page->number] = false;
	if (page->number <= stage->last_taken)
		stage->last_taken = page->number - 1;
	free(page);
}

void stage_done(struct stage *stage)
{
	free(stage->newest.amounts);
	free(stage->newest.written);
	free(stage->pages);
	*stage = (struct stage){ 0 };
}

uint32_t stage_column(struct stage *stage, struct cell *cell)
{
	struct stage_page *page = LIST_FIRST(&stage->with_room);
	uint32_t index;

	if (cell->column)
		return cell->column;
	if (!page)
		page = page_new(stage);
	if (!page)
		return 0;
	index = (uint32_t)__builtin_ctzll(~page->used);
	page->used |= UINT64_C(1) << index;
	if (page->used == UINT64_MAX)
		LIST_REMOVE(page, with_room);
	page->cells[index] = cell;
	return cell->column = page->number * STAGE_COLUMNS + index;
}

static void empty(struct stage *stage, uint32_t column)
{
	struct stage_page *page = page_of(stage, column);

	for (uint64_t rows = page->rows; rows; rows &= rows - 1)
		page->amounts[__builtin_ctzll(rows)][column % STAGE_COLUMNS] = 0;
	stage->newest.amounts[column] = 0;
}

void stage_flush(struct model *model, struct cell *cell)
{
	struct stage *stage = &model->stage;
	uint32_t column = cell->column;
	struct sweep sweep;

	if (!column)
		return;
	plan(model, page_of(stage, column), 1, &sweep);
	move(model, cell, &sweep);
	if (stage->newest.amounts[column] > 0)
		deliver(model, cell, stage->starts[stage->row], stage->newest.amounts[column],
			stage->newest.amounts[column] * stage->weights[stage->row]);
	empty(stage, column);
}

void stage_release(struct stage *stage, struct cell *cell)
{
	struct stage_page *page = cell->column ? page_of(stage, cell->column) : NULL;
	uint32_t index = cell->column % STAGE_COLUMNS;

	if (!page)
		return;
	empty(stage, cell->column);
	page->cells[index] = NULL;
	cell->column = 0;
	if (page->used == UINT64_MAX)
		LIST_INSERT_HEAD(&stage->with_room, page, with_room);
	page->used &= ~(UINT64_C(1) << index);
	if (page->used == 0)
		page_free(stage, page);
}

/* Reading and saving. */

/* A column's amounts from the oldest row that is filed to the newest. Returns how many. */
static unsigned read_column(const struct stage *stage, uint32_t column, uint32_t ret[STAGE_ROWS])
{
	const struct stage_page *page = page_of(stage, column);
	unsigned n = 0, oldest = (stage->row + 1) % STAGE_ROWS;
	uint64_t rows = page->rows >> oldest | page->rows << (-oldest % STAGE_ROWS);

	for (unsigned i = rows ? (unsigned)__builtin_ctzll(rows) : STAGE_ROWS; i < STAGE_ROWS - 1;
	     i++)
		ret[n++] =
			rows >> i & 1
				? page->amounts[(oldest + i) % STAGE_ROWS][column % STAGE_COLUMNS]
				: 0;
	ret[n] = stage->newest.amounts[column];
	return n + 1;
}

size_t stage_steps(const struct stage *stage, uint32_t column, uint64_t from,
		   struct count_step ret[STAGE_ROWS])
{
	uint32_t amounts[STAGE_ROWS];
	unsigned n_rows = column ? read_column(stage, column, amounts) : 0;
	size_t n = 0;

	for (unsigned i = 0; i < n_rows; i++) {
		unsigned row = row_of_age(stage, n_rows - 1 - i);

		if (amounts[i] > 0 && stage->starts[row] >= from)
			ret[n++] = (struct count_step){ stage->starts[row],
							wide_of_unsigned(amounts[i]),
							amounts[i] * stage->weights[row] };
	}
	return n;
}

void stage_save(const struct stage *stage, struct encoder *out)
{
	uint64_t before = 0;

	for (unsigned age = STAGE_ROWS; age-- > 0;) {
		unsigned row = row_of_age(stage, age);

		encode_uint(out, stage->starts[row] - before);
		encode_double(out, stage->weights[row]);
		encode_bool(out, stage->resets >> row & 1);
		before = stage->starts[row];
	}
}

void stage_load(struct model *model, struct decoder *in)
{
	struct stage *stage = &model->stage;
	uint64_t start = 0;

	for (unsigned age = STAGE_ROWS; age-- > 0;) {
		unsigned row = row_of_age(stage, age);

		start += decode_below(in, model->timeline.cut - start + 1);
		stage->starts[row] = start;
		stage->weights[row] = decode_double(in);
		stage->resets |= (uint64_t)decode_bool(in) << row;
	}
}

void stage_save_column(const struct stage *stage, uint32_t column, struct encoder *out)
{
	uint32_t amounts[STAGE_ROWS];
	unsigned first = 0, n = column ? read_column(stage, column, amounts) : 0;
	uint8_t *next = encoder_begin(out, 1 + n);

	while (first < n && amounts[first] == 0)
		first++;
	if (!next)
		return;
	next = codec_put(next, n - first);
	for (unsigned i = first; i < n; i++)
		next = codec_put(next, amounts[i]);
	encoder_end(out, next);
}

static void put(struct stage *stage, uint32_t column, unsigned row, uint32_t amount)
{
	struct stage_page *page = page_of(stage, column);

	if (row == stage->row) {
		(void)stage_add(stage->newest, column, amount);
		return;
	}
	if (!(page->rows >> row & 1))
		memset(page->amounts[row], 0, ROW_BYTES);
	add_row(stage, page, row);
	page->amounts[row][column % STAGE_COLUMNS] = amount;
}

void stage_load_column(struct stage *stage, struct cell *cell, struct decoder *in)
{
	unsigned age = (unsigned)decode_below(in, STAGE_ROWS + 1);

	if (age > 0 && stage->starts[row_of_age(stage, age - 1)] < cell->window.newest)
		(void)decoder_fail(in, -EBADMSG);
	else if (age > 0 && !stage_column(stage, cell))
		(void)decoder_fail(in, -ENOMEM);
	while (age-- > 0 && !in->error)
		put(stage, cell->column, row_of_age(stage, age), decode_u32(in));
}
