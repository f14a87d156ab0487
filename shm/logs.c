/* shm/logs.c: copies and checks a bank's pauses and trace records. */
#include "shm/segment.h"

#include <errno.h>
#include <string.h>

static int copy_log(struct shm_reader *reader, const struct shm_log *log, struct decoded *out,
		    struct bytes *to)
{
	uint32_t offset = log->first;
	int r = 0;

	to->size = 0;
	for (uint32_t i = 0; r == 0 && i < log->buffers; i++)
		r = decoded_copy(reader, out, offset, to, &offset);
	return r;
}

static int decode_pause(struct shm_reader *reader, const struct shm_pause *record,
			struct decoded *out)
{
	const struct known *known = segment_series(reader, record->series);
	bool has_end = record->step == BATCH_PAUSE_WHOLE || record->step == BATCH_PAUSE_CLOSE;
	struct batch_pause *pause;

	if (!known) {
		out->stray++;
		return 0;
	}
	if (known->kind != SHM_PHASE || known->phase_kind == SHM_CONCURRENT ||
	    record->step > BATCH_PAUSE_CANCEL || (has_end && record->end < record->start))
		return -EBADMSG;
	pause = decoded_item(out, BATCH_PAUSE, record->series, sizeof(*pause));
	if (!pause)
		return -ENOMEM;
	pause->step = record->step;
	pause->thread = record->thread;
	pause->start = segment_time(reader, record->start);
	pause->end = has_end ? segment_time(reader, record->end) : 0;
	return 0;
}

static int decode_pauses(struct shm_reader *reader, const struct shm_log *log, struct decoded *out)
{
	/* The cells' copy has served. */
	struct bytes *copy = &out->cells;
	struct batch_pauses_lost *lost;
	int r = copy_log(reader, log, out, copy);

	if (r == 0 && (copy->size % sizeof(struct shm_pause) || log->lost > INT64_MAX))
		r = -EBADMSG;
	for (size_t at = 0; r == 0 && at < copy->size; at += sizeof(struct shm_pause))
		r = decode_pause(reader, (const struct shm_pause *)(copy->data + at), out);
	if (r < 0 || !log->lost_end)
		return r;
	lost = decoded_item(out, BATCH_PAUSES_LOST, 0, sizeof(*lost));
	if (!lost)
		return -ENOMEM;
	lost->count = log->lost;
	lost->end = segment_time(reader, log->lost_end);
	lost->start =
		log->lost_start < log->lost_end ? segment_time(reader, log->lost_start) : lost->end;
	return 0;
}

/* Checks a record's size and kind, and converts the times in its payload. */
static bool convert_trace(const struct shm_reader *reader, const struct known *known,
			  struct shm_trace *record)
{
	size_t words = record->words - sizeof(*record) / 8;
	enum shm_kind kind = known ? known->kind : SHM_STATE;

	switch (record->type) {
	case SHM_TRACE_THREAD:
		return words == 2 && !known;
	case SHM_TRACE_EVENT:
		return kind == SHM_EVENT;
	case SHM_TRACE_PHASE:
		if (kind != SHM_PHASE || words != 2 || record->payload[0] > record->payload[1])
			return false;
		record->payload[0] = segment_time(reader, record->payload[0]);
		record->payload[1] = segment_time(reader, record->payload[1]);
		return true;
	case SHM_TRACE_STATE:
		if (kind != SHM_STATE || words != 2)
			return false;
		known = record->payload[0] <= UINT32_MAX
				? segment_series(reader, (uint32_t)record->payload[0])
				: NULL;
		record->payload[0] = known && known->kind == SHM_STATE ? known->handle : 0;
		record->payload[1] = segment_time(reader, record->payload[1]);
		return true;
	case SHM_TRACE_INT:
		return words == 1 && kind <= SHM_SAMPLER;
	case SHM_TRACE_REAL:
		return words == 1 && kind == SHM_GAUGE;
	default:
		return false;
	}
}

static int decode_traces(struct shm_reader *reader, const struct shm_log *log, size_t skip,
			 struct decoded *out)
{
	struct bytes *copy = &out->traces;
	int r = copy_log(reader, log, out, copy);
	size_t kept = 0, size;

	for (size_t at = 0; r == 0 && at < copy->size; at += size) {
		struct shm_trace *record = (struct shm_trace *)(copy->data + at);
		const struct known *known = segment_series(reader, record->series);
		bool stray = record->series && !known;

		size = (size_t)record->words * 8;
		if (size < sizeof(*record) || size > copy->size - at ||
		    (at == 0 && (stray || record->type != SHM_TRACE_THREAD)) ||
		    (!stray && !convert_trace(reader, known, record)))
			return -EBADMSG;
		if (out->n_traces++ < skip && record->type != SHM_TRACE_THREAD)
			continue;
		if (stray) {
			out->traces_lost++;
			continue;
		}
		record->time = segment_time(reader, record->time);
		if (kept != at)
			memmove(copy->data + kept, record, size);
		kept += size;
	}
	copy->size = kept;
	return r;
}

int logs_decode(struct shm_reader *reader, const struct shm_bank *bank, size_t skip_traces,
		struct decoded *out)
{
	int r = decode_pauses(reader, &bank->pauses, out);

	if (r == 0)
		r = bank->traces.lost > INT64_MAX
			    ? -EBADMSG
			    : decode_traces(reader, &bank->traces, skip_traces, out);
	return r == -EBADMSG
		       ? segment_damaged(reader, "a bank's pauses or trace records are malformed")
		       : r;
}
