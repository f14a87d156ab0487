/* A two-level array of pointers. */
#include "daemon/model/handle_map.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES (HANDLES_PER_PAGE * sizeof(void *))

static int reach(struct handle_map *map, uint32_t page, size_t *bytes)
{
	uint32_t n_pages = page + 1 + page / 2;
	void ***pages = realloc(map->pages, n_pages * sizeof(*pages));

	if (!pages)
		return -ENOMEM;
	memset(pages + map->n_pages, 0, (n_pages - map->n_pages) * sizeof(*pages));
	*bytes += (n_pages - map->n_pages) * sizeof(*pages);
	map->pages = pages;
	map->n_pages = n_pages;
	return 0;
}

int handle_map_set(struct handle_map *map, uint32_t handle, void *value, size_t *bytes)
{
	uint32_t index = handle_map_index(handle), page = index / HANDLES_PER_PAGE;

	if (page >= map->n_pages && reach(map, page, bytes) < 0)
		return -ENOMEM;
	if (!map->pages[page]) {
		map->pages[page] = calloc(HANDLES_PER_PAGE, sizeof(void *));
		if (!map->pages[page])
			return -ENOMEM;
		*bytes += PAGE_BYTES;
	}
	map->pages[page][index % HANDLES_PER_PAGE] = value;
	return 0;
}

void handle_map_clear(struct handle_map *map, uint32_t handle)
{
	void **place = handle_map_place(map, handle);

	if (place)
		*place = NULL;
}

void handle_map_done(struct handle_map *map, size_t *bytes)
{
	for (uint32_t page = 0; page < map->n_pages; page++) {
		*bytes -= sizeof(*map->pages) + (map->pages[page] ? PAGE_BYTES : 0);
		free(map->pages[page]);
	}
	free(map->pages);
	*map = (struct handle_map){ 0 };
}

void *handle_map_next(const struct handle_map *map, uint32_t *index)
{
	while (*index / HANDLES_PER_PAGE < map->n_pages) {
		void **page = map->pages[*index / HANDLES_PER_PAGE];
		void *value = page ? page[*index % HANDLES_PER_PAGE] : NULL;

		*index += page ? 1 : HANDLES_PER_PAGE;
		if (value)
			return value;
	}
	return NULL;
}
