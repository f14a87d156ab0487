/* daemon/model/mmu/pause_list.h: the newest pauses of a row, one by one. */
#pragma once

#include "daemon/model/mmu/figures.h"

#define MMU_LIST_MAX 10000

struct mmu_listed {
	struct mmu_pause pause; /* One in progress ends with the list. */
	bool is_stall;
	uint64_t thread; /* Of a stall. */
};

struct mmu_list {
	struct mmu_listed *items; /* By start. To be freed. */
	size_t n;
	int64_t from, to; /* It has all the pauses of this stretch. */
	uint64_t omitted; /* Older ones that the daemon still has. */
};

/* For a process, its pauses and all stalls; for a thread, the pauses and its own stalls. Those
 * that overlap the range are listed, up to the newest `limit`. Returns 0 or -ENOMEM. */
int mmu_list_make(struct mmu *mmu, struct mmu_subject subject, const struct mmu_range *range,
		  size_t limit, struct mmu_list *ret);
