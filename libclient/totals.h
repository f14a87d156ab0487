/* libclient/totals.h: adds up a segment that no daemon has harvested, for the report at exit. */
#pragma once

#include "shm/reader.h"

struct total_series {
	enum shm_kind kind;
	bool wanted; /* It matches a pattern. The rest are kept for ratios. */
	char *title; /* name{key="value"} */
	size_t name_length;
	char *unit;
	char *numerator;
	char *denominator;
};

/* One series of one thread, type or group, or of the process. */
struct total {
	const char *owner; /* A heading, or "" for the process. */
	const struct total_series *series;
	struct wide sum; /* Also a gauge's value, unless is_real; and a state's ns. */
	uint64_t count;	 /* Samples, a state's entries, or a gauge's writes. */
	uint64_t min;
	uint64_t max;
	double real;
	bool is_real;
};

struct totals {
	struct total *rows; /* Sorted by owner, then title, with states last. */
	size_t count;
	struct totals_work *work;
};

/* `patterns` are separated by commas or blanks. `by` is process, group, type or thread. *totals
 * starts zeroed. Returns 0, or -1 with *why valid until totals_free(). */
int totals_read(struct totals *totals, const void *segment, size_t size, const char *patterns,
		const char *by, const char **why);
void totals_free(struct totals *totals);

/* The sides of a ratio, or of an X.success that has an X.attempt. False for any other row. */
bool totals_ratio(const struct totals *totals, const struct total *row, struct wide *above,
		  struct wide *below);
/* The time in all the states of that row's owner. */
double totals_state_time(const struct totals *totals, const struct total *row);
