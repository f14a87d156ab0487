/* daemon/model/cell.h: the figures of one series in one owner. */
#pragma once

#include "daemon/model/structures.h"

/* NULL for a kind that has no figures of its own. */
static inline const struct step_type *cell_step_type(enum shm_kind kind)
{
	return kind_rules[kind].steps;
}

/* The marks that the windows of a tier keep, for any kind. */
static inline uint32_t tier_keeps(enum tier tier)
{
	return tier == TIER_APP ? KEEP_SLIDING : HORIZONS_BELOW_APP & KEEP_SLIDING;
}

/* The cell that holds this one's window and level. */
static inline const struct cell *cell_data(const struct cell *cell)
{
	return cell->lender ? cell->lender : cell;
}

/* The cells that a write to a thread's cell goes to, that one first. Returns how many. */
static inline size_t cell_targets(struct cell *cell, struct cell *ret[TIERS])
{
	size_t n = 0;

	ret[n++] = cell;
	for (size_t i = 0; i < ABOVE_THREAD; i++)
		if (!cell->ties[i]->lender)
			ret[n++] = cell->ties[i];
	return n;
}

struct cell *cell_find(const struct model *model, const struct owner *owner,
		       const struct series *series);
/* Makes a cell that has no window and is tied to no other. NULL if there is no memory. */
struct cell *cell_new(struct model *model, struct owner *owner, struct series *series);
/* Finds it, or makes it and those above it. `process_cell` is the process's cell of the series. */
struct cell *cell_of_thread(struct model *model, struct thread *thread, struct cell *process_cell);
/* Has a thread's cell count for another type or group from now on. Returns 0 or -ENOMEM. */
int cell_regroup(struct model *model, struct cell *cell, struct owner *group);
/* Finds or makes a process's cell, and the app's. */
struct cell *cell_of_process(struct model *model, struct process *process, struct series *series,
			     struct birth birth);

/* Reads a saved window, and a counter's column, into a cell that has none. */
void cell_load_window(struct model *model, struct cell *cell, struct decoder *in);

/* Whether it is of that tier, or lends its window to a cell that is. */
bool cell_serves(const struct cell *cell, enum tier tier);
/* Whether its window serves a process or an app. */
bool cell_has_totals(const struct cell *cell);
/* Or a type: then it holds histograms. */
bool cell_has_histograms(const struct cell *cell);
/* The step for what is added now. NULL if there is no memory. */
void *cell_open(struct model *model, struct cell *cell);
void *cell_open_at(struct model *model, struct cell *cell, uint64_t cut);

/* Lets a thread find its cell by one handle. A counter is in the column cache instead. */
void cell_cache(struct cell *cell, uint32_t handle);
void cell_uncache(struct cell *cell); /* From either cache. */

/* Adds a copy of another's window, and so leaves the cell with one. Returns 0 or -ENOMEM. */
int cell_absorb(struct model *model, struct cell *cell, struct cell *other);
/* Frees the histograms of a window that no longer needs them. */
void cell_shed_histograms(struct cell *cell);
/* Adds a process group's figures to its app group. */
void cell_merge_into_app_group(struct model *model, struct cell *cell);
/* Those of the threads below it must have been freed. */
void cell_free(struct model *model, struct cell *cell);
