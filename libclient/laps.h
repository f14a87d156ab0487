/* libclient/laps.h: keeps a thread's latest phases and stays, to explain a slow span with. */
#pragma once

#include "libclient/writer.h"
#include "shm/laps.h"

/* Makes all that laps_add() and laps_save() need. */
bool laps_prepare(struct writer *writer);

/*
 * Copies the parts of a span to where no new lap overwrites them, and says so in the candidate. The
 * more of that room is taken, the higher `rank`, from 0 to 2, must be.
 */
void laps_save(struct writer *writer, const struct shm_span *span, uint32_t rank,
	       struct shm_candidate *candidate);

HOT_INLINE void laps_add_to(struct shm_ring *ring, struct shm_lap *laps, struct shm_lap lap)
{
	uint64_t number = writer_count(&ring->count, 1);
	struct shm_lap *place = &laps[number % SHM_RING_LAPS];

	/* Pairs with lap_walk_next(). */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	shm_store(&place->start, lap.start);
	shm_store(&place->end, lap.end);
	shm_store(&place->tag, lap.tag);
	shm_release(&place->head, lap.head + (number + 1) * SHM_LAP_NUMBER);
	if (lap.head & SHM_LAP_TAGGED)
		shm_store(&ring->last_tagged, lap.end);
}

/* Out of line, with the lap in registers, so that the quick paths need no stack frame. */
void laps_add_any(struct writer *writer, uint64_t head, uint64_t start, uint64_t end, uint64_t tag);

/* `lap.head` has no number yet. */
HOT_INLINE void laps_add(struct writer *writer, struct shm_lap lap)
{
	struct shm_lap *laps = writer->rings[0];

	if (likely(shm_ring_for(lap.end - lap.start) == 0 && laps))
		laps_add_to(&writer->slot->rings[0], laps, lap);
	else
		laps_add_any(writer, lap.head, lap.start, lap.end, lap.tag);
}
