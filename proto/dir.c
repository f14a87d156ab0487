/* Finds the directory in which clients, the daemon and statctl meet. */
#include "proto/dir.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only root can make a directory in /run, so one that is there is the service's. */
static bool service_is_installed(void)
{
	struct stat status;

	return lstat(SHM_SYSTEM_DIR, &status) == 0 && S_ISDIR(status.st_mode) &&
	       !(status.st_mode & S_IWOTH) && lstat(SHM_SYSTEM_DIR "/" SHM_CLIENTS, &status) == 0;
}

int shm_dir_find(const char *given, struct shm_dir *ret)
{
	size_t length = 0;

	if (!given || !*given)
		given = secure_getenv("STATD_DIR");
	if (given && *given) {
		ret->source = SHM_DIR_GIVEN;
		sys_append(ret->path, sizeof(ret->path), &length, given);
	} else if (service_is_installed()) {
		ret->source = SHM_DIR_SYSTEM;
		sys_append(ret->path, sizeof(ret->path), &length, SHM_SYSTEM_DIR);
	} else {
		ret->source = SHM_DIR_USER;
		sys_append(ret->path, sizeof(ret->path), &length, SHM_USER_DIR_PREFIX);
		sys_append_number(ret->path, sizeof(ret->path), &length, geteuid(), 10);
	}
	return length < sizeof(ret->path) ? 0 : -ENAMETOOLONG;
}

int shm_dir_check(const struct shm_dir *dir)
{
	struct stat status;

	if (dir->source != SHM_DIR_USER)
		return 0;
	if (lstat(dir->path, &status) < 0)
		return -errno;
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
		return -EPERM;
	return 0;
}

static int make_with_parents(const struct shm_dir *dir)
{
	struct shm_dir part = *dir;

	for (char *slash = strchr(part.path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		/* If this fails for a reason that matters, so does the last. */
		(void)mkdir(part.path, 0777);
		*slash = '/';
	}
	if (mkdir(dir->path, dir->source == SHM_DIR_USER ? 0700 : 0777) < 0 && errno != EEXIST)
		return -errno;
	return 0;
}

/* The service's clients/ links into /dev/shm, where after a wipe anyone could take its name. */
static bool is_squatted(int top, int clients)
{
	struct stat link, owner, target;

	if (fstatat(top, SHM_CLIENTS, &link, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISLNK(link.st_mode))
		return false;
	return fstat(top, &owner) < 0 || fstat(clients, &target) < 0 ||
	       (target.st_uid != 0 && target.st_uid != owner.st_uid);
}

int shm_dir_open_clients(const struct shm_dir *dir)
{
	int top, clients, r;

	top = sys_open(AT_FDCWD, dir->path, O_PATH | O_DIRECTORY, 0);
	if (top == -ENOENT) {
		r = make_with_parents(dir);
		top = r < 0 ? r : sys_open(AT_FDCWD, dir->path, O_PATH | O_DIRECTORY, 0);
	}
	r = shm_dir_check(dir);
	if (top < 0)
		return r == -EPERM ? r : top;
	clients = r < 0 ? r : sys_open(top, SHM_CLIENTS, O_RDONLY | O_DIRECTORY, 0);
	if (clients == -ENOENT) {
		if (mkdirat(top, SHM_CLIENTS, 0777) < 0 && errno != EEXIST)
			clients = -errno;
		else
			clients = sys_open(top, SHM_CLIENTS, O_RDONLY | O_DIRECTORY, 0);
	}
	/* Where it may add files but not list them, a client still can do its job. */
	if (clients == -EACCES) {
		r = sys_open(top, SHM_CLIENTS, O_PATH | O_DIRECTORY, 0);
		clients = r < 0 ? clients : r;
	}
	if (clients >= 0 && is_squatted(top, clients)) {
		sys_close(clients);
		clients = -EPERM;
	}
	sys_close(top);
	return clients;
}
