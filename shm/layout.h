/*
 * shm/layout.h: the segment, one file for each client process. All of it is ABI.
 *
 *     header (4 KiB) | gates (a byte for each index) | heap: descriptors, slots, buffers, text
 *
 * The file is sparse and has its full size from the start, so that it can be mapped further with no
 * descriptor. Only the first `used` bytes matter. Fields have fixed widths and natural alignment,
 * places are offsets from the start of the file (0 is none), and all zero means unused. A later
 * version may give meaning to what is `reserved`; if it changes more, it raises SHM_VERSION.
 *
 * A thread holds a slot, and a slot has two banks. A bank lists what was written in one epoch:
 *
 *     writer                                    daemon
 *     slot.busy = nonzero                       header.epoch = next
 *     e = header.epoch                          membarrier()
 *     if its bank is not of epoch e,            for each bank of an earlier epoch:
 *         open the clean one: tag = e               if slot.busy is 0, or the other bank is later:
 *     plain stores into that bank                       tag |= TAKING; copy; commit; tag = 0
 *     slot.busy = 0 (release)
 *
 * If neither bank is clean, the writer moves the later one to epoch e, by a compare-and-swap that
 * races with the daemon's TAKING. docs/architecture.md has the argument, and tests/client/banks.pml
 * the model.
 */
#pragma once

#include "base/wide.h"
#include "proto/bucket.h"
#include "proto/kind.h"

#include <assert.h>
#include <stddef.h>

#define SHM_MAGIC "statdseg"
#define SHM_VERSION 1u

#define SHM_LINE 128u
#define SHM_GATES 4096u	      /* Where the gates are. */
#define SHM_HEAP (320u << 10) /* Where the heap is: a multiple of every page size. */
#define SHM_SIZE_MAX (1u << 31)

/* Aligned to 8 on i386 too. */
typedef uint64_t shm_u64 __attribute__((aligned(8)));
typedef int64_t shm_i64 __attribute__((aligned(8)));
typedef double shm_f64 __attribute__((aligned(8)));

/* On i386 a plain uint64_t may straddle two cache lines, where it tears or locks the whole bus. */
#define shm_word(pointer)                                                                         \
	__builtin_choose_expr(_Alignof(__typeof__(*(pointer))) >= sizeof(__typeof__(*(pointer))), \
			      pointer, (void)0)

/* Words that two threads use at once are reached only through these. */
#define shm_load(pointer) __atomic_load_n(shm_word(pointer), __ATOMIC_RELAXED)
#define shm_acquire(pointer) __atomic_load_n(shm_word(pointer), __ATOMIC_ACQUIRE)
#define shm_store(pointer, value) __atomic_store_n(shm_word(pointer), value, __ATOMIC_RELAXED)
#define shm_release(pointer, value) __atomic_store_n(shm_word(pointer), value, __ATOMIC_RELEASE)
#define shm_swap_if(pointer, expected, value)                                                    \
	__atomic_compare_exchange_n(shm_word(pointer), expected, value, false, __ATOMIC_ACQ_REL, \
				    __ATOMIC_ACQUIRE)
#define shm_add(pointer, value) __atomic_add_fetch(shm_word(pointer), value, __ATOMIC_ACQ_REL)
/* Orders stores for a signal handler, and for whoever finds the thread dead or long stopped. */
#define shm_in_order() __asm__ __volatile__("" ::: "memory")

/*
 * The epoch word. An epoch is 28 bits, never 0, and lies in bits 32 to 59. The low 32 bits are the
 * salt of the writers' keys, which counts the flips and the daemon's changes to gates.
 */
#define SHM_SALT_MASK UINT64_C(0xffffffff)
#define SHM_EPOCH_ONE (UINT64_C(1) << 32)
#define SHM_EPOCH_MASK (UINT64_C(0xfffffff) << 32)

static inline bool shm_epoch_before(uint64_t a, uint64_t b)
{
	return (int64_t)(((a & SHM_EPOCH_MASK) - (b & SHM_EPOCH_MASK)) << 4) < 0;
}

#define SHM_GATE_OFF 1u	     /* The daemon's, after the client has set the first value. */
#define SHM_GATE_TRACED 2u   /* The same. */
#define SHM_GATE_RELEASED 4u /* The client's. */

