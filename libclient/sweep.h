/* libclient/sweep.h: keeps the number of dead segments bounded while no daemon runs. */
#pragma once

#include "libclient/process.h"

/* Async-signal-safe. `clients` is the directory. */
void sweep_dead_files(struct client_process *process, int clients);
