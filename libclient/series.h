/* libclient/series.h: what the rest of the library needs from the _new functions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The handle for a thread's type or group. 0 for NULL or "", and on failure. */
uint32_t series_tag(const char *name);
/* Declares the series that is `base`, which is held, with one more label. The value should be
 * `length` long. Returns its id, or 0 with the error set. */
uint64_t series_derive(uint64_t base, const char *key, const char *value, size_t length);
/* Sets the error for a handle that is of no use. Returns -1. */
int series_refuse(const char *function);
