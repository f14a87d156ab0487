/* libclient/file.h: gives the segment a file, which appears whole. Async-signal-safe. */
#pragma once

#include "libclient/process.h"

struct file {
	int clients; /* -1 if the segment is in no directory. */
	int fd;	     /* With its locks. */
	uint64_t id;
	char name[32];
};
#define FILE_NONE                       \
	{                               \
		.clients = -1, .fd = -1 \
	}

/* These two return 0, or -1 with the error set. Then call file_close() or file_discard(). */
/* Makes it under a hidden name, and sets up process->header and heap. Where the file system is
 * full, the segment begins in memory. */
int file_make(struct file *file, struct client_process *process);
int file_reveal(struct file *file, struct client_process *process);

/* Makes a segment of that image's `used` bytes, which no process holds, under a hidden name. Then
 * file_rename() shows it. Both return 0 or a negative errno. */
int file_make_dead(struct file *file, const struct client_process *process,
		   struct shm_header *image);
int file_rename(struct file *file);

void file_close(struct file *file);
void file_discard(struct file *file);

/* Copies the segment to a new file, if it has none or that has been removed, and a daemon can read
 * it there. Leaves errno alone. */
void file_restore(struct client_process *process, bool is_exiting);

/* 1 if a daemon runs in that directory, 0 if none does, or a negative errno. */
int file_find_daemon(const struct shm_dir *dir);
