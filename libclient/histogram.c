/* libclient/histogram.c: makes histograms an octave at a time, within a budget, and adds to them.
 */
#include "libclient/histogram.h"

#include "base/sys.h"

#include <time.h>

/* For threads' own histograms. The first also bounds what an outage takes for good. */
#define BYTES_PER_DRAIN (4u << 20)
#define BYTES_MOST (64u << 20)
#define OCTAVE_STEP (SHM_OCTAVE_BUCKETS * (uint32_t)sizeof(shm_u64))
#define INLINE_SHIFT_MOST 24u
#define SPILLS_SIZE (SHM_OCTAVE_BUCKETS * (uint32_t)sizeof(struct shm_spill))
/* Kept backed for each sampler that is prepared. */
#define OWN_RESERVE (16u << 10)
#define SHARED_RESERVE (32u << 10)

/* One series' histogram in one slot. */
struct target {
	struct writer *writer;
	struct shm_sampler *cell;
	struct annex *annex;
	bool is_shared;
};

static bool has_budget(const struct writer *writer)
{
	const struct shm_header *header = writer->process->header;

	return shm_load(&header->new_histograms) < BYTES_PER_DRAIN &&
	       shm_load(&header->histogram_bytes) < BYTES_MOST;
}

static uint32_t take(const struct target *target, uint32_t size)
{
	struct writer *writer = target->writer;
	uint32_t offset;

	if (target->is_shared)
		return writer_take(writer, size, ROOM_BULK);
	if (target->annex->is_prepared)
		return writer_take(writer, size, ROOM_PREPARED);
	/* A bucket that cannot spill is of no more use, so that does not wait for the budget. */
	offset = size == SPILLS_SIZE || has_budget(writer) ? writer_take(writer, size, ROOM_BULK)
							   : 0;
	if (offset) {
		(void)shm_add(&writer->process->header->new_histograms, size);
		(void)shm_add(&writer->process->header->histogram_bytes, size);
		(void)shm_add(&writer->slot->histogram_bytes, size);
	}
	return offset;
}

/* Octaves come eight at a time, in two pages. */
static uint32_t take_octaves(const struct target *target, uint32_t count)
{
	uint32_t *next = &target->writer->next_octave, offset = shm_load(next);

	while (offset % SHM_PAGE && offset % SHM_PAGE + count * OCTAVE_STEP <= SHM_PAGE)
		if (shm_swap_if(next, &offset, offset + count * OCTAVE_STEP))
			return offset;
	offset = take(target, 2 * SHM_PAGE);
	if (offset)
		shm_store(next, offset + count * OCTAVE_STEP);
	return offset;
}

static struct shm_histogram *make_histogram(const struct target *target, uint32_t cell)
{
	struct shm_slot *slot = target->writer->slot;
	uint32_t offset = take(target, sizeof(struct shm_histogram)),
		 next = shm_load(&slot->histograms);
	struct shm_histogram *histogram = writer_at(target->writer, offset, sizeof(*histogram));
	struct shm_histogram *first = NULL;

	if (!histogram)
		return NULL;
	histogram->cell = cell;
	histogram->held = histogram->ever = SHM_RANGE_EMPTY;
	do
		shm_store(&histogram->next, next);
	while (!shm_swap_if(&slot->histograms, &next, offset));
	return shm_swap_if(&target->annex->histogram, &first, histogram) ? histogram : first;
}

/* It may have been the last series' of this index. */
static struct shm_histogram *histogram_of(const struct target *target)
{
	struct shm_histogram *histogram = shm_acquire(&target->annex->histogram);
	uint32_t cell = shm_load(&cell_chunk(target->cell)->offset) +
			(uint32_t)((uintptr_t)target->cell % SHM_CHUNK);

	if (!histogram)
		histogram = make_histogram(target, cell);
	if (histogram && shm_load(&histogram->series) != target->annex->handle) {
		shm_store(&histogram->cell, cell);
		shm_release(&histogram->series, target->annex->handle);
	}
	return histogram;
}

