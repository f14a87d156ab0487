/* libclient/write.h: the frame of every write that the inline path hands over. */
#pragma once

#include "libclient/cell.h"
#include "libclient/thread.h"

struct write {
	uint64_t id;
	struct client_process *process;
	struct shm_descriptor *descriptor;
	struct writer *writer;
	uint8_t gate;
	bool is_attended;
	bool arms; /* The next writes may be inline. */
};

/*
 * Checks the handle, and reads its gate. False if there is nothing to write: the handle is not a
 * held one of those kinds, the series is off, or there is no room, which is counted. Then only `id`
 * and `gate` are set.
 */
bool write_check(struct write *write, uint64_t id, enum kind first, enum kind last);
/* After that, gives the write this thread's writer. If it returns true, call write_end(). */
bool write_begin(struct write *write);

HOT_INLINE void write_end(const struct write *write)
{
	thread_end_write(write->writer);
}

/* Has the daemon read this cell of that writer's, and arms it with `key` if it may be. */
void write_arm(const struct write *write, struct writer *writer, void *cell, uint64_t key);
/* Counts a write that is lost. */
void write_drop(const struct write *write, enum shm_drop cause);
/* The type of cell that a kind has. */
enum shm_cell_type write_cell_type(uint64_t id);
