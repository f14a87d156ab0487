/* Takes a row's cells through the adder of their kind, a few at a time. */
#include "daemon/query/sum.h"

#include "daemon/model/missing.h"

#include <errno.h>
#include <stdlib.h>

/* A row with fewer parts is quick enough to be finished at once. */
#define PARTS_TO_PAUSE 16

const struct adder *adder_of(enum shm_kind kind)
{
	static const struct adder *const adders[SHM_KINDS] = {
		[SHM_COUNTER] = &counter_adder, [SHM_LEVEL] = &value_adder,
		[SHM_GAUGE] = &value_adder,	[SHM_SAMPLER] = &samples_adder,
		[SHM_PHASE] = &samples_adder,	[SHM_RATIO] = &ratio_adder,
	};

	return adders[kind];
}

static void start_pass(struct row_sum *row, const struct span *spans, size_t n_spans, bool is_first)
{
	row->spans = spans;
	row->n_spans = n_spans;
	row->n_added = 0;
	row->is_first_pass = is_first;
	row->was_disturbed = false;
}

void sum_begin(struct row_sum *row, const struct op_call *call, const struct row_walk *walk,
	       const struct row_part *parts, size_t n_parts, size_t n_spans)
{
	row->call = call;
	row->walk = walk;
	row->series = walk->parts.set->series;
	row->adder = adder_of(row->series->key.kind);
	row->parts = parts;
	row->n_parts = n_parts;
	row->now = walk->selection.model->timeline.now;
	row->enabled = true;
	start_pass(row, walk->spans + walk->n_spans - n_spans, n_spans, true);
}

void sum_next_pass(struct row_sum *row, const struct span *span)
{
	start_pass(row, span, 1, false);
}

static int clear(struct row_sum *row)
{
	row->commands = row->walk->selection.model->commands;
	memset(row->sums, 0, row->n_spans * sizeof(row->sums[0]));
	for (size_t i = 0; i < row->n_spans; i++)
		row->sums[i].lived.from = UINT64_MAX;
	return row->adder->begin ? row->adder->begin(row) : 0;
}

static bool is_enabled(const struct row_sum *row, const struct row_part *part)
{
	const struct process *process = process_of(part->row);

	return series_is_enabled(row->call, part->cell->series,
				 process ? process->pid : row->call->request->pid);
}

/* The model knows only when each thing last happened, which says nothing of a step in the past. */
static void note_doubts(const struct row_sum *row, const struct series *series, struct span lived,
			struct span_sum *sum)
{
	if (!row->is_first_pass)
		return;
	if (!sum->missing)
		sum->missing = walk_missing(row->walk, series, row->parts, lived);
	sum->gap |= row->adder->has_peaks &&
		    app_has_gap(row->walk->selection.model, series->app, lived.from);
}

/* A side that is disabled may have no cell in a thread or a process. */
static void note_doubts_of_sides(struct row_sum *row)
{
	const struct series_set *set = row->walk->parts.set;

	for (size_t m = 0; m < set->n; m++)
		for (size_t i = 0; i < row->n_spans; i++)
			note_doubts(row, set->members[m].series, row->sums[i].lived, &row->sums[i]);
}

static int add(struct row_sum *row, const struct row_part *part)
{
	uint64_t end = walk_end_of(row->walk, part);

	if (row->is_first_pass && row->enabled &&
	    (part == row->parts || part->cell->series != part[-1].cell->series))
		row->enabled = is_enabled(row, part);
	for (size_t i = 0; i < row->n_spans; i++) {
		struct span *all = &row->sums[i].lived;
		struct span own = span_lived(sum_since_reset(row, part, row->spans[i]),
					     part->cell->birth, end);

		if (own.to <= own.from)
			continue;
		all->from = own.from < all->from ? own.from : all->from;
		all->to = own.to > all->to ? own.to : all->to;
		note_doubts(row, part->cell->series, own, &row->sums[i]);
	}
	return row->adder->add(row, part);
}

/* Only an app's cells last as long as their series: those below, which `final` reads, expire. */
static bool may_pause(struct row_sum *row)
{
	const struct selection *selection = &row->walk->selection;

	if (row->n_parts < PARTS_TO_PAUSE || selection->source != TIER_APP ||
	    selection->request->final || row->was_disturbed)
		return false;
	if (!row->hold)
		row->hold = timeline_hold(&selection->model->timeline);
	return row->hold != 0;
}

int sum_add(struct row_sum *row, int *budget)
{
	/* A reset must show in all parts or in none. */
	if (row->n_added > 0 && row->commands != row->walk->selection.model->commands) {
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
	if (row->adder->end)
		row->adder->end(row);
	if (row->adder == &ratio_adder && row->walk->selection.source != TIER_APP)
		note_doubts_of_sides(row);
	return 1;
}

void sum_read(const struct row_sum *row, size_t i, bool wants_buckets, struct get_figures *ret)
{
	ret->span = row->sums[i].lived;
	ret->seconds = span_seconds(ret->span);
	ret->missing = row->sums[i].missing;
	ret->gap = row->sums[i].gap;
	ret->wants_buckets = wants_buckets && row->adder == &samples_adder;
	ret->histogram = NULL;
	row->adder->read_span(row, i, ret);
}

void sum_end(struct row_sum *row)
{
	if (row->hold)
		timeline_release(&row->walk->selection.model->timeline, row->hold);
	row->hold = 0;
	row->parts = NULL;
}

void sum_done(struct row_sum *row)
{
	sum_end(row);
	free(row->spreads);
}
