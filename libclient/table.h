/*
 * libclient/table.h: finds what a thread has of a series in its open bank. Hold the slot.
 *
 * A key includes the epoch, so a new epoch empties the table at no cost. The buffer is the truth:
 * the table is built again from it whenever it moves, or a write was cut short.
 */
#pragma once

#include "libclient/lane.h"

HOT_INLINE uint64_t table_key(const struct lane *lane, uint64_t id)
{
	return (uint64_t)id_kind(id) << 60 | lane->epoch | id_handle(id);
}

HOT_INLINE bool table_is_vacant(const struct lane *lane, const struct table_entry *entry)
{
	return (entry->key & SHM_EPOCH_MASK) != lane->epoch;
}

/* The id's entry, or the vacant one where it would go. The table is never full. */
HOT_INLINE struct table_entry *table_probe(const struct lane *lane, uint64_t id)
{
	uint32_t at = (uint32_t)((uint64_t)(id_handle(id) * 0x9e3779b9u) * lane->table_size >> 32);

	while (lane->table[at].key != table_key(lane, id) &&
	       !table_is_vacant(lane, &lane->table[at]))
		at = (at + 1) & (lane->table_size - 1);
	return &lane->table[at];
}

/* The struct statd_sum_ of a counter or a level, or the struct record of another series. NULL if it
 * has no cell yet. */
HOT_INLINE void *table_find(const struct lane *lane, uint64_t id)
{
	const struct table_entry *entry = table_probe(lane, id);

	return table_is_vacant(lane, entry) ? NULL : entry->keyed;
}

/* Enters a cell of the open bank that has this head, and returns what table_find() will. */
void *table_enter(struct lane *lane, uint64_t id, struct shm_cell *cell, struct shm_cell head);

/* For a new epoch. */
void table_start(struct lane *lane, uint64_t epoch);
/* Empties the table and the view, and spoils every key that was offered. */
void table_clear(struct lane *lane);
/* Fills an empty table from the cells behind the thread's at this offset of the open bank, and
 * finishes their samples. */
void table_rebuild(struct lane *lane, uint32_t thread);

bool table_fits(const struct lane *lane, struct need total);
/* The table must be empty. */
bool table_grow(struct lane *lane, struct need total);
