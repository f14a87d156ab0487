/* daemon/model/open_timers.h: the phases that a client's threads have begun and nobody has ended.
 */
#pragma once

#include "daemon/model/structures.h"

/* Replaces those of one thread; with `item` NULL, it has none. */
void open_timers_set(struct model *model, struct client *client, uint64_t serial,
		     const struct batch_open *item);
/* Changes the number of those that no thread tracks. */
void open_timers_add_untracked(struct model *model, struct client *client, uint32_t handle,
			       int64_t change);
void open_timers_free(struct client *client);

/* All zero is none. */
struct open_sum {
	uint64_t count;
	uint64_t oldest; /* Its start. */
	bool lacks_ages;
	bool lacks_count; /* Some may be of these threads or of others. */
};

/* Adds those of a phase's cell. */
void open_timers_sum(const struct model *model, const struct cell *cell, struct open_sum *sum);

void open_timers_save(const struct client *client, struct buffer *out);
void open_timers_load(struct client *client, struct decoder *in);
