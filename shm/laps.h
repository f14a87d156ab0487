/*
 * shm/laps.h: finds the parts of a span in a thread's rings of laps. The client does this as a slow
 * span ends, and the daemon for other threads, or if the client has not.
 */
#pragma once

#include "shm/layout.h"

/* One sample of a phase. */
struct shm_span {
	uint32_t series;
	bool has_tag;
	uint64_t start;
	uint64_t end;
	uint64_t tag;
};

/* From a ring's newest lap back to the first that ended at `since` or later. */
struct lap_walk {
	const struct shm_lap *laps;
	const shm_u64 *count;
	uint64_t since;
	uint64_t first; /* The count as the walk began. */
	uint32_t steps;
	bool has_lost;
};

static inline struct lap_walk lap_walk_of(const struct shm_ring *ring, const struct shm_lap *laps,
					  uint64_t since)
{
	return (struct lap_walk){ .laps = laps,
				  .count = &ring->count,
				  .since = since,
				  .first = laps ? shm_acquire(&ring->count) : 0 };
}

static inline struct shm_lap lap_load(const struct shm_lap *lap)
{
	struct shm_lap copy = { .head = shm_acquire(&lap->head) };

	copy.start = shm_acquire(&lap->start);
	copy.end = shm_acquire(&lap->end);
	copy.tag = shm_acquire(&lap->tag);
	return copy;
}

/* Pairs with the client's laps_add(), which counts a lap before it overwrites the old one. */
static inline bool lap_walk_next(struct lap_walk *walk, struct shm_lap *ret)
{
	while (walk->steps < walk->first) {
		uint64_t number = walk->first - ++walk->steps;

		*ret = lap_load(&walk->laps[number % SHM_RING_LAPS]);
		if (walk->steps > SHM_RING_LAPS || shm_load(walk->count) - number > SHM_RING_LAPS) {
			walk->has_lost = true;
			return false;
		}
		if (ret->head / SHM_LAP_NUMBER == (number + 1) * SHM_LAP_NUMBER / SHM_LAP_NUMBER)
			return ret->end >= walk->since ||
			       (!(ret->head & SHM_LAP_TAGGED) && ret->tag >= walk->since);
		/* The newest is simply being written. */
		walk->has_lost |= walk->steps > 1;
	}
	return false;
}

/* A stay in a state may reach out of the span. A phase lies inside it, and has no other tag. */
static inline bool lap_is_part(const struct shm_lap *lap, const struct shm_span *span, bool is_own)
{
	bool both_have_tags = span->has_tag && lap->head & SHM_LAP_TAGGED;

	if (lap->head & SHM_LAP_STAY)
		return is_own && lap->start < span->end && lap->end > span->start;
	if (lap->start < span->start || lap->end > span->end ||
	    ((uint32_t)lap->head == span->series && lap->start == span->start &&
	     lap->end == span->end))
		return false;
	return both_have_tags ? lap->tag == span->tag : is_own;
}
