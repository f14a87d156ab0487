/* Threads that change their type, and waits that only the kernel sees. */
#include "tests/model/expect.h"

enum {
	COUNTER = 1,
	SAMPLER,
	OLD,
	NEW,
	RUNNING,
	OTHER_WAIT
};

static uint64_t start;

static void set_up(void)
{
	rig_tick(rig, TICK);
	CLIENT(.id = 1);
	rig_series(rig, COUNTER, SHM_COUNTER, "c", NULL);
	rig_series(rig, SAMPLER, SHM_SAMPLER, "s", NULL);
	rig_series(rig, OLD, SHM_TAG, "old", NULL);
	rig_series(rig, NEW, SHM_TAG, "new", NULL);
	rig_series(rig, RUNNING, SHM_STATE, "running", NULL);
	start = rig->now - TICK;
}

static void write_as(uint64_t serial, uint32_t type, int64_t amount)
{
	THREAD(.serial = serial, .type = type, .start = start);
	rig_add(rig, COUNTER, amount);
	rig_sample(rig, SAMPLER, 1, (uint64_t)amount);
}

/* Thread 1 changes its type, with a second thread in neither type, in the old or in the new. */
START_TEST(a_thread_that_changes_its_type_keeps_its_row)
{
	static const uint32_t others[] = { 0, 0, OLD, NEW };
	static const char *const old[] = { "1", "1", "201", "1" }, *const new[] = { "10", "10",
										    "10", "210" };

	for (int round = 0; round < 2; round++) {
		write_as(1, round ? NEW : OLD, round ? 10 : 1);
		if (_i > 0)
			write_as(2, others[_i], 100);
		rig_idle(rig, SECONDS);
	}
	for (int round = 0; round < 2; round++, rig_reload(rig)) {
		EXPECT(GET("'match':'c','by':'thread'"), "0",
		       "{'tid':1,'type':'new','alive':true,'over':{'total':{'sum':11}}}");
		ck_assert_uint_eq(json_array_size(GET("'match':'c','by':'thread'")), _i ? 2 : 1);
		EXPECT(GET("'match':'c','type':'old'"), "0/over/total/sum", old[_i]);
		EXPECT(GET("'match':'s','type':'old'"), "0/over/total/count", old[_i]);
		EXPECT(GET("'match':'c','type':'new'"), "0/over/total/sum", new[_i]);
		EXPECT(GET("'match':'s','type':'new'"), "0/over/total/count", new[_i]);
		EXPECT(GET("'match':'s'"), "0/over/total",
		       _i ? "{'count':211,'p50':1}" : "{'count':11,'p50':1}");
	}
}
END_TEST

START_TEST(late_writes_of_a_former_type_count_for_it)
{
	write_as(1, OLD, 1);
	rig_tick(rig, TICK);
	for (int i = 0; i < 2; i++) {
		THREAD(.serial = 1, .type = i == _i ? OLD : NEW, .is_former = i == _i,
		       .start = start);
		rig_add(rig, COUNTER, i == _i ? 10 : 100);
	}
	EXPECT(GET("'match':'c','by':'thread'"), "",
	       "[{'type':'new','over':{'total':{'sum':111}}}]");
	EXPECT(GET("'match':'c','by':'type'"), "",
	       "[{'type':'old','alive':false,'over':{'total':{'sum':11}}},{'alive':true,'over':{'"
	       "total':{'sum':100}}}]");
}
END_TEST

START_TEST(a_stay_is_split_between_the_types)
{
	write_as(1, OLD, 1);
	rig_idle(rig, SECONDS);
	write_as(1, NEW, 1);
	rig_idle(rig, 2 * SECONDS);
	THREAD(.serial = 1, .type = NEW, .state = RUNNING, .since = rig->now);
	rig_stay(rig, 0, rig->now - start, 0);
	EXPECT(rig_ask(rig, "{'op':'states','by':'type'}"), "",
	       "[{'type':'old','threads':0,'alive':false,'over':{'total':{'counters':{'other':{'ns'"
	       ":1000000000}}}}},"
	       "{'type':'new','threads':1,'alive':true,'over':{'total':{'counters':{'other':{'ns':"
	       "2100000000}}}}}]");
}
END_TEST

