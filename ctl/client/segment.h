/* ctl/client/segment.h: what a segment holds, read with no daemon and without changing it. */
#pragma once

#include "shm/reader.h"

#include <jansson.h>

/*
 * Gives a new object: "app", "pid", "alive", "started" and "ended" (CLOCK_MONOTONIC ns, or null),
 * "dropped", "open_pauses" (a list of name and start), and "rows" and "states" as `get` by process
 * and `states` by thread have them, over "total". The figures are of the writes that no daemon has
 * taken.
 *
 * Returns 0, or a negative errno with the cause in why.
 */
int segment_read(int fd, json_t **ret, char why[SHM_WHY_SIZE]);
