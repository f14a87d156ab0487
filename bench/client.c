/*
 * A small client, to be weighed against the same built with -DSTATD_DISABLE. Prints the ns that
 * its first metric took. Then each thread writes 10 counters now and then, until stdin ends.
 */
#include "bench/common.h"

#include <inttypes.h>
#include <pthread.h>
#include <statclient.h>
#include <unistd.h>

#define COUNTERS 10
#define PASS_GAP_US 20000

static statd_counter counters[COUNTERS];

static void *work(void *arg)
{
	for (;;) {
		for (int i = 0; i < COUNTERS; i++)
			statd_add(counters[i], 1);
		usleep(PASS_GAP_US);
	}
	return arg;
}

static void *exit_with_stdin(void *arg)
{
	while (getchar() != EOF)
		;
	_exit(0);
	return arg;
}

int main(int argc, char **argv)
{
	unsigned threads = count_argument(argc, argv, 1, 10000, "THREADS");
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	char name[] = "small.0";
	pthread_t thread;

	counters[0] = statd_counter_new(name, NULL, "A counter", NULL);
	statd_add(counters[0], 1);
	printf("%" PRIu64 "\n", clock_ns(CLOCK_MONOTONIC) - start);
	(void)fflush(stdout);
	for (int i = 1; i < COUNTERS; i++) {
		name[sizeof(name) - 2]++;
		counters[i] = statd_counter_new(name, NULL, "A counter", NULL);
	}
	for (unsigned i = 0; i < threads; i++)
		if (pthread_create(&thread, NULL, i ? work : exit_with_stdin, NULL) != 0)
			die("cannot start a thread");
	work(NULL);
}
