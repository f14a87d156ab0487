#include "preload/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

/* The linker brackets a section with these. */
extern struct next __start_preload_next[] __attribute__((visibility("hidden")));
extern struct next __stop_preload_next[] __attribute__((visibility("hidden")));

void *next_look_up(struct next *next)
{
	/* Before glibc 2.34, dlsym() calls calloc(), and does without if that fails. */
	static _Thread_local struct next *volatile pending;
	struct next *outer = pending;
	int saved_errno = errno;
	void *function;

	if (outer == next)
		return NULL;
	pending = next;
	function = dlsym(RTLD_NEXT, next->name);
	if (!function)
		(void)dlerror();
	pending = outer;
	atomic_store_explicit(&next->function, function, memory_order_relaxed);
	errno = saved_errno;
	return function;
}

void next_look_up_all(void)
{
	for (struct next *next = __start_preload_next; next < __stop_preload_next; next++)
		(void)next_function(next);
}
