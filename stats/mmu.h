/*
 * stats/mmu.h: minimum mutator utilisation: the window of a given length that holds most pause.
 *
 * As a window slides on, the pause in it rises only while its end is in a pause. So the most is
 * found where the window ends with a span, or at either limit of the search, and one pass over the
 * spans is exact. A thread also stands during its stalls. Thousands of threads may share one
 * process's pauses, so that pass is made once, into an index, and each thread looks only where the
 * index and its stalls together could beat the worst so far.
 */
#pragma once

#include "stats/mmu_log.h"

#define MMU_NO_PHASE UINT32_MAX

/* All zero is a window with no pause in it. */
struct mmu_worst {
	int64_t paused;
	int64_t end;
	uint32_t phase;
};

/* What a thread or process stood still for. Both are settled. */
struct mmu_timeline {
	const struct mmu_log *pauses;
	const struct mmu_log *stalls; /* NULL for a process. */
};

/* For one length of window, the most pause in those that end with a span, by blocks of spans. It
 * is good until its log changes. All zero is ready to build. */
struct mmu_index {
	int64_t window;
	size_t first; /* It covers the spans [first, last). */
	size_t last;
	size_t leaves; /* A power of two. Node n's children are 2n and 2n + 1; the root is 1. */
	int64_t *most;
	size_t capacity;
};

/* For windows that end from `from` to `to`, in O(spans there). Returns 0 or -ENOMEM. */
int mmu_index_build(struct mmu_index *index, const struct mmu_log *pauses, int64_t window,
		    int64_t from, int64_t to);
void mmu_index_done(struct mmu_index *index);

/*
 * If a window that ends from `from` to `to`, both included, holds more pause than *worst, replaces
 * that with the one that holds most, with MMU_NO_PHASE. The index is of timeline.pauses and covers
 * the range. Returns 1 if it did, 0 or -ENOMEM.
 */
int mmu_search(struct mmu_timeline timeline, const struct mmu_index *index, int64_t from,
	       int64_t to, struct mmu_worst *worst);
/* The phase that filled most of (from, to], and of equals the first to begin. MMU_NO_PHASE if there
 * is none, or no memory to tell. With several phases, it passes over the pauses there. */
uint32_t mmu_main_phase(struct mmu_timeline timeline, int64_t from, int64_t to);

/* The time in (from, to] that was in a stall but in no pause. */
int64_t mmu_stalled(struct mmu_timeline timeline, int64_t from, int64_t to);

/* The share of a window that is left to run in. */
double mmu_value(int64_t paused, int64_t window);
/* Bounded mutator utilisation: for MMU values by ascending window, the least from each one on. */
void mmu_envelope(const double *values, size_t n, double *ret);
