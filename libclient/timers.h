/*
 * libclient/timers.h: keeps track of the timers that have begun and not ended.
 *
 * Each has a place in the slot of the thread that began it, which its origin names. One that finds
 * none, or outlives that slot, is only counted.
 */
#pragma once

#include "libclient/thread.h"

#define PLACE_UNTRACKED (SHM_OPEN_TIMERS + 1u) /* Places are from 1, and 0 is not even counted. */

/* Returns the timer's place, or 0 if that needs timers_open(). */
HOT_INLINE uint64_t timers_try_open(struct writer *writer, uint64_t id, uint64_t start)
{
	uint64_t at = writer->next_timer % SHM_OPEN_TIMERS;
	statd_word_ *word = &writer->slot->open_timers[at];

	/* An unlocked cmpxchg that fails stores too, and could undo another thread's end. */
	if (unlikely(shm_load(word)) ||
	    unlikely(!statd_replace_(word, 0, shm_timer_word(id, start))))
		return 0;
	return writer->next_timer = at + 1;
}

/* The word of a timer that this writer tracks, else NULL. */
HOT_INLINE shm_u64 *timers_find_own(struct writer *writer, statd_timer timer)
{
	uint64_t at = (timer.origin ^ writer->origin) - 1;

	return likely(at < SHM_OPEN_TIMERS) && likely(shm_load(&writer->slot->open_timers[at]) ==
						      shm_timer_word(timer.phase, timer.start))
		       ? &writer->slot->open_timers[at]
		       : NULL;
}

HOT_INLINE void timers_close_own(struct writer *writer, shm_u64 *word)
{
	shm_store(word, 0);
	writer->next_timer = (uint64_t)(word - writer->slot->open_timers);
}

/* Returns the timer's place. */
uint64_t timers_open(struct writer *writer, uint64_t id, uint64_t start);
/* `writer` is this thread's, whichever began the timer. The caller wakes it. */
void timers_close(struct writer *writer, statd_timer timer);
/* For a slot that is about to end: its timers are only counted from now on. */
void timers_let_go(struct writer *writer);
