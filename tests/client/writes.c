/* What is written is what a reader in the same process gets, whenever that reads. */
#include "base/sys.h"
#include "proto/bucket.h"
#include "tests/client/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

static void model_sample(struct seen *model, uint64_t value)
{
	model->min = value < model->min || !model->count ? value : model->min;
	model->max = value > model->max ? value : model->max;
	model->sum = wide_add(model->sum, wide_of_unsigned(value));
	model->shape += observer_weight(shm_bucket(value));
	model->count++;
}

static void check_samples(const char *name, const struct seen *model)
{
	ck_assert_mem_eq(&observer_find(observer, name)->sum, &model->sum,
			 offsetof(struct seen, pauses) - offsetof(struct seen, sum));
}

/* Each series has its own stretch of sizes, from one value to all, and a few far outside. */
static uint64_t value_for(uint64_t *seed, uint64_t series)
{
	uint64_t spread = unit_random_below(seed, 500) ? 1 + series % 8 * (series % 8) : 63;

	if (series % 16 == 0 && spread == 1)
		return series * series * series;
	return unit_random(seed) >> (1 + (series + unit_random_below(seed, spread)) % 63);
}

START_TEST(random_writes_add_up_as_a_plain_model_does)
{
	enum {
		SERIES = 60
	};
	struct seen model[SERIES] = { 0 };
	statd_sampler samplers[SERIES];
	statd_level levels[SERIES];
	struct wide level_sums[SERIES] = { 0 };
	uint64_t seed = (uint64_t)_i;
	char name[16];

	start();
	for (int i = 0; i < SERIES; i++) {
		(void)snprintf(name, sizeof(name), "s%d", i);
		samplers[i] = statd_sampler_new(name, NULL, NULL, NULL);
		name[0] = 'l';
		levels[i] = statd_level_new(name, NULL, NULL, NULL);
	}
	for (int step = 0; step < 200000; step++) {
		uint64_t i = unit_random_below(&seed, SERIES);
		uint64_t value = value_for(&seed, i);
		int64_t change = step % 2 ? (int64_t)value : -(int64_t)value;

		statd_sample(samplers[i], value);
		statd_level_add(levels[i], change);
		level_sums[i] = wide_add(level_sums[i], wide_of(change));
		model_sample(&model[i], value);
		if (unit_random_below(&seed, 15000 << 2 * _i) == 0)
			harvest();
	}
	harvest();
	for (int i = 0; i < SERIES; i++) {
		(void)snprintf(name, sizeof(name), "s%d", i);
		check_samples(name, &model[i]);
		name[0] = 'l';
		ck_assert_mem_eq(&observer_find(observer, name)->sum, &level_sums[i],
				 sizeof(struct wide));
	}
}
END_TEST

START_TEST(a_phase_has_the_durations_that_its_ends_returned)
{
	statd_phase phase = statd_phase_new("phase", (enum statd_phase_kind)_i, NULL, NULL);
	struct seen model = { 0 };
	uint64_t seed = 1;

	start();
	for (int step = 0; step < 100000; step++) {
		statd_timer timer = statd_begin(phase);

		for (volatile uint64_t left = unit_random_below(&seed, 50); left; left--)
			;
		model_sample(&model, statd_end(timer));
		if (step % 100 == 0) {
			statd_phase_record(phase, 1, 100);
			model_sample(&model, 99);
		}
		if (unit_random_below(&seed, 5000) == 0) {
			harvest();
			check_samples("phase", &model);
		}
	}
	harvest();
	check_samples("phase", &model);
	ck_assert_uint_eq(observer_find(observer, "phase")->pauses, _i ? model.count : 0);
	ck_assert_int_eq(observer_find(observer, "phase")->open, 0);
}
END_TEST

START_TEST(a_counter_does_not_wrap_however_often_it_passes_64_bits)
{
	statd_counter counter = statd_counter_new("counter", NULL, NULL, NULL);
	struct wide model = { 0 };
	uint64_t seed = 2;

	start();
	for (int step = 0; step < 20000; step++) {
		uint64_t n = unit_random(&seed) >> (1 + unit_random_below(&seed, 4));

		statd_add(counter, n);
		model = wide_add(model, wide_of_unsigned(n));
		if (unit_random_below(&seed, 20) == 0)
			harvest();
	}
	harvest();
	ck_assert_mem_eq(&observer_find(observer, "counter")->sum, &model, sizeof(model));
}
END_TEST

