/* daemon/store/lock.c: takes and releases a lock on a file. */
#include "daemon/store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool lock_is_at(const struct lock *lock, int dir_fd, const char *name)
{
	return lock->is_held && file_is_at(lock->file, dir_fd, name, AT_SYMLINK_NOFOLLOW);
}

static int acquire(int fd)
{
	struct flock range = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

	if (fcntl(fd, F_SETLK, &range) == 0)
		return 0;
	if (errno != EAGAIN && errno != EACCES)
		return -errno;
	return fcntl(fd, F_GETLK, &range) == 0 && range.l_type == F_RDLCK ? -EUSERS : -EBUSY;
}

int lock_take(struct lock *lock, int dir_fd, const char *name, mode_t mode)
{
	struct stat st;
	int fd, r;

	if (lock_is_at(lock, dir_fd, name))
		return 0;
	fd = file_open(dir_fd, name, O_RDWR | O_CREAT, mode, &st);
	r = fd < 0 ? fd : acquire(fd);
	if (r < 0) {
		file_close(&fd);
		return r;
	}
	if (st.st_nlink == 1)
		(void)fchmod(fd, mode); /* Whatever the umask. */
	lock_release(lock);
	*lock = (struct lock){ true, fd, file_id_of(&st) };
	return 0;
}

void lock_release(struct lock *lock)
{
	if (lock->is_held)
		(void)close(lock->fd);
	lock->is_held = false;
}
