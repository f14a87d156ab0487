/* daemon/core/worker.c: hands a job to a thread, and its end back to the event loop. */
#include "daemon/core/worker.h"

#include "daemon/core/core.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct worker {
	struct worker_job job;
	struct event *event;
	int fd; /* An eventfd: wakes the event loop once `ran` is posted. */
	/* These also order the job's data between the two threads. */
	sem_t wanted, ran;
	pthread_t thread;
	bool has_thread, busy, quit;
};

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0 && errno == EINTR)
		continue;
}

static void run(struct worker *worker)
{
	worker->job.run(worker->job.context);
	(void)sem_post(&worker->ran);
	(void)eventfd_write(worker->fd, 1);
}

static void *serve(void *context)
{
	struct worker *worker = context;

	(void)pthread_setname_np(pthread_self(), worker->job.name);
	for (take(&worker->wanted); !worker->quit; take(&worker->wanted))
		run(worker);
	return NULL;
}

static void on_woken(evutil_socket_t fd, short what, void *context)
{
	struct worker *worker = context;
	eventfd_t count;

	(void)what;
	(void)eventfd_read(fd, &count);
	if (sem_trywait(&worker->ran) < 0)
		return; /* worker_finish() came first. */
	worker->busy = false;
	worker->job.done(worker->job.context);
}

int worker_new(struct event_base *base, const struct worker_job *job, struct worker **ret)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	int r;

	if (!worker)
		return -ENOMEM;
	worker->job = *job;
	(void)sem_init(&worker->wanted, 0, 0);
	(void)sem_init(&worker->ran, 0, 0);
	worker->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	r = worker->fd < 0 ? -errno : -ENOMEM;
	if (worker->fd >= 0)
		worker->event = event_new(base, worker->fd, EV_READ | EV_PERSIST, on_woken, worker);
	if (!worker->event || event_priority_set(worker->event, DAEMON_PRIORITY_TICK) < 0 ||
	    event_add(worker->event, NULL) < 0) {
		worker_free(worker);
		return r;
	}
	*ret = worker;
	return 0;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	if (worker->busy)
		take(&worker->ran);
	if (worker->has_thread) {
		worker->quit = true;
		(void)sem_post(&worker->wanted);
		(void)pthread_join(worker->thread, NULL);
	}
	if (worker->event)
		event_free(worker->event);
	if (worker->fd >= 0)
		(void)close(worker->fd);
	(void)sem_destroy(&worker->wanted);
	(void)sem_destroy(&worker->ran);
	free(worker);
}

/* Signals are for the event loop. */
static bool make_thread(struct worker *worker)
{
	sigset_t all, before;
	int r;

	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_BLOCK, &all, &before);
	r = pthread_create(&worker->thread, NULL, serve, worker);
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	return r == 0;
}

void worker_start(struct worker *worker)
{
	worker->busy = true;
	if (!worker->has_thread)
		worker->has_thread = make_thread(worker);
	if (worker->has_thread)
		(void)sem_post(&worker->wanted);
	else
		run(worker);
}

bool worker_is_busy(const struct worker *worker)
{
	return worker->busy;
}

void worker_finish(struct worker *worker)
{
	if (!worker->busy)
		return;
	take(&worker->ran);
	worker->busy = false;
	worker->job.done(worker->job.context);
}
