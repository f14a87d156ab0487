/* tests/client/observer.h: the daemon's side of a segment, stepped by a test. Exits on failure. */
#pragma once

#include "shm/reader.h"

#define OBSERVER_SERIES (1u << 17)

struct seen {
	char name[64];
	uint32_t handle;
	bool is_base;
	struct wide sum; /* Also a gauge's bits, and a state's ns. */
	uint64_t count;	 /* Samples, or a state's entries. */
	uint64_t min;	 /* Also a gauge's or a level's bits. */
	uint64_t max;
	uint64_t shape;	 /* The sum of observer_weight() of the samples' buckets. */
	uint64_t pauses; /* Whole or closed. */
	int64_t open;
	uint64_t abandoned;
	int64_t level; /* For the whole process. */
	uint64_t traced;
	uint64_t lost;
	struct batch_worst *worst; /* The largest. */
	uint64_t undescribed;	   /* Items of samples whose max is larger than that. */
	/* Open timers. The first two are of the last thread that had any. */
	uint64_t tracked;
	uint64_t oldest;
	uint64_t tracker;
	int64_t untracked;
};

struct observer {
	struct shm_reader *reader;
	int fd;
	struct seen series[OBSERVER_SERIES]; /* By index. The first is the state "other". */
	uint32_t end;			     /* Past the highest index so far. */
	struct shm_drained drained;
	uint64_t thread_items;
	uint64_t threads_ended;
	uint64_t lived_ns; /* Of those with a serial. */
	uint64_t pauses_lost;
	uint64_t serial; /* Of the thread in hand. */
	uint64_t now;	 /* The time that the reader is told. */
};

/* Differs so between buckets that a sample in a wrong one shows in the sum. */
static inline uint64_t observer_weight(uint64_t bucket)
{
	return (bucket * 0x9e3779b97f4a7c15 >> 20) * (bucket + 1);
}

/* Opens the one segment under $STATD_DIR. */
struct observer *observer_open(enum shm_access access);
void observer_close(struct observer *observer);
void observer_harvest(struct observer *observer, enum shm_drain mode);
/* Harvests once in each of so many periods of two seconds. */
void observer_wait(struct observer *observer, int periods);
void observer_forget_worst(struct observer *observer);
const struct seen *observer_find(const struct observer *observer, const char *name);

/* Points $STATD_DIR at a new directory, and removes that again. */
void observer_make_dir(void);
void observer_remove_dir(void);
