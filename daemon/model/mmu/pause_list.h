/* daemon/model/mmu/pause_list.h: the newest pauses of a row, one by one. */
#pragma once

#include "daemon/model/mmu/records.h"

#define MMU_LIST_MAX 10000

struct mmu_listed {
	struct mmu_pause pause; /* One in progress ends with the list. */
	const char *phase;	/* Its name, or NULL. */
	bool is_stall;
	pid_t pid;
	uint64_t process; /* With the next, what thread_find() takes. */
	uint64_t thread;  /* In a list, 0 for a pause. */
};

struct mmu_list {
	struct mmu_listed *items; /* By start. To be freed. */
	size_t n;
	int64_t from, to; /* It has all the pauses of this stretch. */
	uint64_t omitted; /* Older ones that the daemon still has. */
};

/* The process's pauses, with the stalls of its threads whose ids are from `first` to `last`. Those
 * that overlap the range are listed, up to the newest `limit`. Returns 0 or -ENOMEM. */
int mmu_list_make(struct process_pauses *process, uint64_t first, uint64_t last,
		  const struct mmu_range *range, size_t limit, struct mmu_list *ret);
