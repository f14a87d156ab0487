/*
 * shm/batch.h: what one slot has gained since it was last read, checked and decoded.
 *
 * A batch is `size` flat bytes with no pointers, aligned to 8, so it can be copied into a journal
 * and applied again from there. Items follow the head. Those after a BATCH_THREAD belong to that
 * thread, and the first item is always one. A series may be named more than once, and its items add
 * up. A harvest is not one instant: two series may have been read some microseconds apart.
 *
 * Every `series` is a handle that the reader has announced, with the kind that fits the item. Times
 * are CLOCK_MONOTONIC ns of the reader's own time namespace. They are the client's claims: ordered
 * within an item, but not otherwise checked.
 */
#pragma once

#include "base/wide.h"
#include "proto/bucket.h"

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
	BATCH_LEVEL,
	BATCH_WORST,
	BATCH_OPEN,
	BATCH_UNTRACKED, /* A struct batch_add: see struct batch_open. */
};

#define BATCH_NO_STATE UINT32_MAX

struct batch {
	uint32_t size; /* With this head. */
	uint32_t unused;
};

struct batch_item {
	uint32_t series; /* 0 for BATCH_THREAD and BATCH_PAUSES_LOST. */
	uint16_t type;	 /* enum batch_type */
	uint16_t words;	 /* Size in 8-byte words, with this head. */
};

/*
 * A thread keeps its serial for life, even if its type or group changes.
 *
 * Serial 0 is no one thread. With `threads` above 0, it stands for that many of one type and group,
 * which began and ended with no daemon to tell them apart. With none, it has what a thread wrote
 * after its end, samples that went to the process's shared histograms, or gauges and levels.
 */
struct batch_thread {
	struct batch_item item;
	uint64_t serial; /* Unique in the segment. */
	uint64_t start;	 /* Its first call. */
	uint64_t end;	 /* 0 while it lives, and if it ended with its process. */
	uint64_t since;	 /* When it entered `state`. Of several items, the latest holds. */
	uint64_t cpu_ns; /* If has_schedstat: as it ended, or called exit(). */
	uint64_t wait_ns;
	uint32_t state; /* 0 is "other". A bridged thread has BATCH_NO_STATE. */
	uint32_t type;	/* SHM_TAG handles, or 0. */
	uint32_t group;
	int32_t id;  /* Meaningful if type is set. */
	int32_t tid; /* In the client's PID namespace. */
	uint32_t threads;
	uint32_t has_schedstat;
	/* The items are from a type or group that the thread has left since. `state` and `end` say
	 * nothing. This may come before or after the item that names its new type. */
	uint32_t is_former;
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

struct batch_number {
	uint64_t is_int;
	union {
		double real;
		int64_t integer;
	};
};

/*
 * BATCH_GAUGE and BATCH_LEVEL: the process's value as it was read, and the extremes of all that it
 * was given since the last such item, `value` among them. The value that it had before is not. A
 * real may be NaN or infinite; min and max leave those out, and are NaN if nothing else was set.
 * The same item may come twice, after a restart.
 *
 * A level starts at 0 for each handle. Its changes come as BATCH_ADD too, by thread, but their sum
 * is right only at rest. A level that is `per_thread` has nothing but those.
 */
struct batch_value {
	struct batch_item item;
	struct batch_number value, min, max;
};

struct batch_samples {
	struct batch_item item;
	uint64_t count; /* At least 1, and the sum of the buckets' counts. */
	uint64_t min;
	uint64_t max;
	struct wide sum;
	uint32_t n_buckets;
	uint32_t is_outdone; /* It has a BATCH_WORST, and a larger `max` in another item of this
				batch. */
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
 *
 * ABANDONED ends an OPEN whose STATD_SCOPE was left by longjmp(): it stopped at some unknown time
 * before `end`. If the library was mistaken, its CLOSE still follows.
 */
enum batch_pause_step {
	BATCH_PAUSE_WHOLE,
	BATCH_PAUSE_OPEN,
	BATCH_PAUSE_CLOSE,
	BATCH_PAUSE_CANCEL,
	BATCH_PAUSE_ABANDONED
};

struct batch_pause {
	struct batch_item item;
	uint64_t step;	 /* enum batch_pause_step */
	uint64_t thread; /* Serial of the one that began it, whatever BATCH_THREAD says. */
	uint64_t start;
	uint64_t end; /* For WHOLE, CLOSE and ABANDONED. */
};

/* Pauses that found no room, and (not counted) those of a thread with its timers disabled. They
 * lay within [start, end]. */
struct batch_pauses_lost {
	struct batch_item item;
	uint64_t count;
	uint64_t start;
	uint64_t end;
};

/* A phase inside a worst sample, or a stay in a state (0 is "other") that overlaps it. */
struct batch_part {
	uint32_t series;
	uint32_t unused;
	uint64_t thread; /* The serial of the one that ended it. */
	uint64_t start;
	uint64_t end;
};
#define BATCH_PARTS_MOST 256

/*
 * A sample of a phase, or with a tag, that was the thread's largest since the last drain. It comes
 * before the BATCH_SAMPLES that counts it: in the same batch, or rarely in an earlier one. A
 * BATCH_SAMPLES whose `max` no such item has given is of a sample with no tag, and no better time
 * than its tick, unless it `is_outdone`.
 */
struct batch_worst {
	struct batch_item item;
	uint64_t value;
	uint64_t end;
	uint64_t tag;
	uint32_t has_tag;
	uint32_t is_complete; /* No record that ended inside a phase is missing from its parts. */
	uint64_t n_parts;
	struct batch_part parts[]; /* By start. The longest, if there are too many. */
};

/*
 * All the timers that this thread has begun and nobody has ended, as far as it tracks them. It
 * replaces the thread's last such item, and may be empty; `series` is 0. A thread that ends has
 * none.
 *
 * Timers beyond those have no known age. Each BATCH_UNTRACKED changes their number, and one that is
 * begun by one thread may be taken off by another, so only the process's sum has meaning.
 */
struct batch_open {
	struct batch_item item;
	uint64_t n_phases;
	struct batch_open_phase {
		uint32_t series;
		uint32_t count;
		uint64_t oldest; /* Its start, up to 16 microseconds early. */
	} phases[];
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
