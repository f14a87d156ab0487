/*
 * stats/timeline.h: the instants at which a horizon may begin.
 *
 * What was written is known only from tick to tick, so a horizon always begins at a tick, called a
 * mark, and nothing is ever shared out between two steps. Each horizon keeps about ten marks. One
 * timeline serves every window (stats/window.h), which is why an idle window needs no work.
 *
 * Times are ns on a clock that starts above 0 and never goes back. A span (from, to] of ticks
 * holds what those ticks harvested; from = 0 is the beginning of time.
 */
#pragma once

#include "proto/horizon.h"

#include <stdbool.h>
#include <stddef.h>

/* Who keeps a mark: bit 1 << h for each sliding horizon, and these. */
#define KEEP_TREND (1u << HORIZON_TOTAL)
#define KEEP_PINNED (KEEP_TREND << 1)
#define KEEP_HELD (((1u << TIMELINE_HOLDS) - 1) * (KEEP_PINNED << 1)) /* A bit for each hold. */
#define KEEP_SLIDING (KEEP_TREND - 1)
#define KEEP_OWN (KEEP_SLIDING | KEEP_TREND) /* Not for any request's sake. */

#define TIMELINE_STEP_NS (100 * NS_PER_MS) /* The finest. */
#define TIMELINE_TREND_NS (2 * NS_PER_S)
#define GAPS_KEPT 4
#define TIMELINE_PINS 512
#define TIMELINE_HOLDS 4
#define TIMELINE_OWN_MARKS 128
#define TIMELINE_MARKS (TIMELINE_PINS + (1 + TIMELINE_HOLDS) * TIMELINE_OWN_MARKS)

struct mark {
	uint64_t time;
	uint64_t powered_off; /* The timeline's, as they were then. */
	uint64_t missed;
	uint32_t keeps;
};

struct span {
	uint64_t from;
	uint64_t to;
};

/* Spans within which a mark is of no use to some reader, since one batch covers all of each. */
struct gaps {
	struct span spans[GAPS_KEPT];
};

/* All zero is a timeline before its first tick. */
struct timeline {
	uint64_t now;	      /* The last tick. */
	uint64_t before;      /* The one before it. */
	uint64_t step;	      /* The mark at which the finest step began. */
	uint64_t cut;	      /* What is added now must be kept apart from all up to this time. */
	uint64_t powered_off; /* How long the clock has stood still, with the machine off. */
	uint64_t missed;      /* How much time has passed between ticks that came far too late. */
	uint64_t last_gap;    /* The last such tick. */
	uint32_t holds;	      /* Those bits of KEEP_HELD that are taken. */
	size_t n_marks;
	struct mark marks[TIMELINE_MARKS]; /* Oldest first. */
};

/* `period` is the usual time between ticks. */
static inline bool timeline_is_gap(uint64_t ns, uint64_t period)
{
	return ns > 2 * period + 3 * TIMELINE_STEP_NS;
}

void timeline_tick(struct timeline *timeline, uint64_t time, uint64_t period);
/* In place of a tick: the last one lasts until `time`. */
void timeline_extend(struct timeline *timeline, uint64_t time, uint64_t period);
/* Lets `ns` pass that age every horizon, but count in no figure. */
void timeline_skip(struct timeline *timeline, uint64_t ns);

/* Keeps what comes next apart from what came so far, and returns the time between the two. */
uint64_t timeline_cut(struct timeline *timeline);
/* The same, and every window keeps that edge until it is unpinned. TIMELINE_PINS at most. */
uint64_t timeline_pin(struct timeline *timeline);
void timeline_unpin(struct timeline *timeline, uint64_t time);
/* Cuts, and keeps that edge and every present mark until it is released. Returns a bit of
 * KEEP_HELD, or 0 if all are taken. */
uint32_t timeline_hold(struct timeline *timeline);
void timeline_release(struct timeline *timeline, uint32_t keeper);

/* The mark at which a horizon begins, for a reader that has nothing from before `birth`. */
uint64_t timeline_start(const struct timeline *timeline, enum horizon horizon, uint64_t birth,
			const struct gaps *gaps);

/* What one unit adds to the rate of its step, if it was written between `since` and now. */
double timeline_weight(const struct timeline *timeline, uint64_t since);

void gaps_add(struct gaps *gaps, struct span span);
bool gaps_contain(const struct gaps *gaps, uint64_t time);
