/* daemon/query/mmu_owners.h: walks the owners that a request selects, in the order of rows. */
#pragma once

#include "daemon/model/app.h"
#include "daemon/query/select.h"

/* Ticks may run between any two calls. It is a reader of the apps that it stands on. */
struct owner_walk {
	struct selection selection;
	struct app *apps[APPS_OF_A_NAME_MAX + 1]; /* The current one and its siblings. */
	size_t n_apps;
	const struct owner **owners; /* Those of their rows, in order. */
	size_t n, capacity, next;
	uint64_t cells_freed;
	struct position position; /* Of the current owner. */
};

/* The walk is all zero. */
void owner_walk_init(struct owner_walk *walk, const struct op_call *call, enum tier tier);
void owner_walk_done(struct owner_walk *walk); /* Harmless if it is all zero. */

/* Returns 1 with the next, 0 at the end, or -ENOMEM. */
int owner_walk_next(struct owner_walk *walk, const struct owner **ret);
/* Gives the last one again. Returns 1, 0 if it has been freed, or -ENOMEM. */
int owner_walk_again(struct owner_walk *walk, const struct owner **ret);

/* What the row of `owner` has of apps[i], or NULL. */
const struct owner *owner_walk_part(const struct owner_walk *walk, const struct owner *owner,
				    size_t i);
