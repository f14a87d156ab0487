/* daemon/source/run_dir.c: makes the daemon's directory and takes its locks. */
#include "daemon/source/run_dir.h"

#include "daemon/store/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define INNER_LOCK "lock"

void run_dir_init(struct run_dir *run_dir, const struct shm_dir *dir, bool has_journal)
{
	*run_dir = (struct run_dir){ .dir = dir, .has_journal = has_journal, .journal_fd = -1 };
}

void run_dir_done(struct run_dir *run_dir)
{
	file_close(&run_dir->journal_fd);
	lock_release(&run_dir->inner);
	lock_release(&run_dir->outer);
}

__attribute__((format(printf, 3, 4))) static int fail(struct run_dir *run_dir, int error,
						      const char *format, ...)
{
	va_list args;

	va_start(args, format);
	errno = -error;
	(void)vsnprintf(run_dir->why, sizeof(run_dir->why), format, args);
	va_end(args);
	return error;
}

static int fail_to_lock(struct run_dir *run_dir, int error, const char *name)
{
	if (error == -EBUSY || error == -EUSERS)
		return fail(run_dir, -EBUSY,
			    "another statd is already running in %s; stop it, or name another "
			    "directory with --dir",
			    run_dir->dir->path);
	if (error == -EBADFD)
		return fail(run_dir, error, "%s/%s is not a regular file; remove it",
			    run_dir->dir->path, name);
	return fail(run_dir, error, "cannot lock %s/%s: %m", run_dir->dir->path, name);
}

static int open_top(struct run_dir *run_dir)
{
	const char *path = run_dir->dir->path;
	int fd, made = shm_dir_open_clients(run_dir->dir);

	if (made >= 0)
		(void)close(made);
	if (shm_dir_check(run_dir->dir) == -EPERM)
		return fail(run_dir, -EPERM,
			    "%s is not a directory of this user's that is closed to others; remove "
			    "it, or name another with --dir",
			    path);
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return fail(run_dir, made < 0 ? made : -errno, "cannot make the directory %s: %m",
			    path);
	return fd;
}

static int take_journal(struct run_dir *run_dir, int top)
{
	const char *path = run_dir->dir->path;
	struct stat st;
	int fd, r;

	if (mkdirat(top, JOURNAL_DIR, 0700) < 0 && errno != EEXIST)
		return fail(run_dir, -errno, "cannot make %s/" JOURNAL_DIR ": %m", path);
	fd = openat(top, JOURNAL_DIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return fail(run_dir, -errno, "cannot open %s/" JOURNAL_DIR ": %m", path);
	if (fstat(fd, &st) < 0 || st.st_uid != geteuid() ||
	    ((st.st_mode & 077) && fchmod(fd, 0700) < 0)) {
		(void)close(fd);
		return fail(run_dir, -EPERM,
			    "%s/" JOURNAL_DIR " belongs to another user; run statd as that user, "
			    "or remove it",
			    path);
	}
	r = lock_take(&run_dir->inner, fd, INNER_LOCK, 0600);
	if (r < 0) {
		(void)close(fd);
		return fail_to_lock(run_dir, r, JOURNAL_DIR "/" INNER_LOCK);
	}
	if (run_dir->journal_fd < 0) {
		run_dir->journal_fd = fd;
		return 0;
	}
	r = dup3(fd, run_dir->journal_fd, O_CLOEXEC) < 0
		    ? fail(run_dir, -errno, "cannot open %s/" JOURNAL_DIR ": %m", path)
		    : 0;
	(void)close(fd);
	return r;
}

static int take_locks(struct run_dir *run_dir, int top)
{
	int r = lock_take(&run_dir->outer, top, SHM_LOCK, 0644);
	bool has_reader = r == -EUSERS;

	if (r < 0 && !has_reader)
		return fail_to_lock(run_dir, r, SHM_LOCK);
	r = run_dir->has_journal ? take_journal(run_dir, top) : 0;
	if (r < 0 || !has_reader)
		return r;
	/* A read lock is no daemon's, and must not keep one out. */
	(void)unlinkat(top, SHM_LOCK, 0);
	r = lock_take(&run_dir->outer, top, SHM_LOCK, 0644);
	return r < 0 ? fail_to_lock(run_dir, r, SHM_LOCK) : 0;
}

int run_dir_take(struct run_dir *run_dir)
{
	int r, top = open_top(run_dir);

	if (top < 0)
		return top;
	r = take_locks(run_dir, top);
	(void)close(top);
	return r;
}

static bool is_at(const struct run_dir *run_dir, const struct lock *lock, const char *name)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/%s", run_dir->dir->path, name);
	return lock_is_at(lock, AT_FDCWD, path);
}

bool run_dir_is_held(const struct run_dir *run_dir)
{
	return is_at(run_dir, &run_dir->outer, SHM_LOCK) &&
	       (!run_dir->has_journal ||
		is_at(run_dir, &run_dir->inner, JOURNAL_DIR "/" INNER_LOCK));
}

bool run_dir_is_in_memory(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) < 0 || (uint32_t)fs.f_type == TMPFS_MAGIC ||
	       (uint32_t)fs.f_type == RAMFS_MAGIC;
}
