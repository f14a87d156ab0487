/* Which rows there are, and what each kind's say. */
#include "tests/model/expect.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

static void set_up(void)
{
	rig_tick(rig, TICK);
	CLIENT(.id = 1);
}

static void count(uint32_t handle, const char *name, const char *labels, int64_t value)
{
	rig_series(rig, handle, SHM_COUNTER, name, labels);
	THREAD(.serial = 1);
	rig_add(rig, handle, value);
}

START_TEST(series_exist_from_their_announcement)
{
	ANNOUNCE("disk=a", .handle = 1, .kind = SHM_COUNTER, .name = "c", .unit = "bytes",
		 .help = "Read");
	rig_series(rig, 2, SHM_GAUGE, "g", NULL);
	rig_series(rig, 3, SHM_LEVEL, "l", NULL);
	ANNOUNCE(NULL, .handle = 4, .kind = SHM_PHASE, .phase_kind = SHM_STALL, .name = "p");
	ANNOUNCE(NULL, .handle = 5, .kind = SHM_EVENT, .name = "v", .fields = "size:uint");
	rig_series(rig, 6, SHM_STATE, "w", NULL);
	EXPECT(GET("'over':'total'"), "",
	       "[{'app':'app','user':'root','uid':0,'name':'c','kind':'counter','unit':'bytes','"
	       "help':'Read',"
	       "'labels':{'disk':'a'},'over':{'total':{'sum':0,'rate':0.0}}},"
	       "{'unit':null,'help':null,'labels':{},'value':null,'over':{'total':{'min':null,'avg'"
	       ":null}}},"
	       "{'value':0,'over':{'total':{'min':0,'avg':0.0}}},"
	       "{'unit':'ns','phase_kind':'stall','over':{'total':{'count':0,'min':null,'avg':null,"
	       "'p99':null}}}]");
	EXPECT(GET("'no_zeros':true"), "", "[]");
	EXPECT(rig_ask(rig, "{'op':'list','match':['v','w','other']}"), "",
	       "[{'kind':'event','enabled':true,'fields':[{'name':'size','type':'uint'}]},{'kind':'"
	       "state'}]");
	EXPECT(rig_status(rig), "",
	       "{'clients':1,'series':6,'apps':[{'app':'app','processes':1}]}");
}
END_TEST

START_TEST(integers_are_exact_and_sums_past_them_are_reals)
{
	count(1, "c", NULL, INT64_MAX);
	rig_series(rig, 2, SHM_SAMPLER, "s", NULL);
	rig_series(rig, 3, SHM_GAUGE, "t", NULL);
	THREAD(.serial = 1);
	rig_sample(rig, 2, INT64_MAX, 4);
	SET(3, .is_int = 1, .integer = 9007199254740993);
	EXPECT(GET("'over':'total'"), "",
	       "[{'over':{'total':{'sum':9223372036854775807}}},"
	       "{'over':{'total':{'sum':36893488147419103232.0,'max':9223372036854775807,'p50':"
	       "9223372036854775807}}},"
	       "{'value':9007199254740993,'over':{'total':{'max':9007199254740993}}}]");
	count(1, "c", NULL, 1);
	EXPECT(GET("'match':'c'"), "0/over/total/sum", "9223372036854775808.0");
}
END_TEST

START_TEST(small_and_huge_amounts_of_one_step_make_one_peak)
{
	rig_idle(rig, SECONDS);
	count(1, "c", NULL, 4000000000);
	count(1, "c", NULL, 4000000000);
	count(1, "c", NULL, 1);
	for (int i = 0; i < 2; i++, rig_idle(rig, 20 * SECONDS))
		EXPECT(GET("'match':'c'"), "0/over/total",
		       "{'sum':8000000001,'rate_max':80000000010.0}");
}
END_TEST

