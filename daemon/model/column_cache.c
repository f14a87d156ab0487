/* Fills and empties a thread's column cache. */
#include "daemon/model/column_cache.h"

#include <stdlib.h>

static struct column_page *page_new(struct thread *thread, uint32_t index)
{
	size_t *bytes = &app_of(&thread->owner)->bytes;
	struct column_page *page = calloc(1, sizeof(*page));

	if (!page ||
	    handle_map_set(&thread->column_pages, index / COLUMN_PAGE_HANDLES, page, bytes) < 0) {
		free(page);
		return NULL;
	}
	*bytes += sizeof(*page);
	return page;
}

void column_cache_set(uint32_t handle, struct cell *const *cells, size_t n)
{
	struct thread *thread = (struct thread *)cells[0]->owner;
	uint64_t cache_generation = process_of(&thread->owner)->cache_generation;
	uint32_t index = shm_index(handle);
	struct column_page *page = column_cache_page(thread, index);

	if (!page)
		page = page_new(thread, index);
	if (!page)
		return;
	if (page->cache_generation != cache_generation)
		memset(page->n, 0, sizeof(page->n));
	page->cache_generation = cache_generation;
	column_cache_clear(cells[0]);
	cells[0]->handle = handle;
	page->n[index % COLUMN_PAGE_HANDLES] = (uint8_t)n;
	for (size_t i = 0; i < n; i++)
		page->columns[i][index % COLUMN_PAGE_HANDLES] = cells[i]->column;
}

void column_cache_clear(const struct cell *cell)
{
	uint32_t index = shm_index(cell->handle);
	struct column_page *page = column_cache_page((const struct thread *)cell->owner, index);

	if (page && page->columns[0][index % COLUMN_PAGE_HANDLES] == cell->column)
		page->n[index % COLUMN_PAGE_HANDLES] = 0;
}

void column_cache_done(struct thread *thread)
{
	size_t *bytes = &app_of(&thread->owner)->bytes;
	struct column_page *page;

	for (uint32_t number = 0; (page = handle_map_next(&thread->column_pages, &number));) {
		*bytes -= sizeof(*page);
		free(page);
	}
	handle_map_done(&thread->column_pages, bytes);
}
