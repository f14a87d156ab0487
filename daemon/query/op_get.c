/* The ops `get` and `history`, which give the same rows: by horizon, and step by step. */
#include "daemon/model/cell.h"
#include "daemon/query/identity.h"
#include "daemon/query/row.h"

#include <errno.h>
#include <stdlib.h>

/* A shorter step of a history is joined to its neighbour. */
#define POINT_MIN_NS (TIMELINE_STEP_NS / 2)

struct point {
	struct span span;
	double time;
	bool unseen; /* No daemon looked for most of it. */
};

struct get {
	struct view view;
	bool is_history;
	/* Series of one name are gathered until another comes, which then waits. */
	struct tree groups;
	const char *name;
	struct series *waiting;
	bool gathered;

	struct row row; /* It has parts while it is being worked out. */
	struct point points[TIMELINE_OWN_MARKS + 1];
	size_t n_points, next_point;
};

static void add_point(struct get *get, const struct mark *from, const struct mark *to)
{
	const struct model *model = get->view.selection.model;
	uint64_t ago =
		model->timeline.now + model->timeline.powered_off - to->time - to->powered_off;
	int64_t microseconds = (int64_t)(model->wall - ago) / 1000;

	get->points[get->n_points++] = (struct point){
		.span = { from->time, to->time },
		.time = (double)microseconds / 1e6,
		.unseen = to->missed - from->missed > (to->time - from->time) / 2 && ago > 0,
	};
}

static void list_points(struct get *get)
{
	const struct view *view = &get->view;
	const struct timeline *timeline = &view->selection.model->timeline;
	const struct mark now = { timeline->now, timeline->powered_off, timeline->missed, 0 };
	struct mark from = { 0 };

	get->n_points = get->next_point = 0;
	for (size_t i = 0; i < timeline->n_marks && get->n_points < TIMELINE_OWN_MARKS; i++) {
		const struct mark *mark = &timeline->marks[i];

		if (!(mark->keeps & tier_keeps(view->selection.source)) ||
		    gaps_contain(&view->selection.app->gaps, mark->time))
			continue;
		if (mark->time <= view->spans[view->n_spans - 1].from) {
			from = *mark;
		} else if (mark->time - from.time >= POINT_MIN_NS &&
			   now.time - mark->time >= POINT_MIN_NS) {
			add_point(get, &from, mark);
			from = *mark;
		}
	}
	add_point(get, &from, &now);
}

static void emit_span(const struct row *row, size_t i, struct emit *out)
{
	double seconds = span_seconds(row->sums[i].lived);

	emit_real(out, "seconds", seconds);
	row->figure->emit_span(row, i, seconds, out);
}

static void emit_horizons(const struct row *row, struct emit *out)
{
	if (row->figure->emit_row)
		row->figure->emit_row(row, out);
	emit_object(out, "over");
	for (size_t i = 0; i < row->n_spans; i++) {
		emit_object(out, row->view->names[i]);
		emit_span(row, i, out);
		emit_end(out);
	}
	emit_end(out);
}

static void emit_point(const struct row *row, const struct point *point, struct emit *out)
{
	/* While no daemon looked, nobody knows what a level was, or that nothing was lost. */
	if (span_seconds(row->sums->lived) == 0 ||
	    (point->unseen && (row->figure == &track_figure || row->figure->is_zero(row->sums))))
		return;
	emit_object(out, NULL);
	emit_real(out, "time", point->time);
	emit_span(row, 0, out);
	emit_end(out);
}

/* A gauge has no row below its process's, so that stands in, with the same members as its peers. */
static void emit_missing_identity(enum tier by, struct emit *out)
{
	static const char *const keys[TIERS][6] = {
		[TIER_THREAD] = { "tid", "thread", "type", "id", "group" },
		[TIER_TYPE] = { "type" },
		[TIER_GROUP] = { "group" },
	};

	for (const char *const *key = keys[by]; *key; key++)
		emit_null(out, *key);
}

/* Opens the row's object, unless it is to be left out. */
static bool emit_head(struct get *get, struct emit *out)
{
	struct view *view = &get->view;
	const struct group *group = view->rows.group;
	const struct row *row = &get->row;
	struct row_owner owner;

	if (view->selection.request->no_zeros && row->figure->is_zero(&row->sums[row->n_spans - 1]))
		return false;
	view->rows_left--;
	emit_object(out, NULL);
	owner = row_owner_of(row->parts->row);
	row_owner_emit(&owner, out);
	if (row->parts->row->tier != view->selection.by)
		emit_missing_identity(view->selection.by, out);
	emit_series(out, group->series, group->labelled, group->labels);
	emit_bool(out, "enabled", row->enabled);
	return true;
}

