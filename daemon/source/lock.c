#include "daemon/source/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

bool lock_is_at(const struct lock *lock, int dir_fd, const char *name)
{
	return lock->mapping && file_is_at(lock->file, dir_fd, name, AT_SYMLINK_NOFOLLOW);
}

static int acquire(int fd)
{
	struct flock range = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

	if (fcntl(fd, F_OFD_SETLK, &range) == 0)
		return 0;
	if (errno != EAGAIN && errno != EACCES)
		return -errno;
	return fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type == F_RDLCK ? -EUSERS : -EBUSY;
}

static int hold(struct lock *lock, int fd, const struct stat *st)
{
	void *mapping = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);

	if (mapping == MAP_FAILED)
		return -errno;
	(void)madvise(mapping, 1, MADV_DONTFORK);
	lock_release(lock);
	*lock = (struct lock){ mapping, file_id_of(st) };
	return 0;
}

int lock_take(struct lock *lock, int dir_fd, const char *name, mode_t mode)
{
	struct stat st;
	int fd, r;

	if (lock_is_at(lock, dir_fd, name))
		return 0;
	fd = file_open(dir_fd, name, O_RDWR | O_CREAT, mode, &st);
	if (fd < 0)
		return fd;
	r = acquire(fd);
	if (r == 0)
		r = hold(lock, fd, &st);
	if (r == 0 && st.st_nlink == 1)
		(void)fchmod(fd, mode); /* Whatever the umask. */
	(void)close(fd);
	return r;
}

void lock_release(struct lock *lock)
{
	if (lock->mapping)
		(void)munmap(lock->mapping, 1);
	lock->mapping = NULL;
}
