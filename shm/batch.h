/*
 * shm/batch.h: one harvested bank, checked and decoded: the writes of one slot over one epoch.
 *
 * A batch is `size` flat bytes with no pointers, aligned to 8, so it can be copied into a journal
 * and applied again from there. Items follow the head. Those after a BATCH_THREAD belong to that
 * thread, and the first item is always one. A slot passes from thread to thread, and a thread that
 * writes from signal handlers has several, so one thread may be in several batches of a harvest.
 * A series may be named more than once, and its items add up.
 *
 * Every `series` is a handle that shm_reader_names() has announced, with the kind that fits the
 * item. Times are CLOCK_MONOTONIC ns of the reader's own time namespace. They are the client's
 * claims: ordered within an item, but not otherwise checked.
 */
#pragma once

#include "base/wide.h"

#include <stddef.h>

enum batch_type {
	BATCH_THREAD = 1,
	BATCH_ADD,	/* Counter or level. */
	BATCH_ADD_WIDE, /* The same, past 64 bits. */
	BATCH_GAUGE,
	BATCH_SAMPLES, /* Sampler or phase. */
	BATCH_STATE,
	BATCH_PAUSE,
	BATCH_PAUSES_LOST,
};

/* The slot was held in mid-write for long, so this is what it had so far. The rest follows in a
 * batch of its own, which does not repeat these writes. */
#define BATCH_PARTIAL 1u

struct batch {
	uint32_t size; /* With this head. */
	uint32_t flags;
	uint32_t slot; /* With epoch, names the bank within its segment. */
	uint32_t epoch;
};

struct batch_item {
	uint32_t series; /* 0 for BATCH_THREAD and BATCH_PAUSES_LOST. */
	uint16_t type;	 /* enum batch_type */
	uint16_t words;	 /* Size in 8-byte words, with this head. */
};

/*
 * A thread that changes its type or group ends, and goes on under a new serial.
 *
 * With no daemon to take them, threads that began and ended in one bank are in time added up by
 * type and group. Such an item has serial 0 and tid 0, and `threads` says how many it stands for.
 * What a thread writes after it has ended also comes with serial 0, for no threads.
 */
struct batch_thread {
	struct batch_item item;
	uint64_t serial; /* Unique in the segment. */
	uint64_t start;	 /* Its first call. */
	uint64_t end;	 /* 0 while it lives, and if it ended with its process. */
	uint64_t since;	 /* When it entered `state`. Of several items, the latest holds. */
	uint64_t cpu_ns; /* If has_schedstat: as it ended, or called exit(). */
	uint64_t wait_ns;
	uint32_t state; /* 0 is "other". */
	uint32_t type;	/* SHM_TAG handles, or 0. */
	uint32_t group;
	int32_t id;  /* Meaningful if type is set. */
	int32_t tid; /* In the client's PID namespace. */
	uint32_t threads;
	uint32_t has_schedstat;
	uint32_t unused;
	char name[64]; /* Valid UTF-8, NUL-terminated. */
};

struct batch_add {
	struct batch_item item;
	int64_t value; /* Not negative for a counter. */
};

struct batch_add_wide {
	struct batch_item item;
	struct wide value;
};

/* The process's value as the batch was read, whichever thread wrote it. */
struct batch_gauge {
	struct batch_item item;
	uint64_t is_int;
	union {
		double real; /* May be NaN or infinite. */
		int64_t integer;
	};
};

struct batch_bucket {
	uint64_t bucket; /* See proto/bucket.h. */
	uint64_t count;
};

struct batch_samples {
	struct batch_item item;
	uint64_t count; /* At least 1, and the sum of the buckets' counts. */
	uint64_t min;
	uint64_t max;
	struct wide sum;
	uint64_t n_buckets;
	struct batch_bucket buckets[]; /* Ascending, none empty. */
};

/* series 0 is "other". ns covers stays that have ended, each in full, even if it began many epochs
 * ago; a thread's last stay is included when its item has `end`. */
struct batch_state {
	struct batch_item item;
	uint64_t ns;
	uint64_t entries;
};

/*
 * A SHM_PAUSE or SHM_STALL phase. One that spans a harvest comes as OPEN, then CLOSE or CANCEL with
 * the same series, start and thread. Those may be in different slots, so either may be read first.
 * Its duration comes in a BATCH_SAMPLES too.
 */
enum batch_pause_step {
	BATCH_PAUSE_WHOLE,
	BATCH_PAUSE_OPEN,
	BATCH_PAUSE_CLOSE,
	BATCH_PAUSE_CANCEL
};

struct batch_pause {
	struct batch_item item;
	uint64_t step;	 /* enum batch_pause_step */
	uint64_t thread; /* Serial of the one that began it, whatever BATCH_THREAD says. */
	uint64_t start;
	uint64_t end; /* For WHOLE and CLOSE. */
};

/* Pauses that found no room, and (not counted) those of a thread with its timers disabled. They
 * lay within [start, end]. */
struct batch_pauses_lost {
	struct batch_item item;
	uint64_t count;
	uint64_t start;
	uint64_t end;
};

/* The item after `item`, or the first if that is NULL. NULL at the end. */
static inline const struct batch_item *batch_next(const struct batch *batch,
						  const struct batch_item *item)
{
	const char *next =
		item ? (const char *)item + (size_t)item->words * 8 : (const char *)(batch + 1);

	return next < (const char *)batch + batch->size ? (const struct batch_item *)next : NULL;
}

/* Whether `size` bytes read back from a file hold a batch whose items have the sizes and ranges
 * promised above. It cannot know whether the handles are announced. */
bool batch_is_sound(const struct batch *batch, size_t size);
