/* daemon/modules.h: takes every module through the steps of struct module. */
#pragma once

#include "daemon/daemon.h"

/* Creates and starts them. On failure, which is logged, call modules_stop() all the same. */
int modules_start(struct daemon *daemon);
void modules_reload(struct daemon *daemon);
/* Stops those that have started, and destroys those that were created. */
void modules_stop(struct daemon *daemon);
