/*
 * libclient/publish.h: keeps the segment's descriptors in step with the registry.
 *
 * A series is described when this process declares or writes it. So a forked child pays only for
 * what it uses, and a series that found no room is described once there is some.
 */
#pragma once

#include "libclient/registry.h"

/* The descriptor of a series that is held. NULL if there is no room for one. */
struct shm_descriptor *publish(struct client_process *process, uint64_t id);
/* NULL if the segment does not describe it yet. */
struct shm_descriptor *publish_find(struct client_process *process, uint32_t handle);
/* For a new segment: nothing else would describe a ratio that the parent declared. */
void publish_ratios(struct client_process *process);
/* Applies the daemon's rules afresh, after the app's name has changed. */
void publish_gates_again(struct client_process *process);

/* Has the daemon read its descriptor again. */
void publish_changed(struct client_process *process, uint32_t handle);
/* Says that `merge` or `options` has changed. */
void publish_options(const struct entry *entry);
/* Says that a series has lost its last holder, or has one again. */
void publish_life(uint32_t handle, bool held);
/* Whether the daemon is done with a series that nobody holds. */
bool publish_is_finished(struct client_process *process, uint32_t handle);
