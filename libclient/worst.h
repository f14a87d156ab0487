/* libclient/worst.h: describes a thread's largest sample of a series since the daemon last looked.
 */
#pragma once

#include "libclient/cell.h"
#include "shm/laps.h"

/*
 * Call it before the sample is written, unless that is below the cell's bar. For a sampler,
 * `span` has only its series, end and tag. `flags` is 0 or SHM_CANDIDATE_PAST.
 */
void worst_offer(struct writer *writer, struct shm_sampler *cell, uint64_t value,
		 const struct shm_span *span, uint16_t flags);
/* Makes the room that that needs. */
bool worst_prepare(struct writer *writer, struct shm_sampler *cell);
