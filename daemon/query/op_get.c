/* The ops `get` and `history`, which walk the same rows: by horizon, and step by step. */
#include "daemon/query/op_get.h"

#include "daemon/model/cell.h"
#include "daemon/query/sum.h"

#include <errno.h>
#include <stdlib.h>

/* A shorter step of a history is joined to its neighbour. */
#define STEP_MIN_NS (TIMELINE_STEP_NS / 2)
#define BUCKETS_COST (SELECTION_BUDGET / 64)

struct history_step {
	struct span span;
	double from, to; /* In seconds since 1970. */
	bool unseen;	 /* No daemon looked for most of it. */
};

struct get_cursor {
	struct row_walk walk;
	bool is_history;
	/* Series of one name are gathered into sets until another comes, which then waits. */
	struct tree sets;
	const char *name;
	struct series *waiting;
	bool gathered;

	struct row_sum sum; /* It has parts while a row is being worked out. */
	struct get_row row;
	struct history_step steps[TIMELINE_OWN_MARKS + 1];
	size_t n_steps, next_step;
};

static double wall_seconds(const struct model *model, uint64_t time, uint64_t powered_off)
{
	uint64_t ago = model->timeline.now + model->timeline.powered_off - time - powered_off;
	int64_t microseconds = (int64_t)(model->wall - ago) / 1000;

	return (double)microseconds / 1e6;
}

static void add_step(struct get_cursor *get, const struct mark *from, const struct mark *to)
{
	const struct model *model = get->walk.selection.model;
	uint64_t start = from->time ? from->time : get->walk.selection.app->owner.birth.start;

	get->steps[get->n_steps++] = (struct history_step){
		.span = { from->time, to->time },
		.from = wall_seconds(model, start < to->time ? start : to->time, from->powered_off),
		.to = wall_seconds(model, to->time, to->powered_off),
		.unseen = to->missed - from->missed > (to->time - from->time) / 2 &&
			  to->time < model->timeline.now,
	};
}

static void list_steps(struct get_cursor *get)
{
	const struct row_walk *walk = &get->walk;
	const struct timeline *timeline = &walk->selection.model->timeline;
	const struct mark now = { timeline->now, timeline->powered_off, timeline->missed, 0 };
	struct mark from = { 0 };

	get->n_steps = get->next_step = 0;
	for (size_t i = 0; i < timeline->n_marks && get->n_steps < TIMELINE_OWN_MARKS; i++) {
		const struct mark *mark = &timeline->marks[i];

		if (!(mark->keeps & tier_keeps(walk->selection.source)) ||
		    gaps_contain(&walk->selection.app->gaps, mark->time))
			continue;
		if (mark->time <= walk->spans[walk->n_spans - 1].from) {
			from = *mark;
		} else if (mark->time - from.time >= STEP_MIN_NS &&
			   now.time - mark->time >= STEP_MIN_NS) {
			add_step(get, &from, mark);
			from = *mark;
		}
	}
	add_step(get, &from, &now);
}

/* Fills in what the row is about. False if it is to be left out. */
static bool identify_row(struct get_cursor *get)
{
	struct row_walk *walk = &get->walk;
	const struct series_set *set = walk->parts.set;
	const struct row_sum *sum = &get->sum;

	if (walk->selection.request->no_zeros &&
	    sum->adder->is_zero(&sum->sums[sum->n_spans - 1]) &&
	    (set->series->key.kind != SHM_PHASE || get->is_history || sum->open.count == 0))
		return false;
	walk->rows_left--;
	get->row.owner = selection_owner(&walk->selection, sum->parts->row);
	row_series_of(set->series, set->labelled, set->labels, &get->row.series);
	get->row.series.enabled = sum->enabled;
	return true;
}

static void yield_horizons(struct op_call *call, struct get_cursor *get)
{
	const struct row_sum *sum = &get->sum;
	struct get_row *row = &get->row;

	if (sum->adder->read_present)
		sum->adder->read_present(sum, row);
	row->n_figures = sum->n_spans;
	for (size_t i = 0; i < sum->n_spans; i++) {
		sum_read(sum, i, get->walk.wants_buckets[i], &row->figures[i]);
		row->figures[i].horizon = get->walk.names[i];
	}
	op_yield(call, row);
}

/* While no daemon looked, nobody knows what a level was, or that nothing was lost. */
static bool is_known(const struct row_sum *sum, const struct history_step *step)
{
	return span_seconds(sum->sums->lived) > 0 &&
	       !(step->unseen && (sum->adder == &value_adder || sum->adder->is_zero(sum->sums)));
}

/* Returns whether the row has more steps, and if so starts the pass for the next. */
static bool yield_step(struct op_call *call, struct get_cursor *get)
{
	struct row_sum *sum = &get->sum;
	const struct history_step *step = sum->is_first_pass ? NULL : &get->steps[get->next_step++];
	bool has_more = get->next_step < get->n_steps;

	get->row.n_figures = step && is_known(sum, step);
	if (get->row.n_figures > 0) {
		sum_read(sum, 0, call->request->buckets != 0, get->row.figures);
		get->row.figures->from = step->from;
		get->row.figures->to = step->to;
	}
	op_yield(call, &(struct history_piece){ &get->row, !step, !has_more });
	if (has_more)
		sum_next_pass(sum, &get->steps[get->next_step].span);
	return has_more;
}

