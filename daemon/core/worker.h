/* daemon/core/worker.h: a thread that does one job at a time for the event loop. */
#pragma once

#include <stdbool.h>

struct event_base;
struct worker;

struct worker_job {
	const char *name;	     /* The thread's. */
	void (*run)(void *context);  /* On the thread. */
	void (*done)(void *context); /* Then on the event loop. It may start the job again. */
	void *context;
};

/* Copies the job. The thread is made when it is first needed. Returns 0 or a negative errno. */
int worker_new(struct event_base *base, const struct worker_job *job, struct worker **ret);
void worker_free(struct worker *worker); /* Accepts NULL. Waits for run(), and skips done(). */

/* It must not be busy. With no thread to be had, run() is called here; done() never is. */
void worker_start(struct worker *worker);
bool worker_is_busy(const struct worker *worker);
void worker_finish(struct worker *worker); /* If it is busy, waits and calls done(). */
