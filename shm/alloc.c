/* shm/alloc.c: the reader's memory, in a program that is no client. */
#include "shm/alloc.h"

#include <stdlib.h>

__attribute__((weak)) void *shm_resize(void *memory, size_t size)
{
	return realloc(memory, size);
}

__attribute__((weak)) void shm_free(void *memory)
{
	free(memory);
}
