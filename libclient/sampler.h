/*
 * libclient/sampler.h: the cells of a sampler or a phase. Hold the slot.
 *
 * In each epoch the first samples go into lists, as they come. Once there are enough to pay for it,
 * the series gets a run of buckets that spans them, which the inline path writes. Samples outside
 * that go into lists again, and in time earn a run of twice the size. So a series that is seldom
 * written costs little to open and to harvest, however far apart its values lie.
 */
#pragma once

#include "libclient/lane.h"

/* Each is at least twice the last, and one of more than half the buckets has them all. */
#define SAMPLER_RUNS_MAX 12u
#define SAMPLER_BUCKETS_PER_LIST 224 /* That a full list pays for: 16 for each sample. */
/* What one series can take in one bank. */
#define SAMPLER_BYTES_MAX                                                                 \
	(2 * SHM_BUCKETS * sizeof(uint64_t) + SAMPLER_RUNS_MAX * sizeof(struct shm_run) + \
	 (SHM_BUCKETS / SAMPLER_BUCKETS_PER_LIST + 1 + SAMPLER_RUNS_MAX) *                \
		 sizeof(struct shm_values))

HOT_INLINE struct shm_run *sampler_run(const struct record *record)
{
	return (void *)((char *)record->head.target - offsetof(struct shm_run, word));
}

HOT_INLINE void sampler_pay(struct record *record)
{
	if (record->owed)
		sampler_run(record)->buckets[record->owed - 1]++;
	record->owed = 0;
	shm_in_order();
}

/*
 * For phases only, which no program writes inline. Stores all of a sample but its bucket, and
 * leaves that owed until the next: to the reader it is one that was cut short. A store whose
 * address depends on the clock would hold up the next reading of the clock, by 10 ns on AMD.
 * False, with nothing new stored, if the run cannot take it.
 */
HOT_INLINE bool sampler_try_ahead(struct record *record, uint64_t value)
{
	uint32_t at = statd_bucket_(value) - record->head.first;
	struct statd_run_ *run = record->head.target;
	uint64_t word;

	if (unlikely(at >= record->head.buckets) ||
	    unlikely(__builtin_add_overflow(run->word, 2 * value + 1, &word)))
		return false;
	sampler_pay(record);
	statd_begin_sample_(run, value, word);
	record->owed = (uint16_t)(at + 1);
	return true;
}

/* `record` is what table_find() gives, and value is under 2^63. Returns the record as it is now, or
 * NULL if there is no room. */
struct record *sampler_add(struct lane *lane, uint64_t id, struct record *record, uint64_t value);
/* Adds the samples of a cell with this head. False if there is no room, or it is damaged. */
bool sampler_merge(struct lane *lane, uint64_t id, struct shm_cell *cell, struct shm_cell head);
/* For a record that is new: finishes a sample that was cut short or owed, if there is one. */
void sampler_mend(const struct record *record);
