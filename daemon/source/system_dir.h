/*
 * daemon/source/system_dir.h: clients/ of the system service, which every user can write to, and
 * only the service can read from.
 *
 * /run is read-only to a client under ProtectSystem=strict, and anyone could take a fixed name in
 * /dev/shm first. So clients is a symlink to /dev/shm/statd.RANDOM: sticky, open to all, and with a
 * default ACL that opens each new file to its maker and the service's user alone.
 */
#pragma once

#include "daemon/core/core.h"

/* With --system, makes it at the start, and again whenever it has been wiped or replaced. */
int system_dir_add(struct core *core, bool is_system);

/* Makes it for the calling user, unless it is sound already. Logs the cause of a failure. */
int system_dir_set_up(void);

/* The same in `dir`, with the target under `shm`. Returns 1 if it was made, 0 if it was sound, or
 * a negative errno: -EPERM if `dir` is not the caller's alone. */
int system_dir_ensure(const char *dir, const char *shm);
