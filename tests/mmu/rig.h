/* tests/mmu/rig.h: drives the daemon's MMU module as the model does, on a clock of its own. */
#pragma once

#include "daemon/model/mmu/figures.h"

#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define RIG_APP 1
#define RIG_START (1000 * SECOND)

struct rig {
	struct mmu *mmu;
	int64_t now;
};

/* One window over one range. */
struct answer {
	bool has_row;
	uint64_t pauses;
	int64_t paused;
	int64_t covered;
	struct mmu_worst worst;
	const char *phase;
	bool exact;
	uint64_t worst_thread; /* Or 0. */
};

struct rig rig_new(void);
void rig_advance(struct rig *rig, int64_t ns);	     /* One tick, that much later. */
void rig_run(struct rig *rig, int64_t ns);	     /* A tick each 100 ms. */
void rig_process(struct rig *rig, uint64_t process); /* It begins now, and declares. */
void rig_restart(struct rig *rig);		     /* Saves, and loads into a new module. */

/* A stall if the phase starts with 's'. Returns as mmu_pause(). */
int rig_step(struct rig *rig, uint64_t process, uint64_t thread, const char *phase,
	     enum batch_pause_step step, int64_t start, int64_t end);

struct answer rig_ask_range(struct rig *rig, struct mmu_subject subject, struct mmu_range range,
			    int64_t window);
struct answer rig_ask(struct rig *rig, struct mmu_subject subject, enum horizon horizon,
		      int64_t window);
