#include "daemon/query/row.h"

#include <errno.h>
#include <stdlib.h>

/* A row with fewer parts is quick enough to be finished at once. */
#define PARTS_TO_PAUSE 16

const struct figure *figure_of(enum shm_kind kind)
{
	static const struct figure *const figures[SHM_KINDS] = {
		[SHM_COUNTER] = &count_figure, [SHM_LEVEL] = &track_figure,
		[SHM_GAUGE] = &track_figure,   [SHM_SAMPLER] = &samples_figure,
		[SHM_PHASE] = &samples_figure, [SHM_RATIO] = &ratio_figure,
	};

	return figures[kind];
}

static void start_pass(struct row *row, const struct span *spans, size_t n_spans, bool is_first)
{
	row->spans = spans;
	row->n_spans = n_spans;
	row->n_added = 0;
	row->is_first_pass = is_first;
	row->was_disturbed = false;
}

void row_begin(struct row *row, const struct op_call *call, const struct view *view,
	       const struct part *parts, size_t n_parts, size_t n_spans)
{
	row->call = call;
	row->view = view;
	row->series = view->rows.group->series;
	row->figure = figure_of(row->series->key.kind);
	row->parts = parts;
	row->n_parts = n_parts;
	row->now = view->selection.model->timeline.now;
	row->enabled = true;
	start_pass(row, view->spans + view->n_spans - n_spans, n_spans, true);
}

void row_next_pass(struct row *row, const struct span *span)
{
	start_pass(row, span, 1, false);
}

static int clear(struct row *row)
{
	row->commands = row->view->selection.model->commands;
	memset(row->sums, 0, row->n_spans * sizeof(row->sums[0]));
	for (size_t i = 0; i < row->n_spans; i++)
		row->sums[i].lived.from = UINT64_MAX;
	return row->figure->begin ? row->figure->begin(row) : 0;
}

static bool is_enabled(const struct row *row, const struct part *part)
{
	const struct process *process = process_of(part->row);

	return series_is_enabled(row->call, part->cell->series,
				 process ? process->pid : row->call->request->pid);
}

static int add(struct row *row, const struct part *part)
{
	uint64_t end = view_end_of(row->view, part);

	if (row->is_first_pass && row->enabled &&
	    (part == row->parts || part->cell->series != part[-1].cell->series))
		row->enabled = is_enabled(row, part);
	for (size_t i = 0; i < row->n_spans; i++) {
		struct span *all = &row->sums[i].lived;
		struct span own = span_lived(row_since_reset(row, part, row->spans[i]),
					     part->cell->birth, end);

		if (own.to > own.from && own.from < all->from)
			all->from = own.from;
		if (own.to > own.from && own.to > all->to)
			all->to = own.to;
	}
	return row->figure->add(row, part);
}

/* Only an app's cells last as long as their series: those below, which `final` reads, expire. */
static bool may_pause(struct row *row)
{
	const struct selection *selection = &row->view->selection;

	if (row->n_parts < PARTS_TO_PAUSE || selection->source != TIER_APP ||
	    selection->request->final || row->was_disturbed)
		return false;
	if (!row->keeper)
		row->keeper = timeline_hold(&selection->model->timeline);
	return row->keeper != 0;
}

int row_add(struct row *row, int *budget)
{
	/* A reset must show in all parts or in none. */
	if (row->n_added > 0 && row->commands != row->view->selection.model->commands) {
		row->was_disturbed = true;
		row->n_added = 0;
	}
	if (row->n_added == 0 && clear(row) < 0)
		return -ENOMEM;
	while (row->n_added < row->n_parts) {
		int cost;

		if (*budget <= 0 && may_pause(row))
			return 0;
		cost = add(row, &row->parts[row->n_added++]);
		*budget = *budget > cost ? *budget - cost : 0;
	}
	if (row->figure->end)
		row->figure->end(row);
	return 1;
}

void row_end(struct row *row)
{
	if (row->keeper)
		timeline_release(&row->view->selection.model->timeline, row->keeper);
	row->keeper = 0;
	row->parts = NULL;
}

void row_done(struct row *row)
{
	row_end(row);
	free(row->spreads);
}
