/*
 * daemon/model/mmu/mmu.h: the pauses of every process, and the worst windows that they make.
 *
 * This is the side that model feeds. It has no I/O and no clock, and takes model's owners by
 * number: each app, type, group and process has one that is not 0, is never reused and survives a
 * save. A thread's number is unique within its process. A call that names an unknown number does
 * nothing, and one that runs out of memory makes the figures inexact, so none need be checked.
 */
#pragma once

#include "daemon/core/codec.h"
#include "proto/kind.h"
#include "shm/batch.h"

#define MMU_KEPT_MAX 16
#define MMU_KEPT_WINDOW_MAX INT64_C(3600000000000) /* An hour. */

struct mmu;
struct op;

extern const struct op op_mmu;

int mmu_new(struct mmu **ret);	/* Returns 0 or -ENOMEM. */
void mmu_free(struct mmu *mmu); /* Accepts NULL. */
/* The windows, in ns, to keep over every horizon, beside 2, 5, 10, 20, 50, 100 and 1000 ms.
 * Returns 0, -ERANGE, or -E2BIG if that makes more than MMU_KEPT_MAX. */
int mmu_keep(struct mmu *mmu, const uint64_t *windows, size_t n_windows);
/* How many pauses, and how many stalls, a process remembers beside those of its last seconds; and
 * the bytes that those of all a user's processes may take. */
void mmu_limit(struct mmu *mmu, uint64_t pauses, uint64_t bytes_per_user);

/* Before the batches of a harvest, with the time of its flip. Costs nothing for a process that has
 * not paused of late. */
void mmu_tick(struct mmu *mmu, uint64_t now);
/* Every process has been ended, and the times given from here on are those of a new boot. */
void mmu_rebooted(struct mmu *mmu);

/* Before any other call about the process. Again if its app changes. */
void mmu_process_begin(struct mmu *mmu, uint64_t process, uint64_t app, uint32_t uid,
		       uint64_t start, bool clock_unsure);
/* It has announced a SHM_PAUSE or SHM_STALL phase, so it has a row. May be repeated. */
void mmu_process_declare(struct mmu *mmu, uint64_t process);
/* Whether any of its SHM_PAUSE phases, and any of its SHM_STALL phases, is disabled from now on. */
void mmu_process_switch(struct mmu *mmu, uint64_t process, bool pauses_off, bool stalls_off,
			uint64_t time);
void mmu_process_end(struct mmu *mmu, uint64_t process, uint64_t time);
/* Its row is gone, and its threads' too. It stays in its app, types and groups. */
void mmu_process_release(struct mmu *mmu, uint64_t process);

/* When a thread is first seen. type and group are 0 if it has no row there. May be repeated. */
void mmu_thread_begin(struct mmu *mmu, uint64_t process, uint64_t thread, uint64_t type,
		      uint64_t group);
void mmu_thread_end(struct mmu *mmu, uint64_t process, uint64_t thread, uint64_t time);
void mmu_thread_release(struct mmu *mmu, uint64_t process, uint64_t thread);

/* thread is the number for item->thread, which need not have begun yet. Copies phase, the name.
 * Returns 0; -ETIME if it came more than 10 s late, or is as far ahead; -ENOSPC if it found no
 * room. */
int mmu_pause(struct mmu *mmu, uint64_t process, uint64_t thread, const struct batch_pause *item,
	      enum shm_phase_kind kind, const char *phase);
/* For a BATCH_PAUSES_LOST; and, from the last tick to this, when a process has dropped writes for
 * want of space or of a slot, since pauses may be among them. */
void mmu_lost(struct mmu *mmu, uint64_t process, uint64_t start, uint64_t end);

/* A reset or forget has matched a pause or stall phase of this app: its figures start afresh. */
void mmu_reset(struct mmu *mmu, uint64_t app, uint64_t time);
/* The app, type or group is gone. */
void mmu_set_release(struct mmu *mmu, uint64_t set);

void mmu_save(const struct mmu *mmu, struct encoder *encoder);
/* Into an mmu that has no process yet. A failure is left in the decoder. */
void mmu_load(struct mmu *mmu, struct decoder *decoder);