START_TEST(many_huge_samples_in_one_bucket_keep_their_extremes)
{
	const uint64_t values[] = { INT64_MAX, INT64_MAX - 1, (UINT64_C(65) << 56) - 9,
				    (UINT64_C(64) << 56) + (UINT64_C(1) << 54) };
	statd_sampler sampler = statd_sampler_new("sampler", NULL, NULL, NULL);
	struct seen model = { 0 };

	start();
	for (int i = 0; i < 5000; i++) {
		statd_sample(sampler, values[_i]);
		model_sample(&model, values[_i]);
	}
	harvest();
	check_samples("sampler", &model);
}
END_TEST

START_TEST(a_bucket_holds_its_values_within_one_part_in_64)
{
	start();
	for (uint32_t bucket = 0; bucket < SHM_BUCKETS; bucket++) {
		uint64_t low = shm_bucket_low(bucket), high = shm_bucket_high(bucket);

		ck_assert(shm_bucket(low) == bucket && shm_bucket(high) == bucket &&
			  high - low <= low / 64);
	}
	ck_assert_uint_eq(shm_bucket_high(SHM_BUCKETS - 1), INT64_MAX);
}
END_TEST

START_TEST(values_from_2_to_the_63_and_future_phases_are_refused_and_counted)
{
	statd_counter counter = statd_counter_new("counter", NULL, NULL, NULL);
	statd_sampler sampler = statd_sampler_new("sampler", NULL, NULL, NULL);

	start();
	statd_add(counter, 1);
	statd_sample(sampler, 1);
	statd_add(counter, UINT64_C(1) << 63);
	statd_sample(sampler, UINT64_MAX);
	statd_phase_record(statd_phase_new("phase", STATD_CONCURRENT, NULL, NULL), 2, 1);
	statd_phase_record(statd_phase_new("phase", STATD_CONCURRENT, NULL, NULL), 1,
			   statd_now() + UINT64_C(3600000000000));
	harvest();
	ck_assert_uint_eq(observer_find(observer, "counter")->sum.lo, 1);
	ck_assert_uint_eq(observer_find(observer, "sampler")->count, 1);
	ck_assert_uint_eq(observer_find(observer, "phase")->count, 0);
	ck_assert_uint_eq(drops(SHM_DROP_RANGE), 4);
}
END_TEST

static struct seen brief_model;

/* Most have a few samples, and some enough for runs of buckets. */
static void *live_briefly(void *unused)
{
	static uint64_t count, seed;
	statd_sampler sampler = statd_sampler_new("sampler", NULL, NULL, NULL);

	statd_thread_set(count++ % 2 ? "odd" : "even", 0, NULL);
	statd_add(statd_counter_new("counter", NULL, NULL, NULL), 1);
	for (uint64_t left = count % 10 ? 1 + count % 3 : 100; left; left--) {
		uint64_t value = (unit_random_below(&seed, 100) + 1000) << count % 53;

		statd_sample(sampler, value);
		model_sample(&brief_model, value);
	}
	statd_enter(statd_state_new("work"));
	return unused;
}

START_TEST(threads_that_come_and_go_with_no_daemon_take_bounded_room)
{
	enum {
		THREADS = 5000
	};
	struct stat file;

	start();
	for (int i = 0; i < THREADS; i++)
		in_thread(live_briefly);
	ck_assert_int_eq(fstat(observer->fd, &file), 0);
	ck_assert_int_lt(file.st_blocks * 512, 16 << 20);
	harvest();
	ck_assert_uint_eq(observer_find(observer, "counter")->sum.lo, THREADS);
	check_samples("sampler", &brief_model);
	ck_assert_uint_eq(observer_find(observer, "work")->count, THREADS);
	ck_assert_uint_eq(observer->threads_ended, THREADS);
	ck_assert_uint_lt(observer->thread_items, THREADS / 2);
}
END_TEST

static statd_timer handed_over;

static void *end_timer(void *unused)
{
	statd_end(handed_over);
	return unused;
}