/* An octave's words, which are made if need be. NULL if there is no room. */
static statd_word_ *octave_of(const struct target *target, struct shm_histogram *histogram,
			      uint32_t number)
{
	uint32_t *offset = &histogram->octaves[number < 2 ? 0 : number], none = 0;

	if (!shm_acquire(offset))
		(void)shm_swap_if(offset, &none, take_octaves(target, number < 2 ? 2 : 1));
	if (number < 2 && shm_load(offset) && !shm_load(offset + 1))
		shm_release(offset + 1, shm_load(offset) + OCTAVE_STEP);
	return writer_at(target->writer, shm_acquire(&histogram->octaves[number]),
			 (number ? 1 : 2) * OCTAVE_STEP);
}

static void raise_to(shm_u64 *word, uint64_t value)
{
	for (uint64_t old = shm_load(word); old < value && !shm_swap_if(word, &old, value);)
		;
}

/*
 * Prepares the copy that does not hold, then changes over to it and empties the word, by one
 * compare-and-swap. Whoever comes later has read a larger word, so if copies only rise, one that
 * was interrupted and goes on can do no harm.
 */
static void spill_into(struct shm_spill *spill, statd_word_ *word, uint32_t bucket)
{
	uint64_t old = shm_acquire(word);
	const struct shm_spilled *from = &spill->copies[old & 1];
	struct shm_spilled *to = &spill->copies[!(old & 1)];
	uint64_t unit = shm_bucket_unit(bucket), distances = old % unit / 2;
	uint64_t count = shm_acquire(&from->count), widths = shm_acquire(&from->widths);
	uint32_t shift = shm_bucket_shift(bucket);

	if ((int64_t)old >= 0 || shm_acquire(word) != old)
		return;
	raise_to(&to->count, count + old / unit);
	raise_to(&to->widths, widths + (distances >> shift));
	(void)shm_swap_if(word, &old, 2 * (distances % (UINT64_C(1) << shift)) + !(old & 1));
}

static bool spill(const struct target *target, struct shm_histogram *histogram, statd_word_ *word,
		  uint32_t bucket)
{
	uint32_t *offset = &histogram->spills[bucket / SHM_OCTAVE_BUCKETS], none = 0;
	struct shm_spill *spills;

	if (!shm_acquire(offset))
		(void)shm_swap_if(offset, &none, take(target, SPILLS_SIZE));
	spills = writer_at(target->writer, shm_acquire(offset), SPILLS_SIZE);
	if (spills)
		spill_into(&spills[bucket % SHM_OCTAVE_BUCKETS], word, bucket);
	return spills;
}

/* Lets the inline path reach the buckets of this one's width, once none of them has to spill. */
static void offer(const struct target *target, struct shm_histogram *histogram, statd_word_ *word,
		  uint32_t bucket)
{
	uint32_t shift = shm_bucket_shift(bucket),
		 first = shift ? (shift + 1) * SHM_OCTAVE_BUCKETS : 0;
	statd_word_ *words = word - (bucket - first);

	if (target->is_shared || shift > INLINE_SHIFT_MOST ||
	    shm_load(&target->annex->widths[shift]))
		return;
	if (!shift)
		words = octave_of(target, histogram, 0);
	for (uint32_t i = first; words && i < (shift + 2) * SHM_OCTAVE_BUCKETS; i++)
		if ((int64_t)shm_load(&words[i - first]) < 0 &&
		    !spill(target, histogram, &words[i - first], i))
			return;
	shm_release(&target->annex->widths[shift], shift ? words - SHM_OCTAVE_BUCKETS : words);
}

static bool add(const struct target *target, uint64_t value)
{
	uint32_t bucket = shm_bucket(value);
	uint64_t amount = shm_bucket_unit(bucket) + 2 * (value - shm_bucket_low(bucket)), old;
	struct shm_histogram *histogram = target->annex ? histogram_of(target) : NULL;
	statd_word_ *word =
		histogram ? octave_of(target, histogram, bucket / SHM_OCTAVE_BUCKETS) : NULL;

	if (!word)
		return false;
	word += bucket % SHM_OCTAVE_BUCKETS;
	do {
		while ((int64_t)(old = shm_acquire(word)) < 0)
			if (!spill(target, histogram, word, bucket))
				return false;
		cell_widen(&target->cell->range, (int64_t)value);
	} while (!shm_swap_if(word, &old, old + amount));
	offer(target, histogram, word, bucket);
	return true;
}

