/* ctl/client/pause_file.h: reads a file of pauses for a user, who sees progress and may stop it. */
#pragma once

#include "runtimes/pausefile.h"

/* As pausefile_read(). The path "-" is standard input. After Ctrl-C, it has what
 * was read so far. */
int pausefile_load(struct pausefile *file, const char *path);
