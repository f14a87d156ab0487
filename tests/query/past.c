/* Tests ranges and `worst` against the live figures of the same writes, on an injected clock. */
#include "tests/model/truth.h"

#include <stdlib.h>

#define FIRST_SECOND ((long long)(RIG_WALL / SECONDS) + 1000)

static void run_world(uint64_t seed, int ticks, bool resets)
{
	world = world_new(rig, seed);
	for (int tick = 0; tick < ticks; tick++) {
		world_step(world, TICK, unit_random_below(&world->seed, 3) == 0);
		if (resets && unit_random_below(&world->seed, 200) == 0)
			(void)rig_ask(rig, "{'op':'reset'}");
	}
}

static void expect_equal(const json_t *past, const json_t *live, const char *key)
{
	const json_t *value = json_object_get(live, key);

	ck_assert_msg(!value || json_equal(json_object_get(past, key), value),
		      "%s differs: %s and %s", key, json_dumps(past, 0), json_dumps(live, 0));
}

START_TEST(all_of_the_past_is_the_total)
{
	static const char *const keys[] = { "sum", "count", "min",   "max",
					    "p50", "p99",   "p99.5", "buckets" };
	static const char *const asked =
		"'kind':['counter','sampler'],'buckets':true,'percentiles':[99.5]";
	json_t *live, *past, *row;
	size_t i;

	run_world((uint64_t)_i, 700, false);
	live = rig_ask(rig, "{'op':'get','over':'total',%s}", asked);
	past = rig_ask(rig, "{'op':'get','since':0,%s}", asked);
	ck_assert(json_array_size(live) > 0 && json_array_size(past) == json_array_size(live));
	json_array_foreach(live, i, row) {
		expect_equal(json_array_get(past, i), row, "name");
		expect_equal(json_array_get(past, i), row, "labels");
		for (size_t k = 0; k < sizeof(keys) / sizeof(*keys); k++)
			expect_equal(json_at(json_array_get(past, i), "over/range"),
				     json_at(row, "over/total"), keys[k]);
	}

	live = rig_ask(rig, "{'op':'states','by':'app','over':'total'}");
	past = rig_ask(rig, "{'op':'states','by':'app','since':0}");
	ck_assert(is_near(json_real_value(json_at(past, "0/over/range/thread_seconds")),
			  json_real_value(json_at(live, "0/over/total/thread_seconds"))));
	free(world);
}
END_TEST

/* A harvest that takes 30 ms finds a stay that began 30 ms after its tick. */
START_TEST(a_stay_that_begins_during_a_harvest_is_not_made_longer)
{
	uint64_t start;

	rig_tick(rig, TICK);
	start = rig->now;
	CLIENT(.id = 1);
	rig_series(rig, 1, SHM_STATE, "work", NULL);
	THREAD(.serial = 1, .start = start, .since = start);
	for (int tick = 0; tick < 30; tick++) {
		rig_tick(rig, TICK);
		if (tick == _i) {
			THREAD(.serial = 1, .start = start, .state = 1,
			       .since = rig->now + 30 * MS);
			rig_stay(rig, 0, rig->now + 30 * MS - start, 0);
		}
	}
	ck_assert_int_eq(
		json_integer_value(json_at(rig_ask(rig, "{'op':'states','by':'app','since':0}"),
					   "0/over/range/counters/work/ns")),
		(29 - _i) * TICK - 30 * MS);
}
END_TEST

START_TEST(the_worst_sample_is_the_max_of_its_horizon)
{
	size_t i, compared = 0;
	json_t *row;

	run_world((uint64_t)_i, 750 + _i, _i % 2);
	json_array_foreach(rig_ask(rig, "{'op':'get','kind':'sampler','without':'k'}"), i, row) {
		for (enum horizon h = 0; h < HORIZONS; h++) {
			json_t *max = json_at(
				json_object_get(json_at(row, "over"), horizon_name(h)), "max");
			json_t *worst =
				rig_ask(rig, "{'op':'worst','app':'%s','match':'%s','over':'%s'}",
					json_string_value(json_at(row, "app")),
					json_string_value(json_at(row, "name")), horizon_name(h));

			ck_assert_msg(json_is_null(max)
					      ? json_array_size(worst) == 0
					      : json_equal(json_at(worst, "0/value"), max),
				      "over %s: max %lld, worst %lld", horizon_name(h),
				      json_integer_value(max),
				      json_integer_value(json_at(worst, "0/value")));
			ck_assert_uint_le(json_array_size(worst), 10);
			compared += !json_is_null(max);
		}
	}
	ck_assert_uint_gt(compared, 0);
	free(world);
}
END_TEST

