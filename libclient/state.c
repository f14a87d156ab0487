#include "libclient/state.h"

#include "libclient/thread.h"
#include "libclient/tracing.h"

/* Atomic against this thread's signal handlers, which is all that is needed. */
HOT_INLINE bool replace_if(shm_u64 *word, uint64_t expected, uint64_t value)
{
#ifdef __x86_64__
	bool same;

	__asm__ __volatile__("cmpxchgq %3, %1"
			     : "=@ccz"(same), "+m"(*word), "+a"(expected)
			     : "r"(value));
	return same;
#else
	return __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_RELAXED,
					   __ATOMIC_RELAXED);
#endif
}

/* Ends the current stay at *now, and returns when it began. A handler that changes state meanwhile
 * gets its own part of the time, so that none is counted twice. */
HOT_INLINE uint64_t end_stay(struct thread *self, uint64_t *now)
{
	uint64_t since;

	*now = clock_now();
	do {
		since = shm_load(&self->who.since);
		if (unlikely(*now < since))
			*now = since;
	} while (unlikely(!replace_if(&self->who.since, since, *now)));
	return since;
}

static uint64_t id_of_state(uint32_t handle)
{
	return handle ? id_make(KIND_STATE, handle) : 0;
}

HOT_INLINE struct shm_state *current_cell(struct lane *lane, uint32_t state)
{
	if (unlikely(!lane->state || lane->thread->state != state))
		return cells_get(lane, id_of_state(state));
	return lane->state;
}

uint64_t state_close(struct lane *lane)
{
	struct shm_state *cell = current_cell(lane, this_thread.who.state);
	uint64_t now, since = end_stay(&this_thread, &now);

	lane->thread->state = this_thread.who.state;
	lane->thread->since = now;
	if (cell)
		cell->ns += now - since;
	else
		process_drop(lane->process, SHM_DROP_SPACE, 1);
	return now;
}

HOT_INLINE void change(struct thread *self, struct lane *lane, uint64_t id, uint8_t gate)
{
	uint32_t state = self->who.state;
	const struct shm_thread *before = lane->thread;
	struct shm_state *left = current_cell(lane, state), *entered = cells_get(lane, id);
	uint64_t now, since;

	if (unlikely(lane->thread != before)) /* The cells have moved. */
		left = cells_get(lane, id_of_state(state));
	if (unlikely(!left || !entered)) {
		process_drop(lane->process, SHM_DROP_SPACE, 1);
		return;
	}
	since = end_stay(self, &now);
	lane->thread->since = now;
	lane->thread->state = self->who.state = id_handle(id);
	left->ns += now - since;
	entered->entries++;
	lane->state = entered;
	if (unlikely((gate | id_gate(state)) & SHM_GATE_TRACED))
		tracing_write(lane, id, SHM_TRACE_STATE, now, state, since);
}

statd_state statd_enter(statd_state state)
{
	struct thread *self = &this_thread;
	statd_state left = { self->state };
	uint8_t gate = thread_gate(state.id, KIND_STATE, KIND_STATE);
	struct lane *lane;

	self->state = state.id;
	/* A state that is disabled counts as "other", and from there it is no change. */
	if (gate & SHM_GATE_OFF && !self->who.state)
		return left;
	self->uses_states = true;
	lane = self->ended ? NULL : thread_begin_write();
	if (likely(lane)) {
		change(self, lane, gate & SHM_GATE_OFF ? 0 : state.id, gate);
		thread_end_write(lane);
	}
	return left;
}
