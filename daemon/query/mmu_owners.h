/* daemon/query/mmu_owners.h: walks the owners that a request selects, in the order of rows. */
#pragma once

#include "daemon/query/select.h"

/* Ticks may run between any two calls. It is a reader of the app that it stands on. */
struct owner_walk {
	struct selection selection;
	const struct owner **owners; /* The current app's, in order. */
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
