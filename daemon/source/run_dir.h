/* daemon/source/run_dir.h: the daemon's directory, and its claim to it. */
#pragma once

#include "daemon/source/lock.h"
#include "proto/dir.h"

#define PLACE_JOURNAL "journal" /* A directory that is closed to all others. */

struct place {
	const struct shm_dir *dir;
	bool has_journal;
	int journal_fd;
	/* Anyone can test the outer lock, and so be in its way. The inner one is ours alone. */
	struct lock outer, inner;
	char why[sizeof(struct shm_dir) + 256];
};

void place_init(struct place *place, const struct shm_dir *dir, bool has_journal);
void place_done(struct place *place);

/* Makes what is missing and takes the locks. Returns 0, or a negative errno with the cause in why:
 * -EBUSY, with nothing touched, if another daemon is there. */
int place_take(struct place *place);
bool place_is_held(const struct place *place); /* The locks are where others would look. */
bool place_is_in_memory(int fd);
