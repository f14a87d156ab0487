/* ctl/cli/interrupt.c: notes Ctrl-C, and waits in a way that cannot miss it. */
#include "ctl/cli/interrupt.h"

#include "base/units.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <time.h>

static const int caught_signals[] = { SIGINT, SIGTERM };

#define CAUGHT_SIGNALS (sizeof(caught_signals) / sizeof(*caught_signals))

/* timeout(1) signals its child and then its own group. That is one interruption, not two. */
#define SAME_INTERRUPTION_NS (100 * NS_PER_MS)

static volatile sig_atomic_t seen;
static int64_t seen_ns; /* Only the handler uses it. */
static bool reported;

static sigset_t caught_set(void)
{
	sigset_t set;

	(void)sigemptyset(&set);
	for (size_t i = 0; i < CAUGHT_SIGNALS; i++)
		(void)sigaddset(&set, caught_signals[i]);
	return set;
}

static void note(int number)
{
	if (!seen) {
		seen_ns = monotonic_ns();
		seen = 1;
	} else if (monotonic_ns() - seen_ns > SAME_INTERRUPTION_NS) {
		(void)signal(number, SIG_DFL);
		(void)raise(number);
	}
}

void interrupt_catch(void)
{
	struct sigaction action = { .sa_handler = note,
				    .sa_mask = caught_set(),
				    .sa_flags = SA_RESTART };

	for (size_t i = 0; i < CAUGHT_SIGNALS; i++)
		(void)sigaction(caught_signals[i], &action, NULL);
}

bool interrupted(void)
{
	return seen;
}

int interrupt_poll(struct pollfd *fds, nfds_t n_fds, int timeout_ms)
{
	struct timespec timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };
	sigset_t caught = caught_set(), usual;
	int r = -EINTR;

	/* Held back between the look at the flag and the wait. */
	(void)pthread_sigmask(SIG_BLOCK, &caught, &usual);
	if (!seen || reported) {
		r = ppoll(fds, n_fds, timeout_ms < 0 ? NULL : &timeout, &usual);
		if (r < 0)
			r = -errno;
	}
	if (r == -EINTR && seen)
		reported = true;
	(void)pthread_sigmask(SIG_SETMASK, &usual, NULL);
	return r;
}

int64_t monotonic_ns(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

double wall_seconds(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int ms_until(int64_t deadline_ns)
{
	int64_t left = deadline_ns - monotonic_ns();

	if (left <= 0)
		return 0;
	return left / NS_PER_MS >= INT_MAX ? INT_MAX : (int)(left / NS_PER_MS) + 1;
}
