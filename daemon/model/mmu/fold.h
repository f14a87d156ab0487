/* daemon/model/mmu/fold.h: moves a record's frontier, and searches the windows beyond it. */
#pragma once

#include "daemon/model/mmu/records.h"

/* An index of a process's pauses for one window, built when it is needed. All zero is empty. */
struct mmu_cached_index {
	struct mmu_index index;
	uint64_t process;
	uint64_t version;
	int64_t from, to;
};

/* As mmu_search(), for a process's record or a thread's. */
int record_search(struct pause_record *record, struct mmu_cached_index *cache, int64_t window,
		  int64_t from, int64_t to, struct mmu_worst *worst);
/* Sets the phase of a window that the search has found. */
void record_name(struct pause_record *record, int64_t window, struct mmu_worst *worst);
/* The time paused in (from, to]; for a thread, what its stalls add to its process's pauses. */
int64_t record_paused(struct pause_record *record, int64_t from, int64_t to);
/* Whether a kept window that ends beyond its frontier can hold one of its pauses. */
bool record_is_busy(const struct pause_record *record);
/* How far the process's pauses are final, short of one that comes too late. */
int64_t mmu_fold_limit(const struct process_pauses *process);

/* The indexes that the records of one process share while they are folded. All zero is empty. */
struct mmu_indexes {
	struct mmu_cached_index of_slot[MMU_KEPT_MAX];
};

void mmu_indexes_done(struct mmu_indexes *indexes);
void record_fold(struct pause_record *record, struct mmu_indexes *indexes, int64_t to);

/* Call before the record's log changes at `time` or later. A change to the process's pauses takes
 * its threads' frontiers back too. */
void record_unfold(struct pause_record *record, int64_t time);
