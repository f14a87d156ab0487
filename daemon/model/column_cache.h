/*
 * daemon/model/column_cache.h: for each counter handle of a thread, the columns of
 * recent_counters.h that its adds go to.
 *
 * It is all that the harvest reads for a busy counter, so it is dense: a batch's handles mostly
 * ascend, and then each array is read in order.
 */
#pragma once

#include "daemon/model/structures.h"

#define COLUMN_PAGE_HANDLES 64u

struct column_page {
	uint64_t cache_generation;	/* The process's. If that has changed, the page is stale. */
	uint8_t n[COLUMN_PAGE_HANDLES]; /* 0 where there is none. */
	uint32_t columns[TIERS][COLUMN_PAGE_HANDLES]; /* The thread's own is the first. */
};

/* The page for this index, or NULL. */
static inline struct column_page *column_cache_page(const struct thread *thread, uint32_t index)
{
	return handle_map_get(&thread->column_pages, index / COLUMN_PAGE_HANDLES);
}

/* The cells are a thread's and those that its writes go to, and have columns. With no memory it
 * does nothing. */
void column_cache_set(uint32_t handle, struct cell *const *cells, size_t n);
void column_cache_clear(const struct cell *cell); /* A thread's cell; it need not be cached. */
void column_cache_done(struct thread *thread);
