/*
 * libclient/state.c: changes of state.
 *
 * A change prepares two cells, with values that mean the same whether it happens or not, and is
 * then committed by one instruction, on the slot's `stay`. If a signal handler has changed that
 * meanwhile, the change starts again.
 */
#include "libclient/state.h"

#include "libclient/laps.h"
#include "libclient/publish.h"
#include "libclient/tracing.h"

/* NULL if there was no room for it, or the slot is damaged. */
HOT_INLINE struct shm_state *cell_of_stay(struct writer *writer, uint64_t stay)
{
	uint32_t series = (uint32_t)(stay >> 32);
	struct shm_state *cell = cell_find(writer, (uint64_t)series << 3);

	if (!series)
		return writer->other;
	return shm_load(&cell->cell.series) == series &&
			       shm_load(&cell->cell.type) == SHM_CELL_STATE
		       ? cell
		       : NULL;
}

/* Brings the state's totals up to *now, or *now up to them. Returns when the stay began, or 0 if a
 * handler has come between. */
HOT_INLINE uint64_t end_stay(const struct shm_slot *slot, uint64_t stay, struct shm_state *left,
			     uint64_t *now)
{
	uint64_t ns = shm_load(&left->ns), base = shm_load(&left->base);
	uint64_t entries = shm_load(&left->entries);

	if (unlikely(*now < base + ns))
		*now = base + ns;
	if (unlikely(shm_acquire(&slot->stay) != stay) ||
	    unlikely(!statd_replace_(&left->ns, ns, *now - base)))
		return 0;
	shm_store(&left->entries, entries + ((uint32_t)stay != (uint32_t)entries));
	return base + ns;
}

HOT_INLINE bool begin_stay(struct shm_slot *slot, uint64_t stay, struct shm_state *entered,
			   uint64_t now, uint32_t counts)
{
	shm_store(&entered->base, now - shm_load(&entered->ns));
	return statd_replace_(&slot->stay, stay,
			      (uint64_t)shm_load(&entered->cell.series) << 32 |
				      (uint32_t)(shm_load(&entered->entries) + counts));
}

void state_open(struct writer *writer, uint64_t now)
{
	uint64_t id = this_thread.state;
	const struct shm_descriptor *descriptor = id_kind(id) == KIND_STATE && registry_find(id)
							  ? publish(writer->process, id)
							  : NULL;
	struct shm_state *cell = NULL;

	if (!writer->other)
		writer->other = cell_make(writer, 0, SHM_CELL_STATE);
	if (descriptor && !(shm_load(&descriptor->gate) & SHM_GATE_OFF))
		cell = cell_get(writer, id, SHM_CELL_STATE);
	if ((cell || writer->other) && !writer->process->bridge)
		(void)begin_stay(writer->slot, shm_load(&writer->slot->stay),
				 cell ? cell : writer->other, now, 0);
	writer_note_change(writer);
}

uint64_t state_since(struct writer *writer, uint32_t *series)
{
	uint64_t stay = shm_load(&writer->slot->stay);
	const struct shm_state *cell = stay && writer->origin ? cell_of_stay(writer, stay) : NULL;

	*series = (uint32_t)(stay >> 32);
	return cell ? shm_load(&cell->base) + shm_load(&cell->ns) : 0;
}

uint64_t state_close(struct writer *writer, uint64_t now)
{
	uint64_t stay = shm_load(&writer->slot->stay);
	struct shm_state *left = cell_of_stay(writer, stay);

	if (left && !writer->process->bridge)
		(void)end_stay(writer->slot, stay, left, &now);
	return now;
}

static bool is_traced(struct client_process *process, uint32_t series)
{
	const struct shm_descriptor *descriptor = series ? publish_find(process, series) : NULL;

	return descriptor && shm_load(&descriptor->gate) & SHM_GATE_TRACED;
}

