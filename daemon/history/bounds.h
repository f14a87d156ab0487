/* daemon/history/bounds.h: the instants at which an app's past can be cut without guessing. */
#pragma once

#include "daemon/history/database.h"

struct gap {
	int64_t from, to;
};

struct bounds {
	int64_t kept_from[RESOLUTIONS];
	struct buffer gaps; /* Of struct gap. */
};

/* Puts the gaps in order, and joins those that overlap. Call it before the others. */
void bounds_sort(struct bounds *bounds);

/* The nearest such instant that is no later, or no earlier. */
int64_t bounds_down(const struct bounds *bounds, int64_t time);
int64_t bounds_up(const struct bounds *bounds, int64_t time);
bool bounds_have_gap(const struct bounds *bounds, int64_t from, int64_t to);

/* A stretch of time that is read at one resolution. */
struct stretch {
	int64_t from, to;
	enum resolution resolution;
};

/* Appends the fewest steps that make up [from, to), as stretches. With `finest`, it takes the
 * finest steps that are kept instead. */
void bounds_cover(const struct bounds *bounds, int64_t from, int64_t to, bool finest,
		  struct buffer *stretches);
