/* preload/long_wait.c: records a long wait for a lock under the names of the lock and of its
 * caller. */
#include "preload/long_wait.h"

#include "preload/symbol.h"

#include <errno.h>
#include <pthread.h>
#include <statclient.h>
#include <stdatomic.h>

/* Naming one reads a file while the lock is held, so it is done only so many times. */
#define SITES_MAX 128
#define UNNAMED "unnamed"

struct lock_site {
	_Atomic uintptr_t caller; /* Stored last. */
	uintptr_t lock;		  /* 0 for any that has no name. */
	statd_phase phase;
};

static struct lock_site sites[SITES_MAX];
static _Atomic unsigned n_sites;
static _Atomic uint64_t other_sites; /* The id of their phase. */

static statd_phase phase_new(const char *lock, const char *caller)
{
	return statd_phase_new("libc.lock.long_wait", STATD_CONCURRENT,
			       "Waits of 1 ms or more for a lock",
			       (const char *const[]){ "lock", lock, "caller", caller, NULL });
}

static statd_phase add_site(uintptr_t lock, uintptr_t caller)
{
	char lock_name[SYMBOL_SIZE], caller_name[SYMBOL_SIZE];
	unsigned place =
		atomic_load(&n_sites) < SITES_MAX ? atomic_fetch_add(&n_sites, 1) : SITES_MAX;
	struct lock_site *site;

	if (place >= SITES_MAX) {
		if (!atomic_load(&other_sites))
			atomic_store(&other_sites, phase_new("other", "other").id);
		return (statd_phase){ atomic_load(&other_sites) };
	}
	site = &sites[place];
	site->lock = lock;
	/* A return address may be the first of the next function. */
	site->phase = phase_new(symbol_name(lock, lock_name) ? lock_name : UNNAMED,
				symbol_name(caller - 1, caller_name) ? caller_name : UNNAMED);
	/* Release: pairs with the acquire load in find_phase(). */
	atomic_store_explicit(&site->caller, caller, memory_order_release);
	return site->phase;
}

static statd_phase find_phase(uintptr_t lock, uintptr_t caller)
{
	for (const struct lock_site *site = sites; site < sites + SITES_MAX; site++)
		if (atomic_load_explicit(&site->caller, memory_order_acquire) == caller &&
		    site->lock == lock)
			return site->phase;
	return add_site(lock, caller);
}

void long_wait_record(uintptr_t lock, uintptr_t caller, uint64_t start, uint64_t end)
{
	int saved_errno = errno, cancel_state;

	(void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	statd_phase_record(find_phase(symbol_is_in_file(lock) ? lock : 0, caller), start, end);
	(void)pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}
