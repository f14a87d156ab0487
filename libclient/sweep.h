/* libclient/sweep.h: bounds the room that dead segments take while no daemon runs. */
#pragma once

#include "libclient/file.h"

/* `own` is this process's new segment, in the directory to look at. */
void sweep_dead_files(struct client_process *process, const struct file *own);
