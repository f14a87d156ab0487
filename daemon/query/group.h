/*
 * daemon/query/group.h: the series that add up to a row, and their cells, row by row.
 *
 * Mostly that is one series. With `without` it is those that differ only in the labels left out,
 * for a ratio those of its two sides, and for `states` all of an app's.
 */
#pragma once

#include "daemon/query/select.h"

enum side {
	SIDE_NUMERATOR,
	SIDE_DENOMINATOR,
	SIDE_NEITHER,
};

struct member {
	struct series *series;
	unsigned role; /* In a ratio, an enum side. Among states, its place. */
};

/* It keeps its series from being freed. */
struct group {
	struct tree_node node;
	struct series *series;	       /* Gives the row its name, kind and unit. */
	const struct series *labelled; /* And its labels: those whose bit is set. */
	uint32_t labels;
	unsigned sides; /* A bit for each that it has. */
	size_t n, capacity;
	struct member *members;
};

/* Adds a series to the groups that it makes or joins. Returns 0 or -ENOMEM. */
int groups_add(struct tree *groups, const struct selection *selection, struct series *series);
struct group *groups_take(struct tree *groups); /* The first in order, or NULL. */
void groups_done(struct tree *groups);

/* All the states of an app, by name. *ret is NULL if it has none. Returns 0 or -ENOMEM. */
int group_of_states(const struct app *app, struct group **ret);

struct part {
	const struct cell *cell;
	const struct owner *row;
	struct birth birth; /* The cell's, so that all of a row's can be read quickly. */
	unsigned role;
};

/* All zero is ready for rows_start(). */
struct rows {
	struct group *group;
	struct part *parts;
	size_t n, capacity, next;
	size_t n_listed; /* Members whose parts are among them. */
	uint64_t cells_freed;
	struct position last;
};

/* Takes over the group, which may be NULL, and frees the one before. */
void rows_start(struct rows *rows, struct group *group);
/* Gives the parts of the group's next row, in the order of roles. They are valid until the event
 * loop turns, or if they are an app's, until the next call. Returns how many there are, 0 at the
 * end, -ENOMEM, or -EAGAIN after a call's worth of work. */
int rows_next(struct rows *rows, const struct selection *selection, const struct part **ret);
void rows_done(struct rows *rows);
