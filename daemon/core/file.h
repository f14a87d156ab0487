/* daemon/core/file.h: small things done to files. Each returns a negative errno on failure. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <sys/stat.h>

/* Copies a head that starts with this magic and this 64-bit version. Returns 0, -EBADMSG, or
 * -EPROTONOSUPPORT for a later version. */
int file_copy_head(const struct buffer *file, const char magic[8], uint64_t version, void *head,
		   size_t size);

/* Which file it is, whatever its name. */
struct file_id {
	uint64_t device;
	uint64_t inode;
};

static inline struct file_id file_id_of(const struct stat *st)
{
	return (struct file_id){ st->st_dev, st->st_ino };
}

static inline bool file_id_equal(struct file_id a, struct file_id b)
{
	return a.device == b.device && a.inode == b.inode;
}

/* Whether `name` leads to that file. flags are those of fstatat(). */
bool file_is_at(struct file_id id, int dir_fd, const char *name, int flags);

/* Opens a regular file, and -EBADFD for anything else. It never waits and follows no link. */
int file_open(int dir_fd, const char *name, int flags, mode_t mode, struct stat *ret);
/* Makes a private file. One that had the name is unlinked, so whoever has it open is unharmed. */
int file_create(int dir_fd, const char *name);
void file_close(int *fd); /* Accepts -1, and leaves it. */

int file_read_all(int dir_fd, const char *name, struct buffer *file); /* Into an empty one. */
int file_read_at(int fd, void *data, size_t size, uint64_t offset);   /* -EBADMSG if it is short. */
int file_write_at(int fd, const void *data, size_t size, uint64_t offset);
/* A short file of /proc or /sys, cut to fit, without its last newline. */
int file_read_text(int dir_fd, const char *name, char *text, size_t size);

#define FILE_ASIDE_SIZE 96
/* Renames a file to NAME.WHY.N, with an N that is not taken. */
int file_set_aside(int dir_fd, const char *name, const char *why, char ret_name[FILE_ASIDE_SIZE]);
