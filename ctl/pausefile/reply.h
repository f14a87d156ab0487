/* ctl/pausefile/reply.h: the MMU of a file of pauses, as the daemon would give it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define PAUSEFILE_WHY_SIZE 512

struct pausefile_query {
	const char *path;	 /* CSV or a HotSpot log; "-" is standard input. */
	const uint64_t *windows; /* In ns, ascending. With none, the usual seven. */
	size_t n_windows;
	bool pause_list;
	/* Optional. `size` is 0 if unknown. False ends the reading, for the result so far. */
	bool (*progress)(void *context, uint64_t done, uint64_t size);
	void *context;
};

/* An `mmu` reply of one row, whose app is the file's name, with the horizon `total`. Its
 * `warnings` lists what was skipped. Returns 0, or a negative errno with the cause in why. */
int pausefile_reply(const struct pausefile_query *query, json_t **ret,
		    char why[PAUSEFILE_WHY_SIZE]);
