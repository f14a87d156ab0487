/*
 * daemon/store/lock.h: a write lock on a file, which keeps a second daemon out.
 *
 * It is a POSIX lock, which no child inherits: it ends with the daemon, even while a child is still
 * writing a snapshot. Closing any descriptor of the file would end it too, so open it nowhere else.
 */
#pragma once

#include "daemon/core/file.h"

/* All zero is not held. */
struct lock {
	bool is_held;
	int fd;
	struct file_id file;
};

/* Makes the file if need be; does nothing if it holds that very file. Returns 0 or a negative
 * errno: -EBUSY if another holds it, -EUSERS if it is only a reader's lock that is in the way. */
int lock_take(struct lock *lock, int dir_fd, const char *name, mode_t mode);
bool lock_is_at(const struct lock *lock, int dir_fd, const char *name);
void lock_release(struct lock *lock);
