/* libclient/memory.h: private memory with no malloc() and no lock. It comes zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* statd_stop_v2() has been called: nothing may make a system call. */
extern bool is_confined;

/* The last memory_map() failed for RLIMIT_MEMLOCK. */
extern bool memory_is_at_lock_limit;

enum memory_fate {
	MEMORY_INHERITED, /* A forked child has a copy. */
	MEMORY_WIPED,	  /* It has zeros, even if it ran no atfork handler. */
};

void *memory_map(size_t size, enum memory_fate fate); /* NULL on failure, with errno set. */
/* Zeroes it, without touching the pages that are not there yet. */
void memory_clear(void *memory, size_t size);

/* Hands out pieces that are not given back singly. Starts as { .fate = ... }. */
struct arena {
	struct arena_block *block;
	enum memory_fate fate;
};
void *arena_take(struct arena *arena, size_t size);
void arena_free(struct arena *arena); /* Only for one that no other thread has seen. */

/* An array by series index whose pages come from an arena as they are needed. */
#define PAGED_BITS 4 /* Small, so that a program with few series touches few pages. */
struct paged {
	void *pages[16384];
};
void *paged_make(struct paged *paged, struct arena *arena, uint32_t index, size_t item_size);

static inline void *paged_find(const struct paged *paged, uint32_t index, size_t item_size)
{
	char *page = __atomic_load_n(&paged->pages[index >> PAGED_BITS], __ATOMIC_ACQUIRE);

	return page ? page + (index & ((1u << PAGED_BITS) - 1)) * item_size : NULL;
}

/*
 * memcpy() and a memset() of words that no sanitizer intercepts. ThreadSanitizer does not see this
 * library's atomics, so it would take their writes for races.
 */
void memory_copy(void *to, const void *from, size_t size);

void memory_fill(void *words, size_t size, uint64_t word); /* Of zeros or of ones. */
