/*
 * daemon/store/archive.h: keeps the ledger's journal short and the store recent.
 *
 * It decides when to take a snapshot and when to copy it to the store, and does both off the event
 * loop. Whatever fails is warned of and tried again; the harvest goes on.
 */
#pragma once

#include "daemon/source/run_dir.h"
#include "daemon/store/ledger.h"

struct archive;

/* Loads the saved state into the ledger, and gives it a journal. Borrows all three. Logs the cause
 * of a failure, and returns a negative errno. */
int archive_open(struct core *core, struct ledger *ledger, const struct place *place,
		 struct archive **ret);
void archive_free(struct archive *archive); /* Accepts NULL. */

/* Call it between harvests, with the time that the last one took. */
void archive_step(struct archive *archive, uint64_t now, uint64_t work_ns);
void archive_tend(struct archive *archive);   /* About once a second. */
void archive_moved(struct archive *archive);  /* The place has been taken anew. */
void archive_finish(struct archive *archive); /* Saves for the last time, and waits for that. */

uint64_t archive_checkpoint_age(const struct archive *archive); /* UINT64_MAX if none. */
void archive_status(const struct archive *archive, struct emit *out);
