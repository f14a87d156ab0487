/*
 * daemon/query/series_set.h: the series that add up to one row.
 *
 * Mostly that is one series. With `without` it is those that differ only in the labels left out,
 * for a ratio those of its two sides, and for `states` all the states of an app.
 */
#pragma once

#include "daemon/query/select.h"

enum ratio_side {
	SIDE_NUMERATOR,
	SIDE_DENOMINATOR,
	SIDE_NEITHER,
};

struct set_member {
	struct series *series;
	unsigned role; /* In a ratio, an enum ratio_side. Among states, the first place with its
			  name. */
};

/* It keeps its series from being freed. */
struct series_set {
	struct tree_node node;
	struct series *series;	       /* Gives the row its name, kind and unit. */
	const struct series *labelled; /* And its labels: those whose bit is set. */
	uint64_t labels;
	unsigned sides; /* A bit for each that it has. */
	bool is_shown;	/* Not all its members are forgotten or expired. */
	size_t n, capacity;
	struct set_member *members;
};

/* Adds a series to the sets that it makes or joins. Returns 0 or -ENOMEM. */
int series_sets_add(struct tree *sets, const struct selection *selection, struct series *series);
struct series_set *series_sets_take(struct tree *sets); /* The first in order, or NULL. */
void series_sets_done(struct tree *sets);
void series_set_free(struct series_set *set); /* Accepts NULL. */

/* All the states of the current app, by name. *ret is NULL if it has none. Returns 0 or -ENOMEM. */
int series_set_of_states(const struct selection *selection, struct series_set **ret);
