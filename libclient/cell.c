/* libclient/cell.c: keeps a writer's table and its chunks of cells. */
#include "libclient/cell.h"

#include "libclient/registry.h"

static void *take_cell(struct writer *writer, enum shm_cell_type type)
{
	uint32_t size = shm_cell_size(type);
	char **next = &writer->next_cells[type == SHM_CELL_SAMPLER ? 3 : size / 64];
	char *cell = shm_acquire(next);
	struct shm_chunk *chunk;
	uint32_t offset, newest;

	while ((uintptr_t)cell % SHM_CHUNK)
		if (shm_swap_if(next, &cell, cell + size))
			return cell;
	offset = writer_take(writer, SHM_CHUNK, ROOM_CELLS);
	if (!offset || offset % SHM_CHUNK)
		return NULL;
	chunk = writer_at(writer, offset, SHM_CHUNK);
	chunk->offset = offset;
	chunk->cell_size = size;
	chunk->cell_type = type;
	newest = shm_load(&writer->slot->chunks);
	do
		shm_store(&chunk->next, newest);
	while (!shm_swap_if(&writer->slot->chunks, &newest, offset));
	shm_release(next, (char *)chunk + 2 * (size_t)size);
	return (char *)chunk + size;
}

/* The reader takes the type before and after the rest. A sum goes on from where it is. */
static void fill(struct shm_cell *cell, uint32_t handle, enum shm_cell_type type)
{
	struct shm_sampler *sampler = (struct shm_sampler *)cell;
	struct shm_value *value = (struct shm_value *)cell;

	shm_store(&cell->type, 0);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	if (type == SHM_CELL_SAMPLER) {
		sampler->range = SHM_RANGE_EMPTY;
		shm_store(&sampler->bar, 0);
		shm_store(&sampler->untracked, 0);
		shm_store(&sampler->untracked_taken, 0);
	}
	for (size_t i = 0; type == SHM_CELL_VALUE && i < 2; i++) {
		value->numbers[i] = (struct shm_number){ .range = SHM_RANGE_EMPTY };
		value->held[i] = SHM_RANGE_EMPTY;
		value->type = value->type_taken = SHM_NUMBER_NONE;
	}
	shm_store(&cell->key, 0);
	shm_store(&cell->series, handle);
	shm_release(&cell->type, type);
}

void *cell_make(struct writer *writer, uint32_t handle, enum shm_cell_type type)
{
	struct shm_cell *cell = take_cell(writer, type);

	if (cell)
		fill(cell, handle, type);
	return cell;
}

static intptr_t entry_for(const struct writer *writer, const struct shm_cell *cell)
{
	return (intptr_t)((uintptr_t)cell - (uintptr_t)writer->cells);
}

void cell_install(struct writer *writer, uint64_t id, struct shm_cell *cell)
{
	writer_note_index(writer, id_index(id));
	shm_release(&writer->cells[id_index(id)], entry_for(writer, cell));
}

static bool is_of(const struct shm_cell *cell, uint64_t id, enum shm_cell_type type)
{
	uint32_t its_type = shm_acquire(&cell->type);

	return shm_load(&cell->series) == id_handle(id) &&
	       (its_type == type || (its_type == SHM_CELL_WIDE_SUM && type == SHM_CELL_SUM));
}

/* The daemon had taken all of the last series before its index could be used again. Only a write
 * that was under way as it was released can have come since. */
static bool can_pass_on(const struct writer *writer, const struct shm_cell *cell,
			enum shm_cell_type type)
{
	const struct shm_sum *sum = (const struct shm_sum *)cell;

	return shm_load(&cell->type) == type && !writer->process->settings.report &&
	       (type != SHM_CELL_SUM ||
		!shm_sum_pending(shm_load(&sum->written), shm_load(&sum->taken)));
}

void *cell_get(struct writer *writer, uint64_t id, enum shm_cell_type type)
{
	intptr_t *entry = &writer->cells[id_index(id)];

	for (int i = 0; i < SHM_TRIES; i++) {
		intptr_t old = shm_acquire(entry), none = 0;
		struct shm_cell *cell =
			(struct shm_cell *)((uintptr_t)writer->cells + (uintptr_t)old);

		if (old && is_of(cell, id, type))
			return cell;
		/* A cell changes series while it is out of the table, so no two threads change one.
		 */
		if (old && !shm_swap_if(entry, &old, 0))
			continue;
		if (!old || (!is_of(cell, id, type) && !can_pass_on(writer, cell, type)))
			cell = cell_make(writer, id_handle(id), type);
		else if (!is_of(cell, id, type))
			fill(cell, id_handle(id), type);
		if (!cell)
			return NULL;
		writer_note_index(writer, id_index(id));
		(void)shm_swap_if(entry, &none, entry_for(writer, cell));
	}
	return NULL;
}

/* Whoever disarms has first stored its reason, with a fence. So either it finds the key, or this
 * finds the reason. Pairs with slots_disarm() in the daemon, and with the two below. */
void cell_arm(struct writer *writer, struct shm_cell *cell, uint64_t id, uint64_t key,
	      const struct shm_descriptor *descriptor, uint8_t gate)
{
	if (shm_load(&cell->key) != key)
		(void)shm_swap(&cell->key, key);
	cell_wake(writer, cell);
	if (__atomic_load_n(&descriptor->gate, __ATOMIC_SEQ_CST) != gate || !registry_find(id) ||
	    shm_load(&writer->process->mover))
		shm_store(&cell->key, 0);
}

/* Its slot may be starting afresh, and the cell's place be anything by now. */
static void disarm(struct writer *writer, uint32_t index)
{
	struct shm_cell *cell = cell_find(writer, (uint64_t)index << 3);
	uint64_t key = shm_load(&cell->key);

	if (key && shm_index(shm_load(&cell->series)) == index)
		(void)shm_swap_if(&cell->key, &key, 0);
}

static bool is_free(const struct writer *writer)
{
	return shm_load(&writer->slot->state) == SHM_SLOT_FREE;
}

void cell_disarm_everywhere(uint64_t id)
{
	struct client_process *process = process_current();

	for (struct writer *writer = process ? shm_acquire(&process->writers) : NULL; writer;
	     writer = writer->next)
		if (id_index(id) <= shm_load(&writer->top_index) && !is_free(writer))
			disarm(writer, id_index(id));
}

void cell_disarm_all(struct client_process *process)
{
	for (struct writer *writer = shm_acquire(&process->writers); writer; writer = writer->next)
		for (uint32_t i = 1; i <= shm_load(&writer->top_index) && !is_free(writer); i++)
			disarm(writer, i);
}
