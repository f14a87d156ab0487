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

#define REGION_MIN (64u << 10) /* A multiple of every page size. */
#define REGION_MAX (1u << 20)
#define RETRY_NS 100000000u

struct heap_region {
	struct heap_region *previous;
	char *memory;
	uint32_t offset;
	uint32_t size;
	uint32_t used;
};

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

int heap_back(void *memory, size_t size)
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

int heap_start(struct heap *heap, int fd)
{
	struct heap_region *region = arena_take(heap->arena, sizeof(*region));
	struct stat status;

	if (!region)
		return -ENOMEM;
	if (fstat(fd, &status) < 0)
		return -errno;
	region->memory = sys_map(REGION_MIN, MAP_SHARED, fd, SHM_HEAP);
	if (!region->memory)
		return -errno;
	region->offset = SHM_HEAP;
	region->size = REGION_MIN;
	region->used = HEAP_PAGE;
	heap->first_page = region->memory;
	heap->inode = status.st_ino;
	heap->region = region;
	heap->header->used = SHM_HEAP;
	return sys_advise(region->memory, region->size, MADV_DONTFORK);
}

void heap_stop(struct heap *heap)
{
	for (struct heap_region *region = heap->region; region; region = region->previous)
		sys_unmap(region->memory, region->size);
}

/* Adds a region after `last`, unless another thread has. */
static int extend(struct heap *heap, struct heap_region *last, size_t need)
{
	uint32_t offset = last->offset + last->size, page = (uint32_t)getpagesize();
	size_t size = last->size < REGION_MAX / 2 ? 2 * last->size : REGION_MAX;
	struct heap_region *region;
	char *memory;

	if (need > size || size > heap->size - offset)
		size = round_up(need, REGION_MIN);
	if (size > heap->size - offset)
		return -EFBIG;
	memory = heap_map(heap, last->memory + last->size - page, offset - page, offset, size);
	if (!memory)
		return -ENOMEM;
	region = arena_take(heap->arena, sizeof(*region));
	if (region)
		*region = (struct heap_region){ last, memory, offset, (uint32_t)size, 0 };
	if (!region || !shm_swap_if(&heap->region, &last, region))
		sys_unmap(memory, size);
	return region ? 0 : -ENOMEM;
}

static int back_piece(struct heap *heap, struct heap_piece piece, uint32_t size)
{
	uint32_t page = (uint32_t)getpagesize(), end = piece.offset + size;
	uint32_t known = shm_acquire(&heap->backed_page), used = shm_load(&heap->header->used);

	if (piece.offset / page != known || (end - 1) / page != known) {
		int r = heap_back(piece.memory, size);

		if (r < 0)
			return r;
		shm_release(&heap->backed_page, (end - 1) / page);
	}
	while (used < end && !shm_swap_if(&heap->header->used, &used, end))
		;
	return 0;
}

static int take(struct heap *heap, uint32_t size, uint32_t alignment, struct heap_piece *ret)
{
	for (;;) {
		struct heap_region *region = shm_acquire(&heap->region);
		uint32_t used = shm_load(&region->used);
		uint32_t start = (uint32_t)round_up(used, alignment), end = start + size;
		int r;

		if (end > region->size) {
			r = extend(heap, region, size);
			if (r < 0)
				return r;
		} else if (shm_swap_if(&region->used, &used, end)) {
			*ret = (struct heap_piece){ region->memory + start,
						    region->offset + start };
			r = back_piece(heap, *ret, size);
			if (r < 0)
				(void)shm_swap_if(&region->used, &end, used);
			return r;
		}
	}
}

struct heap_piece heap_take_page(struct heap *heap)
{
	void *first = __atomic_exchange_n(&heap->first_page, NULL, __ATOMIC_RELAXED);

	return first && heap_back(first, HEAP_PAGE) == 0 ? (struct heap_piece){ first, SHM_HEAP }
							 : heap_take(heap, HEAP_PAGE, HEAP_PAGE);
}

void heap_give_back(struct heap *heap, struct heap_piece piece, uint32_t size)
{
	struct heap_region *region = shm_acquire(&heap->region);
	uint32_t end = piece.offset - region->offset + size;

	if (piece.offset >= region->offset)
		(void)shm_swap_if(&region->used, &end, end - size);
}

bool heap_is_resting(const struct heap *heap)
{
	uint64_t until = shm_load(&heap->retry_at);

	return until && sys_clock(CLOCK_MONOTONIC) < until;
}

struct heap_piece heap_take(struct heap *heap, size_t size, uint32_t alignment)
{
	struct heap_piece piece = { 0 };
	int saved = errno, r = -EFBIG;

	if (heap_is_resting(heap))
		return piece;
	if (size < heap->size)
		r = take(heap, (uint32_t)round_up(size, alignment), alignment, &piece);
	errno = saved;
	if (r == 0)
		return piece;
	shm_store(&heap->error, -r);
	/* Meeting the limit of size costs no system call, and a smaller piece may still fit. */
	if (r != -EFBIG)
		shm_store(&heap->retry_at, sys_clock(CLOCK_MONOTONIC) + RETRY_NS);
	return (struct heap_piece){ 0 };
}
