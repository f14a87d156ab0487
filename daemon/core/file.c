#include "daemon/core/file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void contents_free(struct contents *contents)
{
	free(contents->data);
	*contents = (struct contents){ 0 };
}

int contents_head(const struct contents *file, const char magic[8], uint64_t newest, void *head,
		  size_t size)
{
	uint64_t version;

	if (file->size < size || memcmp(file->data, magic, 8) != 0)
		return -EBADMSG;
	memcpy(&version, file->data + 8, sizeof(version));
	if (version == 0 || le64toh(version) > newest)
		return version ? -EPROTONOSUPPORT : -EBADMSG;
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

int file_read_all(int dir_fd, const char *name, struct contents *ret)
{
	struct contents contents = { 0 };
	struct stat st = { 0 };
	int r, fd = file_open(dir_fd, name, O_RDONLY, 0, &st);

	if (fd < 0)
		return fd;
	if ((uint64_t)st.st_size < SIZE_MAX) {
		contents.size = (size_t)st.st_size;
		contents.data = malloc(contents.size + 1);
	}
	r = contents.data ? file_read_at(fd, contents.data, contents.size, 0) : -ENOMEM;
	(void)close(fd);
	if (r < 0)
		contents_free(&contents);
	else
		*ret = contents;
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

int file_set_aside(int dir_fd, const char *name, char ret_name[FILE_ASIDE_SIZE])
{
	struct stat st;
	unsigned n = 1;

	/* The caller holds the directory's lock, so a name that is free stays so. */
	do
		(void)snprintf(ret_name, FILE_ASIDE_SIZE, "%s.damaged.%u", name, n++);
	while (fstatat(dir_fd, ret_name, &st, AT_SYMLINK_NOFOLLOW) == 0);
	return renameat(dir_fd, name, dir_fd, ret_name) < 0 ? -errno : 0;
}

/* Each step can be undone, so a change to any one word always changes the result. */
static uint64_t stir(uint64_t sum, uint64_t word)
{
	sum = (sum ^ le64toh(word)) * UINT64_C(0x9e3779b97f4a7c15);
	return sum ^ (sum >> 29);
}

uint64_t file_checksum(uint64_t seed, const void *data, size_t size)
{
	const uint8_t *next = data;
	uint64_t word, sum = stir(seed, htole64(size));

	for (; size >= sizeof(word); next += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		sum = stir(sum, word);
	}
	word = 0;
	if (size > 0)
		memcpy(&word, next, size);
	return stir(stir(sum, word), 0);
}
