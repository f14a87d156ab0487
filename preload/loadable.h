/* preload/loadable.h: whether the preload library can be loaded into a program. statctl uses it
 * too. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define PRELOAD_LIBRARY "libstatd-preload.so"

enum loadable {
	LOADABLE,
	/* The loader, if there is one, ignores LD_PRELOAD. */
	UNLOADABLE_STATIC,
	UNLOADABLE_SETUID,
	UNLOADABLE_SETGID,
	UNLOADABLE_CAPABILITIES,
	/* The loader complains, or refuses to start the program. */
	UNLOADABLE_ARCHITECTURE,
	UNLOADABLE_MUSL,
};

/* With `search`, the program is looked up in $PATH as execvp() would. If it is not LOADABLE, `path`
 * is the file at fault, which may be a script's interpreter. A program that cannot be found or read
 * passes. It does not call malloc(). */
enum loadable loadable_check(const char *program, bool search, char path[PATH_MAX],
			     bool *ret_is_interpreter);
