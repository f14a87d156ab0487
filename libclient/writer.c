/* libclient/writer.c: finds a slot for a thread, and hands out the slot's memory. */
#include "libclient/writer.h"

#include "base/sys.h"

#include <errno.h>
#include <time.h>

/* Past so many ended slots, a new thread joins one of its type and group, and takes no more room.
 */
#define ENDED_MOST 4096u
#define ENDED_MOST_UNATTENDED 256u
#define SEARCH_LENGTH 64u
#define RETRY_NS 10000000u

static statd_word_ no_room_for_samples;

/* ---- Memory ---- */

static bool provide(struct writer *writer, uint32_t number, uint32_t end, enum room room)
{
	struct heap *heap = &writer->process->heap;
	uint32_t *extent = &writer->slot->extents[number], none = 0;
	uint32_t backed = shm_acquire(&writer->backed[number]);

	if (end <= backed)
		return true;
	if (room == ROOM_PREPARED)
		return false;
	if (!shm_load(extent))
		(void)shm_swap_if(extent, &none,
				  heap_reserve(heap, shm_extent_size(number), SHM_PAGE, room));
	end = (end + SHM_PAGE - 1) / SHM_PAGE * SHM_PAGE;
	if (!shm_load(extent) || !heap_back(heap, shm_load(extent) + backed, end - backed))
		return false;
	while (backed < end && !shm_swap_if(&writer->backed[number], &backed, end))
		;
	return true;
}

uint32_t writer_take(struct writer *writer, uint32_t size, enum room room)
{
	uint32_t alignment = (size & -size) < SHM_PAGE ? size & -size : SHM_PAGE,
		 half = room != ROOM_CELLS;
	uint64_t used = shm_load(&writer->used[half]);
	uint32_t number, start, offset;
	void *memory;

	do {
		number = (uint32_t)(used >> 32);
		start = ((uint32_t)used + alignment - 1) & -alignment;
		for (; start + size > shm_extent_size(number); start = 0)
			number++;
		if (number / SHM_BULK_EXTENTS != half ||
		    !provide(writer, number, start + size, room))
			return 0;
	} while (!shm_swap_if(&writer->used[half], &used, (uint64_t)number << 32 | (start + size)));
	offset = shm_load(&writer->slot->extents[number]) + start;
	memory = writer_at(writer, offset, size);
	if (memory && writer->life > 1)
		memory_fill(memory, size, 0);
	return memory ? offset : 0;
}

bool writer_reserve(struct writer *writer, uint32_t size)
{
	uint64_t used = shm_load(&writer->used[1]),
		 end = (uint32_t)used + shm_add(&writer->reserve, size);

	for (uint32_t number = (uint32_t)(used >> 32); number < SHM_EXTENTS; number++) {
		uint32_t whole = shm_extent_size(number);

		if (!provide(writer, number, end < whole ? (uint32_t)end : whole, ROOM_BULK))
			return false;
		if (end <= whole)
			return true;
		end -= whole;
	}
	return true;
}

struct annex *writer_annex(struct writer *writer, uint64_t id)
{
	struct annex **entry = &writer->annexes[id_index(id)], *annex = shm_acquire(entry),
		     *none = NULL;
	bool keeps_all = writer->process->settings.report;

	if (annex && annex->life == writer->life && annex->handle == id_handle(id))
		return annex;
	/* It is changed while it is out of the table. The histogram passes to the next series. */
	if (!annex || keeps_all || !shm_swap_if(entry, &annex, NULL)) {
		int saved = errno;

		none = keeps_all ? annex : NULL;
		annex = arena_take(&writer->process->arena, sizeof(*annex));
		errno = saved;
	}
	if (!annex)
		return NULL;
	if (annex->life != writer->life)
		memory_fill(annex, sizeof(*annex), 0);
	annex->life = writer->life;
	annex->handle = id_handle(id);
	annex->is_prepared = false;
	return shm_swap_if(entry, &none, annex) ? annex : none;
}

/* ---- Slots ---- */

