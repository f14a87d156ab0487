/* daemon/run.h: joins the modules into a daemon, and runs it. Only this knows them all. */
#pragma once

#include "daemon/core/options.h"

/* Runs until a signal, or options->exit_fd, ends it. Returns the exit status. */
int daemon_run(const struct options *options);
