/* libclient/log.c: moves a log on to its next block, which it takes from those that were read. */
#include "libclient/log.h"

/* The blocks of samples that all threads may open between two drains. This bounds the daemon's
 * work, and what an outage takes. */
#define NEW_BLOCKS_MOST 2048u
#define PAUSE_BLOCKS_LEAST 4u
#define TRIES 64 /* A try fails only if a handler has come between, or the segment is damaged. */

static const struct shape {
	uint32_t most; /* Blocks that the daemon has not taken. */
	uint32_t more; /* For records that close a pause, which would else go on for ever. */
	uint32_t prepared;
	enum room room;
	uint64_t fill;
} shapes[SHM_LOGS] = {
	[SHM_LOG_SAMPLES] = { 64, 0, 66, ROOM_BULK, SHM_NO_SAMPLE },
	[SHM_LOG_PAUSES] = { 4096, 256, 260, ROOM_PAUSES, 0 },
	[SHM_LOG_TRACES] = { 256, 0, 130, ROOM_BULK, 0 },
};

static struct shm_block *block_at(const struct writer *writer, uint64_t offset)
{
	return writer_at(writer, (uint32_t)offset, sizeof(struct shm_block));
}

static shm_u64 *words_of(const struct writer *writer, enum shm_log_kind kind, uint64_t offset)
{
	const struct shm_block *block = block_at(writer, offset);

	return block ? writer_at(writer, shm_load(&block->words), 8 * shm_block_words(kind)) : NULL;
}

static uint32_t pop(const struct writer *writer, shm_u64 *stack)
{
	for (int i = 0; i < TRIES; i++) {
		uint64_t top = shm_acquire(stack);
		const struct shm_block *block = block_at(writer, top);

		if (!block || shm_stack_pop(stack, top, block))
			return block ? (uint32_t)top : 0;
	}
	return 0;
}

/* A thread's next extent for logs may be large, and not fit where a few blocks of pauses do. */
static uint32_t take_words(struct writer *writer, enum shm_log_kind kind)
{
	uint32_t size = 8 * shm_block_words(kind),
		 offset = writer_take(writer, size, shapes[kind].room);

	if (!offset && kind == SHM_LOG_PAUSES &&
	    shm_load(&writer->slot->logs[kind].backed) < PAUSE_BLOCKS_LEAST)
		offset = writer_take(writer, size, ROOM_CELLS);
	return offset;
}

/* One that had no room for its words waits among the hollow ones. */
static uint32_t make_block(struct writer *writer, enum shm_log_kind kind)
{
	struct shm_log *log = &writer->slot->logs[kind];
	uint32_t offset = pop(writer, &log->hollow), size = 8 * shm_block_words(kind);
	struct shm_block *block;

	if (!offset)
		offset = writer_take(writer, sizeof(*block), ROOM_CELLS);
	block = block_at(writer, offset);
	if (!block)
		return 0;
	if (block->words ? !heap_back(&writer->process->heap, block->words, size)
			 : !(block->words = take_words(writer, kind))) {
		shm_stack_push(&log->hollow, block, offset);
		return 0;
	}
	(void)shm_add(&log->backed, 1);
	return offset;
}

/* Returns a block that is empty, and bears that number; or 0. */
static uint32_t open_block(struct writer *writer, enum shm_log_kind kind, uint64_t number)
{
	uint32_t offset = pop(writer, &writer->slot->logs[kind].spare),
		 size = shm_block_words(kind);
	shm_u64 *words;

	if (!offset && !writer->log_is_prepared[kind] && !heap_is_resting(&writer->process->heap))
		offset = make_block(writer, kind);
	words = words_of(writer, kind, offset);
	if (!words)
		return 0;
	memory_fill(words, 8 * (size_t)size, shapes[kind].fill);
	shm_store(&words[size - 1], 0);
	shm_store(&block_at(writer, offset)->link, number << 32);
	return offset;
}

static bool is_full(const struct writer *writer, enum shm_log_kind kind, uint32_t more)
{
	const struct shm_log *log = &writer->slot->logs[kind];
	/* The daemon may be ahead, in a block that is linked and not yet the last. */
	int16_t untaken = (int16_t)((shm_load(&log->last) >> 32) - (shm_load(&log->taken) >> 16));

	return untaken >= (int32_t)(shapes[kind].most + more) ||
	       (kind == SHM_LOG_SAMPLES && untaken > 0 &&
		shm_load(&writer->process->header->new_blocks) >= NEW_BLOCKS_MOST);
}

