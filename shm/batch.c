/* shm/batch.c: checks a batch that was read back from a file. */
#include "shm/batch.h"

#include "proto/bucket.h"
#include "proto/name.h"

#include <assert.h>
#include <string.h>

static_assert(sizeof(struct batch_thread) == 152 && sizeof(struct batch_samples) == 56 &&
		      sizeof(struct batch_pause) == 40,
	      "journals store batches");

static bool thread_is_sound(const struct batch_thread *thread)
{
	size_t length = strnlen(thread->name, sizeof(thread->name));

	return length < sizeof(thread->name) && utf8_valid(thread->name, length);
}

static bool samples_are_sound(const struct batch_samples *samples, size_t size)
{
	uint64_t count = 0;

	if (size < sizeof(*samples) || samples->n_buckets > SHM_BUCKETS ||
	    size != sizeof(*samples) + samples->n_buckets * sizeof(samples->buckets[0]))
		return false;
	for (size_t i = 0; i < samples->n_buckets; i++) {
		const struct batch_bucket *bucket = &samples->buckets[i];

		if (bucket->bucket >= SHM_BUCKETS || (i && bucket->bucket <= bucket[-1].bucket) ||
		    bucket->count == 0 || __builtin_add_overflow(count, bucket->count, &count))
			return false;
	}
	return count > 0 && count == samples->count && samples->min <= samples->max &&
	       samples->max <= INT64_MAX && samples->sum.hi >= 0;
}

static bool worst_is_sound(const struct batch_worst *worst, size_t size)
{
	if (size < sizeof(*worst) || worst->n_parts > BATCH_PARTS_MOST ||
	    size != sizeof(*worst) + worst->n_parts * sizeof(worst->parts[0]))
		return false;
	for (size_t i = 0; i < worst->n_parts; i++)
		if (worst->parts[i].start > worst->parts[i].end || worst->parts[i].end > INT64_MAX)
			return false;
	return worst->value <= INT64_MAX && worst->end <= INT64_MAX;
}

static bool item_is_sound(const struct batch_item *item, size_t size)
{
	const struct batch_pauses_lost *lost = (const void *)item;
	const struct batch_pause *pause = (const void *)item;
	const struct batch_open *open = (const void *)item;

	switch (item->type) {
	case BATCH_THREAD:
		return size == sizeof(struct batch_thread) && thread_is_sound((const void *)item);
	case BATCH_WORST:
		return worst_is_sound((const void *)item, size);
	case BATCH_OPEN:
		return size >= sizeof(*open) &&
		       open->n_phases == (size - sizeof(*open)) / sizeof(open->phases[0]) &&
		       (size - sizeof(*open)) % sizeof(open->phases[0]) == 0;
	case BATCH_ADD:
	case BATCH_UNTRACKED:
		return size == sizeof(struct batch_add);
	case BATCH_ADD_WIDE:
		return size == sizeof(struct batch_add_wide);
	case BATCH_GAUGE:
	case BATCH_LEVEL:
		return size == sizeof(struct batch_value);
	case BATCH_SAMPLES:
		return samples_are_sound((const void *)item, size);
	case BATCH_STATE:
		return size == sizeof(struct batch_state);
	case BATCH_PAUSE:
		return size == sizeof(*pause) && pause->step <= BATCH_PAUSE_ABANDONED &&
		       (pause->step == BATCH_PAUSE_OPEN || pause->step == BATCH_PAUSE_CANCEL ||
			pause->start <= pause->end);
	case BATCH_PAUSES_LOST:
		return size == sizeof(*lost) && lost->start <= lost->end;
	default:
		return false;
	}
}

bool batch_is_sound(const struct batch *batch, size_t size)
{
	if (size < sizeof(*batch) || size % 8 || batch->size != size)
		return false;
	for (size_t at = sizeof(*batch), item_size; at < size; at += item_size) {
		const struct batch_item *item = (const void *)((const char *)batch + at);

		item_size = (size_t)item->words * 8;
		if (item_size > size - at || !item_is_sound(item, item_size) ||
		    (at == sizeof(*batch) && item->type != BATCH_THREAD))
			return false;
	}
	return true;
}