/* A level is never off: it is the sum of all its changes, and would be wrong ever after. */
static inline uint8_t shm_gate(enum shm_kind kind, bool enabled, bool traced, bool probes)
{
	if (!enabled && kind == SHM_LEVEL)
		return 0;
	if (!enabled || (kind == SHM_EVENT && !traced && !probes))
		return SHM_GATE_OFF;
	return traced ? SHM_GATE_TRACED : 0;
}

/* Returns whether it changed. */
static inline bool shm_gate_switch(uint8_t *gate, uint8_t value)
{
	uint8_t old = shm_load(gate);

	/* Bounded, since the other side may be hostile. */
	for (int i = 0; i < 1000 && !shm_swap_if(gate, &old, (old & SHM_GATE_RELEASED) | value);
	     i++)
		;
	return (old & ~SHM_GATE_RELEASED) != value;
}

enum shm_clock {
	SHM_CLOCK_UNKNOWN,
	SHM_CLOCK_TRUSTED,
	SHM_CLOCK_DISTRUSTED
};

#define SHM_HAS_CLOCK_OFFSET 1u
#define SHM_PROBES 2u /* Events stay on for USDT probes. */

#define SHM_CHANGED_BITS 8 /* A byte of `changed` stands for 2^8 indexes. */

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
	uint8_t reserved_fixed[48];

	/* The client's. */
	shm_u64 end;
	uint32_t used;
	uint32_t app;	      /* SHM_APP_MAX + 1 bytes. */
	uint32_t slots;	      /* A list, newest first, that only grows. */
	uint32_t descriptors; /* The same. */
	uint8_t reserved_client[104];
	shm_u64 drops[32]; /* By enum shm_drop. */

	/* Set by the client and cleared by the daemon. */
	uint32_t news;	      /* A bank was opened, or anything above or below has changed. */
	uint32_t any_changed; /* Some byte of `changed` is set. */
	uint8_t reserved_news[120];
	uint8_t changed[SHM_INDEXES >> SHM_CHANGED_BITS];

	/* The daemon's. */
	shm_u64 stamp; /* When the readings were true. */
	shm_u64 rules_serial;
	uint32_t acknowledged; /* Counts stores to a descriptor's `acknowledged`. */
	uint8_t reserved_daemon[2284];

	/* The daemon's too, and read by every write. */
	shm_u64 epoch;	/* With the salt. */
	uint32_t fence; /* There is no membarrier(): writers must fence. */
	uint32_t clock; /* enum shm_clock */
	uint8_t reserved_hot[112];
};

struct shm_gauge {
	shm_u64 type; /* 0 until set, then which of the two holds. Stored after the value. */
	shm_i64 integer;
	shm_f64 real;
};
#define SHM_GAUGE_INT 1u
#define SHM_GAUGE_REAL 3u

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

/* A descriptor keeps its index, and is used again once its release has been acknowledged. */
struct shm_descriptor {
	uint32_t next;
	uint32_t index;
	uint32_t handle; /* 0 while the rest is being written. */
	uint8_t kind;
	uint8_t phase_kind;
	uint8_t merge;
	uint8_t wants_reading;
	uint32_t text; /* See enum shm_text. */
	uint32_t text_size;
	uint32_t n_labels;
	uint32_t reserved;
	/* Each release adds SHM_LIFE_STEP - 1 and each return SHM_LIFE_STEP + 1, in any order. */
	shm_u64 life;
	shm_u64 acknowledged; /* The daemon's: `life`, when it had all writes up to that release. */
	shm_u64 mismatches;
	shm_u64 reserved_wide;
	union {
		struct shm_gauge gauge;
		struct shm_readings readings;
		uint8_t body[128];
	};
};
#define SHM_LIFE_STEP (UINT64_C(1) << 32)

static inline bool shm_life_is_over(uint64_t life)
{
	return (int32_t)(uint32_t)life <= 0;
}

/* Records, back to back. A record counts from the store to `used` that covers it. */
struct shm_buffer {
	uint32_t used;
	uint32_t next; /* In a log. */
	shm_u64 data[];
};

