/* libclient/state.h: what a thread's end needs from its states. */
#pragma once

#include "libclient/lane.h"

/* With the slot held: ends the stay in the current state, and returns when. */
uint64_t state_close(struct lane *lane);
