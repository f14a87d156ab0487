/* Handles as they are made, switched and released. */
#include "tests/client/fixture.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

START_TEST(a_declaration_is_found_again_or_refused_with_its_cause)
{
	statd_counter counter =
		statd_counter_new("a", "bytes", NULL, STATD_LABELS("x", "1", "y", "2"));

	start();
	ck_assert_uint_eq(
		statd_counter_new("a", "bytes", NULL, STATD_LABELS("y", "2", "x", "1")).id,
		counter.id);
	ck_assert_uint_ne(statd_counter_new("a", "bytes", NULL, NULL).id, counter.id);
	ck_assert(!statd_gauge_new("a", "bytes", NULL, STATD_LABELS("x", "9")).id &&
		  errno == EEXIST);
	ck_assert_str_eq(statd_error(), "a is already declared as another kind: counter");
	ck_assert(!statd_counter_new("a", "ns", NULL, STATD_LABELS("x", "9")).id);
	ck_assert_str_eq(statd_error(), "a is already declared with another unit");
	ck_assert(!statd_counter_new("a b", NULL, NULL, NULL).id && errno == EINVAL);
	ck_assert_str_eq(statd_error(), "the name \"a b\" of a counter has a space");
	ck_assert(!statd_counter_new(NULL, NULL, NULL, NULL).id && !statd_state_new("\xff").id);
	ck_assert(!statd_counter_new("b", NULL, NULL, STATD_LABELS("k", "1", "k", "2")).id);
	ck_assert_str_eq(statd_error(), "b: the label \"k\" is given twice");
	ck_assert(!statd_event_new("e", "size:long").id &&
		  strstr(statd_error(), "int, uint, float or str"));
	ck_assert_int_eq(statd_ratio_new("r", "a+", "b", NULL), -1);
	ck_assert_uint_ne(statd_state_new("a").id, 0);
	harvest();
	ck_assert_uint_eq(drops(SHM_DROP_REFUSED), 8);
}
END_TEST

START_TEST(a_released_handle_does_nothing_and_its_index_is_used_again)
{
	statd_counter first = statd_counter_new("first", NULL, NULL, NULL);
	char value[16];

	start();
	ck_assert_uint_eq(statd_counter_new("first", NULL, NULL, NULL).id, first.id);
	statd_release(first);
	statd_add(first, 1);
	statd_release(first);
	statd_add(first, 10);
	ck_assert_int_eq(statd_release(first), -1);
	harvest();
	ck_assert_uint_eq(observer_find(observer, "first")->sum.lo, 1);
	for (int i = 0; i < 5000; i++) {
		statd_counter counter;

		(void)snprintf(value, sizeof(value), "n%d", i);
		counter = statd_counter_new(value, NULL, NULL, STATD_LABELS("id", value));
		statd_add(counter, 2);
		statd_add(first, 1);
		statd_release(counter);
		harvest();
		ck_assert_uint_eq(observer_find(observer, value)->sum.lo, 2);
		ck_assert_uint_eq(observer->drained.stray, 0);
	}
	ck_assert_uint_lt(observer->end, 256);
}
END_TEST

static void *declare_many(void *ids)
{
	char value[16];

	for (int i = 0; i < 20000; i++) {
		(void)snprintf(value, sizeof(value), "%d", i);
		((uint64_t *)ids)[i] =
			statd_counter_new("raced", NULL, NULL, STATD_LABELS("i", value)).id;
	}
	return NULL;
}

START_TEST(threads_that_race_to_declare_get_one_handle)
{
	static uint64_t ids[4][20000];
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, declare_many, ids[i]), 0);
	for (int i = 0; i < 4; i++)
		ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
	for (int i = 1; i < 4; i++)
		ck_assert(ids[0][19999] && memcmp(ids[0], ids[i], sizeof(ids[0])) == 0);
	start();
}
END_TEST

static statd_counter hot_counter;
static statd_sampler hot_sampler;
static statd_state hot_state;

/* Enough for all of them to take the inline path. */
static void write_100_times(void)
{
	for (int i = 0; i < 100; i++) {
		statd_add(hot_counter, 1);
		statd_sample(hot_sampler, 1);
		statd_enter(statd_enter(hot_state));
	}
}

static void start_hot(void)
{
	hot_counter = statd_counter_new("counter", NULL, NULL, NULL);
	hot_sampler = statd_sampler_new("sampler", NULL, NULL, NULL);
	hot_state = statd_state_new("state");
	start();
	harvest();
	write_100_times();
}

static void switch_hot(bool enabled, bool traced)
{
	for (size_t i = 1; i < observer->end; i++)
		shm_reader_switch(observer->reader, observer->series[i].handle, enabled, traced);
	shm_reader_apply_switches(observer->reader);
}

