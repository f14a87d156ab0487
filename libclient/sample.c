/* libclient/sample.c: puts a sample in the log, else in a histogram of its own, else in the shared.
 */
#include "libclient/sample.h"

#include "libclient/histogram.h"
#include "libclient/log.h"
#include "libclient/tracing.h"
#include "libclient/worst.h"

void sample_write(const struct write *write, uint64_t value, enum statd_form_ form)
{
	struct writer *writer = write->writer;
	struct shm_sampler *cell = cell_get(writer, write->id, SHM_CELL_SAMPLER);
	uint64_t id = write->id, key = STATD_KEY_(id, form + 1);

	if (log_add_sample(writer, id, value))
		writer_wake(writer);
	else if (cell && histogram_add(writer, cell, id, value))
		key = STATD_KEY_(id, form);
	else if (!histogram_add_shared(writer, id, value))
		key = 0;
	if (!key)
		write_drop(write, SHM_DROP_SPACE);
	else if (cell)
		write_arm(write, writer, cell, key);
}

bool sample_try_wider(uint64_t id, uint64_t value, enum statd_form_ form)
{
	struct writer *writer = thread_writer();
	struct shm_sampler *cell = cell_find(writer, id);

	/* An empty range is a new tick, in which the log has room again. */
	if (shm_load(&cell->cell.key) != STATD_KEY_(id, form) ||
	    shm_load(&cell->range.min) > shm_load(&cell->range.max) ||
	    !shm_load(&writer->annexes[id_index(id)]->widths[statd_top_bit_(value | 64) - 6]))
		return false;
	cell_widen(&cell->range, (int64_t)value);
	return statd_try_sample_(id, value, form, false);
}

static void offer(struct writer *writer, struct shm_sampler *cell, uint64_t value, uint64_t tag)
{
	if (cell && value >= shm_load(&cell->bar))
		worst_offer(writer, cell, value,
			    &(struct shm_span){ .series = shm_load(&cell->cell.series),
						.has_tag = true,
						.end = clock_now(&writer->clock),
						.tag = tag },
			    0);
}

/* `tag` is NULL if it has none, or has been offered already. */
static __attribute__((noinline)) void sample_slowly(uint64_t id, uint64_t value,
						    const uint64_t *tag)
{
	struct write write;

	if (!write_check(&write, id, KIND_SAMPLER, KIND_SAMPLER))
		return;
	if (value > INT64_MAX) {
		write_drop(&write, SHM_DROP_RANGE);
	} else if (write_begin(&write)) {
		if (tag)
			offer(write.writer, cell_get(write.writer, id, SHM_CELL_SAMPLER), value,
			      *tag);
		sample_write(&write, value, STATD_FORM_SAMPLER_);
		tracing_add_number(&write, SHM_TRACE_INT, value);
		write_end(&write);
	}
}

void statd_sample(statd_sampler sampler, uint64_t value)
{
	if (!statd_try_sample_(sampler.id, value, STATD_FORM_SAMPLER_, false) &&
	    !write_is_dropped(sampler.id, KIND_SAMPLER) &&
	    !sample_try_wider(sampler.id, value, STATD_FORM_SAMPLER_))
		sample_slowly(sampler.id, value, NULL);
}

void statd_sample_tagged(statd_sampler sampler, uint64_t value, uint64_t tag)
{
	struct writer *writer = thread_writer();

	if (statd_try_sample_(sampler.id, value, STATD_FORM_SAMPLER_, true) ||
	    write_is_dropped(sampler.id, KIND_SAMPLER))
		return;
	if (value <= INT64_MAX && sample_is_armed(writer, sampler.id, STATD_FORM_SAMPLER_)) {
		offer(writer, cell_find(writer, sampler.id), value, tag);
		statd_sample(sampler, value);
	} else {
		sample_slowly(sampler.id, value, &tag);
	}
}