START_TEST(gauges_merge_over_live_processes)
{
	static const char *const wanted[] = { "[{'merge':'sum','value':5.5}]", "[{'value':4}]",
					      "[{'value':1.5}]" };

	for (uint64_t id = 1; id <= 4; id++) {
		CLIENT(.id = id);
		ANNOUNCE(NULL, .handle = 1, .kind = SHM_GAUGE, .name = "g",
			 .merge = id == 2 ? (enum shm_merge)_i : 0);
		THREAD(.serial = 1);
		if (id < 4)
			SET(1, .real = id == 1 ? 1.5 : NAN);
		if (id == 2)
			SET(1, .is_int = 1, .integer = 4);
	}
	EXPECT(GET("'by':'app'"), "", wanted[_i]);
	rig_tick(rig, TICK);
	rig_end(rig, 2, 0);
	EXPECT(GET("'by':'app'"), "0/value", "1.5");
	EXPECT(GET("'by':'thread','pid':2"), "", "[{'pid':2,'tid':null,'alive':false,'value':4}]");
	EXPECT(GET("'pid':2"), "0/value", "null");
	EXPECT(GET("'final':true"), "", wanted[_i]);
}
END_TEST

START_TEST(a_level_is_sampled_only_once_all_threads_are_in)
{
	rig_series(rig, 1, SHM_LEVEL, "queue", NULL);
	for (int i = 0; i < 3; i++, rig_tick(rig, TICK)) {
		THREAD(.serial = 1);
		rig_add(rig, 1, 1000);
		THREAD(.serial = 2);
		rig_add(rig, 1, -999);
	}
	(void)rig_ask(rig, "{'op':'reset'}");
	EXPECT(GET("'by':'app'"), "0", "{'value':3,'over':{'total':{'min':0,'max':3,'avg':2.0}}}");
	EXPECT(GET("'by':'thread'"), "", "[{'value':3000},{'value':-2997}]");
}
END_TEST

START_TEST(extremes_of_summed_levels_are_null_if_several_moved)
{
	rig_series(rig, 1, SHM_LEVEL, "queue", "k=a");
	rig_series(rig, 2, SHM_LEVEL, "queue", "k=b");
	for (uint32_t i = 0; i < 2; i++) {
		rig_tick(rig, TICK);
		THREAD(.serial = 1);
		rig_add(rig, i + 1, 6);
		EXPECT(GET("'without':'k'"), "0/over/total",
		       i ? "{'min':null,'max':null,'avg':3.0}" : "{'min':0,'max':6}");
	}
	EXPECT(GET("'without':'k'"), "", "[{'labels':{},'value':12}]");
}
END_TEST

START_TEST(a_declared_ratio_keeps_the_labels_that_its_sides_share)
{
	ANNOUNCE(NULL, .handle = 9, .kind = SHM_RATIO, .name = "bad", .numerator = "errors",
		 .denominator = "slow+fast");
	EXPECT(GET("'match':'bad'"), "",
	       "[{'numerator_name':'errors','denominator_name':'slow+fast','over':{'1s':{'value':"
	       "null}}}]");
	count(1, "errors", "code=404,host=a", 1);
	count(2, "errors", "code=500,host=a", 2);
	count(3, "slow", "host=a", 4);
	count(4, "fast", "host=a", 8);
	count(5, "fast", "host=b", 18);
	EXPECT(GET("'match':'bad'"), "",
	       "[{'labels':{'host':'a'},'over':{'total':{'numerator':3,'denominator':12,'value':0."
	       "25}}},"
	       "{'labels':{'host':'b'},'over':{'total':{'value':0.0}}}]");
	EXPECT(GET("'match':'bad{host=b}'"), "", "[{'over':{'total':{'denominator':18}}}]");
	EXPECT(GET("'match':'bad','without':'host','by':'thread'"), "",
	       "[{'labels':{},'over':{'1s':{'value':0.1}}}]");
	(void)rig_ask(rig, "{'op':'reset','match':'bad'}");
	EXPECT(GET("'match':'bad','without':'host'"), "0/over/total",
	       "{'denominator':0,'value':null}");
}
END_TEST

