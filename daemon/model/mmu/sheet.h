/* daemon/model/mmu/sheet.h: the inside of struct mmu_figures, and the figures of one track. */
#pragma once

#include "daemon/model/mmu/figures.h"
#include "daemon/model/mmu/fold.h"

/* Names a part, which may go between two steps. */
struct part_name {
	uint64_t process;
	uint64_t thread;
	bool is_thread;
};

/* Figures for each range. */
struct sheet {
	struct mmu_range_figures ranges[HORIZONS];
};

struct mmu_figures {
	struct mmu *mmu;
	int64_t *windows;
	struct mmu_lens *lenses; /* One for each window. */
	size_t n_windows;
	struct mmu_range ranges[HORIZONS];
	size_t n_ranges;

	/* A process's own part, which the rows of all its threads start from. */
	struct sheet base;
	uint64_t base_process;
	size_t base_windows_done;

	struct mmu_subject subject;
	struct mmu_row row;
	struct sheet part;
	bool needs_base;
	struct part_name *parts;
	size_t n_parts, parts_capacity;
	size_t parts_done, part_windows_done;
	double worst_score;
	int64_t work;
};

/* `process` is NULL for remains. */
struct part {
	struct mmu_process *process;
	struct mmu_track *track;
	bool is_only_ranked; /* For a process's worst thread: the last range, and no phases. */
};

void mmu_sheet_clear(const struct mmu_figures *figures, struct mmu_range_figures *ranges);
/* Fills the sheet, going on from *windows_done. Only windows worse than the row's so far are
 * sought, but for the base, which other rows use too. Returns 1 if it has to stop short, 0 or
 * -ENOMEM. */
int mmu_sheet_fill(struct mmu_figures *figures, struct part part, struct sheet *sheet,
		   size_t *windows_done);

void mmu_row_add(struct mmu_figures *figures, const struct sheet *sheet);
/* Makes inexact each of the row's windows that can reach back to `until`. */
void mmu_row_doubt(struct mmu_figures *figures, int64_t until);
