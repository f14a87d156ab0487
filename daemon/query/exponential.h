/*
 * daemon/query/exponential.h: a histogram in the buckets that Prometheus calls native and
 * OpenTelemetry exponential.
 *
 * Bucket i has the values above 2^((i - 1) / 64) and up to 2^(i / 64), so it is 1.1 % wide. Each of
 * our own goes whole into the one that holds its middle, which is within 0.8 % of its values. No
 * percentile is therefore more than 1.9 % off, and no bucket's count ever falls.
 */
#pragma once

#include "stats/histogram.h"

#define EXPONENTIAL_SCHEMA 6 /* There are 2^6 buckets to a doubling. */

struct exponential {
	uint64_t zeros;
	size_t n; /* Buckets that are not empty, in ascending order. */
	int32_t indexes[SHM_BUCKETS];
	uint64_t counts[SHM_BUCKETS];
};

/* Each sample is first multiplied by `scale`, such as 1e-9 for ns to seconds. */
void exponential_of(const struct spread *histogram, double scale, struct exponential *ret);
