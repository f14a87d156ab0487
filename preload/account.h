/*
 * preload/account.h: what the wrappers record.
 *
 * Every use of libstatclient lies between account_open() and account_close(). Meanwhile the
 * thread's wrappers only pass calls on, so the library's own calls are not taken for the program's,
 * and cannot recurse. The program's call is never made in there: it may block, be cancelled or be
 * left by longjmp().
 */
#pragma once

#include "preload/identity.h"

#include <statclient.h>
#include <stdatomic.h>
#include <stdbool.h>

enum wait_kind {
	WAIT_MUTEX,
	WAIT_CONDITION,
	WAIT_SEMAPHORE,
	WAIT_FUTEX,
	WAIT_JOIN,
	WAIT_POLL,
	WAIT_SLEEP,
	WAIT_SIGNAL,
	WAIT_READ,
	WAIT_WRITE,
	WAIT_KINDS
};

struct account {
	/* 0 until the handles are made; then it changes whenever any thread is renamed. */
	_Atomic unsigned names;
	statd_state running;
	statd_state waiting[WAIT_KINDS];
	statd_counter allocations;
	statd_counter allocated;
	statd_counter locks;
	statd_counter contended;
	statd_sampler lock_wait;
};

struct account_thread {
	volatile bool open;
	unsigned names; /* account.names as the thread last saw it; 0 until it has a type. */
};

#pragma GCC visibility push(hidden)
extern struct account account;
extern _Thread_local struct account_thread account_thread;
#pragma GCC visibility pop

/* False if nothing may be recorded now. */
static inline bool account_open(void)
{
	/* Acquire: the handles are made. Pairs with the release store in start_accounts(). */
	unsigned names = atomic_load_explicit(&account.names, memory_order_acquire);

	if (names == 0 || account_thread.open)
		return false;
	account_thread.open = true;
	atomic_signal_fence(memory_order_seq_cst);
	if (__builtin_expect(account_thread.names != names, 0))
		identity_update(names);
	return true;
}

static inline void account_close(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	account_thread.open = false;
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
