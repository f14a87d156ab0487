/* ctl/check/compare.h: pairs the figures of two saved files, and ranks their changes. */
#pragma once

#include "ctl/check/estimate.h"
#include "ctl/check/side.h"

/* In the order in which they are shown. */
enum change_class {
	CHANGE_REAL,	    /* Beyond the noise; or with too few runs to tell, any. */
	CHANGE_NO_VALUE,    /* One side lacks the figure, or its value. */
	CHANGE_FEW_SAMPLES, /* A run has too few samples for that percentile. */
	CHANGE_NOISE,
	CHANGE_SAME,
};

/* One field of one series. */
struct change {
	const struct side_series *a, *b; /* One may be NULL. */
	const struct field *field;
	enum change_class class;
	unsigned position;
	double factor; /* Between the sides, from 1, so that halving ranks with doubling. */
};

struct comparison {
	struct side a, b;
	struct buffer fields;
	struct change *changes; /* By class, and then the largest first. */
	size_t n_changes;
	bool by_user; /* A side has several users. */
	long double *scratch;
};

/* Where the sides come from. They are opened one at a time, as each may be large. */
struct comparison_source {
	/* `side` is 0 or 1. Returns as saved_open(). */
	int (*open)(void *context, size_t side, struct saved *ret);
	void *context;
	const char *horizon; /* Or NULL: see side_read(). */
	bool per_second;     /* Compare rates in place of sums and counts. */
};

/*
 * Compares each counter's sum, each value, and each sampler's and phase's count, avg, p50, p99 and
 * max; and the figures that the conditions name. If each side has one app, the two are compared
 * whatever their names. Returns 0, or explains and returns the exit status. Either way
 * comparison_done() must follow.
 */
int comparison_read(const struct comparison_source *source, const struct condition *conditions,
		    size_t n_conditions, struct comparison *ret);
void comparison_done(struct comparison *comparison);

/* Of side B if that has it. */
const struct side_series *change_series(const struct change *change);
const char *change_field_name(const struct change *change);
const char *change_unit(const struct change *change);  /* Or NULL. */
const char *change_doubt(const struct change *change); /* Or NULL. */
bool change_is_named(const struct change *change, const struct condition *condition);

/* Also gives how many runs of each side have a value. */
struct estimate change_estimate(const struct comparison *comparison, const struct change *change,
				size_t runs[2]);
/* The samples that each run needs for a percentile, so that 95 times in 100 some lie beyond it. */
double samples_needed(const struct field *field);
bool change_has_few_samples(const struct change *change);
