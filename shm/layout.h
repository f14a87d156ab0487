/*
 * shm/layout.h: the segment, one file for each client process. All of it is ABI.
 *
 *     header ─▶ directory ─▶ descriptors, one for each series
 *            ─▶ slots, one for each thread ─▶ chunks of cells
 *                                          ─▶ histograms
 *                                          ─▶ logs of samples, pauses and trace records
 *                                          ─▶ rings of its latest phases and stays
 *
 * One instruction commits a write, so none is ever half done. The client's totals only move on. The
 * daemon keeps beside each how much it has taken, and gives the difference. docs/layout.md has the
 * argument, and tests/client/layout.pml the model.
 *
 * The file is sparse and has its full size from the start, so that it can be mapped further with no
 * descriptor. Only the first `used` bytes matter. Fields have fixed widths and natural alignment,
 * and places are offsets from the start of the file (0 is none).
 */
#pragma once

#include "base/wide.h"
#include "proto/bucket.h"
#include "proto/kind.h"

#include <assert.h>
#include <stddef.h>

#define SHM_MAGIC "statdseg"
#define SHM_VERSION 2u

#define SHM_LINE 128u
#define SHM_PAGE 4096u /* The header's size. The heap follows it. */
#define SHM_SIZE_MAX (1u << 31)

/* Aligned to 8 on i386 too. */
typedef uint64_t shm_u64 __attribute__((aligned(8)));
typedef int64_t shm_i64 __attribute__((aligned(8)));

/* On i386 a plain uint64_t may straddle two cache lines, where it tears or locks the whole bus. */
#define shm_word(pointer)                                                                         \
	__builtin_choose_expr(_Alignof(__typeof__(*(pointer))) >= sizeof(__typeof__(*(pointer))), \
			      pointer, (void)0)

/* Words that two threads use at once are reached only through these. The last three are fences. */
#define shm_load(pointer) __atomic_load_n(shm_word(pointer), __ATOMIC_RELAXED)
#define shm_acquire(pointer) __atomic_load_n(shm_word(pointer), __ATOMIC_ACQUIRE)
#define shm_store(pointer, value) __atomic_store_n(shm_word(pointer), value, __ATOMIC_RELAXED)
#define shm_release(pointer, value) __atomic_store_n(shm_word(pointer), value, __ATOMIC_RELEASE)
#define shm_swap(pointer, value) __atomic_exchange_n(shm_word(pointer), value, __ATOMIC_SEQ_CST)
#define shm_swap_if(pointer, expected, value)                                                    \
	__atomic_compare_exchange_n(shm_word(pointer), expected, value, false, __ATOMIC_SEQ_CST, \
				    __ATOMIC_SEQ_CST)
#define shm_add(pointer, value) __atomic_add_fetch(shm_word(pointer), value, __ATOMIC_SEQ_CST)
#define shm_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
/* Orders stores for a signal handler, and for whoever finds the thread dead or long stopped. */
#define shm_in_order() __asm__ __volatile__("" ::: "memory")

/* Loops that race with the other side give up after this, since it may be broken or hostile. */
#define SHM_TRIES 1000

/* ---- The header ---- */

enum shm_clock {
	SHM_CLOCK_UNKNOWN,
	SHM_CLOCK_TRUSTED,
	SHM_CLOCK_DISTRUSTED
};

#define SHM_HAS_CLOCK_OFFSET 1u
#define SHM_PROBES 2u	 /* Events stay on for USDT probes. */
#define SHM_KEEPS_ALL 4u /* For the report at exit: no total is thrown away once it is taken. */
#define SHM_BRIDGED                                                                  \
	8u /* `pid` is the process that it writes for, which does not hold its lock. \
	    */

/* Keeps a daemon from taking writes that the client is copying to another file. */
enum shm_hold {
	SHM_HOLD_NONE,
	SHM_HOLD_READING,
	SHM_HOLD_FOLDING, /* A client is adding it to a digest, unless a daemon is first. */
	SHM_HOLD_MOVED
};

