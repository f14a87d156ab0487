/*
 * daemon/query/sum.h: adds up the cells of a row of `get` or `history`, for the fields of its kind.
 *
 * A row is worked out in passes over its parts, each for some spans. It is always as of one tick.
 * If an app's row has so many parts that it must let other ticks run, it holds the timeline: its
 * windows then keep the edges that it reads by, and what they gain comes after the last.
 */
#pragma once

#include "daemon/model/counter.h"
#include "daemon/model/open_timers.h"
#include "daemon/query/op_get.h"
#include "daemon/query/walk.h"
#include "stats/samples.h"
#include "stats/track.h"
#include "stats/trend.h"

#include <math.h>

/* Of levels and gauges. */
struct value_sum {
	struct number min, max, mean;
	uint64_t known;
	unsigned unknown; /* What some part does not know of itself. */
	size_t n, n_moving;
	bool times_differ, any_not_zero;
};

/* A level is summed in 128 bits, so that only a result that does not fit becomes a real. */
struct present_value {
	struct wide level;
	struct number gauge;
};

/* What the parts so far have in one span. */
struct span_sum {
	struct span lived;
	const char *missing;
	bool gap;
	union {
		struct count_step count;
		struct samples_step samples;
		struct value_sum value;
		struct {
			struct wide sum;
			struct number means;
		} sides[SIDE_NEITHER];
	};
};

/* All zero is ready for sum_begin(). */
struct row_sum {
	const struct row_walk *walk;
	const struct op_call *call;
	const struct series *series;
	const struct adder *adder;
	const struct row_part *parts;
	size_t n_parts;
	uint64_t now;  /* The tick that it is as of. */
	uint32_t hold; /* Its hold on the timeline, or 0. */

	/* The pass. */
	const struct span *spans;
	size_t n_spans, n_added;
	uint64_t commands;
	bool was_disturbed;
	struct span_sum sums[HORIZONS];
	struct spread *spreads; /* One for each of the sums, from the first sampler on. */

	/* The row's own fields, which only a first pass works out. */
	bool is_first_pass;
	bool enabled;
	struct counter_trend trend;
	struct present_value value;
	struct open_sum open;
	struct worst_exemplar exemplar;
};

/* How the cells of some kinds are added up. */
struct adder {
	bool has_peaks; /* Some of its fields are blind in a gap. */
	/* Before and after the parts of each pass; either may be NULL. */
	int (*begin)(struct row_sum *row); /* Returns 0 or -ENOMEM. */
	void (*end)(struct row_sum *row);
	/* Returns what it has cost, as for SELECTION_BUDGET. */
	int (*add)(struct row_sum *row, const struct row_part *part);
	/* Gives the fields that are in no horizon. May be NULL. */
	void (*read_present)(const struct row_sum *row, struct get_row *ret);
	/* Gives those of the pass's span i. */
	void (*read_span)(const struct row_sum *row, size_t i, struct get_figures *ret);
	bool (*is_zero)(const struct span_sum *sums);
};

extern const struct adder counter_adder, samples_adder, value_adder, ratio_adder;

/* NULL for a kind that `get` does not show. */
const struct adder *adder_of(enum shm_kind kind);

/* Borrows all, and readies a first pass over the longest `n_spans` of the walk's spans. */
void sum_begin(struct row_sum *row, const struct op_call *call, const struct row_walk *walk,
	       const struct row_part *parts, size_t n_parts, size_t n_spans);
void sum_next_pass(struct row_sum *row, const struct span *span);
/* Returns 1 once the pass is complete, 0 if it has used up the budget, or -ENOMEM. */
int sum_add(struct row_sum *row, int *budget);
/* The figures of span i of a complete pass. */
void sum_read(const struct row_sum *row, size_t i, bool wants_buckets, struct get_figures *ret);
void sum_end(struct row_sum *row);
void sum_done(struct row_sum *row);

/* What a reset has left of a span. */
static inline struct span sum_since_reset(const struct row_sum *row, const struct row_part *part,
					  struct span span)
{
	return walk_since(row->walk, part->cell->series->reset, span);
}

static inline double divide(double dividend, double divisor)
{
	return divisor != 0 ? dividend / divisor : NAN;
}

/* What a ratio takes from the other kinds. */
struct wide counter_part_sum(const struct model *model, const struct row_part *part,
			     struct span span);
double value_part_mean(const struct row_sum *row, const struct row_part *part, struct span span);

/* These fill in the fields from a span's sums, for the history too. ret->seconds must be set. */
void counter_figures(struct wide sum, double peak, struct get_figures *ret);
void samples_figures(const struct samples_step *samples, const struct spread *histogram,
		     const struct request *request, struct get_figures *ret);
void ratio_figures(struct number numerator, struct number denominator, bool is_automatic,
		   struct get_figures *ret);
void open_figures(const struct open_sum *open, uint64_t now, struct get_row *ret);
