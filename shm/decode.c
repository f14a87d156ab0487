/* shm/decode.c: copies a bank's cells, checks them, and turns them into a batch. */
#include "shm/segment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define COPY_TRIES 8

struct decoder {
	struct shm_reader *reader;
	struct decoded *out;
	enum decode_mode mode;
	struct bytes lost; /* SHM_TRACE_LOST records. */
	uint64_t lost_at;
};

void decoded_free(struct decoded *decoded)
{
	free(decoded->batch.data);
	free(decoded->traces.data);
	free(decoded->cells.data);
}

void *decoded_item(struct decoded *out, enum batch_type type, uint32_t series, size_t size)
{
	struct batch_item *item;

	if (size <= out->batch.room - out->batch.size) {
		item = (struct batch_item *)(out->batch.data + out->batch.size);
		out->batch.size += size;
	} else {
		item = bytes_add(&out->batch, size);
	}
	if (item)
		*item = (struct batch_item){ series, (uint16_t)type, (uint16_t)(size / 8) };
	return item;
}

int decoded_copy(struct shm_reader *reader, struct decoded *out, uint32_t offset, struct bytes *to,
		 uint32_t *next)
{
	const struct shm_buffer *buffer = segment_at(reader, offset, sizeof(*buffer), "a buffer");
	uint32_t used = buffer ? shm_acquire(&buffer->used) : 0;
	void *copy;

	if (used % 8 || used > SHM_SIZE_MAX)
		return segment_damaged(reader, "a buffer's size is malformed");
	buffer = segment_at(reader, offset, sizeof(*buffer) + used, "a buffer's end");
	if (!buffer)
		return reader->error;
	out->read += sizeof(*buffer) + used;
	if (out->read > reader->used)
		return segment_damaged(reader, "its buffers overlap");
	copy = bytes_add(to, used);
	if (!copy)
		return -ENOMEM;
	memcpy(copy, buffer->data, used);
	*next = shm_load(&buffer->next);
	return 0;
}

/* A bank that its writer may still hold is copied until it is seen to stand still. */
static int copy_cells(struct decoder *d, uint32_t offset)
{
	struct bytes *cells = &d->out->cells;
	bool settled = d->mode == DECODE_WHOLE && !d->reader->inspecting;
	uint64_t read = d->out->read;

	for (int i = 0; i < COPY_TRIES; i++) {
		uint32_t unused;
		int r;

		cells->size = 0;
		d->out->read = read;
		r = decoded_copy(d->reader, d->out, offset, cells, &unused);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (r < 0 || settled ||
		    memcmp(cells->data,
			   ((struct shm_buffer *)segment_known(d->reader, offset))->data,
			   cells->size) == 0)
			return r;
	}
	return d->reader->inspecting ? 0 : -EAGAIN;
}

static struct shm_cell *cell_at(const struct decoder *d, size_t at)
{
	return (struct shm_cell *)(d->out->cells.data + at);
}

/* The handle if it is announced as this kind, else 0. */
static uint32_t handle_if(const struct decoder *d, uint32_t handle, enum shm_kind kind)
{
	const struct known *known = segment_series(d->reader, handle);

	return known && known->kind == kind ? handle : 0;
}

static int decode_thread(struct decoder *d, const struct shm_thread *cell)
{
	struct batch_thread *thread = decoded_item(d->out, BATCH_THREAD, 0, sizeof(*thread));
	uint64_t start = segment_time(d->reader, cell->start);
	uint64_t since = segment_time(d->reader, cell->since),
		 end = segment_time(d->reader, cell->end);

	if (!thread)
		return -ENOMEM;
	since = since > start ? since : start;
	*thread = (struct batch_thread){
		.item = thread->item,
		.serial = cell->serial,
		.start = start,
		.end = !cell->end    ? 0
		       : end > since ? end
				     : since,
		.since = since,
		.cpu_ns = cell->cpu_ns,
		.wait_ns = cell->wait_ns,
		.state = handle_if(d, cell->state, SHM_STATE),
		.type = handle_if(d, cell->type, SHM_TAG),
		.group = handle_if(d, cell->group, SHM_TAG),
		.id = cell->id,
		.tid = cell->tid,
		.threads = cell->threads,
		.has_schedstat = (cell->flags & SHM_THREAD_SCHEDSTAT) != 0,
	};
	(void)utf8_escape(thread->name, sizeof(thread->name), cell->name,
			  strnlen(cell->name, sizeof(cell->name)));
	return 0;
}