/* Writes in the first tick of a second, and idles for the rest of it. */
static void write_second(uint64_t client, int64_t amount)
{
	rig_tick(rig, TICK);
	rig_as(rig, client);
	THREAD(.serial = 1);
	rig_add(rig, 1, amount);
	rig_add(rig, 2, 2 * amount);
	rig_sample(rig, 3, (uint64_t)amount, 1);
	rig_idle(rig, SECONDS - TICK);
}

static void start_clients(void)
{
	rig_idle(rig, SECONDS);
	for (uint64_t id = 1; id <= 2; id++) {
		CLIENT(.id = id);
		rig_series(rig, 1, SHM_COUNTER, "x.success", "k=a");
		rig_series(rig, 2, SHM_COUNTER, "x.attempt", "k=a");
		rig_series(rig, 3, SHM_SAMPLER, "size", NULL);
	}
}

START_TEST(a_gap_is_one_point_or_none)
{
	start_clients();
	write_second(1, 1);
	rig_tick(rig, 5 * SECONDS);
	THREAD(.serial = 1);
	rig_add(rig, 1, 50);
	write_second(1, 3);

	EXPECT(rig_ask(rig, "{'op':'history','match':'x.success','since':%lld,'until':%lld}",
		       FIRST_SECOND + 1, FIRST_SECOND + 8),
	       "0/points",
	       "[{'from':1700001001,'time':1700001002,'sum':1},"
	       "{'from':1700001002,'time':1700001007,'sum':50,'gap':true},{'sum':3}]");
	EXPECT(rig_ask(rig, "{'op':'history','match':'x.attempt','since':%lld,'until':%lld}",
		       FIRST_SECOND + 1, FIRST_SECOND + 8),
	       "0/points", "[{'sum':2},{'sum':6}]");
	EXPECT(rig_ask(rig, "{'op':'get','match':'x.ratio','since':%lld,'until':%lld}",
		       FIRST_SECOND + 1, FIRST_SECOND + 2),
	       "", "[{'labels':{'k':'a'},'over':{'range':{'numerator':1,'denominator':2}}}]");
	EXPECT(rig_ask(rig, "{'op':'get','match':'x.success','since':%lld,'until':%lld}",
		       FIRST_SECOND + 3, FIRST_SECOND + 4),
	       "0/over/range", "{'from':1700001002,'to':1700001007,'sum':50}");
}
END_TEST

START_TEST(worst_is_narrowed_by_pid_and_limit)
{
	start_clients();
	for (int64_t n = 1; n <= 40; n++)
		write_second(n <= 3 ? 1 : 2, n);
	EXPECT(rig_ask(rig, "{'op':'worst','limit':2}"), "",
	       "[{'value':40,'pid':2,'tid':1,'tag':null},{'value':39}]");
	EXPECT(rig_ask(rig, "{'op':'worst','pid':1}"), "", "[{'value':3},{'value':2},{'value':1}]");
	ck_assert_uint_eq(json_array_size(rig_ask(rig, "{'op':'worst','limit':100}")), 40);
	EXPECT(rig_ask(rig, "{'op':'worst','since':%lld,'until':%lld}", FIRST_SECOND + 5,
		       FIRST_SECOND + 7),
	       "", "[{'value':6,'time':1700001006.1},{'value':5}]");
	EXPECT(rig_ask(rig, "{'op':'worst','tag':'18446744073709551615'}"), "", "[]");
}
END_TEST

/* Another process, or another thread of its own, takes larger samples all the while. */
START_TEST(the_worst_sample_of_a_process_type_or_group_is_its_max)
{
	static const char *const selections[] = { "'pid':2", "'type':'small'", "'group':'small'" };
	int way = _i / 2;

	start_clients();
	rig_series(rig, 4, SHM_TAG, "small", NULL);
	for (uint64_t tick = 0; tick < 50; tick++) {
		rig_tick(rig, TICK);
		for (int turn = 0; turn < 2; turn++) {
			bool is_small = (turn + _i) % 2;

			rig_as(rig, is_small || way > 0 ? 2 : 1);
			THREAD(.serial = 1 + is_small, .type = is_small && way == 1 ? 4 : 0,
			       .group = is_small && way == 2 ? 4 : 0);
			rig_sample(rig, 3, !is_small ? 1000 + tick : tick == 33 ? 9 : 5, 1);
		}
	}
	rig_end(rig, 2, 0);
	rig_idle(rig, 70 * SECONDS);
	EXPECT(rig_ask(rig, "{'op':'worst',%s}", selections[way]), "",
	       "[{'value':9,'tid':2},{'value':5}]");
}
END_TEST

