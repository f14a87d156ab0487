/* libclient/memory.c: maps private memory, and hands it out in pieces. */
#include "libclient/memory.h"

#include "base/sys.h"
#include "shm/alloc.h"
#include "shm/layout.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAP_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define LARGEST_PAGE 65536u
#define BLOCK_SIZE (64u << 10)
#define LARGEST_BLOCK (256u << 20)
#define ALIGNMENT 32u /* And the room for a block's head. */

static_assert(sizeof(struct paged) / sizeof(void *) << PAGED_BITS == SHM_INDEXES, "one for each");

bool is_confined;
bool memory_is_at_lock_limit;

struct arena_block {
	struct arena_block *previous;
	size_t size;
	size_t used;
	size_t total; /* With the blocks before it. */
};

/*
 * After mlockall(), all of a mapping counts against RLIMIT_MEMLOCK, and a few tables would leave
 * the program none for its own stacks. So under that limit a table grows from a page that is
 * unlocked.
 */
static void *map_table(size_t size)
{
	struct rlimit limit;
	void *page, *table;

	if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) < 0 ||
	    limit.rlim_cur == RLIM_INFINITY)
		return sys_map(size, MAP_FLAGS, -1, 0);
	page = sys_map(SHM_PAGE, MAP_FLAGS, -1, 0);
	if (!page)
		return NULL;
	/* Only locked memory refuses this. */
	if (sys_advise(page, SHM_PAGE, MADV_DONTNEED) < 0)
		sys_unlock_memory(page, SHM_PAGE);
	table = sys_map_grow(page, SHM_PAGE, size);
	if (!table)
		sys_unmap(page, SHM_PAGE);
	return table;
}

void *memory_map(size_t size, enum memory_fate fate)
{
	bool is_table = size > SHM_SERIES * sizeof(void *);
	void *memory;

	if (shm_load(&is_confined)) {
		errno = EPERM;
		return NULL;
	}
	memory = is_table ? map_table(size) : sys_map(size, MAP_FLAGS, -1, 0);
	shm_store(&memory_is_at_lock_limit, !memory && errno == EAGAIN);
	/* Where this is refused (before Linux 4.14, and in emulators), the atfork handler serves.
	 */
	if (memory && fate == MEMORY_WIPED)
		(void)sys_advise(memory, size, MADV_WIPEONFORK);
	/* Most of a table is never touched. */
	if (memory && is_table)
		(void)sys_advise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

void memory_clear(void *memory, size_t size)
{
	size_t head = -(uintptr_t)memory % LARGEST_PAGE;
	size_t middle = size > head ? (size - head) / LARGEST_PAGE * LARGEST_PAGE : 0;

	if (middle && sys_advise((char *)memory + head, middle, MADV_DONTNEED) == 0) {
		memory_fill((char *)memory + head + middle, size - head - middle, 0);
		size = head;
	}
	memory_fill(memory, size, 0);
}

/* An eighth of all so far, so that tens of thousands of threads' tables take few mappings. */
static struct arena_block *map_block(const struct arena *arena, struct arena_block *last,
				     size_t need)
{
	size_t total = last ? last->total : 0, least = need > BLOCK_SIZE ? need : BLOCK_SIZE;
	size_t size = (total / 8 < LARGEST_BLOCK ? total / 8 : LARGEST_BLOCK) / least * least;
	struct arena_block *block = size ? memory_map(size, arena->fate) : NULL;

	if (!block)
		block = memory_map(size = least, arena->fate);
	if (block)
		*block = (struct arena_block){ last, size, ALIGNMENT, total + size };
	return block;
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
		larger = map_block(arena, block, size + ALIGNMENT);
		if (!larger)
			return NULL;
		if (!shm_swap_if(&arena->block, &block, larger))
			sys_unmap(larger, larger->size);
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

/* For the reader, which may run inside an allocator. Each piece is a mapping, after its size. */
void *shm_resize(void *memory, size_t size)
{
	size_t had = memory ? *(size_t *)((char *)memory - ALIGNMENT) - ALIGNMENT : 0;
	size_t whole = (size + ALIGNMENT + SHM_PAGE - 1) / SHM_PAGE * SHM_PAGE;
	char *larger;

	if (memory && size <= had)
		return memory;
	larger = memory_map(whole, MEMORY_INHERITED);
	if (!larger)
		return NULL;
	*(size_t *)larger = whole;
	memory_copy(larger + ALIGNMENT, memory, had);
	shm_free(memory);
	return larger + ALIGNMENT;
}

void shm_free(void *memory)
{
	if (memory)
		sys_unmap((char *)memory - ALIGNMENT, *(size_t *)((char *)memory - ALIGNMENT));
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

void memory_fill(void *words, size_t size, uint64_t word)
{
	typedef uint64_t line __attribute__((vector_size(64), aligned(4), may_alias));
	typedef uint32_t single __attribute__((may_alias));
	char *p = words;

	for (; size >= sizeof(line); p += sizeof(line), size -= sizeof(line)) {
		*(line *)p = (line){ word, word, word, word, word, word, word, word };
		__asm__("" : "+r"(p)); /* Keeps the compiler from making this a call. */
	}
	for (size_t i = 0; i < size / sizeof(single); i++)
		((volatile single *)p)[i] = (uint32_t)word;
}
