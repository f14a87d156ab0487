/* ctl/client/saved_replay.h: a connection whose requests are answered from a saved run. */
#pragma once

#include "ctl/client/connection.h"
#include "ctl/client/saved.h"

/*
 * It selects rows as the daemon does, and refuses what the saved rows cannot tell, such as another
 * level. The op "status" gives the run's "dropped", "clients" and "exit_status".
 *
 * `run` counts from 0. The connection borrows `saved`, unless it `owns` it: then it closes and
 * frees it in the end.
 */
struct connection *replay_connect(struct saved *saved, size_t run, bool owns);