START_TEST(a_pair_with_equal_labels_gets_a_ratio_unless_one_is_declared)
{
	count(1, "pop.attempt", "k=a", 8);
	count(2, "pop.attempt", "k=b", 1);
	EXPECT(GET("'match':'pop.ratio'"), "", "[]");
	count(3, "pop.success", "k=a", 2);
	EXPECT(GET("'match':'pop.ratio'"), "",
	       "[{'kind':'ratio','labels':{'k':'a'},'over':{'10h':{'value':0.25}}}]");
	ANNOUNCE(NULL, .handle = 4, .kind = SHM_RATIO, .name = "pop.ratio",
		 .numerator = "pop.attempt", .denominator = "pop.success");
	EXPECT(GET("'match':'pop.ratio{k=a}'"), "", "[{'over':{'10h':{'value':4.0}}}]");
	EXPECT(rig_ask(rig, "{'op':'list','match':'pop.ratio'}"), "",
	       "[{'numerator_name':'pop.attempt'}]");
}
END_TEST

START_TEST(kinds_and_units_that_differ_are_never_mixed)
{
	count(1, "x", "k=a", 1);
	CLIENT(.id = 2);
	ANNOUNCE("k=a", .handle = 1, .kind = SHM_COUNTER, .name = "x", .unit = "bytes");
	THREAD(.serial = 1);
	rig_add(rig, 1, 20);
	CLIENT(.id = 3);
	rig_series(rig, 1, SHM_LEVEL, "x", "k=a");
	THREAD(.serial = 1);
	rig_add(rig, 1, 300);
	rig_sample(rig, 1, 4000, 1);
	EXPECT(GET("'without':'k'"), "",
	       "[{'over':{'total':{'sum':1}}},{'unit':'bytes','over':{'total':{'sum':20}}},{'value'"
	       ":300}]");
	EXPECT(rig_status(rig), "dropped/writes_refused", "1");
}
END_TEST

