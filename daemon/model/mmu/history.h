/*
 * daemon/model/mmu/history.h: the sums and worst windows of pauses that are too old to change.
 *
 * A history is a few periods: one for all time, one for each `for` in progress and, if it has
 * steps, one for each tenth of the horizons from a minute up. Time without pauses has no period.
 */
#pragma once

#include "daemon/model/mmu.h"
#include "stats/mmu.h"

/* The slot that holds `window`, or -ENOENT. */
int mmu_kept_slot(const struct mmu_kept *kept, int64_t window);

struct mmu_sum {
	uint64_t pauses; /* These two wrap, so that adding a negated sum takes it away. */
	uint64_t paused;
	struct mmu_worst worst[MMU_KEPT_MAX];
};

struct mmu_period {
	struct mmu_period *next;
	unsigned horizon;
	bool is_open; /* See mmu_history_open(). */
	int64_t key;  /* Where its step starts, or the interval's number; 0 for the total. */
	struct mmu_sum sum;
};

/* All zero is an empty history without steps. */
struct mmu_history {
	struct mmu_period *periods;
	int64_t since; /* When the first period was made. */
	bool has_steps;
};

void mmu_history_clear(struct mmu_history *history);
/* Frees the periods that no horizon and no interval reaches any more. */
void mmu_history_expire(struct mmu_history *history, const struct mmu_clock *clock);
/* Makes the period if there is none. NULL if there is no memory. */
struct mmu_period *mmu_history_period(struct mmu_history *history, unsigned horizon, int64_t key);

/* How far on from `from` the same periods hold: the end of a slice. */
int64_t mmu_clock_slice_end(const struct mmu_clock *clock, int64_t from);
/* Opens the periods of the slice that starts at `from`, and closes all others. In *ret, each window
 * is the least bad of theirs, so that only worse ones need be sought. Returns 0 or -ENOMEM. */
int mmu_history_open(struct mmu_history *history, const struct mmu_clock *clock, int64_t from,
		     struct mmu_sum *ret);
/* Adds to the open periods. */
void mmu_history_add(struct mmu_history *history, const struct mmu_sum *sum);
/* Empties the window in one slot of `struct mmu_kept`. */
void mmu_history_clear_slot(struct mmu_history *history, size_t slot);
/* Returns 0 or -ENOMEM. */
int mmu_history_merge(struct mmu_history *history, const struct mmu_history *other);

/* The range of a horizon that ends now. */
struct mmu_range mmu_history_range(enum horizon horizon, int64_t now);
/* Whether there are periods for such a range. The shortest horizons come from the pauses alone. */
bool mmu_history_serves(const struct mmu_history *history, const struct mmu_range *range);
struct mmu_sum mmu_history_sum(const struct mmu_history *history, const struct mmu_range *range);
