/* ctl/client/file_reply.h: the MMU of a file of pauses, as the daemon would give it. */
#pragma once

#include "runtimes/runs.h"

#include <jansson.h>

struct file_query {
	const char *path;	 /* Of the first file. */
	json_t *warnings;	 /* A list of text, or NULL. */
	const uint64_t *windows; /* In ns, ascending. With none, the usual seven. */
	size_t n_windows;
	bool curve; /* In place of those: a curve up to the length of the file. */
	bool pause_list;
};

/* A new `mmu` reply of one row, whose app is the file's name, with the horizon `total`. */
json_t *file_reply(const struct pause_runs *file, const struct file_query *query);