/* Yields what a pass has found. Returns whether the row needs another. */
static bool yield_pass(struct op_call *call, struct get_cursor *get)
{
	if (get->sum.is_first_pass && !identify_row(get))
		return false;
	if (get->is_history)
		return yield_step(call, get);
	yield_horizons(call, get);
	return false;
}

/* Goes on to the end of the row, unless it can let ticks run. Returns 0 or -ENOMEM. */
static int continue_row(struct op_call *call, struct get_cursor *get, int *budget)
{
	int r;

	do
		r = sum_add(&get->sum, budget);
	while (r > 0 && yield_pass(call, get));
	if (r <= 0)
		return r;
	*budget -= SELECTION_ROW_COST;
	if (get->sum.adder == &samples_adder && call->request->buckets)
		*budget -= BUCKETS_COST * (int)(get->is_history ? get->n_steps : get->sum.n_spans);
	sum_end(&get->sum);
	return 0;
}

/* A history's first pass reads a span only to see whether the row is zero. */
static void begin_row(const struct op_call *call, struct get_cursor *get,
		      const struct row_part *parts, size_t n_parts)
{
	walk_refresh(&get->walk);
	if (get->is_history)
		list_steps(get);
	sum_begin(&get->sum, call, &get->walk, parts, n_parts,
		  get->is_history ? call->request->no_zeros : get->walk.n_spans);
}

/* Takes one more series into the sets, or finds that they are complete. */
static int gather(struct get_cursor *get, int *budget)
{
	struct selection *selection = &get->walk.selection;
	struct series *series =
		get->waiting ? get->waiting : selection_next_series(selection, budget);
	int r;

	get->waiting = NULL;
	if (!series || !adder_of(series->key.kind)) {
		get->gathered = selection->app_is_done;
		return 0;
	}
	if (get->sets.root && strcmp(series->key.name, get->name) != 0) {
		get->waiting = series;
		get->gathered = true;
		return 0;
	}
	r = series_sets_add(&get->sets, selection, series);
	if (get->sets.root)
		get->name = CONTAINER_OF(get->sets.root, struct series_set, node)->series->key.name;
	get->gathered = selection->request->without.n == 0 && !selection->has_siblings;
	return r;
}

static int get_rows(struct op_call *call)
{
	struct get_cursor *get = call->cursor;
	struct row_walk *walk = &get->walk;
	const struct row_part *parts;
	int r = 0;

	for (int budget = SELECTION_BUDGET; budget > 0 && r >= 0; budget--) {
		if (get->sum.parts) {
			r = continue_row(call, get, &budget);
			continue;
		}
		if (walk->rows_left == 0)
			return 0;
		r = part_list_next(&walk->parts, &walk->selection, &parts);
		if (r > 0) {
			begin_row(call, get, parts, (size_t)r);
			r = continue_row(call, get, &budget);
		} else if (r == 0 && get->gathered) {
			part_list_start(&walk->parts, series_sets_take(&get->sets));
			get->gathered = walk->parts.set != NULL;
		} else if (r == 0 && (!walk->selection.app_is_done || get->waiting)) {
			r = gather(get, &budget);
		} else if (r == 0 && !selection_next_app(&walk->selection)) {
			return 0;
		}
	}
	return r < 0 && r != -EAGAIN ? r : 1;
}

static int get_open(struct op_call *call)
{
	struct get_cursor *get = calloc(1, sizeof(*get));
	int r = get ? walk_open(&get->walk, call, TIER_APP) : -ENOMEM;

	if (!get || r < 0) {
		free(get);
		return r;
	}
	get->walk.selection.passes_ratios = true;
	get->row.request = call->request;
	get->is_history = call->op == &op_history;
	call->cursor = get;
	return 0;
}

static int history_open(struct op_call *call)
{
	if (__builtin_popcount(call->request->over) > 1)
		return op_fail(call, -EINVAL, "over: a history is of one horizon");
	if (call->request->buckets && call->request->buckets != UINT32_MAX)
		return op_fail(call, -EINVAL, "buckets: in a history, expected true or false");
	return get_open(call);
}

static int get_finish(struct op_call *call)
{
	return walk_finish(&((struct get_cursor *)call->cursor)->walk);
}

static void get_close(struct op_call *call)
{
	struct get_cursor *get = call->cursor;

	sum_done(&get->sum);
	series_sets_done(&get->sets);
	walk_done(&get->walk);
	free(get);
}

const struct op op_get = {
	.name = "get",
	.keys = WALK_KEYS " kind without buckets percentiles for since until",
	.of_range = &op_get_range,
	.open = get_open,
	.finish = get_finish,
	.rows = get_rows,
	.emit_row = get_row_emit,
	.close = get_close,
};

const struct op op_history = {
	.name = "history",
	.keys = WALK_KEYS " kind without buckets percentiles since until step apps",
	.of_range = &op_history_range,
	.open = history_open,
	.rows = get_rows,
	.emit_row = history_piece_emit,
	.close = get_close,
};
