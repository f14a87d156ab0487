/* shm/timers.c: reads a slot's open timers. */
#include "shm/drain.h"

#include <string.h>

/* A word has only the low bits of its start, so this is the nearest time that has those. */
static uint64_t start_of(const struct drain *drain, uint64_t word)
{
	const uint32_t spare = 64 - SHM_SAMPLE_BITS;
	uint64_t now = (drain->now - (uint64_t)drain->reader->shift) >> SHM_TIMER_SHIFT;

	return segment_time(drain->reader,
			    (now + (uint64_t)((int64_t)((word - now) << spare) >> spare))
				    << SHM_TIMER_SHIFT);
}

static size_t add_timer(struct drain *drain, struct batch_open_phase *phases, size_t count,
			uint64_t word)
{
	uint32_t series = catalog_word_series(drain->reader, word);
	uint64_t start = start_of(drain, word);
	size_t at = 0;

	if (!series && drain_catch_up(drain))
		series = catalog_word_series(drain->reader, word);
	if (catalog_kind(drain->reader, series) != SHM_PHASE)
		return count;
	while (at < count && phases[at].series != series)
		at++;
	if (at == count)
		phases[count++] = (struct batch_open_phase){ series, 0, start };
	phases[at].count++;
	phases[at].oldest = start < phases[at].oldest ? start : phases[at].oldest;
	return count;
}

void timers_read(struct drain *drain, const struct batch_thread *thread, bool has_changed)
{
	struct batch_open_phase phases[SHM_OPEN_TIMERS];
	struct shm_slot *slot = drain->slot;
	struct batch_open *item;
	uint64_t digest = 0;
	size_t count = 0;

	if (!thread->serial || thread->end || thread->is_former)
		return;
	for (size_t at = 0; at < SHM_OPEN_TIMERS; at++) {
		uint64_t word = shm_acquire(&slot->open_timers[at]);

		if (word) {
			digest = shm_mix(digest, word);
			count = add_timer(drain, phases, count, word);
		}
	}
	/* A thread that has changed may have left timers in the slot of its last type. */
	if (digest != drain_taken(drain, &slot->open_timers_taken))
		drain_mark(drain, &slot->open_timers_taken, digest);
	else if (!has_changed && (!count || drain->reader->drains > 0))
		return;
	item = drain_item(drain, BATCH_OPEN, 0, sizeof(*item));
	item->item.words += (uint16_t)(count * sizeof(phases[0]) / 8);
	item->n_phases = count;
	for (size_t i = 0; i < count; i++)
		memcpy(drain_add(drain, &drain->batch, sizeof(phases[i])), &phases[i],
		       sizeof(phases[i]));
}