/* Fills the rest of a block of records, so that none can begin there once it has a next. */
static void pad(struct writer *writer, enum shm_log_kind kind, uint64_t last)
{
	for (;;) {
		uint32_t left = (uint16_t)shm_load(&writer->next_records[kind]);
		shm_u64 *record;

		if (!left || shm_load(&writer->slot->logs[kind].last) != last)
			return;
		record = log_try_begin(writer, kind, left, 0);
		if (record)
			log_finish(record, 0, SHM_RECORD_PADDING, left);
	}
}

/* Links a block to the last, then makes it the last. Whoever finds the first step made finishes. */
static bool extend(struct writer *writer, enum shm_log_kind kind, uint64_t last, uint32_t more)
{
	struct shm_log *log = &writer->slot->logs[kind];
	struct shm_block *block = block_at(writer, last);
	uint64_t number = last >> 32, link = block ? shm_acquire(&block->link) : 0;

	if (!block)
		return false;
	if (link == number << 32) {
		uint32_t next =
			is_full(writer, kind, more) ? 0 : open_block(writer, kind, number + 1);

		if (!next)
			return false;
		if (kind != SHM_LOG_SAMPLES)
			pad(writer, kind, last);
		if (shm_swap_if(&block->link, &link, link | next))
			link |= next;
		else
			shm_stack_push(&log->spare, block_at(writer, next), next);
		if (kind == SHM_LOG_SAMPLES)
			(void)shm_add(&writer->process->header->new_blocks, 1);
	}
	if (link >> 32 == number)
		(void)shm_swap_if(&log->last, &last, (number + 1) << 32 | (uint32_t)link);
	return true;
}

bool log_add_sample(struct writer *writer, uint64_t id, uint64_t value)
{
	const uint32_t size = shm_block_words(SHM_LOG_SAMPLES);

	/* The report at exit needs totals, which the log does not keep. */
	if (value + 1 >= UINT64_C(1) << SHM_SAMPLE_BITS || writer->process->settings.report ||
	    (!shm_load(shm_load(&writer->next_sample)) && is_full(writer, SHM_LOG_SAMPLES, 0)))
		return false;
	for (int i = 0; i < TRIES; i++) {
		uint64_t last = shm_acquire(&writer->slot->logs[SHM_LOG_SAMPLES].last);
		statd_word_ *words = words_of(writer, SHM_LOG_SAMPLES, last);
		statd_word_ *word = shm_load(&writer->next_sample);

		if ((uintptr_t)word - (uintptr_t)words >= 8 * size)
			word = words;
		for (; words && word < words + size - 1; word++) {
			if (statd_replace_(word, SHM_NO_SAMPLE, id << SHM_SAMPLE_BITS | value)) {
				shm_store(&writer->next_sample, word + 1);
				return true;
			}
		}
		if (!extend(writer, SHM_LOG_SAMPLES, last, 0))
			return false;
	}
	return false;
}

shm_u64 *log_begin(struct writer *writer, enum shm_log_kind kind, uint32_t words, uint32_t spare)
{
	const uint32_t size = shm_block_words(kind);

	for (int i = 0; i < TRIES; i++) {
		uint64_t next = shm_acquire(&writer->next_records[kind]);
		uint64_t last = shm_acquire(&writer->slot->logs[kind].last);
		shm_u64 *record = log_try_begin(writer, kind, words, spare), *block;
		uint32_t left = (uint16_t)next;

		if (record)
			return record;
		block = words_of(writer, kind, last);
		if (left >= words + spare || next != shm_load(&writer->next_records[kind]))
			continue;
		if (!block || (next >> 16) + 8 * left == (uintptr_t)(block + size)) {
			if (!extend(writer, kind, last, spare ? 0 : shapes[kind].more))
				return NULL;
		} else {
			(void)statd_replace_(&writer->next_records[kind], next,
					     (uint64_t)(uintptr_t)block << 16 | size);
		}
	}
	return NULL;
}

bool log_prepare(struct writer *writer, enum shm_log_kind kind)
{
	struct shm_log *log = &writer->slot->logs[kind];

	while (shm_load(&log->backed) < shapes[kind].prepared) {
		uint32_t offset = make_block(writer, kind);

		if (!offset)
			return false;
		shm_stack_push(&log->spare, block_at(writer, offset), offset);
	}
	writer->log_is_prepared[kind] = true;
	return true;
}
