/* libclient/prepare.c: takes, ahead of time, the system calls and page faults of later writes. */
#include "libclient/histogram.h"
#include "libclient/laps.h"
#include "libclient/log.h"
#include "libclient/numbers.h"
#include "libclient/publish.h"
#include "libclient/series.h"
#include "libclient/worst.h"

static bool prepare_lost(struct writer *writer, uint64_t id)
{
	struct annex *annex = writer_annex(writer, id);

	if (annex && !annex->lost)
		annex->lost = cell_make(writer, id_handle(id), SHM_CELL_LOST);
	return annex && annex->lost;
}

static bool prepare(struct write *write)
{
	struct writer *writer = write->writer;
	enum kind kind = id_kind(write->id);
	struct shm_value *value = NULL;
	void *cell;

	if (!publish(write->process, write->id))
		return false;
	if (kind == KIND_GAUGE || kind == KIND_LEVEL)
		value = numbers_value(write);
	if (kind == KIND_GAUGE) {
		if (value)
			cell_install(writer, write->id, &value->cell);
		return value;
	}
	cell = cell_get(writer, write->id, write_cell_type(write->id));
	if (!cell || (kind == KIND_LEVEL && !value))
		return false;
	if (kind == KIND_EVENT)
		return log_prepare(writer, SHM_LOG_TRACES) && prepare_lost(writer, write->id);
	if (id_is(write->id, KIND_PAUSE, KIND_STALL) && !log_prepare(writer, SHM_LOG_PAUSES))
		return false;
	if ((kind == KIND_STATE || id_is(write->id, KIND_CONCURRENT, KIND_STALL)) &&
	    !laps_prepare(writer))
		return false;
	return !id_is(write->id, KIND_SAMPLER, KIND_STALL) ||
	       (worst_prepare(writer, cell) && log_prepare(writer, SHM_LOG_SAMPLES) &&
		histogram_prepare(writer, cell, write->id));
}

int statd_prepare(uint64_t id)
{
	struct write write = { .id = id };
	bool is_done;

	if (settings_disabled())
		return 0;
	if (id && (!registry_find(id) || !write_cell_type(id)))
		return series_refuse(__func__);
	write.process = process_get();
	if (!write.process)
		return -1;
	if (!write_begin(&write))
		return process_heap_error(write.process);
	(void)__atomic_or_fetch(&write.writer->slot->state, SHM_SLOT_PREPARED, __ATOMIC_SEQ_CST);
	write.writer->is_prepared = true;
	is_done = !id || prepare(&write);
	(void)clock_anchor(&write.writer->clock);
	write_end(&write);
	return is_done ? 0 : process_heap_error(write.process);
}
