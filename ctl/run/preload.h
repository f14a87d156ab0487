/* ctl/run/preload.h: what statctl needs to start a program under the preload library. */
#pragma once

#include <stddef.h>

/*
 * Checks that `program`, looked up in $PATH as execvp() would, can take the library, and finds the
 * library. On success returns 0 and the value to give LD_PRELOAD in the child alone (it keeps what
 * ours holds), which the caller frees. Else returns a negative errno and says why in `message`.
 *
 * A program that cannot be found or read passes: exec has the last word on that.
 */
int preload_prepare(const char *program, char **ret, char *message, size_t message_size);
