/* shm/samples.c: checks the copy of a sampler's cell, and turns it into a batch's item. */
#include "shm/segment.h"

#include <errno.h>

#define SUM_TOLERANCE 1e-9

/* An item with room for that many buckets, and none yet. */
static struct batch_samples *begin(struct decoded *out, uint32_t series, size_t buckets)
{
	struct batch_samples *samples =
		decoded_item(out, BATCH_SAMPLES, series,
			     sizeof(*samples) + buckets * sizeof(samples->buckets[0]));

	if (samples)
		*samples = (struct batch_samples){ .item = samples->item };
	return samples;
}

/* Whether the extremes and the sum agree with the histogram. */
static bool agrees(const struct batch_samples *samples)
{
	double sum = wide_to_double(samples->sum), count = (double)samples->count;

	return samples->n_buckets && samples->min <= samples->max && samples->max <= INT64_MAX &&
	       shm_bucket(samples->min) == samples->buckets[0].bucket &&
	       shm_bucket(samples->max) == samples->buckets[samples->n_buckets - 1].bucket &&
	       sum >= (double)samples->min * count * (1 - SUM_TOLERANCE) &&
	       sum <= (double)samples->max * count * (1 + SUM_TOLERANCE);
}

/* Gives back the room that the item did not need, or all of it if the item makes no sense. */
static int end(struct decoded *out, struct batch_samples *samples)
{
	size_t size = sizeof(*samples) + (size_t)samples->n_buckets * sizeof(samples->buckets[0]);

	out->batch.size -= (size_t)samples->item.words * 8;
	if (!agrees(samples))
		return -EBADMSG;
	samples->item.words = (uint16_t)(size / 8);
	out->batch.size += size;
	return 0;
}

static void sort(shm_u64 *values, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		uint64_t value = values[i];
		size_t at = i;

		for (; at > 0 && values[at - 1] > value; at--)
			values[at] = values[at - 1];
		values[at] = value;
	}
}

int samples_decode_values(struct decoded *out, struct shm_values *cell)
{
	size_t count = (size_t)cell->count;
	struct batch_samples *samples;

	if (cell->count == 0 || cell->count > SHM_VALUES)
		return -EBADMSG;
	samples = begin(out, cell->cell.series, count);
	if (!samples)
		return -ENOMEM;
	sort(cell->values, count);
	samples->count = count;
	samples->min = cell->values[0];
	samples->max = cell->values[count - 1];
	for (size_t i = 0; i < count; i++) {
		uint32_t bucket = shm_bucket(cell->values[i]);

		if (i == 0 || bucket != samples->buckets[samples->n_buckets - 1].bucket)
			samples->buckets[samples->n_buckets++] = (struct batch_bucket){ bucket, 0 };
		samples->buckets[samples->n_buckets - 1].count++;
		samples->sum = wide_add(samples->sum, wide_of_unsigned(cell->values[i]));
	}
	return end(out, samples);
}

int samples_decode_run(struct decoded *out, struct shm_run *cell)
{
	uint32_t buckets = shm_run_buckets(cell->cell), n = 0;
	uint64_t count = shm_run_settle(cell, buckets);
	struct batch_samples *samples;

	if (count == 0 || buckets > SHM_BUCKETS || cell->first > SHM_BUCKETS - buckets)
		return -EBADMSG;
	samples = begin(out, cell->cell.series, buckets);
	if (!samples)
		return -ENOMEM;
	/* With no branch, since the empty buckets follow no pattern. */
	for (uint32_t i = 0; i < buckets; i++) {
		samples->buckets[n] = (struct batch_bucket){ cell->first + i, cell->buckets[i] };
		n += cell->buckets[i] != 0;
	}
	samples->n_buckets = n;
	samples->count = count;
	samples->min = cell->min;
	samples->max = cell->max;
	samples->sum = shm_run_sum(cell, count);
	return end(out, samples);
}