START_TEST(a_pause_is_open_until_any_thread_ends_or_cancels_it)
{
	statd_phase phase = statd_phase_new("pause", STATD_PAUSE, NULL, NULL);
	const struct seen *seen;
	statd_timer cancelled;

	start();
	cancelled = statd_begin(phase);
	handed_over = statd_begin(phase);
	harvest();
	seen = observer_find(observer, "pause");
	ck_assert(seen->open == 2 && seen->pauses == 0);
	in_thread(end_timer);
	statd_cancel(cancelled);
	statd_timers_disable();
	statd_timers_disable();
	statd_timers_enable();
	ck_assert_uint_eq(statd_end(statd_begin(phase)), 0);
	statd_timers_enable();
	{
		STATD_SCOPE(phase);
	}
	harvest();
	ck_assert(seen->open == 0 && seen->pauses == 2 && seen->count == 2);
}
END_TEST

START_TEST(what_a_full_log_drops_is_counted_exactly)
{
	enum {
		WRITES = 900000
	};
	statd_phase phase = statd_phase_new("pause", STATD_STALL, NULL, NULL);
	statd_event event = statd_event_new("event", "n:uint text:str");
	int evaluated = 0;

	start();
	STATD_EMIT(event, evaluated++, "off");
	ck_assert_int_eq(evaluated, 0);
	harvest();
	shm_reader_switch(observer->reader, observer_find(observer, "event")->handle, true, true);
	shm_reader_apply_switches(observer->reader);
	STATD_EMIT(event, -1, "negative");
	STATD_EMIT(event, 1u);
	for (int i = 0; i < WRITES; i++) {
		STATD_EMIT(event, i, "text");
		statd_end(statd_begin(phase));
	}
	harvest();
	ck_assert(observer_find(observer, "event")->lost > 0 && observer->pauses_lost > 0);
	ck_assert_uint_eq(observer_find(observer, "event")->traced +
				  observer_find(observer, "event")->lost,
			  WRITES);
	ck_assert_uint_eq(observer_find(observer, "pause")->pauses + observer->pauses_lost, WRITES);
	ck_assert(observer_find(observer, "pause")->count == WRITES &&
		  !observer_find(observer, "pause")->open);
	ck_assert_uint_eq(drops(SHM_DROP_MISMATCH), 2);
}
END_TEST

START_TEST(the_fast_clock_keeps_to_the_kernels_and_never_steps_back)
{
	/* qemu-user's counter moves in whole microseconds, which also upsets its calibration. */
	uint64_t last = 0, counter_slack = getenv("STATD_EMULATED") ? 100000 : 2000;

	start();
	shm_reader_set_clock_trusted(observer->reader, _i == 0);
	for (int i = 0; i < 1000000; i++) {
		uint64_t before = sys_clock(CLOCK_MONOTONIC), now = statd_now();
		uint64_t after = sys_clock(CLOCK_MONOTONIC), slack = _i == 0 ? counter_slack : 0;

		if (now < last || now + slack < before || now > after + slack)
			ck_abort_msg("%ju, after %ju, is not in %ju..%ju", (uintmax_t)now,
				     (uintmax_t)last, (uintmax_t)before, (uintmax_t)after);
		last = now;
	}
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_checked_fixture(tests, observer_make_dir, finish);
	tcase_add_loop_test(tests, random_writes_add_up_as_a_plain_model_does, 0, 3);
	tcase_add_loop_test(tests, a_phase_has_the_durations_that_its_ends_returned, 0, 2);
	tcase_add_test(tests, a_counter_does_not_wrap_however_often_it_passes_64_bits);
	tcase_add_loop_test(tests, many_huge_samples_in_one_bucket_keep_their_extremes, 0, 4);
	tcase_add_test(tests, a_bucket_holds_its_values_within_one_part_in_64);
	tcase_add_test(tests, values_from_2_to_the_63_and_future_phases_are_refused_and_counted);
	/* qemu-user takes minutes to start so many threads. */
	if (!getenv("STATD_EMULATED"))
		tcase_add_test(tests, threads_that_come_and_go_with_no_daemon_take_bounded_room);
	tcase_add_test(tests, a_pause_is_open_until_any_thread_ends_or_cancels_it);
	tcase_add_test(tests, what_a_full_log_drops_is_counted_exactly);
	tcase_add_loop_test(tests, the_fast_clock_keeps_to_the_kernels_and_never_steps_back, 0, 2);
}
