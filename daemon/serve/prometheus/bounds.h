/*
 * daemon/serve/prometheus/bounds.h: folds our fine buckets into the few of a Prometheus histogram.
 *
 * The count at a bound takes in every fine bucket that starts at or below it. Each default bound
 * is the top of a fine bucket, so its count is exact. Any other bound's count also has the values
 * that share its fine bucket, which are less than 1/64 above it.
 */
#pragma once

#include "base/digits.h"
#include "daemon/serve/prometheus/name.h"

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

/* The bounds that the config chooses by pattern, and the two defaults. */
struct prom_bound_rules;

struct prom_bound_rules *prom_bound_rules_new(const struct config_bucket_rules *config);
void prom_bound_rules_free(struct prom_bound_rules *rules); /* Accepts NULL. */
const struct prom_bounds *prom_bounds_for(const struct prom_bound_rules *rules,
					  const struct metric *metric);

/* Sets the cumulative count at each bound, and after them the count of all. */
void prom_bounds_count(const struct prom_bounds *bounds, const struct spread *histogram,
		       uint64_t *counts);

/* Bounds in the base unit, and then +Inf. All zero is ready for use. */
struct prom_scaled_bounds {
	const struct prom_bounds *bounds;
	const struct prom_unit *unit;
	double values[PROM_BOUNDS_MAX];
	char texts[PROM_BOUNDS_MAX + 1][DIGITS_MAX + 1];
};

/* Does nothing if `scaled` holds just these, as it mostly does. */
void prom_bounds_scale(const struct prom_bounds *bounds, const struct prom_unit *unit,
		       struct prom_scaled_bounds *scaled);
