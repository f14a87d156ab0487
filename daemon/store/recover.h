/* daemon/store/recover.h: loads the latest state that the journal or the store has. */
#pragma once

#include "daemon/source/run_dir.h"
#include "daemon/store/ledger.h"
#include "daemon/store/snapshot.h"
#include "daemon/store/store.h"

/* In the place's journal directory. A snapshot is written, and its journal begun, under the NEXT
 * names. The snapshot is renamed first. */
#define SNAPSHOT_FILE "snapshot"
#define SNAPSHOT_NEXT "snapshot.next"
#define JOURNAL_FILE "records"
#define JOURNAL_NEXT "records.next"

/* store may be NULL. What is damaged is set aside and named. Returns 1 if a state was loaded and 0
 * if there is none; or it logs why the daemon must not start, and returns a negative errno. */
int recover(struct ledger *ledger, const struct place *place, struct store *store,
	    struct snapshot_mark *ret);

/* Names in `status` what the store's last call has set aside, if anything. */
void recover_report_store(struct drops *drops, const struct store *store);
