/* ctl/trace/capture.h: `statctl trace`, and the same in the background for `statctl run`. */
#pragma once

#include "ctl/cli/command.h"

extern const struct command command_trace;

/* For the list of options of a command that captures. */
/* clang-format off */
#define CAPTURE_OPTIONS \
	{ "trace", 0, "PATTERN", "Trace these events, phases, states and writes; may be repeated" }, \
	{ "trace-output", 0, "PATH", "Write the trace there, not to standard error" }, \
	{ "trace-format", 0, "FORMAT", "json, perfetto or ctf; by default as PATH's ending says" }, \
	{ "trace-where", 0, "EXPR", "Trace only where this holds, such as 'size > 4096'" }
/* clang-format on */

struct capture;

/*
 * Reads CAPTURE_OPTIONS, and starts a thread, with every signal blocked, that copies the trace of
 * the daemon in `dir`. A client that starts after the return is traced from its first write.
 * Returns 0, with *ret NULL if --trace was not given, or explains and returns the exit status.
 */
int capture_start(const struct invocation *invocation, const char *dir, struct capture **ret);

/* Waits for all that has been written by now, completes the output and frees the capture.
 * Call it before the daemon is stopped. Accepts NULL. Returns 0, or explains and returns
 * the exit status. */
int capture_finish(struct capture *capture);
