/* libclient/write.h: stores a sample, for samplers and phases alike. Hold the slot. */
#pragma once

#include "libclient/cells.h"

/* The steps and their order are those of statd_try_sample_(). value is under 2^63. */
HOT_INLINE void write_sample(struct lane *lane, uint64_t id, uint64_t value)
{
	uint32_t bucket = shm_bucket(value), octave = bucket >> SHM_OCTAVE_BITS;
	struct statd_samples_ *samples = cells_get(lane, id);
	struct shm_samples *cell;
	uint64_t word;

	if (unlikely(samples && !samples->octaves[octave]))
		samples = cells_octave(lane, id, octave);
	if (unlikely(!samples)) {
		process_drop(lane->process, SHM_DROP_SPACE, 1);
		return;
	}
	cell = cells_samples(samples);
	cell->pending = value;
	shm_in_order();
	if (unlikely(__builtin_add_overflow(cell->word, 2 * value + 1, &word)))
		cells_spill(&cell->spill, wide_of_unsigned(value), 1);
	else
		shm_store(&cell->word, word);
	shm_in_order();
	if (value < cell->min)
		shm_store(&cell->min, value);
	if (value > cell->max)
		shm_store(&cell->max, value);
	shm_in_order();
	samples->octaves[octave][bucket % SHM_OCTAVE_BUCKETS]++;
}

/* Counts a value that is out of range. */
void write_refuse(void);
