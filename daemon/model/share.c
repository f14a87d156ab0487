/* Lends windows between cells, and parts them when their writers differ. */
#include "daemon/model/share.h"

#include "daemon/model/cell.h"

#include <errno.h>

static bool is_thread(const struct cell *cell)
{
	return cell->owner->tier == TIER_THREAD;
}

static void stop_borrowing(struct cell *cell)
{
	if (cell->lender && !is_thread(cell->lender))
		cell->lender->ties[cell->owner->tier - 1] = NULL;
	cell->lender = NULL;
}

void share_lend(struct cell *lender, struct cell *borrower)
{
	stop_borrowing(borrower);
	borrower->lender = lender;
	lender->ties[borrower->owner->tier - 1] = borrower;
}

/* Those of `cells` that borrow from `lender` leave it together. */
static int part_from(struct model *model, struct cell *lender,
		     struct cell *const cells[ABOVE_THREAD])
{
	struct cell *heir = NULL;

	for (size_t i = ABOVE_THREAD; i-- > 0;) {
		struct cell *cell = cells[i];

		if (!cell || cell->lender != lender)
			continue;
		if (heir) {
			share_lend(heir, cell);
			continue;
		}
		if (cell_absorb(model, cell, lender) < 0)
			return -ENOMEM;
		cell->level = lender->level;
		stop_borrowing(cell);
		heir = cell->owner->tier >= TIER_PROCESS ? cell : NULL;
		process_of(is_thread(lender) ? lender->owner : cell->owner)->cache_generation++;
	}
	cell_shed_histograms(lender);
	return 0;
}

/* A lender's borrowers part from it, but for those in `staying`, which may be NULL. */
static int send_away(struct model *model, struct cell *lender, struct cell *const *staying)
{
	struct cell *leaving[ABOVE_THREAD];

	for (size_t i = 0; i < ABOVE_THREAD; i++)
		leaving[i] = staying && staying[i] == lender->ties[i] ? NULL : lender->ties[i];
	return part_from(model, lender, leaving);
}

int share_make_way(struct model *model, struct cell *const above[ABOVE_THREAD])
{
	for (size_t i = ABOVE_THREAD; i-- > 0;) {
		struct cell *lender = above[i]->lender;

		if (lender && is_thread(lender) && part_from(model, lender, above) < 0)
			return -ENOMEM;
		if (send_away(model, above[i], above) < 0)
			return -ENOMEM;
	}
	return 0;
}

void share_tie(struct cell *cell, struct cell *const above[ABOVE_THREAD])
{
	for (size_t i = 0; i < ABOVE_THREAD; i++) {
		cell->ties[i] = above[i];
		if (!above[i]->lender && !above[i]->window.steps)
			above[i]->lender = cell;
	}
}

int share_isolate(struct model *model, struct cell *cell)
{
	struct cell *alone[ABOVE_THREAD] = { 0 };

	alone[cell->owner->tier - 1] = cell;
	return cell->lender ? part_from(model, cell->lender, alone) : send_away(model, cell, NULL);
}

int share_merge_up(struct model *model, struct cell *cell, enum tier lowest)
{
	struct cell *heirs[ABOVE_THREAD] = { 0 };

	for (enum tier tier = lowest; tier < TIERS; tier++)
		heirs[tier - 1] = cell->ties[tier - 1];
	return part_from(model, cell, heirs);
}

void share_leave(struct cell *cell)
{
	stop_borrowing(cell);
	for (size_t i = 0; i < ABOVE_THREAD; i++)
		if (cell->ties[i] && cell->ties[i]->lender == cell)
			cell->ties[i]->lender = NULL;
}
