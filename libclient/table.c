#include "libclient/table.h"

#include "base/sys.h"
#include "libclient/cells.h"
#include "libclient/publish.h"
#include "libclient/sampler.h"
#include "libclient/view.h"

#include <sys/mman.h>

static void *enter_record(struct lane *lane, struct record *record, struct shm_cell *cell,
			  struct shm_cell head)
{
	struct shm_descriptor *descriptor;

	if (!record) {
		record = &lane->records[lane->n_records++];
		*record = (struct record){ 0 };
	}
	switch (head.type) {
	case SHM_CELL_GAUGE:
		descriptor = publish_descriptor(lane->process, head.series);
		record->head.target = descriptor ? &descriptor->gauge : NULL;
		return descriptor ? record : NULL;
	case SHM_CELL_VALUES:
		record->values = bank_offset(lane->bank, cell);
		record->lists++;
		return record;
	case SHM_CELL_RUN:
		record->values = record->head.buckets = record->owed = 0;
		shm_in_order();
		record->head.target = &((struct shm_run *)cell)->word;
		record->head.first = (uint32_t)((struct shm_run *)cell)->first;
		shm_in_order();
		record->head.buckets = shm_run_buckets(head);
		return record;
	default:
		record->head.target = cell;
		return record;
	}
}

void *table_enter(struct lane *lane, uint64_t id, struct shm_cell *cell, struct shm_cell head)
{
	struct table_entry *entry = table_probe(lane, id);
	bool is_new = table_is_vacant(lane, entry);
	void *keyed = kind_is_sum(id_kind(id))
			      ? &((struct shm_sum *)cell)->key
			      : enter_record(lane, is_new ? NULL : entry->keyed, cell, head);

	if (keyed) {
		lane->entries += is_new;
		*entry = (struct table_entry){ table_key(lane, id), keyed };
	}
	return keyed;
}

static void forget(struct lane *lane)
{
	lane->entries = lane->n_records = 0;
	lane->thread = NULL;
	lane->state = NULL;
}

void table_start(struct lane *lane, uint64_t epoch)
{
	/* Old keys would match again if they outlived a turn of the epoch. */
	if (!lane->epoch || (lane->epoch ^ epoch) >> 56)
		memory_zero(lane->table, lane->table_size * sizeof(*lane->table));
	forget(lane);
}

/*
 * An inline write reads its entry before it holds the slot, so a signal handler can come between
 * the two and move the cells. The key, which the write reads later, must then fail it.
 */
static void spoil_keys(const struct lane *lane)
{
	const struct bank *bank = lane->bank;
	uint32_t at = lane->thread ? bank_offset(bank, lane->thread) : bank->used;
	struct shm_cell *cell, head;

	for (uint32_t i = 0; i < lane->n_records; i++)
		lane->records[i].head.key = 0;
	while ((cell = cells_next(bank->cells.buffer, bank->used, &at, &head)))
		if (head.type == SHM_CELL_SUM || head.type == SHM_CELL_WIDE_SUM)
			((struct shm_sum *)cell)->key = 0;
}

void table_clear(struct lane *lane)
{
	view_clear(lane);
	spoil_keys(lane);
	memory_zero(lane->table, lane->table_size * sizeof(*lane->table));
	forget(lane);
}

/* Whether a cell read back from the segment can be entered with no harm. */
static bool can_enter(const struct lane *lane, uint64_t id, struct shm_cell head)
{
	return cells_type_fits(id, head.type) &&
	       (table_find(lane, id) ||
		(lane->entries < lane->table_size - 1 &&
		 (kind_is_sum(id_kind(id)) || lane->n_records < lane->max_records)));
}

void table_rebuild(struct lane *lane, uint32_t thread)
{
	const struct bank *bank = lane->bank;
	uint32_t at = thread + (uint32_t)sizeof(struct shm_thread);
	struct shm_cell *cell, head;

	while ((cell = cells_next(bank->cells.buffer, bank->used, &at, &head)))
		if (can_enter(lane, cells_id(head), head))
			(void)table_enter(lane, cells_id(head), cell, head);
	for (uint32_t i = 0; i < lane->n_records; i++)
		sampler_mend(&lane->records[i]);
	lane->thread = (struct shm_thread *)bank_at(bank, thread);
}

bool table_fits(const struct lane *lane, struct need total)
{
	return total.records <= lane->max_records && 2 * total.entries <= lane->table_size;
}

/* Replaces an array of the lane's by an empty one of at least `need` items. */
static bool grow_array(const struct lane *lane, void **array, uint32_t *size, uint32_t need,
		       size_t item)
{
	uint32_t old_size = *size, new_size = old_size;
	void *old = *array, *larger;

	if (need <= old_size)
		return true;
	while (new_size < need || new_size * item < 4096)
		new_size *= 2;
	larger = memory_map(new_size * item, MEMORY_WIPED);
	if (!larger)
		return false;
	if (lane->prepared)
		memory_touch(larger, new_size * item);
	*array = larger;
	shm_in_order();
	*size = new_size;
	/* The first of each is part of the lane's own page. The others stay mapped, since an
	 * interrupted write may yet read a key there. */
	if ((uintptr_t)old % 4096 == 0)
		(void)sys_advise(old, old_size * item, MADV_DONTNEED);
	return true;
}

bool table_grow(struct lane *lane, struct need total)
{
	return grow_array(lane, (void **)&lane->table, &lane->table_size, 2 * total.entries,
			  sizeof(*lane->table)) &&
	       grow_array(lane, (void **)&lane->records, &lane->max_records, total.records,
			  sizeof(*lane->records));
}
