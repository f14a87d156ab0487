/*
 * daemon/history/compact.h: compresses a user's new bundles of one resolution into one, and adds
 * them up for the next. It goes a slice at a time, and nothing shows until the last.
 */
#pragma once

#include "daemon/history/database.h"

#define COMPACT_BUNDLES_MAX 64

/* All zero is none. */
struct compaction {
	size_t n_inputs;
	int64_t inputs[COMPACT_BUNDLES_MAX];
	uid_t uid;
	enum resolution resolution;
	int64_t written;
	int64_t last_series; /* That has been done. */
	struct bundle compact, coarser;
};

/* Each returns 0 or a negative errno. It is over, finished or not, once n_inputs is 0. */
int compaction_begin(struct database *database, uid_t uid, enum resolution resolution,
		     struct compaction *ret);
int compaction_step(struct database *database, struct compaction *compaction);
