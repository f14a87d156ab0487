/* libclient/sweep.h: caps the dead segments that wait for a daemon. Async-signal-safe. */
#pragma once

#include "libclient/settings.h"

/* If no daemon runs and this user's dead files are at the cap, removes an eighth of them. Returns
 * how many, plus those that the removed ones had in their turn removed. */
uint64_t sweep_dead_files(const struct settings *settings, int clients);