/* Writes what the pass has found. Returns whether the row needs another. */
static bool emit_pass(struct get *get, struct emit *out)
{
	struct row *row = &get->row;

	if (row->is_first_pass && !emit_head(get, out))
		return false;
	if (!get->is_history) {
		emit_horizons(row, out);
		emit_end(out);
		return false;
	}
	if (row->is_first_pass)
		emit_list(out, "points");
	else
		emit_point(row, &get->points[get->next_point++], out);
	if (get->next_point < get->n_points) {
		row_next_pass(row, &get->points[get->next_point].span);
		return true;
	}
	emit_end(out);
	emit_end(out);
	return false;
}

/* Goes on to the end of the row, unless it can let ticks run. Returns 0 or -ENOMEM. */
static int continue_row(struct get *get, int *budget, struct emit *out)
{
	int r;

	do
		r = row_add(&get->row, budget);
	while (r > 0 && emit_pass(get, out));
	if (r <= 0)
		return r;
	*budget -= SELECTION_ROW_COST;
	/* A reader in this process makes a jansson list of each bucket. */
	if (get->row.figure == &samples_figure && get->view.selection.request->buckets)
		*budget -= SELECTION_BUDGET / 8;
	row_end(&get->row);
	return 0;
}

/* A history's first pass reads a span only to see whether the row is zero. */
static void begin_row(struct get *get, const struct op_call *call, const struct part *parts,
		      size_t n_parts)
{
	view_refresh(&get->view);
	if (get->is_history)
		list_points(get);
	row_begin(&get->row, call, &get->view, parts, n_parts,
		  get->is_history ? call->request->no_zeros : get->view.n_spans);
}

/* Takes one more series into the groups, or finds that they are complete. */
static int gather(struct get *get, int *budget)
{
	struct selection *selection = &get->view.selection;
	struct series *series =
		get->waiting ? get->waiting : selection_next_series(selection, budget);
	int r;

	get->waiting = NULL;
	if (!series || !figure_of(series->key.kind)) {
		get->gathered = selection->app_is_done;
		return 0;
	}
	if (get->groups.root && strcmp(series->key.name, get->name) != 0) {
		get->waiting = series;
		get->gathered = true;
		return 0;
	}
	r = groups_add(&get->groups, selection, series);
	if (get->groups.root)
		get->name = CONTAINER_OF(get->groups.root, struct group, node)->series->key.name;
	get->gathered = selection->request->without.n == 0;
	return r;
}

static int get_next(struct op_call *call, struct emit *out)
{
	struct get *get = call->cursor;
	struct view *view = &get->view;
	const struct part *parts;
	int r = 0;

	for (int budget = SELECTION_BUDGET; budget > 0 && r >= 0; budget--) {
		if (!get->row.parts && view->rows_left == 0)
			return 0;
		if (get->row.parts) {
			r = continue_row(get, &budget, out);
			continue;
		}
		r = view->rows.group ? rows_next(&view->rows, &view->selection, &parts) : 0;
		if (r > 0) {
			begin_row(get, call, parts, (size_t)r);
			r = continue_row(get, &budget, out);
		} else if (r == 0 && get->gathered) {
			rows_start(&view->rows, groups_take(&get->groups));
			get->gathered = view->rows.group != NULL;
		} else if (r == 0 && (!view->selection.app_is_done || get->waiting)) {
			r = gather(get, &budget);
		} else if (r == 0 && !selection_next_app(&view->selection)) {
			return 0;
		}
	}
	return r < 0 && r != -EAGAIN ? op_fail(call, r, "out of memory") : 1;
}

static int get_open(struct op_call *call)
{
	struct get *get = calloc(1, sizeof(*get));
	int r = get ? view_open(&get->view, call, TIER_APP)
		    : op_fail(call, -ENOMEM, "out of memory");

	if (!get || r < 0) {
		free(get);
		return r;
	}
	get->view.selection.passes_ratios = true;
	call->cursor = get;
	return 0;
}

static int history_open(struct op_call *call)
{
	int r = get_open(call);

	if (r == 0)
		((struct get *)call->cursor)->is_history = true;
	return r;
}

static int get_finish(struct op_call *call)
{
	return view_finish(&((struct get *)call->cursor)->view);
}

static void get_close(struct op_call *call)
{
	struct get *get = call->cursor;

	row_done(&get->row);
	groups_done(&get->groups);
	view_done(&get->view);
	free(get);
}

const struct op op_get = {
	.name = "get",
	.keys = VIEW_KEYS " without buckets for",
	.open = get_open,
	.finish = get_finish,
	.next = get_next,
	.close = get_close,
};

const struct op op_history = {
	.name = "history",
	.keys = VIEW_KEYS " without buckets",
	.open = history_open,
	.next = get_next,
	.close = get_close,
};
