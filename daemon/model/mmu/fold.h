/* daemon/model/mmu/fold.h: moves a track's frontier, and looks at the windows that lie beyond it.
 */
#pragma once

#include "daemon/model/mmu/state.h"

/* An index of a process's pauses for one window, built when it is needed. Start with { 0 }. */
struct mmu_lens {
	struct mmu_index index;
	uint64_t process;
	uint64_t version;
	int64_t from, to;
};

/* As mmu_search(), for the process's own track or for one of its threads'. */
int mmu_track_search(struct mmu_process *process, struct mmu_track *track, struct mmu_lens *lens,
		     int64_t window, int64_t from, int64_t to, struct mmu_worst *worst);
/* Sets the phase of a window that the search has found. */
void mmu_track_name(struct mmu_process *process, struct mmu_track *track, int64_t window,
		    struct mmu_worst *worst);
/* The time paused in (from, to]; for a thread, what its stalls add to its process's pauses. */
int64_t mmu_track_paused(struct mmu_process *process, struct mmu_track *track, int64_t from,
			 int64_t to);
/* Whether a kept window that ends beyond its frontier can hold one of its pauses. */
bool mmu_track_is_busy(const struct mmu *mmu, const struct mmu_track *track);
/* How far the process's pauses are final, short of one that comes too late. */
int64_t mmu_fold_limit(const struct mmu *mmu, const struct mmu_process *process);

/* Folds tracks of one process, with indexes that they share. */
struct mmu_folder {
	struct mmu *mmu;
	struct mmu_process *process;
	struct mmu_lens lenses[MMU_KEPT_MAX];
};

void mmu_folder_done(struct mmu_folder *folder);
void mmu_fold(struct mmu_folder *folder, struct mmu_track *track, int64_t to);

/* Call before the track's log changes at `time` or later. A change to the process's pauses takes
 * its threads' frontiers back too. */
void mmu_unfold(struct mmu *mmu, struct mmu_process *process, struct mmu_track *track,
		int64_t time);
