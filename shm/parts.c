/* shm/parts.c: gathers the parts of a slow span: from its own thread, and by its tag from all. */
#include "shm/drain.h"
#include "shm/laps.h"

#include <stdlib.h>
#include <string.h>

/* The laps and slots that one drain looks at for usual spans. Unusual ones have as many again. */
#define STEPS_MOST 100000u
#define DEPARTED_MOST 1024u

/* A tagged lap of a thread whose slot has been freed. */
struct departed_lap {
	struct shm_lap lap;
	uint64_t thread;
};

struct search {
	struct drain *drain;
	struct shm_span span;
	uint64_t since; /* Of the stay that the candidate has, or 0. */
	uint64_t steps_most;
	bool is_complete;
};

static bool may_go_on(struct search *search, uint64_t steps)
{
	search->drain->part_steps += steps;
	search->is_complete &= search->drain->part_steps <= search->steps_most;
	return search->drain->part_steps <= search->steps_most;
}

static void add_part(struct search *search, const struct shm_lap *lap, uint64_t thread)
{
	struct drain *drain = search->drain;
	uint32_t series = (uint32_t)lap->head;
	bool is_stay = lap->head & SHM_LAP_STAY;

	if (lap->start > lap->end ||
	    (series ? drain_kind(drain, series) != (is_stay ? SHM_STATE : SHM_PHASE) : !is_stay)) {
		search->is_complete = false;
		return;
	}
	*(struct batch_part *)drain_add(drain, &drain->parts, sizeof(struct batch_part)) =
		(struct batch_part){ .series = series,
				     .thread = thread,
				     .start = segment_time(drain->reader, lap->start),
				     .end = segment_time(drain->reader, lap->end) };
}

static const struct shm_lap *laps_at(struct shm_reader *reader, uint32_t offset, size_t count)
{
	return offset ? segment_at(reader, offset, count * sizeof(struct shm_lap), "a ring") : NULL;
}

static struct lap_walk walk_of(struct shm_reader *reader, const struct shm_ring *ring,
			       uint64_t since)
{
	return lap_walk_of(ring, laps_at(reader, shm_acquire(&ring->laps), SHM_RING_LAPS), since);
}

/* 0 for a lap of an earlier thread that had the slot. */
static uint64_t thread_of(const struct shm_slot *slot, const struct shm_lap *lap)
{
	return shm_load(&slot->merged) && lap->end < shm_load(&slot->thread.start)
		       ? 0
		       : shm_load(&slot->thread.serial);
}

static void add_from_rings(struct search *search, const struct shm_slot *slot, bool is_own)
{
	const struct shm_span *span = &search->span;
	bool is_earlier = shm_load(&slot->merged) && span->end < shm_load(&slot->thread.start);

	for (const struct shm_ring *ring = slot->rings; ring < slot->rings + SHM_RINGS; ring++) {
		struct lap_walk walk;

		if (!may_go_on(search, 1) ||
		    (!is_own && shm_load(&ring->last_tagged) < span->start))
			continue;
		walk = walk_of(search->drain->reader, ring, span->start);
		for (struct shm_lap lap; lap_walk_next(&walk, &lap);) {
			uint64_t thread = thread_of(slot, &lap);

			if (lap_is_part(&lap, span,
					is_own && (is_earlier || thread || !slot->merged)) &&
			    !(lap.head & SHM_LAP_STAY && lap.start == search->since))
				add_part(search, &lap, thread);
		}
		search->drain->part_steps += walk.steps;
		search->is_complete &= !walk.has_lost;
	}
}

/* False, with none added, if the thread has saved none or they are gone. Pairs with laps_save(). */
static bool add_saved(struct search *search, const struct shm_candidate *candidate)
{
	const struct shm_slot *slot = search->drain->slot;
	const struct shm_lap *laps =
		laps_at(search->drain->reader, shm_acquire(&slot->saved.laps), SHM_SAVED_LAPS);

	if (!(candidate->flags & SHM_CANDIDATE_SAVED) || candidate->n_saved >= BATCH_PARTS_MOST ||
	    (candidate->n_saved && !laps))
		return false;
	/* An honest thread has saved no more in one tick. */
	search->drain->saved_read += candidate->n_saved;
	if (search->drain->saved_read > 2 * SHM_SAVED_LAPS)
		return false;
	for (uint64_t i = 0; i < candidate->n_saved; i++) {
		struct shm_lap lap = lap_load(&laps[(candidate->first_saved + i) % SHM_SAVED_LAPS]);

		add_part(search, &lap, thread_of(slot, &lap));
	}
	if (candidate->n_saved &&
	    shm_load(&slot->saved.count) - candidate->first_saved > SHM_SAVED_LAPS) {
		search->drain->parts.size = 0;
		return false;
	}
	search->is_complete &= !(candidate->flags & SHM_CANDIDATE_LACKS_PARTS);
	return true;
}

