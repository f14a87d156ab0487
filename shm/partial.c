/*
 * shm/partial.c: remembers what has been given of a held bank, so that the rest can follow alone.
 *
 * A bank's cells and pauses are only added to, so the partial batch's items are a subsequence of
 * the whole one's.
 */
#include "shm/segment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct partial *const *link_of(const struct shm_reader *reader, uint32_t slot,
				      uint32_t epoch)
{
	struct partial *const *link = &reader->partials;

	while (*link && ((*link)->batch->slot != slot || (*link)->batch->epoch != epoch))
		link = &(*link)->next;
	return link;
}

struct partial *partial_find(const struct shm_reader *reader, uint32_t slot, uint32_t epoch)
{
	return *link_of(reader, slot, epoch);
}

void partial_forget(struct shm_reader *reader, uint32_t slot, uint32_t epoch)
{
	struct partial **link = (struct partial **)link_of(reader, slot, epoch), *partial = *link;

	if (partial)
		*link = partial->next;
	free(partial);
}

int partial_keep(struct shm_reader *reader, const struct batch *batch, size_t traces)
{
	struct partial *partial = malloc(sizeof(*partial) + batch->size);

	if (!partial)
		return -ENOMEM;
	memcpy(partial->batch, batch, batch->size);
	partial_forget(reader, batch->slot, batch->epoch);
	partial->traces = traces;
	partial->next = reader->partials;
	reader->partials = partial;
	return 0;
}

void shm_reader_each_partial(const struct shm_reader *reader,
			     void (*visit)(void *context, const struct batch *batch), void *context)
{
	for (const struct partial *partial = reader->partials; partial; partial = partial->next)
		visit(context, partial->batch);
}

static bool is_same(const struct batch_item *given, const struct batch_item *item)
{
	const struct batch_pause *a = (const void *)given, *b = (const void *)item;

	/* A counter's sum may have passed 2^63 since. */
	return (given->type == item->type ||
		(given->type == BATCH_ADD && item->type == BATCH_ADD_WIDE)) &&
	       given->series == item->series &&
	       (item->type != BATCH_PAUSE || (a->start == b->start && a->thread == b->thread));
}

enum outcome {
	DAMAGED,
	NOTHING_LEFT,
	SOME_LEFT
};

static enum outcome subtract_samples(const struct batch_samples *given,
				     struct batch_samples *samples)
{
	size_t kept = 0, g = 0;

	for (size_t i = 0; i < samples->n_buckets; i++) {
		struct batch_bucket bucket = samples->buckets[i];

		if (g < given->n_buckets && given->buckets[g].bucket == bucket.bucket &&
		    __builtin_sub_overflow(bucket.count, given->buckets[g++].count, &bucket.count))
			return DAMAGED;
		if (bucket.count)
			samples->buckets[kept++] = bucket;
	}
	samples->count -= given->count;
	samples->sum = wide_sub(samples->sum, given->sum);
	samples->n_buckets = kept;
	samples->item.words =
		(uint16_t)((sizeof(*samples) + kept * sizeof(samples->buckets[0])) / 8);
	if (g < given->n_buckets || samples->count > 1)
		return DAMAGED;
	/* Only the write that held the slot can have been added. */
	samples->min = samples->max = samples->sum.lo;
	if (!kept)
		return NOTHING_LEFT;
	return !samples->sum.hi && samples->min <= INT64_MAX &&
			       shm_bucket(samples->min) == samples->buckets[0].bucket
		       ? SOME_LEFT
		       : DAMAGED;
}

static enum outcome subtract_pause(const struct batch_pause *given, struct batch_pause *pause)
{
	if (given->step == pause->step)
		return NOTHING_LEFT;
	if (given->step != BATCH_PAUSE_OPEN || pause->step != BATCH_PAUSE_WHOLE)
		return DAMAGED;
	pause->step = BATCH_PAUSE_CLOSE;
	return SOME_LEFT;
}

static enum outcome subtract_count(uint64_t *count, uint64_t given)
{
	return __builtin_sub_overflow(*count, given, count) ? DAMAGED : SOME_LEFT;
}

static struct wide sum_of(const struct batch_item *item)
{
	return item->type == BATCH_ADD ? wide_of(((const struct batch_add *)item)->value)
				       : ((const struct batch_add_wide *)item)->value;
}

static enum outcome subtract(const struct shm_reader *reader, const void *given,
			     struct batch_item *item)
{
	const struct known *known = segment_series(reader, item->series);
	bool is_counter = known && known->kind == SHM_COUNTER;
	struct batch_add_wide *wide = (void *)item;
	struct batch_state *state = (void *)item;
	struct batch_add *add = (void *)item;

	switch (item->type) {
	case BATCH_ADD:
		return __builtin_sub_overflow(add->value, ((const struct batch_add *)given)->value,
					      &add->value) ||
				       (is_counter && add->value < 0)
			       ? DAMAGED
			       : SOME_LEFT;
	case BATCH_ADD_WIDE:
		wide->value = wide_sub(wide->value, sum_of(given));
		return is_counter && wide->value.hi < 0 ? DAMAGED : SOME_LEFT;
	case BATCH_SAMPLES:
		return subtract_samples(given, (void *)item);
	case BATCH_STATE:
		if (subtract_count(&state->ns, ((const struct batch_state *)given)->ns) == DAMAGED)
			return DAMAGED;
		return subtract_count(&state->entries,
				      ((const struct batch_state *)given)->entries);
	case BATCH_PAUSE:
		return subtract_pause(given, (void *)item);
	case BATCH_PAUSES_LOST:
		return subtract_count(&((struct batch_pauses_lost *)item)->count,
				      ((const struct batch_pauses_lost *)given)->count);
	default:
		return SOME_LEFT;
	}
}

/* The next item that was given and can be in the whole batch: its series may have gone since. */
static const struct batch_item *next_given(const struct shm_reader *reader,
					   const struct partial *partial,
					   const struct batch_item *item)
{
	do
		item = batch_next(partial->batch, item);
	while (item && item->series && !segment_series(reader, item->series));
	return item;
}

int partial_subtract(struct shm_reader *reader, const struct partial *partial, struct batch *batch)
{
	const struct batch_item *given = next_given(reader, partial, NULL);
	size_t kept = sizeof(*batch), size;

	for (size_t at = kept; at < batch->size; at += size) {
		struct batch_item *item = (struct batch_item *)((char *)batch + at);
		enum outcome outcome = SOME_LEFT;

		size = (size_t)item->words * 8;
		if (given && is_same(given, item)) {
			outcome = subtract(reader, given, item);
			if (outcome == DAMAGED)
				break;
			given = next_given(reader, partial, given);
		}
		if (outcome == SOME_LEFT) {
			size_t left = (size_t)item->words * 8;

			memmove((char *)batch + kept, item, left);
			kept += left;
		}
	}
	batch->size = (uint32_t)kept;
	return given ? segment_damaged(reader, "a held bank has lost writes that it had") : 0;
}
