/*
 * daemon/model/mmu/history.h: what is remembered of pauses once they are too old to be looked at
 * again.
 *
 * A history is a few cells, each with the sums and the worst windows of one stretch of time: one
 * for all time, one for each `for` in progress and, with rings, one for each step of the horizons
 * from a minute up. A stretch without pauses has no cell.
 */
#pragma once

#include "daemon/model/mmu/mmu.h"
#include "proto/horizon.h"
#include "stats/mmu.h"

#include <sys/queue.h>

/* A cell's tier is a horizon, or this. */
#define MMU_TIER_WATCH HORIZONS

/* The windows that are kept. The usual ones have the first slots. */
struct mmu_kept {
	int64_t window[MMU_KEPT_MAX]; /* 0 if the slot is free. */
	int64_t since[MMU_KEPT_MAX];  /* What was folded before this lacks the window. */
	int64_t longest;
};

/* The slot that holds `window`, or -ENOENT. */
int mmu_kept_slot(const struct mmu_kept *kept, int64_t window);

/* A stretch of time (from, to] that figures are asked for. */
struct mmu_range {
	int64_t from;
	int64_t to;
	unsigned tier;
	int64_t watch; /* Its number, with MMU_TIER_WATCH. */
};

struct mmu_watch {
	LIST_ENTRY(mmu_watch) link;
	struct mmu_range range; /* `to` is MMU_LATEST until it ends. */
};

/* What decides which cells there are. */
struct mmu_calendar {
	int64_t now;
	LIST_HEAD(, mmu_watch) watches;
};

struct mmu_sum {
	uint64_t pauses; /* These two wrap, so that adding a negated sum takes it away. */
	uint64_t paused;
	struct mmu_worst worst[MMU_KEPT_MAX];
};

struct mmu_cell {
	struct mmu_cell *next;
	unsigned tier;
	bool is_open; /* See mmu_history_open(). */
	int64_t key;  /* Where its step starts, or the watch's number; 0 for the total. */
	struct mmu_sum sum;
};

/* All zero is an empty history without rings. */
struct mmu_history {
	struct mmu_cell *cells;
	int64_t since; /* When the first cell was made. */
	bool has_rings;
};

void mmu_history_clear(struct mmu_history *history);
/* Frees the cells that no horizon and no watch reaches any more. */
void mmu_history_expire(struct mmu_history *history, const struct mmu_calendar *calendar);
/* Makes the cell if there is none. NULL if there is no memory. */
struct mmu_cell *mmu_history_cell(struct mmu_history *history, unsigned tier, int64_t key);

/* How far on from `from` the same cells hold: the end of a slice. */
int64_t mmu_history_slice_end(const struct mmu_history *history,
			      const struct mmu_calendar *calendar, int64_t from);
/* Opens the cells of the slice that starts at `from`, and closes all others. In *ret, each window
 * is the least bad of theirs, so that only worse ones need be sought. Returns 0 or -ENOMEM. */
int mmu_history_open(struct mmu_history *history, const struct mmu_calendar *calendar, int64_t from,
		     struct mmu_sum *ret);
/* Adds to the open cells. */
void mmu_history_add(struct mmu_history *history, const struct mmu_sum *sum);
/* Returns 0 or -ENOMEM. */
int mmu_history_merge(struct mmu_history *history, const struct mmu_history *other);

/* The range of a horizon that ends now. */
struct mmu_range mmu_history_range(enum horizon horizon, int64_t now);
/* Whether there are cells for such a range. The shortest horizons come from the pauses alone. */
bool mmu_history_serves(const struct mmu_history *history, const struct mmu_range *range);
struct mmu_sum mmu_history_sum(const struct mmu_history *history, const struct mmu_range *range);
