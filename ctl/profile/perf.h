/* ctl/profile/perf.h: has the kernel report a process's switches and stack samples, and reads them.
 */
#pragma once

#include "ctl/profile/stacks.h"
#include "ctl/profile/timeline.h"

struct perf;

/*
 * Watches every thread of `pid`, and the threads and processes that they start. With a pid of 0, it
 * watches the programs that this thread goes on to start. Returns 0, or -1 with the cause and the
 * remedy in *ret_why, which is to be freed.
 */
int perf_open(pid_t pid, struct perf **ret, char **ret_why);
void perf_close(struct perf *perf); /* Accepts NULL. */
/* Can be read when the kernel's buffers are filling. */
int perf_fd(const struct perf *perf);
void perf_read(struct perf *perf, struct timeline *timeline, struct stacks *stacks);
