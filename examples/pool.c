/*
 * What a work-stealing scheduler reports: each worker's states, tallies by worker and by cluster,
 * how many tasks wait, and how often a try to find one succeeds.
 *
 *     statctl run -- examples/pool 3
 *     statctl get 'ready.*' --by group      (while it runs beside statd)
 */
#include "examples/example.h"

#include <inttypes.h>
#include <pthread.h>
#include <statclient.h>
#include <stdatomic.h>
#include <stdbool.h>

#define USAGE "[SECONDS [WORKERS [STEPS_PER_TASK]]]"
#define WORKERS_MAX 64
#define CLUSTER_SIZE 2
#define JOB_DEPTH 14 /* A task of depth d spawns two of depth d - 1. */
#define DEQUE_SIZE 64

struct worker {
	_Alignas(128) pthread_mutex_t lock;
	int deque[DEQUE_SIZE]; /* The owner works at the bottom, and thieves take from the top. */
	unsigned top, bottom;
	int id;
	uint64_t tasks, random;
	pthread_t thread;
};

/* X.attempt and X.success get the ratio X.ratio by themselves. */
struct tries {
	statd_counter attempt, success;
};

static struct worker workers[WORKERS_MAX];
static int worker_count, steps_per_task;
static atomic_bool stopping;

static struct tries local_pops, steals;
static statd_counter pushes;
static statd_level waiting;
static statd_sampler loot;
static statd_state working, stealing, sleeping;

static void declare_metrics(void)
{
	pushes = statd_counter_new("ready.push", NULL, "Tasks made", NULL);
	local_pops.attempt = statd_counter_new("ready.pop.local.attempt", NULL, NULL, NULL);
	local_pops.success = statd_counter_new("ready.pop.local.success", NULL, NULL, NULL);
	steals.attempt = statd_counter_new("ready.pop.steal.attempt", NULL, NULL, NULL);
	steals.success = statd_counter_new("ready.pop.steal.success", NULL, NULL, NULL);
	statd_ratio_new("ready.stolen", "ready.pop.steal.success",
			"ready.pop.local.success+ready.pop.steal.success",
			"Share of tasks that changed workers");
	waiting = statd_level_new("ready.waiting", NULL, "Tasks in all deques", NULL);
	loot = statd_sampler_new("ready.loot", NULL, "Tasks that a steal yields", NULL);
	working = statd_state_new("work");
	stealing = statd_state_new("steal");
	sleeping = statd_state_new("sleep");
}

static void push(struct worker *self, int task)
{
	statd_add(pushes, 1);
	statd_level_add(waiting, 1);
	pthread_mutex_lock(&self->lock);
	self->deque[self->bottom++ % DEQUE_SIZE] = task;
	pthread_mutex_unlock(&self->lock);
}

/* Returns a task, or 0. */
static int pop(struct worker *self, struct worker *from)
{
	const struct tries *tries = from == self ? &local_pops : &steals;
	int task = 0;

	statd_add(tries->attempt, 1);
	pthread_mutex_lock(&from->lock);
	if (from->top != from->bottom)
		task = from->deque[(from == self ? --from->bottom : from->top++) % DEQUE_SIZE];
	pthread_mutex_unlock(&from->lock);
	if (task) {
		statd_add(tries->success, 1);
		statd_level_add(waiting, -1); /* Perhaps not in the thread that raised it. */
	}
	return task;
}

static void run(struct worker *self, int task)
{
	uint64_t x = self->random;

	if (task > 1) {
		push(self, task - 1);
		push(self, task - 1);
	}
	for (int i = 0; i < steps_per_task; i++)
		x = (x ^ x >> 29) * 6364136223846793005u + 1;
	self->random = x;
	self->tasks++;
}

static int steal(struct worker *self)
{
	for (int i = 1; i < worker_count; i++) {
		int task = pop(self, &workers[(self->id + i) % worker_count]);

		if (task) {
			statd_sample(loot, (UINT64_C(1) << task) - 1);
			return task;
		}
	}
	return 0;
}

static void *work(void *arg)
{
	struct worker *self = arg;
	char cluster[32];

	snprintf(cluster, sizeof(cluster), "cluster%d", self->id / CLUSTER_SIZE);
	statd_thread_set("worker", self->id, cluster);
	while (!stopping) {
		int task;

		statd_enter(stealing);
		task = steal(self);
		if (!task && self->id != 0) {
			statd_enter(sleeping);
			sleep_for(100e-6);
			continue;
		}
		statd_enter(working);
		if (task)
			run(self, task);
		else
			push(self, JOB_DEPTH); /* Worker 0 brings in the next job. */
		while ((task = pop(self, self)))
			run(self, task);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	double seconds = argument(argc, argv, 1, 3, 1e9, USAGE), start;
	uint64_t tasks = 0;

	worker_count = (int)argument(argc, argv, 2, 4, WORKERS_MAX, USAGE);
	steps_per_task = (int)argument(argc, argv, 3, 500, 1e6, USAGE);
	declare_metrics();
	for (int i = 0; i < worker_count; i++) {
		workers[i].id = i;
		pthread_mutex_init(&workers[i].lock, NULL);
	}
	start = seconds_now();
	for (int i = 0; i < worker_count; i++)
		must(pthread_create(&workers[i].thread, NULL, work, &workers[i]), "start a thread");
	sleep_for(seconds);
	stopping = true;
	for (int i = 0; i < worker_count; i++) {
		pthread_join(workers[i].thread, NULL);
		tasks += workers[i].tasks;
	}
	printf("%" PRIu64 " tasks in %.6f s\n", tasks, seconds_now() - start);
	return 0;
}
