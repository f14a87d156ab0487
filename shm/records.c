/* shm/records.c: copies and checks the records of pauses and of traces. */
#include "shm/drain.h"

#include <string.h>

/* The OPEN of this pause, if that is in this batch and not deep among others. It is forgotten. */
static struct batch_pause *take_open(struct drain *drain, struct open_pauses *open,
				     const struct batch_pause *end)
{
	for (size_t i = open->count; i-- > 0 && !drain->is_out_of_memory;) {
		struct batch_pause *pause =
			(struct batch_pause *)(drain->batch.data + open->places[i]);

		if (pause->start == end->start && pause->thread == end->thread &&
		    pause->item.series == end->item.series) {
			open->places[i] = open->places[--open->count];
			return pause;
		}
	}
	return NULL;
}

bool records_add_pause(struct drain *drain, struct open_pauses *open, union shm_record head,
		       const shm_u64 *words)
{
	const size_t most = sizeof(open->places) / sizeof(open->places[0]);
	const struct shm_pause *record = (const struct shm_pause *)words;
	bool has_end = head.type != BATCH_PAUSE_OPEN && head.type != BATCH_PAUSE_CANCEL;
	enum shm_kind kind = drain_kind(drain, head.series);
	struct batch_pause pause = { .item = { head.series, BATCH_PAUSE, sizeof(pause) / 8 },
				     .step = head.type };
	struct batch_pause *opened;

	if (head.type > BATCH_PAUSE_ABANDONED || head.words != sizeof(*record) / 8 - !has_end)
		return false;
	if (!kind) {
		drain->result.stray++;
		return true;
	}
	pause.thread = shm_load(&record->thread);
	pause.start = segment_time(drain->reader, shm_load(&record->start));
	pause.end = has_end ? segment_time(drain->reader, shm_load(&record->end)) : 0;
	if (kind != SHM_PHASE || (has_end && pause.end < pause.start) ||
	    catalog_find(drain->reader, head.series)->phase_kind == SHM_CONCURRENT)
		return false;
	opened = head.type == BATCH_PAUSE_OPEN ? NULL : take_open(drain, open, &pause);
	if (opened && head.type == BATCH_PAUSE_CLOSE) {
		opened->step = BATCH_PAUSE_WHOLE;
		opened->end = pause.end;
		return true;
	}
	if (head.type == BATCH_PAUSE_OPEN) {
		open->count %= most;
		open->places[open->count++] = drain->batch.size;
	}
	memcpy(drain_add(drain, &drain->batch, sizeof(pause)), &pause, sizeof(pause));
	return true;
}

/* Checks a record's size and kind, and converts the times in its payload. */
static bool convert_trace(struct drain *drain, enum shm_kind kind, struct shm_trace *record)
{
	size_t words = record->words - sizeof(*record) / 8;
	const struct shm_reader *reader = drain->reader;
	uint64_t *payload = record->payload;

	drain->last_trace_time = record->time = segment_time(reader, record->time);
	switch (record->type) {
	case SHM_TRACE_THREAD:
		return words == 2 && !record->series;
	case SHM_TRACE_EVENT:
		return kind == SHM_EVENT;
	case SHM_TRACE_PHASE:
		if (kind != SHM_PHASE || (words != 2 && words != 4) || payload[0] > payload[1])
			return false;
		payload[0] = segment_time(reader, payload[0]);
		payload[1] = segment_time(reader, payload[1]);
		return true;
	case SHM_TRACE_STATE:
		if (kind != SHM_STATE || words != 2)
			return false;
		if (payload[0] > UINT32_MAX ||
		    (payload[0] && drain_kind(drain, (uint32_t)payload[0]) != SHM_STATE))
			payload[0] = 0;
		payload[1] = segment_time(reader, payload[1]);
		return true;
	case SHM_TRACE_INT:
		return words == 1 && kind <= SHM_SAMPLER;
	case SHM_TRACE_REAL:
		return words == 1 && kind == SHM_GAUGE;
	default:
		return false;
	}
}

bool records_add_trace(struct drain *drain, union shm_record head, const shm_u64 *words)
{
	enum shm_kind kind = head.series ? drain_kind(drain, head.series) : SHM_STATE;
	uint64_t *copy;

	if (head.words < sizeof(struct shm_trace) / 8)
		return false;
	if (!kind) {
		drain->traces_lost++;
		return true;
	}
	copy = bytes_add(&drain->traces, 8 * (size_t)head.words);
	drain->is_out_of_memory |= !copy;
	if (!copy)
		return true;
	memcpy(copy, words, 8 * (size_t)head.words);
	memcpy(copy, &head, sizeof(head));
	return convert_trace(drain, kind, (struct shm_trace *)copy);
}
