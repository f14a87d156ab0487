/*
 * daemon/core/scheduler.h: shares the time between ticks among those who are being answered. Users
 * take turns, and so do one user's tasks, so a user gains nothing by asking more.
 */
#pragma once

#include "daemon/core/core.h"

#include <sys/queue.h>

struct scheduler *scheduler_new(struct event_base *base); /* NULL if there is no memory. */
void scheduler_free(struct scheduler *scheduler);	  /* Accepts NULL. */

/* The caller's own memory: set the first three, and zero the rest. */
struct task {
	/* Works until about `deadline`, and wakes itself if there is more. It may free itself, or
	 * other tasks, after task_cancel(). */
	void (*run)(void *context, uint64_t deadline);
	void *context;
	uid_t uid;

	/* Private. */
	bool is_awake;
	struct task *next, *previous; /* The ring of this user's tasks that are awake. */
	bool is_first;		      /* It holds the user's place in the line. */
	TAILQ_ENTRY(task) place;
};

/* Has the task run once, soon, from the event loop. Both are harmless if it is so already. */
void task_wake(struct scheduler *scheduler, struct task *task);
void task_cancel(struct scheduler *scheduler, struct task *task);
