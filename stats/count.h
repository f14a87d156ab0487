/* stats/count.h: a counter's window. */
#pragma once

#include "base/wide.h"
#include "stats/window.h"

struct count_step {
	uint64_t start;
	struct wide sum;
	double peak; /* The highest rate of the finest steps that it was made of, per second. */
};

extern const struct step_type count_type;

/* Adds another part of the same step. */
static inline void count_complete(struct count_step *step, const struct count_step *more)
{
	step->sum = wide_add(step->sum, more->sum);
	step->peak += more->peak;
}

/* Reads steps from the newest back. They are in two lists, each oldest first, and the first of
 * `newer` may complete the last of `older`. */
struct count_reader {
	const struct count_step *older, *newer;
	size_t n_older, n_newer;
	uint64_t to; /* Steps from then on are passed over. */
	struct count_step all;
};

/* All from `from` up to `to` as one step. Each call must reach back as far as the last. */
struct count_step count_read_back(struct count_reader *reader, uint64_t from);