START_TEST(only_the_automatic_ratio_is_capped)
{
	start_clients();
	ANNOUNCE(NULL, .handle = 4, .kind = SHM_RATIO, .name = "declared", .numerator = "x.success",
		 .denominator = "x.attempt");
	rig_tick(rig, TICK);
	THREAD(.serial = 1);
	rig_add(rig, 1, 3);
	rig_add(rig, 2, 2);
	rig_idle(rig, SECONDS);
	EXPECT(GET("'kind':'ratio','since':0"), "",
	       "[{'name':'declared','over':{'range':{'value':1.5}}},"
	       "{'name':'x.ratio','over':{'range':{'value':1.0,'numerator':3,'denominator':2}}}]");
}
END_TEST

/* In two processes, in two services, or under two labels. */
START_TEST(a_gauge_that_is_merged_by_max_keeps_its_max)
{
	rig_idle(rig, SECONDS);
	for (uint64_t id = 1; id <= 2; id++) {
		CLIENT(.id = id, .systemd_unit = _i == 1 && id == 2 ? "b.service" : NULL);
		ANNOUNCE(_i == 2 && id == 2 ? "k=b" : "k=a", .handle = 1, .kind = SHM_GAUGE,
			 .name = "lag", .merge = SHM_MERGE_MAX);
	}
	for (int64_t n = 0; n < 40; n++) {
		rig_tick(rig, TICK);
		rig_as(rig, 1 + (uint64_t)n % 2);
		THREAD(.serial = 1);
		SET(1, .is_int = true, .integer = n == 21 ? 900 : n);
	}
	EXPECT(GET("'since':0,'without':'k'"), "0",
	       "{'value':39,'over':{'range':{'max':900,'min':null}}}");
}
END_TEST

START_TEST(a_level_has_a_mean_in_whichever_tick_it_begins)
{
	rig_idle(rig, SECONDS + (uint64_t)_i * TICK);
	CLIENT(.id = 1);
	rig_series(rig, 1, SHM_LEVEL, "depth", NULL);
	THREAD(.serial = 1);
	rig_add(rig, 1, 5);
	rig_idle(rig, 3 * SECONDS);
	EXPECT(GET("'since':0"), "0", "{'over':{'range':{'min':0,'avg':5.0,'max':5}}}");
}
END_TEST

START_TEST(each_second_of_being_disabled_says_so)
{
	static const enum shm_kind kinds[] = { SHM_COUNTER, SHM_SAMPLER, SHM_LEVEL, SHM_GAUGE };

	rig_idle(rig, SECONDS);
	CLIENT(.id = 1);
	rig_series(rig, 1, kinds[_i], "x", NULL);
	THREAD(.serial = 1);
	if (kinds[_i] == SHM_GAUGE)
		SET(1, .is_int = true, .integer = 5);
	for (int is_on = 0; is_on < 2; is_on++) {
		rig_idle(rig, 3500 * MS);
		model_switch(rig->model, 1, 1, is_on);
	}
	rig_idle(rig, 3 * SECONDS);
	for (long long second = 2; second < 11; second++) {
		json_t *rows = rig_ask(rig, "{'op':'get','since':%lld,'until':%lld}",
				       FIRST_SECOND + second, FIRST_SECOND + second + 1);

		ck_assert_msg(!!json_at(rows, "0/over/range/missing") ==
				      (second >= 4 && second <= 8),
			      "second %lld", second);
	}
}
END_TEST

START_TEST(a_base_handle_has_a_row_only_once_it_is_written)
{
	rig_idle(rig, SECONDS);
	CLIENT(.id = 1);
	rig_series(rig, 1, SHM_COUNTER, "jobs", NULL);
	rig_tick(rig, TICK);
	ANNOUNCE(NULL, .handle = 1, .kind = SHM_COUNTER, .name = "jobs", .is_base = true);
	rig_series(rig, 2, SHM_COUNTER, "jobs", "tenant=a");
	THREAD(.serial = 1);
	rig_add(rig, 2, 5);
	rig_idle(rig, 2 * SECONDS);
	rig_reload(rig);
	EXPECT(rig_ask(rig, "{'op':'list'}"), "", "[{'labels':{'tenant':'a'}}]");
	EXPECT(GET("'over':'total'"), "", "[{'labels':{'tenant':'a'}}]");
	EXPECT(GET("'since':0"), "", "[{'labels':{'tenant':'a'}}]");
	rig_tick(rig, TICK);
	THREAD(.serial = 1);
	rig_add(rig, 1, 2);
	EXPECT(GET("'over':'total'"), "",
	       "[{'labels':{},'over':{'total':{'sum':2}}},{'name':'jobs'}]");
	EXPECT(GET("'since':0"), "", "[{'labels':{},'over':{'range':{'sum':2}}},{'name':'jobs'}]");
}
END_TEST

