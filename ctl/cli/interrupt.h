/* ctl/cli/interrupt.h: Ctrl-C as "stop and give the result so far". */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

/* From now on the first SIGINT or SIGTERM is only noted. A second one ends the program. */
void interrupt_catch(void);
/* Cheap enough for an inner loop. */
bool interrupted(void);
/* poll() that cannot miss the signal: it returns -EINTR once for it, even if it came before the
 * call, and then waits as usual. It also returns -EINTR when any other handler has run. Otherwise
 * the number of ready descriptors, or a negative errno. */
int interrupt_poll(struct pollfd *fds, nfds_t n_fds, int timeout_ms);

/* CLOCK_MONOTONIC. */
int64_t monotonic_ns(void);
/* CLOCK_REALTIME, as Unix seconds. */
double wall_seconds(void);
/* The ms to pass to poll() so as to wake at `deadline_ns` or just after; 0 if that is past. */
int ms_until(int64_t deadline_ns);
