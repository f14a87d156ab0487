/* libclient/series.h: what the rest of the library needs from the _new functions. */
#pragma once

#include <stdint.h>

/* The handle for a thread's type or group. 0 for NULL or "", and on failure. */
uint32_t series_tag(const char *name);
/* Sets the error for a handle that is of no use. Returns -1. */
int series_refuse(const char *function);
