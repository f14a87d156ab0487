/*
 * daemon/model/mmu.h: what the rest of the model tells the MMU, which is in mmu/, about its owners.
 *
 * A call about a process that has declared no pause or stall does nothing. One that runs out of
 * memory makes the figures inexact, so few need be checked.
 */
#pragma once

#include "daemon/core/codec.h"
#include "proto/horizon.h"

#include <sys/queue.h>

struct app;
struct batch_pause;
struct client;
struct model;
struct owner;
struct process;
struct series;
struct thread;

#define MMU_KEPT_MAX 16
#define MMU_KEPT_WINDOW_MAX INT64_C(3600000000000) /* An hour. */

/* In place of a horizon: the interval of a request's `for`. */
#define MMU_INTERVAL HORIZONS

/* The windows that are kept. The usual ones have the first slots. */
struct mmu_kept {
	int64_t window[MMU_KEPT_MAX]; /* 0 if the slot is free. */
	int64_t since[MMU_KEPT_MAX];  /* What was folded before this lacks the window. */
	int64_t longest;
};

/* A stretch of time (from, to] that figures are asked for. */
struct mmu_range {
	int64_t from;
	int64_t to;
	unsigned horizon;
	int64_t interval; /* Its number, with MMU_INTERVAL. */
};

struct mmu_interval {
	LIST_ENTRY(mmu_interval) link;
	struct mmu_range range; /* `to` is MMU_LATEST until it ends. */
};

/* What decides which periods there are. Times are as mmu_time() gives them. */
struct mmu_clock {
	int64_t now;
	LIST_HEAD(, mmu_interval) intervals;
};

/* All zero, then mmu_configure(), is ready. */
struct mmu {
	struct mmu_clock clock;
	struct mmu_kept kept;
	int64_t tick_before;
	int64_t boot; /* When CLOCK_MONOTONIC was 0. It may be negative. */
	int64_t last_interval;
	uint64_t pauses_kept;		    /* For each process, and as many stalls. */
	LIST_HEAD(, process_pauses) active; /* Those with something left to fold. */
};

/* Takes in the settings. Returns 0, or -E2BIG if they ask to keep too many windows. */
int mmu_configure(struct model *model);
/* The machine was off for `ns` before this boot. That ages the horizons. */
void mmu_skip(struct mmu *mmu, uint64_t ns);
/* Before the batches of a harvest. It costs nothing for a process that has not paused of late. */
void mmu_tick(struct model *model, bool extends_last);

/* It has announced a pause or a stall, so it has a row. May be repeated. */
void mmu_process_declare(struct model *model, struct process *process, bool clock_unsure);
/* Whether any of its pause phases, and any of its stall phases, is disabled from now on. */
void mmu_process_switch(struct process *process, bool pauses_off, bool stalls_off);
/* It has its first thread of this type or group. */
void mmu_process_join(struct process *process, struct owner *app_group);
/* Times here and below are CLOCK_MONOTONIC ns. 0 stands for the last tick. */
void mmu_process_end(struct process *process, uint64_t time);
/* Just before that: visits the pauses and stalls that nobody has ended, with how long they last. */
typedef void mmu_unended_visitor(void *context, uint64_t thread, uint32_t handle, uint64_t ns);
void mmu_each_unended(const struct process *process, uint64_t time, mmu_unended_visitor *visit,
		      void *context);
/* Returns how many pauses or stalls of a client's handle are in progress. If there are any,
 * *ret_oldest gets the start of the first, in CLOCK_MONOTONIC ns. */
uint64_t mmu_count_open(const struct client *client, uint32_t handle, uint64_t *ret_oldest);
/* It is about to be freed. Its pauses stay in its app, types and groups. */
void mmu_process_release(struct process *process);

/* It is new, or has a new type or group. */
void mmu_thread_update(struct thread *thread);
void mmu_thread_end(struct thread *thread, uint64_t time);
void mmu_thread_release(struct thread *thread);

/* Each is about to be freed. */
void mmu_group_release(struct owner *group);
void mmu_app_release(struct app *app);

/* `thread` is the id of the one that began it, which may not have been seen yet. Returns 0; -ETIME
 * if it came more than 10 s late, or is as far ahead; or -ENOSPC if it found no room. */
int mmu_pause(struct model *model, struct process *process, uint64_t thread,
	      const struct batch_pause *item, const struct series *phase);
/* Pauses or stalls up to `time` may be missing. */
void mmu_lost(struct process *process, uint64_t time);
/* The app's figures start afresh. */
void mmu_reset(const struct mmu *mmu, struct app *app);

/* Appends, as parts of a worst sample from `start` to `end`, the pauses of a process that overlap
 * it, and the stalls of one thread unless that is NULL. Returns false if some may be missing. */
bool mmu_encode_overlaps(const struct app *app, uint64_t process, const uint64_t *thread,
			 uint64_t start, uint64_t end, struct buffer *out);

/* These give the history the pauses up to the last tick. */
void mmu_feed(struct model *model);
/* Pauses in progress, which the history gets only once they end. All zero is none. */
struct mmu_unfed {
	uint64_t pauses, paused_ns;
	uint64_t end; /* Of the time that they are known for, in ns since 1970. */
	uint64_t longest, longest_stall; /* Up to that end. */
	const char *phase;		 /* Of the longest, or NULL. */
};

/* Adds those of an app in a stretch of time, in seconds since 1970. */
void mmu_add_unfed(const struct model *model, const struct app *app, int64_t from, int64_t to,
		   struct mmu_unfed *sum);
/* Says that the app has these series, even if it never pauses. */
void mmu_feed_announce(struct model *model, const struct app *app);
/* For a model that has never been fed. */
void mmu_feed_past(struct model *model);

/* Pauses are saved with their owners: see saved.h. Intervals are not, since their requests end with
 * the daemon. */
void mmu_save_clock(const struct mmu *mmu, struct buffer *out);
void mmu_save_app(const struct app *app, struct buffer *out);
void mmu_save_group(const struct owner *group, struct buffer *out);
/* After the process's groups and threads. */
void mmu_save_process(const struct process *process, struct buffer *out);
/* After the app's groups. */
void mmu_save_expired(const struct app *app, struct buffer *out);

/* A failure is left in the decoder. */
void mmu_load_clock(struct mmu *mmu, struct decoder *in);
void mmu_load_app(struct model *model, struct app *app, struct decoder *in);
void mmu_load_group(struct model *model, struct owner *group, struct decoder *in);
void mmu_load_process(struct model *model, struct process *process, struct decoder *in);
void mmu_load_expired(struct model *model, struct app *app, struct decoder *in);
/* In version 1, all pauses follow the owners, and name them by id. */
void mmu_load_version_1(struct model *model, struct decoder *in);
