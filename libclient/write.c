/* libclient/write.c: the writes that the inline path hands over, and that other languages call. */
#include "libclient/write.h"

#include "libclient/sampler.h"
#include "libclient/thread.h"
#include "libclient/tracing.h"

#include <string.h>

void write_refuse(void)
{
	struct process *process = process_for_write();

	if (process)
		process_drop(process, SHM_DROP_RANGE, 1);
}

/* Offers what was written to the inline path, or counts that there was no room for it. */
HOT_INLINE void wrote(struct lane *lane, uint64_t id, void *keyed)
{
	if (likely(keyed))
		view_offer(lane, id, keyed);
	else
		process_drop(lane->process, SHM_DROP_SPACE, 1);
}

void write_sample(struct lane *lane, uint64_t id, uint64_t value)
{
	wrote(lane, id, sampler_add(lane, id, table_find(lane, id), value));
}

HOT_INLINE struct lane *begin(uint8_t gate, bool in_range)
{
	if (gate & SHM_GATE_OFF)
		return NULL;
	if (likely(in_range))
		return thread_begin_write();
	write_refuse();
	return NULL;
}

HOT_INLINE void end(struct lane *lane, uint64_t id, uint8_t gate, enum shm_trace_type type,
		    uint64_t value)
{
	if (unlikely(gate & SHM_GATE_TRACED))
		tracing_write(lane, id, type, 0, value, 0);
	thread_end_write(lane);
}

static __attribute__((noinline)) void add(uint64_t id, enum kind kind, int64_t n)
{
	uint8_t gate = thread_gate(id, kind, kind);
	struct lane *lane = begin(gate, n >= 0 || kind == KIND_LEVEL);
	struct statd_sum_ *cell;

	if (!lane)
		return;
	cell = cells_add(lane, id, wide_of(n));
	/* From 2^63 on, an inline add could wrap a counter. */
	if (!cell || kind == KIND_LEVEL || cell->value <= INT64_MAX)
		wrote(lane, id, cell);
	end(lane, id, gate, SHM_TRACE_INT, (uint64_t)n);
}

void statd_add(statd_counter counter, uint64_t n)
{
	if (id_kind(counter.id) != KIND_COUNTER || n > INT64_MAX ||
	    !statd_try_add_(counter.id, n, false))
		add(counter.id, KIND_COUNTER, (int64_t)n);
}

void statd_level_add(statd_level level, int64_t n)
{
	if (id_kind(level.id) != KIND_LEVEL || !statd_try_add_(level.id, (uint64_t)n, true))
		add(level.id, KIND_LEVEL, n);
}

static __attribute__((noinline)) void set(uint64_t id, uint64_t type, uint64_t bits)
{
	uint8_t gate = thread_gate(id, KIND_GAUGE, KIND_GAUGE);
	struct lane *lane = begin(gate, true);
	struct record *record;

	if (!lane)
		return;
	record = cells_get(lane, id);
	if (record) {
		struct shm_gauge *gauge = record->head.target;
		void *field = type == SHM_GAUGE_INT ? (void *)&gauge->integer : &gauge->real;

		shm_store((shm_u64 *)field, bits);
		/* Release: the value comes before the type that points at it. */
		shm_release(&gauge->type, type);
	}
	wrote(lane, id, record);
	end(lane, id, gate, type == SHM_GAUGE_INT ? SHM_TRACE_INT : SHM_TRACE_REAL, bits);
}

void statd_set(statd_gauge gauge, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	if (id_kind(gauge.id) != KIND_GAUGE ||
	    !statd_try_set_(gauge.id, STATD_TYPE_FLOAT, 0, value))
		set(gauge.id, SHM_GAUGE_REAL, bits);
}

void statd_set_int(statd_gauge gauge, int64_t value)
{
	if (id_kind(gauge.id) != KIND_GAUGE || !statd_try_set_(gauge.id, STATD_TYPE_INT, value, 0))
		set(gauge.id, SHM_GAUGE_INT, (uint64_t)value);
}

static __attribute__((noinline)) void sample(uint64_t id, uint64_t value)
{
	uint8_t gate = thread_gate(id, KIND_SAMPLER, KIND_SAMPLER);
	struct lane *lane = begin(gate, value <= INT64_MAX);

	if (!lane)
		return;
	write_sample(lane, id, value);
	end(lane, id, gate, SHM_TRACE_INT, value);
}

void statd_sample(statd_sampler sampler, uint64_t value)
{
	bool is_sound = id_kind(sampler.id) == KIND_SAMPLER && value <= INT64_MAX;
	struct lane *lane;
	struct record *record = is_sound ? view_open(sampler.id, &lane) : NULL, *now;

	if (unlikely(!record)) {
		sample(sampler.id, value);
		return;
	}
	now = sampler_add(lane, sampler.id, record, value);
	if (unlikely(now != record))
		wrote(lane, sampler.id, now);
	view_close(lane);
}
