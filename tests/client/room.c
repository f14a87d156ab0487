/* A segment's room is bounded in bad times, comes back, and cannot be taken from counters or
 * pauses. */
#include "tests/client/fixture.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define THREADS 64
#define SAMPLERS 100
#define MIB (UINT64_C(1) << 20)
#define PER_TICK 2000 /* Samples of each thread: 1.3 million a second in all. */

static statd_sampler samplers[SAMPLERS];
static statd_counter counter;
static statd_phase gc_pause;
static pthread_barrier_t barrier;
static pthread_t threads[THREADS];
static void (*job)(void);
static atomic_uint failures;

static void *do_jobs(void *unused)
{
	while (pthread_barrier_wait(&barrier), job) {
		job();
		(void)pthread_barrier_wait(&barrier);
	}
	return unused;
}

/* NULL ends the threads. */
static void in_all_threads(void (*next)(void))
{
	job = next;
	(void)pthread_barrier_wait(&barrier);
	if (next)
		(void)pthread_barrier_wait(&barrier);
	for (size_t i = 0; !next && i < THREADS; i++)
		ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
}

static void start_threads(void)
{
	char name[16];

	counter = statd_counter_new("counter", NULL, NULL, NULL);
	gc_pause = statd_phase_new("pause", STATD_PAUSE, NULL, NULL);
	for (int i = 0; i < SAMPLERS; i++) {
		(void)snprintf(name, sizeof(name), "s%d", i);
		samplers[i] = statd_sampler_new(name, "ns", NULL, NULL);
	}
	start();
	ck_assert_int_eq(pthread_barrier_init(&barrier, NULL, THREADS + 1), 0);
	for (size_t i = 0; i < THREADS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, do_jobs, NULL), 0);
}

static uint64_t size_of_segment(void)
{
	struct stat file;

	ck_assert_int_eq(fstat(observer->fd, &file), 0);
	return (uint64_t)file.st_blocks * 512;
}

/* From 1 us to 1 s. */
static void sample_for_a_tick(void)
{
	static _Thread_local uint64_t seed;

	for (int i = 0; i < PER_TICK; i++) {
		uint64_t random = unit_random(&seed);

		statd_sample(samplers[i % SAMPLERS], (1024 + random % 1024) << (random >> 32) % 20);
	}
}

static void count_and_pause(void)
{
	statd_add(counter, 1);
	statd_end(statd_begin(gc_pause));
}

static void tick(int count)
{
	while (count--) {
		in_all_threads(sample_for_a_tick);
		observer_wait(observer, 1);
	}
}

static void assert_counted_and_paused(void)
{
	harvest();
	ck_assert_uint_eq(observer_find(observer, "counter")->sum.lo, THREADS);
	ck_assert_uint_eq(observer_find(observer, "pause")->pauses, THREADS);
}

START_TEST(an_outage_takes_bounded_room_and_gives_it_back)
{
	const int outage = 40;
	uint64_t usual;

	start_threads();
	tick(2);
	usual = size_of_segment();
	for (int i = 0; i < outage; i++)
		in_all_threads(sample_for_a_tick);
	in_all_threads(count_and_pause);
	ck_assert_uint_le(size_of_segment(), 4 * usual + 32 * MIB);
	assert_counted_and_paused();
	tick(5);
	ck_assert_uint_le(size_of_segment(), 2 * usual + 6 * MIB);
	ck_assert_uint_eq(observer_find(observer, "s7")->count,
			  (uint64_t)(outage + 7) * THREADS * PER_TICK / SAMPLERS);
	in_all_threads(NULL);
}
END_TEST

static void prepare_all(void)
{
	for (int i = 0; i < SAMPLERS; i++)
		failures += statd_prepare(samplers[i]) != 0;
}

START_TEST(prepared_samplers_fit_and_never_take_the_room_of_counters_or_pauses)
{
	if (_i)
		ck_assert_int_eq(setenv("STATD_MAX_BYTES", "32M", 1), 0);
	start_threads();
	in_all_threads(prepare_all);
	ck_assert_int_eq(failures > 0, _i);
	in_all_threads(count_and_pause);
	assert_counted_and_paused();
	in_all_threads(NULL);
}
END_TEST

START_TEST(each_write_in_a_full_segment_is_kept_or_counted)
{
	enum {
		COUNTERS = 4000,
		ROUNDS = 100
	};
	static statd_counter counters[COUNTERS];
	statd_sampler sampler;
	uint64_t kept = 0, seed = 1;
	char name[16];

	ck_assert_int_eq(setenv("STATD_MAX_BYTES", "512K", 1), 0);
	start();
	sampler = statd_sampler_new("sampler", NULL, NULL, NULL);
	statd_sample(sampler, 1);
	for (int i = 0; i < COUNTERS; i++) {
		(void)snprintf(name, sizeof(name), "c%d", i);
		counters[i] = statd_counter_new(name, NULL, NULL, NULL);
	}
	for (int i = 0; i < ROUNDS * COUNTERS; i++) {
		statd_add(counters[i % COUNTERS], 1);
		statd_sample(sampler, unit_random(&seed) >> (30 + i % 30));
		if (i % 100000 == 0)
			observer_wait(observer, 1);
	}
	harvest();
	for (size_t i = 2; i < observer->end; i++)
		kept += observer->series[i].sum.lo;
	kept += observer_find(observer, "sampler")->count;
	ck_assert_uint_gt(drops(SHM_DROP_SPACE), ROUNDS * COUNTERS / 2);
	ck_assert_uint_eq(kept + drops(SHM_DROP_SPACE), 2 * ROUNDS * COUNTERS + 1);
}
END_TEST

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	int count = 0;

	ck_assert_ptr_nonnull(maps);
	for (int c; (c = getc(maps)) != EOF;)
		count += c == '\n';
	(void)fclose(maps);
	return count;
}

static void do_nothing(void)
{
}

static void add_one(void)
{
	statd_add(counter, 1);
}

/* A process may have only 65,530, and each thread's stack takes two. */
START_TEST(threads_that_write_take_far_fewer_mappings_than_one_each)
{
	int before;

	start_threads();
	in_all_threads(do_nothing);
	before = count_mappings();
	in_all_threads(add_one);
	ck_assert_int_lt(count_mappings() - before, THREADS / 2);
	in_all_threads(NULL);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_checked_fixture(tests, observer_make_dir, finish);
	tcase_add_test(tests, an_outage_takes_bounded_room_and_gives_it_back);
	tcase_add_loop_test(
		tests, prepared_samplers_fit_and_never_take_the_room_of_counters_or_pauses, 0, 2);
	tcase_add_test(tests, each_write_in_a_full_segment_is_kept_or_counted);
	tcase_add_test(tests, threads_that_write_take_far_fewer_mappings_than_one_each);
}
