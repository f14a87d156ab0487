/*
 * daemon/store/journal.h: the one way to change what is saved.
 *
 * Each call makes a record, commits it to the journal, and carries it out with the code that
 * replays it after a restart. So the state is always a snapshot plus the journal's records.
 */
#pragma once

#include "daemon/model/model.h"
#include "daemon/store/journal_file.h"
#include "daemon/store/segment_record.h"
#include "daemon/store/snapshot.h"

#define JOURNAL_DIR "journal" /* In the daemon's directory, and closed to all others. */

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
	RECORD_OS,
	RECORD_TYPES
};

/* How a process ended. These numbers are stored. */
enum ending {
	ENDING_VANISHED, /* Its segment did not turn up after a restart, but still may. */
	ENDING_PLAIN,	 /* It called exit() or exec(), or its segment is damaged. */
	ENDING_CRASHED,	 /* It was killed, or called _exit(). */
	ENDINGS
};

/* The dead processes whose totals a segment has. All zero for one that a process wrote itself. */
struct folded {
	uint32_t processes, crashed;
};

/* What CLOCK_MONOTONIC counts from. */
struct clock_origin {
	uint64_t boot;
	int64_t offset; /* The time namespace's. */
};

struct journal {
	struct model *model;
	struct drops *drops;
	struct segment_records segments;
	struct saved_part parts[PARTS];
	struct clock_origin origin;
	bool is_harvesting; /* The last tick has not had its last slice. */
	uint64_t wall;	    /* CLOCK_REALTIME ns at the last tick, or 0. */
	/* The last time whose writes were read and then lost, as in a power cut: CLOCK_REALTIME ns,
	 * or 0 where that is not known. */
	uint64_t lost_from, lost_to;

	/* Owned. Once a record finds no room this is NULL, with the cause in `error`, and calls are
	 * only carried out: a kill would lose them, but count nothing twice. */
	struct journal_file *file;
	int error;

	struct buffer record;
};

/* The journal must stay where it is. Returns 0 or -ENOMEM. */
int journal_init(struct journal *journal, struct model *model, struct drops *drops);
void journal_done(struct journal *journal);
/* Closes the file that it had. With NULL, that is marked as lacking what follows. */
void journal_use_file(struct journal *journal, struct journal_file *file);

void journal_tick(struct journal *journal, uint64_t time, uint64_t wall);
/* After each slice of a harvest. is_last: it has read every segment. */
void journal_settle(struct journal *journal, bool is_last);
/* The id and uid are taken from the segment. */
void journal_client(struct journal *journal, const struct segment_record *segment,
		    const struct model_client *client);
void journal_series(struct journal *journal, const struct segment_record *segment,
		    const struct shm_series *series);
void journal_batch(struct journal *journal, const struct segment_record *segment,
		   const struct batch *batch, const struct shm_receipt *receipt);
/* Counts what the client has dropped beyond what the segment knows of. */
void journal_drops(struct journal *journal, const struct segment_record *segment,
		   const uint64_t drops[SHM_DROPS]);
void journal_stray(struct journal *journal, const struct segment_record *segment, uint64_t count);
void journal_switch(struct journal *journal, const struct segment_record *segment, uint32_t handle,
		    bool enabled);
void journal_kernel(struct journal *journal, const struct segment_record *segment, uint64_t serial,
		    const struct model_kernel *kernel);
void journal_eager(struct journal *journal, const struct segment_record *segment, uint32_t count);
/* Keeps the reading, and adds the news, which are since that time, to the os.* series. */
void journal_os(struct journal *journal, const struct segment_record *segment,
		const struct os_reading *reading, const struct os_figures *news, uint64_t since);
void journal_end(struct journal *journal, const struct segment_record *segment, uint64_t time,
		 enum ending ending, struct folded folded);
/* The one call that is not carried out here: its caller does that. */
void journal_command(struct journal *journal, enum part_id id, uint64_t time,
		     const struct buffer *command);

/* Carries out a record. Returns 0 or a negative errno. */
int journal_replay(struct journal *journal, struct decoder *record);
/* Keeps the trailer of the last record that was replayed. Returns 0 or -ENOMEM. */
int journal_replay_trailer(struct journal *journal, struct decoder *record,
			   const struct decoder *trailer);
/* Call it once all is loaded and replayed. Returns whether that was from another boot. */
bool journal_resume(struct journal *journal, uint64_t now);
/* What was loaded may lack the last writes that the daemon before had read. */
void journal_note_loss(struct journal *journal);
/* Fills in the parts of the segments, the model and the drops. */
void journal_add_parts(struct journal *journal);
