#include "libclient/cells.h"

#include "libclient/publish.h"
#include "shm/sys.h"

#include <errno.h>

/* Up to this size both banks grow at once, so that a write does not grow the second later. */
#define BOTH_BANKS_ROOM (64u << 10)
/* Two bits for each index: prepared, and prepared as a sampler, since indexes are used again. */
#define PREPARED_SIZE (SHM_INDEXES / 4)

static bool is_sampler(uint64_t id)
{
	return id_is(id, KIND_SAMPLER, KIND_STALL);
}

static uint8_t *prepared_bit(const struct lane *lane, uint64_t id, uint8_t *mask)
{
	*mask = (uint8_t)(1u << (id_index(id) % 4 * 2 + is_sampler(id)));
	return &lane->prepared[id_index(id) / 4];
}

static bool is_prepared(const struct lane *lane, uint64_t id)
{
	uint8_t mask;

	return lane->prepared && (*prepared_bit(lane, id, &mask) & mask);
}

static bool is_vacant(const struct lane *lane, const struct statd_entry_ *entry)
{
	return (entry->key & SHM_EPOCH_MASK) != lane->epoch;
}

/* The id's entry, or the vacant one where it would go. The table is never full. */
static struct statd_entry_ *probe(const struct lane *lane, uint64_t id)
{
	uint32_t at = (uint32_t)((uint64_t)(id_handle(id) * 0x9e3779b9u) * lane->table_size >> 32);

	while (lane->table[at].key != (id ^ lane->epoch) && !is_vacant(lane, &lane->table[at]))
		at = (at + 1) & (lane->table_size - 1);
	return &lane->table[at];
}

static struct statd_entry_ *cached(const struct lane *lane, uint64_t id)
{
	return &lane->view->entries[id % STATD_VIEW_ENTRIES_];
}

/* The key goes last, so that longjmp() leaves none that leads to another series' cell. */
static void cache(const struct lane *lane, uint64_t id, void *cell)
{
	cached(lane, id)->key = 0;
	shm_in_order();
	cached(lane, id)->cell = cell;
	shm_in_order();
	cached(lane, id)->key = id ^ lane->epoch;
}

static void insert(struct lane *lane, uint64_t id, void *cell)
{
	struct statd_entry_ *entry = probe(lane, id);

	lane->entries += is_vacant(lane, entry);
	*entry = (struct statd_entry_){ id ^ lane->epoch, cell };
	shm_in_order();
	cache(lane, id, cell);
}

static void forget(struct lane *lane)
{
	lane->entries = lane->n_samplers = 0;
	lane->thread = NULL;
	lane->state = NULL;
}

static void clear_table(struct lane *lane)
{
	for (uint32_t i = 0; i < lane->table_size; i++) {
		if (lane->table[i].key) {
			cached(lane, lane->table[i].key)->key = 0;
			shm_in_order();
			lane->table[i].key = 0;
		}
	}
	forget(lane);
}

struct shm_cell *cells_next(const struct shm_buffer *buffer, uint32_t used, uint32_t *at)
{
	struct shm_cell *cell = (struct shm_cell *)((const char *)buffer->data + *at);
	size_t size = *at < used ? shm_cell_size(cell->type) : 0;

	if (size == 0 || size > used - *at)
		return NULL;
	*at += (uint32_t)size;
	return cell;
}

uint64_t cells_id(const struct shm_cell *cell)
{
	const struct entry *entry = registry_at(shm_index(cell->series));

	if (cell->type == SHM_CELL_LOST)
		return id_make(KIND_LOST, cell->series);
	return cell->series && entry ? id_make(entry->kind, cell->series) : 0;
}

static enum shm_cell_type type_for(uint64_t id)
{
	if (id == 0 || id_kind(id) == KIND_STATE)
		return SHM_CELL_STATE;
	if (id_kind(id) == KIND_LOST)
		return SHM_CELL_LOST;
	if (id_kind(id) == KIND_GAUGE)
		return SHM_CELL_GAUGE;
	return is_sampler(id) ? SHM_CELL_SAMPLES : SHM_CELL_SUM;
}

