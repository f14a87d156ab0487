/* shm/segment.h: the inside of a struct shm_reader, for the files that implement it. */
#pragma once

#include "shm/alloc.h"
#include "shm/layout.h"
#include "shm/reader.h"

/* A growing array. Starts zeroed. */
struct bytes {
	char *data;
	size_t size;
	size_t room;
};

bool bytes_grow(struct bytes *bytes, size_t size);

/* Adds `size` bytes, not initialised, and returns them; NULL if out of memory. */
static inline void *bytes_add(struct bytes *bytes, size_t size)
{
	if (size >= bytes->room - bytes->size && !bytes_grow(bytes, size))
		return NULL;
	bytes->size += size;
	return bytes->data + bytes->size - size;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): one is a type, and one is declared. */
#define BYTES_FOREACH(type, item, bytes)         \
	for (type *item = (type *)(bytes)->data; \
	     item && (const char *)item < (bytes)->data + (bytes)->size; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A descriptor as it was last announced. */
struct known {
	uint64_t life;
	uint64_t mismatches;
	uint32_t offset;
	uint8_t phase_kind;
	uint8_t merge;
	uint8_t wants_reading;
	uint8_t options;
	uint8_t gate; /* What the daemon wants, if has_gate. */
	bool has_gate;
};

/* What a drain needs of each series is kept apart, so that it reads few cache lines. */
struct known_leaf {
	uint32_t handles[SHM_LEAF]; /* 0 if none is announced. */
	uint8_t kinds[SHM_LEAF];
	uint32_t scratch[SHM_LEAF]; /* For samples.c and worst.c, which leave it 0. */
	struct known known[SHM_LEAF];
};

struct release {
	uint64_t life;
	uint64_t drains; /* When it was seen. */
	uint32_t handle;
};

/* A chunk or a histogram of a slot. */
struct part {
	uint32_t offset;
	bool recent; /* Ticks read it. */
	bool has_states;
};

struct known_slot {
	uint32_t offset;
	uint32_t recent; /* Ticks read it for so many more periods. */
	bool is_shared;
	uint32_t newest_chunk;
	uint32_t newest_histogram;
	struct bytes chunks; /* Both of struct part. */
	struct bytes histograms;
	uint32_t most_blocks[SHM_LOGS]; /* That one drain of this period took. */
};

struct mapping {
	char *base;
	size_t size;
};
#define MAPPINGS 24

struct shm_reader {
	/* The first is the largest. The others, which it has replaced, last until the call returns,
	 * so that a pointer into the segment does too. */
	struct mapping mappings[MAPPINGS];
	size_t used;	  /* Checked: this much is mapped, and was in the file. */
	uint64_t visited; /* Bytes, in this drain. */
	uint64_t visit_limit;
	uint32_t n_limits;
	int fd; /* -1 for a segment in memory. */
	enum shm_access access;
	uint32_t flags; /* The header's. */
	bool announced;
	bool has_recent;   /* Some slot is. */
	bool has_switched; /* A gate has changed, and cells may still be armed for the old one. */
	int error;
	char why[SHM_WHY_SIZE];

	bool (*wants_parts)(void *context, uint32_t series, uint64_t value);
	uint64_t drains;
	uint64_t committed; /* As in the header. */
	uint64_t period_end;
	uint64_t sweep_at;
	int64_t shift; /* From the client's clock to ours. */
	struct shm_identity identity;
	uint32_t app;
	struct bytes label_text;
	struct bytes series_text;
	char *joined_labels;
	size_t n_labels;
	struct shm_label labels[SHM_LABELS_MAX - SHM_OWN_LABELS_MAX];

	struct bytes leaves;   /* Pointers to struct known_leaf, or NULL. */
	struct bytes releases; /* struct release, oldest first. */
	struct bytes slots;    /* struct known_slot */
	uint32_t newest_slot;
	size_t n_parts; /* Slots, chunks and histograms. */

	/* For parts.c: the last tagged laps of slots that have been freed. Times are the client's.
	 */
	struct bytes departed;
	uint32_t next_departed;
	uint64_t departed_until; /* The latest end among them, */
	uint64_t departed_lost;	 /* and among those that are gone. */
};

/* The bytes at an offset that has passed segment_at(). */
static inline void *segment_known(const struct shm_reader *reader, uint32_t offset)
{
	return reader->mappings[0].base + offset;
}

static inline struct shm_header *segment_header(const struct shm_reader *reader)
{
	return segment_known(reader, 0);
}

static inline bool segment_is_writable(const struct shm_reader *reader)
{
	return reader->access == SHM_HARVEST;
}

/* The bytes at an offset that the client gave, or NULL, with the reader failed, if they are not in
 * the heap. */
void *segment_at(struct shm_reader *reader, uint32_t offset, size_t size, const char *what);
/* The same inside a drain, which fails once it has visited more than the segment can hold. */
void *segment_visit(struct shm_reader *reader, uint32_t offset, size_t size, const char *what);
uint32_t segment_offset(const struct shm_reader *reader, const void *pointer);
/* Gives the pages back to the file system, where it can take them. */
void segment_give_back(struct shm_reader *reader, uint32_t offset, uint32_t size);

/* Fails the reader for good, unless it has failed already. Returns its error. */
__attribute__((format(printf, 2, 3))) int segment_damaged(struct shm_reader *reader,
							  const char *format, ...);

/* Between these, a SIGBUS in the segment fails the reader. The second returns its error, or r. */
struct shm_reader *segment_enter(struct shm_reader *reader);
int segment_leave(struct shm_reader *reader, struct shm_reader *outer, int r);

/* Maps at least `size` bytes. Returns 0 or a negative errno. */
int segment_map(struct shm_reader *reader, size_t size);

/* A client's time on our clock: never 0, and under 2^63. */
uint64_t segment_time(const struct shm_reader *reader, uint64_t time);

/* identity.c */
int identity_read_fixed(struct shm_reader *reader);
int identity_read_changing(struct shm_reader *reader);

/* catalog.c */
static inline struct known_leaf *catalog_leaf(const struct shm_reader *reader, uint32_t index)
{
	struct known_leaf **leaves = (struct known_leaf **)reader->leaves.data;

	return index / SHM_LEAF < reader->leaves.size / sizeof(void *) ? leaves[index / SHM_LEAF]
								       : NULL;
}

/* 0 unless that handle is announced. */
static inline enum shm_kind catalog_kind(const struct shm_reader *reader, uint32_t handle)
{
	const struct known_leaf *leaf = catalog_leaf(reader, shm_index(handle));

	return leaf && leaf->handles[handle % SHM_LEAF] == handle ? leaf->kinds[handle % SHM_LEAF]
								  : 0;
}

static inline bool shm_takes_samples(enum shm_kind kind)
{
	return kind == SHM_SAMPLER || kind == SHM_PHASE;
}

/* The sampler or phase of a sample's or a timer's word, or 0 if that is not announced. */
static inline uint32_t catalog_word_series(const struct shm_reader *reader, uint64_t word)
{
	const struct known_leaf *leaf = catalog_leaf(reader, shm_word_index(word));
	uint32_t at = shm_word_index(word) % SHM_LEAF;

	if (!leaf || !shm_takes_samples(leaf->kinds[at]) ||
	    (leaf->handles[at] >> SHM_INDEX_BITS ^ word >> SHM_SAMPLE_BITS) %
		    (1u << SHM_GENERATION_BITS))
		return 0;
	return leaf->handles[at];
}

/* Only for an index that has been announced. */
static inline uint32_t *catalog_scratch(const struct shm_reader *reader, uint32_t index)
{
	return &catalog_leaf(reader, index)->scratch[index % SHM_LEAF];
}

/* NULL unless that handle is announced. */
struct known *catalog_find(const struct shm_reader *reader, uint32_t handle);
/* Announces what has changed. Returns 0 or a negative errno. */
int catalog_read(struct shm_reader *reader, const struct shm_sink *sink);
/* Sets the gate of a series as known->gate says. */
void catalog_set_gate(struct shm_reader *reader, const struct known *known);
/* Lets clients use again the indexes whose last writes have been taken. */
void catalog_acknowledge(struct shm_reader *reader);
/* Splits packed text into strings: so many parts of a descriptor, then labels. What is not UTF-8 is
 * escaped. They point into `room`, which is used afresh. Returns 0, -EBADMSG or -ENOMEM. */
struct packed_text {
	uint32_t offset, size;
	size_t n_parts, n_labels;
	bool is_tag;
};
int catalog_strings(struct shm_reader *reader, struct packed_text packed, const char **strings,
		    struct bytes *room);

/* slots.c: learns of new slots, and of those that have news. Returns 0 or a negative errno. */
int slots_look(struct shm_reader *reader);
/* The same for one slot's chunks and histograms. */
int slots_look_inside(struct shm_reader *reader, struct known_slot *known);
/* Makes the next write to each cell call the library: of one chunk, or of all that are awake. */
void slots_clear_keys(struct shm_chunk *chunk);
void slots_disarm(struct shm_reader *reader);
/* The same, and stops reading what has not been written for a whole period. */
void slots_end_period(struct shm_reader *reader);
/* Whether a write may be under way in a shared slot. */
bool slots_are_sharing(struct shm_reader *reader);
/* Hands a slot, all of which has been taken, back to the client. */
void slots_free(struct shm_reader *reader, struct known_slot *known);
