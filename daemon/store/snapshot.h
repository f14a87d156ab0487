/*
 * daemon/store/snapshot.h: the whole state at one instant, as one file.
 *
 * The file is a head, then a section for each part: its number and its size in 64 bits each, and
 * what its save() wrote. Numbers in heads are little-endian.
 */
#pragma once

#include "daemon/core/codec.h"
#include "daemon/core/file.h"

#include <sys/types.h>

#define SNAPSHOT_MAGIC "statdsnp"

/* These numbers are stored. Parts are loaded in this order. */
enum part_id {
	PART_SEGMENTS,
	PART_MODEL,
	PART_TRACE,
	PART_DROPS,
	PARTS
};

/* One module's share of the state that outlives the daemon. */
struct saved_part {
	/* May run in a forked child: change nothing, and use no lock, descriptor or log. */
	void (*save)(void *context, struct buffer *out);
	/* Replaces the whole state. With `in` NULL, empties it: a load has failed. Returns 0 or a
	 * negative errno. */
	int (*load)(void *context, struct decoder *in);
	/* Does again a command from the journal, after a load. May be NULL. */
	void (*replay)(void *context, uint64_t time, struct decoder *command);
	void *context;
};

struct snapshot_id {
	uint64_t lineage;    /* Random; shared by all that descend from one empty state. */
	uint64_t generation; /* Orders those of one lineage. */
	uint64_t token;	     /* Random; the journal that follows it has the same. */
};

uint64_t snapshot_new_token(void); /* Or lineage. Never 0. */

/* Adds a whole snapshot to an empty buffer, with each part that has a save(). */
void snapshot_build(struct buffer *file, const struct snapshot_id *id,
		    const struct saved_part parts[PARTS]);
/* The same, to an empty file. Returns 0 or a negative errno. */
int snapshot_write(int fd, const struct snapshot_id *id, const struct saved_part parts[PARTS]);

/* Checks the whole file. Returns 0, -EBADMSG, or -EPROTONOSUPPORT for a later version. */
int snapshot_check(const struct buffer *file, struct snapshot_id *ret);
/* Loads the parts from a checked file. Returns 0, or a negative errno with all of them empty. */
int snapshot_load(const struct buffer *file, const struct saved_part parts[PARTS]);
/* Takes the next section from `sections`, which fails if there is none. */
struct decoder snapshot_next_section(struct decoder *sections, enum part_id *ret_id);

/* snapshot_write() in a child, which sees the state as it is now while the daemon goes on. */
struct snapshot_child {
	pid_t pid;
	int fd; /* Readable once it has exited. */
};

int snapshot_fork(int fd, const struct snapshot_id *id, const struct saved_part parts[PARTS],
		  struct snapshot_child *ret);
/* Waits for the child, or first kills it. Returns what snapshot_write() did, or -ECANCELED. */
int snapshot_reap(struct snapshot_child *child, bool kill_it);
