/* daemon/core/log.c: writes escaped lines to stderr. */
#include "daemon/core/log.h"

#include "proto/name.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MESSAGE_SIZE 2048
#define PREFIX_SIZE 32

/* A process has one stderr, so this is the one setting that is not passed around. */
static _Atomic int shown_level = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
	shown_level = (int)level;
}

/* systemd names the stream that it has connected; a child whose stderr goes elsewhere still
 * inherits the variable. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char ours[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	(void)snprintf(ours, sizeof(ours), "%llu:%llu", (unsigned long long)status.st_dev,
		       (unsigned long long)status.st_ino);
	return strcmp(stream, ours) == 0;
}

static size_t write_prefix(char *line, enum log_level level)
{
	if (stderr_is_journal())
		return (size_t)snprintf(line, PREFIX_SIZE, "<%d>", (int)level);
	return (size_t)snprintf(line, PREFIX_SIZE, "statd: %s",
				level == LOG_LEVEL_WARNING ? "warning: " : "");
}

/* C0, DEL and C1: any of them could forge a line or steer a terminal. */
static bool is_control(const unsigned char *c)
{
	return c[0] < 0x20 || c[0] == 0x7f || (c[0] == 0xc2 && c[1] < 0xa0);
}

static size_t write_escaped(char *out, const char *message)
{
	size_t left = strlen(message), size = 0;

	while (left > 0) {
		size_t length = utf8_length(message, left);

		if (length == 0 || is_control((const unsigned char *)message)) {
			size += (size_t)snprintf(out + size, 5, "\\x%02x", (unsigned char)*message);
			length = 1;
		} else {
			memcpy(out + size, message, length);
			size += length;
		}
		message += length;
		left -= length;
	}
	return size;
}

void log_line(enum log_level level, const char *format, ...)
{
	char message[MESSAGE_SIZE], line[PREFIX_SIZE + 4 * MESSAGE_SIZE];
	int saved_errno = errno;
	va_list arguments;
	size_t size;

	if ((int)level > shown_level)
		return;
	va_start(arguments, format);
	(void)vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	size = write_prefix(line, level);
	size += write_escaped(line + size, message);
	line[size++] = '\n';
	/* One write, so that threads' lines do not mix. A failure has nowhere to be told. */
	while (write(STDERR_FILENO, line, size) < 0 && errno == EINTR)
		continue;
	errno = saved_errno;
}
