/* tests/history/rig.h: a history in a folder of its own, on a clock that the caller moves. */
#pragma once

#include "daemon/history/history.h"

#include <limits.h>

#define RIG_START INT64_C(1773446400) /* A midnight, in UTC. */
#define HOUR INT64_C(3600)
#define DAY (24 * HOUR)

struct past {
	struct core core;
	struct history *history;
	char dir[64];
	int64_t now;	   /* The second that is going on. */
	uint64_t clock_ms; /* Is never set. */
};

struct past *past_new(void);
void past_free(struct past *past);
const char *past_path(const struct past *past, const char *name, char path[PATH_MAX]);
/* Makes the history anew from a saved state, or from none. It starts with past_start(). */
void past_restart(struct past *past, const struct buffer *saved);
void past_start(struct past *past);

struct history_series past_series(uid_t uid, const char *name, enum step_shape shape);
/* Adds a step, in the present second unless it has one. */
void past_add(struct past *past, const struct history_series *series, struct step step);
/* Ends the present step, in which the user's app lived for `seconds`: more than 1 is a gap. */
void past_live(struct past *past, uid_t uid, int64_t seconds);
/* Moves both clocks on, and lets the history do what is due. */
void past_pass(struct past *past, int64_t seconds);

/* Runs a read of one series to its end. */
void past_read(struct past *past, const struct history_series *series, struct history_read *read);
/* The sum of a counter over a range. */
uint64_t past_sum(struct past *past, const struct history_series *series, int64_t since,
		  int64_t until);
/* Packs the samples as a step, whose bytes last until the next call. */
struct step past_samples(const uint64_t *values, size_t n);
