#include "preload/account.h"

#include "preload/boehm.h"
#include "preload/next.h"

#include <errno.h>
#include <pthread.h>

struct account account;
_Thread_local struct account_thread account_thread;

/* The waits that the thread is in, and its state before the outermost. */
static _Thread_local struct {
	unsigned depth;
	statd_state before;
} waits;

static const char *const wait_names[WAIT_KINDS] = {
	[WAIT_MUTEX] = "mutex", [WAIT_CONDITION] = "condition", [WAIT_SEMAPHORE] = "semaphore",
	[WAIT_FUTEX] = "futex", [WAIT_JOIN] = "join",		[WAIT_POLL] = "poll",
	[WAIT_SLEEP] = "sleep", [WAIT_SIGNAL] = "signal",	[WAIT_READ] = "read",
	[WAIT_WRITE] = "write",
};

struct wait wait_begin(enum wait_kind kind)
{
	struct wait wait = { .recorded = account_open() };

	if (wait.recorded) {
		if (account_thread.names == 0)
			identity_settle();
		wait.before = statd_enter(account.waiting[kind]);
		if (waits.depth++ == 0)
			waits.before = wait.before;
		account_close();
	}
	return wait;
}

void wait_end(struct wait wait)
{
	if (wait.recorded && account_open()) {
		(void)statd_enter(wait.before);
		if (waits.depth > 0)
			waits.depth--;
		account_close();
	}
}

void wait_abandon(void)
{
	/* A handler that interrupted our own bookkeeping is not coming back to it. */
	account_close();
	if (waits.depth > 0) {
		waits.depth = 1;
		wait_end((struct wait){ .recorded = true, .before = waits.before });
	}
}

/* The names start with the library's that they are about, to keep clear of the program's own. */
static void make_handles(void)
{
	account.running = statd_state_new("running");
	for (int kind = 0; kind < WAIT_KINDS; kind++)
		account.waiting[kind] = statd_state_new(wait_names[kind]);
	account.allocations = statd_counter_new("libc.alloc.count", NULL,
						"Blocks got from malloc and its kin", NULL);
	account.allocated = statd_counter_new("libc.alloc.bytes", "bytes",
					      "Bytes got from malloc and its kin", NULL);
	account.locks = statd_counter_new("libc.lock.calls", NULL,
					  "Calls to lock a mutex or a read-write lock", NULL);
	account.contended = statd_counter_new("libc.lock.contended", NULL,
					      "Calls that found the lock held", NULL);
	account.lock_wait =
		statd_sampler_new("libc.lock.wait", "ns", "Waits for a lock that was held", NULL);
	(void)statd_ratio_new("libc.lock.contention", "libc.lock.contended", "libc.lock.calls",
			      "Share of calls that found the lock held");
}

__attribute__((constructor)) static void start_accounts(void)
{
	int saved_errno = errno;

	next_look_up_all();
	make_handles();
	(void)pthread_atfork(NULL, NULL, identity_forked);
	boehm_attach_if_linked();
	/* Release: pairs with the acquire load in account_open(). */
	atomic_store_explicit(&account.names, 1, memory_order_release);
	if (account_open())
		account_close();
	errno = saved_errno;
}

/* AddressSanitizer stops a program whose first library is not its own, unless told this. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
