/* ctl/client/pause_file.h: reads a file of pauses for a user, who sees progress and may stop it. */
#pragma once

#include "runtimes/runs.h"

/* "-" is standard input. The file may be compressed, or an archive of files. After Ctrl-C, the runs
 * have what was read so far. Returns 0, or explains and returns the exit status. */
int pause_file_read(struct pause_runs *runs, const char *path);
/* What messages call it. */
const char *pause_file_name(const char *path);
