/* daemon/history/maintain.h: keeps the file compact, and within its ages and its size. */
#pragma once

#include "daemon/history/compact.h"

/* Does a little of what is due. Returns 1 if there may be more, 0, or a negative errno. */
int maintain_step(struct database *database, const struct history_limits *limits,
		  struct compaction *compaction);

/* How much of the past the file holds of one user. */
struct history_reach {
	uid_t uid;
	int64_t since[RESOLUTIONS];
	int64_t bytes;
};

/* Fills `reaches` with one for each user. */
void maintain_measure(struct database *database, struct buffer *reaches);
