/* preload/record.c: makes the metrics as the program starts, and moves threads between states. */
#include "preload/record.h"

#include "preload/boehm.h"
#include "preload/next.h"
#include "preload/symbol.h"

#include <errno.h>
#include <pthread.h>

struct preload_metrics metrics;
_Thread_local struct preload_thread this_thread;

/* The waits that the thread is in, and its state before the outermost. */
static _Thread_local struct {
	unsigned depth;
	statd_state before;
} waits;

static const char *const wait_names[WAIT_KINDS] = {
	[WAIT_MUTEX] = "mutex", [WAIT_CONDITION] = "condition", [WAIT_SEMAPHORE] = "semaphore",
	[WAIT_FUTEX] = "futex", [WAIT_JOIN] = "join",		[WAIT_POLL] = "poll",
	[WAIT_SLEEP] = "sleep", [WAIT_SIGNAL] = "signal",	[WAIT_READ] = "read",
	[WAIT_WRITE] = "write", [WAIT_OPEN] = "open",		[WAIT_FILE_LOCK] = "file_lock",
};

struct wait wait_begin(enum wait_kind kind)
{
	struct wait wait = { .recorded = record_begin() };

	if (wait.recorded) {
		wait.before = statd_enter(metrics.waiting[kind]);
		if (waits.depth++ == 0)
			waits.before = wait.before;
		record_end();
	}
	return wait;
}

/* Also once recording has stopped, or the thread would seem to wait for ever. It has been in that
 * state before, so this takes no system call. */
void wait_end(struct wait wait)
{
	if (!wait.recorded || this_thread.recording)
		return;
	if (!record_begin())
		record_enter();
	(void)statd_enter(wait.before);
	if (waits.depth > 0)
		waits.depth--;
	record_end();
}

void wait_abandon(void)
{
	/* A handler that interrupted our own bookkeeping is not coming back to it. */
	record_end();
	if (waits.depth > 0) {
		waits.depth = 1;
		wait_end((struct wait){ .recorded = true, .before = waits.before });
	}
}

void record_stop_for_seccomp(void)
{
	if (record_begin()) {
		statd_add(metrics.stops, 1);
		atomic_store(&metrics.generation, 0);
		record_end();
	}
}

/* Each name starts with the library that it is about, to keep clear of the program's own. */
static void make_handles(void)
{
	metrics.running = statd_state_new("running");
	/* Never entered. The daemon moves here what the kernel says was not running. */
	(void)statd_state_new("other_wait");
	for (int kind = 0; kind < WAIT_KINDS; kind++)
		metrics.waiting[kind] = statd_state_new(wait_names[kind]);
	metrics.allocations =
		statd_counter_new("libc.alloc.count", NULL,
				  "Blocks got from malloc, calloc, realloc and memalign", NULL);
	metrics.allocated =
		statd_counter_new("libc.alloc.bytes", "bytes",
				  "Bytes got from malloc, calloc, realloc and memalign", NULL);
	metrics.locks = statd_counter_new("libc.lock.calls", NULL,
					  "Calls to lock a mutex or a read-write lock", NULL);
	metrics.contended = statd_counter_new("libc.lock.contended", NULL,
					      "Calls that found the lock held", NULL);
	metrics.lock_wait =
		statd_sampler_new("libc.lock.wait", "ns", "Waits for a lock that was held", NULL);
	metrics.stops = statd_counter_new(
		"libc.seccomp", NULL,
		"Processes that were not measured after they set a seccomp filter", NULL);
	(void)statd_ratio_new("libc.lock.contention", "libc.lock.contended", "libc.lock.calls",
			      "Share of calls that found the lock held");
}

__attribute__((constructor)) static void start_recording(void)
{
	int saved_errno = errno;

	next_look_up_all();
	symbol_prepare();
	make_handles();
	(void)pthread_atfork(NULL, NULL, thread_type_forked);
	boehm_attach_if_linked();
	/* Release: pairs with the acquire load in record_begin(). */
	atomic_store_explicit(&metrics.generation, 1, memory_order_release);
	if (record_begin())
		record_end();
	errno = saved_errno;
}

/* AddressSanitizer stops a program whose first library is not its own, unless told this. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
