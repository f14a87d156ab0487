/*
 * libclient/cells.h: the cells of a lane's open bank, and the room for them.
 *
 * Call these with the slot held. Any that makes a cell may move all the others, and the records.
 */
#pragma once

#include "libclient/table.h"

/* Returns a cell of `size` bytes with only its head set; or NULL if there is no room. It counts
 * from cells_commit(), which returns what table_find() will. */
void *cells_append(struct lane *lane, uint64_t id, enum shm_cell_type type, uint32_t size);
void *cells_commit(struct lane *lane, uint64_t id, enum shm_cell_type type, uint32_t size);

/* As table_find(), but makes an empty cell if there is none. Not for samplers. */
void *cells_get(struct lane *lane, uint64_t id);

/* Returns the series' struct statd_sum_, or NULL if there is no room. */
void *cells_add(struct lane *lane, uint64_t id, struct wide amount);
/* Adds `amount`, which stands for `count` writes, by one store if count is odd. */
void cells_spill(struct shm_spill *spill, struct wide amount, uint64_t count);

/* Starts the cells of another thread, and makes it lane->thread. False if there is no room. */
bool cells_begin_thread(struct lane *lane, const struct shm_thread *thread);
void cells_end_thread(struct lane *lane);

/* Keeps room for all that this series can need, in either bank, until cells_unprepare(). */
bool cells_prepare(struct lane *lane, uint64_t id);
void cells_unprepare(struct lane *lane);

/* For lane_open(). */
void cells_start(struct lane *lane, struct bank *bank, uint64_t epoch);
void cells_resume(struct lane *lane);

bool cells_new_buffer(struct lane *lane, uint32_t room, struct cell_buffer *ret);
/* The cell at *at, which moves past it; NULL at the end, or where the buffer is damaged. Only the
 * copy in *head has been checked. */
struct shm_cell *cells_next(const struct shm_buffer *buffer, uint32_t used, uint32_t *at,
			    struct shm_cell *head);
/* The id by which the table knows a cell with this head; 0 if there is none. */
uint64_t cells_id(struct shm_cell head);
bool cells_type_fits(uint64_t id, enum shm_cell_type type);
