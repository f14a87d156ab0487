/*
 * preload/record.h: the metrics and states that the wrappers record.
 *
 * Every use of libstatclient lies between record_begin() and record_end(). Meanwhile the
 * thread's wrappers only pass calls on, so the library's own calls are not taken for the program's,
 * and cannot recurse. The program's call is never made in there: it may block, be cancelled or be
 * left by longjmp().
 */
#pragma once

#include "preload/thread_type.h"

#include <statclient.h>
#include <stdatomic.h>
#include <stdbool.h>

enum wait_kind {
	WAIT_MUTEX,
	WAIT_CONDITION,
	WAIT_SEMAPHORE,
	WAIT_FUTEX,
	WAIT_FILE_LOCK,
	WAIT_JOIN,
	WAIT_POLL,
	WAIT_SLEEP,
	WAIT_SIGNAL,
	WAIT_OPEN,
	WAIT_READ,
	WAIT_WRITE,
	WAIT_KINDS
};

struct preload_metrics {
	/* 0 while nothing may be recorded. Else it changes whenever any thread is renamed. */
	_Atomic unsigned generation;
	statd_state running;
	statd_state waiting[WAIT_KINDS];
	statd_counter allocations;
	statd_counter allocated;
	statd_counter locks;
	statd_counter contended;
	statd_sampler lock_wait;
	statd_counter stops;
};

struct preload_thread {
	volatile bool recording;
	unsigned generation; /* metrics.generation as the thread last saw it.
			      */
};

#pragma GCC visibility push(hidden)
extern struct preload_metrics metrics;
extern _Thread_local struct preload_thread this_thread;
#pragma GCC visibility pop

static inline void record_enter(void)
{
	this_thread.recording = true;
	atomic_signal_fence(memory_order_seq_cst);
}

/* False if nothing may be recorded now. */
static inline bool record_begin(void)
{
	/* Acquire: the handles are made. Pairs with the release store in start_recording(). */
	unsigned generation = atomic_load_explicit(&metrics.generation, memory_order_acquire);

	if (generation == 0 || this_thread.recording)
		return false;
	record_enter();
	if (__builtin_expect(this_thread.generation != generation, 0)) {
		this_thread.generation = generation;
		thread_type_update();
	}
	return true;
}

static inline void record_end(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	this_thread.recording = false;
}

struct wait {
	bool recorded;
	statd_state before;
};

/* Around a call that may block. A signal handler's wait nests in the one that it interrupted. */
struct wait wait_begin(enum wait_kind kind);
void wait_end(struct wait wait);

/* For a thread that jumps out of whatever it was in. */
void wait_abandon(void);

/* For good, in every thread, before a seccomp filter is set: that may kill the process for a system
 * call of ours. */
void record_stop_for_seccomp(void);
