#include "libclient/log.h"

#include <errno.h>

#define BLOCK_MIN (2u << 10)
#define BLOCK_MAX (128u << 10)

void log_start(struct log *log)
{
	log->block = NULL;
	*log->shared = (struct shm_log){ 0 };
}

/* Puts a new block at *link, twice as large as the one before. */
static bool insert(struct process *process, struct log_block **link, uint32_t previous,
		   uint32_t need)
{
	uint32_t size = BLOCK_MIN;
	struct log_block *block;
	struct heap_piece piece;
	int saved = errno;

	while (size < need + sizeof(struct shm_buffer) || (size < 2 * previous && size < BLOCK_MAX))
		size *= 2;
	/* The other half of the segment is kept for totals. */
	if (shm_load(&process->header->used) > process->heap.size / 2 + SHM_HEAP / 2)
		return false;
	piece = heap_take(&process->heap, size, SHM_LINE);
	block = piece.memory ? arena_take(&process->arena, sizeof(*block)) : NULL;
	errno = saved;
	if (!block)
		return false;
	*block = (struct log_block){ .next = *link,
				     .buffer = piece.memory,
				     .offset = piece.offset,
				     .room = size - (uint32_t)sizeof(struct shm_buffer) };
	shm_in_order();
	*link = block;
	return true;
}

bool log_advance(struct log *log, struct process *process, uint32_t size, uint32_t limit)
{
	struct log_block *last = log->block, **link = last ? &last->next : &log->first;
	uint32_t before = last ? last->before + last->room : 0;

	if (before >= limit)
		return false;
	if ((!*link || (*link)->room < size) &&
	    (log->pinned || !insert(process, link, last ? last->room : 0, size)))
		return false;
	(*link)->used = (*link)->buffer->used = 0;
	(*link)->before = before;
	(*link)->number = last ? last->number + 1 : 1;
	*(last ? &last->buffer->next : &log->shared->first) = (*link)->offset;
	shm_release(&log->shared->buffers, (*link)->number);
	log->block = *link;
	return true;
}

void log_lose(struct log *log, uint64_t count, uint64_t start, uint64_t end)
{
	struct shm_log *shared = log->shared;

	if (!shared->lost_end || start < shared->lost_start)
		shared->lost_start = start;
	shm_in_order();
	if (end > shared->lost_end)
		shared->lost_end = end;
	shm_in_order();
	shared->lost += count;
}

bool log_provide(struct log *log, struct process *process, uint32_t room)
{
	struct log_block **link = &log->first;

	for (uint32_t total = 0; total < room; link = &(*link)->next) {
		/* A large log is all in blocks that any record fits. */
		if (!*link && !insert(process, link, room >= BLOCK_MAX ? BLOCK_MAX : 0, 0))
			return false;
		total += (*link)->room;
	}
	return true;
}
