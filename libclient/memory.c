#include "libclient/memory.h"

#include "base/sys.h"
#include "shm/layout.h"

#include <sys/mman.h>

#define SMALLEST_PAGE 4096u
#define BLOCK_SIZE (64u << 10)
#define ALIGNMENT 32u /* And the room for a block's head. */

static_assert(sizeof(struct paged) / sizeof(void *) << PAGED_BITS == SHM_INDEXES, "one for each");

struct arena_block {
	struct arena_block *previous;
	size_t size;
	size_t used;
};

/* Where this is refused (before Linux 4.14, and in emulators), the atfork handler serves. */
void memory_wipe_on_fork(void *memory, size_t size)
{
	(void)sys_advise(memory, size, MADV_WIPEONFORK);
}

void *memory_map(size_t size, enum memory_fate fate)
{
	void *memory = sys_map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory && fate == MEMORY_WIPED)
		memory_wipe_on_fork(memory, size);
	return memory;
}

void memory_touch(void *memory, size_t size)
{
	volatile char *bytes = memory;

	for (size_t at = 0; at < size; at += SMALLEST_PAGE)
		bytes[at] = bytes[at];
	if (size)
		bytes[size - 1] = bytes[size - 1];
}

void *arena_take(struct arena *arena, size_t size)
{
	size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
	for (;;) {
		struct arena_block *block = shm_acquire(&arena->block), *larger;
		size_t used = block ? shm_load(&block->used) : 0;

		if (block && size <= block->size - used) {
			if (shm_swap_if(&block->used, &used, used + size))
				return (char *)block + used;
			continue;
		}
		used = size + ALIGNMENT > BLOCK_SIZE ? size + ALIGNMENT : BLOCK_SIZE;
		larger = memory_map(used, arena->fate);
		if (!larger)
			return NULL;
		*larger = (struct arena_block){ block, used, ALIGNMENT };
		if (!shm_swap_if(&arena->block, &block, larger))
			sys_unmap(larger, used);
	}
}

void arena_free(struct arena *arena)
{
	while (arena->block) {
		struct arena_block *block = arena->block;

		arena->block = block->previous;
		sys_unmap(block, block->size);
	}
}

void *paged_make(struct paged *paged, struct arena *arena, uint32_t index, size_t item_size)
{
	void *item = paged_find(paged, index, item_size), *page, *none = NULL;

	if (item)
		return item;
	page = arena_take(arena, item_size << PAGED_BITS);
	if (page)
		(void)shm_swap_if(&paged->pages[index >> PAGED_BITS], &none, page);
	return paged_find(paged, index, item_size);
}

void memory_copy(void *to, const void *from, size_t size)
{
	typedef uint64_t word __attribute__((aligned(1), may_alias));
	const char *in = from;
	char *out = to;

	for (; size >= sizeof(word);
	     in += sizeof(word), out += sizeof(word), size -= sizeof(word)) {
		*(word *)out = *(const word *)in;
		__asm__("" : "+r"(out)); /* Keeps the compiler from making this a call. */
	}
	while (size--)
		*(volatile char *)out++ = *in++;
}
