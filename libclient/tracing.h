/* libclient/tracing.h: writes trace records. */
#pragma once

#include "libclient/write.h"
#include "proto/trace/record.h"

#define TRACE_HEAD_WORDS ((uint32_t)sizeof(struct shm_trace) / 8)

/* A record with its time, and room for `words` of payload. Fill that in, then call tracing_end().
 * NULL if it is lost; that is counted. */
struct shm_trace *tracing_begin(struct writer *writer, uint64_t id, uint32_t words);
void tracing_end(struct shm_trace *record, uint64_t id, enum shm_trace_type type, uint32_t words);

/* A whole record. A time of 0 means now. */
void tracing_add(struct writer *writer, uint64_t id, enum shm_trace_type type, uint64_t time,
		 const uint64_t *payload, uint32_t words);

HOT_INLINE void tracing_add_number(const struct write *write, enum shm_trace_type type,
				   uint64_t bits)
{
	if (unlikely(write->gate & SHM_GATE_TRACED))
		tracing_add(write->writer, write->id, type, 0, &bits, 1);
}
