/* daemon/serve/listener.c: makes, or takes from systemd, the daemon's socket. */
#include "daemon/serve/listener.h"

#include "proto/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* No longer than the real name, so that it fits wherever that does. */
#define UNFINISHED ".new.sock"

/* An address holds only 107 bytes, so a longer path goes by way of the open directory. */
static struct sockaddr_un address_of(const char *dir, int dir_fd, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t size = sizeof(address.sun_path);

	if ((size_t)snprintf(address.sun_path, size, "%s/%s", dir, name) >= size)
		(void)snprintf(address.sun_path, size, "/proc/self/fd/%d/%s", dir_fd, name);
	return address;
}

static int bind_in_place(int fd, const char *dir, int dir_fd)
{
	struct sockaddr_un address = address_of(dir, dir_fd, UNFINISHED);
	mode_t mask;
	int r;

	(void)unlinkat(dir_fd, UNFINISHED, 0);
	/* A chmod() afterwards could be led astray by a symlink. */
	mask = umask(0111);
	r = bind(fd, (const struct sockaddr *)&address, sizeof(address));
	(void)umask(mask);
	if (r < 0)
		return -errno;
	if (listen(fd, SOMAXCONN) == 0 && renameat(dir_fd, UNFINISHED, dir_fd, SHM_SOCKET) == 0)
		return 0;
	r = -errno;
	(void)unlinkat(dir_fd, UNFINISHED, 0);
	return r;
}

static int probe(const char *dir, int dir_fd)
{
	struct sockaddr_un address = address_of(dir, dir_fd, SHM_SOCKET);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), r = 0;

	if (fd < 0)
		return -errno;
	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 && errno != EAGAIN)
		r = -errno;
	(void)close(fd);
	return r;
}

static int set_up(const char *dir, int fd, bool is_ours, struct listener *ret)
{
	int dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC), r;
	struct stat status;

	if (dir_fd < 0)
		r = -errno;
	else
		r = is_ours ? bind_in_place(fd, dir, dir_fd) : probe(dir, dir_fd);
	if (r == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0 &&
	    fstatat(dir_fd, SHM_SOCKET, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		*ret = (struct listener){ fd, is_ours, status.st_dev, status.st_ino };
	} else {
		r = r < 0 ? r : -errno;
		(void)close(fd);
	}
	if (dir_fd >= 0)
		(void)close(dir_fd);
	return r;
}

int listener_bind(const char *dir, struct listener *ret)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	return fd < 0 ? -errno : set_up(dir, fd, true, ret);
}

int listener_adopt(const char *dir, int fd, struct listener *ret)
{
	return set_up(dir, fd, false, ret);
}

static char *path_of(char path[PATH_MAX], const char *dir)
{
	(void)snprintf(path, PATH_MAX, "%s/%s", dir, SHM_SOCKET);
	return path;
}

bool listener_is_in_place(const struct listener *listener, const char *dir)
{
	char path[PATH_MAX];
	struct stat status;

	return listener->fd >= 0 && lstat(path_of(path, dir), &status) == 0 &&
	       status.st_dev == listener->device && status.st_ino == listener->inode;
}

void listener_close(struct listener *listener, const char *dir)
{
	char path[PATH_MAX];

	if (listener->is_ours && listener_is_in_place(listener, dir))
		(void)unlink(path_of(path, dir));
	if (listener->fd >= 0)
		(void)close(listener->fd);
	listener->fd = -1;
}
