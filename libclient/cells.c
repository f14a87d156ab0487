#include "libclient/cells.h"

#include "base/sys.h"
#include "libclient/registry.h"
#include "libclient/sampler.h"
#include "libclient/view.h"

#include <errno.h>

/* Up to this size both banks grow at once, so that a write does not grow the second later. */
#define BOTH_BANKS_ROOM (64u << 10)
/* Two bits for each index: prepared, and prepared as a sampler, since indexes are used again. */
#define PREPARED_SIZE (SHM_INDEXES / 4)

static uint8_t *prepared_bit(const struct lane *lane, uint64_t id, uint8_t *mask)
{
	*mask = (uint8_t)(1u << (id_index(id) % 4 * 2 + id_is_sampler(id)));
	return &lane->prepared[id_index(id) / 4];
}

static bool is_prepared(const struct lane *lane, uint64_t id)
{
	uint8_t mask;

	return lane->prepared && (*prepared_bit(lane, id, &mask) & mask);
}

struct shm_cell *cells_next(const struct shm_buffer *buffer, uint32_t used, uint32_t *at,
			    struct shm_cell *head)
{
	struct shm_cell *cell = (struct shm_cell *)((const char *)buffer->data + *at);

	if (*at >= used)
		return NULL;
	__atomic_load(cell, head, __ATOMIC_RELAXED);
	if (!shm_cell_is_sound(*head, used - *at))
		return NULL;
	*at += 8u * head->words;
	return cell;
}

uint64_t cells_id(struct shm_cell head)
{
	const struct entry *entry = registry_at(shm_index(head.series));

	if (head.type == SHM_CELL_LOST)
		return id_make(KIND_LOST, head.series);
	if (!head.series)
		return ID_OTHER;
	return entry ? id_make(entry->kind, head.series) : 0;
}

/* Of a series' first cell; 0 if it has none. */
static enum shm_cell_type type_for(uint64_t id)
{
	static const uint8_t types[KIND_LOST + 1] = {
		[KIND_COUNTER] = SHM_CELL_SUM,	     [KIND_LEVEL] = SHM_CELL_SUM,
		[KIND_GAUGE] = SHM_CELL_GAUGE,	     [KIND_SAMPLER] = SHM_CELL_VALUES,
		[KIND_CONCURRENT] = SHM_CELL_VALUES, [KIND_PAUSE] = SHM_CELL_VALUES,
		[KIND_STALL] = SHM_CELL_VALUES,	     [KIND_STATE] = SHM_CELL_STATE,
		[KIND_LOST] = SHM_CELL_LOST,
	};

	return types[id_kind(id)];
}

bool cells_type_fits(uint64_t id, enum shm_cell_type type)
{
	if (type == SHM_CELL_WIDE_SUM)
		type = SHM_CELL_SUM;
	return type_for(id) == (type == SHM_CELL_RUN ? SHM_CELL_VALUES : type);
}

void cells_resume(struct lane *lane)
{
	const struct bank *bank = lane->bank;
	const struct shm_thread *last = NULL;
	struct shm_cell *cell, head;
	uint32_t at = 0;

	bank->cells.buffer->used = bank->used;
	shm_release(&lane_shared_bank(lane)->cells, bank->cells.offset);
	table_clear(lane);
	while ((cell = cells_next(bank->cells.buffer, bank->used, &at, &head)))
		if (head.type == SHM_CELL_THREAD)
			last = (const struct shm_thread *)cell;
	if (last && !last->end)
		table_rebuild(lane, bank_offset(bank, last));
}

bool cells_new_buffer(struct lane *lane, uint32_t room, struct cell_buffer *ret)
{
	struct heap_piece piece =
		heap_take(&lane->process->heap, sizeof(struct shm_buffer) + room, SHM_LINE);

	if (!piece.memory)
		return false;
	/* In this order, what longjmp() leaves half done claims no room that it lacks. */
	ret->room = 0;
	shm_in_order();
	ret->buffer = piece.memory;
	ret->offset = piece.offset;
	shm_in_order();
	ret->room = room;
	return true;
}

void cells_start(struct lane *lane, struct bank *bank, uint64_t epoch)
{
	lane->compact_at = 0;
	table_start(lane, epoch);
	bank->used = bank->cells.buffer->used = 0;
}

