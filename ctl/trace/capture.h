/* ctl/trace/capture.h: a trace in the background, for `statctl run`. */
#pragma once

#include "ctl/cli/command.h"

struct capture;

/*
 * Reads the --trace options, and starts a thread, with every signal blocked, that copies the trace
 * of the daemon in `dir`. A client that starts after the return is traced from its first write.
 * Returns 0, with *ret NULL if --trace was not given, or explains and returns the exit status.
 */
int capture_start(const struct invocation *invocation, const char *dir, struct capture **ret);

/* Waits for all that has been written by now, completes the output and frees the capture.
 * Call it before the daemon is stopped. Accepts NULL. Returns 0, or explains and returns
 * the exit status. */
int capture_finish(struct capture *capture);
