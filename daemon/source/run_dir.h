/* daemon/source/run_dir.h: the daemon's directory, and its claim to it. */
#pragma once

#include "daemon/store/lock.h"
#include "proto/dir.h"

struct run_dir {
	const struct shm_dir *dir;
	bool has_journal;
	int journal_fd; /* JOURNAL_DIR. It keeps its number if that is made again. */
	/* Anyone can test the outer lock, and so be in its way. The inner one is ours alone. */
	struct lock outer, inner;
	char why[sizeof(struct shm_dir) + 256];
};

void run_dir_init(struct run_dir *run_dir, const struct shm_dir *dir, bool has_journal);
void run_dir_done(struct run_dir *run_dir);

/* Makes what is missing and takes the locks. Returns 0, or a negative errno with the cause in why:
 * -EBUSY, with nothing touched, if another daemon is there. */
int run_dir_take(struct run_dir *run_dir);
bool run_dir_is_held(const struct run_dir *run_dir); /* The locks are where others would look. */
bool run_dir_is_in_memory(int fd);