bool cells_type_fits(uint64_t id, enum shm_cell_type type)
{
	if (type == SHM_CELL_OCTAVE)
		return is_sampler(id);
	return type_for(id) == (type == SHM_CELL_WIDE_SUM ? SHM_CELL_SUM : type);
}

/* Enters a cell in the table, and returns what cells_get() gives for it. */
static void *index_cell(struct lane *lane, uint64_t id, struct shm_cell *cell)
{
	enum shm_cell_type type = type_for(id);
	void *target = cell;

	if (type == SHM_CELL_SUM || type == SHM_CELL_LOST) {
		target = &((struct shm_sum *)cell)->value;
	} else if (type == SHM_CELL_GAUGE) {
		struct shm_descriptor *descriptor =
			publish_descriptor(lane->process, id_handle(id));

		target = descriptor ? &descriptor->gauge : NULL;
	} else if (type == SHM_CELL_SAMPLES) {
		struct statd_samples_ *samples = &lane->samplers[lane->n_samplers++];

		memory_zero(samples, sizeof(*samples));
		samples->moments = (struct statd_moments_ *)&((struct shm_samples *)cell)->word;
		target = samples;
	}
	if (target)
		insert(lane, id, target);
	return target;
}

static void index_octave(struct lane *lane, struct shm_octave *cell)
{
	uint64_t id = cells_id(&cell->cell);
	struct statd_entry_ *entry = probe(lane, id);
	uint32_t octave = shm_load(&cell->octave);

	if (is_sampler(id) && !is_vacant(lane, entry) && octave < SHM_OCTAVES)
		((struct statd_samples_ *)entry->cell)->octaves[octave] = (uint64_t *)cell->buckets;
}

/* Whether a cell read back from the segment can be entered with no harm. */
static bool can_index(const struct lane *lane, uint64_t id, const struct shm_cell *cell)
{
	return cells_type_fits(id, cell->type) && lane->entries < lane->table_size - 1 &&
	       (!is_sampler(id) || lane->n_samplers < lane->max_samplers);
}

/* Builds the table from the cells of the buffer's last thread. */
static void index_all(struct lane *lane)
{
	const struct bank *bank = lane->bank;
	uint32_t at = 0, from = 0;
	struct shm_thread *thread = NULL;
	struct shm_cell *cell;

	clear_table(lane);
	while ((cell = cells_next(bank->cells.buffer, bank->used, &at))) {
		if (cell->type == SHM_CELL_THREAD) {
			thread = (struct shm_thread *)cell;
			from = at;
		}
	}
	while (thread && (cell = cells_next(bank->cells.buffer, bank->used, &from))) {
		uint64_t id = cells_id(cell);

		if (cell->type == SHM_CELL_OCTAVE)
			index_octave(lane, (struct shm_octave *)cell);
		else if (can_index(lane, id, cell))
			(void)index_cell(lane, id, cell);
	}
	lane->thread = thread;
}

static void finish_sample(struct statd_samples_ *samples)
{
	struct shm_samples *cell = cells_samples(samples);
	uint64_t count = 0, value = cell->pending & INT64_MAX;
	uint64_t *octave = samples->octaves[shm_bucket(value) >> SHM_OCTAVE_BITS];

	for (size_t i = 0; i < SHM_OCTAVES; i++)
		for (size_t j = 0; samples->octaves[i] && j < SHM_OCTAVE_BUCKETS; j++)
			count += samples->octaves[i][j];
	if (!octave || !shm_samples_cut_short(cell, count))
		return;
	cell->min = value < cell->min ? value : cell->min;
	cell->max = value > cell->max ? value : cell->max;
	shm_in_order();
	octave[shm_bucket(value) % SHM_OCTAVE_BUCKETS]++;
}

