/* libclient/write.h: the frame of every write that the inline path hands over. */
#pragma once

#include "libclient/cell.h"
#include "libclient/registry.h"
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
/* The key of a cell whose last write found no room. No write takes it for its own. */
#define KEY_NO_ROOM 1

/* While a thread's writes find no room in quick succession, most are counted without a new look,
 * until the daemon's next tick. True if this one is. */
HOT_INLINE bool write_is_dropped(uint64_t id, enum kind kind)
{
	struct writer *writer = thread_writer();

	if (likely(!writer->quick_drops) ||
	    shm_load(&((struct shm_cell *)cell_find(writer, id))->key) != KEY_NO_ROOM ||
	    shm_load(&writer->process->header->stamp) != writer->drop_stamp ||
	    id_kind(id) != kind || !registry_find(id))
		return false;
	writer->quick_drops = (uint8_t)(writer->quick_drops - 1);
	(void)writer_count(&writer->slot->dropped, 1);
	process_news(writer->process);
	return true;
}

/* Counts a write that is lost. */
void write_drop(const struct write *write, enum shm_drop cause);
/* The type of cell that a kind has. */
enum shm_cell_type write_cell_type(uint64_t id);
