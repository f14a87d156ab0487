/* stats/mmu_phases.h: the names of phases, as the small numbers that pauses carry. */
#pragma once

#include "base/table.h"

#define MMU_PHASES_MAX 4096

struct mmu_phase;

struct mmu_phases {
	struct table table;
	struct mmu_phase **by_number; /* Number n is at n - 1. */
	uint32_t n;
	uint32_t last; /* Most pauses have the phase of the one before. */
};

void mmu_phases_init(struct mmu_phases *phases);
void mmu_phases_done(struct mmu_phases *phases);
/* From 1 up; 0 for "", and for a new name past the limit or with no memory. Copies the name. */
uint32_t mmu_phases_number(struct mmu_phases *phases, const char *name);
/* NULL for 0, and for any other number that was not given out. */
const char *mmu_phases_name(const struct mmu_phases *phases, uint32_t number);
