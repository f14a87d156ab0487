#include "libclient/tracing.h"

#define THREAD_WORDS 2u

static bool name_thread(struct lane *lane)
{
	uint32_t size = sizeof(struct shm_trace) + 8 * THREAD_WORDS;
	struct shm_trace *record =
		log_reserve(&lane->bank->traces, lane->process, size, TRACE_BYTES_MAX);

	if (!record)
		return false;
	*record = (struct shm_trace){ .type = SHM_TRACE_THREAD,
				      .words = (uint16_t)(size / 8),
				      .time = clock_now() };
	record->payload[0] = lane->thread->serial;
	record->payload[1] = (uint64_t)lane->thread->tid;
	tracing_end(lane, THREAD_WORDS);
	return true;
}

struct shm_trace *tracing_begin_slowly(struct lane *lane, uint64_t id, uint32_t size)
{
	struct log *log = &lane->bank->traces;
	struct shm_trace *record = NULL;
	uint64_t now;

	if (!lane->thread_is_traced)
		lane->thread_is_traced = name_thread(lane);
	if (lane->thread_is_traced)
		record = log_reserve(log, lane->process, size, TRACE_BYTES_MAX);
	if (record)
		return record;
	now = clock_now();
	log_lose(log, !cells_add(lane, id_make(KIND_LOST, id_handle(id)), wide_of(1)), now, now);
	return NULL;
}

void tracing_write(struct lane *lane, uint64_t id, enum shm_trace_type type, uint64_t time,
		   uint64_t first, uint64_t second)
{
	uint32_t words = type == SHM_TRACE_PHASE || type == SHM_TRACE_STATE ? 2 : 1;
	struct shm_trace *record = tracing_begin(lane, id, type, words);

	if (!record)
		return;
	if (time)
		record->time = time;
	record->payload[0] = first;
	if (words == 2)
		record->payload[1] = second;
	tracing_end(lane, words);
}