#define SHM_SERIES (SHM_INDEXES / 2) /* The indexes of series are below this. */
#define SHM_LEAF 256u		     /* Descriptors' offsets in a leaf of the directory. */
#define SHM_LEAVES (SHM_SERIES / SHM_LEAF)

struct shm_header {
	/* Fixed before the file has its name. */
	char magic[8];
	uint32_t version;
	uint32_t flags;
	shm_u64 id;
	shm_u64 pid_ns;
	shm_u64 start;	    /* CLOCK_MONOTONIC in the client's time namespace, as all times are. */
	shm_i64 start_real; /* CLOCK_REALTIME at that moment. */
	shm_i64 clock_offset; /* That namespace's, if SHM_HAS_CLOCK_OFFSET. */
	shm_u64 boot;	      /* A hash of the boot ID, or 0. */
	int32_t pid;
	uint32_t labels; /* $STATD_LABELS, as n_labels pairs of strings. */
	uint32_t labels_size;
	uint32_t n_labels;
	shm_u64 n_folded;  /* The dead processes that it stands for, if it has a digest. */
	shm_u64 n_crashed; /* Those of them that did not call exit(). */
	uint32_t digest;
	uint8_t reserved_fixed[28];

	/* The client's. */
	shm_u64 end;
	uint32_t used;
	uint32_t app;	/* SHM_APP_MAX + 1 bytes. */
	uint32_t slots; /* A list, newest first, that only grows. */
	uint8_t reserved_client[108];
	shm_u64 drops[32]; /* By enum shm_drop. */

	/* Raised by the client and lowered by the daemon. */
	uint32_t news;		  /* A slot has news, or anything here has changed. */
	uint32_t any_changed;	  /* Some byte of `changed` is set. */
	uint32_t new_blocks;	  /* Of samples, opened since the last drain. */
	uint32_t new_histograms;  /* Bytes of threads' own histograms, made since then. */
	uint32_t histogram_bytes; /* The same, of all slots. */
	uint32_t hold;		  /* enum shm_hold */
	uint8_t reserved_news[104];
	uint8_t changed[SHM_LEAVES]; /* A descriptor of that leaf has. */

	/* The daemon's. */
	shm_u64 stamp;		/* When the readings were true. */
	shm_u64 attended_until; /* Past this, the daemon has gone or stands still. */
	shm_u64 rules_serial;
	shm_u64 committed;     /* The number of the last receipt whose stores are all made. */
	uint32_t acknowledged; /* Counts stores to a descriptor's `acknowledged`. */
	uint32_t clock;	       /* enum shm_clock */
	uint8_t reserved_daemon[856];

	uint32_t directory[SHM_LEAVES]; /* The client's. */
};

/* The totals of dead segments, which a client has added up to save room. A batch follows, of no one
 * thread, with sums, samples, states and lost pauses. Such a segment has no slots. */
struct shm_digest {
	shm_u64 taken;
	uint32_t size;
	uint32_t reserved;
};

/* ---- Series ---- */

#define SHM_GATE_OFF 1u
#define SHM_GATE_TRACED 2u

/* A level or a gauge is never off: it would be wrong when it was switched on again. */
static inline uint8_t shm_gate(enum shm_kind kind, bool enabled, bool traced, bool probes)
{
	if (!enabled && (kind == SHM_LEVEL || kind == SHM_GAUGE))
		return 0;
	if (!enabled || (kind == SHM_EVENT && !traced && !probes))
		return SHM_GATE_OFF;
	return traced ? SHM_GATE_TRACED : 0;
}

/* Two copies, so that a daemon stopped in mid-update blocks nobody. */
#define SHM_READING_WORDS 6
struct shm_readings {
	shm_u64 count;			      /* Of updates. The latest is copies[count & 1]. */
	shm_u64 copies[2][SHM_READING_WORDS]; /* struct shm_reading */
};

