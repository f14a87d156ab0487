/* tests/mmu/rig.h: a model that is fed pauses, on a clock of its own. It aborts on any failure. */
#pragma once

#include "daemon/model/mmu/figures.h"

#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define RIG_APP 1
#define RIG_START (1000 * SECOND)

/* Nothing expires by itself. A process's number is its pid, and a type's is its name. */
struct mmu_rig {
	struct config config;
	struct drops *drops;
	struct model *model;
	int64_t now;
};

/* An owner, by its number. `process` is 0 for an app, and for a type in all its processes. */
struct mmu_subject {
	enum tier tier;
	uint64_t id;
	uint64_t process;
};

/* One window over one range. */
struct mmu_answer {
	bool has_row;
	uint64_t pauses;
	int64_t paused;
	int64_t lived;
	struct mmu_worst worst;
	const char *phase;
	bool exact;
	struct mmu_window_figures any_thread;
	uint64_t worst_thread; /* Or 0. */
};

void rig_init(struct mmu_rig *rig);
void rig_done(struct mmu_rig *rig);
void rig_set(struct mmu_rig *rig, const char *section, const char *key, const char *value);
void rig_advance(struct mmu_rig *rig, int64_t ns); /* One tick, that much later. */
void rig_run(struct mmu_rig *rig, int64_t ns);	   /* A tick each 100 ms. */
void rig_restart(struct mmu_rig *rig);		   /* Saves and loads. */

/* It begins now unless it has a start, and declares nothing. */
void rig_client(struct mmu_rig *rig, struct model_client client);
void rig_declare(struct mmu_rig *rig, uint64_t process);
void rig_process(struct mmu_rig *rig, uint64_t process); /* Both, in RIG_APP. */
struct process *rig_find_process(const struct mmu_rig *rig, uint64_t process); /* Or NULL. */
void rig_expire_process(struct mmu_rig *rig, uint64_t process);		       /* Ends it first. */

/* Begins a thread, or with `end` ends it. */
void rig_thread(struct mmu_rig *rig, uint64_t process, uint64_t thread, uint32_t type, int64_t end);
void rig_expire_thread(struct mmu_rig *rig, uint64_t process, uint64_t thread); /* Ends it first. */

/* A stall if the phase starts with 's'. Returns as mmu_pause(). */
int rig_step(struct mmu_rig *rig, uint64_t process, uint64_t thread, const char *phase,
	     enum batch_pause_step step, int64_t start, int64_t end);

const struct owner *rig_find(const struct mmu_rig *rig, struct mmu_subject subject); /* Or NULL. */
struct mmu_answer rig_ask_range(struct mmu_rig *rig, struct mmu_subject subject,
				struct mmu_range range, int64_t window);
/* It asks for the longer horizons too, as a request does. */
struct mmu_answer rig_ask(struct mmu_rig *rig, struct mmu_subject subject, enum horizon horizon,
			  int64_t window);
