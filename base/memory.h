/* base/memory.h: what a program that holds nothing of value does when memory runs out. */
#pragma once

#include <stdbool.h>

/* Returns `allocated`, or if that is NULL says that memory ran out, and exits. Not for the daemon
 * or the library. */
void *must(void *allocated) __attribute__((returns_nonnull));

/* If set, a buffer that cannot grow ends the program as must() does, so none need be checked. */
extern bool memory_failure_is_fatal;
