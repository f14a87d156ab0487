/*
 * libclient/process.h: this process's segment.
 *
 * It is reached only through memory that a fork wipes, so a child finds none and makes its own.
 * Threads that find none each make one, and all but the first throw theirs away: nobody waits.
 */
#pragma once

#include "libclient/client.h"
#include "libclient/heap.h"
#include "libclient/settings.h"

struct process {
	struct shm_header *header;
	uint8_t *gates;
	struct heap heap;
	struct arena arena;
	uint64_t first_serial; /* Threads with a lower one were the parent's. */
	shm_u64 free_lanes;    /* See lane.c. */
	struct lane *viewed;   /* The lanes that have a view, newest first. */
	uint32_t lanes;
	uint32_t backed_gates;
	shm_u64 no_rules_at; /* 1 + the rules' serial at which there were none. */
	struct settings settings;
	char path[sizeof(((struct shm_dir *)NULL)->path) + 48];
	struct paged published; /* See publish.c. */
};

struct process_root {
	struct process *process;
	shm_u64 retry_at;
	shm_u64 lost; /* Writes made with no segment. */
};

extern struct process_root *process_root;

/* NULL if there is none yet. */
HOT_INLINE struct process *process_current(void)
{
	const struct process_root *root = shm_acquire(&process_root);

	return root ? shm_acquire(&root->process) : NULL;
}

/* Makes one if need be. NULL, with the error set, if it cannot. Not while disabled. */
struct process *process_get(void);
/* The same for a write: it tries again at most once a second, and counts the write as lost. */
struct process *process_for_write(void);

const char *process_app(const struct process *process);
void process_drop(struct process *process, enum shm_drop cause, uint64_t count);
/* Sets the error for a heap that could not grow. Returns -1. */
int process_heap_error(const struct process *process);

/* Release: what is new comes before the flag. Pairs with the exchange in shm_reader_flip(). */
HOT_INLINE void process_news(struct process *process)
{
	shm_release(&process->header->news, 1);
}
