/*
 * daemon/model/column_cache.h: a thread's cache, by handle, of the stage's columns that its adds go
 * to.
 *
 * It is all that the harvest reads for a busy counter, so it is dense: a batch's handles mostly
 * ascend, and then each array is read in order.
 */
#pragma once

#include "daemon/model/structures.h"

#define ROUTES_PER_PAGE 64u

struct route_page {
	uint64_t wiring;	    /* The process's. If that has changed, no route here holds. */
	uint8_t n[ROUTES_PER_PAGE]; /* 0 where there is none. */
	uint32_t columns[TIERS][ROUTES_PER_PAGE]; /* The thread's own is the first. */
};

/* The page with the route of this index, or NULL. */
static inline struct route_page *route_page(const struct thread *thread, uint32_t index)
{
	return slots_get(&thread->routes, index / ROUTES_PER_PAGE);
}

/* The cells are a thread's and those that its writes go to, and have columns. With no memory it
 * does nothing. */
void route_set(uint32_t handle, struct cell *const *cells, size_t n);
void route_clear(const struct cell *cell); /* The route that a thread's cell has, if any. */
void routes_done(struct thread *thread);
