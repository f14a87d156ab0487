/* daemon/core/systemd.c: talks to the service manager. */
#include <config.h>

#include "daemon/core/systemd.h"

#ifdef HAVE_SYSTEMD

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

bool systemd_is_listening(void)
{
	return getenv("NOTIFY_SOCKET") != NULL;
}

void systemd_tell(int fd, const char *format, ...)
{
	char message[256];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	(void)sd_pid_notify_with_fds(0, 0, message, &fd, fd >= 0 ? 1 : 0);
}

uint64_t systemd_watchdog(void)
{
	uint64_t us;

	return sd_watchdog_enabled(0, &us) > 0 ? us * 1000 : 0;
}

void systemd_each_passed_fd(void (*take)(void *context, int fd, const char *name), void *context)
{
	char **names = NULL;
	int n = sd_listen_fds_with_names(1, &names);

	for (int i = 0; i < n; i++) {
		take(context, SD_LISTEN_FDS_START + i, names[i]);
		free(names[i]);
	}
	free(names);
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool systemd_is_listening(void)
{
	return false;
}

void systemd_tell(int fd, const char *format, ...)
{
}

uint64_t systemd_watchdog(void)
{
	return 0;
}

void systemd_each_passed_fd(void (*take)(void *context, int fd, const char *name), void *context)
{
}

#endif
