/* The ops `get` and `history`, which give the same rows: by horizon, and step by step. */
#include "daemon/tally/cell.h"
#include "daemon/tally/figure.h"
#include "daemon/tally/owner.h"

#include <errno.h>
#include <stdlib.h>

/* A shorter step of a history is joined to its neighbour. */
#define POINT_MIN_NS (TIMELINE_STEP_NS / 2)

struct get {
	struct view view;
	void (*emit_figures)(struct row *row, const struct figure *figure, struct emit *out);
	/* Series of one name are gathered until another comes, which then waits. */
	struct tree groups;
	const char *name;
	struct series *waiting;
	bool gathered;
	bool enabled; /* Every series of the current group is. */
	struct spread spread;
};

static void emit_span(struct row *row, const struct figure *figure, struct span span,
		      double seconds, struct emit *out)
{
	emit_real(out, "seconds", seconds);
	figure->emit_span(row, span, seconds, out);
}

static void emit_horizons(struct row *row, const struct figure *figure, struct emit *out)
{
	const struct view *view = row->view;

	if (figure->emit_row)
		figure->emit_row(row, out);
	emit_object(out, "over");
	for (size_t i = 0; i < view->n_spans; i++) {
		emit_object(out, view->names[i]);
		emit_span(row, figure, view->spans[i], row_seconds(row, view->spans[i]), out);
		emit_end(out);
	}
	emit_end(out);
}

static void emit_point(struct row *row, const struct figure *figure, const struct mark *from,
		       const struct mark *to, struct emit *out)
{
	const struct tally *tally = row->view->selection.tally;
	const struct timeline *timeline = &tally->timeline;
	struct span span = { from->time, to->time };
	double seconds = row_seconds(row, span);
	uint64_t ago = timeline->now + timeline->dark - to->time - to->dark;
	int64_t microseconds = (int64_t)(tally->wall - ago) / 1000;
	bool unseen = to->missed - from->missed > (span.to - span.from) / 2 && ago > 0;

	/* While no daemon looked, nobody knows what a level was, or that nothing was lost. */
	if (seconds == 0 || (unseen && (figure == &track_figure || figure->is_zero(row, span))))
		return;
	emit_object(out, NULL);
	emit_real(out, "time", (double)microseconds / 1e6);
	emit_span(row, figure, span, seconds, out);
	emit_end(out);
}

static void emit_points(struct row *row, const struct figure *figure, struct emit *out)
{
	const struct view *view = row->view;
	const struct timeline *timeline = &view->selection.tally->timeline;
	const struct mark now = { timeline->now, timeline->dark, timeline->missed, 0 };
	struct mark from = { 0 };

	emit_list(out, "points");
	for (const struct mark *mark = timeline->marks; mark < timeline->marks + timeline->n_marks;
	     mark++) {
		if (!(mark->keeps & tier_keeps(view->selection.source)) ||
		    blind_hides(&view->selection.app->blind, mark->time))
			continue;
		if (mark->time <= view->spans[view->n_spans - 1].from) {
			from = *mark;
		} else if (mark->time - from.time >= POINT_MIN_NS &&
			   now.time - mark->time >= POINT_MIN_NS) {
			emit_point(row, figure, &from, mark, out);
			from = *mark;
		}
	}
	emit_point(row, figure, &from, &now, out);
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

static void emit_row(struct get *get, const struct part *parts, size_t n_parts, struct emit *out)
{
	struct view *view = &get->view;
	const struct group *group = view->rows.group;
	const struct figure *figure = figure_of(group->series->key.kind);
	struct row row = { .view = view,
			   .series = group->series,
			   .parts = parts,
			   .n_parts = n_parts,
			   .summed = { UINT64_MAX, UINT64_MAX },
			   .spread = &get->spread };

	view_refresh(view);
	if (view->selection.request->no_zeros &&
	    figure->is_zero(&row, view->spans[view->n_spans - 1]))
		return;
	view->rows_left--;
	emit_object(out, NULL);
	owner_emit(parts->row, out);
	if (parts->row->tier != view->selection.by)
		emit_missing_identity(view->selection.by, out);
	emit_series(out, group->series, group->labelled, group->labels);
	emit_bool(out, "enabled", get->enabled);
	get->emit_figures(&row, figure, out);
	emit_end(out);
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

static void start_group(struct get *get, const struct op_call *call)
{
	struct group *group = groups_take(&get->groups);

	rows_start(&get->view.rows, group);
	get->gathered = group != NULL;
	get->enabled = true;
	for (size_t i = 0; group && get->enabled && i < group->n; i++)
		get->enabled = series_is_enabled(call, group->members[i].series);
}

/* A history has some sixty points, and a histogram some hundred buckets in each step. */
static int cost_of(const struct get *get, const struct part *parts, int n_parts)
{
	int cost = get->emit_figures == emit_points ? 10 * SELECTION_ROW_COST : SELECTION_ROW_COST;

	if (cell_step_type(parts->cell->kind) == &samples_type) {
		cost += 4 * cell_data(parts->cell)->window.n;
		/* A reader in this process makes a jansson list of each bucket. */
		if (get->view.selection.request->buckets)
			cost += SELECTION_BUDGET / 8;
	}
	return n_parts < SELECTION_BUDGET ? cost + (n_parts - 1) * cost / 4 : SELECTION_BUDGET;
}

static int get_next(struct op_call *call, struct emit *out)
{
	struct get *get = call->cursor;
	struct view *view = &get->view;
	const struct part *parts;
	int r = 0;

	for (int budget = SELECTION_BUDGET; budget > 0 && r >= 0; budget--) {
		if (view->rows_left == 0)
			return 0;
		r = view->rows.group ? rows_next(&view->rows, &view->selection, &parts) : 0;
		if (r > 0) {
			emit_row(get, parts, (size_t)r, out);
			budget -= cost_of(get, parts, r);
		} else if (r == 0 && get->gathered) {
			start_group(get, call);
		} else if (r == 0 && (!view->selection.app_is_done || get->waiting)) {
			r = gather(get, &budget);
		} else if (r == 0 && !selection_next_app(&view->selection)) {
			return 0;
		}
	}
	return r < 0 ? op_fail(call, r, "out of memory") : 1;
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
	get->emit_figures = emit_horizons;
	call->cursor = get;
	return 0;
}

static int history_open(struct op_call *call)
{
	int r = get_open(call);

	if (r == 0)
		((struct get *)call->cursor)->emit_figures = emit_points;
	return r;
}

static int get_finish(struct op_call *call)
{
	return view_finish(&((struct get *)call->cursor)->view);
}

static void get_close(struct op_call *call)
{
	struct get *get = call->cursor;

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
