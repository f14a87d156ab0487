/* shm/drain.h: one drain of a segment, for the files that read the parts of a slot. */
#pragma once

#include "shm/segment.h"

/* A store that says "taken". A receipt is its number, and then these. */
struct taken_mark {
	uint64_t offset;
	uint64_t value;
};

struct drain {
	struct shm_reader *reader;
	const struct shm_sink *sink;
	enum shm_drain mode;
	uint64_t now;
	bool reads_all_buckets;
	bool is_out_of_memory;
	struct shm_drained result;

	/* The slot in hand, and what it has given so far. */
	struct known_slot *known;
	struct shm_slot *slot;
	bool is_final; /* Nobody will write to it again. */
	struct bytes batch;
	struct bytes traces;
	uint64_t traces_lost;
	uint64_t last_trace_time; /* Records are lost when the log is full, so from then. */
	struct bytes receipt;
	struct bytes finished_blocks; /* For logs.c. */

	/* For samples.c. */
	struct bytes words, values, indexes;
	uint64_t *counts;

	/* For worst.c, which uses `values` too, and parts.c. */
	struct bytes candidates, parts;
	uint64_t saved_count; /* Of the slot in hand: before its candidates were taken. */
	uint64_t saved_read;
	uint64_t part_steps; /* The work of the whole drain. */

	uint64_t discarded[32]; /* Stands in for what there was no memory for. */
};

/* Room at the end of `bytes`, for up to sizeof(drain->discarded). It cannot fail; the drain may. */
static inline void *drain_add(struct drain *drain, struct bytes *bytes, size_t size)
{
	void *room = bytes_add(bytes, size);

	drain->is_out_of_memory |= !room;
	return room ? room : drain->discarded;
}

/* Adds an item, of which it fills in the head. */
static inline void *drain_item(struct drain *drain, enum batch_type type, uint32_t series,
			       size_t size)
{
	struct batch_item *item = drain_add(drain, &drain->batch, size);

	*item = (struct batch_item){ series, (uint16_t)type, (uint16_t)(size / 8) };
	return item;
}

/* Has a word of the segment set, once the batch is committed. */
static inline void drain_mark(struct drain *drain, const void *word, uint64_t value)
{
	const struct mapping *mapping = drain->reader->mappings;
	size_t offset = (uintptr_t)word - (uintptr_t)mapping->base;
	struct taken_mark *mark = drain_add(drain, &drain->receipt, sizeof(*mark));

	mark->offset = offset < mapping->size ? offset : segment_offset(drain->reader, word);
	mark->value = value;
}

/* What a word of the daemon's says that it has taken. */
static inline uint64_t drain_taken(const struct drain *drain, const shm_u64 *taken)
{
	return drain->reader->access == SHM_INSPECT_ALL ? 0 : shm_load(taken);
}

/* How far a count has risen since it was last taken. It is marked as taken. */
uint64_t drain_rise(struct drain *drain, uint64_t count, shm_u64 *taken);
/* Empties a range, and returns what it was. Either end may be that of SHM_RANGE_EMPTY. */
struct shm_range drain_range(struct drain *drain, struct shm_range *range, struct shm_range *held);
/* Hands on drain->batch and drain->receipt, and then marks the batch as taken. False if it may not.
 */
bool drain_commit(struct drain *drain, const struct shm_traces *traces);
/* Announces the series that have been made since the drain began. False if there are none. */
bool drain_catch_up(struct drain *drain);

/* The kind of a series that has been written, or 0 if it has been released and replaced. */
static inline enum shm_kind drain_kind(struct drain *drain, uint32_t handle)
{
	enum shm_kind kind = catalog_kind(drain->reader, handle);

	if (__builtin_expect(!kind, 0) && drain_catch_up(drain))
		kind = catalog_kind(drain->reader, handle);
	return kind;
}

/* digest.c: returns 0 or a negative errno. */
int digest_read(struct drain *drain);

/* These read the slot in hand. If it is damaged, they fail the reader. */
/* cells.c: also sets the thread's `state` and `since`. */
void cells_read(struct drain *drain, struct batch_thread *thread);
/* samples.c */
void samples_read_words(struct drain *drain);
void samples_read_histograms(struct drain *drain);
/* worst.c: the first comes before the samples are read. The second comes after, and puts its items
 * before theirs, which are all that the batch has from `place` on. */
void worst_take(struct drain *drain);
void worst_describe_samples(struct drain *drain, size_t place);
/* parts.c: leaves a phase's parts in drain->parts, and returns whether those are all. */
bool parts_find(struct drain *drain, uint32_t series, const struct shm_candidate *candidate,
		bool is_unusual);
/* For a slot that is about to be freed: a span that is still open may have parts there. */
void parts_keep_tagged(struct shm_reader *reader, const struct shm_slot *slot);
/* timers.c */
void timers_read(struct drain *drain, const struct batch_thread *thread, bool has_changed);
/* logs.c: leaves the words of samples in drain->words. */
void logs_read(struct drain *drain);
/* After the commit: lets the client use again the blocks that have been read. */
void logs_recycle(struct drain *drain);
/* Gives back the pages of blocks that a slot has had no use for in this period. */
void logs_trim(struct shm_reader *reader, struct known_slot *known);
/* records.c: decodes a private copy of a finished record. False if it is malformed. */
struct open_pauses {
	size_t count;
	size_t places[8]; /* In the batch: OPEN items that a CLOSE can still make WHOLE. */
};
bool records_add_pause(struct drain *drain, struct open_pauses *open, union shm_record head,
		       const shm_u64 *words);
bool records_add_trace(struct drain *drain, union shm_record head, const shm_u64 *words);
