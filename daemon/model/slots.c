#include "daemon/model/slots.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES (SLOTS_PER_PAGE * sizeof(void *))

static int reach(struct slots *slots, uint32_t page, size_t *bytes)
{
	uint32_t n_pages = page + 1 + page / 2;
	void ***pages = realloc(slots->pages, n_pages * sizeof(*pages));

	if (!pages)
		return -ENOMEM;
	memset(pages + slots->n_pages, 0, (n_pages - slots->n_pages) * sizeof(*pages));
	*bytes += (n_pages - slots->n_pages) * sizeof(*pages);
	slots->pages = pages;
	slots->n_pages = n_pages;
	return 0;
}

int slots_set(struct slots *slots, uint32_t handle, void *value, size_t *bytes)
{
	uint32_t index = shm_index(handle), page = index / SLOTS_PER_PAGE;

	if (page >= slots->n_pages && reach(slots, page, bytes) < 0)
		return -ENOMEM;
	if (!slots->pages[page]) {
		slots->pages[page] = calloc(SLOTS_PER_PAGE, sizeof(void *));
		if (!slots->pages[page])
			return -ENOMEM;
		*bytes += PAGE_BYTES;
	}
	slots->pages[page][index % SLOTS_PER_PAGE] = value;
	return 0;
}

void slots_clear(struct slots *slots, uint32_t handle)
{
	void **place = slots_place(slots, handle);

	if (place)
		*place = NULL;
}

void slots_done(struct slots *slots, size_t *bytes)
{
	for (uint32_t page = 0; page < slots->n_pages; page++) {
		*bytes -= sizeof(*slots->pages) + (slots->pages[page] ? PAGE_BYTES : 0);
		free(slots->pages[page]);
	}
	free(slots->pages);
	*slots = (struct slots){ 0 };
}

void *slots_next(const struct slots *slots, uint32_t *index)
{
	while (*index / SLOTS_PER_PAGE < slots->n_pages) {
		void **page = slots->pages[*index / SLOTS_PER_PAGE];
		void *value = page ? page[*index % SLOTS_PER_PAGE] : NULL;

		*index += page ? 1 : SLOTS_PER_PAGE;
		if (value)
			return value;
	}
	return NULL;
}
