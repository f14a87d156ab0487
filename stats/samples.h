/* stats/samples.h: the window of a sampler or a phase. */
#pragma once

#include "base/wide.h"
#include "stats/histogram.h"
#include "stats/window.h"

struct samples_step {
	uint64_t start;
	uint64_t count;
	uint64_t min; /* Both mean nothing while count is 0. */
	uint64_t max;
	struct wide sum;
	/* It holds fewer than `count` if it was not wanted, or found no memory. */
	struct histogram *histogram;
};

extern const struct step_type samples_type;

/* Adds all but the histogram. */
void samples_join(struct samples_step *step, const struct samples_step *more);
/* Adds a span to `sum`, and to `spread` unless that is NULL. Returns how many steps it had. */
size_t samples_read(const struct window *window, struct span span, struct samples_step *sum,
		    struct spread *spread);
void samples_drop_histograms(struct window *window, size_t *heap);
