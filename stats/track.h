/*
 * stats/track.h: the window of a level or a gauge.
 *
 * For the mean, a value holds from the tick that saw it to the next change, so only changes are
 * stored. Of several at one tick the last counts. What it did between ticks widens the extremes.
 */
#pragma once

#include "stats/number.h"
#include "stats/window.h"

/* A set of these says what is not known, whatever the numbers are. They are stored in files. */
#define TRACK_NO_MIN 1u
#define TRACK_NO_MAX 2u
#define TRACK_NO_MEAN 4u
#define TRACK_NO_EXTREMES (TRACK_NO_MIN | TRACK_NO_MAX)

struct track_step {
	uint64_t start;
	uint64_t first; /* The ticks of its first and its last change. */
	uint64_t since;
	/* From `first` to `since`: for how long there was a value, and its mean. */
	uint64_t known;
	double mean;
	struct number min; /* Neither takes `last` into account. */
	struct number max;
	struct number last;
	uint8_t unknown;
	uint8_t unknown_while_last; /* It goes into `unknown` as `last` goes into the rest. */
};

extern const struct step_type track_type;

/* `unknown` holds for as long as the value does. */
void track_set(struct track_step *step, uint64_t time, struct number value, unsigned unknown);
void track_widen(struct track_step *step, struct number min, struct number max);
/* The newest value, or `otherwise` if there has been none. */
struct number track_value(const struct window *window, struct number otherwise);
unsigned track_unknown(const struct window *window); /* As given with that value. */

/* All of a span as one step. Before any change the value was `initial`, from `born` on. */
struct track_step track_read(const struct window *window, struct span span, struct number initial,
			     uint64_t born);
/* Lets `last` hold until `time`, and takes it into min, max and mean. */
void track_close(struct track_step *step, uint64_t time);