/* A descriptor's strings, each with its NUL. Each label's key and value follow. */
enum shm_text {
	SHM_TEXT_NAME,
	SHM_TEXT_UNIT,
	SHM_TEXT_FIRST,	 /* A ratio's numerator, or an event's fields. */
	SHM_TEXT_SECOND, /* A denominator. */
	SHM_TEXT_HELP,
	SHM_TEXTS
};

#define SHM_OPTION_PER_THREAD 1u
#define SHM_OPTION_BASE 2u

/* Its strings follow it. It is used again once its release has been acknowledged. */
struct shm_descriptor {
	uint32_t handle; /* 0 while the rest is being written. */
	uint16_t text_size;
	uint16_t text_room;
	uint8_t n_labels;
	uint8_t kind;
	uint8_t phase_kind;
	uint8_t merge;
	uint8_t wants_reading;
	uint8_t options;    /* They are only ever added. */
	uint8_t gate;	    /* The daemon's, after the client has set the first value. */
	uint8_t is_flagged; /* The header's `changed` has been set for it. */
	/* Each release adds SHM_LIFE_STEP - 1 and each return SHM_LIFE_STEP + 1, in any order. */
	shm_u64 life;
	shm_u64 acknowledged; /* The daemon's: `life`, when it had all writes up to that release. */
	shm_u64 mismatches;
	struct shm_readings readings;
};
#define SHM_LIFE_STEP (UINT64_C(1) << 32)

static inline bool shm_life_is_over(uint64_t life)
{
	return (int32_t)(uint32_t)life <= 0;
}

/* ---- Cells: what one thread has written to one series ---- */

/* The client widens it. The daemon moves it to a second one, `held`, until that is journalled. */
struct shm_range {
	shm_i64 min;
	shm_i64 max;
};
#define SHM_RANGE_EMPTY ((struct shm_range){ INT64_MAX, INT64_MIN })

enum shm_cell_type {
	SHM_CELL_SUM = 1,  /* struct shm_sum, of which the low SHM_SUM_BITS count, and wrap. */
	SHM_CELL_WIDE_SUM, /* struct shm_sum, signed. It never wraps: another cell follows it. */
	SHM_CELL_LOST,	   /* struct shm_sum: trace records of this series that found no room. */
	SHM_CELL_SAMPLER,  /* struct shm_sampler */
	SHM_CELL_EVENT,	   /* Only the key is used. */
	SHM_CELL_STATE,	   /* struct shm_state */
	SHM_CELL_VALUE,	   /* struct shm_value */
};

struct shm_cell {
	/* While it is not 0 the cell is armed, and writes need not call the library. Its value is
	 * the client's affair; the daemon only clears it. */
	shm_u64 key;
	uint32_t series;
	uint32_t type; /* enum shm_cell_type, or 0 while the rest is being written. */
};

/* The bits above these count adds, so that every so many call the library. */
#define SHM_SUM_BITS 52
struct shm_sum {
	struct shm_cell cell;
	shm_u64 written;
	shm_u64 taken;
};

static inline int64_t shm_sum_pending(uint64_t written, uint64_t taken)
{
	return (int64_t)((written - taken) << (64 - SHM_SUM_BITS)) >> (64 - SHM_SUM_BITS);
}

struct shm_sampler {
	struct shm_cell cell;
	struct shm_range range; /* Of its histogram. A sample widens it first, and then counts. */
	/* A phase or a tagged sample below this is no candidate. The daemon lowers it each tick. */
	shm_u64 bar;
	uint32_t worst; /* A struct shm_worst. */
	uint32_t reserved;
	/* Timers that this thread has begun with no place in `open_timers`, less those it has
	 * ended. */
	shm_u64 untracked;
	shm_u64 untracked_taken;
};

/* While the thread is in this state, it has spent now - base in it. Series 0 is "other". */
struct shm_state {
	struct shm_cell cell;
	shm_u64 ns;	 /* In stays that have ended. */
	shm_u64 entries; /* The same. */
	shm_u64 base;
	shm_u64 ns_taken;
	shm_u64 entries_taken;
	shm_u64 reserved;
};

