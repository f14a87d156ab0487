/* shm/drain.c: makes a batch of each slot, has it committed, and then marks it as taken. */
#include "shm/drain.h"

#include <errno.h>
#include <string.h>

#define PERIOD_NS UINT64_C(2000000000)
#define SWEEP_NS (16 * PERIOD_NS)

uint64_t drain_rise(struct drain *drain, uint64_t count, shm_u64 *taken)
{
	uint64_t rise = count - drain_taken(drain, taken);

	if ((int64_t)rise <= 0)
		return 0;
	drain_mark(drain, taken, count);
	return rise;
}

/* `held` has it before the client's word loses it, so that a kill between the two loses nothing. */
static int64_t take_end(struct drain *drain, shm_i64 *end, shm_i64 *held, int64_t none)
{
	int64_t so_far = shm_load(held), seen = shm_acquire(end);

	for (int i = 0; i < SHM_TRIES && seen != none; i++) {
		if (none > 0 ? seen < so_far : seen > so_far)
			so_far = seen;
		if (!segment_is_writable(drain->reader))
			break;
		shm_store(held, so_far);
		if (shm_swap_if(end, &seen, none))
			break;
	}
	if (so_far != none)
		drain_mark(drain, held, (uint64_t)none);
	return so_far;
}

struct shm_range drain_range(struct drain *drain, struct shm_range *range, struct shm_range *held)
{
	return (struct shm_range){ take_end(drain, &range->min, &held->min, INT64_MAX),
				   take_end(drain, &range->max, &held->max, INT64_MIN) };
}

bool drain_catch_up(struct drain *drain)
{
	struct shm_reader *reader = drain->reader;

	if (!segment_is_writable(reader) || !shm_acquire(&segment_header(reader)->any_changed) ||
	    !segment_visit(reader, SHM_PAGE, 0, "the heap"))
		return false;
	drain->is_out_of_memory |= catalog_read(reader, drain->sink) == -ENOMEM;
	return true;
}

static uint32_t tag_of(struct drain *drain, uint64_t handle)
{
	return handle && drain_kind(drain, (uint32_t)handle) == SHM_TAG ? (uint32_t)handle : 0;
}

static void read_thread(struct drain *drain, struct batch_thread *item)
{
	const struct shm_reader *reader = drain->reader;
	const struct shm_thread *shared = &drain->slot->thread;
	uint64_t tags = shm_acquire(&shared->tags), end = shm_acquire(&shared->end);
	uint32_t flags = shm_acquire(&shared->flags);
	struct shm_thread copy;

	memcpy(&copy, shared, sizeof(copy));
	*item = (struct batch_thread){
		.item = { .type = BATCH_THREAD, .words = sizeof(*item) / 8 },
		.serial = copy.serial,
		.start = segment_time(reader, copy.start),
		.type = tag_of(drain, tags >> 32),
		.group = tag_of(drain, (uint32_t)tags),
		.state = flags & SHM_THREAD_BRIDGED ? BATCH_NO_STATE : 0,
		.id = copy.id,
		.tid = copy.tid,
		.threads = copy.serial != 0,
		.is_former = (flags & SHM_THREAD_FORMER) != 0,
	};
	item->since = item->start;
	/* Its last writes may not be in this batch, unless the slot is closed. */
	if (end && drain->is_final && !item->is_former)
		item->end = segment_time(reader, end > copy.start ? end : copy.start);
	if (flags & SHM_THREAD_SCHEDSTAT) {
		item->has_schedstat = true;
		item->cpu_ns = copy.cpu_ns;
		item->wait_ns = copy.wait_ns;
	}
	(void)utf8_escape(item->name, sizeof(item->name), copy.name,
			  strnlen(copy.name, sizeof(copy.name) - 1));
}

/* Puts the thread's item first. If other threads have had the slot since it was last read, the
 * writes are theirs and its together, and its own item comes last. */
