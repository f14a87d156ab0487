/*
 * libclient/lane.h: a slot, and the private memory that goes with it.
 *
 * One thread owns a lane at a time, and uses it only while it holds the slot busy. Every address
 * that the library writes to comes from here and not from the segment, so that damage to the file
 * cannot spread to the program. After a fork all of it reads as zero.
 */
#pragma once

#include "libclient/log.h"
#include "libclient/process.h"

struct cell_buffer {
	struct shm_buffer *buffer;
	uint32_t offset;
	uint32_t room;
};

struct bank {
	struct cell_buffer cells;
	uint32_t used;
	struct log pauses;
	struct log traces;
};

HOT_INLINE void *bank_at(const struct bank *bank, uint32_t offset)
{
	return (char *)bank->cells.buffer->data + offset;
}

HOT_INLINE uint32_t bank_offset(const struct bank *bank, const void *cell)
{
	return (uint32_t)((const char *)cell - (const char *)bank->cells.buffer->data);
}

/* What a thread keeps for a gauge, a sampler or a state that it has written in this epoch. */
struct record {
	struct statd_record_ head; /* A state's target is its struct shm_state. */
	uint32_t values;	   /* Where a sampler's struct shm_values is in the buffer, or 0. */
	uint16_t lists;		   /* How many of those it has had. */
	uint16_t owed;		   /* See sampler_try_ahead(). */
};

struct table_entry {
	uint64_t key;
	void *keyed; /* A struct statd_sum_, or a struct record. */
};

/* What a bank's cells take of its buffer, of the table and of the records. */
struct need {
	uint32_t bytes;
	uint32_t entries;
	uint32_t records;
};

struct lane {
	struct shm_slot *slot;
	uint64_t ready; /* The epoch word, if a write then needs only the slot held; else 0. */
	uint64_t epoch; /* Of the open bank. 0 if that must be found out again. */
	struct statd_view_ *view; /* Or NULL. */
	shm_u64 offered;	  /* See view.h. */
	const struct shm_header *header;
	struct process *process;
	struct bank *bank;
	struct shm_thread *thread; /* Its owner's cell in the open bank, or NULL. */
	struct shm_state *state;   /* The cell of thread->state, unless it is traced; or NULL. */
	struct shm_pause *pause;   /* The last to be opened in this bank, or NULL. */
	bool borrowed;		   /* For one write, by a thread that has ended. */
	bool thread_is_traced;	   /* The trace log says already who is writing. */

	struct table_entry *table;
	uint32_t table_size;
	uint32_t entries;
	struct record *records;
	uint32_t n_records;
	uint32_t max_records;

	struct need reserved; /* By statd_prepare(). */
	uint8_t *prepared;    /* See cells.c. */

	struct bank draft; /* Where compact.c writes. It has no shared side, and cannot grow. */
	uint32_t compact_at;

	struct lane *next; /* Among its thread's lanes, or the free ones. */
	struct lane *next_viewed;
	struct bank banks[2];
};

HOT_INLINE struct shm_bank *lane_shared_bank(const struct lane *lane)
{
	return &lane->slot->banks[lane->bank - lane->banks];
}

/* Takes a free lane or makes one. NULL on failure, with the cause in *why. */
struct lane *lane_claim(struct process *process, enum shm_drop *why);
/* The lane must be idle, and its thread's cell ended. */
void lane_free(struct lane *lane);

/* With the slot held: makes a bank of this epoch the open one. False if the segment is damaged. */
bool lane_open(struct lane *lane, uint64_t epoch);
