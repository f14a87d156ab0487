/*
 * daemon/core/log.h: one line on stderr, which under systemd is the journal. Any thread. Control
 * characters and bytes that are not UTF-8 are escaped, so clients' text may be passed as it is.
 * errno is kept, and %m works.
 */
#pragma once

#include <stdbool.h>

/* As syslog's priorities. */
enum log_level {
	LOG_LEVEL_ERROR = 3,
	LOG_LEVEL_WARNING = 4,
	LOG_LEVEL_INFO = 6,
	LOG_LEVEL_DEBUG = 7,
};

/* Shows `level` and all that is more severe. At first that is LOG_LEVEL_INFO. */
void log_set_level(enum log_level level);
void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
/* Yields `error`, as in: return log_error(-errno, "cannot open %s: %m", path); */
#define log_error(error, ...) (log_line(LOG_LEVEL_ERROR, __VA_ARGS__), (error))
