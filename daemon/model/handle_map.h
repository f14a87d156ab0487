/* daemon/model/handle_map.h: pointers by the index of a handle. Memory follows the indexes in use.
 */
#pragma once

#include "proto/kind.h"

#include <stddef.h>

#define HANDLES_PER_PAGE 64u

/* All zero is empty. */
struct handle_map {
	void ***pages;
	uint32_t n_pages;
};

/* The top 16 indexes, which model_measure() uses, wrap around to the first page. */
static inline uint32_t handle_map_index(uint32_t handle)
{
	return shm_index(handle + 16);
}

/* NULL if it has no room yet. */
static inline void **handle_map_place(const struct handle_map *map, uint32_t handle)
{
	uint32_t index = handle_map_index(handle), page = index / HANDLES_PER_PAGE;

	return page < map->n_pages && map->pages[page] ? &map->pages[page][index % HANDLES_PER_PAGE]
						       : NULL;
}

static inline void *handle_map_get(const struct handle_map *map, uint32_t handle)
{
	void **place = handle_map_place(map, handle);

	return place ? *place : NULL;
}

/* *bytes follows the memory held. Returns 0 or -ENOMEM. */
int handle_map_set(struct handle_map *map, uint32_t handle, void *value, size_t *bytes);
void handle_map_clear(struct handle_map *map, uint32_t handle);
void handle_map_done(struct handle_map *map, size_t *bytes);

/* The first value at *index or later, which is moved past it. NULL at the end. */
void *handle_map_next(const struct handle_map *map, uint32_t *index);