bool histogram_add(struct writer *writer, struct shm_sampler *cell, uint64_t id, uint64_t value)
{
	if (!shm_load(&writer->annexes[id_index(id)]) && !has_budget(writer))
		return false;
	return add(&(struct target){ writer, cell, writer_annex(writer, id), false }, value);
}

/* The daemon ends the shared slot, then frees it once it finds no thread `sharing`. */
static struct writer *find_shared(struct client_process *process)
{
	for (int i = 0; i < SHM_TRIES; i++) {
		struct writer *shared = shm_acquire(&process->shared), *next;
		uint32_t state =
			shared ? __atomic_load_n(&shared->slot->state, __ATOMIC_SEQ_CST) : 0;

		if ((state & SHM_SLOT_STAGE) == SHM_SLOT_LIVE &&
		    shm_load(&process->shared) == shared)
			return shared;
		if (!writer_may_open(process))
			return NULL;
		next = writer_open(process,
				   &(struct shm_thread){ .start = sys_clock(CLOCK_MONOTONIC) },
				   SHM_SLOT_SHARED, NULL);
		if (!next)
			return NULL;
		if (!shm_swap_if(&process->shared, &shared, next))
			writer_close(next);
		else if (shared)
			writer_let_go(shared);
	}
	return NULL;
}

static bool find_shared_target(struct client_process *process, uint64_t id, struct target *ret)
{
	*ret = (struct target){ .writer = find_shared(process), .is_shared = true };
	ret->cell = ret->writer ? cell_get(ret->writer, id, SHM_CELL_SAMPLER) : NULL;
	ret->annex = ret->cell ? writer_annex(ret->writer, id) : NULL;
	return ret->annex;
}

bool histogram_add_shared(struct writer *writer, uint64_t id, uint64_t value)
{
	struct target target;
	bool is_added;

	(void)shm_add(&writer->slot->sharing, 1);
	is_added = find_shared_target(writer->process, id, &target) && add(&target, value);
	if (is_added)
		cell_wake(target.writer, target.cell);
	shm_release(&writer->slot->sharing, shm_load(&writer->slot->sharing) - 1);
	return is_added;
}

static bool prepare_shared(struct client_process *process, uint64_t id)
{
	struct shm_histogram *histogram;
	struct target target;

	/* The daemon does not end a slot that is prepared, but it may have done so just before. */
	do {
		if (!find_shared_target(process, id, &target))
			return false;
	} while ((__atomic_or_fetch(&target.writer->slot->state, SHM_SLOT_PREPARED,
				    __ATOMIC_SEQ_CST) &
		  SHM_SLOT_STAGE) != SHM_SLOT_LIVE);
	if (shm_swap(&target.annex->is_prepared, true))
		return true;
	histogram = histogram_of(&target);
	for (uint32_t i = 0; histogram && i < SHM_OCTAVES; i++)
		if (!octave_of(&target, histogram, i))
			histogram = NULL;
	target.annex->is_prepared = histogram && writer_reserve(target.writer, SHARED_RESERVE);
	return target.annex->is_prepared;
}

bool histogram_prepare(struct writer *writer, struct shm_sampler *cell, uint64_t id)
{
	struct target own = { writer, cell, writer_annex(writer, id), false };
	bool is_done;

	if (!own.annex || own.annex->is_prepared)
		return own.annex;
	(void)shm_add(&writer->slot->sharing, 1);
	is_done = prepare_shared(writer->process, id);
	(void)shm_add(&writer->slot->sharing, UINT32_MAX);
	own.annex->is_prepared = is_done && writer_reserve(writer, OWN_RESERVE);
	return own.annex->is_prepared && histogram_of(&own);
}