/* Records that are only appended: struct shm_pause, or struct shm_trace. */
struct shm_log {
	uint32_t first;
	uint32_t buffers; /* How many of the chain are in use. */
	shm_u64 lost;
	shm_u64 lost_start; /* If lost_end is not 0, what is missing lies between these. */
	shm_u64 lost_end;
};

#define SHM_TAG_TAKING 1u  /* The daemon is copying it. */
#define SHM_TAG_PEEKED 2u  /* The daemon has a part of it, so its cells must keep their order. */
#define SHM_TAG_MOVING 4u  /* The writer is putting its cells in another order. */
#define SHM_TAG_CARRIED 8u /* It was moved to its epoch, and has writes of earlier ones. */

struct shm_bank {
	shm_u64 tag;	/* 0 if clean; else an epoch and those flags. */
	uint32_t cells; /* A buffer of cells, which a larger copy may replace. */
	uint32_t reserved;
	struct shm_log pauses;
	struct shm_log traces;
	shm_u64 reserved_wide[2];
};

struct shm_slot {
	shm_u64 busy;
	uint32_t next;
	uint8_t reserved[52];
	struct shm_bank banks[2];
};

enum shm_cell_type {
	SHM_CELL_THREAD = 1, /* The cells up to the next of these are this thread's. */
	SHM_CELL_SUM,
	SHM_CELL_WIDE_SUM,
	SHM_CELL_GAUGE, /* Only a head: the value is in the descriptor. */
	SHM_CELL_VALUES,
	SHM_CELL_RUN,
	SHM_CELL_STATE,
	SHM_CELL_LOST, /* A struct shm_sum: trace records of this series that found no room. */
	SHM_CELL_TYPES
};

struct shm_cell {
	uint32_t series;
	uint16_t type;
	uint16_t words; /* Size in 8-byte words, with this head. */
} __attribute__((aligned(8)));

#define SHM_THREAD_ELSEWHERE 1u /* It has cells in another bank too. */
#define SHM_THREAD_SCHEDSTAT 2u

/* See struct batch_thread. */
struct shm_thread {
	struct shm_cell cell;
	shm_u64 serial;
	shm_u64 start;
	shm_u64 end;
	shm_u64 since;
	shm_u64 cpu_ns;
	shm_u64 wait_ns;
	uint32_t state;
	uint32_t type;
	uint32_t group;
	int32_t id;
	int32_t tid;
	uint32_t threads;
	uint32_t flags;
	uint32_t reserved;
	char name[16];
};

/* What did not fit in one word. It changes by one store, to `count`, after the new sum is ready. */
struct shm_spill {
	shm_u64 count;
	struct {
		shm_u64 lo;
		shm_i64 hi;
	} sums[2]; /* The one in force is sums[count & 1]. */
};

static inline struct wide shm_spilled(const struct shm_spill *spill)
{
	return (struct wide){ spill->sums[spill->count & 1].lo, spill->sums[spill->count & 1].hi };
}

struct shm_sum {
	struct shm_cell cell;
	shm_u64 key;   /* The writer's own. */
	shm_i64 value; /* Unsigned, but for a level. */
};

static inline struct wide shm_summed(const struct shm_sum *sum, bool is_level)
{
	return is_level ? wide_of(sum->value) : wide_of_unsigned((uint64_t)sum->value);
}

struct shm_wide_sum {
	struct shm_sum sum;
	struct shm_spill spill;
};

/* Samples as they came. Each counts from the store to `count`, which is at least 1. */
#define SHM_VALUES 14u
struct shm_values {
	struct shm_cell cell;
	shm_u64 count;
	shm_u64 values[SHM_VALUES];
};

/*
 * Samples, at least one, as a stretch of the histogram. A thread may have several for one series.
 *
 * A sample is stored in this order: `pending`; `word` or `spill`; min and max; its bucket. The
 * count is the sum of the buckets. If the parity of word + spill.count disagrees with it, the
 * writer was cut short, and `pending` is the sample to finish.
 */
struct shm_run {
	struct shm_cell cell;
	shm_u64 first; /* The bucket that buckets[0] stands for. */
	struct shm_spill spill;
	shm_u64 word; /* Twice the sum plus the count, of the samples that did not spill. */
	shm_u64 pending;
	shm_u64 min;
	shm_u64 max;
	shm_u64 buckets[]; /* To the end of the cell. */
};

