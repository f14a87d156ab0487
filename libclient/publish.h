/* libclient/publish.h: keeps the segment's descriptors and gates in step with the registry. */
#pragma once

#include "libclient/registry.h"

/* Describes a series that is about to be held. Returns 0, -ENOSPC or -ENOMEM. */
int publish_one(struct process *process, const struct entry *entry, uint32_t handle);
/* Describes every series, in a new segment. Returns 0, or -1 with the error set. */
int publish_all(struct process *process);
/* Applies the daemon's rules afresh, after the app's name has changed. */
void publish_gates_again(struct process *process);

/* Says that a series has lost its last holder, or has one again. */
void publish_life(uint32_t handle, bool held);
/* Says that a series, now released, was never handed out, so the daemon need not learn of it. */
void publish_withdraw(uint32_t handle);
/* Whether the daemon is done with a series that nobody holds. */
bool publish_is_finished(struct process *process, uint32_t handle);

/* NULL if the segment does not describe it. */
struct shm_descriptor *publish_descriptor(const struct process *process, uint32_t handle);
/* Has the daemon read its descriptor again. */
void publish_changed(struct process *process, uint32_t handle);
