/* libclient/write.c: checks a write's handle and gate, and arms its cell for the writes to come. */
#include "libclient/write.h"

#include "base/sys.h"
#include "libclient/publish.h"

#include <time.h>

#define UNATTENDED_VISITS 16u

enum shm_cell_type write_cell_type(uint64_t id)
{
	static const uint8_t types[KINDS] = {
		[KIND_COUNTER] = SHM_CELL_SUM,	      [KIND_LEVEL] = SHM_CELL_SUM,
		[KIND_GAUGE] = SHM_CELL_VALUE,	      [KIND_SAMPLER] = SHM_CELL_SAMPLER,
		[KIND_CONCURRENT] = SHM_CELL_SAMPLER, [KIND_PAUSE] = SHM_CELL_SAMPLER,
		[KIND_STALL] = SHM_CELL_SAMPLER,      [KIND_STATE] = SHM_CELL_STATE,
		[KIND_EVENT] = SHM_CELL_EVENT,
	};

	return types[id_kind(id)];
}

/* A thread that has written nothing gets no slot for this. */
static void arm_off(const struct write *write)
{
	struct writer *writer = thread_any_writer(write->process);
	struct shm_cell *cell =
		writer ? cell_get(writer, write->id, write_cell_type(write->id)) : NULL;

	if (cell)
		cell_arm(writer, cell, write->id, STATD_KEY_OFF_, write->descriptor, write->gate);
}

/*
 * With no daemon, nothing disarms a cell, and the library might never learn that its file is gone.
 * So then a thread's first few writes in each few milliseconds arm nothing.
 */
static void look_for_daemon(struct write *write)
{
	struct writer *writer = thread_writer();
	uint64_t now;

	write->is_attended = write->arms = true;
	if (writer->is_prepared)
		return;
	now = sys_clock(CLOCK_MONOTONIC_COARSE);
	write->is_attended = write->arms = process_is_attended(write->process, now);
	if (!write->is_attended && writer->origin) {
		writer->visits = now == writer->last_visit ? writer->visits + 1 : 0;
		write->arms = writer->visits >= UNATTENDED_VISITS;
		writer->last_visit = now;
	}
}

bool write_check(struct write *write, uint64_t id, enum kind first, enum kind last)
{
	*write = (struct write){ .id = id, .gate = SHM_GATE_OFF };
	if (!id_is(id, first, last) || !registry_find(id))
		return false;
	write->process = process_for_write();
	if (!write->process)
		return false;
	look_for_daemon(write);
	write->descriptor = publish(write->process, id);
	if (!write->descriptor) {
		write_drop(write, SHM_DROP_SPACE);
		return false;
	}
	write->gate = shm_acquire(&write->descriptor->gate);
	/* Only damage could switch off a kind that is never off. */
	if (write->gate & SHM_GATE_OFF && id_kind(id) != KIND_GAUGE && id_kind(id) != KIND_LEVEL)
		arm_off(write);
	return !(write->gate & SHM_GATE_OFF);
}

bool write_begin(struct write *write)
{
	write->writer = thread_begin_write(write->process);
	return write->writer;
}

void write_arm(const struct write *write, struct writer *writer, void *cell, uint64_t key)
{
	bool is_traced = write->gate & SHM_GATE_TRACED;

	/* Only an event's fast path writes a record. */
	if (key && write->arms && is_traced == (id_kind(write->id) == KIND_EVENT))
		cell_arm(writer, cell, write->id, key, write->descriptor, write->gate);
	else
		cell_wake(writer, cell);
}

/* Lets write_is_dropped() take as many writes as have just been dropped, up to 255. */
static void expect_drops(struct writer *writer, uint64_t id)
{
	uint64_t now = sys_clock(CLOCK_MONOTONIC_COARSE);
	struct shm_cell *cell = cell_find(writer, id);

	if (!shm_load(&writer->cells[id_index(id)])) {
		shm_store(&writer->no_room.cell.key, KEY_NO_ROOM);
		cell_install(writer, id, &writer->no_room.cell);
	} else if (id_kind(id) == KIND_SAMPLER && shm_load(&cell->series) == id_handle(id)) {
		shm_store(&cell->key, KEY_NO_ROOM);
		cell_wake(writer, cell);
	}
	writer->drops = now == writer->last_drop ? writer->drops + 1 : 0;
	writer->last_drop = now;
	writer->drop_stamp = shm_load(&writer->process->header->stamp);
	writer->quick_drops = writer->drops < UINT8_MAX ? writer->drops : UINT8_MAX;
}

void write_drop(const struct write *write, enum shm_drop cause)
{
	process_drop(write->process, cause, 1);
	if (cause == SHM_DROP_SPACE && id_is(write->id, KIND_COUNTER, KIND_SAMPLER) &&
	    thread_writer()->origin)
		expect_drops(thread_writer(), write->id);
}
