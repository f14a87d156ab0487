/*
 * tests/model/world.h: a random workload that remembers every single write, so that any figure can
 * be worked out again by brute force. Process 0 and its first thread never end.
 */
#pragma once

#include "tests/model/rig.h"

#define WORLD_PROCESSES 3
#define WORLD_THREADS 4
#define WORLD_LIVES 4096
#define WORLD_WRITES 200000

enum world_handle {
	OTHER,
	ATTEMPT_X,
	ATTEMPT_Y,
	SUCCESS_X,
	SUCCESS_Y,
	SAMPLER_X,
	SAMPLER_Y,
	LEVEL,
	GAUGE,
	WORKING,
	ASLEEP,
	TYPE_A,
	TYPE_B,
	GROUP,
	HANDLES
};

struct world_series {
	enum shm_kind kind;
	const char *name;
	const char *labels;
};

extern const struct world_series world_series[HANDLES];

struct life {
	uint64_t start;
	uint64_t end;	 /* 0 while it lives. */
	uint64_t seen;	 /* The ticks that showed its start, */
	uint64_t missed; /* and its end. */
};

struct world_thread {
	struct life life;
	unsigned pid;
	uint32_t type, group, state;
	uint64_t since;
};

/* For a state, one stay: from `value` to `until`, or still open if that is 0. */
struct true_write {
	uint64_t tick;
	uint64_t step; /* The end of the finest step, */
	double length; /* and its length in seconds. */
	int64_t value;
	uint64_t until;
	unsigned tid;
	uint32_t handle;
};

struct world {
	struct rig *rig;
	uint64_t seed;
	uint64_t step, step_length;
	unsigned pids[WORLD_PROCESSES]; /* 0 for none. */
	unsigned tids[WORLD_PROCESSES][WORLD_THREADS];
	unsigned n_processes, n_threads; /* Ids count from 1. */
	struct life processes[WORLD_LIVES];
	struct world_thread threads[WORLD_LIVES];
	size_t stay_of[WORLD_LIVES];
	size_t n_writes;
	struct true_write writes[WORLD_WRITES];
};

struct world *world_new(struct rig *rig, uint64_t seed);
/* One step of `length`: a tick, and sometimes an earlier one too, as a request would cause. */
void world_step(struct world *world, uint64_t length, bool busy);
