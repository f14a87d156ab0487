/* libclient/state.h: begins and ends the time that a thread's states cover in a slot. */
#pragma once

#include "libclient/writer.h"

/* Puts the slot in the state that this thread is in, from `now`. That counts as no entry. */
void state_open(struct writer *writer, uint64_t now);
/* When the thread entered the state that it is in, and which that is. 0 if it uses no states. */
uint64_t state_since(struct writer *writer, uint32_t *series);
/* Ends its last stay, and returns when: at `now`, or as it began if that is later. */
uint64_t state_close(struct writer *writer, uint64_t now);
