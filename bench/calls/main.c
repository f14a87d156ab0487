/*
 * Times every case in short slices, taking turns in a new order each round, so that whatever else
 * the machine does falls on all alike. Prints a line of JSON for each case.
 *
 * A cost is the time of one core for one call: with no more threads than cores, the threads' mean
 * time; with more, the slice's whole time, shared among the cores.
 */
#include "config.h"

#include "bench/calls/case.h"
#include "bench/common.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define USAGE "THREADS ROUNDS SLICE_US"
#define THREADS_MAX 4096
#define ROUNDS_MAX 1000
#define CASES_MAX 128
#define TICK_US 100000
#define CALIBRATIONS 5

struct runner {
	struct lane lane;
	pthread_t thread;
	uint64_t start, end, cpu;
};

struct result {
	const struct bench_case *what;
	uint64_t slice_calls, calls, recorded;
	unsigned rounds;
	double wall[ROUNDS_MAX], cpu[ROUNDS_MAX];
};

uint64_t values[VALUES];
uint64_t *far_words;
char tenants[SPREAD][16];

static struct runner *runners;
static unsigned threads, cores;
static pthread_barrier_t barrier;
static _Atomic unsigned ready;
static const struct result *current; /* NULL ends the threads. */

uint64_t lanes_total(void)
{
	uint64_t total = 0;

	for (unsigned t = 0; t < threads; t++)
		for (unsigned k = 0; k < SPREAD; k++)
			total += runners[t].lane.counters[k] + runners[t].lane.moments[k].count;
	return total;
}

static void *run_slices(void *arg)
{
	struct runner *runner = arg;

	for (;;) {
		pthread_barrier_wait(&barrier);
		if (!current)
			return NULL;
		/* A barrier wakes its threads one by one, and they are to contend. */
		for (ready++; ready < threads;)
			sched_yield();
		runner->cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		runner->start = clock_ns(CLOCK_MONOTONIC);
		current->what->run(&runner->lane, current->slice_calls);
		runner->end = clock_ns(CLOCK_MONOTONIC);
		runner->cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - runner->cpu;
		pthread_barrier_wait(&barrier);
	}
}

static void time_slice(struct result *result, unsigned round)
{
	uint64_t (*total)(void) = result->what->total;
	uint64_t before = total ? total() : 0, first = UINT64_MAX, last = 0, wall = 0, cpu = 0;
	uint64_t calls = result->slice_calls * threads;

	current = result;
	ready = 0;
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	for (const struct runner *r = runners; r < runners + threads; r++) {
		first = r->start < first ? r->start : first;
		last = r->end > last ? r->end : last;
		wall += r->end - r->start;
		cpu += r->cpu;
	}
	if (threads > cores)
		wall = (last - first) * cores;
	result->wall[round] = (double)wall / (double)calls;
	result->cpu[round] = (double)cpu / (double)calls;
	result->calls += calls;
	result->recorded += total ? total() - before : 0;
}

/* Finds how many calls fill a slice. The number is even, so that a case that alternates between two
 * states changes state at each call. */
static void calibrate(struct result *result, uint64_t slice_ns)
{
	uint64_t limit = result->what->max_calls ? result->what->max_calls : UINT32_MAX;
	double fit;

	if (result->what->regime == SUSTAINED)
		slice_ns *= 100;
	time_slice(result, 0);
	fit = fmin((double)slice_ns / result->cpu[0], (double)limit);
	result->slice_calls = (uint64_t)fmax(fit / 2, 1) * 2;
}

