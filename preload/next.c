/* preload/next.c: finds the function that each wrapper hides. */
#include "preload/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

/* The linker brackets a section with these. */
extern struct next __start_preload_next[] __attribute__((visibility("hidden")));
extern struct next __stop_preload_next[] __attribute__((visibility("hidden")));

/* Stands for a function that this libc lacks. A program that probes for one finds our wrapper, and
 * then gets the error that it would get from an old kernel. */
static long not_implemented(void)
{
	errno = ENOSYS;
	return -1;
}

static bool in_same_library(void *one, void *other)
{
	Dl_info a, b;

	return dladdr(one, &a) && dladdr(other, &b) && a.dli_fbase == b.dli_fbase;
}

/*
 * Before glibc 2.36, dlsym(RTLD_NEXT) gives a function's oldest version, which may take other
 * types. dlvsym() alone will not do either: it passes over a library that replaces the function
 * without naming a version, as jemalloc replaces malloc().
 */
static void *find(const struct next *next)
{
	void *first = dlsym(RTLD_NEXT, next->name);
	void *exact = dlvsym(RTLD_NEXT, next->name, next->version);

	if (!exact) {
		(void)dlerror();
		return first ? first : (void *)not_implemented;
	}
	return !first || first == exact || in_same_library(first, exact) ? exact : first;
}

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
	function = find(next);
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
