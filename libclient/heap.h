/*
 * libclient/heap.h: hands out the segment's memory, with no lock and no descriptor.
 *
 * It is mapped a region at a time, since mlockall() charges for address space. Pages are backed
 * before they are used, so a full file system is an error here and never a SIGBUS later.
 */
#pragma once

#include "libclient/memory.h"
#include "shm/layout.h"

#define HEAP_GRANULE (64u << 10) /* Regions are made of these: a multiple of every page size. */
#define HEAP_FROZEN (1u << 31)

struct heap_region {
	struct heap_region *previous;
	char *memory;
	uint32_t offset;
	uint32_t size;
	uint32_t used;
};

struct heap {
	struct heap_region *region; /* The last. */
	struct shm_header *header;
	struct arena *arena;
	const char *path; /* To open it again, where mremap() cannot copy a mapping. */
	uint64_t inode;
	uint32_t size;
	uint32_t backed_page; /* The last page that heap_take() has backed. */
	uint32_t extending;   /* Threads that are adding a region, or HEAP_FROZEN while none may. */
	int error;	      /* Of the last failure. */
	shm_u64 retry_at;
	char *granules[SHM_SIZE_MAX / HEAP_GRANULE]; /* Where each is mapped. */
};

/* Maps the first region through fd. The mapping keeps fd's locks held, and no child inherits it.
 * The caller has set arena, path and size. Returns 0 or a negative errno. */
int heap_start(struct heap *heap, int fd);
void heap_stop(struct heap *heap); /* Only for a heap that no other thread has seen. */

/* These two return the offset of a piece that is zero, or 0. The first does not back it, and
 * refuses to go past so many eighths of the segment. */
uint32_t heap_reserve(struct heap *heap, uint32_t size, uint32_t alignment, uint32_t eighths);
uint32_t heap_take(struct heap *heap, uint32_t size);
bool heap_back(struct heap *heap, uint32_t offset, uint32_t size);

/* After a system call has failed, the heap rests: for a while, all that needs one fails at once. */
void heap_fail(struct heap *heap, int error);
bool heap_is_resting(struct heap *heap);

/* NULL for offset 0, and for any that is not in the heap: one read from the segment may be
 * anything. */
static inline void *heap_at(const struct heap *heap, uint32_t offset, uint32_t size)
{
	uint32_t first = offset / HEAP_GRANULE, last = (offset + size - 1) / HEAP_GRANULE;
	char *memory;

	if (offset < SHM_PAGE || offset % 8 || offset >= SHM_SIZE_MAX - size)
		return NULL;
	memory = shm_acquire(&heap->granules[first]);
	return memory && shm_load(&heap->granules[last]) ==
				       memory + (size_t)(last - first) * HEAP_GRANULE
		       ? memory + offset % HEAP_GRANULE
		       : NULL;
}

/* Maps `size` bytes from `offset`, given where an earlier page is mapped. NULL on failure. */
void *heap_map(const struct heap *heap, void *known, uint32_t known_offset, uint32_t offset,
	       size_t size);
