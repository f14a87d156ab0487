/* daemon/store/recover.h: loads the latest state that the journal's directory or the store has. */
#pragma once

#include "daemon/store/journal.h"
#include "daemon/store/store.h"

/* In JOURNAL_DIR. A snapshot is written, and its journal begun, under the NEXT names. The snapshot
 * is renamed first. */
#define SNAPSHOT_FILE "snapshot"
#define SNAPSHOT_NEXT "snapshot.next"
#define JOURNAL_FILE "records"
#define JOURNAL_NEXT "records.next"

/*
 * dir_fd is JOURNAL_DIR in the directory `dir`. store may be NULL. What is damaged is set aside and
 * named. Returns 1 if a state was loaded and 0 if there is none; or it logs why the daemon must not
 * start, and returns a negative errno.
 */
int recover(struct journal *journal, const char *dir, int dir_fd, struct store *store,
	    struct snapshot_id *ret);

/* Names in `status` what the store's last call has set aside, if anything. */
void recover_report_store(struct drops *drops, const struct store *store);