static void name_thread(struct drain *drain, const struct batch_thread *thread)
{
	struct shm_slot *slot = drain->slot;
	uint64_t merged = drain_rise(drain, shm_acquire(&slot->merged), &slot->merged_taken);
	struct batch_thread first = *thread;

	if (merged) {
		first = (struct batch_thread){
			.item = thread->item,
			.start = segment_time(drain->reader, shm_load(&slot->merged_start)),
			.end = thread->end ? thread->end : thread->start,
			.type = thread->type,
			.group = thread->group,
			.threads = (uint32_t)merged + (thread->end != 0),
		};
		first.since = first.start = first.start < first.end ? first.start : first.end;
		if (!thread->end)
			memcpy(drain_add(drain, &drain->batch, sizeof(*thread)), thread,
			       sizeof(*thread));
	}
	if (!drain->is_out_of_memory)
		memcpy(drain->batch.data + sizeof(struct batch), &first, sizeof(first));
}

static void apply(struct shm_reader *reader, const struct shm_receipt *receipt)
{
	const uint64_t *number = receipt->bytes;
	const struct taken_mark *marks = (const struct taken_mark *)(number + 1);
	size_t count = (receipt->size - sizeof(*number)) / sizeof(*marks);

	for (size_t i = 0; i < count; i++)
		shm_release((shm_u64 *)segment_known(reader, (uint32_t)marks[i].offset),
			    marks[i].value);
	reader->committed = *number;
	shm_release(&segment_header(reader)->committed, *number);
}

#define HEADING_SIZE (sizeof(struct shm_trace) + 2 * sizeof(uint64_t))

bool drain_commit(struct drain *drain, const struct shm_traces *traces)
{
	struct shm_receipt receipt = { drain->receipt.data, drain->receipt.size };
	struct shm_reader *reader = drain->reader;

	*(struct batch *)drain->batch.data = (struct batch){ .size = (uint32_t)drain->batch.size };
	*(uint64_t *)drain->receipt.data = reader->committed + 1;
	drain->sink->batch(drain->sink->context, (const struct batch *)drain->batch.data, traces,
			   &receipt);
	if (!segment_is_writable(reader) || reader->error)
		return false;
	apply(reader, &receipt);
	return true;
}

static void commit_slot(struct drain *drain, const struct batch_thread *thread)
{
	struct shm_trace *heading = (struct shm_trace *)drain->traces.data;
	struct shm_traces traces = { heading, drain->traces.size, drain->traces_lost };

	*heading = (struct shm_trace){ .type = SHM_TRACE_THREAD,
				       .words = HEADING_SIZE / 8,
				       .time = thread->start };
	heading->payload[0] = thread->serial;
	heading->payload[1] = (uint64_t)thread->tid;
	if (traces.size == HEADING_SIZE)
		traces.size = 0;
	if (drain_commit(drain, &traces))
		logs_recycle(drain);
}

/* Returns 0 or a negative errno. */
static int read_slot(struct drain *drain)
{
	struct shm_reader *reader = drain->reader;
	struct shm_slot *slot = drain->slot;
	uint64_t changes = shm_acquire(&slot->changes);
	struct batch_thread thread;
	int r = slots_look_inside(reader, drain->known);
	size_t samples;

	if (r < 0)
		return r;
	drain->batch.size = drain->traces.size = drain->receipt.size = 0;
	drain->traces_lost = 0;
	drain->last_trace_time = drain->now;
	(void)drain_add(drain, &drain->batch, sizeof(struct batch) + sizeof(thread));
	(void)drain_add(drain, &drain->traces, HEADING_SIZE);
	(void)drain_add(drain, &drain->receipt, sizeof(uint64_t));
	read_thread(drain, &thread);
	/* An end is told only when the slot is closed, so it counts as one change more. */
	changes = drain_rise(drain, 2 * changes + (thread.end != 0), &slot->changes_taken);
	timers_read(drain, &thread, changes > 0);
	worst_take(drain);
	logs_read(drain);
	samples = drain->batch.size;
	samples_read_words(drain);
	samples_read_histograms(drain);
	worst_describe_samples(drain, samples);
	cells_read(drain, &thread);
	name_thread(drain, &thread);
	if (reader->error || drain->is_out_of_memory)
		return reader->error ? reader->error : -ENOMEM;
	if (drain->batch.size > sizeof(struct batch) + sizeof(thread) ||
	    drain->receipt.size > sizeof(uint64_t) ||
	    (reader->drains == 0 && thread.serial && !thread.end && !thread.is_former))
		commit_slot(drain, &thread);
	return 0;
}