static int decode_sum(struct decoder *d, const struct known *known, const struct shm_sum *cell)
{
	struct wide value = shm_summed(cell, known->kind == SHM_LEVEL);
	struct batch_add_wide *wide;
	struct batch_add *add;

	if (cell->cell.type == SHM_CELL_WIDE_SUM)
		value = wide_add(value, shm_spilled(&((const struct shm_wide_sum *)cell)->spill));
	if (known->kind != SHM_LEVEL && (known->kind != SHM_COUNTER || value.hi < 0))
		return -EBADMSG;
	if (cell->cell.type == SHM_CELL_SUM && wide_fits(value)) {
		add = decoded_item(d->out, BATCH_ADD, cell->cell.series, sizeof(*add));
		if (add)
			add->value = cell->value;
		return add ? 0 : -ENOMEM;
	}
	wide = decoded_item(d->out, BATCH_ADD_WIDE, cell->cell.series, sizeof(*wide));
	if (wide)
		wide->value = value;
	return wide ? 0 : -ENOMEM;
}

static int decode_gauge(struct decoder *d, const struct known *known)
{
	const struct shm_gauge *shared =
		&((struct shm_descriptor *)segment_known(d->reader, known->offset))->gauge;
	uint64_t type = shm_acquire(&shared->type);
	struct batch_gauge *gauge;

	if (known->kind != SHM_GAUGE || (type && type != SHM_GAUGE_INT && type != SHM_GAUGE_REAL))
		return -EBADMSG;
	if (!type)
		return 0;
	gauge = decoded_item(d->out, BATCH_GAUGE, known->handle, sizeof(*gauge));
	if (!gauge)
		return -ENOMEM;
	gauge->is_int = type == SHM_GAUGE_INT;
	gauge->integer = shm_load(
		(const shm_i64 *)(gauge->is_int ? (const void *)&shared->integer : &shared->real));
	return 0;
}

static int decode_samples(struct decoder *d, const struct known *known, struct shm_cell *cell)
{
	int r;

	if (known->kind != SHM_SAMPLER && known->kind != SHM_PHASE)
		return -EBADMSG;
	r = cell->type == SHM_CELL_RUN ? samples_decode_run(d->out, (struct shm_run *)cell)
				       : samples_decode_values(d->out, (struct shm_values *)cell);
	if (r != -EBADMSG || !d->reader->inspecting)
		return r;
	/* A running client's open bank cannot be copied in one instant. */
	d->out->stray++;
	return 0;
}

static int decode_state(struct decoder *d, const struct known *known, const struct shm_state *cell)
{
	struct batch_state *state;

	if ((known && known->kind != SHM_STATE) || cell->ns > INT64_MAX ||
	    cell->entries > INT64_MAX)
		return -EBADMSG;
	state = decoded_item(d->out, BATCH_STATE, cell->cell.series, sizeof(*state));
	if (!state)
		return -ENOMEM;
	state->ns = cell->ns;
	state->entries = cell->entries;
	return 0;
}

static int decode_lost(struct decoder *d, const struct shm_sum *cell)
{
	size_t size = sizeof(struct shm_trace) + sizeof(uint64_t);
	struct shm_trace *record;

	if (cell->value <= 0 || d->mode == DECODE_PARTIAL)
		return cell->value < 0 ? -EBADMSG : 0;
	record = bytes_add(&d->lost, size);
	if (!record)
		return -ENOMEM;
	*record = (struct shm_trace){ cell->cell.series, SHM_TRACE_LOST, (uint16_t)(size / 8),
				      d->lost_at };
	record->payload[0] = (uint64_t)cell->value;
	return 0;
}

static int decode_cell(struct decoder *d, struct shm_cell *cell)
{
	const struct known *known = segment_series(d->reader, cell->series);

	if (cell->type == SHM_CELL_THREAD)
		return decode_thread(d, (const struct shm_thread *)cell);
	if (!known &&
	    (cell->series || (cell->type != SHM_CELL_STATE && cell->type != SHM_CELL_LOST))) {
		d->out->stray++;
		return 0;
	}
	switch (cell->type) {
	case SHM_CELL_SUM:
	case SHM_CELL_WIDE_SUM:
		return decode_sum(d, known, (const struct shm_sum *)cell);
	case SHM_CELL_GAUGE:
		return decode_gauge(d, known);
	case SHM_CELL_VALUES:
	case SHM_CELL_RUN:
		return decode_samples(d, known, cell);
	case SHM_CELL_STATE:
		return decode_state(d, known, (const struct shm_state *)cell);
	default:
		return decode_lost(d, (const struct shm_sum *)cell);
	}
}

/*
 * The usual case, in a loop with no call and a constant stride: takes counters' cells from `at`
 * for as long as they follow each other, and returns where they end.
 */