static struct bank *other_bank(struct lane *lane)
{
	return &lane->banks[lane->bank == &lane->banks[0]];
}

/* Moves the open bank to a larger buffer, by one store. */
static bool grow_buffer(struct lane *lane, uint32_t bytes)
{
	struct bank *bank = lane->bank;
	struct cell_buffer larger;
	uint32_t size = 2 * (bank->cells.room + (uint32_t)sizeof(struct shm_buffer));

	while (size - sizeof(struct shm_buffer) < bytes)
		size *= 2;
	if (bank == &lane->draft ||
	    !cells_new_buffer(lane, size - (uint32_t)sizeof(struct shm_buffer), &larger))
		return false;
	memory_copy(larger.buffer->data, bank->cells.buffer->data, bank->used);
	larger.buffer->used = bank->used;
	bank->cells.buffer = larger.buffer;
	bank->cells.offset = larger.offset;
	shm_in_order();
	bank->cells.room = larger.room;
	shm_release(&lane_shared_bank(lane)->cells, larger.offset);
	return true;
}

/* The daemon may still be reading the other bank, so its new buffer shows only when it opens. */
static bool match_other_bank(struct lane *lane)
{
	struct cell_buffer *other = &other_bank(lane)->cells;

	return other->room >= lane->bank->cells.room ||
	       cells_new_buffer(lane, lane->bank->cells.room, other);
}

static bool fits(const struct lane *lane, struct need total)
{
	return total.bytes <= lane->bank->cells.room && table_fits(lane, total);
}

static bool grow(struct lane *lane, struct need total)
{
	bool has_thread = lane->thread, grown = true;
	uint32_t thread = has_thread ? bank_offset(lane->bank, lane->thread) : 0;
	int saved = errno;

	table_clear(lane);
	if (total.bytes > lane->bank->cells.room) {
		grown = grow_buffer(lane, total.bytes);
		if (grown && (lane->prepared || lane->bank->cells.room <= BOTH_BANKS_ROOM))
			(void)match_other_bank(lane);
	}
	grown = grown && table_grow(lane, total);
	if (has_thread)
		table_rebuild(lane, thread);
	errno = saved;
	return grown;
}

static struct need plus(struct need a, struct need b)
{
	return (struct need){ a.bytes + b.bytes, a.entries + b.entries, a.records + b.records };
}

static struct need in_use(const struct lane *lane)
{
	return (struct need){ lane->bank->used, lane->entries, lane->n_records };
}

/* Only a prepared series may draw on what is reserved. */
static bool make_room(struct lane *lane, uint64_t id, struct need need)
{
	struct need total = plus(in_use(lane), need);

	if (likely(fits(lane, plus(total, lane->reserved))))
		return true;
	if (is_prepared(lane, id) && fits(lane, total))
		return true;
	/* From a damaged buffer, the table may be rebuilt with more than it had. */
	return grow(lane, plus(total, lane->reserved)) && fits(lane, plus(in_use(lane), need));
}

static struct shm_cell *end_of(const struct bank *bank)
{
	return bank_at(bank, bank->used);
}

static struct shm_cell head_of(uint64_t id, enum shm_cell_type type, uint32_t size)
{
	return (struct shm_cell){ id_handle(id), (uint16_t)type, (uint16_t)(size / 8) };
}

void *cells_append(struct lane *lane, uint64_t id, enum shm_cell_type type, uint32_t size)
{
	bool is_new = type != SHM_CELL_THREAD && !table_find(lane, id);

	if (!make_room(lane, id,
		       (struct need){ size, is_new, is_new && !kind_is_sum(id_kind(id)) }))
		return NULL;
	*end_of(lane->bank) = head_of(id, type, size);
	return end_of(lane->bank);
}

void *cells_commit(struct lane *lane, uint64_t id, enum shm_cell_type type, uint32_t size)
{
	struct shm_cell *cell = end_of(lane->bank);

	shm_in_order();
	lane->bank->used += size;
	shm_release(&lane->bank->cells.buffer->used, lane->bank->used);
	return type == SHM_CELL_THREAD ? NULL
				       : table_enter(lane, id, cell, head_of(id, type, size));
}

static void *make_empty(struct lane *lane, uint64_t id, enum shm_cell_type type)
{
	uint32_t size = shm_cell_size(type);
	struct shm_cell *cell = cells_append(lane, id, type, size);

	if (!cell)
		return NULL;
	memory_zero(cell + 1, size - sizeof(*cell));
	return cells_commit(lane, id, type, size);
}

