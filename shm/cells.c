/* shm/cells.c: reads a slot's cells: sums, states, gauges, levels and untracked timers. */
#include "shm/drain.h"

#include <math.h>
#include <string.h>

/* A cell that passes to another series has no type meanwhile. Pairs with the client's fill(). */
static bool is_still(const struct shm_cell *cell, struct shm_cell head)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return shm_acquire(&cell->type) == head.type && shm_load(&cell->series) == head.series;
}

static bool read_sum(struct drain *drain, struct shm_sum *sum, struct shm_cell head)
{
	uint64_t written = shm_acquire(&sum->written), taken = drain_taken(drain, &sum->taken);
	struct wide amount = wide_of(shm_sum_pending(written, taken));
	enum shm_kind kind;

	if (head.type == SHM_CELL_WIDE_SUM)
		amount = wide_sub(wide_of((int64_t)written), wide_of((int64_t)taken));
	if (written == taken || !is_still(&sum->cell, head))
		return true;
	drain_mark(drain, &sum->taken, written);
	kind = drain_kind(drain, head.series);
	if (!kind)
		drain->result.stray += amount.lo != 0;
	else if (kind != SHM_LEVEL && (kind != SHM_COUNTER || amount.hi < 0))
		return false;
	else if (!wide_fits(amount))
		((struct batch_add_wide *)drain_item(drain, BATCH_ADD_WIDE, head.series,
						     sizeof(struct batch_add_wide)))
			->value = amount;
	else
		((struct batch_add *)drain_item(drain, BATCH_ADD, head.series,
						sizeof(struct batch_add)))
			->value = (int64_t)amount.lo;
	return true;
}

static void read_lost(struct drain *drain, struct shm_sum *sum, struct shm_cell head)
{
	uint64_t lost = drain_rise(drain, shm_acquire(&sum->written), &sum->taken);
	struct shm_trace *record;

	if (!lost || !drain_kind(drain, head.series)) {
		drain->traces_lost += lost;
		return;
	}
	record = drain_add(drain, &drain->traces, sizeof(*record) + sizeof(lost));
	*record = (struct shm_trace){ head.series, SHM_TRACE_LOST, sizeof(*record) / 8 + 1,
				      drain->last_trace_time };
	record->payload[0] = lost;
}

static void read_untracked(struct drain *drain, struct shm_sampler *cell, struct shm_cell head)
{
	/* For an inspection they are a present value, as the tracked ones are. */
	uint64_t taken = segment_is_writable(drain->reader) ? shm_load(&cell->untracked_taken) : 0;
	uint64_t count = shm_acquire(&cell->untracked);

	if (count == taken || !is_still(&cell->cell, head))
		return;
	drain_mark(drain, &cell->untracked_taken, count);
	if (drain_kind(drain, head.series) == SHM_PHASE)
		((struct batch_add *)drain_item(drain, BATCH_UNTRACKED, head.series,
						sizeof(struct batch_add)))
			->value = (int64_t)(count - taken);
}

static bool read_state(struct drain *drain, struct shm_state *state, uint32_t series, uint64_t stay,
		       struct batch_thread *thread)
{
	uint64_t base = shm_acquire(&state->base), ns = shm_acquire(&state->ns);
	uint64_t entries = shm_load(&state->entries);
	struct batch_state *item;

	if (series && drain_kind(drain, series) != SHM_STATE)
		return false;
	/* Of two cells for one state, one has never been entered. */
	if (stay >> 32 == series && base) {
		uint64_t since = segment_time(drain->reader, base + ns);

		entries += (uint32_t)stay == (uint32_t)(entries + 1);
		thread->state = series;
		thread->since = since > thread->start ? since : thread->start;
	}
	ns = drain_rise(drain, ns, &state->ns_taken);
	entries = drain_rise(drain, entries, &state->entries_taken);
	if (ns || entries) {
		item = drain_item(drain, BATCH_STATE, series, sizeof(*item));
		item->ns = ns;
		item->entries = entries;
	}
	return true;
}

static struct batch_number number_of(uint64_t type, int64_t value)
{
	return (struct batch_number){ .is_int = type == SHM_NUMBER_INT,
				      .integer =
					      type == SHM_NUMBER_INT ? value : shm_ordered(value) };
}

static long double size_of(struct batch_number number)
{
	return number.is_int ? (long double)number.integer : number.real;
}

static void widen(struct batch_value *item, struct batch_number number)
{
	if (!number.is_int && !isfinite(number.real))
		return;
	if (!(size_of(item->min) <= size_of(number)))
		item->min = number;
	if (!(size_of(item->max) >= size_of(number)))
		item->max = number;
}

