#include "libclient/compact.h"

#include "base/sys.h"
#include "libclient/cells.h"
#include "libclient/sampler.h"

#include <errno.h>

/* What ended threads may take in a process before they lose their own rows, and in one lane. */
#define PROCESS_BYTES (2u << 20)
#define LANE_BYTES_MIN (32u << 10)

/* One thread's cells. */
struct section {
	const struct shm_thread *thread; /* NULL once it has been copied. */
	uint32_t start;
	uint32_t end;
};

struct compaction {
	struct lane *lane;
	const struct shm_buffer *from;
	struct section *sections;
	size_t count;
};

static void find_sections(struct compaction *c, uint32_t used)
{
	struct shm_cell *cell, head;

	for (uint32_t at = 0, start = 0; (cell = cells_next(c->from, used, &at, &head));
	     start = at) {
		if (head.type == SHM_CELL_THREAD)
			c->sections[c->count++] = (struct section){ (const void *)cell, start, at };
		else if (c->count)
			c->sections[c->count - 1].end = at;
	}
}

/* The daemon must see the end of a thread that it may have seen alive. */
static bool can_merge(const struct shm_thread *thread)
{
	return thread->end && !(thread->flags & SHM_THREAD_ELSEWHERE);
}

static bool merge_state(struct lane *lane, uint64_t id, const struct shm_state *from)
{
	const struct record *record = cells_get(lane, id);
	struct shm_state *to = record ? record->head.target : NULL;

	if (to) {
		to->ns += from->ns;
		to->entries += from->entries;
	}
	return to != NULL;
}

static bool merge_cell(struct lane *lane, struct shm_cell *cell, struct shm_cell head)
{
	const struct shm_wide_sum *wide = (const void *)cell;
	uint64_t id = cells_id(head);
	bool is_level = id_kind(id) == KIND_LEVEL;

	if (!cells_type_fits(id, head.type))
		return false;
	switch (head.type) {
	case SHM_CELL_SUM:
	case SHM_CELL_LOST:
		return cells_add(lane, id, shm_summed((const void *)cell, is_level));
	case SHM_CELL_WIDE_SUM:
		return cells_add(
			lane, id,
			wide_add(shm_summed(&wide->sum, is_level), shm_spilled(&wide->spill)));
	case SHM_CELL_VALUES:
	case SHM_CELL_RUN:
		return sampler_merge(lane, id, cell, head);
	case SHM_CELL_STATE:
		return merge_state(lane, id, (const void *)cell);
	default:
		return cells_get(lane, id);
	}
}

static bool merge_section(const struct compaction *c, struct section *section)
{
	uint32_t at = section->start + (uint32_t)sizeof(struct shm_thread);
	struct shm_cell *cell, head;

	section->thread = NULL;
	while ((cell = cells_next(c->from, section->end, &at, &head)))
		if (!merge_cell(c->lane, cell, head))
			return false;
	return true;
}

static bool joins(const struct shm_thread *sum, const struct shm_thread *thread)
{
	return thread && can_merge(thread) && thread->type == sum->type &&
	       thread->group == sum->group;
}

/* Copies a section, together with the later ones that can be added to it. */
static bool copy_from(const struct compaction *c, size_t first)
{
	const struct shm_thread *thread = c->sections[first].thread;
	struct shm_thread sum = { .start = thread->start,
				  .type = thread->type,
				  .group = thread->group };

	if (!can_merge(thread))
		return cells_begin_thread(c->lane, thread) && merge_section(c, &c->sections[first]);
	for (size_t i = first; i < c->count; i++) {
		thread = c->sections[i].thread;
		if (joins(&sum, thread)) {
			sum.threads += thread->threads;
			sum.since = sum.end = thread->end > sum.end ? thread->end : sum.end;
		}
	}
	if (!cells_begin_thread(c->lane, &sum))
		return false;
	for (size_t i = first; i < c->count; i++)
		if (joins(&sum, c->sections[i].thread) && !merge_section(c, &c->sections[i]))
			return false;
	return true;
}

static void compact(struct lane *lane, struct compaction *c)
{
	struct bank *bank = lane->bank;
	bool whole = true;

	find_sections(c, bank->used);
	lane->draft.used = 0;
	lane->bank = &lane->draft;
	for (size_t i = 0; whole && i < c->count; i++)
		whole = !c->sections[i].thread || copy_from(c, i);
	cells_end_thread(lane);
	lane->bank = bank;
	if (whole) {
		struct cell_buffer old = bank->cells;

		bank->cells = lane->draft.cells;
		bank->used = lane->draft.used;
		lane->draft.cells = old;
		shm_release(&lane_shared_bank(lane)->cells, bank->cells.offset);
	}
}

void compact_if_large(struct lane *lane)
{
	uint32_t used = lane->bank->used, share = PROCESS_BYTES / shm_load(&lane->process->lanes);
	size_t size = (used / sizeof(struct shm_thread)) * sizeof(struct section);
	struct compaction c = { .lane = lane, .from = lane->bank->cells.buffer };
	shm_u64 *tag = &lane_shared_bank(lane)->tag;
	uint64_t plain = lane->epoch | (shm_load(tag) & SHM_TAG_CARRIED);
	int saved = errno;

	if (used < share || used < LANE_BYTES_MIN || used < lane->compact_at ||
	    !shm_swap_if(tag, &plain, plain | SHM_TAG_MOVING))
		return;
	c.sections = memory_map(size, MEMORY_INHERITED);
	if (c.sections && (lane->draft.cells.room >= lane->bank->cells.room ||
			   cells_new_buffer(lane, lane->bank->cells.room, &lane->draft.cells)))
		compact(lane, &c);
	if (c.sections)
		sys_unmap(c.sections, size);
	/* What cannot be merged is not copied again at each thread. */
	lane->compact_at = 2 * lane->bank->used;
	shm_release(tag, plain);
	errno = saved;
}
