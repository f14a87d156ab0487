/* runtimes/own_segment.h: tells whether a process is itself a client of a daemon. */
#pragma once

#include "runtimes/target.h"

struct own_segment_search {
	const char *dir;    /* The daemon's. */
	const char *app;    /* Only a client of this name counts; with NULL, any. */
	int64_t settled_ns; /* Segments from before this time have been looked at. Starts at 0. */
};

/* Whether the process has a segment there, as our user. It is cheap to ask again and again. */
bool own_segment_find(struct own_segment_search *search, const struct target *target);
