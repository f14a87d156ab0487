/* libclient/timers.c: gives timers their places, and counts those that have none. */
#include "libclient/timers.h"

#include "libclient/cell.h"
#include "libclient/registry.h"

static bool count_untracked(struct writer *writer, uint64_t id, int64_t change)
{
	struct shm_sampler *cell =
		registry_find(id) ? cell_get(writer, id, SHM_CELL_SAMPLER) : NULL;

	if (!cell)
		return false;
	(void)statd_add_to_(&cell->untracked, (uint64_t)change);
	cell_wake(writer, cell);
	return true;
}

uint64_t timers_open(struct writer *writer, uint64_t id, uint64_t start)
{
	uint64_t place = 0;

	if (!writer->origin)
		return 0;
	for (uint64_t at = 0; !place && at < SHM_OPEN_TIMERS; at++) {
		if (!shm_load(&writer->slot->open_timers[at])) {
			writer->next_timer = at;
			place = timers_try_open(writer, id, start);
		}
	}
	return place || !count_untracked(writer, id, 1) ? place : PLACE_UNTRACKED;
}

void timers_close(struct writer *writer, statd_timer timer)
{
	uint64_t place = origin_place(timer.origin),
		 word = shm_timer_word(timer.phase, timer.start);
	struct writer *owner;

	/* A forked child was not told what its parent began. */
	if (!place || origin_is_inherited(writer, timer.origin))
		return;
	owner = place <= SHM_OPEN_TIMERS ? thread_find(writer->process, timer.origin) : NULL;
	if (!owner || !shm_swap_if(&owner->slot->open_timers[place - 1], &word, 0))
		(void)count_untracked(writer, timer.phase, -1);
	else if (owner == writer)
		writer->next_timer = place - 1;
	else
		writer_wake(owner);
}

void timers_let_go(struct writer *writer)
{
	for (size_t at = 0; at < SHM_OPEN_TIMERS; at++) {
		shm_u64 *place = &writer->slot->open_timers[at];
		uint64_t word = shm_load(place) ? shm_swap(place, 0) : 0;
		const struct entry *entry = word ? registry_at(shm_word_index(word)) : NULL;
		uint64_t id = entry ? shm_load(&entry->id) : 0;

		if (id_is(id, KIND_CONCURRENT, KIND_STALL) &&
		    (id << SHM_SAMPLE_BITS ^ word) >> SHM_SAMPLE_BITS == 0)
			(void)count_untracked(writer, id, 1);
	}
}
