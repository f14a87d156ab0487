/*
 * daemon/query/row.h: adds up the cells of a row of `get` or `history`, for the fields of its kind.
 *
 * A row is worked out in passes over its parts, each for some spans. It is always as of one tick.
 * If an app's row has so many parts that it must let other ticks run, it holds the timeline: its
 * windows then keep the edges that it reads by, and what they gain comes after the last.
 */
#pragma once

#include "daemon/model/counter.h"
#include "daemon/query/view.h"
#include "stats/samples.h"
#include "stats/track.h"
#include "stats/trend.h"

#include <math.h>

struct track_sums {
	struct number min, max, mean;
	uint64_t known;
	size_t n, n_moving;
	bool times_differ, any_not_zero;
};

/* A level is summed in 128 bits, so that only a result that does not fit becomes a real. */
struct value {
	struct wide level;
	struct number gauge;
};

/* What the parts so far have in one span. */
struct sums {
	struct span lived;
	union {
		struct count_step count;
		struct samples_step samples;
		struct track_sums track;
		struct {
			struct wide sum;
			struct number means;
		} sides[SIDE_NEITHER];
	};
};

/* All zero is ready for row_begin(). */
struct row {
	const struct view *view;
	const struct op_call *call;
	const struct series *series;
	const struct figure *figure;
	const struct part *parts;
	size_t n_parts;
	uint64_t now;	 /* The tick that it is as of. */
	uint32_t keeper; /* Its hold on the timeline, or 0. */

	/* The pass. */
	const struct span *spans;
	size_t n_spans, n_added;
	uint64_t commands;
	bool was_disturbed;
	struct sums sums[HORIZONS];
	struct spread *spreads; /* One for each of the sums, from the first sampler on. */

	/* The row's own fields, which only a first pass works out. */
	bool is_first_pass;
	bool enabled;
	struct counter_trend recent;
	struct value value;
};

struct figure {
	/* Before and after the parts of each pass; either may be NULL. */
	int (*begin)(struct row *row); /* Returns 0 or -ENOMEM. */
	void (*end)(struct row *row);
	/* Returns what it has cost, as for SELECTION_BUDGET. */
	int (*add)(struct row *row, const struct part *part);
	/* Writes the members of the row itself. May be NULL. */
	void (*emit_row)(const struct row *row, struct emit *out);
	/* Writes those of the pass's span i, but "seconds". */
	void (*emit_span)(const struct row *row, size_t i, double seconds, struct emit *out);
	bool (*is_zero)(const struct sums *sums);
};

extern const struct figure count_figure, samples_figure, track_figure, ratio_figure;

/* NULL for a kind that `get` does not show. */
const struct figure *figure_of(enum shm_kind kind);

/* Borrows all, and readies a first pass over the longest `n_spans` of the view's spans. */
void row_begin(struct row *row, const struct op_call *call, const struct view *view,
	       const struct part *parts, size_t n_parts, size_t n_spans);
void row_next_pass(struct row *row, const struct span *span);
/* Returns 1 once the pass is complete, 0 if it has used up the budget, or -ENOMEM. */
int row_add(struct row *row, int *budget);
void row_end(struct row *row);
void row_done(struct row *row);

/* What a reset has left of a span. */
static inline struct span row_since_reset(const struct row *row, const struct part *part,
					  struct span span)
{
	uint64_t reset = row->view->ignores_reset ? 0 : part->cell->series->reset;

	return (struct span){ reset > span.from ? reset : span.from, span.to };
}

static inline double divide(double dividend, double divisor)
{
	return divisor != 0 ? dividend / divisor : NAN;
}

/* What a ratio takes from the other kinds. */
struct wide count_part_sum(const struct model *model, const struct part *part, struct span span);
double track_part_mean(const struct row *row, const struct part *part, struct span span);
