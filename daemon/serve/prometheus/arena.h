/* daemon/serve/prometheus/arena.h: many small allocations that are all freed at once. */
#pragma once

#include <stddef.h>

/* All zero is an empty one. */
struct arena {
	struct arena_block *newest;
	size_t used, size; /* Of the newest block. */
};

/* Both return NULL if there is no memory. */
void *arena_alloc(struct arena *arena, size_t size); /* Zeroed. */
char *arena_copy(struct arena *arena, const char *text);
void arena_done(struct arena *arena);
