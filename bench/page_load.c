/*
 * bench/page_load.c: a large app for the page to show. Each of its threads has states and stalls,
 * and each second it pauses and writes every series. Prints "ready", and ends with stdin.
 */
#include "bench/common.h"

#include <poll.h>
#include <pthread.h>
#include <statclient.h>
#include <unistd.h>

#define USAGE "COUNTERS SAMPLERS THREADS"
#define SAMPLES_A_SECOND 50
#define STACK_SIZE (256 << 10)

static statd_state idle, working;
static statd_phase stall;

static void *work(void *number)
{
	statd_thread_set("worker", (int)(intptr_t)number, NULL);
	for (;;) {
		statd_enter(working);
		statd_end(statd_begin(stall));
		statd_enter(idle);
		sleep(2);
	}
	return NULL;
}

static void start_threads(unsigned count)
{
	pthread_attr_t small;
	pthread_t thread;

	idle = statd_state_new("idle");
	working = statd_state_new("working");
	stall = statd_phase_new("lock", STATD_STALL, NULL, NULL);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_SIZE);
	for (uintptr_t i = 0; i < count; i++)
		if (pthread_create(&thread, &small, work, (void *)i) != 0)
			die("cannot start a thread");
}

int main(int argc, char **argv)
{
	unsigned n_counters = count_argument(argc, argv, 1, 100000, USAGE);
	unsigned n_samplers = count_argument(argc, argv, 2, 10000, USAGE);
	statd_counter *counters = calloc(n_counters, sizeof(*counters));
	statd_sampler *samplers = calloc(n_samplers, sizeof(*samplers));
	char id[16];
	const char *const labels[] = { "id", id, NULL };
	statd_phase gc;

	if (!counters || !samplers)
		die("calloc");
	statd_init("large");
	gc = statd_phase_new("gc", STATD_PAUSE, NULL, NULL);
	for (unsigned i = 0; i < n_counters || i < n_samplers; i++) {
		(void)snprintf(id, sizeof(id), "%u", i);
		if (i < n_counters)
			counters[i] = statd_counter_new("requests", NULL, NULL, labels);
		if (i < n_samplers)
			samplers[i] = statd_sampler_new("latency", "ns", NULL, labels);
	}
	start_threads(count_argument(argc, argv, 3, 10000, USAGE));
	puts("ready");
	(void)fflush(stdout);
	do {
		statd_timer pause = statd_begin(gc);

		for (unsigned i = 0; i < n_counters; i++)
			statd_add(counters[i], 1 + i % 100);
		statd_end(pause);
		for (unsigned i = 0; i < n_samplers * SAMPLES_A_SECOND; i++)
			statd_sample(samplers[i % n_samplers],
				     (uint64_t)random() >> (8 + random() % 8));
	} while (poll(&(struct pollfd){ .events = POLLIN }, 1, 1000) == 0);
	free(counters);
	free(samplers);
	return 0;
}
