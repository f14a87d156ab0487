/* daemon/model/wall_clock.h: what the wall clock read at each time of the timeline. */
#pragma once

#include "daemon/core/codec.h"

#define WALL_CLOCK_SETTINGS 32

/* It has a setting for each boot, and for each time that it was stepped. All zero is empty. */
struct wall_clock {
	uint64_t last_offset;
	size_t n;
	struct wall_setting {
		uint64_t after;
		uint64_t offset; /* It wraps. */
	} settings[WALL_CLOCK_SETTINGS];
};

/* It read `wall` at `time`. If that is news, it holds for all after `before`. */
void wall_clock_note(struct wall_clock *clock, uint64_t before, uint64_t time, uint64_t wall);
uint64_t wall_clock_at(const struct wall_clock *clock, uint64_t time);
/* When it read `wall`, or will; 0 if that is never, or more than once. */
uint64_t wall_clock_find(const struct wall_clock *clock, uint64_t wall);

/* All that it read between two times. */
struct wall_range {
	uint64_t earliest, latest;
	bool went_back;
};

struct wall_range wall_clock_range(const struct wall_clock *clock, uint64_t from, uint64_t to);

void wall_clock_save(const struct wall_clock *clock, struct buffer *out);
void wall_clock_load(struct wall_clock *clock, struct decoder *in);
