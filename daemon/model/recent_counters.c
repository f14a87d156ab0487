/* Files the rows of recent counters, and moves the old ones into windows. */
#include "daemon/model/recent_counters.h"

#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/feed.h"

#include <errno.h>
#include <stdlib.h>

/* A sweep leaves so many rows, which the trend and the shortest horizon still tell apart. */
#define YOUNG_ROWS 24u
#define STEPS_PER_SWEEP 4u
#define PREFETCH_AHEAD 4u
#define ROW_BYTES (RECENT_COLUMNS * sizeof(uint32_t))

_Static_assert(YOUNG_ROWS + RECENT_SWEEP < RECENT_ROWS, "a row would be reused before its sweep");

static unsigned row_of_age(const struct recent_counters *recent, unsigned age)
{
	return (recent->row - age) % RECENT_ROWS;
}

static struct recent_page *page_of(const struct recent_counters *recent, uint32_t column)
{
	return recent->pages[column / RECENT_COLUMNS];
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
	} rows[RECENT_ROWS];
};

static void plan(const struct model *model, const struct recent_page *page, unsigned youngest,
		 struct sweep *ret)
{
	const struct timeline *timeline = &model->timeline;
	const struct recent_counters *recent = &model->recent;
	bool is_edge = true;
	size_t mark = 0;

	ret->n = 0;
	ret->mask = 0;
	for (unsigned age = RECENT_ROWS; age-- > youngest && page->rows;) {
		unsigned row = row_of_age(recent, age);

		for (;
		     mark < timeline->n_marks && timeline->marks[mark].time <= recent->starts[row];
		     mark++)
			is_edge = true;
		is_edge = is_edge || (recent->resets >> row & 1) ||
			  recent->starts[row] == model->feed.until;
		if (!(page->rows >> row & 1))
			continue;
		ret->rows[ret->n++] = (struct sweep_row){ page->amounts[row], recent->weights[row],
							  recent->starts[row], is_edge };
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
	size_t index = cell->column % RECENT_COLUMNS;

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
			__builtin_prefetch(&cell->ties[TIER_APP - 1]->lender);
	}
	prefetch_range(window_step(window, sizeof(struct count_step), first),
		       (window->n + STEPS_PER_SWEEP - first) * sizeof(struct count_step));
}

