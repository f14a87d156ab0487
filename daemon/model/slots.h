/* daemon/model/slots.h: pointers by the index of a handle. Memory follows the indexes in use. */
#pragma once

#include "proto/kind.h"

#include <stddef.h>

#define SLOTS_PER_PAGE 64u

/* All zero is empty. */
struct slots {
	void ***pages;
	uint32_t n_pages;
};

/* NULL if it has no room yet. */
static inline void **slots_place(const struct slots *slots, uint32_t handle)
{
	uint32_t index = shm_index(handle), page = index / SLOTS_PER_PAGE;

	return page < slots->n_pages && slots->pages[page]
		       ? &slots->pages[page][index % SLOTS_PER_PAGE]
		       : NULL;
}

static inline void *slots_get(const struct slots *slots, uint32_t handle)
{
	void **place = slots_place(slots, handle);

	return place ? *place : NULL;
}

/* *bytes follows the memory held. Returns 0 or -ENOMEM. */
int slots_set(struct slots *slots, uint32_t handle, void *value, size_t *bytes);
void slots_clear(struct slots *slots, uint32_t handle);
void slots_done(struct slots *slots, size_t *bytes);

/* The first value at *index or later, which is moved past it. NULL at the end. */
void *slots_next(const struct slots *slots, uint32_t *index);
