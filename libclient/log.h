/* libclient/log.h: a bank's pauses or trace records, in a chain of buffers. Hold the slot. */
#pragma once

#include "libclient/process.h"

struct log_block {
	struct log_block *next;
	struct shm_buffer *buffer;
	uint32_t offset;
	uint32_t room;
	uint32_t used;
	uint32_t number; /* From 1. */
	uint32_t before; /* The room of the blocks before it. */
};

struct log {
	struct log_block *block; /* NULL until the epoch's first record. */
	struct log_block *first;
	struct shm_log *shared;
	bool pinned; /* It may not grow, since that takes system calls. */
};

void log_start(struct log *log);

/* Goes on to a block with `size` bytes free, unless the log has passed `limit` bytes. */
bool log_advance(struct log *log, struct process *process, uint32_t size, uint32_t limit);

/* Room for a record, which counts from log_commit(); or NULL. */
HOT_INLINE void *log_reserve(struct log *log, struct process *process, uint32_t size,
			     uint32_t limit)
{
	if (unlikely(!log->block || size > log->block->room - log->block->used) &&
	    !log_advance(log, process, size, limit))
		return NULL;
	return (char *)log->block->buffer->data + log->block->used;
}

HOT_INLINE void log_commit(struct log *log, uint32_t size)
{
	struct log_block *block = log->block;

	shm_in_order();
	block->used += size;
	shm_release(&block->buffer->used, block->used);
}

/* Notes that something between those times is missing, and adds `count` to what is lost. */
void log_lose(struct log *log, uint64_t count, uint64_t start, uint64_t end);

/* Makes the chain at least `room` bytes long. */
bool log_provide(struct log *log, struct process *process, uint32_t room);
