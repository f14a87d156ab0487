/*
 * libclient/cells.h: the open bank's cells, a hash table of them, and the view, which caches that.
 *
 * A key includes the epoch, so a new epoch empties both at no cost. The buffer is the truth:
 * the table is built again from it whenever it moves, or a write was cut short.
 *
 * Call these with the slot held. Any that makes a cell may move all the others.
 */
#pragma once

#include "libclient/lane.h"

void *cells_get_slowly(struct lane *lane, uint64_t id);

/*
 * What a write to this series changes, as the inline path expects it: the int64_t of a counter or a
 * level, a struct shm_gauge, a struct statd_samples_, or a struct shm_state. NULL if there is no
 * room.
 */
HOT_INLINE void *cells_get(struct lane *lane, uint64_t id)
{
	const struct statd_entry_ *entry = &lane->view->entries[id % STATD_VIEW_ENTRIES_];

	return likely(entry->key == (id ^ lane->epoch)) ? entry->cell : cells_get_slowly(lane, id);
}

/* False if there is no room. */
bool cells_add(struct lane *lane, uint64_t id, struct wide amount);
/* The sampler's cells, with this octave among them; or NULL. */
struct statd_samples_ *cells_octave(struct lane *lane, uint64_t id, uint32_t octave);
/* Adds `amount`, which stands for `count` writes, by one store if count is odd. */
void cells_spill(struct shm_spill *spill, struct wide amount, uint64_t count);

HOT_INLINE struct shm_samples *cells_samples(const struct statd_samples_ *samples)
{
	return (void *)((char *)samples->moments - offsetof(struct shm_samples, word));
}

/* Starts the cells of another thread, and makes it lane->thread. False if there is no room. */
bool cells_begin_thread(struct lane *lane, const struct shm_thread *thread);
void cells_end_thread(struct lane *lane);

/* Keeps room for all that this series can need, in either bank, until cells_unprepare(). */
bool cells_prepare(struct lane *lane, uint64_t id);
void cells_unprepare(struct lane *lane);

/* For lane_open(). */
void cells_start(struct lane *lane, struct bank *bank, uint64_t epoch);
void cells_resume(struct lane *lane);

/* For compact.c. */
bool cells_new_buffer(struct lane *lane, uint32_t room, struct cell_buffer *ret);
/* The cell at *at, which moves past it; NULL at the end, or where the buffer is damaged. */
struct shm_cell *cells_next(const struct shm_buffer *buffer, uint32_t used, uint32_t *at);
/* The id by which the table knows this cell. */
uint64_t cells_id(const struct shm_cell *cell);
bool cells_type_fits(uint64_t id, enum shm_cell_type type);