START_TEST(a_base_handle_has_no_row_after_it_has_left_memory)
{
	rig_idle(rig, SECONDS);
	CLIENT(.id = 1);
	rig_series(rig, 1, SHM_COUNTER, "jobs", "z=1");
	rig_series(rig, 3, SHM_COUNTER, "unused", NULL);
	rig_idle(rig, 3 * SECONDS);
	ANNOUNCE("z=1", .handle = 1, .kind = SHM_COUNTER, .name = "jobs", .is_base = true);
	rig_series(rig, 2, SHM_COUNTER, "jobs", "tenant=a,z=1");
	THREAD(.serial = 1);
	rig_add(rig, 2, 5);
	rig_end(rig, 1, 0);
	rig_tick(rig, 11 * 3600 * SECONDS);
	rig_idle(rig, 5 * SECONDS);
	EXPECT(rig_ask(rig, "{'op':'list'}"), "", "[]");
	EXPECT(GET("'since':0"), "", "[{'labels':{'tenant':'a','z':'1'}},{'name':'unused'}]");
}
END_TEST

static void pause_for_10_ms(uint64_t start)
{
	struct batch_pause item = {
		.step = BATCH_PAUSE_WHOLE, .thread = 1, .start = start, .end = start + 10 * MS
	};

	rig_item(rig, BATCH_PAUSE, 1, &item, sizeof(item));
}

/* The app's whole life is in one harvest. It reaches a little into its first and last second. */
START_TEST(a_range_has_the_pauses_at_the_edges_of_a_life)
{
	uint64_t start, end;

	rig_idle(rig, SECONDS);
	start = rig->now + 900 * MS;
	end = rig->now + 4100 * MS;
	rig_tick(rig, 6 * SECONDS);
	CLIENT(.id = 1, .start = start);
	ANNOUNCE(NULL, .handle = 1, .kind = SHM_PHASE, .phase_kind = SHM_PAUSE, .name = "gc");
	THREAD(.serial = 1, .start = start);
	pause_for_10_ms(start + MS);
	pause_for_10_ms(start + SECONDS);
	pause_for_10_ms(end - 11 * MS);
	rig_end(rig, 1, end);
	rig_idle(rig, 2 * SECONDS);
	EXPECT(rig_ask(rig, "{'op':'mmu','since':0}"), "0/over/range",
	       "{'from':1700001001,'to':1700001006,'pauses':3,'paused_ns':30000000}");
	EXPECT(rig_ask(rig, "{'op':'mmu','since':0,'step':1}"), "0/points",
	       "[{'pauses':2},{'pauses':1}]");
	ck_assert_int_eq(json_integer_value(json_at(rig_ask(rig, "{'op':'mmu','since':0}"),
						    "0/over/range/mmu/2/worst_at")),
			 (int64_t)(start + MS));
	EXPECT(rig_ask(rig, "{'op':'mmu','since':1700001005}"), "0/over/range/pauses", "1");
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig_with_history(tests);
	tcase_add_loop_test(tests, all_of_the_past_is_the_total, 1, 4);
	tcase_add_loop_test(tests, the_worst_sample_is_the_max_of_its_horizon, 1, 7);
	tcase_add_loop_test(tests, a_stay_that_begins_during_a_harvest_is_not_made_longer, 0, 10);
	tcase_add_test(tests, a_gap_is_one_point_or_none);
	tcase_add_test(tests, worst_is_narrowed_by_pid_and_limit);
	tcase_add_loop_test(tests, the_worst_sample_of_a_process_type_or_group_is_its_max, 0, 6);
	tcase_add_test(tests, only_the_automatic_ratio_is_capped);
	tcase_add_loop_test(tests, a_gauge_that_is_merged_by_max_keeps_its_max, 0, 3);
	tcase_add_loop_test(tests, a_level_has_a_mean_in_whichever_tick_it_begins, 0, 10);
	tcase_add_loop_test(tests, each_second_of_being_disabled_says_so, 0, 4);
	tcase_add_test(tests, a_base_handle_has_a_row_only_once_it_is_written);
	tcase_add_test(tests, a_base_handle_has_no_row_after_it_has_left_memory);
	tcase_add_test(tests, a_range_has_the_pauses_at_the_edges_of_a_life);
}