static void start_afresh(struct writer *writer)
{
	struct shm_slot *slot = writer->slot;
	uint32_t offset = shm_load(&slot->extents[0]);

	memory_clear(writer->cells, (writer->top_index + 1) * sizeof(writer->cells[0]));
	memory_fill(&slot->chunks, sizeof(*slot) - offsetof(struct shm_slot, chunks), 0);
	shm_store(&slot->sharing, 0);
	slot->pauses_missed = slot->pauses_missed_held = SHM_RANGE_EMPTY;
	for (uint32_t i = 0; i < SHM_LOGS; i++) {
		slot->logs[i].last =
			offset + offsetof(struct shm_slot, logs) + i * sizeof(slot->logs[0]);
		writer->next_records[i] = 0;
	}
	for (uint32_t i = 0; i < SHM_EXTENTS; i++)
		if (!shm_extent_is_kept(i))
			writer->backed[i] = 0;
	memory_fill(writer->next_cells, sizeof(writer->next_cells), 0);
	writer->used[0] = sizeof(*slot);
	writer->used[1] = (uint64_t)SHM_BULK_EXTENTS << 32;
	writer->top_index = writer->next_octave = 0;
	writer->other = NULL;
	writer->saved = NULL;
	memory_fill(writer->rings, sizeof(writer->rings), 0);
	writer->next_sample = &no_room_for_samples;
	writer->life++;
}

static struct writer *make(struct client_process *process)
{
	struct heap *heap = &process->heap;
	uint32_t offset = heap_reserve(heap, SHM_PAGE, SHM_PAGE, ROOM_CELLS), next;
	struct writer *writer;

	if (!offset || !heap_back(heap, offset, SHM_PAGE))
		return NULL;
	writer = arena_take(&process->tables,
			    (sizeof(*writer) + SHM_PAGE - 1) / SHM_PAGE * SHM_PAGE);
	if (!writer) {
		heap_fail(heap, errno);
		return NULL;
	}
	writer->process = process;
	writer->slot = heap_at(heap, offset, SHM_PAGE);
	writer->slot->extents[0] = offset;
	writer->backed[0] = SHM_PAGE;
	writer->is_held = true;
	start_afresh(writer);
	next = shm_load(&process->header->slots);
	do
		shm_store(&writer->slot->next, next);
	while (!shm_swap_if(&process->header->slots, &next, offset));
	writer->next = shm_load(&process->writers);
	while (!shm_swap_if(&process->writers, &writer->next, writer))
		;
	(void)shm_add(&process->n_writers, 1);
	return writer;
}

/* Whether a thread may go on in a slot that has ended: as its own, or together with others. */
static bool may_join(const struct writer *writer, uint32_t state, const struct shm_thread *thread,
		     bool merges)
{
	const struct shm_thread *last = &writer->slot->thread;
	uint32_t stage = state & SHM_SLOT_STAGE;
	bool is_spent = stage == SHM_SLOT_SPENT && writer->process->settings.report;

	if ((stage != SHM_SLOT_ENDED && !is_spent) || state & SHM_SLOT_SHARED || !thread ||
	    last->tags != thread->tags)
		return false;
	return last->serial == thread->serial ||
	       (merges && last->serial && thread->serial && (is_spent || !(state & SHM_SLOT_SEEN)));
}

static void join(struct shm_slot *slot, const struct shm_thread *thread, uint32_t state)
{
	if (slot->thread.serial == thread->serial)
		return;
	if (!slot->merged)
		slot->merged_start = slot->thread.start;
	slot->merged++;
	/* The daemon has had its last thread's writes apart. Only the report has not. */
	if (state == SHM_SLOT_SPENT)
		slot->merged_taken = slot->merged;
}

