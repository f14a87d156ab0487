/*
 * daemon/source/readings.h: gives one client its counters' figures, for statd_read().
 *
 * A counter that the client has asked about is published each harvest. So that the first call has
 * an answer too, the series of a small process are "eager": such counters are published while their
 * figures move. A reading costs as much as harvesting thirty cells, so the daemon has only so many.
 * A series stays eager, across restarts too, since a figure that was no longer renewed would pass
 * for a current one.
 */
#pragma once

#include "daemon/store/journal.h"

#define READINGS_EAGER 256 /* In one process. */
#define READINGS_EAGER_IN_ALL 512

struct readings {
	struct shm_reader *reader;
	struct segment_record *record;
	uint32_t highest; /* Of the indexes announced. */
	/* By index, less 1. A handle of 0 is no counter. */
	struct eager_counter {
		uint32_t handle;
		uint32_t moving_until; /* In whole seconds; 0 once it is at rest. */
	} * first;
	uint32_t n_first;
	bool any_moving;
	struct table wanted;
};

/* Borrows both. */
void readings_init(struct readings *readings, struct shm_reader *reader,
		   struct segment_record *record);
void readings_done(struct readings *readings);

void readings_series(struct readings *readings, const struct shm_series *series, uint64_t now);
void readings_batch(struct readings *readings, const struct batch *batch, uint64_t now);
void readings_refresh(struct readings *readings, uint64_t now); /* Any figure may have changed. */
/* After the model has settled. *all_eager follows the sum of all clients' eager series. */
void readings_publish(struct readings *readings, struct journal *journal, size_t *all_eager,
		      uint64_t now);
