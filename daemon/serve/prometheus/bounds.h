/*
 * daemon/serve/prometheus/bounds.h: folds our fine buckets into the few of a Prometheus histogram.
 *
 * The count at a bound takes in every fine bucket that starts at or below it. Each default bound
 * is the top of a fine bucket, so its count is exact. Any other bound's count also has the values
 * that share its fine bucket, which are less than 1/64 above it.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#define PROM_BOUNDS_MAX 30

/* Ascending, in the series' own unit. */
struct prom_bounds {
	size_t n;
	uint64_t values[PROM_BOUNDS_MAX];
};

/* 1, 2, 5, 10 ... from 100 ns to 100 s. */
void prom_bounds_for_ns(struct prom_bounds *ret);
/* 0, and 1, 2, 5, 10 ... 10^9. */
void prom_bounds_for_rest(struct prom_bounds *ret);

/* From a row's list of [low, high, count], sets the cumulative count at each bound, and after
 * them the count of all. */
void prom_bounds_count(const struct prom_bounds *bounds, const json_t *buckets, uint64_t *counts);
