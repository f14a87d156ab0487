/*
 * daemon/model/mmu/figures.h: works out the figures of one row after another, a little at a time.
 *
 * Ticks may run between any two calls. All rows are for the same ranges, whose ends are fixed.
 */
#pragma once

#include "daemon/model/mmu/pause_list.h"
#include "proto/mmu_curve.h"

#define MMU_OPEN_LISTED 16

struct mmu_window_figures {
	struct mmu_worst worst;
	const char *phase; /* In a result: its name, or NULL. It lasts as long as its app. */
	bool exact;
};

struct mmu_range_figures {
	uint64_t pauses;
	uint64_t paused;
	uint64_t stalled; /* Of a thread: the part of that which is in no pause. */
	struct mmu_window_figures windows[MMU_WINDOWS_MAX];
};

/* It finds a thread, unless that has expired, by thread_find(). */
struct mmu_thread_name {
	uint64_t process;
	uint64_t thread;
};

struct mmu_result {
	struct mmu_range_figures ranges[HORIZONS];
	/* The part of each range that the owner lived through; empty unless `to` is after `from`.
	 */
	struct {
		int64_t from, to;
	} lived[HORIZONS];
	struct mmu_listed open[MMU_OPEN_LISTED]; /* The oldest, in order. */
	size_t n_open;

	/* The rest is only for a process or an app. Of these, only the windows have meaning. */
	struct mmu_range_figures any_thread[HORIZONS];
	/* Over the last range. Its process is 0 unless a thread with a row stalled then. */
	struct mmu_thread_name worst_thread;
	struct mmu_range_figures worst_thread_figures;
	double worst_thread_score;
};

/* What is asked of every row. Windows are in ns, and ranges are shortest first. */
struct mmu_question {
	int64_t windows[MMU_WINDOWS_MAX];
	size_t n_windows;
	struct mmu_range ranges[HORIZONS];
	size_t n_ranges;
};

struct mmu_figures;

/* Borrows both. NULL if there is no memory. */
struct mmu_figures *mmu_figures_new(const struct model *model, const struct mmu_question *question);
void mmu_figures_free(struct mmu_figures *figures); /* Accepts NULL. */

/* Starts a row; false if the owner has none. The owner may then go, but its app must have a reader
 * until the row has been read. */
bool mmu_figures_begin(struct mmu_figures *figures, const struct owner *owner);
/* Works for about a millisecond. Returns 1 if there is more to do; 0 with the row, which lasts
 * until the next call; or -ENOMEM. */
int mmu_figures_step(struct mmu_figures *figures, const struct mmu_result **ret);

/* For a row of several apps. */
void mmu_result_add(const struct mmu_question *question, struct mmu_result *result,
		    const struct mmu_result *more);

static inline int64_t mmu_result_lived(const struct mmu_result *result, size_t range)
{
	return mmu_max(result->lived[range].to - result->lived[range].from, 0);
}

/* Has the kept windows remembered from `from` on, for a range that outlasts the pauses kept. The
 * interval stays in place until it is closed. */
void mmu_interval_open(struct mmu *mmu, struct mmu_interval *interval, int64_t from);
void mmu_interval_end(const struct mmu *mmu, struct mmu_interval *interval); /* At the last tick. */
void mmu_interval_close(struct mmu_interval *interval);
