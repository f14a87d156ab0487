/* shm/logs.c: follows a slot's logs from where they were last taken, and recycles their blocks. */
#include "shm/drain.h"

#include <string.h>

struct finished_block {
	uint32_t offset;
	enum shm_log_kind kind;
};

/* One log, as it is being read. */
struct walk {
	struct drain *drain;
	enum shm_log_kind kind;
	uint32_t size; /* Of a block, in words. */
	uint32_t block;
	uint32_t word;
	uint64_t skipped;
	uint64_t lost;
	struct open_pauses open;
};

static struct shm_block *block_at(struct shm_reader *reader, uint32_t offset)
{
	return segment_visit(reader, offset, sizeof(struct shm_block), "a block");
}

static const shm_u64 *words_of(const struct walk *walk, const struct shm_block *block)
{
	return block ? segment_visit(walk->drain->reader, shm_load(&block->words), 8 * walk->size,
				     "a block")
		     : NULL;
}

static void finish_block(const struct walk *walk, uint32_t offset)
{
	*(struct finished_block *)drain_add(walk->drain, &walk->drain->finished_blocks,
					    sizeof(struct finished_block)) =
		(struct finished_block){ offset, walk->kind };
}

/* A block that is still open is read up to its first empty word. */
static void read_samples(struct walk *walk, const shm_u64 *words, bool is_closed)
{
	struct drain *drain = walk->drain;
	uint64_t *out = bytes_add(&drain->words, 8 * walk->size);
	uint32_t at = walk->word;

	drain->is_out_of_memory |= !out;
	if (!out)
		return;
	for (; at < walk->size - 1; at++) {
		*out = shm_acquire(&words[at]);
		if (*out != SHM_NO_SAMPLE)
			out++;
		else if (!is_closed)
			break;
	}
	walk->word = at;
	drain->words.size = (size_t)((char *)out - drain->words.data);
}

static void add_record(struct walk *walk, union shm_record head, const shm_u64 *words,
		       uint32_t room)
{
	struct drain *drain = walk->drain;

	if (head.words == 0 || head.words > room ||
	    !(head.type == SHM_RECORD_PADDING ||
	      (walk->kind == SHM_LOG_PAUSES ? records_add_pause(drain, &walk->open, head, words)
					    : records_add_trace(drain, head, words))))
		(void)segment_damaged(drain->reader, "a pause or a trace record is malformed");
}

static bool is_finished(union shm_record head)
{
	return head.word && head.type != SHM_RECORD_UNFINISHED;
}

/* Takes the record that was skipped, if it is finished by now; else it may be given up. */
static void revisit_skipped(struct walk *walk, bool gives_up)
{
	uint32_t block = (uint32_t)(walk->skipped >> 32), at = (uint16_t)walk->skipped % walk->size;
	const shm_u64 *words = block ? words_of(walk, block_at(walk->drain->reader, block)) : NULL;
	union shm_record head = { .word = words ? shm_acquire(&words[at]) : 0 };

	if (!words || (!is_finished(head) && !gives_up))
		return;
	if (is_finished(head))
		add_record(walk, head, words + at, walk->size - at);
	else
		walk->lost++;
	if (block != walk->block)
		finish_block(walk, block);
	walk->skipped = 0;
}

/* Where the next record after an unfinished one begins, or the block's size if there is none. */
static uint32_t find_next(const struct walk *walk, const shm_u64 *words, union shm_record head)
{
	uint32_t at = walk->word + (head.words ? head.words : 1);

	while (at < walk->size && !shm_acquire(&words[at]))
		at++;
	return at < walk->size ? at : walk->size;
}

/*
 * A record that is unfinished with nothing after it is simply being written. If others follow, its
 * thread is in a signal handler, or has left it by longjmp(): it is skipped, and its block is kept
 * until it is finished, another is skipped, or the thread ends.
 */
static void read_records(struct walk *walk, const shm_u64 *words, bool has_next)
{
	while (walk->word < walk->size && !walk->drain->reader->error) {
		union shm_record head = { .word = shm_acquire(&words[walk->word]) };
		uint32_t next;

		if (is_finished(head)) {
			add_record(walk, head, words + walk->word, walk->size - walk->word);
			walk->word += head.words;
			continue;
		}
		next = find_next(walk, words, head);
		/* Else what was found may be the inside of a record that has just been begun. */
		if (shm_acquire(&words[walk->word]) != head.word) {
			(void)segment_visit(walk->drain->reader, SHM_PAGE, 0, "the heap");
			continue;
		}
		if (next == walk->size && !has_next) {
			walk->drain->result.held += head.word && !walk->drain->is_final;
			return;
		}
		revisit_skipped(walk, true);
		walk->skipped = shm_position(walk->block, 0, walk->word);
		walk->word = head.words ? walk->word + head.words : next;
	}
}