void *cells_get(struct lane *lane, uint64_t id)
{
	void *keyed = table_find(lane, id);

	return keyed ? keyed : make_empty(lane, id, type_for(id));
}

void cells_spill(struct shm_spill *spill, struct wide amount, uint64_t count)
{
	struct wide sum = wide_add(shm_spilled(spill), amount);

	count += spill->count;
	spill->sums[count & 1].lo = sum.lo;
	spill->sums[count & 1].hi = sum.hi;
	shm_release(&spill->count, count);
}

static struct shm_wide_sum *cell_of(void *keyed)
{
	return (struct shm_wide_sum *)((char *)keyed - offsetof(struct shm_sum, key));
}

void *cells_add(struct lane *lane, uint64_t id, struct wide amount)
{
	void *keyed = cells_get(lane, id);
	struct shm_wide_sum *cell;
	struct wide sum;

	if (!keyed)
		return NULL;
	cell = cell_of(keyed);
	sum = wide_add(shm_summed(&cell->sum, id_kind(id) == KIND_LEVEL), amount);
	if (wide_fits(sum)) {
		shm_store(&cell->sum.value, (int64_t)sum.lo);
		return keyed;
	}
	if (cell->sum.cell.type != SHM_CELL_WIDE_SUM ||
	    (char *)(cell + 1) > (char *)end_of(lane->bank))
		keyed = make_empty(lane, id, SHM_CELL_WIDE_SUM);
	if (keyed)
		cells_spill(&cell_of(keyed)->spill, amount, 1);
	return keyed;
}

bool cells_begin_thread(struct lane *lane, const struct shm_thread *thread)
{
	struct shm_thread *cell;

	if (lane->thread)
		table_clear(lane);
	cell = cells_append(lane, ID_OTHER, SHM_CELL_THREAD, sizeof(*cell));
	if (!cell)
		return false;
	memory_copy(&cell->serial, &thread->serial, sizeof(*cell) - sizeof(cell->cell));
	(void)cells_commit(lane, ID_OTHER, SHM_CELL_THREAD, sizeof(*cell));
	lane->thread = cell;
	lane->thread_is_traced = false;
	return true;
}

void cells_end_thread(struct lane *lane)
{
	lane->ready = 0;
	table_clear(lane);
}

static void reserve(struct lane *lane, uint64_t id, struct need need)
{
	uint8_t mask, *byte = prepared_bit(lane, id, &mask);

	if (!(*byte & mask))
		lane->reserved = plus(lane->reserved, need);
	*byte |= mask;
	if (lane->view && id_kind(id) != KIND_EVENT)
		memory_touch(view_entry(lane, id), sizeof(void *));
}

bool cells_prepare(struct lane *lane, uint64_t id)
{
	/* Each has room for a count of lost trace records too. */
	static const struct need plain = { 2 * sizeof(struct shm_sum) + sizeof(struct shm_wide_sum),
					   3, 1 };
	static const struct need sampler = { sizeof(struct shm_sum) + SAMPLER_BYTES_MAX, 2, 1 };
	struct need total;

	if (!lane->prepared) {
		lane->prepared = memory_map(PREPARED_SIZE, MEMORY_WIPED);
		if (!lane->prepared)
			return false;
		memory_touch(lane->table, lane->table_size * sizeof(*lane->table));
		memory_touch(lane->records, lane->max_records * sizeof(*lane->records));
		/* The state "other" stands for the thread's own cell too. */
		reserve(lane, ID_OTHER,
			plus(plain, (struct need){ .bytes = sizeof(struct shm_thread) }));
	}
	reserve(lane, id, id_is_sampler(id) ? sampler : plain);
	total = plus(in_use(lane), lane->reserved);
	return (fits(lane, total) || grow(lane, total)) && match_other_bank(lane);
}

void cells_unprepare(struct lane *lane)
{
	if (lane->prepared)
		sys_unmap(lane->prepared, PREPARED_SIZE);
	lane->prepared = NULL;
	lane->reserved = (struct need){ 0 };
	for (size_t i = 0; i < 2; i++)
		lane->banks[i].pauses.pinned = lane->banks[i].traces.pinned = false;
}
