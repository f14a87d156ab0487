/* libclient/laps.c: makes a thread's rings of laps, and saves from them the parts of a slow span.
 */
#include "libclient/laps.h"

#include "shm/batch.h"

/* One more is the stay that the thread is still in. */
#define SAVED_MOST (BATCH_PARTS_MOST - 1u)

/* Makes room for so many laps, once. NULL if there is none. */
static struct shm_lap *provide(struct writer *writer, struct shm_lap **known, uint32_t *offset,
			       uint32_t count)
{
	uint32_t size = count * (uint32_t)sizeof(struct shm_lap), none = 0;

	if (shm_load(known))
		return shm_load(known);
	if (!shm_load(offset))
		(void)shm_swap_if(offset, &none, writer_take(writer, size, ROOM_BULK));
	shm_store(known, writer_at(writer, shm_load(offset), size));
	return shm_load(known);
}

static struct shm_lap *provide_ring(struct writer *writer, uint32_t ring)
{
	return provide(writer, &writer->rings[ring], &writer->slot->rings[ring].laps,
		       SHM_RING_LAPS);
}

static struct shm_lap *provide_saved(struct writer *writer)
{
	return provide(writer, &writer->saved, &writer->slot->saved.laps, SHM_SAVED_LAPS);
}

void laps_add_any(struct writer *writer, uint64_t head, uint64_t start, uint64_t end, uint64_t tag)
{
	uint32_t ring = shm_ring_for(end - start);
	struct shm_lap *laps = provide_ring(writer, ring);

	if (laps)
		laps_add_to(&writer->slot->rings[ring], laps,
			    (struct shm_lap){ head, start, end, tag });
	else if (end > shm_load(&writer->slot->laps_lost))
		shm_store(&writer->slot->laps_lost, end);
}

bool laps_prepare(struct writer *writer)
{
	for (uint32_t ring = 0; ring < SHM_RINGS; ring++)
		if (!provide_ring(writer, ring))
			return false;
	return provide_saved(writer) && writer_reserve(writer, 0);
}

/* Counts the parts, the long ones first. With `saved`, it also copies the candidate's number. */
static uint32_t find_parts(const struct writer *writer, const struct shm_span *span,
			   struct shm_lap *saved, struct shm_candidate *candidate)
{
	const struct shm_slot *slot = writer->slot;
	/* Earlier laps are of another thread that had the slot. */
	uint64_t since = span->start > slot->thread.start || writer->process->bridge
				 ? span->start
				 : slot->thread.start;
	uint32_t count = 0;

	for (uint32_t ring = SHM_RINGS; ring-- > 0;) {
		struct lap_walk walk = lap_walk_of(&slot->rings[ring], writer->rings[ring], since);

		for (struct shm_lap lap; lap_walk_next(&walk, &lap);) {
			if (!lap_is_part(&lap, span, true))
				continue;
			if (saved && count < candidate->n_saved)
				memory_copy(
					&saved[(candidate->first_saved + count) % SHM_SAVED_LAPS],
					&lap, sizeof(lap));
			count++;
		}
		if (walk.has_lost)
			candidate->flags |= SHM_CANDIDATE_LACKS_PARTS;
	}
	return count;
}

void laps_save(struct writer *writer, const struct shm_span *span, uint32_t rank,
	       struct shm_candidate *candidate)
{
	static const uint32_t rooms[] = { SHM_SAVED_LAPS / 4, SHM_SAVED_LAPS / 4 * 3,
					  SHM_SAVED_LAPS };
	struct shm_saved *saved = &writer->slot->saved;
	uint64_t used = shm_load(&saved->count) - shm_load(&saved->seen);
	uint32_t count;

	if (used >= rooms[rank])
		return;
	count = find_parts(writer, span, NULL, candidate);
	if (count > SAVED_MOST) {
		candidate->flags |= SHM_CANDIDATE_LACKS_PARTS;
		count = SAVED_MOST;
	}
	if (count && (used + count > SHM_SAVED_LAPS || !provide_saved(writer)))
		return;
	if (count) {
		candidate->first_saved = writer_count(&saved->count, count);
		candidate->n_saved = (uint16_t)count;
		/* Pairs with add_saved() in shm/parts.c. */
		__atomic_thread_fence(__ATOMIC_RELEASE);
		/* A signal handler may have overwritten some meanwhile. */
		if (find_parts(writer, span, writer->saved, candidate) < count)
			return;
	}
	candidate->flags |= SHM_CANDIDATE_SAVED;
}
