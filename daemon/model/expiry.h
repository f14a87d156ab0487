/* daemon/model/expiry.h: frees the rows of what has ended, and the series that nobody holds. */
#pragma once

#include "daemon/model/structures.h"

/* Queues it, or moves it in the queue. */
void expiry_set(struct tree *queue, struct expiry *expiry, uint64_t since);
void expiry_cancel(struct tree *queue, struct expiry *expiry); /* Harmless if it is not queued. */

/* Queues a series among the expired that its user keeps, and takes one out of either queue. */
void expiry_keep(struct series *series, uint64_t since);
void expiry_cancel_series(struct series *series);

/* Frees a bounded part of what is due. */
void expiry_run(struct model *model);
/* Frees the user's longest unheld series, if it has had time to be read. The user must have a
 * process. Returns whether there was one. */
bool expiry_evict(struct model *model, struct user *user);
/* Frees the series that are forgotten and not held: now, or if there are many, over some ticks. */
void expiry_purge(struct model *model);

/* The `since` of those. */
#define EXPIRY_AT_ONCE 0