static size_t decode_counters(const struct decoder *d, size_t at)
{
	const uint32_t *counters = (const uint32_t *)d->reader->counters.data;
	const struct shm_sum *cell = (const struct shm_sum *)cell_at(d, at);
	struct bytes *batch = &d->out->batch;
	struct batch_add *adds = (struct batch_add *)(batch->data + batch->size);
	size_t n_indexes = d->reader->counters.size / sizeof(*counters), n = 0;
	size_t cells = (d->out->cells.size - at) / sizeof(*cell);
	size_t room = (batch->room - batch->size) / sizeof(*adds);

	for (size_t most = cells < room ? cells : room; n < most; n++, cell++) {
		uint32_t series = cell->cell.series, index = shm_index(series);

		if (cell->cell.type != SHM_CELL_SUM || cell->cell.words != sizeof(*cell) / 8 ||
		    index == 0 || index >= n_indexes || counters[index] != series ||
		    cell->value < 0)
			break;
		adds[n] =
			(struct batch_add){ { series, BATCH_ADD, sizeof(*adds) / 8 }, cell->value };
	}
	batch->size += n * sizeof(*adds);
	return at + n * sizeof(*cell);
}

static int decode_cells(struct decoder *d)
{
	size_t size = d->out->cells.size;

	for (size_t at = 0; at < size;) {
		struct shm_cell *cell = cell_at(d, at);
		int r;

		if (!shm_cell_is_sound(*cell, size - at) ||
		    (at == 0 && cell->type != SHM_CELL_THREAD))
			return -EBADMSG;
		r = decode_cell(d, cell);
		if (r < 0)
			return r;
		at = decode_counters(d, at + (size_t)cell->words * 8);
	}
	return 0;
}

/* The records must start with a thread, even if that one was lost too. */
static int append_lost(struct decoder *d)
{
	size_t thread = d->out->traces.size ? 0 : sizeof(struct shm_trace) + 2 * sizeof(uint64_t);
	const struct batch_thread *first =
		(const void *)(d->out->batch.data + sizeof(struct batch));
	struct shm_trace *record = bytes_add(&d->out->traces, thread + d->lost.size);

	if (!record)
		return -ENOMEM;
	if (thread) {
		*record = (struct shm_trace){ 0, SHM_TRACE_THREAD, (uint16_t)(thread / 8),
					      d->lost_at };
		record->payload[0] = first->serial;
		record->payload[1] = (uint64_t)first->tid;
	}
	memcpy((char *)record + thread, d->lost.data, d->lost.size);
	return 0;
}

static int decode(struct decoder *d, const struct shm_bank *bank, size_t skip_traces)
{
	struct decoded *out = d->out;
	int r = copy_cells(d, bank->cells);

	/* Enough for a bank of counters at one go. */
	if (r == 0 && !bytes_add(&out->batch, sizeof(struct batch) + sizeof(struct batch_thread) +
						      out->cells.size))
		r = -ENOMEM;
	out->batch.size = sizeof(struct batch);
	if (r == 0)
		r = decode_cells(d);
	if (r == -EBADMSG)
		return segment_damaged(d->reader, "a bank's cells are malformed");
	/* A bank with no thread was opened and no more. */
	if (r == 0 && out->cells.size)
		r = logs_decode(d->reader, bank, skip_traces, out);
	return r == 0 && d->lost.size ? append_lost(d) : r;
}

int decode_bank(struct shm_reader *reader, uint32_t slot, size_t bank, enum decode_mode mode,
		size_t skip_traces, struct decoded *out)
{
	struct decoder d = { .reader = reader, .out = out, .mode = mode };
	struct shm_bank copy;
	int r;

	memcpy(&copy, &((const struct shm_slot *)segment_known(reader, slot))->banks[bank],
	       sizeof(copy));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	out->batch.size = out->traces.size = out->n_traces = 0;
	out->traces_lost = mode == DECODE_WHOLE ? copy.traces.lost : 0;
	d.lost_at = segment_time(reader, copy.traces.lost_end);
	r = decode(&d, &copy, skip_traces);
	free(d.lost.data);
	if (r == 0 && out->batch.size > UINT32_MAX / 2)
		r = segment_damaged(reader, "a bank is too large");
	if (r == 0)
		*(struct batch *)out->batch.data =
			(struct batch){ (uint32_t)out->batch.size,
					mode == DECODE_PARTIAL ? BATCH_PARTIAL : 0, slot,
					(uint32_t)(copy.tag >> 32) };
	return reader->error ? reader->error : r;
}