START_TEST(a_switch_holds_from_the_next_write_with_no_harvest_between)
{
	start_hot();
	switch_hot(false, false);
	write_100_times();
	switch_hot(true, false);
	write_100_times();
	switch_hot(true, true);
	write_100_times();
	switch_hot(true, false);
	write_100_times();
	harvest();
	ck_assert_uint_eq(observer_find(observer, "counter")->sum.lo, 400);
	ck_assert_uint_eq(observer_find(observer, "sampler")->count, 400);
	ck_assert_uint_eq(observer_find(observer, "state")->count, 400);
	ck_assert_uint_eq(observer_find(observer, "counter")->traced, 100);
	ck_assert_uint_eq(observer_find(observer, "sampler")->traced, 100);
	/* A change is recorded under the state entered. */
	ck_assert_uint_eq(observer_find(observer, "state")->traced, 100);
	ck_assert_uint_eq(observer_find(observer, "other")->traced, 100);
}
END_TEST

static void *release_hot(void *unused)
{
	statd_release(hot_counter);
	statd_release(hot_sampler);
	return unused;
}

START_TEST(a_handle_that_another_thread_released_does_nothing)
{
	start_hot();
	in_thread(release_hot);
	write_100_times();
	harvest();
	ck_assert_uint_eq(observer_find(observer, "counter")->sum.lo, 100);
	ck_assert_uint_eq(observer_find(observer, "sampler")->count, 100);
}
END_TEST

START_TEST(a_handle_of_random_bits_does_nothing)
{
	uint64_t seed = 1;

	start_hot();
	for (int i = 0; i < 100000; i++) {
		/* Some differ from a real one by a bit. */
		uint64_t real = i % 3 ? i % 3 == 1 ? hot_sampler.id : hot_state.id : hot_counter.id;
		uint64_t id = i % 2 ? unit_random(&seed) : real ^ UINT64_C(1) << i / 6 % 64;

		statd_add((statd_counter){ id }, 1);
		statd_level_add((statd_level){ id }, 1);
		statd_set((statd_gauge){ id }, 1);
		statd_sample((statd_sampler){ id }, 1);
		statd_sample_tagged((statd_sampler){ id }, 1, 1);
		statd_end(statd_begin((statd_phase){ id }));
		statd_end((statd_timer){ id, unit_random(&seed), unit_random(&seed) >> 3 });
		statd_enter(statd_enter((statd_state){ id }));
		STATD_EMIT((statd_event){ id }, 1);
		if (statd_with((statd_counter){ id }, "k", "v").id)
			ck_abort_msg("%jx has labels", (uintmax_t)id);
	}
	harvest();
	ck_assert_uint_eq(observer_find(observer, "counter")->sum.lo, 100);
	ck_assert_uint_eq(observer_find(observer, "sampler")->count, 100);
	ck_assert_uint_eq(observer_find(observer, "state")->count, 100);
}
END_TEST

START_TEST(series_and_events_at_high_indexes_keep_apart)
{
	enum {
		SERIES = 70000
	};
	static statd_counter counters[SERIES];
	statd_event early, late;
	char name[16];

	ck_assert_int_eq(setenv("STATD_MAX_SERIES", "120000", 1), 0);
	early = statd_event_new("early", "");
	for (int i = 0; i < SERIES; i++) {
		(void)snprintf(name, sizeof(name), "c%d", i);
		counters[i] = statd_counter_new(name, NULL, NULL, NULL);
	}
	late = statd_event_new("late", "");
	start();
	harvest();
	for (size_t i = 2; i < observer->end - 1; i += 3)
		shm_reader_switch(observer->reader, observer->series[i].handle, false, false);
	for (int round = 0; round < 4; round++) {
		shm_reader_switch(observer->reader, observer_find(observer, "late")->handle, true,
				  round % 2);
		shm_reader_apply_switches(observer->reader);
		for (int i = 0; i < 2 * SERIES; i++)
			statd_add(counters[i / 2], (uint64_t)i / 2);
		STATD_EMIT(early);
		STATD_EMIT(late);
	}
	harvest();
	for (size_t i = 2; i < observer->end - 1; i++)
		if (observer->series[i].sum.lo !=
		    (i % 3 == 2 ? 0 : 8 * strtoull(observer->series[i].name + 1, NULL, 10)))
			ck_abort_msg("%s is wrong", observer->series[i].name);
	ck_assert_uint_eq(observer_find(observer, "early")->traced, 0);
	ck_assert_uint_eq(observer_find(observer, "late")->traced, 2);
}
END_TEST

