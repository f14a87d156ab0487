/*
 * daemon/store/backup.h: makes a copy of all that is saved, as one file, while the daemon runs.
 *
 * The copy is a store that has the history's tables too. A daemon that finds it as its store takes
 * both from it. The history copes with a state that is a little older, as after a power cut, so the
 * snapshot is taken first.
 */
#pragma once

#include "daemon/store/journal.h"

struct backup;

/* Borrows both. Returns 0 or a negative errno. */
int backup_new(struct core *core, const struct journal *journal, struct backup **ret);
void backup_free(struct backup *backup); /* Accepts NULL. The history must have stopped. */

/* Takes over fd, a file with no name. If it is -1, `why` has the cause. */
typedef void backup_done(void *context, int fd, const char *why);

/* Returns 0 if the event loop will call done(); -EBUSY if another is being made; or another
 * negative errno. */
int backup_start(struct backup *backup, backup_done *done, void *context);
void backup_cancel(struct backup *backup); /* done() is then not called. */
