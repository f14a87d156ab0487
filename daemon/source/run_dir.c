#include "daemon/source/run_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define INNER_LOCK "lock"

void place_init(struct place *place, const struct shm_dir *dir, bool has_journal)
{
	*place = (struct place){ .dir = dir, .has_journal = has_journal, .journal_fd = -1 };
}

void place_done(struct place *place)
{
	file_close(&place->journal_fd);
	lock_release(&place->inner);
	lock_release(&place->outer);
}

__attribute__((format(printf, 3, 4))) static int fail(struct place *place, int error,
						      const char *format, ...)
{
	va_list args;

	va_start(args, format);
	errno = -error;
	(void)vsnprintf(place->why, sizeof(place->why), format, args);
	va_end(args);
	return error;
}

static int fail_to_lock(struct place *place, int error, const char *name)
{
	if (error == -EBUSY || error == -EUSERS)
		return fail(place, -EBUSY,
			    "another statd is already running in %s; stop it, or name another "
			    "directory with --dir",
			    place->dir->path);
	if (error == -EBADFD)
		return fail(place, error, "%s/%s is not a regular file; remove it",
			    place->dir->path, name);
	return fail(place, error, "cannot lock %s/%s: %m", place->dir->path, name);
}

static int open_top(struct place *place)
{
	const char *path = place->dir->path;
	int fd, made = shm_dir_open_clients(place->dir);

	if (made >= 0)
		(void)close(made);
	if (shm_dir_check(place->dir) == -EPERM)
		return fail(place, -EPERM,
			    "%s is not a directory of this user's that is closed to others; remove "
			    "it, or name another with --dir",
			    path);
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return fail(place, made < 0 ? made : -errno, "cannot make the directory %s: %m",
			    path);
	return fd;
}

static int take_journal(struct place *place, int top)
{
	const char *path = place->dir->path;
	struct stat st;
	int fd, r;

	if (mkdirat(top, PLACE_JOURNAL, 0700) < 0 && errno != EEXIST)
		return fail(place, -errno, "cannot make %s/" PLACE_JOURNAL ": %m", path);
	fd = openat(top, PLACE_JOURNAL, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return fail(place, -errno, "cannot open %s/" PLACE_JOURNAL ": %m", path);
	if (fstat(fd, &st) < 0 || st.st_uid != geteuid() ||
	    ((st.st_mode & 077) && fchmod(fd, 0700) < 0)) {
		(void)close(fd);
		return fail(place, -EPERM,
			    "%s/" PLACE_JOURNAL " belongs to another user; run statd as that user, "
			    "or remove it",
			    path);
	}
	r = lock_take(&place->inner, fd, INNER_LOCK, 0600);
	if (r < 0) {
		(void)close(fd);
		return fail_to_lock(place, r, PLACE_JOURNAL "/" INNER_LOCK);
	}
	file_close(&place->journal_fd);
	place->journal_fd = fd;
	return 0;
}

static int take_locks(struct place *place, int top)
{
	int r = lock_take(&place->outer, top, SHM_LOCK, 0644);
	bool has_reader = r == -EUSERS;

	if (r < 0 && !has_reader)
		return fail_to_lock(place, r, SHM_LOCK);
	r = place->has_journal ? take_journal(place, top) : 0;
	if (r < 0 || !has_reader)
		return r;
	/* A read lock is no daemon's, and must not keep one out. */
	(void)unlinkat(top, SHM_LOCK, 0);
	r = lock_take(&place->outer, top, SHM_LOCK, 0644);
	return r < 0 ? fail_to_lock(place, r, SHM_LOCK) : 0;
}

int place_take(struct place *place)
{
	int r, top = open_top(place);

	if (top < 0)
		return top;
	r = take_locks(place, top);
	(void)close(top);
	return r;
}

static bool is_at(const struct place *place, const struct lock *lock, const char *name)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/%s", place->dir->path, name);
	return lock_is_at(lock, AT_FDCWD, path);
}

bool place_is_held(const struct place *place)
{
	return is_at(place, &place->outer, SHM_LOCK) &&
	       (!place->has_journal || is_at(place, &place->inner, PLACE_JOURNAL "/" INNER_LOCK));
}

bool place_is_in_memory(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) < 0 || (uint32_t)fs.f_type == TMPFS_MAGIC ||
	       (uint32_t)fs.f_type == RAMFS_MAGIC;
}