void cells_resume(struct lane *lane)
{
	lane->bank->cells.buffer->used = lane->bank->used;
	shm_release(&lane_shared_bank(lane)->cells, lane->bank->cells.offset);
	index_all(lane);
	for (uint32_t i = 0; i < lane->n_samplers; i++)
		finish_sample(&lane->samplers[i]);
	if (lane->thread && lane->thread->end)
		clear_table(lane);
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
	/* Old keys would match again if they outlived a turn of the epoch. */
	bool outdated = lane->epoch && (lane->epoch ^ epoch) >> 56;

	lane->compact_at = 0;
	if (outdated)
		memory_zero(lane->view->entries, sizeof(lane->view->entries));
	if (outdated || !lane->epoch)
		clear_table(lane);
	forget(lane);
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

/* Replaces an array of the lane's by an empty one of at least `need` items. */
static bool grow_array(const struct lane *lane, void **array, uint32_t *size, uint32_t need,
		       size_t item)
{
	uint32_t old_size = *size, new_size = old_size;
	void *old = *array, *larger;

	if (need <= old_size)
		return true;
	while (new_size < need)
		new_size *= 2;
	larger = memory_map(new_size * item, MEMORY_WIPED);
	if (!larger)
		return false;
	if (lane->prepared)
		memory_touch(larger, new_size * item);
	*array = larger;
	shm_in_order();
	*size = new_size;
	/* The first of each is part of the lane's own page. */
	if ((uintptr_t)old % 4096 == 0)
		sys_unmap(old, old_size * item);
	return true;
}

static bool fits(const struct lane *lane, struct need total)
{
	return total.bytes <= lane->bank->cells.room && total.samplers <= lane->max_samplers &&
	       2 * total.entries <= lane->table_size;
}

static bool grow(struct lane *lane, struct need total)
{
	bool has_thread = lane->thread, grown = true;
	int saved = errno;

	clear_table(lane);
	if (total.bytes > lane->bank->cells.room) {
		grown = grow_buffer(lane, total.bytes);
		if (grown && (lane->prepared || lane->bank->cells.room <= BOTH_BANKS_ROOM))
			(void)match_other_bank(lane);
	}
	grown = grown &&
		grow_array(lane, (void **)&lane->table, &lane->table_size, 2 * total.entries,
			   sizeof(*lane->table)) &&
		grow_array(lane, (void **)&lane->samplers, &lane->max_samplers, total.samplers,
			   sizeof(*lane->samplers));
	if (has_thread)
		index_all(lane);
	errno = saved;
	return grown && has_thread == (lane->thread != NULL);
}

static struct need plus(struct need a, struct need b)
{
	return (struct need){ a.bytes + b.bytes, a.entries + b.entries, a.samplers + b.samplers };
}

static struct need in_use(const struct lane *lane)
{
	return (struct need){ lane->bank->used, lane->entries, lane->n_samplers };
}

/* Only a prepared series may draw on what is reserved. */
static bool make_room(struct lane *lane, uint64_t id, struct need need)
{
	struct need total = plus(in_use(lane), need);

	if (likely(fits(lane, plus(total, lane->reserved))))
		return true;
	if (is_prepared(lane, id) && fits(lane, total))
		return true;
	return grow(lane, plus(total, lane->reserved));
}

/* Returns a zeroed cell, which counts from commit(). */
static void *append(struct lane *lane, uint64_t id, enum shm_cell_type type)
{
	uint32_t size = (uint32_t)shm_cell_size(type);
	struct need need = { size, type != SHM_CELL_OCTAVE && type != SHM_CELL_THREAD,
			     type == SHM_CELL_SAMPLES };
	struct shm_cell *cell;

	if (!make_room(lane, id, need))
		return NULL;
	cell = (struct shm_cell *)((char *)lane->bank->cells.buffer->data + lane->bank->used);
	memory_zero(cell + 1, size - sizeof(*cell));
	*cell = (struct shm_cell){ id_handle(id), (uint16_t)type, (uint16_t)(size / 8) };
	return cell;
}

static void commit(struct lane *lane, enum shm_cell_type type)
{
	shm_in_order();
	lane->bank->used += (uint32_t)shm_cell_size(type);
	shm_release(&lane->bank->cells.buffer->used, lane->bank->used);
}

static void *make(struct lane *lane, uint64_t id)
{
	enum shm_cell_type type = type_for(id);
	struct shm_cell *cell = append(lane, id, type);

	if (!cell)
		return NULL;
	if (type == SHM_CELL_SAMPLES)
		((struct shm_samples *)cell)->min = UINT64_MAX;
	commit(lane, type);
	return index_cell(lane, id, cell);
}

void *cells_get_slowly(struct lane *lane, uint64_t id)
{
	const struct statd_entry_ *entry = probe(lane, id);

	if (is_vacant(lane, entry))
		return make(lane, id);
	cache(lane, id, entry->cell);
	return entry->cell;
}

struct statd_samples_ *cells_octave(struct lane *lane, uint64_t id, uint32_t octave)
{
	struct statd_samples_ *samples = cells_get(lane, id);
	struct shm_octave *cell;

	if (!samples || samples->octaves[octave])
		return samples;
	cell = append(lane, id, SHM_CELL_OCTAVE);
	if (!cell || is_vacant(lane, probe(lane, id)))
		return NULL;
	samples = probe(lane, id)->cell;
	cell->samples =
		(uint32_t)((char *)cells_samples(samples) - (char *)lane->bank->cells.buffer->data);
	cell->octave = octave;
	commit(lane, SHM_CELL_OCTAVE);
	samples->octaves[octave] = (uint64_t *)cell->buckets;
	return samples;
}

void cells_spill(struct shm_spill *spill, struct wide amount, uint64_t count)
{
	struct wide sum = wide_add(shm_spilled(spill), amount);

	count += spill->count;
	spill->sums[count & 1].lo = sum.lo;
	spill->sums[count & 1].hi = sum.hi;
	shm_release(&spill->count, count);
}

bool cells_add(struct lane *lane, uint64_t id, struct wide amount)
{
	int64_t *value = cells_get(lane, id), sum;
	struct shm_wide_sum *cell;

	if (!value)
		return false;
	if (wide_fits(amount) && !__builtin_add_overflow(*value, (int64_t)amount.lo, &sum)) {
		shm_store((shm_i64 *)value, sum);
		return true;
	}
	cell = (struct shm_wide_sum *)((char *)value - offsetof(struct shm_sum, value));
	if (cell->sum.cell.type != SHM_CELL_WIDE_SUM ||
	    (char *)(cell + 1) > (char *)lane->bank->cells.buffer->data + lane->bank->used) {
		cell = append(lane, id, SHM_CELL_WIDE_SUM);
		if (!cell)
			return false;
		commit(lane, SHM_CELL_WIDE_SUM);
		insert(lane, id, &cell->sum.value);
	}
	cells_spill(&cell->spill, amount, 1);
	return true;
}

bool cells_begin_thread(struct lane *lane, const struct shm_thread *thread)
{
	struct shm_thread *cell;

	if (lane->thread)
		clear_table(lane);
	cell = append(lane, 0, SHM_CELL_THREAD);
	if (!cell)
		return false;
	memory_copy(&cell->serial, &thread->serial, sizeof(*cell) - sizeof(cell->cell));
	commit(lane, SHM_CELL_THREAD);
	lane->thread = cell;
	lane->thread_is_traced = false;
	return true;
}

void cells_end_thread(struct lane *lane)
{
	lane->ready = 0;
	clear_table(lane);
}

static void reserve(struct lane *lane, uint64_t id, struct need need)
{
	uint8_t mask, *byte = prepared_bit(lane, id, &mask);

	if (!(*byte & mask))
		lane->reserved = plus(lane->reserved, need);
	*byte |= mask;
	memory_touch(cached(lane, id), sizeof(struct statd_entry_));
}

bool cells_prepare(struct lane *lane, uint64_t id)
{
	/* Each has room for a count of lost trace records too. */
	static const struct need plain = { 2 * sizeof(struct shm_sum) + sizeof(struct shm_wide_sum),
					   3, 0 };
	static const struct need sampler = { sizeof(struct shm_sum) + sizeof(struct shm_samples) +
						     SHM_OCTAVES * sizeof(struct shm_octave),
					     2, 1 };
	struct need total;

	if (!lane->prepared) {
		lane->prepared = memory_map(PREPARED_SIZE, MEMORY_WIPED);
		if (!lane->prepared)
			return false;
		memory_touch(lane->table, lane->table_size * sizeof(*lane->table));
		memory_touch(lane->samplers, lane->max_samplers * sizeof(*lane->samplers));
		/* Index 0 stands for the thread's own cell, and for the state "other". */
		reserve(lane, 0, plus(plain, (struct need){ .bytes = sizeof(struct shm_thread) }));
	}
	reserve(lane, id, is_sampler(id) ? sampler : plain);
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
