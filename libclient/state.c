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

/* Ends the current stay at *now or later, and returns when it began. A handler that changes state
 * meanwhile gets its own part of the time, so that none is counted twice. */
HOT_INLINE uint64_t end_stay(struct thread *self, uint64_t *now)
{
	uint64_t since;

	do {
		since = shm_load(&self->who.since);
		if (unlikely(*now < since))
			*now = since;
	} while (unlikely(!replace_if(&self->who.since, since, *now)));
	return since;
}

/* NULL if there is no room. */
static struct shm_state *cell_of(struct lane *lane, uint32_t state)
{
	const struct record *record = cells_get(lane, id_make(KIND_STATE, state));

	return record ? record->head.target : NULL;
}

uint64_t state_close(struct lane *lane)
{
	struct shm_state *cell = cell_of(lane, this_thread.who.state);
	uint64_t now = clock_now(), since = end_stay(&this_thread, &now);

	lane->thread->state = this_thread.who.state;
	lane->thread->since = now;
	if (cell)
		cell->ns += now - since;
	else
		process_drop(lane->process, SHM_DROP_SPACE, 1);
	return now;
}

/* Returns when the stay that it ends began. */
HOT_INLINE uint64_t change(struct lane *lane, struct shm_state *left, struct shm_state *entered,
			   uint32_t state, uint64_t *now)
{
	struct shm_thread *thread = lane->thread;
	uint64_t since = end_stay(&this_thread, now);

	thread->since = *now;
	thread->state = this_thread.who.state = state;
	left->ns += *now - since;
	entered->entries++;
	lane->state = entered;
	return since;
}

static void change_slowly(struct lane *lane, uint64_t id, uint8_t gate)
{
	uint32_t before = this_thread.who.state;
	/* The second cell may move the first. */
	struct record *entered = cell_of(lane, before) ? cells_get(lane, id) : NULL;
	const struct record *left = entered ? table_find(lane, id_make(KIND_STATE, before)) : NULL;
	uint64_t now = clock_now(), since;

	if (!left) {
		process_drop(lane->process, SHM_DROP_SPACE, 1);
		return;
	}
	since = change(lane, left->head.target, entered->head.target, id_handle(id), &now);
	view_offer(lane, id, entered);
	if (id_gate(id) & SHM_GATE_TRACED)
		lane->state = NULL;
	if ((gate | id_gate(id_make(KIND_STATE, before))) & SHM_GATE_TRACED)
		tracing_write(lane, id, SHM_TRACE_STATE, now, before, since);
}

static __attribute__((noinline)) statd_state enter_slowly(statd_state state, statd_state left)
{
	struct thread *self = &this_thread;
	uint8_t gate = thread_gate(state.id, KIND_STATE, KIND_STATE);
	struct lane *lane;

	if (gate & SHM_GATE_OFF && !self->who.state)
		return left;
	self->uses_states = true;
	lane = self->ended ? NULL : thread_begin_write();
	if (lane) {
		change_slowly(lane, gate & SHM_GATE_OFF ? ID_OTHER : state.id, gate);
		thread_end_write(lane);
	}
	return left;
}

/* The usual case, by way of the view and with no call. False if it has written nothing. */
HOT_INLINE bool try_enter(uint64_t id)
{
	struct lane *lane;
	struct record *entered = view_open(id, &lane);
	uint32_t before = this_thread.who.state;
	uint64_t now;

	if (unlikely(!entered))
		return false;
	/* A signal handler, in a lane of its own, may have changed the state. */
	if (unlikely(!lane->state || lane->thread->state != before) || unlikely(!clock_try(&now))) {
		view_close(lane);
		return false;
	}
	(void)change(lane, lane->state, entered->head.target, id_handle(id), &now);
	view_close(lane);
	return true;
}

statd_state statd_enter(statd_state state)
{
	statd_state left = { this_thread.state };

	this_thread.state = state.id;
	/* A state that is disabled counts as "other", and from there it is no change. */
	if (!this_thread.who.state && id_gate(state.id) & SHM_GATE_OFF)
		return left;
	return likely(try_enter(state.id ? state.id : ID_OTHER)) ? left : enter_slowly(state, left);
}
