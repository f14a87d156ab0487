/* daemon/history/write.h: adds a minute's steps to the file. */
#pragma once

#include "daemon/history/database.h"
#include "daemon/history/pending.h"

/* Whether the file has this minute: one that a replay made again may have been written before. */
bool write_has(struct database *database, const struct pending *minute);
/* All of it, or none. Returns 0 or a negative errno. */
int write_minute(struct database *database, const struct pending *minute);
