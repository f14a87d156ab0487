/*
 * daemon/store/store.h: the SQLite database that survives a reboot. It holds one checkpoint: a
 * snapshot, and the start of the journal that follows it. Any one thread at a time.
 */
#pragma once

#include "daemon/store/lock.h"

#define STORE_FILE "statd.db"

struct store {
	const char *dir;
	struct lock lock;
	char why[256];		     /* The cause of the last failure, or of the damage. */
	char aside[FILE_ASIDE_SIZE]; /* Unless empty, the last call moved a damaged store there. */
	bool is_final;		     /* No daemon has run since what store_read() gave was saved. */
};

struct checkpoint {
	uint64_t token; /* Of the snapshot. */
	int snapshot_fd;
	uint64_t snapshot_size;
	int journal_fd;
	uint64_t journal_size; /* May be 0. */
	bool is_final;	       /* The daemon stops after it. */
};

/* These make the directory and lock it. They return 0 or a negative errno: -EBUSY if another daemon
 * has it, and -EPROTONOSUPPORT, with nothing touched, if the store is of a later version. */

/* Fills two empty buffers, whose own checksums are left to the caller. -ENOENT if there is no
 * store, or it was damaged and has been set aside; -EROFS if there is none and none can be made. */
int store_read(struct store *store, struct buffer *snapshot, struct buffer *journal);
/* Call it before anything is harvested: from then on, the store lacks what the daemon has read. */
int store_resume(struct store *store);
/* All or nothing, and on the disk when this returns. Writes only what the store lacks. */
int store_write(struct store *store, const struct checkpoint *checkpoint);
/* Makes a store of the database `name` in the directory, which it does not lock. */
int store_add_to(struct store *store, const char *name, const struct checkpoint *checkpoint);
/* For a store whose snapshot or journal has turned out to be damaged. */
int store_set_aside(struct store *store);
