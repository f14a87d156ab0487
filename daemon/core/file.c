/* daemon/core/file.c: opens, reads, writes and renames files, trusting no name. */
#include "daemon/core/file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

int file_copy_head(const struct buffer *file, const char magic[8], uint64_t version, void *head,
		   size_t size)
{
	uint64_t found;

	if (file->size < size || memcmp(file->data, magic, 8) != 0)
		return -EBADMSG;
	memcpy(&found, file->data + 8, sizeof(found));
	if (le64toh(found) != version)
		return le64toh(found) > version ? -EPROTONOSUPPORT : -EBADMSG;
	memcpy(head, file->data, size);
	return 0;
}

bool file_is_at(struct file_id id, int dir_fd, const char *name, int flags)
{
	struct stat st;

	return fstatat(dir_fd, name, &st, flags) == 0 && file_id_equal(id, file_id_of(&st));
}

int file_open(int dir_fd, const char *name, int flags, mode_t mode, struct stat *ret)
{
	int fd = openat(dir_fd, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, mode);

	if (fd < 0)
		return errno == ELOOP || errno == EISDIR || errno == ENXIO ? -EBADFD : -errno;
	if (fstat(fd, ret) == 0 && S_ISREG(ret->st_mode))
		return fd;
	(void)close(fd);
	return -EBADFD;
}

int file_create(int dir_fd, const char *name)
{
	struct stat st;

	(void)unlinkat(dir_fd, name, 0);
	return file_open(dir_fd, name, O_RDWR | O_CREAT | O_EXCL, 0600, &st);
}

void file_close(int *fd)
{
	if (*fd >= 0)
		(void)close(*fd);
	*fd = -1;
}

int file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

		if (n > 0)
			done += (size_t)n;
		else if (n == 0 || errno != EINTR)
			return n == 0 ? -EBADMSG : -errno;
	}
	return 0;
}

int file_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t n =
			pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));

		if (n > 0)
			done += (size_t)n;
		else if (n == 0 || errno != EINTR)
			return n == 0 ? -ENOSPC : -errno;
	}
	return 0;
}

int file_read_all(int dir_fd, const char *name, struct buffer *file)
{
	struct stat st = { 0 };
	int r, fd = file_open(dir_fd, name, O_RDONLY, 0, &st);
	size_t size = (size_t)MIN((uint64_t)st.st_size, SIZE_MAX);

	if (fd < 0)
		return fd;
	r = buffer_reserve(file, size) ? file_read_at(fd, file->data, size, 0) : -ENOMEM;
	(void)close(fd);
	if (r < 0)
		buffer_done(file);
	else
		buffer_commit(file, file->data + size);
	return r;
}

int file_read_text(int dir_fd, const char *name, char *text, size_t size)
{
	int error, fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
	ssize_t n;

	if (fd < 0)
		return -errno;
	n = read(fd, text, size - 1);
	error = errno;
	(void)close(fd);
	if (n < 0)
		return -error;
	text[n > 0 && text[n - 1] == '\n' ? n - 1 : n] = '\0';
	return 0;
}

int file_set_aside(int dir_fd, const char *name, const char *why, char ret_name[FILE_ASIDE_SIZE])
{
	struct stat st;
	unsigned n = 1;

	/* The caller holds the directory's lock, so a name that is free stays so. */
	do
		(void)snprintf(ret_name, FILE_ASIDE_SIZE, "%s.%s.%u", name, why, n++);
	while (fstatat(dir_fd, ret_name, &st, AT_SYMLINK_NOFOLLOW) == 0);
	return renameat(dir_fd, name, dir_fd, ret_name) < 0 ? -errno : 0;
}
