/* preload/next.h: how a wrapper is exported, and how it reaches the function that it hides. */
#pragma once

#include "preload/versions.h"

#include <stdatomic.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

struct next {
	const char *name;
	const char *version; /* Its default in the libc of the build. No version at all, if that
				lacks it. */
	void *_Atomic function;
};

#define IN_LIST __attribute__((section("preload_next"), used, aligned(sizeof(void *))))
#define VERSION_TEXT(macro) QUOTED(macro)
#define QUOTED(text) #text

/*
 * Starts the definition of wrap_NAME, exported as NAME. The C name differs so that the headers
 * cannot redirect it (large files, fortification) or disagree about its type. Within it, NEXT(NAME)
 * is the hidden function.
 */
#define WRAP(type, name, params)                                                                   \
	static struct next next_##name IN_LIST = { #name, VERSION_TEXT(VERSION_OF_##name), NULL }; \
	EXPORT type wrap_##name params __asm__(#name);                                             \
	type wrap_##name params

#define NEXT(name) ((__typeof__(&wrap_##name))next_function(&next_##name))

/* Returns NULL only if dlsym() itself is the caller. */
void *next_look_up(struct next *next);

static inline void *next_function(struct next *next)
{
	void *function = atomic_load_explicit(&next->function, memory_order_relaxed);

	return __builtin_expect(function != NULL, 1) ? function : next_look_up(next);
}

/* Looks all of them up ahead of their use: dlsym() is not safe in a signal handler, and clears the
 * error that the program may be about to get from dlerror(). */
void next_look_up_all(void);
