/* ctl/run/preload.c: finds the preload library, and refuses a program that cannot load it. */
#include "ctl/run/preload.h"

#include "preload/loadable.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* make gives both. */
#ifndef PRELOAD_DIR
#define PRELOAD_DIR "/usr/lib/statd"
#define PRELOAD_FROM_BINDIR "../lib/statd"
#endif

__attribute__((format(printf, 4, 5))) static int refuse(int error, char *message, size_t size,
							const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message, size, format, args);
	va_end(args);
	return -error;
}

static int check_program(const char *program, char *message, size_t size)
{
	static const char *const reasons[] = {
		[UNLOADABLE_SETUID] =
			"is setuid, so the dynamic loader will not preload into it; run it as its "
			"owner, or run a copy",
		[UNLOADABLE_SETGID] =
			"is setgid, so the dynamic loader will not preload into it; run it with "
			"its group, or run a copy",
		[UNLOADABLE_CAPABILITIES] =
			"has file capabilities, so the dynamic loader will not preload into it; "
			"run it as root, or run a copy",
		[UNLOADABLE_MUSL] = "is built for musl, and the preload library needs glibc",
		[UNLOADABLE_ARCHITECTURE] =
			"is built for another architecture than the preload library",
		[UNLOADABLE_STATIC] =
			"is statically linked, so no library can be preloaded into it; use a "
			"dynamically linked build, or link it with libstatclient",
	};
	char path[PATH_MAX];
	bool is_interpreter;
	enum loadable fault = loadable_check(program, true, path, &is_interpreter);

	if (fault == LOADABLE)
		return 0;
	if (is_interpreter)
		return refuse(ENOEXEC, message, size, "%s, which runs %s, %s", path, program,
			      reasons[fault]);
	return refuse(ENOEXEC, message, size, "%s %s", path, reasons[fault]);
}

/* Beside statctl first, so that a build tree or a moved prefix uses its own library. */
static bool find_library(char library[PATH_MAX])
{
	static const char *const places[] = { "../preload/.libs", PRELOAD_FROM_BINDIR };
	char self[PATH_MAX] = "", path[2 * PATH_MAX];
	char *slash =
		readlink("/proc/self/exe", self, PATH_MAX - 1) > 0 ? strrchr(self, '/') : NULL;

	for (size_t i = 0; slash && i < sizeof(places) / sizeof(places[0]); i++) {
		(void)snprintf(path, sizeof(path), "%.*s/%s/" PRELOAD_LIBRARY, (int)(slash - self),
			       self, places[i]);
		if (realpath(path, library))
			return true;
	}
	return realpath(PRELOAD_DIR "/" PRELOAD_LIBRARY, library) != NULL;
}

int preload_prepare(const char *program, char **ret, char *message, size_t message_size)
{
	const char *given = getenv("STATD_PRELOAD"), *others = getenv("LD_PRELOAD");
	char library[PATH_MAX], *value;
	int r = check_program(program, message, message_size);

	if (r < 0)
		return r;
	if (given && *given) {
		if (!realpath(given, library))
			return refuse(errno, message, message_size,
				      "cannot find %s, which STATD_PRELOAD names: %m", given);
	} else if (!find_library(library)) {
		return refuse(ENOENT, message, message_size,
			      "cannot find " PRELOAD_DIR "/" PRELOAD_LIBRARY
			      "; install it, or give its path in STATD_PRELOAD");
	}
	if (strpbrk(library, " :"))
		return refuse(EINVAL, message, message_size,
			      "LD_PRELOAD cannot hold the space or colon in %s; copy the library "
			      "elsewhere, and give that path in STATD_PRELOAD",
			      library);

	/* Ours goes first, so that it sees the calls to an allocator that is preloaded too. */
	if (asprintf(&value, "%s%s%s", library, others && *others ? ":" : "",
		     others ? others : "") < 0)
		return refuse(ENOMEM, message, message_size, "out of memory");
	*ret = value;
	return 0;
}
