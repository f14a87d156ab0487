/*
 * ctl/cli/progress.h: one line on stderr that shows how far a wait has come.
 *
 * It is drawn only on a terminal, in the foreground, after the first 200 ms and at most ten times a
 * second, so it may be updated often. Start with { 0 }.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	int64_t next_ns;
	bool drawn;
};

/* `fraction` is from 0 to 1, or negative if the end is unknown. Adds that Ctrl-C stops the wait. */
void progress_show(struct progress *progress, double fraction, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Erases the line. Call it at the end, and before printing anything else on the terminal. */
void progress_clear(struct progress *progress);
