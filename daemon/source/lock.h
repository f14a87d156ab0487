/*
 * daemon/source/lock.h: an OFD write lock on a file.
 *
 * It is held through a mapping that a child does not inherit, and no descriptor. So it ends with
 * the daemon, even while a child is still writing a snapshot.
 */
#pragma once

#include "daemon/core/file.h"

/* All zero is not held. */
struct lock {
	void *mapping;
	struct file_id file;
};

/* Makes the file if need be; does nothing if it holds that very file. Returns 0 or a negative
 * errno: -EBUSY if another holds it, -EUSERS if it is only a reader's lock that is in the way. */
int lock_take(struct lock *lock, int dir_fd, const char *name, mode_t mode);
bool lock_is_at(const struct lock *lock, int dir_fd, const char *name);
void lock_release(struct lock *lock);
