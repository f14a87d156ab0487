/*
 * daemon/store/store.h: the copy of the state that survives a reboot: a SQLite database that
 * holds a snapshot and the start of the journal after it. Any one thread at a time.
 */
#pragma once

#include "daemon/core/file.h"
#include "daemon/source/lock.h"

#define STORE_FILE "statd.db"
#define STORE_WHY_SIZE 256

struct store {
	const char *dir;
	struct lock lock;
	char why[STORE_WHY_SIZE];    /* The cause of the last failure, or of the damage. */
	char aside[FILE_ASIDE_SIZE]; /* Unless empty, the last call moved a damaged store there. */
};

struct checkpoint {
	uint64_t token; /* Of the snapshot. */
	int snapshot_fd;
	uint64_t snapshot_size;
	int journal_fd;
	uint64_t journal_size; /* May be 0. */
};

/* These make the directory and lock it. They return 0 or a negative errno: -EBUSY if another daemon
 * has it, and -EPROTONOSUPPORT, with nothing touched, if the store is of a later version. */

/* -ENOENT if there is no store, or it was damaged and has been set aside; -EROFS if there is none
 * and none can be made. */
int store_read(struct store *store, struct contents *ret_snapshot, struct contents *ret_journal);
/* All or nothing, and on the disk when it returns. Writes only what the store lacks. */
int store_write(struct store *store, const struct checkpoint *checkpoint);
/* For a store whose bytes are as they were written, but make no sense. */
int store_set_aside(struct store *store);
