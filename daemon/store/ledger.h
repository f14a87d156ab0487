/*
 * daemon/store/ledger.h: the one way to change what is saved.
 *
 * Each call makes a record, commits it to the journal, and carries it out with the code that
 * replays it after a restart. So the state is always a snapshot plus the journal's records.
 */
#pragma once

#include "daemon/model/model.h"
#include "daemon/source/harvest.h"
#include "daemon/store/journal.h"
#include "daemon/store/segment_record.h"

/* Counts of files. A new daemon looks at every file again, so they are not saved. */
#define CAUSE_BAD_FILE "bad_files"
#define CAUSE_PROCESSES "processes"
/* Writes to a series that had been released and replaced. */
#define CAUSE_STRAY "stray"

/* These numbers are stored. A new kind of record needs a new version of the journal. */
enum record_type {
	RECORD_TICK = 1,
	RECORD_SETTLE,
	RECORD_CLIENT,
	RECORD_SERIES,
	RECORD_BATCH,
	RECORD_DROPS,
	RECORD_STRAY,
	RECORD_SWITCH,
	RECORD_KERNEL,
	RECORD_EAGER,
	RECORD_END,
	RECORD_COMMAND,
	RECORD_LATE,
	RECORD_TYPES
};

/* What CLOCK_MONOTONIC counts from. */
struct clock_origin {
	uint64_t boot;
	int64_t offset; /* The time namespace's. */
};

struct ledger {
	struct model *model;
	struct drops *drops;
	struct accounts accounts;
	struct harvest_part parts[HARVEST_PARTS];
	struct clock_origin origin;

	/* Owned. Once a record finds no room this is NULL, with the cause in `error`, and calls are
	 * only carried out: a kill would lose them, but count nothing twice. */
	struct journal *journal;
	int error;

	struct encoder record;
};

/* The ledger must stay where it is. Returns 0 or -ENOMEM. */
int ledger_init(struct ledger *ledger, struct model *model, struct drops *drops);
void ledger_done(struct ledger *ledger);
void ledger_use_journal(struct ledger *ledger, struct journal *journal); /* May be NULL. */

void ledger_tick(struct ledger *ledger, uint64_t time, uint64_t wall);
void ledger_settle(struct ledger *ledger);
/* The id and uid are taken from the account. */
void ledger_client(struct ledger *ledger, const struct account *account,
		   const struct model_client *client);
void ledger_series(struct ledger *ledger, const struct account *account,
		   const struct shm_series *series);
void ledger_batch(struct ledger *ledger, struct account *account, const struct batch *batch);
/* Counts what the client has dropped beyond what the account knows of. */
void ledger_drops(struct ledger *ledger, const struct account *account,
		  const uint64_t drops[SHM_DROPS]);
void ledger_stray(struct ledger *ledger, const struct account *account, uint64_t count);
void ledger_switch(struct ledger *ledger, const struct account *account, uint32_t handle,
		   bool enabled);
void ledger_kernel(struct ledger *ledger, const struct account *account, uint64_t serial,
		   const struct model_kernel *kernel);
void ledger_eager(struct ledger *ledger, const struct account *account, uint32_t count);
void ledger_late(struct ledger *ledger, const struct account *account);
void ledger_end(struct ledger *ledger, const struct account *account, uint64_t time, bool finished);
/* The one call that is not carried out here: its caller does that. */
void ledger_command(struct ledger *ledger, enum harvest_part_id id, uint64_t time,
		    const struct encoder *command);

/* Carries out a record. Returns 0 or a negative errno. */
int ledger_replay(struct ledger *ledger, struct decoder *record);
/* Call it once all is loaded and replayed. Returns whether that was from another boot. */
bool ledger_resume(struct ledger *ledger, uint64_t now);
/* Fills in the parts that the harvest keeps itself. */
void ledger_add_parts(struct ledger *ledger);