static void sweep_page(struct model *model, struct recent_page *page)
{
	struct sweep sweep;

	plan(model, page, YOUNG_ROWS, &sweep);
	if (sweep.n == 0)
		return;
	for (unsigned i = 0; i < RECENT_COLUMNS; i++)
		if (page->cells[i])
			prefetch_range(page->cells[i], offsetof(struct cell, level));
	for (unsigned i = 0; i < sweep.n; i++)
		prefetch_range(sweep.rows[i].amounts, ROW_BYTES);
	for (unsigned i = 0; i < RECENT_COLUMNS; i++) {
		if (i + PREFETCH_AHEAD < RECENT_COLUMNS)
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
	for (struct recent_page *page = LIST_FIRST(&model->recent.to_sweep[turn]), *next; page;
	     page = next) {
		next = LIST_NEXT(page, to_sweep);
		sweep_page(model, page);
	}
}

void recent_sweep_all(struct model *model)
{
	for (unsigned turn = 0; turn < RECENT_SWEEP; turn++)
		sweep_turn(model, turn);
}

static void add_row(struct recent_counters *recent, struct recent_page *page, unsigned row)
{
	if (page->rows == 0)
		LIST_INSERT_HEAD(&recent->to_sweep[page->number % RECENT_SWEEP], page, to_sweep);
	page->rows |= UINT64_C(1) << row;
}

static void file_newest(struct recent_counters *recent)
{
	for (uint32_t number = 1; number < recent->n_pages; number++) {
		uint32_t *amounts = &recent->newest.amounts[(size_t)number * RECENT_COLUMNS];
		uint32_t ahead = number + PREFETCH_AHEAD;

		if (!recent->newest.written[number])
			continue;
		if (ahead < recent->n_pages && recent->newest.written[ahead]) {
			__builtin_prefetch(recent->pages[ahead], 1);
			prefetch_range(recent->pages[ahead]->amounts[recent->row], ROW_BYTES);
		}
		add_row(recent, recent->pages[number], recent->row);
		memcpy(recent->pages[number]->amounts[recent->row], amounts, ROW_BYTES);
		memset(amounts, 0, ROW_BYTES);
		recent->newest.written[number] = false;
	}
}

void recent_advance(struct model *model)
{
	const struct timeline *timeline = &model->timeline;
	struct recent_counters *recent = &model->recent;

	if (recent->starts[recent->row] != timeline->cut) {
		file_newest(recent);
		recent->row = (recent->row + 1) % RECENT_ROWS;
		recent->starts[recent->row] = timeline->cut;
		recent->resets &= ~(UINT64_C(1) << recent->row);
		sweep_turn(model, recent->row % RECENT_SWEEP);
	}
	recent->weights[recent->row] = timeline_weight(timeline, timeline->step);
	recent->resets |= (uint64_t)(timeline->cut == model->last_reset) << recent->row;
}

/* Columns. */

static bool grow(struct recent_counters *recent)
{
	uint32_t old = recent->n_pages, n = old + old / 2 + 2;
	void *more;

	if (n > UINT32_MAX / RECENT_COLUMNS ||
	    !(more = reallocarray(recent->newest.amounts, n, ROW_BYTES)))
		return false;
	recent->newest.amounts = more;
	if (!(more = realloc(recent->newest.written, n * sizeof(bool))))
		return false;
	recent->newest.written = more;
	if (!(more = reallocarray(recent->pages, n, sizeof(struct recent_page *))))
		return false;
	recent->pages = more;
	memset(recent->newest.amounts + (size_t)old * RECENT_COLUMNS, 0, (n - old) * ROW_BYTES);
	memset(recent->newest.written + old, 0, (n - old) * sizeof(bool));
	memset(recent->pages + old, 0, (n - old) * sizeof(struct recent_page *));
	recent->n_pages = n;
	return true;
}

static struct recent_page *page_new(struct recent_counters *recent)
{
	uint32_t number = recent->last_taken + 1;
	struct recent_page *page;

	while (number < recent->n_pages && recent->pages[number])
		number++;
	page = number < recent->n_pages || grow(recent) ? malloc(sizeof(*page)) : NULL;
	if (!page)
		return NULL;
	memset(page, 0, offsetof(struct recent_page, amounts));
	page->number = recent->last_taken = number;
	recent->pages[number] = page;
	LIST_INSERT_HEAD(&recent->with_room, page, with_room);
	return page;
}

static void page_free(struct recent_counters *recent, struct recent_page *page)
{
	if (page->rows != 0)
		LIST_REMOVE(page, to_sweep);
	LIST_REMOVE(page, with_room);
	recent->pages[page->number] = NULL;
	recent->newest.written[page->number] = false;
	if (page->number <= recent->last_taken)
		recent->last_taken = page->number - 1;
	free(page);
}

void recent_done(struct recent_counters *recent)
{
	free(recent->newest.amounts);
	free(recent->newest.written);
	free(recent->pages);
	*recent = (struct recent_counters){ 0 };
}

uint32_t recent_column(struct recent_counters *recent, struct cell *cell)
{
	struct recent_page *page = LIST_FIRST(&recent->with_room);
	uint32_t index;

	if (cell->column)
		return cell->column;
	if (!page)
		page = page_new(recent);
	if (!page)
		return 0;
	index = (uint32_t)__builtin_ctzll(~page->used);
	page->used |= UINT64_C(1) << index;
	if (page->used == UINT64_MAX)
		LIST_REMOVE(page, with_room);
	page->cells[index] = cell;
	return cell->column = page->number * RECENT_COLUMNS + index;
}

static void empty(struct recent_counters *recent, uint32_t column)
{
	struct recent_page *page = page_of(recent, column);

	for (uint64_t rows = page->rows; rows; rows &= rows - 1)
		page->amounts[__builtin_ctzll(rows)][column % RECENT_COLUMNS] = 0;
	recent->newest.amounts[column] = 0;
}

void recent_flush(struct model *model, struct cell *cell)
{
	struct recent_counters *recent = &model->recent;
	uint32_t column = cell->column;
	struct sweep sweep;

	if (!column)
		return;
	feed_note(model, cell->series);
	plan(model, page_of(recent, column), 1, &sweep);
	move(model, cell, &sweep);
	if (recent->newest.amounts[column] > 0)
		deliver(model, cell, recent->starts[recent->row], recent->newest.amounts[column],
			recent->newest.amounts[column] * recent->weights[recent->row]);
	empty(recent, column);
}

void recent_release(struct recent_counters *recent, struct cell *cell)
{
	struct recent_page *page = cell->column ? page_of(recent, cell->column) : NULL;
	uint32_t index = cell->column % RECENT_COLUMNS;

	if (!page)
		return;
	empty(recent, cell->column);
	page->cells[index] = NULL;
	cell->column = 0;
	if (page->used == UINT64_MAX)
		LIST_INSERT_HEAD(&recent->with_room, page, with_room);
	page->used &= ~(UINT64_C(1) << index);
	if (page->used == 0)
		page_free(recent, page);
}

/* Reading and saving. */

/* A column's amounts from the oldest row that is filed to the newest. Returns how many. */
static unsigned read_column(const struct recent_counters *recent, uint32_t column,
			    uint32_t ret[RECENT_ROWS])
{
	const struct recent_page *page = page_of(recent, column);
	unsigned n = 0, oldest = (recent->row + 1) % RECENT_ROWS;
	uint64_t rows = page->rows >> oldest | page->rows << (-oldest % RECENT_ROWS);

	for (unsigned i = rows ? (unsigned)__builtin_ctzll(rows) : RECENT_ROWS; i < RECENT_ROWS - 1;
	     i++)
		ret[n++] =
			rows >> i & 1
				? page->amounts[(oldest + i) % RECENT_ROWS][column % RECENT_COLUMNS]
				: 0;
	ret[n] = recent->newest.amounts[column];
	return n + 1;
}

size_t recent_steps(const struct recent_counters *recent, uint32_t column, uint64_t from,
		    struct count_step ret[RECENT_ROWS])
{
	uint32_t amounts[RECENT_ROWS];
	unsigned n_rows = column ? read_column(recent, column, amounts) : 0;
	size_t n = 0;

	for (unsigned i = 0; i < n_rows; i++) {
		unsigned row = row_of_age(recent, n_rows - 1 - i);

		if (amounts[i] > 0 && recent->starts[row] >= from)
			ret[n++] = (struct count_step){ recent->starts[row],
							wide_of_unsigned(amounts[i]),
							amounts[i] * recent->weights[row] };
	}
	return n;
}

bool recent_will_have(const struct recent_counters *recent, uint64_t from)
{
	/* A tick adds at most two rows. */
	return recent->starts[row_of_age(recent, YOUNG_ROWS - 4)] < from;
}

static void sum_page(const struct recent_counters *recent, const struct recent_page *page,
		     struct span span, uint64_t sums[RECENT_COLUMNS], double peaks[RECENT_COLUMNS])
{
	for (unsigned age = 0; age < YOUNG_ROWS; age++) {
		unsigned row = row_of_age(recent, age);
		const uint32_t *amounts =
			age == 0 ? &recent->newest.amounts[(size_t)page->number * RECENT_COLUMNS]
				 : page->amounts[row];

		if (recent->starts[row] < span.from)
			break;
		if (recent->starts[row] >= span.to || (age > 0 && !(page->rows >> row & 1)))
			continue;
		for (unsigned i = 0; i < RECENT_COLUMNS; i++) {
			double rate = amounts[i] * recent->weights[row];

			sums[i] += amounts[i];
			peaks[i] = rate > peaks[i] ? rate : peaks[i];
		}
	}
}

static void visit_page(const struct recent_counters *recent, const struct recent_page *page,
		       struct span span, recent_visitor *visit, void *context)
{
	uint64_t sums[RECENT_COLUMNS] = { 0 };
	double peaks[RECENT_COLUMNS] = { 0 };

	sum_page(recent, page, span, sums, peaks);
	for (unsigned i = 0; i < RECENT_COLUMNS; i++)
		if (sums[i] > 0)
			prefetch_range(page->cells[i], offsetof(struct cell, level));
	for (unsigned i = 0; i < RECENT_COLUMNS; i++) {
		const struct cell *cell = sums[i] > 0 ? page->cells[i] : NULL;

		if (cell)
			prefetch_range(cell->series, offsetof(struct series, feed.announced));
		if (cell && cell->ties[TIER_APP - 1])
			__builtin_prefetch(&cell->ties[TIER_APP - 1]->lender);
	}
	for (unsigned i = 0; i < RECENT_COLUMNS; i++)
		if (sums[i] > 0)
			visit(context, page->cells[i],
			      (struct count_step){ span.from, wide_of_unsigned(sums[i]),
						   peaks[i] });
}

void recent_each(const struct recent_counters *recent, struct span span, recent_visitor *visit,
		 void *context)
{
	for (uint32_t number = 1; number < recent->n_pages; number++) {
		const struct recent_page *page = recent->pages[number];

		if (page && (page->rows != 0 || recent->newest.written[number]))
			visit_page(recent, page, span, visit, context);
	}
}

void recent_save(const struct recent_counters *recent, struct buffer *out)
{
	uint64_t before = 0;

	for (unsigned age = RECENT_ROWS; age-- > 0;) {
		unsigned row = row_of_age(recent, age);

		encode_uint(out, recent->starts[row] - before);
		encode_double(out, recent->weights[row]);
		encode_bool(out, recent->resets >> row & 1);
		before = recent->starts[row];
	}
}

void recent_load(struct model *model, struct decoder *in)
{
	struct recent_counters *recent = &model->recent;
	uint64_t start = 0;

	for (unsigned age = RECENT_ROWS; age-- > 0;) {
		unsigned row = row_of_age(recent, age);

		start += decode_below(in, model->timeline.cut - start + 1);
		recent->starts[row] = start;
		recent->weights[row] = decode_double(in);
		recent->resets |= (uint64_t)decode_bool(in) << row;
	}
}

void recent_save_column(const struct recent_counters *recent, uint32_t column, struct buffer *out)
{
	uint32_t amounts[RECENT_ROWS];
	unsigned first = 0, n = column ? read_column(recent, column, amounts) : 0;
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

static void put(struct recent_counters *recent, uint32_t column, unsigned row, uint32_t amount)
{
	struct recent_page *page = page_of(recent, column);

	if (row == recent->row) {
		(void)recent_add(recent->newest, column, amount);
		return;
	}
	if (!(page->rows >> row & 1))
		memset(page->amounts[row], 0, ROW_BYTES);
	add_row(recent, page, row);
	page->amounts[row][column % RECENT_COLUMNS] = amount;
}

void recent_load_column(struct recent_counters *recent, struct cell *cell, struct decoder *in)
{
	unsigned age = (unsigned)decode_below(in, RECENT_ROWS + 1);

	if (age > 0 && recent->starts[row_of_age(recent, age - 1)] < cell->window.newest)
		(void)decoder_fail(in, -EBADMSG);
	else if (age > 0 && !recent_column(recent, cell))
		(void)decoder_fail(in, -ENOMEM);
	while (age-- > 0 && !in->error)
		put(recent, cell->column, row_of_age(recent, age), decode_u32(in));
}
