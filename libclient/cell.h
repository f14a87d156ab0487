/* libclient/cell.h: finds, makes, arms and disarms the cells of a writer. */
#pragma once

#include "libclient/writer.h"

/* Any id will do. If it has no cell, the result has a key of 0 and must not be written. */
HOT_INLINE void *cell_find(struct writer *writer, uint64_t id)
{
	return statd_cell_in_(writer->cells, id);
}

/* A series' cell, which is made if need be. One of SHM_CELL_SUM may have become a wide one. NULL if
 * there is no room. */
void *cell_get(struct writer *writer, uint64_t id, enum shm_cell_type type);
/* A new cell, which the table does not lead to. */
void *cell_make(struct writer *writer, uint32_t handle, enum shm_cell_type type);
/* Has the table lead to this cell, which may be another writer's. */
void cell_install(struct writer *writer, uint64_t id, struct shm_cell *cell);

HOT_INLINE struct shm_chunk *cell_chunk(const void *cell)
{
	return (struct shm_chunk *)((uintptr_t)cell / SHM_CHUNK * SHM_CHUNK);
}

/* Has the daemon read it in the next ticks. */
HOT_INLINE void cell_wake(struct writer *writer, const void *cell)
{
	writer_raise(&cell_chunk(cell)->awake);
	writer_wake(writer);
}

/* Lets writes go inline, unless the series' gate is no longer `gate`, or it has been released. */
void cell_arm(struct writer *writer, struct shm_cell *cell, uint64_t id, uint64_t key,
	      const struct shm_descriptor *descriptor, uint8_t gate);
void cell_disarm_everywhere(uint64_t id);
void cell_disarm_all(struct client_process *process);

/* Makes a range include a value, for any number of threads. */
HOT_INLINE void cell_widen(struct shm_range *range, int64_t value)
{
	for (int64_t min = shm_load(&range->min);
	     value < min && !shm_swap_if(&range->min, &min, value);)
		;
	for (int64_t max = shm_load(&range->max);
	     value > max && !shm_swap_if(&range->max, &max, value);)
		;
}
