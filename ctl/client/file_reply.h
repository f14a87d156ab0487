/* ctl/client/file_reply.h: the MMU of a file of pauses, as the daemon would give it. */
#pragma once

#include "runtimes/pausefile.h"

struct pausefile_query {
	const char *path;
	const uint64_t *windows; /* In ns, ascending. With none, the usual seven. */
	size_t n_windows;
	bool curve; /* In place of those: a curve up to the length of the file. */
	bool pause_list;
};

/* A new `mmu` reply of one row, whose app is the file's name, with the horizon `total`. */
json_t *pausefile_reply(const struct pausefile *file, const struct pausefile_query *query);
