/* runtimes/erlang.h: records an Erlang node's microstates, by thread. */
#pragma once

#include "runtimes/target.h"

struct erlang;

bool erlang_is_emulator(const struct target *target);

/* These return 0, or as target_fail(). */

/* Borrows the target, which must be the node of this name. */
int erlang_start(struct target *target, const char *name, struct erlang **ret);
/* Records what has passed since the last call. */
int erlang_record(struct erlang *erlang);
/* Records the rest, leaves the node's accounting as it was found, and frees it. Accepts NULL. */
int erlang_stop(struct erlang *erlang);
