/* stats/count.h: a counter's window. */
#pragma once

#include "shm/wide.h"
#include "stats/window.h"

struct count_step {
	uint64_t start;
	struct wide sum;
	double peak; /* The highest rate of the finest steps that it was made of, per second. */
};

extern const struct step_type count_type;

/* `weight` is as timeline_weight() gives it. */
static inline void count_add(struct count_step *step, struct wide amount, double weight)
{
	step->sum = wide_add(step->sum, amount);
	step->peak += wide_to_double(amount) * weight;
}

/* All of a span as one step. */
struct count_step count_read(const struct window *window, struct span span);