static int64_t time_in(const char *state)
{
	json_t *counters =
		json_at(rig_ask(rig, "{'op':'states','by':'app'}"), "0/over/total/counters");

	return json_integer_value(json_at(json_object_get(counters, state), "ns"));
}

/* It is on a CPU for 1 s, and then blocked for 2 s, all in "running". */
START_TEST(running_that_the_kernel_did_not_see_is_another_wait)
{
	struct model_kernel kernel = { .has_schedstat = true };
	int64_t running = 0;

	if (_i)
		rig_series(rig, OTHER_WAIT, SHM_STATE, "other_wait", NULL);
	THREAD(.serial = 1, .state = RUNNING, .since = start);
	for (int tick = 0; tick < 30; tick++) {
		if (tick > 0)
			rig_tick(rig, TICK);
		rig_settle(rig);
		kernel.cpu_ns += tick < 10 ? TICK : 0;
		model_kernel(rig->model, 1, 1, &kernel);
		ck_assert_int_ge(time_in("running"), running);
		running = time_in("running");
	}
	THREAD(.serial = 1, .state = RUNNING, .since = start, .end = rig->now,
	       .has_schedstat = true, .cpu_ns = kernel.cpu_ns);
	rig_stay(rig, RUNNING, 3 * SECONDS, 1);
	ck_assert_int_eq(running, _i ? 1010 * MS : 3 * SECONDS);
	ck_assert_int_eq(time_in("running"), _i ? SECONDS : 3 * SECONDS);
	ck_assert_int_eq(time_in("other_wait"), _i ? 2 * SECONDS : 0);
	if (_i)
		EXPECT(rig_ask(rig, "{'op':'states'}"), "0/over/total/counters",
		       "{'running':{'entries':1},'other_wait':{'entries':null}}");
}
END_TEST

START_TEST(what_a_bridge_declares_late_is_as_old_as_its_process)
{
	CLIENT(.id = 2, .app = "bridged");
	THREAD(.serial = 1, .state = BATCH_NO_STATE);
	rig_idle(rig, 1900 * MS);
	rig_series(rig, 1, SHM_COUNTER, "full", NULL);
	rig_series(rig, 2, SHM_STATE, "gc", NULL);
	THREAD(.serial = 1, .state = BATCH_NO_STATE);
	rig_add(rig, 1, 1);
	rig_stay(rig, 2, MS, 0);
	EXPECT(GET("'app':'bridged'"), "0/over/total/rate", "0.5");
	EXPECT(rig_ask(rig, "{'op':'states','app':'bridged'}"), "0/over/total/counters/gc",
	       "{'ns':1000000,'entries':null}");
}
END_TEST

/* It is on a CPU for 5 ms and blocked for 15, and exits. The next tick comes much later. */
START_TEST(the_time_after_an_exit_is_no_wait)
{
	uint64_t began = rig->now;

	rig_series(rig, OTHER_WAIT, SHM_STATE, "other_wait", NULL);
	rig_tick(rig, TICK);
	THREAD(.serial = 1, .start = began, .state = RUNNING, .since = began, .has_schedstat = true,
	       .cpu_ns = 5 * MS);
	rig_settle(rig);
	model_client_end(rig->model, 1, began + 20 * MS);
	ck_assert_int_eq(time_in("running"), 5 * MS);
	ck_assert_int_eq(time_in("other_wait"), 15 * MS);
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_loop_test(tests, a_thread_that_changes_its_type_keeps_its_row, 0, 4);
	tcase_add_loop_test(tests, late_writes_of_a_former_type_count_for_it, 0, 2);
	tcase_add_test(tests, a_stay_is_split_between_the_types);
	tcase_add_test(tests, what_a_bridge_declares_late_is_as_old_as_its_process);
	tcase_add_loop_test(tests, running_that_the_kernel_did_not_see_is_another_wait, 0, 2);
	tcase_add_test(tests, the_time_after_an_exit_is_no_wait);
}
