/* libclient/log.h: appends to a slot's logs. Only the slot's thread does, and its signal handlers.
 */
#pragma once

#include "libclient/writer.h"

/* Puts a sample in the next empty word. False if the log is full until the daemon has taken it. */
bool log_add_sample(struct writer *writer, uint64_t id, uint64_t value);

/*
 * Takes room for a record of so many words, if at least `spare` more are left after it in its
 * block. Returns its first word, or NULL. Fill in the others, then call log_finish().
 */
HOT_INLINE shm_u64 *log_try_begin(struct writer *writer, enum shm_log_kind kind, uint32_t words,
				  uint32_t spare)
{
	uint64_t next = shm_load(&writer->next_records[kind]);
	shm_u64 *record = (shm_u64 *)(uintptr_t)(next >> 16);
	union shm_record head = { .type = SHM_RECORD_UNFINISHED, .words = (uint16_t)words };

	if (unlikely((uint16_t)next < words + spare) ||
	    unlikely(!statd_replace_(&writer->next_records[kind], next,
				     next + ((uint64_t)words << 19) - words)))
		return NULL;
	shm_store(record, head.word);
	/* Its size comes before its inside, which a reader could else take for the next record. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	return record;
}

/* The same, in a new block if need be. A record with no `spare` may pass the log's limit a little.
 */
shm_u64 *log_begin(struct writer *writer, enum shm_log_kind kind, uint32_t words, uint32_t spare);

HOT_INLINE void log_finish(shm_u64 *record, uint32_t series, uint32_t type, uint32_t words)
{
	union shm_record head = { .series = series,
				  .type = (uint16_t)type,
				  .words = (uint16_t)words };

	shm_release(record, head.word);
}

/* Makes all the blocks that the log will have from now on. */
bool log_prepare(struct writer *writer, enum shm_log_kind kind);
