/* libclient/heap.c: maps the segment a region at a time, and backs what it hands out. */
#include "libclient/heap.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define REGION_MAX (1u << 20)
#define RETRY_NS 100000000u

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

static int back(void *memory, size_t size)
{
	size_t page = (size_t)getpagesize();
	char *first = (char *)((uintptr_t)memory & ~(page - 1)), *end = (char *)memory + size;
	int r = sys_advise(first, (size_t)(end - first), MADV_POPULATE_WRITE);

	if (r != -EINVAL)
		return r == -EFAULT ? -ENOSPC : r;
	/* Before Linux 5.14: have the kernel add 0 to a word of each page, atomically. */
	for (; first < end; first += page)
		if (syscall(SYS_futex, first, FUTEX_WAKE_OP_PRIVATE, 0, NULL, first,
			    FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) < 0 &&
		    errno == EFAULT)
			return -ENOSPC;
	return 0;
}

/* For Valgrind and emulators. */
static void *map_by_name(const struct heap *heap, uint32_t offset, size_t size)
{
	int fd = sys_open(AT_FDCWD, heap->path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
	void *memory = NULL;
	struct stat status;

	if (fd < 0)
		return NULL;
	if (fstat(fd, &status) == 0 && status.st_ino == heap->inode)
		memory = sys_map(size, MAP_SHARED, fd, offset);
	sys_close(fd);
	if (memory)
		(void)sys_advise(memory, size, MADV_DONTFORK);
	return memory;
}

void *heap_map(const struct heap *heap, void *known, uint32_t known_offset, uint32_t offset,
	       size_t size)
{
	size_t before = offset - known_offset;
	char *memory = sys_map_again(known, before + size);

	if (!memory)
		return map_by_name(heap, offset, size);
	if (before)
		sys_unmap(memory, before);
	return memory + before;
}

/* Any thread that takes a piece does this, since the one that mapped its region may be stopped. */
static void note_granules(struct heap *heap, const struct heap_region *region, uint32_t start,
			  uint32_t end)
{
	for (uint32_t at = start / HEAP_GRANULE * HEAP_GRANULE; at < end; at += HEAP_GRANULE)
		shm_release(&heap->granules[(region->offset + at) / HEAP_GRANULE],
			    region->memory + at);
}

int heap_start(struct heap *heap, int fd)
{
	struct heap_region *region = arena_take(heap->arena, sizeof(*region));
	char *memory = region ? sys_map(HEAP_GRANULE, MAP_SHARED, fd, 0) : NULL;
	struct stat status;
	int r;

	if (!memory)
		return -errno;
	*region = (struct heap_region){ .memory = memory, .size = HEAP_GRANULE, .used = SHM_PAGE };
	heap->region = region;
	heap->header = (struct shm_header *)memory;
	heap->inode = fstat(fd, &status) == 0 ? status.st_ino : 0;
	(void)sys_advise(memory, HEAP_GRANULE, MADV_DONTFORK);
	r = back(memory, 2 * SHM_PAGE);
	if (r == 0)
		heap->header->used = SHM_PAGE;
	return r;
}

void heap_stop(struct heap *heap)
{
	for (; heap->region; heap->region = heap->region->previous)
		sys_unmap(heap->region->memory, heap->region->size);
}

/* Adds a region after `last`, unless another thread has. */
static int extend(struct heap *heap, struct heap_region *last, uint32_t need)
{
	uint32_t offset = last->offset + last->size, page = (uint32_t)getpagesize();
	size_t size = last->size < REGION_MAX / 2 ? 2 * last->size : REGION_MAX;
	struct heap_region *region;
	char *memory;

	if (need > size || size > heap->size - offset)
		size = round_up(need, HEAP_GRANULE);
	if (size > heap->size - offset)
		return -EFBIG;
	memory = heap_map(heap, last->memory + last->size - page, offset - page, offset, size);
	region = memory ? arena_take(heap->arena, sizeof(*region)) : NULL;
	if (region)
		*region = (struct heap_region){ last, memory, offset, (uint32_t)size, 0 };
	if (memory && (!region || !shm_swap_if(&heap->region, &last, region)))
		sys_unmap(memory, size);
	return region ? 0 : -errno;
}

/* Returns the offset, or a negative errno. */
static int64_t place(struct heap *heap, uint32_t size, uint32_t alignment, uint32_t limit)
{
	for (;;) {
		struct heap_region *region = shm_acquire(&heap->region);
		uint32_t used = shm_load(&region->used), all = shm_load(&heap->header->used);
		uint32_t start = (uint32_t)round_up(used, alignment), end = start + size;
		int r;

		if (region->offset + end > limit)
			return -EFBIG;
		if (end > region->size) {
			r = shm_add(&heap->extending, 1) < HEAP_FROZEN ? extend(heap, region, size)
								       : -EBUSY;
			(void)shm_add(&heap->extending, UINT32_MAX);
			if (r < 0)
				return r;
		} else if (shm_swap_if(&region->used, &used, end)) {
			note_granules(heap, region, start, end);
			end += region->offset;
			while (all < end && !shm_swap_if(&heap->header->used, &all, end))
				;
			return region->offset + start;
		}
	}
}

bool heap_is_resting(struct heap *heap)
{
	uint64_t until = shm_load(&heap->retry_at);

	if (until && sys_clock(CLOCK_MONOTONIC_COARSE) >= until)
		shm_store(&heap->retry_at, until = 0);
	return until || shm_load(&is_confined);
}

void heap_fail(struct heap *heap, int error)
{
	shm_store(&heap->error, error);
	/* Meeting the limit of size costs no system call, and a smaller piece may still fit. */
	if (error != EFBIG && error != EBUSY)
		shm_store(&heap->retry_at, sys_clock(CLOCK_MONOTONIC_COARSE) + RETRY_NS);
}

uint32_t heap_reserve(struct heap *heap, uint32_t size, uint32_t alignment, uint32_t eighths)
{
	int saved = errno;
	int64_t r;

	if (heap_is_resting(heap))
		return 0;
	r = place(heap, size, alignment, heap->size / 8 * eighths);
	errno = saved;
	if (r < 0)
		heap_fail(heap, (int)-r);
	return r < 0 ? 0 : (uint32_t)r;
}

bool heap_back(struct heap *heap, uint32_t offset, uint32_t size)
{
	void *memory = heap_at(heap, offset, size);
	int saved = errno, r;

	if (!memory || heap_is_resting(heap))
		return false;
	r = back(memory, size);
	errno = saved;
	if (r < 0)
		heap_fail(heap, -r);
	return r == 0;
}

uint32_t heap_take(struct heap *heap, uint32_t size)
{
	uint32_t offset = heap_reserve(heap, (uint32_t)round_up(size, 8), 8, 8);
	uint32_t page = (offset + size - 1) / SHM_PAGE;

	if (offset / SHM_PAGE != page || page != shm_acquire(&heap->backed_page)) {
		if (!heap_back(heap, offset, size))
			return 0;
		shm_release(&heap->backed_page, page);
	}
	return offset;
}
