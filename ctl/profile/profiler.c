/*
 * ctl/profile/profiler.c: --profile, which adds the kernel's switches and stacks to the worst
 * samples.
 *
 * It keeps the last minute of what the kernel reports, and asks the daemon which samples were
 * worst. Only the stacks inside those are unwound.
 */
#include "ctl/profile/profiler.h"

#include "base/units.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/text.h"
#include "ctl/client/connection.h"
#include "ctl/profile/perf.h"
#include "ctl/profile/span.h"
#include "runtimes/target.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#define ASK_STEP (500 * NS_PER_MS)
#define PATIENCE (2 * NS_PER_SECOND)
/* A phase may be recorded this long after it ended. */
#define LATE_MAX (2 * NS_PER_SECOND)
#define ROWS_MAX 1000

struct profiler {
	char *dir;
	pid_t pid; /* Or 0 for all that the daemon has. */
	pthread_t thread;
	int stop; /* An eventfd. */
	struct perf *perf;
	struct timeline timeline;
	struct stacks *stacks;
	struct connection *connection; /* NULL while the daemon is away. */
	int64_t asked_ns;
	json_t *sent; /* Its keys are the samples of the last reply. */
	bool has_sent, has_complained;
};

static int call(struct profiler *profiler, json_t *request, json_t **ret)
{
	char why[CONNECTION_WHY_SIZE];
	int r = profiler->connection ? 0
				     : connection_open(profiler->dir, &profiler->connection, why);

	*ret = NULL;
	if (r == 0) {
		connection_set_patience(profiler->connection, PATIENCE);
		r = connection_call(profiler->connection, request, ret);
	}
	if (r < 0 && !profiler->has_complained)
		notice("some samples may have no profile: %s",
		       profiler->connection ? connection_error(profiler->connection) : why);
	profiler->has_complained |= r < 0;
	if (r < 0) {
		connection_close(profiler->connection);
		profiler->connection = NULL;
	}
	json_decref(request);
	return r;
}

static void read_kernel(struct profiler *profiler)
{
	perf_read(profiler->perf, &profiler->timeline, profiler->stacks);
}

static void send_profile(struct profiler *profiler, const json_t *row, json_t *sent)
{
	json_int_t pid, tid, end, value;
	json_t *reply = NULL;
	char *key;

	if (json_unpack((json_t *)row, "{sIsIsIsI}", "pid", &pid, "tid", &tid, "end_ns", &end,
			"value", &value) < 0 ||
	    !stacks_know(profiler->stacks, (pid_t)pid) || end < profiler->timeline.since)
		return;
	key = text_format("%lld %lld %lld", tid, end, value);
	if (json_object_get(profiler->sent, key) ||
	    call(profiler, span_profile(profiler->perf, &profiler->timeline, profiler->stacks, row),
		 &reply) == 0)
		(void)json_object_set_new(sent, key, json_true());
	json_decref(reply);
	free(key);
}

static void send_profiles(struct profiler *profiler)
{
	int64_t now = monotonic_ns(),
		since = clock_ns(CLOCK_REALTIME) - (now - profiler->asked_ns) - LATE_MAX;
	json_t *request = json_pack("{sssssbsbsIsi}", "op", "worst", "kind", "phase", "explain",
				    true, "fresh", true, "since",
				    (json_int_t)(since / NS_PER_SECOND), "limit", ROWS_MAX);
	json_t *reply, *row, *sent;
	size_t i;

	if (profiler->pid)
		(void)json_object_set_new(request, "pid", json_integer(profiler->pid));
	if (call(profiler, request, &reply) < 0)
		return;
	sent = must(json_object());
	json_array_foreach(json_object_get(reply, "rows"), i, row) {
		read_kernel(profiler);
		send_profile(profiler, row, sent);
	}
	json_decref(reply);
	json_decref(profiler->sent);
	profiler->has_sent |= json_object_size(sent) > 0;
	profiler->sent = sent;
	profiler->asked_ns = now;
}

static void *run_profiler(void *context)
{
	struct profiler *profiler = context;
	struct pollfd fds[] = { { .fd = profiler->stop, .events = POLLIN },
				{ .fd = perf_fd(profiler->perf), .events = POLLIN } };

	for (int64_t due = monotonic_ns() + ASK_STEP; !fds[0].revents;) {
		(void)poll(fds, 2, ms_until(due));
		read_kernel(profiler);
		if (fds[0].revents || monotonic_ns() >= due) {
			send_profiles(profiler);
			stacks_trim(profiler->stacks, profiler->asked_ns - LATE_MAX);
			due = monotonic_ns() + ASK_STEP;
		}
		timeline_trim(&profiler->timeline, monotonic_ns());
	}
	return NULL;
}

static void profiler_free(struct profiler *profiler)
{
	perf_close(profiler->perf);
	connection_close(profiler->connection);
	timeline_done(&profiler->timeline);
	stacks_free(profiler->stacks);
	json_decref(profiler->sent);
	if (profiler->stop >= 0)
		(void)close(profiler->stop);
	free(profiler->dir);
	free(profiler);
}

static int start_thread(struct profiler *profiler)
{
	sigset_t all, before;
	int error;

	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &before);
	error = profiler->stop < 0
			? -1
			: pthread_create(&profiler->thread, NULL, run_profiler, profiler);
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

struct profiler *profiler_start(const char *dir, pid_t pid)
{
	struct profiler *profiler = must(malloc(sizeof(*profiler)));
	char *why = NULL;
	int r;

	*profiler = (struct profiler){ .dir = must(strdup(dir)),
				       .pid = pid,
				       .stop = eventfd(0, EFD_CLOEXEC),
				       .stacks = stacks_new(),
				       .asked_ns = monotonic_ns() };
	r = perf_open(pid, &profiler->perf, &why);
	timeline_init(&profiler->timeline, monotonic_ns());
	if (r == 0 && pid)
		stacks_read_maps(profiler->stacks, pid);
	if (r == 0 && start_thread(profiler) == 0)
		return profiler;
	notice("there will be no profile: %s", why ?: "cannot start a thread");
	free(why);
	profiler_free(profiler);
	return NULL;
}

void profiler_finish(struct profiler *profiler)
{
	if (!profiler)
		return;
	(void)eventfd_write(profiler->stop, 1);
	(void)pthread_join(profiler->thread, NULL);
	if (!profiler->has_sent && !profiler->has_complained)
		notice("nothing was profiled: no thread of the program ended a phase that the "
		       "daemon saw");
	profiler_free(profiler);
}