static bool read_value(struct drain *drain, struct shm_value *cell, struct shm_cell head)
{
	struct batch_value item = { .min.real = NAN, .max.real = NAN };
	uint64_t type = shm_acquire(&cell->type);
	size_t marks = drain->receipt.size;
	enum shm_kind kind = type < SHM_NUMBER_NONE ? drain_kind(drain, head.series) : 0;
	int64_t value;

	if (!kind)
		return true;
	if (kind != SHM_GAUGE && (kind != SHM_LEVEL || type != SHM_NUMBER_INT))
		return false;
	if (catalog_find(drain->reader, head.series)->options & SHM_OPTION_PER_THREAD)
		return true;
	for (uint64_t i = 0; i < (kind == SHM_GAUGE ? 2 : 1); i++) {
		struct shm_range range =
			drain_range(drain, &cell->numbers[i].range, &cell->held[i]);

		if (range.min != INT64_MAX)
			widen(&item, number_of(i, range.min));
		if (range.max != INT64_MIN)
			widen(&item, number_of(i, range.max));
	}
	value = shm_acquire(&cell->numbers[type].value);
	if (!is_still(&cell->cell, head)) {
		drain->receipt.size = marks;
		return true;
	}
	if (value != shm_load(&cell->value_taken) || type != shm_load(&cell->type_taken)) {
		drain_mark(drain, &cell->value_taken, (uint64_t)value);
		drain_mark(drain, &cell->type_taken, type);
	}
	if (drain->receipt.size == marks && drain->reader->drains > 0)
		return true;
	item.item = (struct batch_item){ head.series, kind == SHM_GAUGE ? BATCH_GAUGE : BATCH_LEVEL,
					 sizeof(item) / 8 };
	item.value = number_of(type, value);
	widen(&item, item.value);
	memcpy(drain_add(drain, &drain->batch, sizeof(item)), &item, sizeof(item));
	return true;
}

static bool read_chunk(struct drain *drain, struct shm_chunk *chunk, uint64_t stay,
		       struct batch_thread *thread)
{
	uint32_t size = shm_load(&chunk->cell_size);
	bool is_sound = size == sizeof(struct shm_sum) || size == sizeof(struct shm_state) ||
			size == sizeof(struct shm_value);

	for (uint32_t at = size; is_sound && at < SHM_CHUNK; at += size) {
		void *cell = (char *)chunk + at;
		struct shm_cell head = { .type = shm_acquire(&((struct shm_cell *)cell)->type) };

		head.series = shm_load(&((struct shm_cell *)cell)->series);
		if (head.type == SHM_CELL_SUM || head.type == SHM_CELL_WIDE_SUM)
			is_sound = read_sum(drain, cell, head);
		else if (head.type &&
			 (head.type > SHM_CELL_VALUE || shm_cell_size(head.type) != size))
			is_sound = false;
		else if (head.type == SHM_CELL_LOST)
			read_lost(drain, cell, head);
		else if (head.type == SHM_CELL_SAMPLER)
			read_untracked(drain, cell, head);
		else if (head.type == SHM_CELL_STATE)
			is_sound = read_state(drain, cell, head.series, stay, thread);
		else if (head.type == SHM_CELL_VALUE)
			is_sound = read_value(drain, cell, head);
	}
	return is_sound;
}

/* Each tick finds a segment cold. The next chunk's series probably follow this one's. */
static inline __attribute__((always_inline)) void
look_ahead(const struct drain *drain, const struct part *next, const struct shm_chunk *chunk)
{
	const struct bytes *parts = &drain->known->chunks;
	uint32_t index = shm_index(shm_load(&((const struct shm_sum *)chunk)[1].cell.series)) + 64;
	const struct known_leaf *leaf = catalog_leaf(drain->reader, index);

	if ((const char *)next >= parts->data + parts->size || !next->recent)
		return;
	if (leaf) {
		__builtin_prefetch(&leaf->handles[(index & ~31u) % SHM_LEAF]);
		__builtin_prefetch(&leaf->handles[(index & ~31u) % SHM_LEAF + 16]);
		__builtin_prefetch(&leaf->kinds[index % SHM_LEAF]);
	}
	for (uint32_t at = 0; at < SHM_CHUNK; at += 64)
		__builtin_prefetch(segment_known(drain->reader, next->offset + at));
}

void cells_read(struct drain *drain, struct batch_thread *thread)
{
	uint64_t stay = shm_acquire(&drain->slot->stay);
	bool reads_all = drain->is_final || drain->mode != SHM_DRAIN_LIVE;

	/* The chunk of the state that it is in may be newer than the last look. */
	drain->is_out_of_memory |= slots_look_inside(drain->reader, drain->known) < 0;
	if (stay != shm_load(&drain->slot->stay_taken))
		drain_mark(drain, &drain->slot->stay_taken, stay);
	BYTES_FOREACH(struct part, part, &drain->known->chunks) {
		struct shm_chunk *chunk;

		if (!part->recent && !part->has_states && !reads_all)
			continue;
		chunk = segment_visit(drain->reader, part->offset, SHM_CHUNK, "a chunk");
		if (chunk)
			look_ahead(drain, part + 1, chunk);
		if (!chunk || !read_chunk(drain, chunk, stay, thread)) {
			(void)segment_damaged(drain->reader, "a cell has been overwritten");
			return;
		}
		/* A thread that longjmp() took out of the library may have armed a cell
		 * unannounced. */
		if (!part->recent && drain->mode == SHM_DRAIN_THOROUGH)
			slots_clear_keys(chunk);
		part->has_states = shm_load(&chunk->cell_type) == SHM_CELL_STATE;
	}
}
