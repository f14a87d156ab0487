/*
 * libclient/thread.h: the calling thread, and the frame of every write that is not inline.
 *
 * A thread has one lane, and takes another when a signal handler finds that one held.
 */
#pragma once

#include "libclient/cells.h"
#include "libclient/registry.h"
#include "libclient/view.h"

struct thread {
	struct lane *lane;     /* The one to try first. */
	struct lane *lanes;    /* All that it owns. */
	struct shm_thread who; /* What each bank that it writes in is told. */
	uint64_t state; /* As the program sees it: who.state is 0 for one that is disabled. */
	uint32_t timers_off;
	uint8_t exit_calls;
	bool introduced; /* Some bank has a cell with this serial. */
	bool uses_states;
	bool ended;
};

extern THREAD_LOCAL struct thread this_thread;

#define THREAD_STACK() ((uintptr_t)__builtin_frame_address(0))

struct lane *thread_begin_slowly(uintptr_t stack);
void thread_give_back(struct lane *lane);

/* Holds a slot, with a bank of this epoch open. NULL if the write is lost; that is counted. */
HOT_INLINE struct lane *thread_begin_write(void)
{
	struct lane *lane = this_thread.lane;
	struct shm_slot *slot = lane ? lane->slot : NULL;

	if (likely(slot && !shm_load(&slot->busy))) {
		shm_store(&slot->busy, THREAD_STACK());
		/* Marked before the epoch is read; see docs/architecture.md. */
		shm_in_order();
		if (likely(lane->ready == shm_load(&lane->header->epoch)) && likely(lane->ready))
			return lane;
		shm_release(&slot->busy, 0);
	}
	return thread_begin_slowly(THREAD_STACK());
}

HOT_INLINE void thread_end_write(struct lane *lane)
{
	if (unlikely(lane->borrowed))
		thread_give_back(lane);
	else /* Release: the write is whole before the slot looks idle. */
		shm_release(&lane->slot->busy, 0);
}

/* The gate of a write to this series: SHM_GATE_OFF if it is zero, released or of another kind. In
 * a child that has yet to write, this makes the segment, since the gates are in it. */
uint8_t thread_gate_slowly(uint64_t id);

HOT_INLINE uint8_t thread_gate(uint64_t id, enum kind first, enum kind last)
{
	const struct lane *lane = this_thread.lane;
	uint8_t gate = id_gate(id);

	if (unlikely(!id_is(id, first, last)))
		return SHM_GATE_OFF;
	if (unlikely(!lane || !lane->slot || gate & (SHM_GATE_OFF | SHM_GATE_RELEASED)))
		return thread_gate_slowly(id);
	return registry_find(id) ? gate : SHM_GATE_OFF;
}

/* For process.c. */
uint64_t thread_next_serial(void);
void thread_forget_lanes(void);
void thread_hook_exit(void);
void thread_unhook_exit(void);
void thread_note_exit(void);
