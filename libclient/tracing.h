/* libclient/tracing.h: writes trace records. Hold the slot. */
#pragma once

#include "libclient/cells.h"
#include "libclient/clock.h"
#include "proto/trace/record.h"

#define TRACE_BYTES_MAX (16u << 20) /* For one thread, between two harvests. */

struct shm_trace *tracing_begin_slowly(struct lane *lane, uint64_t id, uint32_t size);

/* A record with room for `words` of payload, which counts from tracing_end(). NULL if it is lost;
 * that is counted. */
HOT_INLINE struct shm_trace *tracing_begin(struct lane *lane, uint64_t id, enum shm_trace_type type,
					   uint32_t words)
{
	const struct log_block *block = lane->bank->traces.block;
	uint32_t size = (uint32_t)sizeof(struct shm_trace) + 8 * words;
	struct shm_trace *record;

	if (likely(lane->thread_is_traced && size <= block->room - block->used))
		record = (struct shm_trace *)((char *)block->buffer->data + block->used);
	else
		record = tracing_begin_slowly(lane, id, size);
	if (likely(record)) {
		record->series = id_handle(id);
		record->type = (uint16_t)type;
		record->words = (uint16_t)(size / 8);
		record->time = clock_now();
	}
	return record;
}

HOT_INLINE void tracing_end(struct lane *lane, uint32_t words)
{
	log_commit(&lane->bank->traces, (uint32_t)sizeof(struct shm_trace) + 8 * words);
}

/* A whole record, with one or two words of payload. A time of 0 means now. */
void tracing_write(struct lane *lane, uint64_t id, enum shm_trace_type type, uint64_t time,
		   uint64_t first, uint64_t second);
