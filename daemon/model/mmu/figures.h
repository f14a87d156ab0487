/*
 * daemon/model/mmu/figures.h: works out the figures of one row after another, a little at a time.
 *
 * Ticks may run between any two calls. All rows are for the same ranges, whose ends are fixed.
 */
#pragma once

#include "daemon/model/mmu/state.h"
#include "proto/request.h"

struct mmu_subject {
	enum request_by by;
	uint64_t id;
	uint64_t process; /* 0 for an app, a type or a group in all its processes. */
};

struct mmu_window_figures {
	struct mmu_worst worst;
	bool exact;
};

struct mmu_range_figures {
	int64_t covered; /* How much of the range the subject lived through. */
	uint64_t pauses;
	uint64_t paused;
	struct mmu_window_figures *windows;
};

struct mmu_row {
	const struct mmu_app *app; /* Good until the next tick. */
	struct mmu_range_figures ranges[HORIZONS];
	/* Of a process, over the last range; none unless a thread with a row stalled then. */
	bool has_worst_thread;
	uint64_t worst_thread;
	uint64_t worst_thread_stalled;
};

struct mmu_figures;

/* Copies the windows, in ns, and at most HORIZONS ranges. Returns 0 or -ENOMEM. */
int mmu_figures_new(struct mmu *mmu, const uint64_t *windows, size_t n_windows,
		    const struct mmu_range *ranges, size_t n_ranges, struct mmu_figures **ret);
void mmu_figures_free(struct mmu_figures *figures); /* Accepts NULL. */

/* Starts a row. Returns 0, -ENOENT if the subject declares no pause or stall, or -ENOMEM. */
int mmu_figures_begin(struct mmu_figures *figures, struct mmu_subject subject);
/* Works for about a millisecond. Returns 1 if there is more to do; 0 with the row, which lasts
 * until the next call; -ENOENT if the subject has gone meanwhile; or -ENOMEM. */
int mmu_figures_step(struct mmu_figures *figures, const struct mmu_row **ret);
