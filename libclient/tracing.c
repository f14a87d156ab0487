/* libclient/tracing.c: appends to a slot's log of trace records, and counts those with no room. */
#include "libclient/tracing.h"

#include "libclient/log.h"

static struct shm_trace *begin(struct writer *writer, uint32_t words)
{
	struct shm_trace *record =
		(struct shm_trace *)log_begin(writer, SHM_LOG_TRACES, TRACE_HEAD_WORDS + words, 0);

	if (record)
		record->time = clock_now(&writer->clock);
	return record;
}

void tracing_end(struct shm_trace *record, uint64_t id, enum shm_trace_type type, uint32_t words)
{
	log_finish((shm_u64 *)record, id_handle(id), type, TRACE_HEAD_WORDS + words);
}

/* Several threads may have had the slot before the daemon reads it. */
static bool name_thread(struct writer *writer)
{
	struct shm_trace *record = begin(writer, 2);

	if (record) {
		record->payload[0] = writer->slot->thread.serial;
		record->payload[1] = (uint64_t)writer->slot->thread.tid;
		tracing_end(record, 0, SHM_TRACE_THREAD, 2);
	}
	return record;
}

static void count_lost(struct writer *writer, uint64_t id)
{
	struct annex *annex = writer_annex(writer, id);
	struct shm_sum *lost = annex ? annex->lost : NULL;

	if (annex && (!lost || shm_load(&lost->cell.series) != id_handle(id)))
		annex->lost = lost = cell_make(writer, id_handle(id), SHM_CELL_LOST);
	(void)statd_add_to_(lost ? &lost->written : &writer->slot->traces_lost, 1);
	if (lost)
		cell_wake(writer, lost);
}

struct shm_trace *tracing_begin(struct writer *writer, uint64_t id, uint32_t words)
{
	struct shm_trace *record;

	if (!writer->is_named)
		writer->is_named = name_thread(writer);
	record = writer->is_named ? begin(writer, words) : NULL;
	if (!record)
		count_lost(writer, id);
	writer_wake(writer);
	return record;
}

void tracing_add(struct writer *writer, uint64_t id, enum shm_trace_type type, uint64_t time,
		 const uint64_t *payload, uint32_t words)
{
	struct shm_trace *record = tracing_begin(writer, id, words);

	if (!record)
		return;
	if (time)
		record->time = time;
	memory_copy(record->payload, payload, 8 * (size_t)words);
	tracing_end(record, id, type, words);
}