/* Claims the slot for this drain, and returns its stage then. FREE also means "not now". */
static enum shm_stage claim(struct drain *drain, bool is_sharing)
{
	uint32_t *word = &drain->slot->state, state = shm_acquire(word), next;
	enum shm_stage stage = state & SHM_SLOT_STAGE;

	if (!segment_is_writable(drain->reader) || drain->mode == SHM_DRAIN_DEAD)
		return stage;
	for (int i = 0; i < SHM_TRIES; i++) {
		stage = state & SHM_SLOT_STAGE;
		if (stage != SHM_SLOT_LIVE && stage != SHM_SLOT_ENDED)
			return stage == SHM_SLOT_JOINING ? SHM_SLOT_FREE : stage;
		if (stage == SHM_SLOT_ENDED && !(state & SHM_SLOT_SHARED && is_sharing))
			stage = SHM_SLOT_CLOSED;
		next = (state & ~SHM_SLOT_STAGE) | stage | SHM_SLOT_SEEN;
		if (next == state || shm_swap_if(word, &state, next))
			return stage;
	}
	return SHM_SLOT_FREE;
}

static int drain_slot(struct drain *drain, struct known_slot *known, bool is_sharing)
{
	struct shm_reader *reader = drain->reader;
	bool frees = segment_is_writable(reader) && drain->mode != SHM_DRAIN_DEAD;
	enum shm_stage stage;
	int r = 0;

	drain->known = known;
	drain->slot = segment_known(reader, known->offset);
	stage = claim(drain, is_sharing);
	drain->is_final = stage == SHM_SLOT_CLOSED || drain->mode == SHM_DRAIN_DEAD;
	if (stage != SHM_SLOT_FREE &&
	    (stage != SHM_SLOT_SPENT || reader->access == SHM_INSPECT_ALL))
		r = read_slot(drain);
	if (r < 0 || !frees)
		return r;
	if (stage == SHM_SLOT_CLOSED)
		shm_release(&drain->slot->state, stage = SHM_SLOT_SPENT);
	if (stage == SHM_SLOT_SPENT && !(reader->flags & SHM_KEEPS_ALL))
		slots_free(reader, known);
	return 0;
}

static bool has_ended_shared_slot(const struct shm_reader *reader)
{
	BYTES_FOREACH(const struct known_slot, known, &reader->slots) {
		const struct shm_slot *slot = segment_known(reader, known->offset);

		if (known->recent &&
		    (shm_load(&slot->state) & (SHM_SLOT_STAGE | SHM_SLOT_SHARED)) ==
			    (SHM_SLOT_ENDED | SHM_SLOT_SHARED))
			return true;
	}
	return false;
}

/* Each slot has one turn, even if it changes hands between the two. */
static bool is_in_turn(const struct shm_reader *reader, struct known_slot *known, bool is_second)
{
	const struct shm_slot *slot = segment_known(reader, known->offset);

	if (!is_second)
		known->is_shared = shm_load(&slot->state) & SHM_SLOT_SHARED;
	return known->is_shared == is_second;
}

static int drain_slots(struct drain *drain)
{
	struct shm_reader *reader = drain->reader;
	int r = digest_read(drain);
	bool is_sharing;

	if (r == 0)
		r = slots_look(reader);
	is_sharing = has_ended_shared_slot(reader) && slots_are_sharing(reader);
	/* An earlier daemon may have freed slots. */
	if (reader->drains == 0 && reader->committed)
		reader->departed_lost = drain->now - (uint64_t)reader->shift;
	/* The shared slot comes last, since the candidates for its samples are in the others. */
	for (int shared = 0; shared < 2; shared++)
		BYTES_FOREACH(struct known_slot, known, &reader->slots)
			if (r == 0 && (known->recent || drain->mode != SHM_DRAIN_LIVE) &&
			    is_in_turn(reader, known, shared))
				r = drain_slot(drain, known, is_sharing);
	return r;
}