/* A gauge or a level, for the whole process. */
enum shm_number_type {
	SHM_NUMBER_INT,
	SHM_NUMBER_REAL, /* The bits of a double, through shm_ordered(). */
	SHM_NUMBER_NONE
};
struct shm_value {
	struct shm_cell cell;
	struct shm_number {
		shm_i64 value;
		struct shm_range range;
	} numbers[2];
	shm_u64 type; /* enum shm_number_type: which of them holds. */
	shm_u64 type_taken;
	shm_i64 value_taken;
	struct shm_range held[2];
	shm_u64 reserved;
};

/* Turns a double's bits into an integer that sorts as it does, and back. */
static inline int64_t shm_ordered(int64_t bits)
{
	return bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline uint32_t shm_cell_size(enum shm_cell_type type)
{
	return type == SHM_CELL_VALUE	  ? sizeof(struct shm_value)
	       : type == SHM_CELL_STATE	  ? sizeof(struct shm_state)
	       : type == SHM_CELL_SAMPLER ? sizeof(struct shm_sampler)
					  : sizeof(struct shm_sum);
}

/* Cells of one size, aligned to SHM_CHUNK. This head takes the place of the first. */
#define SHM_CHUNK 1024u
struct shm_chunk {
	uint32_t next;
	uint32_t offset; /* Its own. */
	uint32_t cell_size;
	uint32_t awake; /* A cell has been armed or written since the daemon last cleared them. */
	uint32_t cell_type; /* Of its first. Samplers, states and values share a chunk with no
			       other. */
};

/* ---- Histograms: where samples go once their log is full ---- */

/*
 * A bucket is one word. A sample adds the bucket's unit, and twice its distance from the bucket's
 * low bound; a division by the unit parts the two again. Once the word is negative, the client
 * moves its contents to a struct shm_spill, and the word's lowest bit says which copy there holds.
 */
struct shm_octave {
	shm_u64 written[SHM_OCTAVE_BUCKETS];
	/* Other octaves' words. The client's fill whole pages, since a writer waits mostly for the
	 * TLB. */
	shm_u64 others[SHM_PAGE / 8 - SHM_OCTAVE_BUCKETS];
	shm_u64 taken[SHM_OCTAVE_BUCKETS];
};

struct shm_spill {
	struct shm_spilled {
		shm_u64 count;
		shm_u64 widths; /* The sum of the distances, in whole widths of the bucket. */
	} copies[2], taken;
};

/* A bucket is 2 to this power wide. */
static inline uint32_t shm_bucket_shift(uint32_t bucket)
{
	return bucket < SHM_OCTAVE_BUCKETS ? 0 : bucket / SHM_OCTAVE_BUCKETS - 1;
}

/* Below 2^31 the unit is such that a sample simply adds 2^45 and twice its value. */
static inline uint64_t shm_bucket_unit(uint32_t bucket)
{
	uint32_t shift = shm_bucket_shift(bucket);

	return shift <= 24 ? (UINT64_C(1) << 45) + 2 * shm_bucket_low(bucket)
			   : UINT64_C(1) << (shift / 2 + 33);
}

/* Octaves 0 and 1, whose buckets are 1 wide, lie together. */
struct shm_histogram {
	uint32_t next;
	uint32_t series;
	uint32_t cell; /* A struct shm_sampler. */
	uint32_t reserved;
	struct shm_range held;
	struct shm_range ever;	       /* The daemon's, with SHM_KEEPS_ALL. */
	uint32_t octaves[SHM_OCTAVES]; /* Each a struct shm_octave. */
	uint32_t spills[SHM_OCTAVES];  /* Each a struct shm_spill for every bucket of that. */
};

/* ---- Logs: chains of blocks that one thread appends to ---- */

enum shm_log_kind {
	SHM_LOG_SAMPLES,
	SHM_LOG_PAUSES,
	SHM_LOG_TRACES,
	SHM_LOGS
};

/* An event may be 33 KiB. */
static inline uint32_t shm_block_words(enum shm_log_kind kind)
{
	return (kind == SHM_LOG_TRACES ? 16 : 1) * SHM_PAGE / 8;
}

/*
 * A block of samples starts as SHM_NO_SAMPLE in all words but the last, which stays 0. A sample is
 * one word: from the top, the series' index, three bits of its generation, and the value.
 */
#define SHM_NO_SAMPLE UINT64_MAX
#define SHM_SAMPLE_BITS 44
#define SHM_GENERATION_BITS 3

static inline uint32_t shm_word_index(uint64_t word)
{
	return (uint32_t)(word >> (SHM_SAMPLE_BITS + SHM_GENERATION_BITS));
}

/*
 * The other blocks start as zeros, and hold records. A record's first word is stored twice: as
 * SHM_RECORD_UNFINISHED before the rest, and with its type after it. The same bytes begin a struct
 * shm_trace.
 */
union shm_record {
	struct {
		uint32_t series;
		uint16_t type;
		uint16_t words; /* With this one. */
	};
	shm_u64 word;
};
#define SHM_RECORD_UNFINISHED 0xffffu
#define SHM_RECORD_PADDING 0xfffeu /* To the end of the block. */

/* See struct batch_pause. The type is the step. An OPEN or a CANCEL stops before `end`. */
struct shm_pause {
	union shm_record record;
	shm_u64 thread;
	shm_u64 start;
	shm_u64 end;
};

/* Apart from its words, so that their pages can be given back. */
struct shm_block {
	shm_u64 link; /* Its number in the log, times 2^32, plus the next block. */
	uint32_t words;
	uint32_t below; /* In a stack. */
};

struct shm_log {
	struct shm_block first; /* Number 0, which has no words. */
	shm_u64 last;		/* A block's number, times 2^32, plus its offset. */
	shm_u64 taken;		/* The daemon's: see shm_position(). */
	shm_u64 skipped;	/* The same, or 0: an unfinished record that it has read past. */
	/* Stacks of blocks that the daemon has taken. The high half counts changes. */
	shm_u64 spare;
	shm_u64 hollow;	 /* Their pages have been given back. */
	uint32_t backed; /* How many blocks are not hollow. */
	uint32_t reserved;
};

static inline uint64_t shm_position(uint32_t block, uint32_t number, uint32_t word)
{
	return (uint64_t)block << 32 | (number & 0xffff) << 16 | word;
}

static inline void shm_stack_push(shm_u64 *stack, struct shm_block *block, uint32_t offset)
{
	uint64_t top = shm_load(stack);

	for (int i = 0; i < SHM_TRIES; i++) {
		shm_store(&block->below, (uint32_t)top);
		if (shm_swap_if(stack, &top, ((top >> 32) + 1) << 32 | offset))
			return;
	}
}

/* `block` is the one that `top` names. Returns false if the stack has changed since. */
static inline bool shm_stack_pop(shm_u64 *stack, uint64_t top, const struct shm_block *block)
{
	return shm_swap_if(stack, &top, ((top >> 32) + 1) << 32 | shm_load(&block->below));
}

/* ---- The worst samples, and their parts ---- */

/* A phase, or a stay in a state, that has ended. */
struct shm_lap {
	shm_u64 head; /* Stored last: its number from 1, times SHM_LAP_NUMBER; flags; its series. */
	shm_u64 start;
	shm_u64 end;
	shm_u64 tag; /* With no SHM_LAP_TAGGED: when it was recorded, if that was later; else 0. */
};
#define SHM_LAP_TAGGED (UINT64_C(1) << 32)
#define SHM_LAP_STAY (UINT64_C(1) << 33)
#define SHM_LAP_NUMBER (UINT64_C(1) << 34)

/* Each new lap overwrites the oldest. A slot has a ring for each of three lengths of lap, so that
 * short ones do not push out long ones. */
#define SHM_RINGS 3u
#define SHM_RING_LAPS 256u
struct shm_ring {
	shm_u64 count;
	shm_u64 last_tagged; /* When the last lap with a tag ended. */
	uint32_t laps;
	uint32_t reserved;
};

static inline uint32_t shm_ring_for(uint64_t ns)
{
	return ns < 1u << 15 ? 0 : ns < 1u << 20 ? 1 : 2;
}

/* Copies of the laps in candidates: a ring that overwrites only what the daemon has seen. */
#define SHM_SAVED_LAPS 1024u
struct shm_saved {
	shm_u64 count;
	shm_u64 seen;
	uint32_t laps;
	uint32_t reserved;
};

#define SHM_CANDIDATE_TAGGED 1u
#define SHM_CANDIDATE_PAST 2u	     /* It was timed elsewhere. */
#define SHM_CANDIDATE_SAVED 4u	     /* Its thread's parts are `n_saved` from `first_saved`. */
#define SHM_CANDIDATE_LACKS_PARTS 8u /* Those are not all. */

/* Describes a sample that was its thread's largest so far. It is written first, and never counts.
 */
struct shm_candidate {
	shm_u64 value;
	shm_u64 end;
	shm_u64 tag;
	shm_u64 since; /* When the thread had entered `state`, or 0 if it uses no states. */
	shm_u64 first_saved;
	uint32_t state;
	uint16_t n_saved;
	uint16_t flags;
	shm_u64 stamp; /* Stored last. A candidate that it does not fit is half written. */
	shm_u64 seen;  /* The daemon's: the last stamp that it has read, */
	shm_u64 taken; /* and that it has journalled. */
};

struct shm_worst {
	struct shm_candidate candidates[2]; /* Written in turn. */
	shm_u64 turn;
	shm_u64 threshold; /* The daemon's. Below it, parts are saved only while there is much room.
			    */
};

static inline uint64_t shm_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* Never 0. Its low half is the turn. */
static inline uint64_t shm_candidate_stamp(const struct shm_candidate *c, uint32_t series,
					   uint32_t turn)
{
	uint64_t hash = shm_mix(shm_mix(shm_mix(series, c->value), c->end), c->tag);

	hash = shm_mix(shm_mix(hash, c->since), c->first_saved);
	hash = shm_mix(hash, (uint64_t)c->state << 32 | (uint32_t)c->n_saved << 16 | c->flags);
	return (hash | 1) << 32 | turn;
}

/* ---- Open timers ---- */

#define SHM_OPEN_TIMERS 64u
#define SHM_TIMER_SHIFT 14

/* As a sample's word, with its start for the value. `id` ends as such a word begins. */
static inline uint64_t shm_timer_word(uint64_t id, uint64_t start)
{
	return id << SHM_SAMPLE_BITS |
	       (start >> SHM_TIMER_SHIFT) % (UINT64_C(1) << SHM_SAMPLE_BITS);
}

/* ---- Slots ---- */

/*
 *     FREE ─▶ LIVE ─▶ ENDED ─▶ CLOSED ─▶ SPENT ─▶ FREE
 *              ▲        │
 *              └ JOINING ┘
 *
 * The client makes the first two steps and the daemon the rest. A thread may join an ended slot:
 * its own, or one that the daemon has never SEEN. With SHM_KEEPS_ALL, a slot stays SPENT until
 * joined.
 */
enum shm_stage {
	SHM_SLOT_FREE,
	SHM_SLOT_LIVE,
	SHM_SLOT_ENDED,
	SHM_SLOT_JOINING,
	SHM_SLOT_CLOSED,
	SHM_SLOT_SPENT
};
#define SHM_SLOT_STAGE 7u
#define SHM_SLOT_SEEN 8u
#define SHM_SLOT_PREPARED 16u /* Its pages stay. */
#define SHM_SLOT_SHARED                                                          \
	32u /* Histograms that all threads add to. The daemon ends it when idle. \
	     */

#define SHM_THREAD_FORMER 1u
#define SHM_THREAD_SCHEDSTAT 2u
#define SHM_THREAD_BRIDGED 4u /* It is in no state, and its name is given. */

/* See struct batch_thread. */
struct shm_thread {
	shm_u64 serial;
	shm_u64 start;
	shm_u64 end;
	shm_u64 cpu_ns;
	shm_u64 wait_ns;
	shm_u64 tags; /* The type's handle times 2^32, plus the group's. */
	int32_t id;
	int32_t tid;
	uint32_t flags;
	uint32_t reserved;
	char name[16];
};

/*
 * All of a slot's memory lies in its extents. The slot and its chunks have the first half of them,
 * and logs and histograms the second, so that those cannot take the room of a counter.
 */
#define SHM_EXTENTS 128u
#define SHM_BULK_EXTENTS (SHM_EXTENTS / 2)

static inline uint32_t shm_extent_size(uint32_t number)
{
	return SHM_PAGE << (number % SHM_BULK_EXTENTS < 8 ? number % SHM_BULK_EXTENTS : 8);
}

/* The pages of the others are given back when the slot is freed. */
static inline bool shm_extent_is_kept(uint32_t number)
{
	return number % SHM_BULK_EXTENTS == 0;
}

struct shm_slot {
	uint32_t state; /* enum shm_stage, and those flags. */
	uint32_t next;
	uint32_t extents[SHM_EXTENTS];
	shm_u64 dropped; /* Writes with no room, beyond those that the header counts. */

	/* The rest starts afresh when a free slot is used again. */
	uint32_t news;	  /* As the header's: a chunk is awake, or anything here has changed. */
	uint32_t sharing; /* Writes of its thread that may be in a shared slot now. */
	uint32_t chunks;  /* Two lists, newest first. */
	uint32_t histograms;
	uint32_t histogram_bytes;
	uint32_t reserved;
	struct shm_thread thread;
	shm_u64 changes; /* To `thread`. */
	shm_u64 changes_taken;
	shm_u64 merged; /* Threads that had it before this one. */
	shm_u64 merged_taken;
	shm_u64 merged_start;
	/* The thread's state times 2^32, plus the low half of its entries, this stay included. */
	shm_u64 stay;
	shm_u64 stay_taken;
	shm_u64 pauses_lost;
	shm_u64 pauses_lost_taken;
	struct shm_range pauses_missed; /* The time in which pauses were lost, or not timed. */
	struct shm_range pauses_missed_held;
	shm_u64 traces_lost; /* With no room for a SHM_CELL_LOST either. */
	shm_u64 traces_lost_taken;
	struct shm_log logs[SHM_LOGS];
	struct shm_ring rings[SHM_RINGS];
	struct shm_saved saved;
	shm_u64 laps_lost;		      /* A lap that ended until then may be in no ring. */
	shm_u64 open_timers_taken;	      /* A hash of those. */
	shm_u64 open_timers[SHM_OPEN_TIMERS]; /* 0 is free. The thread that ends one clears it. */
};

#define SHM_PIN(condition) static_assert(condition, "the layout is ABI")
SHM_PIN(sizeof(struct shm_header) == SHM_PAGE && offsetof(struct shm_header, end) == 128);
SHM_PIN(offsetof(struct shm_header, news) == 512 && offsetof(struct shm_header, stamp) == 1152);
SHM_PIN(sizeof(struct shm_descriptor) == 144 && sizeof(struct shm_slot) == 1568);
SHM_PIN(sizeof(struct shm_sum) == 32 && sizeof(struct shm_sampler) == 64);
SHM_PIN(sizeof(struct shm_lap) == 32 && sizeof(struct shm_worst) == 160);
SHM_PIN(sizeof(struct shm_state) == 64 && sizeof(struct shm_value) == 128);
SHM_PIN(sizeof(struct shm_histogram) == 512 && sizeof(struct shm_spill) == 48);
SHM_PIN(sizeof(struct shm_log) == 64 && sizeof(struct shm_pause) == 32);
static_assert(__GCC_ATOMIC_LLONG_LOCK_FREE >= 1, "processes can share only lock-free atomics");
