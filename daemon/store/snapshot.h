/* daemon/store/snapshot.h: the whole state at one instant, as one file. */
#pragma once

#include "daemon/core/file.h"
#include "daemon/source/harvest.h"

struct snapshot_mark {
	uint64_t lineage;    /* Random; shared by all that descend from one empty state. */
	uint64_t generation; /* Orders those of one lineage. */
	uint64_t token;	     /* Of the journal that follows it. */
};

/* Saves each part that has a save() to an empty file. Returns 0 or a negative errno. */
int snapshot_write(int fd, const struct snapshot_mark *mark,
		   const struct harvest_part parts[HARVEST_PARTS]);

/* Checks the whole file. Returns 0, -EBADMSG, or -EPROTONOSUPPORT for a later version. */
int snapshot_check(const struct contents *file, struct snapshot_mark *ret);
/* Loads the parts from a checked file. Returns 0, or a negative errno with all of them empty. */
int snapshot_load(const struct contents *file, const struct harvest_part parts[HARVEST_PARTS]);

/* snapshot_write() in a child, which sees the state as it is now while the daemon goes on. */
struct snapshot_child {
	pid_t pid;
	int fd; /* Readable once it has exited. */
};

int snapshot_fork(int fd, const struct snapshot_mark *mark,
		  const struct harvest_part parts[HARVEST_PARTS], struct snapshot_child *ret);
/* Waits for the child, or first kills it. Returns what snapshot_write() did, or -ECANCELED. */
int snapshot_reap(struct snapshot_child *child, bool kill_it);
