/*
 * libclient/writer.h: the private half of a slot: the table that leads to its cells, and the state
 * of its memory and logs.
 *
 * A fork wipes it. No address is ever taken from the segment, so damage there cannot reach the
 * program. Each step is a compare-and-swap, so a signal handler may use it at any instruction, and
 * a longjmp() out of one leaks a piece at worst.
 */
#pragma once

#include "libclient/clock.h"
#include "libclient/process.h"

/* A STATD_SCOPE of a pause or stall that this thread is in. */
struct scope {
	uint64_t phase;
	uint64_t start;
	uint64_t origin;
	uintptr_t stack;
	uintptr_t site;
};
#define WRITER_SCOPES 8

/* What a series needs besides its cell, once it has a histogram or has lost trace records. */
struct annex {
	statd_word_ *widths[SHM_OCTAVES]; /* First, for the inline path. Only those below 2^31. */
	struct shm_histogram *histogram;
	struct shm_sum *lost;
	uint32_t handle;
	uint32_t life; /* The writer's. */
	bool is_prepared;
};

struct writer {
	struct client_process *process;
	struct writer *next;
	uint32_t is_held;
	uint32_t life;	    /* Counts the times that its slot has started afresh. */
	uint32_t top_index; /* No entry above this is set. */
	shm_u64 used[2]; /* Of each half of the extents: its number times 2^32, plus the bytes. */
	uint32_t backed[SHM_EXTENTS];
	char *next_cells[4]; /* By size, and then for samplers. */
	uint32_t next_octave;

	/* The rest is its thread's. */
	struct writer *former; /* The one that it had with its last type. */
	bool is_borrowed;      /* For one write of a thread that has ended. */
	bool is_named;	       /* Its trace has a heading for it. */
	bool is_prepared;
	bool log_is_prepared[SHM_LOGS];
	uint32_t reserve; /* Bytes of the second half to keep backed, for statd_prepare(). */
	uint32_t n_scopes;
	uint64_t last_visit; /* The coarse time of its last call to the library. */
	uint64_t visits;     /* Earlier ones at that time. */
	/* For write.c, while writes find no room. */
	struct shm_sampler no_room; /* Stands in the table for the cells that could not be made. */
	uint64_t last_drop;	    /* Its coarse time, */
	uint64_t drop_stamp;	    /* and the daemon's stamp then. */
	uint32_t drops;		    /* At that time. */
	uint32_t quick_drops;	    /* So many more need not look for room. */
	struct scope scopes[WRITER_SCOPES];
	uint64_t origin; /* Names the thread in a timer. 0 unless the writer is one thread's. */
	struct shm_state *other;
	struct shm_slot *slot; /* NULL in the empty table, and after a fork. */
	struct shm_lap *rings[SHM_RINGS];
	struct shm_lap *saved;
	uint64_t next_timer; /* A hint of a free place among the open timers. */
	struct clock clock;
	shm_u64 next_records[SHM_LOGS]; /* An address times 2^16, plus the words left there. */

	/* The inline path knows these three. */
	statd_word_ *next_sample;
	intptr_t cells[SHM_SERIES];
	struct annex *annexes[SHM_SERIES];
};

/* How much of the segment a piece may use, in eighths. */
enum room {
	ROOM_PREPARED, /* Only what is backed already, so there is no system call. */
	ROOM_BULK = 6,
	ROOM_PAUSES,
	ROOM_CELLS
};

/* The offset of a piece of the slot's memory that is zero and backed, or 0. */
uint32_t writer_take(struct writer *writer, uint32_t size, enum room room);
/* Has that much more of the memory for logs and histograms backed ahead. */
bool writer_reserve(struct writer *writer, uint32_t size);

HOT_INLINE void *writer_at(const struct writer *writer, uint32_t offset, uint32_t size)
{
	return heap_at(&writer->process->heap, offset, size);
}

/*
 * Finds a slot for this thread, or for none if its serial is 0, and makes it live with those flags.
 * `hint` may be one that it had before. NULL if there is no room.
 */
struct writer *writer_open(struct client_process *process, const struct shm_thread *thread,
			   uint32_t flags, struct writer *hint);
/* False if that would fail for want of room, as it just has. It costs no system call. */
bool writer_may_open(struct client_process *process);
/* Ends the slot, for the daemon to take. */
void writer_close(struct writer *writer);
/* For a shared slot, which the daemon has ended. */
void writer_let_go(struct writer *writer);
/* Says that slot->thread has changed. */
void writer_note_change(struct writer *writer);

/* process->common, which is made if need be. NULL if there is no room. */
struct writer *writer_common(struct client_process *process);
/* A series' annex, which is made if need be. NULL if there is no memory. */
struct annex *writer_annex(struct writer *writer, uint64_t id);

/* Adds to a word that only this thread and its handlers store to, and returns what it was. */
HOT_INLINE uint64_t writer_count(shm_u64 *word, uint64_t n)
{
#if defined(__x86_64__) && defined(__LP64__)
	__asm__ __volatile__("xaddq %0, %1" : "+r"(n), "+m"(*word));
	return n;
#else
	return __atomic_fetch_add(word, n, __ATOMIC_RELAXED);
#endif
}

/* Each flag is raised with a fence before the next is looked at. Pairs with shm/slots.c. */
HOT_INLINE void writer_raise(uint32_t *flag)
{
	if (!__atomic_load_n(flag, __ATOMIC_SEQ_CST))
		(void)shm_swap(flag, 1);
}

HOT_INLINE void writer_wake(struct writer *writer)
{
	writer_raise(&writer->slot->news);
	writer_raise(&writer->process->header->news);
}

HOT_INLINE void writer_note_index(struct writer *writer, uint32_t index)
{
	for (uint32_t top = shm_load(&writer->top_index);
	     top < index && !shm_swap_if(&writer->top_index, &top, index);)
		;
}
