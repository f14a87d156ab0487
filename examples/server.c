/*
 * A server with a queue, two workers and a collector. Nearly all of its requests take 0.2 ms, but
 * four in each thousand are slow, each for another reason. statctl explain tells which:
 *
 *     statctl run --profile -- examples/server
 *
 * or, with a daemon running,
 *
 *     examples/server 60 &
 *     statctl worst request
 *     statctl explain request --tag 400
 */
#include "example.h"

#include <pthread.h>
#include <statclient.h>
#include <stdbool.h>

#define USAGE "[SECONDS [SLOW_MS]]"
#define WORKERS 2
#define QUEUE_SIZE 4096
#define REQUESTS_PER_SECOND 1000

/* By a request's id, modulo 1000. */
enum {
	MEETS_COLLECTION = 200,	  /* The collector stops the workers. */
	FOLLOWS_REINDEXING = 400, /* Every worker has a long job, so it waits in the queue. */
	MEETS_BACKUP = 600,	  /* Another thread holds the lock that it needs. */
	HAS_LARGE_REPLY = 800,	  /* It calls a slow function. */
};

struct request {
	uint64_t id; /* 0 is a job of reindexing, which nobody waits for. */
	statd_timer whole, queued;
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct request items[QUEUE_SIZE];
	size_t first, end, unfinished;
	bool is_closed;
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
/* Workers hold it to read while they touch the heap, and the collector to write. */
static pthread_rwlock_t heap_lock = PTHREAD_RWLOCK_INITIALIZER;
static statd_phase request, queued, lock_wait, render, gc, gc_mark, gc_sweep;
static statd_state idle, working, reindexing;
static double slow; /* Seconds. */

static void declare(void)
{
	statd_init("server");
	request = statd_phase_new("request", STATD_CONCURRENT, "From arrival to reply", NULL);
	queued = statd_phase_new("request.queue", STATD_CONCURRENT, "Waiting for a worker", NULL);
	lock_wait =
		statd_phase_new("request.lock", STATD_STALL, "Waiting for the table's lock", NULL);
	render = statd_phase_new("request.render", STATD_CONCURRENT, "Making the reply", NULL);
	gc = statd_phase_new("gc", STATD_PAUSE, "A collection, for which all workers stop", NULL);
	gc_mark = statd_phase_new("gc.mark", STATD_CONCURRENT, NULL, NULL);
	gc_sweep = statd_phase_new("gc.sweep", STATD_CONCURRENT, NULL, NULL);
	idle = statd_state_new("idle");
	working = statd_state_new("working");
	reindexing = statd_state_new("reindexing");
}

static inline __attribute__((always_inline)) void compute_for(double seconds)
{
	double until = seconds_now() + seconds;

	while (seconds_now() < until)
		for (volatile int i = 0; i < 1000; i++)
			continue;
}

static __attribute__((noinline)) void compress_large_reply(void)
{
	compute_for(slow);
}

static __attribute__((noinline)) void handle(struct request *item)
{
	statd_timer timer;

	/* The tag ties together the phases of one request, on whichever thread they end. */
	statd_end_tagged(item->queued, item->id);
	pthread_rwlock_rdlock(&heap_lock);
	timer = statd_begin(lock_wait);
	pthread_mutex_lock(&table_lock);
	statd_end_tagged(timer, item->id);
	pthread_mutex_unlock(&table_lock);

	timer = statd_begin(render);
	compute_for(0.0002);
	if (item->id % 1000 == HAS_LARGE_REPLY)
		compress_large_reply();
	statd_end_tagged(timer, item->id);
	pthread_rwlock_unlock(&heap_lock);
	statd_end_tagged(item->whole, item->id);
}

static void push(uint64_t id)
{
	struct request item = { .id = id };

	if (id) {
		item.whole = statd_begin(request);
		item.queued = statd_begin(queued);
	}
	pthread_mutex_lock(&queue.lock);
	while (queue.end - queue.first == QUEUE_SIZE)
		pthread_cond_wait(&queue.changed, &queue.lock);
	queue.items[queue.end++ % QUEUE_SIZE] = item;
	queue.unfinished++;
	pthread_cond_broadcast(&queue.changed);
	pthread_mutex_unlock(&queue.lock);
}

static void *work(void *number)
{
	statd_thread_set("worker", *(int *)number, NULL);
	pthread_mutex_lock(&queue.lock);
	for (;;) {
		struct request item;

		statd_enter(idle);
		while (queue.first == queue.end && !queue.is_closed)
			pthread_cond_wait(&queue.changed, &queue.lock);
		if (queue.first == queue.end)
			break;
		item = queue.items[queue.first++ % QUEUE_SIZE];
		pthread_mutex_unlock(&queue.lock);
		statd_enter(item.id ? working : reindexing);
		if (item.id)
			handle(&item);
		else
			sleep_for(slow);
		pthread_mutex_lock(&queue.lock);
		queue.unfinished--;
		pthread_cond_broadcast(&queue.changed);
	}
	pthread_mutex_unlock(&queue.lock);
	return NULL;
}

static void wait_until_idle(void)
{
	pthread_mutex_lock(&queue.lock);
	while (queue.unfinished)
		pthread_cond_wait(&queue.changed, &queue.lock);
	pthread_mutex_unlock(&queue.lock);
}

static void collect_during(uint64_t id)
{
	statd_timer pause, part;

	pthread_rwlock_wrlock(&heap_lock);
	push(id);
	pause = statd_begin(gc);
	part = statd_begin(gc_mark);
	compute_for(1.2 * slow);
	statd_end(part);
	part = statd_begin(gc_sweep);
	compute_for(0.3 * slow);
	statd_end(part);
	statd_end(pause);
	pthread_rwlock_unlock(&heap_lock);
}

/* The client waits for each slow request, so that one cause does not run into the next. */
static void send_request(uint64_t id)
{
	if (id % 200 == 0)
		wait_until_idle();
	switch (id % 1000) {
	case MEETS_COLLECTION:
		collect_during(id);
		break;
	case FOLLOWS_REINDEXING:
		for (int i = 0; i < WORKERS; i++)
			push(0);
		push(id);
		break;
	case MEETS_BACKUP:
		pthread_mutex_lock(&table_lock);
		push(id);
		sleep_for(slow);
		pthread_mutex_unlock(&table_lock);
		break;
	default:
		push(id);
	}
	if (id % 200 == 0)
		wait_until_idle();
}

int main(int argc, char **argv)
{
	double seconds = argument(argc, argv, 1, 1, 1e6, USAGE);
	uint64_t n = (uint64_t)(seconds * REQUESTS_PER_SECOND);
	pthread_t workers[WORKERS];
	int numbers[WORKERS];

	slow = argument(argc, argv, 2, 50, 1e4, USAGE) / 1000;
	declare();
	statd_thread_set("client", 0, NULL);
	for (int i = 0; i < WORKERS; i++) {
		numbers[i] = i;
		must(pthread_create(&workers[i], NULL, work, &numbers[i]), "start a worker");
	}
	for (uint64_t id = 1; id <= n; id++) {
		send_request(id);
		sleep_for(1.0 / REQUESTS_PER_SECOND);
	}
	pthread_mutex_lock(&queue.lock);
	queue.is_closed = true;
	pthread_cond_broadcast(&queue.changed);
	pthread_mutex_unlock(&queue.lock);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("served %llu requests\n", (unsigned long long)n);
	return 0;
}
