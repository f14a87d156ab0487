/*
 * stats/stays.h: the window of the time that threads spend in one state.
 *
 * Up to a time t, that is the sum of the stays that have ended, plus t - since for each thread that
 * is in the state. So a step holds the change in (ended stays - each since) and in the number of
 * threads. Both simply add up, and a thread that stays where it is costs nothing.
 */
#pragma once

#include "base/wide.h"
#include "stats/window.h"

struct stays_step {
	uint64_t start;
	struct wide ns;
	uint64_t entries;
	int64_t threads;
};

extern const struct step_type stays_type;

void stays_join(struct stays_step *step, const struct stays_step *more);

/* The time within a span, with the stays that are open at either end. It can be negative: a stay
 * may begin during a harvest, after its tick, or end before a tick that has yet to hear of that. */
struct stays_step stays_change(const struct window *window, struct span span);
/* The same, but never negative. */
struct stays_step stays_read(const struct window *window, struct span span);
