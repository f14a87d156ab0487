#include "preload/account.h"

#include "preload/boehm.h"
#include "preload/next.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define THREAD_NAME_SIZE 16 /* The kernel's. */
#define ID_DIGITS_MAX 9

struct account account;
_Thread_local struct account_thread account_thread;

static _Thread_local char thread_name[THREAD_NAME_SIZE];
static _Thread_local int thread_number;
static _Atomic int threads_seen;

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

/* Cuts "worker-12" to "worker" and returns 12, so that the threads of a pool share a type. Digits
 * with no separator before them are part of the name, as in "python3". */
static int cut_number(char *name, int otherwise)
{
	size_t end = strlen(name), digits = end, stem;
	int number = 0;

	while (digits > 0 && name[digits - 1] >= '0' && name[digits - 1] <= '9')
		digits--;
	for (stem = digits; stem > 0 && strchr("-_ #:/", name[stem - 1]);)
		stem--;
	if (digits == end || end - digits > ID_DIGITS_MAX || stem == digits || stem == 0)
		return otherwise;
	for (size_t i = digits; i < end; i++)
		number = number * 10 + (name[i] - '0');
	name[stem] = '\0';
	return number;
}

void account_update_thread(unsigned names)
{
	bool is_new = account_thread.names == 0;
	char name[THREAD_NAME_SIZE] = "";
	int saved_errno = errno;

	account_thread.names = names;
	if (is_new)
		thread_number = atomic_fetch_add(&threads_seen, 1);
	(void)prctl(PR_GET_NAME, name);
	if (is_new && gettid() == getpid()) {
		memcpy(thread_name, name, sizeof(name));
		statd_thread_set("main", 0, NULL);
	} else if (is_new || strcmp(name, thread_name) != 0) {
		int id;

		memcpy(thread_name, name, sizeof(name));
		id = cut_number(name, thread_number);
		statd_thread_set(name[0] ? name : "unnamed", id, NULL);
	}
	if (is_new)
		(void)statd_enter(account.running);
	errno = saved_errno;
}

void account_renamed(void)
{
	unsigned names = atomic_load(&account.names);

	/* In steps of 2 from 1, so that it never comes back to 0. */
	if (names != 0)
		atomic_fetch_add(&account.names, 2);
	if (account_open())
		account_close();
}

struct wait wait_begin(enum wait_kind kind)
{
	struct wait wait = { .recorded = account_open() };

	if (wait.recorded) {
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

static void start_child(void)
{
	account_thread.names = 0;
	threads_seen = 0;
	if (account_open())
		account_close();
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
	(void)pthread_atfork(NULL, NULL, start_child);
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
