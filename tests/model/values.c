/* The extremes and the mean of levels and gauges: true, or null. Each test is run for both kinds.
 */
#include "tests/model/expect.h"

#define UNKNOWN "{'min':null,'max':null}"

static void begin_process(uint64_t id, int is_gauge)
{
	CLIENT(.id = id);
	rig_series(rig, 1, is_gauge ? SHM_GAUGE : SHM_LEVEL, "q", NULL);
}

static void report(int is_gauge, int64_t value, int64_t min, int64_t max)
{
	struct batch_value item = { .value = { true, { .integer = value } },
				    .min = { true, { .integer = min } },
				    .max = { true, { .integer = max } } };

	THREAD(.serial = 0);
	rig_item(rig, is_gauge ? BATCH_GAUGE : BATCH_LEVEL, 1, &item, sizeof(item));
}

static void set_up(void)
{
	rig_tick(rig, TICK);
	rig_tick(rig, TICK);
}

START_TEST(a_spike_between_two_ticks_is_kept)
{
	begin_process(1, _i);
	report(_i, 0, 0, 0);
	rig_idle(rig, SECONDS);
	report(_i, 0, -3, 5000);
	rig_idle(rig, 3 * SECONDS);
	rig_reload(rig);
	for (int by_process = 0; by_process < 2; by_process++)
		EXPECT(rig_ask(rig, "{'op':'get','by':'%s'}", by_process ? "process" : "app"),
		       "0/over", "{'1s':{'min':0,'max':0},'10s':{'min':-3,'max':5000,'avg':0.0}}");
	EXPECT(rig_ask(rig, "{'op':'states'}"), "", "[]");
}
END_TEST

START_TEST(extremes_are_unknown_while_several_processes_are_summed)
{
	begin_process(1, _i);
	report(_i, 5, 5, 9);
	begin_process(2, _i);
	rig_idle(rig, SECONDS);
	EXPECT(GET("'by':'app'"), "0/over/total/max", "9");
	report(_i, 2, 2, 7);
	rig_idle(rig, 3 * SECONDS);
	rig_reload(rig);
	EXPECT(GET("'by':'app'"), "0",
	       "{'value':7,'over':{'1s':{'min':null,'max':null,'avg':7.0}}}");
	EXPECT(GET("'by':'process'"), "",
	       "[{'over':{'total':{'max':9}}},{'over':{'total':{'max':7}}}]");
	rig_end(rig, 1, 0);
	rig_idle(rig, 3 * SECONDS);
	EXPECT(GET("'by':'app'"), "0/over", "{'1s':{'min':2,'max':2},'10s':" UNKNOWN "}");
}
END_TEST

START_TEST(a_process_that_comes_and_goes_within_a_tick_counts_as_another)
{
	begin_process(1, _i);
	report(_i, 5, 5, 5);
	rig_idle(rig, SECONDS);
	begin_process(2, _i);
	report(_i, 0, 0, 3);
	rig_end(rig, 2, 0);
	EXPECT(GET("'by':'app'"), "0", "{'value':5,'over':{'total':" UNKNOWN "}}");
}
END_TEST

START_TEST(the_mean_over_a_gap_is_unknown_unless_nothing_moved)
{
	begin_process(1, _i);
	report(_i, 4, 4, 4);
	rig_idle(rig, SECONDS);
	rig_tick(rig, 3 * SECONDS);
	report(_i, 4, 4, 4);
	EXPECT(GET("'by':'app'"), "0/over/10s/avg", "4.0");
	rig_tick(rig, 3 * SECONDS);
	report(_i, 4, 4, 1000);
	rig_idle(rig, 2 * SECONDS);
	EXPECT(GET("'by':'app'"), "0/over", "{'1s':{'avg':4.0},'10s':{'avg':null,'max':1000}}");
}
END_TEST

START_TEST(a_gauge_that_is_merged_by_max_knows_its_max)
{
	for (uint64_t id = 1; id <= 2; id++) {
		CLIENT(.id = id);
		ANNOUNCE(NULL, .handle = 1, .kind = SHM_GAUGE, .name = "q", .merge = SHM_MERGE_MAX);
		report(true, 1, 1, 10 * (int64_t)id);
	}
	EXPECT(GET("'by':'app'"), "0/over/total", "{'min':null,'max':20}");
}
END_TEST

/* The adds of producers and consumers are read at different instants, so their sum is no value. */
START_TEST(a_level_goes_by_its_reports_until_it_is_per_thread)
{
	struct batch_add adds[] = { { .value = 7000 }, { .value = -6950 } };

	begin_process(1, false);
	for (uint64_t i = 0; i < 2; i++, rig_tick(rig, TICK)) {
		THREAD(.serial = 1 + i);
		rig_item(rig, BATCH_ADD, 1, &adds[i], sizeof(adds[i]));
		report(false, 50, 0, 100);
	}
	EXPECT(GET("'by':'app'"), "0", "{'value':50,'over':{'total':{'min':0,'max':100}}}");
	EXPECT(GET("'by':'thread'"), "",
	       "[{'value':7000,'over':{'total':" UNKNOWN "}},{'value':-6950}]");
	rig_reload(rig);
	ANNOUNCE(NULL, .handle = 1, .kind = SHM_LEVEL, .name = "q", .per_thread = true);
	THREAD(.serial = 1);
	rig_item(rig, BATCH_ADD, 1, &adds[0], sizeof(adds[0]));
	rig_idle(rig, 3 * SECONDS);
	EXPECT(GET("'by':'app'"), "0", "{'value':7050,'over':{'1s':" UNKNOWN "}}");
}
END_TEST

START_TEST(a_level_is_not_doubled_when_its_segment_is_replaced)
{
	for (uint64_t id = 1; id <= 2; id++, rig_tick(rig, TICK)) {
		CLIENT(.id = id, .pid = 7, .pid_confirmed = true);
		rig_series(rig, 1, SHM_LEVEL, "q", NULL);
		report(false, 5, 5, 5);
	}
	rig_end(rig, 1, 0);
	EXPECT(GET("'by':'process'"), "", "[{'value':5}]");
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_loop_test(tests, a_spike_between_two_ticks_is_kept, 0, 2);
	tcase_add_loop_test(tests, extremes_are_unknown_while_several_processes_are_summed, 0, 2);
	tcase_add_loop_test(tests, a_process_that_comes_and_goes_within_a_tick_counts_as_another, 0,
			    2);
	tcase_add_loop_test(tests, the_mean_over_a_gap_is_unknown_unless_nothing_moved, 0, 2);
	tcase_add_test(tests, a_gauge_that_is_merged_by_max_knows_its_max);
	tcase_add_test(tests, a_level_goes_by_its_reports_until_it_is_per_thread);
	tcase_add_test(tests, a_level_is_not_doubled_when_its_segment_is_replaced);
}