static void start_runners(void)
{
	cpu_set_t allowed, one;

	runners = aligned_alloc(_Alignof(struct runner), threads * sizeof(*runners));
	if (!runners || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		die("cannot set up the threads");
	memset(runners, 0, threads * sizeof(*runners));
	cores = (unsigned)CPU_COUNT(&allowed);
	pthread_barrier_init(&barrier, NULL, threads + 1);
	for (size_t t = 0, cpu = 0; t < threads; t++, cpu++) {
		runners[t].lane.random = t;
		if (pthread_create(&runners[t].thread, NULL, run_slices, &runners[t]) != 0)
			die("cannot start a thread");
		if (threads == 1)
			break;
		/* Dealt out by hand: a slice is over before the kernel would balance them. */
		while (!CPU_ISSET(cpu % CPU_SETSIZE, &allowed))
			cpu++;
		CPU_ZERO(&one);
		CPU_SET(cpu % CPU_SETSIZE, &one);
		pthread_setaffinity_np(runners[t].thread, sizeof(one), &one);
	}
}

static void stop_runners(void)
{
	current = NULL;
	pthread_barrier_wait(&barrier);
	for (unsigned t = 0; t < threads; t++)
		pthread_join(runners[t].thread, NULL);
}

static size_t gather_cases(struct result *results)
{
	const struct bench_case *sets[] = {
		baseline_cases(),   statd_cases(), shared_cases(), statsd_cases(),
#ifdef HAVE_MMV
		mmv_cases(),
#endif
#ifdef HAVE_PROMETHEUS
		prometheus_cases(),
#endif
#ifdef HAVE_LTTNG
		lttng_cases(),
#endif
	};
	size_t count = 0;

	for (size_t i = 0; i < sizeof(sets) / sizeof(sets[0]); i++)
		for (const struct bench_case *c = sets[i]; c && c->name && count < CASES_MAX; c++)
			results[count++].what = c;
	return count;
}

static void shuffle(size_t *order, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		size_t j = (size_t)lrand48() % (i + 1);

		order[i] = order[j];
		order[j] = i;
	}
}

/* Gives each case of that regime so many slices. */
static void time_rounds(struct result *results, size_t count, enum regime regime, unsigned rounds,
			uint64_t slice_ns)
{
	size_t order[CASES_MAX] = { 0 };

	/* Over several ticks, since the first writes make their cells and histograms. */
	for (int step = 0; step < CALIBRATIONS; step++) {
		for (size_t i = 0; i < count; i++)
			if (results[i].what->regime == regime)
				calibrate(&results[i], slice_ns);
		usleep((useconds_t)(slice_ns / 20));
	}
	for (unsigned round = 0; round < rounds; round++) {
		if (regime == BURST)
			usleep(3 * TICK_US / 2);
		shuffle(order, count);
		for (size_t i = 0; i < count; i++) {
			struct result *result = &results[order[i]];

			if (result->what->regime != regime)
				continue;
			/* The next overwrites this one, which only warms the caches. */
			if (regime == WARM && !result->what->max_calls)
				time_slice(result, result->rounds);
			time_slice(result, result->rounds++);
		}
	}
}

static void print_list(const char *key, const double *list, unsigned count)
{
	printf(",\"%s\":", key);
	for (unsigned i = 0; i < count; i++)
		printf("%c%.4f", i ? ',' : '[', list[i]);
	putchar(']');
}

static void print_result(const struct result *result)
{
	printf("{\"case\":\"%s\",\"calls\":%" PRIu64, result->what->name, result->calls);
	if (result->what->total)
		printf(",\"recorded\":%" PRIu64, result->recorded);
	print_list("wall", result->wall, result->rounds);
	print_list("cpu", result->cpu, result->rounds);
	puts("}");
}

int main(int argc, char **argv)
{
	static struct result results[CASES_MAX];
	unsigned rounds = count_argument(argc, argv, 2, ROUNDS_MAX, USAGE);
	uint64_t slice_ns = count_argument(argc, argv, 3, 1000000, USAGE) * UINT64_C(1000);
	size_t count;

	threads = count_argument(argc, argv, 1, THREADS_MAX, USAGE);
	for (size_t i = 0; i < VALUES; i++)
		values[i] = (uint64_t)pow(10, 3 + 3 * drand48());
	for (size_t i = 0; i < SPREAD; i++)
		(void)snprintf(tenants[i], sizeof(tenants[i]), "tenant-%zu", i);
	far_words = malloc(FAR_WORDS * sizeof(*far_words));
	if (!far_words)
		die("malloc");
	memset(far_words, 1, FAR_WORDS * sizeof(*far_words));
	count = gather_cases(results);
	start_runners();
	for (size_t i = 0; i < count; i++)
		results[i].slice_calls = 2 * SPREAD;
	time_rounds(results, count, WARM, rounds, slice_ns);
	time_rounds(results, count, BURST, rounds / 3 + 1, slice_ns);
	time_rounds(results, count, SUSTAINED, rounds / 10 + 1, slice_ns);
	stop_runners();
	for (size_t i = 0; i < count; i++)
		print_result(&results[i]);
	return 0;
}
