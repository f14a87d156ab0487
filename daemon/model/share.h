/*
 * daemon/model/share.h: cells with the same writers share one window.
 *
 * A write counts in five cells, from its thread's to its app's, but mostly those are alike: a
 * series has one writer, or all its writers are of one type, or in one process. So a cell starts by
 * borrowing the window of its only thread. When a second comes, the highest cell that has both
 * takes a copy and lends it to the others. A borrower gets a copy of its own only once its writers
 * differ from its lender's. Threads, processes and apps lend.
 */
#pragma once

#include "daemon/model/structures.h"

/* Those that can fail return 0 or -ENOMEM. */

/* Readies the cells above a thread, by tier less one, to take its writes and no other cell with
 * them. Then share_tie() must follow, or nothing. */
int share_make_way(struct model *model, struct cell *const above[ABOVE_THREAD]);
void share_tie(struct cell *cell, struct cell *const above[ABOVE_THREAD]);

/* Has a cell of a lower tier borrow from a process's or an app's. */
void share_lend(struct cell *lender, struct cell *borrower);
/* Leaves a cell above a thread's with a window that is its own alone, if it has or borrows one. */
int share_isolate(struct model *model, struct cell *cell);
/* Leaves a thread's figures to the cells above it, from tier `lowest` on. */
int share_merge_up(struct model *model, struct cell *cell, enum tier lowest);
/* The cell is about to be freed. Whoever still borrows from it is left empty. */
void share_leave(struct cell *cell);
