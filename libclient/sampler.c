#include "libclient/sampler.h"

#include "libclient/cells.h"

/* Buckets from `low` to `high`, both included. */
struct span {
	uint32_t low;
	uint32_t high;
};

static struct span span_of(uint64_t value)
{
	uint32_t bucket = shm_bucket(value & INT64_MAX);

	return (struct span){ bucket, bucket };
}

static struct span joined(struct span a, struct span b)
{
	return (struct span){ a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high };
}

static bool covers(const struct record *record, struct span span)
{
	return span.low - record->head.first < record->head.buckets &&
	       span.high - record->head.first < record->head.buckets;
}

static struct shm_values *values_of(const struct lane *lane, const struct record *record)
{
	return record->values ? bank_at(lane->bank, record->values) : NULL;
}

/* The run to follow the record's: one with that and `span` in its middle. */
static struct span next_run(const struct record *record, struct span span)
{
	uint32_t last = record ? record->head.buckets : 0, size, width, below;

	if (last && record->head.first <= SHM_BUCKETS - last)
		span = joined(span,
			      (struct span){ record->head.first, record->head.first + last - 1 });
	width = span.high - span.low + 1;
	size = width + width / 4 > 2 * last ? width + width / 4 : 2 * last;
	if (size > SHM_BUCKETS / 2)
		return (struct span){ 0, SHM_BUCKETS - 1 };
	below = (size - width) / 2;
	span.low = span.low > below ? span.low - below : 0;
	if (span.low > SHM_BUCKETS - size)
		span.low = SHM_BUCKETS - size;
	return (struct span){ span.low, span.low + size - 1 };
}

static uint32_t run_size(struct span span)
{
	return (uint32_t)sizeof(struct shm_run) + (span.high - span.low + 1) * 8;
}

static struct shm_run *append_run(struct lane *lane, uint64_t id, struct span span)
{
	struct shm_run *run = cells_append(lane, id, SHM_CELL_RUN, run_size(span));

	if (run) {
		memory_zero(&run->first, run_size(span) - sizeof(run->cell));
		run->first = span.low;
		run->min = UINT64_MAX;
	}
	return run;
}

/* The steps and their order are those of statd_try_sample_(). */
static void add_to_run(struct shm_run *run, uint32_t at, uint64_t value)
{
	uint64_t word;

	run->pending = value;
	shm_in_order();
	if (unlikely(__builtin_add_overflow(run->word, 2 * value + 1, &word)))
		cells_spill(&run->spill, wide_of_unsigned(value), 1);
	else
		shm_store(&run->word, word);
	shm_in_order();
	if (value < run->min)
		shm_store(&run->min, value);
	if (value > run->max)
		shm_store(&run->max, value);
	shm_in_order();
	shm_store(&run->buckets[at], run->buckets[at] + 1);
}

/* A new cell has its first sample before it counts, so that the reader never meets an empty one. */
static struct record *begin_run(struct lane *lane, uint64_t id, struct span span, uint64_t value)
{
	struct shm_run *run = append_run(lane, id, span);

	if (!run)
		return NULL;
	add_to_run(run, shm_bucket(value) - span.low, value);
	return cells_commit(lane, id, SHM_CELL_RUN, run_size(span));
}

static struct record *begin_list(struct lane *lane, uint64_t id, uint64_t value)
{
	struct shm_values *list = cells_append(lane, id, SHM_CELL_VALUES, sizeof(*list));

	if (!list)
		return NULL;
	list->count = 1;
	list->values[0] = value;
	return cells_commit(lane, id, SHM_CELL_VALUES, sizeof(*list));
}

static struct record *after_full_list(struct lane *lane, uint64_t id, const struct record *record,
				      uint64_t value)
{
	const struct shm_values *list = values_of(lane, record);
	struct span span = span_of(value);

	for (size_t i = 0; i < SHM_VALUES; i++)
		span = joined(span, span_of(list->values[i]));
	span = next_run(record, span);
	return (span.high - span.low) / SAMPLER_BUCKETS_PER_LIST < record->lists
		       ? begin_run(lane, id, span, value)
		       : begin_list(lane, id, value);
}

struct record *sampler_add(struct lane *lane, uint64_t id, struct record *record, uint64_t value)
{
	struct shm_values *list = record ? values_of(lane, record) : NULL;
	uint64_t count = list ? shm_load(&list->count) : 0;

	if (record && covers(record, span_of(value))) {
		sampler_pay(record);
		add_to_run(sampler_run(record), shm_bucket(value) - record->head.first, value);
		return record;
	}
	if (!list)
		return begin_list(lane, id, value);
	if (count >= SHM_VALUES)
		return after_full_list(lane, id, record, value);
	list->values[count] = value;
	shm_release(&list->count, count + 1);
	return record;
}

static bool merge_run(struct lane *lane, uint64_t id, struct shm_run *from, uint32_t buckets)
{
	uint64_t count = shm_run_settle(from, buckets);
	struct span span = joined(span_of(from->min), span_of(from->max));
	uint32_t first = (uint32_t)from->first;
	struct record *record = table_find(lane, id);
	struct shm_run *to;

	if (!count || span.low < first || span.high - first >= buckets)
		return false;
	if (!record || !covers(record, span)) {
		struct span larger = next_run(record, span);

		if (!append_run(lane, id, larger))
			return false;
		record = cells_commit(lane, id, SHM_CELL_RUN, run_size(larger));
	}
	if (!covers(record, span))
		return false;
	to = sampler_run(record);
	cells_spill(&to->spill, shm_run_sum(from, count), count);
	to->min = from->min < to->min ? from->min : to->min;
	to->max = from->max > to->max ? from->max : to->max;
	for (uint32_t bucket = span.low; bucket <= span.high; bucket++)
		to->buckets[bucket - record->head.first] += from->buckets[bucket - first];
	return true;
}

bool sampler_merge(struct lane *lane, uint64_t id, struct shm_cell *cell, struct shm_cell head)
{
	const struct shm_values *list = (const struct shm_values *)cell;

	if (head.type == SHM_CELL_RUN)
		return merge_run(lane, id, (struct shm_run *)cell, shm_run_buckets(head));
	for (size_t i = 0; i < SHM_VALUES && i < list->count; i++)
		if (!sampler_add(lane, id, table_find(lane, id), list->values[i] & INT64_MAX))
			return false;
	return true;
}

void sampler_mend(const struct record *record)
{
	if (record->head.buckets)
		(void)shm_run_settle(sampler_run(record), record->head.buckets);
}
