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

#define TID_LEAF 2048u

struct client_process {
	struct shm_header *header;
	struct arena arena;
	struct arena tables;
	uint64_t first_serial; /* Threads with a lower one were the parent's. */

	struct writer *writers; /* All, newest first. */
	struct writer *hand;	/* Where the search for one to use again goes on. */
	struct writer *common;	/* For gauges and levels, and for threads that have not written. */
	struct writer *shared;	/* For samples that no histogram of a thread's own has room for. */
	struct writer *late;	/* The last to have had a write of a thread that had ended. */
	shm_u64 open_at;	/* After a failure, none is looked for until then. */
	uint32_t n_writers;
	uint32_t n_held;
	uint32_t n_threads; /* That have a writer. */

	struct writer **by_tid[TID_LEAF]; /* Leaves of as many: the last writer of each thread. */

	struct bridge *bridge; /* NULL unless it writes for another process. */

	const void *mover;   /* The thread that is copying the segment to a new file. */
	shm_u64 restore_at;  /* When to see next whether that is needed. */
	uint64_t root;	     /* The inode of "/". */
	shm_u64 no_rules_at; /* 1 + the rules' serial at which there were none. */
	struct settings settings;
	char path[sizeof(((struct shm_dir *)NULL)->path) + 48]; /* Empty if it is only in memory. */
	struct heap heap;
};

struct process_root {
	struct client_process *process;
	shm_u64 retry_at;
	shm_u64 lost; /* Writes made with no segment to count them in. */
};

extern struct process_root *process_root;
/* While statd_bridge_init() makes the segment: the other process, or -1 for this one. Else 0. */
extern int process_bridged_pid;

/* NULL if there is none yet. */
HOT_INLINE struct client_process *process_current(void)
{
	const struct process_root *root = shm_acquire(&process_root);

	return root ? shm_acquire(&root->process) : NULL;
}

/* Makes one if need be. NULL, with the error set, if it cannot. Not while disabled. */
struct client_process *process_get(void);
/* The same for a write: it tries again at most once a second, and counts the write as lost. */
struct client_process *process_for_write(void);

/* Returns false if the segment is still being moved, after a short wait. */
bool process_wait_for_move(struct client_process *process);
/* Whether a daemon reads the segment. If none does, this now and then sees that one could. */
bool process_is_attended(struct client_process *process, uint64_t now);

const char *process_app(const struct client_process *process);
void process_drop(struct client_process *process, enum shm_drop cause, uint64_t count);
void process_count_lost(struct client_process *process);
/* Sets the error for a heap that could not grow. Returns -1. */
int process_heap_error(const struct client_process *process);

/* What is new has been stored with a fence. Pairs with take_flag() in shm/slots.c. */
HOT_INLINE void process_news(struct client_process *process)
{
	if (!shm_load(&process->header->news))
		shm_release(&process->header->news, 1);
}