START_TEST(patterns_select_in_the_order_of_names)
{
	static const char *const names[] = { "io", "gc.pause",	    "gc", "gcx",
					     "a",  "gc.mark.roots", "z" };

	for (uint32_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		count(i + 1, names[i], i % 2 ? "odd=yes" : NULL, 1);
	EXPECT(GET("'match':['z','gc.p','gc','b*']"), "",
	       "[{'name':'gc'},{'name':'gc.mark.roots'},{'name':'gc.pause'},{'name':'z'}]");
	EXPECT(GET("'match':'*{odd=yes}','exclude':'*.roots'"), "",
	       "[{'name':'gc.pause'},{'name':'gcx'}]");
	EXPECT(GET("'limit':1"), "", "[{'name':'a'}]");
	EXPECT(GET("'app':'ap'"), "", "[]");
}
END_TEST

/* The walk leaps over names and whole apps, so it is held to one that looks at each. */
START_TEST(a_name_finds_what_a_scan_finds)
{
	static const char *const names[] = { "a",  "a-b",   "a.b", "a.b.c", "a.b0", "a.bc.d",
					     "a0", "a_b.c", "b",   "b.a.b", "c.d",  "c.d-e" };
	const size_t n = sizeof(names) / sizeof(names[0]);
	uint64_t seed = 6;

	for (uint64_t id = 2; id < 40; id++) {
		char app[8];

		(void)snprintf(app, sizeof(app), "app%d", (int)id);
		CLIENT(.id = id, .app = app);
		for (uint32_t handle = 1; handle <= 4; handle++)
			rig_series(rig, handle, SHM_COUNTER, names[unit_random_below(&seed, n)],
				   NULL);
	}
	for (size_t i = 0; i < n * n; i++) {
		const char *one = names[i / n], *other = names[i % n];
		json_t *rows = rig_ask(rig, "{'op':'list','match':['%s','%s']}", one, other);

		ck_assert_uint_gt(json_array_size(rows), 0);
		ck_assert(json_equal(
			rows, rig_ask(rig, "{'op':'list','match':['%s','%s','?z']}", one, other)));
		rig_forget_replies(rig);
	}
}
END_TEST

/* The walk leaps over label sets, so it is held to one that looks at each. */
START_TEST(a_label_filter_finds_what_a_scan_finds)
{
	uint64_t seed = 5;

	for (uint32_t handle = 1; handle <= 1500; handle++) {
		char labels[64] = "", *end = labels;

		for (int key = 'a'; key <= 'c'; key++)
			if (unit_random_below(&seed, 8))
				end += sprintf(end, ",%c=%d", key,
					       (int)unit_random_below(&seed, key == 'a' ? 3 : 12));
		rig_series(rig, handle, SHM_COUNTER, handle % 3 ? "x" : "x.y",
			   labels[0] ? labels + 1 : NULL);
	}
	for (int i = 0; i < 39; i++) {
		char filter[32];

		(void)snprintf(filter, sizeof(filter), i < 36 ? "{%c=%d}" : "{%c=\\'\\',c=%d}",
			       'a' + i % 3, i / 3 % 12);
		ck_assert(json_equal(
			rig_ask(rig, "{'op':'list','match':'x%s'}", filter),
			rig_ask(rig, "{'op':'list','match':['x%s','x%s']}", filter, filter)));
		rig_forget_replies(rig);
	}
}
END_TEST

START_TEST(filters_narrow_a_row_to_some_threads)
{
	for (uint64_t id = 1; id <= 2; id++) {
		CLIENT(.id = id);
		rig_series(rig, 1, SHM_COUNTER, "c", NULL);
		rig_series(rig, 2, SHM_TAG, "io", NULL);
		rig_series(rig, 3, SHM_TAG, "east", NULL);
		for (uint32_t i = 0; i < 4; i++) {
			THREAD(.serial = i + 1, .type = i & 1 ? 2 : 0, .id = 7,
			       .group = i & 2 ? 3 : 0);
			rig_add(rig, 1, (int64_t)(id == 1 ? 1 : 16) << i);
		}
	}
	EXPECT(GET("'type':'io'"), "", "[{'over':{'total':{'sum':170,'rate_max':null}}}]");
	EXPECT(GET("'type':'io','pid':1"), "", "[{'over':{'total':{'sum':10,'rate_max':100.0}}}]");
	EXPECT(GET("'group':'east','by':'type'"), "",
	       "[{'type':null,'over':{'1s':{'sum':68}}},{'type':'io','over':{'1s':{'sum':136}}}]");
	EXPECT(GET("'group':'east','type':'io','by':'thread','pid':2"), "",
	       "[{'pid':2,'tid':4,'type':'io','id':7,'group':'east','alive':true}]");
	EXPECT(rig_ask(rig, "{'op':'states','by':'app','type':'io'}"), "",
	       "[{'threads':4,'over':{'total':{'seconds':0.1,'thread_seconds':0.4}}}]");
}
END_TEST

START_TEST(a_horizon_that_a_level_lacks_is_refused_by_name)
{
	struct rig_call call;

	ck_assert_int_eq(rig_open(rig, &call, "{'op':'get','by':'thread','over':['1s','1h']}"),
			 -EINVAL);
	ck_assert_ptr_nonnull(strstr(call.call.why, "over: 1h"));
}
END_TEST

START_TEST(callers_see_and_change_only_their_own)
{
	count(1, "c", NULL, 1);
	CLIENT(.id = 2, .uid = 60001);
	count(1, "c", NULL, 2);
	rig->caller = (struct caller){ .uid = 60001 };
	EXPECT(GET("'user':'root'"), "", "[]");
	EXPECT(rig_ask(rig, "{'op':'states'}"), "", "[{'uid':60001}]");
	EXPECT(rig_status(rig), "", "{'clients':1,'series':1,'apps':[{'uid':60001}]}");
	EXPECT(rig_ask(rig, "{'op':'reset'}"), "", "[{'user':'60001','name':'c'}]");
	rig->caller.sees_all = true;
	EXPECT(GET("'match':'c'"), "",
	       "[{'over':{'total':{'sum':1}}},{'over':{'total':{'sum':0}}}]");
	EXPECT(GET("'user':'0'"), "", "[{'uid':0}]");
}
END_TEST

START_TEST(a_dynamic_uid_does_not_inherit_from_another_unit)
{
	for (uint64_t id = 2; id <= 5; id++) {
		CLIENT(.id = id, .uid = id < 4 ? 61184 : 61183,
		       .systemd_unit = id % 2 ? "b.service" : "a.service");
		count(1, "c", NULL, (int64_t)id);
	}
	EXPECT(GET("'match':'c'"), "",
	       "[{'uid':61183,'over':{'total':{'sum':9}}},{'systemd_unit':'a.service','over':{'"
	       "total':{'sum':2}}},"
	       "{'systemd_unit':'b.service','over':{'total':{'sum':3}}}]");
	rig->caller = (struct caller){ .uid = 61184, .systemd_unit = "b.service" };
	EXPECT(GET("'match':'c'"), "", "[{'systemd_unit':'b.service'}]");
}
END_TEST

START_TEST(series_follow_an_app_that_is_renamed_before_it_writes)
{
	ANNOUNCE("k=v", .handle = 1, .kind = SHM_COUNTER, .name = "c", .help = "Kept");
	rig_series(rig, 2, SHM_TAG, "io", NULL);
	rig_idle(rig, SECONDS);
	CLIENT(.id = 1, .app = "db");
	THREAD(.serial = 1, .type = 2);
	rig_add(rig, 1, 3);
	EXPECT(GET("'by':'type'"), "",
	       "[{'app':'db','type':'io','help':'Kept','labels':{'k':'v'},'over':{'total':{'sum':3}"
	       "}}]");
	EXPECT(rig_status(rig), "", "{'clients':1,'series':1,'apps':[{'app':'db'}]}");
}
END_TEST

START_TEST(two_copies_of_the_library_are_one_process_only_if_the_pid_is_confirmed)
{
	for (uint64_t id = 2; id <= 5; id++) {
		CLIENT(.id = id, .pid = 7, .pid_confirmed = id < 4);
		count((uint32_t)id, "c", NULL, (int64_t)id);
	}
	rig_end(rig, 2, 0);
	EXPECT(GET("'by':'process'"), "",
	       "[{'alive':true,'over':{'total':{'sum':5}}},{'over':{'total':{'sum':4}}},{'over':{'"
	       "total':{'sum':5}}}]");
}
END_TEST

START_TEST(threads_that_come_summed_have_one_row_with_no_tid)
{
	count(1, "c", NULL, 1);
	for (int i = 0; i < 2; i++) {
		THREAD(.serial = 0, .threads = 50, .end = rig->now);
		rig_add(rig, 1, 50);
		rig_stay(rig, 0, SECONDS, 0);
	}
	EXPECT(GET("'by':'thread'"), "",
	       "[{'tid':null,'alive':false,'over':{'total':{'sum':100}}},{'tid':1}]");
	EXPECT(rig_ask(rig, "{'op':'states','by':'process'}"), "0",
	       "{'threads':1,'over':{'total':{'thread_seconds':2.1}}}");
}
END_TEST

START_TEST(a_thread_has_its_newest_name_from_the_library_or_the_kernel)
{
	count(1, "c", NULL, 1);
	THREAD(.serial = 1, .name = "first");
	THREAD(.serial = 1, .name = "second");
	EXPECT(GET("'by':'thread'"), "", "[{'thread':'second'}]");
	model_kernel(rig->model, 1, 1, &(struct model_kernel){ .name = "third" });
	THREAD(.serial = 1, .name = "second");
	EXPECT(GET("'by':'thread'"), "", "[{'thread':'third'}]");
	THREAD(.serial = 1, .name = "fourth");
	rig_end(rig, 1, 0);
	EXPECT(GET("'by':'thread'"), "", "[{'thread':'fourth'}]");
}
END_TEST

START_TEST(a_reused_index_does_not_write_to_the_old_series)
{
	count(1, "old", NULL, 1);
	count(1 + SHM_INDEXES, "new", NULL, 20);
	count(2, "new", NULL, 300);
	count(1 + SHM_INDEXES, "new", NULL, 4000);
	EXPECT(GET("'by':'thread'"), "",
	       "[{'over':{'total':{'sum':4320}}},{'over':{'total':{'sum':1}}}]");
}
END_TEST

START_TEST(reset_restarts_horizons_but_not_the_lifetime)
{
	count(1, "c", NULL, 5);
	count(2, "d", NULL, 5);
	rig_tick(rig, 30 * MS);
	EXPECT(rig_ask(rig, "{'op':'reset','match':'c'}"), "", "[{'name':'c'}]");
	rig_tick(rig, 70 * MS);
	count(1, "c", NULL, 2);
	rig_idle(rig, 100 * SECONDS);
	EXPECT(GET("'over':'total'"), "",
	       "[{'over':{'total':{'sum':2,'seconds':100.07}}},{'over':{'total':{'sum':5}}}]");
	EXPECT(GET("'match':'c','lifetime':true"), "0/over/total", "{'sum':7,'seconds':100.2}");
}
END_TEST

START_TEST(forget_hides_a_held_series_until_its_next_write_and_frees_another)
{
	count(1, "a.attempt", NULL, 5);
	count(2, "a.success", NULL, 5);
	CLIENT(.id = 2);
	count(1, "b", NULL, 5);
	rig_end(rig, 2, 0);
	EXPECT(rig_ask(rig, "{'op':'forget','match':['a','b']}"), "",
	       "[{'name':'a.attempt'},{'name':'a.ratio'},{'name':'a.success'},{'name':'b'}]");
	EXPECT(rig_ask(rig, "{'op':'list'}"), "", "[]");
	EXPECT(rig_status(rig), "series", "2");
	rig_tick(rig, TICK);
	rig_as(rig, 1);
	rig_series(rig, 2, SHM_COUNTER, "a.success", NULL);
	count(1, "a.attempt", NULL, 1);
	EXPECT(GET("'by':'app'"), "", "[{'name':'a.attempt','over':{'total':{'sum':1}}}]");
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_test(tests, series_exist_from_their_announcement);
	tcase_add_test(tests, integers_are_exact_and_sums_past_them_are_reals);
	tcase_add_test(tests, small_and_huge_amounts_of_one_step_make_one_peak);
	tcase_add_loop_test(tests, gauges_merge_over_live_processes, 0, 3);
	tcase_add_test(tests, a_level_is_sampled_only_once_all_threads_are_in);
	tcase_add_test(tests, extremes_of_summed_levels_are_null_if_several_moved);
	tcase_add_test(tests, a_declared_ratio_keeps_the_labels_that_its_sides_share);
	tcase_add_test(tests, a_pair_with_equal_labels_gets_a_ratio_unless_one_is_declared);
	tcase_add_test(tests, kinds_and_units_that_differ_are_never_mixed);
	tcase_add_test(tests, patterns_select_in_the_order_of_names);
	tcase_add_test(tests, a_name_finds_what_a_scan_finds);
	tcase_add_test(tests, a_label_filter_finds_what_a_scan_finds);
	tcase_add_test(tests, filters_narrow_a_row_to_some_threads);
	tcase_add_test(tests, a_horizon_that_a_level_lacks_is_refused_by_name);
	tcase_add_test(tests, callers_see_and_change_only_their_own);
	tcase_add_test(tests, a_dynamic_uid_does_not_inherit_from_another_unit);
	tcase_add_test(tests, series_follow_an_app_that_is_renamed_before_it_writes);
	tcase_add_test(tests,
		       two_copies_of_the_library_are_one_process_only_if_the_pid_is_confirmed);
	tcase_add_test(tests, threads_that_come_summed_have_one_row_with_no_tid);
	tcase_add_test(tests, a_thread_has_its_newest_name_from_the_library_or_the_kernel);
	tcase_add_test(tests, a_reused_index_does_not_write_to_the_old_series);
	tcase_add_test(tests, reset_restarts_horizons_but_not_the_lifetime);
	tcase_add_test(tests, forget_hides_a_held_series_until_its_next_write_and_frees_another);
}
