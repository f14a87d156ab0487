/* libclient/file.h: makes the segment's file, so that it appears whole. Async-signal-safe. */
#pragma once

#include "libclient/process.h"

struct file {
	int clients; /* -1 if the segment is in no directory. */
	int plain;   /* The file, with no lock. */
	uint64_t id;
	char name[32];
};
#define FILE_NONE                          \
	{                                  \
		.clients = -1, .plain = -1 \
	}

/* These two return 0, or -1 with the error set. Then call file_keep() or file_discard(). */
/* Makes it under a hidden name, and sets up process->header, gates and heap. */
int file_make(struct file *file, struct process *process);
int file_reveal(struct file *file, struct process *process);

void file_keep(struct file *file, struct process *process);
void file_discard(struct file *file);
