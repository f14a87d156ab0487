/*
 * Writes in bad times, for hardship.py. Each mode prints one line of JSON.
 *
 *     hardship worst SERIES    the CPU time of the slowest single write
 *     hardship full SERIES     a dropped write beside a good one, in a segment too small for all
 *     hardship steady THREADS  1.2 M wide samples a second, and a pause a tick, until stdin ends
 */
#include "bench/common.h"

#include <inttypes.h>
#include <pthread.h>
#include <statclient.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define USAGE "worst|full|steady COUNT"
#define SERIES_MOST 60000
#define THREADS_MOST 256
#define SAMPLERS 100
#define STEP_MS 20

static statd_counter counters[SERIES_MOST];
static statd_sampler samplers[SAMPLERS];
static statd_phase phase, gc_pause;
static unsigned count;

static void declare_counters(void)
{
	char value[16];

	for (unsigned i = 0; i < count; i++) {
		(void)snprintf(value, sizeof(value), "%u", i);
		counters[i] = statd_counter_new("hard.adds", NULL, NULL, STATD_LABELS("i", value));
	}
}

static void declare_samplers(void)
{
	char value[16];

	for (unsigned i = 0; i < SAMPLERS; i++) {
		(void)snprintf(value, sizeof(value), "%u", i);
		samplers[i] =
			statd_sampler_new("hard.samples", "ns", NULL, STATD_LABELS("i", value));
	}
	phase = statd_phase_new("hard.phase", STATD_CONCURRENT, NULL, NULL);
	gc_pause = statd_phase_new("hard.pause", STATD_PAUSE, NULL, NULL);
}

/* From 1 us to 1 s. */
static uint64_t wide_value(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005u + 1442695040888963407u;
	return (1024 + (*seed >> 54)) << (*seed >> 32) % 20;
}

static void write_nothing(uint64_t i)
{
	(void)i;
}

static void write_something(uint64_t i)
{
	static uint64_t seed;

	if (i % 4 == 0)
		statd_add(counters[i / 4 % count], 1);
	else if (i % 4 == 1)
		statd_end_tagged(statd_begin(phase), i);
	else
		statd_sample(samplers[i / 4 % SAMPLERS], wide_value(&seed));
}

static uint64_t worst_of(void (*write)(uint64_t), uint64_t from, uint64_t to)
{
	uint64_t worst = 0, last = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (uint64_t i = from, now; i < to; i++, last = now) {
		write(i);
		now = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		worst = now - last > worst ? now - last : worst;
	}
	return worst;
}

/* In a new thread. Interrupts count as its CPU time, so it also times doing nothing. */
static void *find_worst(void *unused)
{
	uint64_t first = worst_of(write_something, 0, 1);
	uint64_t later = worst_of(write_something, 1, UINT64_C(8) * count);

	printf("{\"first\":%" PRIu64 ",\"later\":%" PRIu64 ",\"nothing\":%" PRIu64 "}\n", first,
	       later, worst_of(write_nothing, 1, UINT64_C(8) * count));
	return unused;
}

#define TIMED_WRITES 1000000
#define NS_OF(write)                                                                \
	({                                                                          \
		uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);                 \
		for (uint64_t i = 0; i < TIMED_WRITES; i++)                         \
			(write);                                                    \
		(double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / TIMED_WRITES; \
	})

/* The first series have their room before the rest fill the segment. */
static void time_drops(void)
{
	statd_counter counter = statd_counter_new("good.adds", NULL, NULL, NULL);
	statd_sampler sampler = statd_sampler_new("good.samples", NULL, NULL, NULL);
	double add = NS_OF(statd_add(counter, 1)), sample = NS_OF(statd_sample(sampler, i % 64));

	declare_counters();
	declare_samplers();
	printf("{\"writes\":%d,\"add\":%f,\"sample\":%f,", 2 * TIMED_WRITES, add, sample);
	printf("\"dropped_add\":%f,", NS_OF(statd_add(counters[count - 1], 1)));
	printf("\"dropped_sample\":%f}\n", NS_OF(statd_sample(samplers[SAMPLERS - 1], i % 64)));
}

static atomic_bool is_ending;
static _Atomic uint64_t samples_made, pauses_made;

static void *write_steadily(void *number)
{
	const unsigned per_step = 1200 * STEP_MS / count;
	uint64_t seed = (uintptr_t)number;

	for (unsigned step = 0; !is_ending; step++) {
		for (unsigned i = 0; i < per_step; i++)
			statd_sample(samplers[i % SAMPLERS], wide_value(&seed));
		samples_made += per_step;
		if (!number && step % (100 / STEP_MS) == 0) {
			statd_end(statd_begin(gc_pause));
			pauses_made++;
		}
		usleep(STEP_MS * 1000);
	}
	return NULL;
}

static void run_threads(unsigned threads, void *(*work)(void *))
{
	pthread_t ids[THREADS_MOST];

	for (uintptr_t i = 0; i < threads; i++)
		if (pthread_create(&ids[i], NULL, work, (void *)i) != 0)
			die("cannot start a thread");
	while (work == write_steadily && getchar() != EOF)
		;
	is_ending = true;
	for (unsigned i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
}

int main(int argc, char **argv)
{
	bool is_steady = argc > 1 && strcmp(argv[1], "steady") == 0;

	count = count_argument(argc, argv, 2, is_steady ? THREADS_MOST : SERIES_MOST, USAGE);
	if (strcmp(argv[1], "full") == 0) {
		time_drops();
	} else if (is_steady) {
		declare_samplers();
		run_threads(count, write_steadily);
		printf("{\"samples\":%" PRIu64 ",\"pauses\":%" PRIu64 "}\n", (uint64_t)samples_made,
		       (uint64_t)pauses_made);
	} else {
		declare_counters();
		declare_samplers();
		statd_add(statd_counter_new("first", NULL, NULL, NULL), 1);
		run_threads(1, find_worst);
	}
	return 0;
}
