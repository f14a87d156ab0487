/*
 * libclient/heap.h: hands out the segment's memory, with no lock and no descriptor.
 *
 * It is mapped a region at a time, since mlockall() charges for address space. What it hands out is
 * zero and already backed, so a full file system is an error here and never a SIGBUS later.
 */
#pragma once

#include "libclient/memory.h"
#include "shm/layout.h"

struct heap {
	struct heap_region *region; /* The last. */
	struct shm_header *header;
	struct arena *arena;
	const char *path; /* To open it again, where mremap() cannot copy a mapping. */
	uint64_t inode;
	uint32_t size;
	uint32_t backed_page; /* The last page that is known to be backed. */
	shm_u64 retry_at;     /* After a failure, writes make no system call until then. */
	int error;
	void *first_page; /* NULL once it is taken. */
};

struct heap_piece {
	void *memory; /* NULL on failure, with the cause in heap->error. */
	uint32_t offset;
};

/* Maps the first region through fd. The mapping keeps fd's locks held, and no child inherits it.
 * The caller has set header, arena, path and size. Returns 0 or a negative errno. */
int heap_start(struct heap *heap, int fd);
void heap_stop(struct heap *heap); /* Only for a heap that no other thread has seen. */

/* alignment is a power of two. A piece aligned to SHM_LINE has its lines to itself. */
struct heap_piece heap_take(struct heap *heap, size_t size, uint32_t alignment);

/* An aligned piece of HEAP_PAGE bytes. The first is kept at the heap's start, so that a small
 * program loses no room to the alignment. */
#define HEAP_PAGE 4096u
struct heap_piece heap_take_page(struct heap *heap);

/* Undoes the take of a piece that is still zero, unless another has been taken since. */
void heap_give_back(struct heap *heap, struct heap_piece piece, uint32_t size);

/* Whether heap_take() would fail without trying. */
bool heap_is_resting(const struct heap *heap);

/* Backs mapped pages of the segment, without changing them. Returns 0 or a negative errno. */
int heap_back(void *memory, size_t size);

/* Maps `size` bytes from `offset`, given where an earlier page is mapped. NULL on failure. */
void *heap_map(const struct heap *heap, void *known, uint32_t known_offset, uint32_t offset,
	       size_t size);