START_TEST(a_label_gives_the_handle_that_new_does)
{
	statd_counter base = statd_counter_new("base", "bytes", "help", STATD_LABELS("m", "1"));
	char value[64];

	start();
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 3000; i++) {
			size_t length = (size_t)snprintf(value, sizeof(value), "%0*d", i % 40, i);
			uint64_t id = statd_counter_new("base", "bytes", NULL,
							STATD_LABELS("a", value, "m", "1", "z", ""))
					      .id;

			ck_assert_uint_eq(statd_with(statd_with(base, "a", value), "z", "").id, id);
			value[length] = 'x';
			ck_assert_uint_eq(
				statd_with_n(statd_with_n(base, "z", NULL, 0), "a", value, length)
					.id,
				id);
			ck_assert_uint_ne(statd_with_n(base, "a", value, length).id,
					  statd_with_n(base, "aa", value, length).id);
		}
	}
	harvest();
	ck_assert(observer_find(observer, "base")->is_base);
}
END_TEST

START_TEST(all_calls_for_a_label_share_one_hold)
{
	statd_sampler base = statd_sampler_new("base", NULL, NULL, NULL);
	statd_sampler first = statd_with(base, "k", "v");

	start();
	ck_assert_uint_eq(statd_with(base, "k", "v").id, first.id);
	ck_assert_int_eq(statd_release(first), 0);
	ck_assert_int_eq(statd_release(first), -1);
	observer_wait(observer, 3);
	ck_assert_uint_ne(statd_with(base, "k", "other").id, 0);
	ck_assert_int_eq(statd_prepare(statd_with(base, "k", "v")), 0);
	ck_assert_uint_ne(statd_with(base, "k", "v").id, statd_with(base, "k", "other").id);
	ck_assert_int_eq(statd_release(base), 0);
	ck_assert_uint_eq(statd_with(base, "k", "v").id, 0);
}
END_TEST

START_TEST(a_label_is_held_anew_after_a_release_though_a_new_came_first)
{
	statd_counter base = statd_counter_new("base", NULL, NULL, NULL), declared, derived;

	start();
	ck_assert_int_eq(statd_release(statd_with(base, "k", "v")), 0);
	declared = statd_counter_new("base", NULL, NULL, STATD_LABELS("k", "v"));
	derived = statd_with(base, "k", "v");
	ck_assert_int_eq(statd_release(declared), 0);
	ck_assert_int_eq(statd_prepare(derived), 0);
	ck_assert_int_eq(statd_release(derived), 0);
	ck_assert_int_eq(statd_release(derived), -1);
}
END_TEST

START_TEST(a_label_that_will_not_do_is_explained)
{
	statd_gauge base = statd_gauge_new("base", NULL, NULL, STATD_LABELS("m", "1"));
	static char value[5000];

	start();
	memset(value, 'v', sizeof(value) - 1);
	ck_assert(statd_with(base, "k", "a").id && !statd_with((statd_gauge){ 0 }, "k", "a").id);
	ck_assert(!statd_with(base, "m", "2").id && strstr(statd_error(), "is given twice"));
	ck_assert(!statd_with(base, "k", NULL).id && strstr(statd_error(), "has no value"));
	ck_assert(!statd_with(base, NULL, "a").id && errno == EINVAL);
	ck_assert(!statd_with(base, "k", value).id && strstr(statd_error(), "longer than 4096"));
	ck_assert(!statd_with_n(base, "k", "a\0b", 3).id && strstr(statd_error(), "has a NUL"));
	ck_assert(!statd_with(statd_state_new("s"), "k", "a").id && strstr(statd_error(), "kind"));
	harvest();
	ck_assert_uint_eq(drops(SHM_DROP_REFUSED), 5);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_checked_fixture(tests, observer_make_dir, finish);
	tcase_add_test(tests, a_declaration_is_found_again_or_refused_with_its_cause);
	tcase_add_test(tests, a_released_handle_does_nothing_and_its_index_is_used_again);
	tcase_add_test(tests, threads_that_race_to_declare_get_one_handle);
	tcase_add_test(tests, a_switch_holds_from_the_next_write_with_no_harvest_between);
	tcase_add_test(tests, a_handle_that_another_thread_released_does_nothing);
	tcase_add_test(tests, series_and_events_at_high_indexes_keep_apart);
	tcase_add_test(tests, a_handle_of_random_bits_does_nothing);
	tcase_add_test(tests, a_label_gives_the_handle_that_new_does);
	tcase_add_test(tests, all_calls_for_a_label_share_one_hold);
	tcase_add_test(tests, a_label_is_held_anew_after_a_release_though_a_new_came_first);
	tcase_add_test(tests, a_label_that_will_not_do_is_explained);
}
