/* daemon/core/systemd.h: all that we use of libsystemd. Built without it, these do nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a service manager waits for messages from this process. */
bool systemd_is_listening(void);
/* Sends it "KEY=value" lines, with a descriptor unless fd is negative. */
void systemd_tell(int fd, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The watchdog's timeout in ns, or 0 if there is none. */
uint64_t systemd_watchdog(void);
/* Gives away each descriptor that it passed to this process. Only the first call finds any. */
void systemd_each_passed_fd(void (*take)(void *context, int fd, const char *name), void *context);
