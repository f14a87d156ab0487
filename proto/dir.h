/* proto/dir.h: where clients, the daemon and statctl meet. Async-signal-safe. */
#pragma once

#include <limits.h>

#define SHM_SYSTEM_DIR "/run/statd"
#define SHM_USER_DIR_PREFIX "/dev/shm/statd-" /* And the UID. */

/* Inside the directory. */
#define SHM_CLIENTS "clients"
#define SHM_SOCKET "statd.sock"
#define SHM_LOCK "statd.lock" /* A running daemon holds an OFD write lock on it. */
#define SHM_RULES "rules"

/* In clients/, a segment is made under this prefix and renamed once it is whole. Such a file that
 * is not alive, and some seconds old, was left by a client that was killed. */
#define SHM_UNFINISHED_PREFIX ".new-"

enum shm_dir_source {
	SHM_DIR_GIVEN,
	SHM_DIR_SYSTEM,
	SHM_DIR_USER
};

struct shm_dir {
	enum shm_dir_source source;
	char path[PATH_MAX / 4];
};

/*
 * Picks `given` if it is neither NULL nor empty, else $STATD_DIR, else the system's directory if
 * the service is installed (it has clients/ and only root, or an owner that root chose, can write
 * to it), else the user's. Returns 0 or -ENAMETOOLONG.
 */
int shm_dir_find(const char *given, struct shm_dir *ret);

/* Checks that a user's directory is theirs, closed to others and no symlink; any other passes.
 * Returns 0, or a negative errno: -ENOENT if it is not there, -EPERM if it is refused. */
int shm_dir_check(const struct shm_dir *dir);

/* Makes the directory, its parents and clients/ where they are missing, with that check. Returns a
 * descriptor of clients/, or a negative errno. */
int shm_dir_open_clients(const struct shm_dir *dir);
