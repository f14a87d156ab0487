/* shm/alloc.h: the reader's memory. libstatclient has its own of these two, with no malloc(). */
#pragma once

#include <stddef.h>
#include <string.h>

/* As realloc() and free(). */
void *shm_resize(void *memory, size_t size);
void shm_free(void *memory);

static inline void *shm_zeroed(size_t size)
{
	void *memory = shm_resize(NULL, size);

	return memory ? memset(memory, 0, size) : NULL;
}
