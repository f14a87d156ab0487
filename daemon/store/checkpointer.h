/*
 * daemon/store/checkpointer.h: keeps the journal short and the store recent.
 *
 * It decides when a forked child writes a snapshot, and when a thread copies snapshot and journal
 * to the store. Whatever fails is warned of and tried again; the harvest goes on.
 */
#pragma once

#include "daemon/store/journal.h"

struct checkpointer;

/* Loads the saved state, and gives the journal a file. Borrows all three; dir_fd is JOURNAL_DIR.
 * Logs the cause of a failure, and returns a negative errno. */
int checkpointer_open(struct core *core, struct journal *journal, int dir_fd,
		      struct checkpointer **ret);

/* All of these accept NULL, which is what a daemon has that saves nothing. */
void checkpointer_free(struct checkpointer *self);
/* Call it between harvests, with the time that the last one took. */
void checkpointer_step(struct checkpointer *self, uint64_t work_ns);
/* About once a second: notices files that have gone, and a file system that is filling up. */
void checkpointer_maintain(struct checkpointer *self);
/* Saves for the last time, and waits for that. */
void checkpointer_finish(struct checkpointer *self);
/* How old the state in the store is. UINT64_MAX before this daemon's first checkpoint. */
uint64_t checkpointer_age(const struct checkpointer *self);