struct shm_state {
	struct shm_cell cell;
	shm_u64 ns;
	shm_u64 entries;
};

/* See struct batch_pause. An OPEN may become WHOLE in place, while its bank is the writer's. */
struct shm_pause {
	uint32_t series;
	uint32_t step; /* enum batch_pause_step */
	shm_u64 thread;
	shm_u64 start;
	shm_u64 end;
};

/* The size of a cell of this type, less a run's buckets; or 0 if there is no such type. */
static inline uint32_t shm_cell_size(uint32_t type)
{
	static const uint16_t sizes[SHM_CELL_TYPES] = {
		[SHM_CELL_THREAD] = sizeof(struct shm_thread),
		[SHM_CELL_SUM] = sizeof(struct shm_sum),
		[SHM_CELL_WIDE_SUM] = sizeof(struct shm_wide_sum),
		[SHM_CELL_GAUGE] = sizeof(struct shm_cell),
		[SHM_CELL_VALUES] = sizeof(struct shm_values),
		[SHM_CELL_RUN] = sizeof(struct shm_run),
		[SHM_CELL_STATE] = sizeof(struct shm_state),
		[SHM_CELL_LOST] = sizeof(struct shm_sum),
	};

	return type < SHM_CELL_TYPES ? sizes[type] : 0;
}

/* Whether a cell with this head has a size that suits its type, and fits in `room` bytes. */
static inline bool shm_cell_is_sound(struct shm_cell head, size_t room)
{
	uint32_t size = 8u * head.words, least = shm_cell_size(head.type);

	return least && size <= room && (head.type == SHM_CELL_RUN ? size > least : size == least);
}

static inline uint32_t shm_run_buckets(struct shm_cell head)
{
	return head.words - (uint32_t)sizeof(struct shm_run) / 8;
}

/* Finishes a sample that is half stored. Returns the count, or 0 if the run makes no sense. */
static inline uint64_t shm_run_settle(struct shm_run *run, uint32_t buckets)
{
	uint64_t count = 0, value = run->pending, at = shm_bucket(value & INT64_MAX) - run->first;

	for (uint32_t i = 0; i < buckets; i++)
		if (__builtin_add_overflow(count, run->buckets[i], &count))
			return 0;
	if (count >= INT64_MAX)
		return 0;
	if (!((run->word + run->spill.count - count) & 1))
		return count;
	if (at >= buckets || value > INT64_MAX)
		return 0;
	run->min = value < run->min ? value : run->min;
	run->max = value > run->max ? value : run->max;
	shm_in_order();
	run->buckets[at]++;
	return count + 1;
}

/* The sum of a settled run's `count` samples. */
static inline struct wide shm_run_sum(const struct shm_run *run, uint64_t count)
{
	uint64_t narrow = (run->word - (count - run->spill.count)) / 2;

	return wide_add(wide_of_unsigned(narrow), shm_spilled(&run->spill));
}

#define SHM_PIN(condition) static_assert(condition, "the layout is ABI")
SHM_PIN(sizeof(struct shm_header) == SHM_GATES && SHM_GATES + SHM_INDEXES <= SHM_HEAP);
SHM_PIN(offsetof(struct shm_header, end) == 128 && offsetof(struct shm_header, news) == 512);
SHM_PIN(offsetof(struct shm_header, stamp) == 1664);
SHM_PIN(offsetof(struct shm_header, epoch) == SHM_GATES - SHM_LINE);
SHM_PIN(sizeof(struct shm_descriptor) == 192 && offsetof(struct shm_descriptor, body) == 64);
SHM_PIN(sizeof(struct shm_slot) == 256 && sizeof(struct shm_bank) == 96);
SHM_PIN(sizeof(struct shm_buffer) == 8 && sizeof(struct shm_pause) == 32);
SHM_PIN(sizeof(struct shm_thread) == 104 && sizeof(struct shm_state) == 24);
SHM_PIN(sizeof(struct shm_sum) == 24 && sizeof(struct shm_wide_sum) == 64);
SHM_PIN(sizeof(struct shm_values) == 128 && sizeof(struct shm_run) == 88);
static_assert(__GCC_ATOMIC_LLONG_LOCK_FREE >= 1, "processes can share only lock-free atomics");
