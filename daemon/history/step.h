/*
 * daemon/history/step.h: what one series did in one step of time, in a form that adds up exactly.
 * A minute is the sum of its seconds, an hour of its minutes, and a range of its steps.
 */
#pragma once

#include "base/buffer.h"
#include "stats/number.h"

#define HISTORY_SECOND_MAX ((int64_t)1 << 40) /* Past any time that a clock can be set to. */

/* These numbers are stored. */
enum step_shape {
	STEP_APP = 1, /* Each app has one such series, with a step for each second that it lived. */
	STEP_COUNT,
	STEP_SAMPLES,
	STEP_VALUE, /* A level or a gauge. It has steps only where it changed. */
	STEP_TIME,  /* A state, or an app's pauses. */
	STEP_WINDOW,
	STEP_WORST,
	STEP_SHAPES
};

/* Flags of any step. A sum has those of all its parts. */
#define STEP_INCOMPLETE 1u  /* Writes were dropped or disabled, or pauses may be missing. */
#define STEP_NO_EXTREMES 2u /* A counter's peak is unknown, or a value's min. */
#define STEP_NO_MEAN 4u
#define STEP_NO_MAX 8u		  /* Of a value. */
#define STEP_THREAD_INCOMPLETE 8u /* Of a window: its `thread_paused` may be too low. */

/* Milliseconds on a clock that is never set, and that stands still while the machine is off. */
struct clock_span {
	uint64_t from, to;
};

struct app_step {
	struct clock_span clock;
	uint64_t ns; /* How long it lived in the step, as measured. */
	uint64_t started, exited, crashed;
	/* A gap: the step holds writes made up to so many seconds before and after its own. */
	uint64_t before, after;
};

struct counted_step {
	struct wide sum;
	double peak; /* Per second. It is kept to three digits. */
};

/* Its bytes are its histogram, packed as in stats/histogram.h. */
struct sampled_step {
	uint64_t count, min, max;
	struct wide sum;
};

/* `last` holds from clock.to until the next step. */
struct value_step {
	struct clock_span clock;
	uint64_t known_ms; /* For how much of the span it had a value, */
	double mean;	   /* and its mean then. */
	struct number min, max, last;
};

struct time_step {
	uint64_t ns, times;
};

/* The worst window of one length that ended in the step. Its bytes name the phase that filled most
 * of it, with no NUL. */
struct window_step {
	uint64_t paused;
	uint64_t at;		/* When it began, in ns since 1970. */
	uint64_t thread_paused; /* The most for any one thread, with its stalls. */
};

struct step {
	int64_t second; /* Since 1970: the one that it begins in. */
	unsigned flags;
	union {
		struct app_step app;
		struct counted_step count;
		struct sampled_step samples;
		struct value_step value;
		struct time_step time;
		struct window_step window;
	};
	const uint8_t *bytes;
	size_t size;
};

/* The bytes of a STEP_WORST are a list of these, largest first. */
struct worst_sample {
	uint64_t value;
	bool has_tag;
	uint64_t tag;
	const uint8_t *details; /* The caller's own. */
	size_t size;
};

/* Which worst samples a sum keeps. All zero is the ten largest. */
struct worst_filter {
	size_t limit;
	bool has_tag;
	uint64_t tag;
	bool needs_finest; /* `wants` may turn down all that a coarse step has kept. */
	/* Optional. In a read it runs on the history's thread. */
	bool (*wants)(const void *context, const struct worst_sample *sample);
	const void *context;
};

#define WORST_KEPT 10

void worst_append(struct buffer *list, const struct worst_sample *sample);
/* Reads the sample at *at, which starts at 0. False after the last, or if it is damaged. */
bool worst_next(const struct step *step, size_t *at, struct worst_sample *ret);

/* All zero is the sum of no steps. */
struct step_sum {
	bool any;
	struct step step;
	struct buffer bytes; /* Holds those of `step`. Its `failed` is the sum's. */
};

/* Steps of a value must be added in order of time; the others in any. `filter` may be NULL. */
void step_add(struct step_sum *sum, enum step_shape shape, const struct step *step,
	      const struct worst_filter *filter);
void step_sum_clear(struct step_sum *sum); /* Keeps its memory. */
void step_sum_done(struct step_sum *sum);

/* Widens a value's step to `clock`. Until its own span began, the value was `before`. */
void step_hold_value(struct step_sum *sum, struct number before, struct clock_span clock);

/* A step as it is stored: so many numbers, then its bytes if its shape has any. */
#define STEP_WORDS_MAX 9
size_t step_n_words(enum step_shape shape);
bool step_has_bytes(enum step_shape shape);
void step_to_words(enum step_shape shape, const struct step *step, uint64_t *words);
/* `second`, `bytes` and `size` must be set. False if it makes no sense. */
bool step_from_words(enum step_shape shape, const uint64_t *words, struct step *step);