/* Returns how many records it has given up. */
static uint64_t read_log(struct drain *drain, enum shm_log_kind kind)
{
	struct shm_reader *reader = drain->reader;
	struct shm_log *log = &drain->slot->logs[kind];
	uint32_t first = segment_offset(reader, &log->first), blocks = 0;
	uint64_t taken = shm_load(&log->taken), skipped = shm_load(&log->skipped), link = 0;
	struct walk walk = { .drain = drain,
			     .kind = kind,
			     .size = shm_block_words(kind),
			     .block = taken ? (uint32_t)(taken >> 32) : first,
			     .word = (uint16_t)taken,
			     .skipped = skipped };

	if (!taken && !shm_acquire(&log->first.link))
		return 0;
	revisit_skipped(&walk, false);
	/* A writer may add blocks as fast as they are read, but only so many. */
	for (const struct shm_block *block; (block = block_at(reader, walk.block)); blocks++) {
		const shm_u64 *words = walk.block == first ? NULL : words_of(&walk, block);

		link = shm_acquire(&block->link);
		if (words && kind == SHM_LOG_SAMPLES)
			read_samples(&walk, words, (uint32_t)link || drain->is_final);
		else if (words)
			read_records(&walk, words, (uint32_t)link);
		if (!(uint32_t)link)
			break;
		if (words && walk.block != walk.skipped >> 32)
			finish_block(&walk, walk.block);
		walk.block = (uint32_t)link;
		walk.word = 0;
	}
	if (drain->is_final)
		revisit_skipped(&walk, true);
	if (shm_position(walk.block, (uint32_t)(link >> 32), walk.word) != taken)
		drain_mark(drain, &log->taken,
			   shm_position(walk.block, (uint32_t)(link >> 32), walk.word));
	if (walk.skipped != skipped)
		drain_mark(drain, &log->skipped, walk.skipped);
	if (blocks > drain->known->most_blocks[kind])
		drain->known->most_blocks[kind] = blocks;
	return walk.lost;
}

static void read_lost_pauses(struct drain *drain, uint64_t given_up)
{
	struct shm_slot *slot = drain->slot;
	uint64_t count =
		drain_rise(drain, shm_acquire(&slot->pauses_lost), &slot->pauses_lost_taken);
	struct shm_range span = drain_range(drain, &slot->pauses_missed, &slot->pauses_missed_held);
	struct batch_pauses_lost *item;

	if (!count && !given_up && span.min == INT64_MAX && span.max == INT64_MIN)
		return;
	item = drain_item(drain, BATCH_PAUSES_LOST, 0, sizeof(*item));
	item->count = count + given_up;
	item->end = span.max > 0 ? segment_time(drain->reader, (uint64_t)span.max) : drain->now;
	item->start = segment_time(drain->reader, (uint64_t)span.min);
	if (item->start > item->end)
		item->start = item->end;
}

void logs_read(struct drain *drain)
{
	struct shm_slot *slot = drain->slot;

	drain->words.size = drain->finished_blocks.size = 0;
	/* With SHM_KEEPS_ALL, totals are all in cells and histograms. */
	if (drain->reader->access == SHM_INSPECT_ALL)
		return;
	(void)read_log(drain, SHM_LOG_SAMPLES);
	read_lost_pauses(drain, read_log(drain, SHM_LOG_PAUSES));
	drain->traces_lost += read_log(drain, SHM_LOG_TRACES);
	drain->traces_lost +=
		drain_rise(drain, shm_acquire(&slot->traces_lost), &slot->traces_lost_taken);
}

void logs_recycle(struct drain *drain)
{
	BYTES_FOREACH(const struct finished_block, block, &drain->finished_blocks)
		shm_stack_push(&drain->slot->logs[block->kind].spare,
			       segment_known(drain->reader, block->offset), block->offset);
}

void logs_trim(struct shm_reader *reader, struct known_slot *known)
{
	struct shm_slot *slot = segment_known(reader, known->offset);

	for (enum shm_log_kind kind = 0; kind < SHM_LOGS; kind++) {
		struct shm_log *log = &slot->logs[kind];
		uint32_t needed = 2 * known->most_blocks[kind] + 2;

		known->most_blocks[kind] = 0;
		while (!(shm_load(&slot->state) & SHM_SLOT_PREPARED) &&
		       shm_load(&log->backed) > needed) {
			uint64_t top = shm_acquire(&log->spare);
			struct shm_block *block =
				(uint32_t)top ? block_at(reader, (uint32_t)top) : NULL;

			if (!block || !shm_stack_pop(&log->spare, top, block))
				break;
			segment_give_back(reader, shm_load(&block->words),
					  8 * shm_block_words(kind));
			shm_stack_push(&log->hollow, block, (uint32_t)top);
			(void)shm_add(&log->backed, UINT32_MAX);
		}
	}
}
