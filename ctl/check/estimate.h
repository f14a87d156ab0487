/*
 * ctl/check/estimate.h: how much a figure changed between two sets of runs, and how sure that is.
 *
 * The intervals are Welch's t intervals. They are taken on the logarithms of the values, as noise
 * in timings is a factor; so the means are geometric. If a value is 0 or less, they are taken on
 * the values themselves.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Two runs agree by chance too often to tell their noise. */
#define ESTIMATE_LEAST_RUNS 3

/* A figure's value in each run of one side. */
struct sample {
	const long double *values;
	size_t n;
};

/* Changes are fractions of |a|. From an `a` of 0 they are infinite. */
struct estimate {
	long double a, b; /* The means. NaN with no values. */
	double change;
	double low95, high95, low99, high99; /* NaN with too few runs. */
};

/* The values are known only to the fraction `resolution`, so no interval is narrower than that on
 * either side. */
struct estimate estimate_change(struct sample a, struct sample b, double resolution);
/* Whether the 99 % interval excludes zero. */
bool estimate_is_significant(const struct estimate *estimate);

enum estimate_outcome {
	ESTIMATE_WITHIN, /* The 95 % interval stays short of twice the limit. */
	ESTIMATE_PAST,	 /* The change is past the limit, and significant. This comes first. */
	ESTIMATE_UNSURE,
};

/* `limit` is the largest rise, or if it is negative the largest fall. A change equal to it is past
 * it unless `inclusive`. */
enum estimate_outcome estimate_judge(const struct estimate *estimate, double limit, bool inclusive);
