#include "daemon/model/column_cache.h"

#include <stdlib.h>

static struct route_page *page_new(struct thread *thread, uint32_t index)
{
	size_t *bytes = &app_of(&thread->owner)->user->bytes;
	struct route_page *page = calloc(1, sizeof(*page));

	if (!page || slots_set(&thread->routes, index / ROUTES_PER_PAGE, page, bytes) < 0) {
		free(page);
		return NULL;
	}
	*bytes += sizeof(*page);
	return page;
}

void route_set(uint32_t handle, struct cell *const *cells, size_t n)
{
	struct thread *thread = (struct thread *)cells[0]->owner;
	uint64_t wiring = process_of(&thread->owner)->wiring;
	uint32_t index = shm_index(handle);
	struct route_page *page = route_page(thread, index);

	if (!page)
		page = page_new(thread, index);
	if (!page)
		return;
	if (page->wiring != wiring)
		memset(page->n, 0, sizeof(page->n));
	page->wiring = wiring;
	route_clear(cells[0]);
	cells[0]->handle = handle;
	page->n[index % ROUTES_PER_PAGE] = (uint8_t)n;
	for (size_t i = 0; i < n; i++)
		page->columns[i][index % ROUTES_PER_PAGE] = cells[i]->column;
}

void route_clear(const struct cell *cell)
{
	uint32_t index = shm_index(cell->handle);
	struct route_page *page = route_page((const struct thread *)cell->owner, index);

	if (page && page->columns[0][index % ROUTES_PER_PAGE] == cell->column)
		page->n[index % ROUTES_PER_PAGE] = 0;
}

void routes_done(struct thread *thread)
{
	size_t *bytes = &app_of(&thread->owner)->user->bytes;
	struct route_page *page;

	for (uint32_t number = 0; (page = slots_next(&thread->routes, &number));) {
		*bytes -= sizeof(*page);
		free(page);
	}
	slots_done(&thread->routes, bytes);
}