static void add_own(struct search *search, const struct shm_candidate *candidate)
{
	struct drain *drain = search->drain;

	/* The parts of a span that was timed elsewhere may have been recorded after it. */
	if (candidate->flags & SHM_CANDIDATE_PAST) {
		add_from_rings(search, drain->slot, true);
		if (search->is_complete)
			return;
		drain->parts.size = 0;
		search->is_complete = true;
	}
	if (!add_saved(search, candidate))
		add_from_rings(search, drain->slot, true);
}

static void add_by_tag(struct search *search)
{
	struct shm_reader *reader = search->drain->reader;

	BYTES_FOREACH(const struct known_slot, known, &reader->slots) {
		const struct shm_slot *slot = segment_known(reader, known->offset);

		if (!may_go_on(search, 1))
			return;
		if (known == search->drain->known || shm_acquire(&slot->state) == SHM_SLOT_FREE)
			continue;
		add_from_rings(search, slot, false);
		search->is_complete &= shm_load(&slot->laps_lost) < search->span.start;
	}
	if (reader->departed_until >= search->span.start &&
	    may_go_on(search, reader->departed.size / sizeof(struct departed_lap)))
		BYTES_FOREACH(const struct departed_lap, departed, &reader->departed)
			if (lap_is_part(&departed->lap, &search->span, false))
				add_part(search, &departed->lap, departed->thread);
	search->is_complete &= reader->departed_lost < search->span.start &&
			       shm_load(&segment_header(reader)->slots) == reader->newest_slot;
}

static int longest_first(const void *left, const void *right)
{
	const struct batch_part *a = left, *b = right;

	return (a->end - a->start < b->end - b->start) - (a->end - a->start > b->end - b->start);
}

static int earliest_first(const void *left, const void *right)
{
	const struct batch_part *a = left, *b = right;

	return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
				    : longest_first(left, right);
}

bool parts_find(struct drain *drain, uint32_t series, const struct shm_candidate *candidate,
		bool is_unusual)
{
	struct search search = {
		.drain = drain,
		.span = { series, candidate->flags & SHM_CANDIDATE_TAGGED,
			  candidate->end - candidate->value, candidate->end, candidate->tag },
		.since = candidate->since,
		.steps_most = is_unusual ? 2 * STEPS_MOST : STEPS_MOST,
		.is_complete = true,
	};
	struct bytes *parts = &drain->parts;
	size_t count;

	add_own(&search, candidate);
	if (candidate->since && candidate->since < candidate->end)
		add_part(&search,
			 &(struct shm_lap){ SHM_LAP_STAY | candidate->state, candidate->since,
					    candidate->end, 0 },
			 shm_load(&drain->slot->thread.serial));
	if (search.span.has_tag)
		add_by_tag(&search);
	count = parts->size / sizeof(struct batch_part);
	if (count > BATCH_PARTS_MOST) {
		qsort(parts->data, count, sizeof(struct batch_part), longest_first);
		count = BATCH_PARTS_MOST;
		parts->size = count * sizeof(struct batch_part);
		search.is_complete = false;
	}
	if (count > 1)
		qsort(parts->data, count, sizeof(struct batch_part), earliest_first);
	return search.is_complete && shm_load(&drain->slot->laps_lost) <= search.span.start;
}

static void raise_to(uint64_t *time, uint64_t other)
{
	*time = other > *time ? other : *time;
}

static void keep(struct shm_reader *reader, const struct shm_slot *slot, const struct shm_lap *lap)
{
	struct departed_lap *place;

	if (reader->departed.size < DEPARTED_MOST * sizeof(*place)) {
		place = bytes_add(&reader->departed, sizeof(*place));
	} else {
		place = (struct departed_lap *)reader->departed.data +
			reader->next_departed++ % DEPARTED_MOST;
		raise_to(&reader->departed_lost, place->lap.end);
	}
	if (place)
		*place = (struct departed_lap){ *lap, thread_of(slot, lap) };
	raise_to(place ? &reader->departed_until : &reader->departed_lost, lap->end);
}

void parts_keep_tagged(struct shm_reader *reader, const struct shm_slot *slot)
{
	raise_to(&reader->departed_lost, shm_load(&slot->laps_lost));
	for (const struct shm_ring *ring = slot->rings; ring < slot->rings + SHM_RINGS; ring++) {
		uint64_t oldest = shm_load(&ring->last_tagged);
		struct lap_walk walk;

		if (!oldest)
			continue;
		walk = walk_of(reader, ring, 0);
		for (struct shm_lap lap; lap_walk_next(&walk, &lap);) {
			oldest = lap.end < oldest ? lap.end : oldest;
			if (lap.head & SHM_LAP_TAGGED)
				keep(reader, slot, &lap);
		}
		if (walk.has_lost)
			raise_to(&reader->departed_lost, oldest);
	}
}
