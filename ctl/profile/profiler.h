/* ctl/profile/profiler.h: --profile, which adds the kernel's switches and stacks to the worst
 * samples. */
#pragma once

#include <sys/types.h>

#define PROFILE_HELP "Add time preempted, time blocked and stacks to the worst phases"

struct profiler;

/*
 * Starts a thread that profiles `pid` for the daemon in `dir`; or with a pid of 0, the programs
 * that the calling thread goes on to start. If the kernel refuses, it says what to change and
 * returns NULL.
 */
struct profiler *profiler_start(const char *dir, pid_t pid);
/* Gives the daemon the rest, and frees it. Accepts NULL. */
void profiler_finish(struct profiler *profiler);