/* `thread` is NULL if only a free slot will do. */
static bool claim(struct writer *writer, const struct shm_thread *thread, bool merges)
{
	uint32_t *word = &writer->slot->state, state = shm_acquire(word), idle = false;

	if ((state != SHM_SLOT_FREE && !may_join(writer, state, thread, merges)) ||
	    !shm_swap_if(&writer->is_held, &idle, true))
		return false;
	state = shm_acquire(word);
	if (state == SHM_SLOT_FREE) {
		start_afresh(writer);
		return true;
	}
	if (may_join(writer, state, thread, merges) &&
	    shm_swap_if(word, &state, (state & SHM_SLOT_SEEN) | SHM_SLOT_JOINING)) {
		join(writer->slot, thread, state);
		return true;
	}
	shm_release(&writer->is_held, false);
	return false;
}

/* It looks at only so many. Where it finds none, few of all can be of use. */
static struct writer *search(struct client_process *process, const struct shm_thread *thread)
{
	uint32_t ended = shm_load(&process->n_writers) - shm_load(&process->n_held);
	bool is_attended =
		sys_clock(CLOCK_MONOTONIC_COARSE) < shm_load(&process->header->attended_until);
	bool merges = ended >= (is_attended ? ENDED_MOST : ENDED_MOST_UNATTENDED);
	uint32_t length = (int32_t)ended <= 0 ? 0 : merges ? 4 * SEARCH_LENGTH : SEARCH_LENGTH;
	struct writer *writer = shm_acquire(&process->hand), *found = NULL;

	for (uint32_t i = 0; !found && i < length && i < shm_load(&process->n_writers); i++) {
		writer = writer && writer->next ? writer->next : shm_acquire(&process->writers);
		if (!shm_load(&writer->is_held) && claim(writer, thread, merges))
			found = writer;
	}
	shm_release(&process->hand, writer);
	return found;
}

bool writer_may_open(struct client_process *process)
{
	uint64_t until = shm_load(&process->open_at);

	return !shm_load(&is_confined) && (!until || sys_clock(CLOCK_MONOTONIC_COARSE) >= until);
}

struct writer *writer_open(struct client_process *process, const struct shm_thread *thread,
			   uint32_t flags, struct writer *hint)
{
	struct writer *writer = hint && claim(hint, thread, false) ? hint : NULL;
	int saved = errno;

	if (!writer)
		writer = search(process, flags ? NULL : thread);
	if (!writer)
		writer = make(process);
	errno = saved;
	shm_store(&process->open_at, writer ? 0 : sys_clock(CLOCK_MONOTONIC_COARSE) + RETRY_NS);
	if (!writer)
		return NULL;
	(void)shm_add(&process->n_held, 1);
	memory_fill(&writer->former,
		    offsetof(struct writer, other) - offsetof(struct writer, former), 0);
	memory_fill(&writer->clock, sizeof(writer->clock), 0);
	memory_copy(&writer->slot->thread, thread, sizeof(*thread));
	shm_release(&writer->slot->state,
		    (shm_load(&writer->slot->state) & SHM_SLOT_SEEN) | SHM_SLOT_LIVE | flags);
	writer_note_change(writer);
	return writer;
}

void writer_note_change(struct writer *writer)
{
	if (writer->slot->thread.serial)
		(void)shm_add(&writer->slot->changes, 1);
	shm_fence();
	writer_wake(writer);
}

void writer_let_go(struct writer *writer)
{
	(void)shm_add(&writer->process->n_held, UINT32_MAX);
	shm_release(&writer->is_held, false);
}

void writer_close(struct writer *writer)
{
	writer_note_change(writer);
	(void)shm_add(&writer->slot->state, SHM_SLOT_ENDED - SHM_SLOT_LIVE);
	writer_wake(writer);
	writer_let_go(writer);
}

struct writer *writer_common(struct client_process *process)
{
	struct writer *common = shm_acquire(&process->common), *none = NULL;

	if (common || !writer_may_open(process))
		return common;
	common = writer_open(process, &(struct shm_thread){ .start = process->header->start },
			     SHM_SLOT_SEEN, NULL);
	if (common && !shm_swap_if(&process->common, &none, common))
		writer_close(common);
	return shm_acquire(&process->common);
}