static void change(struct writer *writer, struct shm_state *entered, bool traces)
{
	for (int i = 0; i < SHM_TRIES; i++) {
		uint64_t stay = shm_load(&writer->slot->stay), now = clock_now(&writer->clock);
		struct shm_state *left = cell_of_stay(writer, stay);
		uint64_t since = left ? end_stay(writer->slot, stay, left, &now) : now;

		if (!since || !begin_stay(writer->slot, stay, entered, now, 1))
			continue;
		laps_add(writer, (struct shm_lap){ SHM_LAP_STAY | stay >> 32, since, now, 0 });
		if (traces || is_traced(writer->process, (uint32_t)(stay >> 32)))
			tracing_add(writer, id_make(KIND_STATE, entered->cell.series),
				    SHM_TRACE_STATE, now, (const uint64_t[]){ stay >> 32, since },
				    2);
		return;
	}
}

static __attribute__((noinline)) void enter_slowly(uint64_t id, uint64_t left)
{
	struct writer *writer = thread_writer();
	struct shm_state *entered;
	struct write write;
	bool is_on = write_check(&write, id, KIND_STATE, KIND_STATE);

	/* A state that is disabled counts as "other", and from there it is no change. */
	if (this_thread.has_ended || (is_on && write.process->bridge) ||
	    (!is_on && (!writer->origin || !(shm_load(&writer->slot->stay) >> 32))))
		return;
	this_thread.uses_states = true;
	/* A thread's first slot opens in the state that it is leaving. */
	this_thread.state = left;
	if (is_on)
		(void)write_begin(&write);
	this_thread.state = id;
	if (is_on && !write.writer)
		return;
	writer = thread_writer();
	entered = is_on ? cell_get(writer, id, SHM_CELL_STATE) : writer->other;
	if (!entered) {
		process_drop(writer->process, SHM_DROP_SPACE, 1);
		return;
	}
	change(writer, entered, write.gate & SHM_GATE_TRACED);
	if (is_on)
		write_arm(&write, writer, entered, STATD_KEY_(id, STATD_FORM_STATE_));
	writer_wake(writer);
}

/* A state that is traced is not armed. "other" has no gate, and needs no key. */
HOT_INLINE bool try_enter(struct writer *writer, uint64_t id)
{
	struct shm_state *entered = cell_find(writer, id), *left;
	uint64_t key = shm_load(&entered->cell.key), stay, since, now;

	if (unlikely(!writer->origin))
		return key == STATD_KEY_OFF_;
	stay = shm_load(&writer->slot->stay);
	if (unlikely(key != STATD_KEY_(id, STATD_FORM_STATE_))) {
		if (id && key != STATD_KEY_OFF_)
			return false;
		if (!(stay >> 32))
			return true;
		entered = writer->other;
	}
	left = cell_of_stay(writer, stay);
	if (unlikely(!left || !entered) ||
	    unlikely(stay >> 32 && shm_load(&left->cell.key) - 1 >= STATD_KEY_OFF_ - 1) ||
	    unlikely(!clock_try(&writer->clock, &now)))
		return false;
	since = end_stay(writer->slot, stay, left, &now);
	if (unlikely(!since || !begin_stay(writer->slot, stay, entered, now, 1)))
		return false;
	laps_add(writer, (struct shm_lap){ SHM_LAP_STAY | stay >> 32, since, now, 0 });
	return true;
}

statd_state statd_enter(statd_state state)
{
	statd_state left = { this_thread.state };

	this_thread.state = state.id;
	if (unlikely(!try_enter(thread_writer(), state.id)))
		enter_slowly(state.id, left.id);
	return left;
}

void statd_state_add(statd_state state, uint64_t ns)
{
	struct writer *writer = thread_writer();
	struct shm_state *cell;
	struct write write;

	if (!writer->origin || !writer->process->bridge || ns > INT64_MAX)
		return;
	/* A state that is disabled counts as "other". */
	cell = write_check(&write, state.id, KIND_STATE, KIND_STATE)
		       ? cell_get(writer, state.id, SHM_CELL_STATE)
		       : writer->other;
	if (!cell) {
		process_drop(writer->process, SHM_DROP_SPACE, 1);
		return;
	}
	(void)shm_add(&cell->ns, ns);
	cell_wake(writer, cell);
}