static int harvest(struct drain *drain)
{
	struct shm_reader *reader = drain->reader;
	struct shm_header *header = segment_header(reader);
	uint32_t hold = shm_load(&header->hold);
	bool ends_period = drain->now >= reader->period_end;
	int r;

	if (memcmp(header->magic, SHM_MAGIC, sizeof(header->magic)) != 0 || hold > SHM_HOLD_MOVED)
		return segment_damaged(reader, "its header has been overwritten");
	if (hold == SHM_HOLD_MOVED || !shm_swap_if(&header->hold, &hold, SHM_HOLD_READING))
		return 0;
	if (drain->mode == SHM_DRAIN_LIVE && drain->now >= reader->sweep_at)
		drain->mode = SHM_DRAIN_THOROUGH;
	drain->reads_all_buckets = ends_period || drain->mode != SHM_DRAIN_LIVE;
	r = drain_slots(drain);
	if (r == 0 && !reader->error) {
		/* Segments are spread over the interval, so that no tick sweeps them all. */
		if (drain->mode != SHM_DRAIN_LIVE)
			reader->sweep_at =
				drain->now + SWEEP_NS - reader->identity.id % (SWEEP_NS / 4);
		catalog_acknowledge(reader);
		if (ends_period && reader->drains > 0)
			slots_end_period(reader);
		if (ends_period)
			reader->period_end = drain->now + PERIOD_NS;
		reader->drains++;
		shm_store(&header->new_blocks, 0);
		shm_store(&header->new_histograms, 0);
	}
	if (reader->has_switched)
		slots_disarm(reader);
	shm_release(&header->hold, SHM_HOLD_NONE);
	return r;
}

int shm_reader_drain(struct shm_reader *reader, enum shm_drain mode, uint64_t now,
		     const struct shm_sink *sink, struct shm_drained *ret)
{
	struct drain drain = { .reader = reader, .sink = sink, .mode = mode, .now = now };
	struct shm_reader *outer = segment_enter(reader);
	int r = 0;

	reader->visited = reader->visit_limit = reader->n_limits = 0;
	if (!segment_is_writable(reader)) {
		drain.mode = SHM_DRAIN_DEAD;
		drain.reads_all_buckets = true;
	}
	if (!reader->error)
		r = segment_is_writable(reader) ? harvest(&drain) : drain_slots(&drain);
	shm_free(drain.batch.data);
	shm_free(drain.traces.data);
	shm_free(drain.receipt.data);
	shm_free(drain.finished_blocks.data);
	shm_free(drain.words.data);
	shm_free(drain.values.data);
	shm_free(drain.indexes.data);
	shm_free(drain.counts);
	shm_free(drain.candidates.data);
	shm_free(drain.parts.data);
	*ret = drain.result;
	return segment_leave(reader, outer, r);
}

static void redo(struct shm_reader *reader, const struct shm_receipt *receipt)
{
	const uint64_t *number = receipt->bytes;
	const struct taken_mark *marks = (const struct taken_mark *)(number + 1);

	if (receipt->size % sizeof(*marks) != sizeof(*number) || *number != reader->committed + 1)
		return;
	for (size_t i = 0; i < receipt->size / sizeof(*marks); i++)
		if (!segment_at(reader, marks[i].offset >> 32 ? 0 : (uint32_t)marks[i].offset,
				sizeof(uint64_t), "a word that the journal names"))
			return;
	apply(reader, receipt);
}

int shm_reader_committed(struct shm_reader *reader, const struct shm_receipt *receipt)
{
	struct shm_reader *outer = segment_enter(reader);

	if (!reader->error && segment_is_writable(reader))
		redo(reader, receipt);
	return segment_leave(reader, outer, 0);
}
