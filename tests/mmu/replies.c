/* The rows of the op `mmu`: stalls of one thread, horizons with nothing in them, open pauses. */
#include "tests/model/expect.h"

#define PAUSE 1
#define STALL 2
#define WORKER 3
#define MMU(keys) rig_ask(rig, "{'op':'mmu','windows':[100000000]," keys "}")

static void begin_process(uint64_t id)
{
	CLIENT(.id = id);
	ANNOUNCE(NULL, .handle = PAUSE, .kind = SHM_PHASE, .phase_kind = SHM_PAUSE, .name = "gc");
	ANNOUNCE(NULL, .handle = STALL, .kind = SHM_PHASE, .phase_kind = SHM_STALL, .name = "wait");
	rig_series(rig, WORKER, SHM_TAG, "worker", NULL);
	THREAD(.serial = 1, .name = "main");
	THREAD(.serial = 2, .name = "busy", .type = WORKER);
}

static void set_up(void)
{
	rig_tick(rig, TICK);
	begin_process(1);
	rig_idle(rig, SECONDS);
}

/* Thread 2 began it `ago`, and it lasts until now. */
static void step(uint32_t phase, enum batch_pause_step kind, uint64_t ago)
{
	struct batch_pause item = {
		.step = kind, .thread = 2, .start = rig->now - ago, .end = rig->now
	};

	THREAD(.serial = 2, .type = WORKER);
	rig_item(rig, BATCH_PAUSE, phase, &item, sizeof(item));
}

START_TEST(one_stalled_thread_shows_in_its_process_and_app)
{
	static const char *const expected =
		"{'over':{'total':{'mmu':[{'value':1.0,'thread_value':0.0,'thread_exact':true}]},"
		"'1m':{'mmu':[{'thread_value':0.0}]},'10s':{'mmu':[{'thread_value':1.0}]}},"
		"'worst_thread':{'tid':2,'thread':'busy','stalled_ns':300000000,"
		"'mmu':[{'value':0.0,'worst_phase':'wait','exact':true}]}}";

	step(STALL, BATCH_PAUSE_WHOLE, 300 * MS);
	begin_process(2);
	rig_idle(rig, 30 * SECONDS);
	rig_reload(rig);
	EXPECT(MMU("'by':'process'"), "0", expected);
	EXPECT(MMU("'by':'app'"), "0", expected);
	EXPECT(MMU("'by':'app','over':'1m'"), "0/worst_thread/mmu/0/value", "0.0");
	EXPECT(MMU("'by':'process'"), "1/worst_thread", "null");
	EXPECT(MMU("'by':'thread'"), "1/over",
	       "{'total':{'stalled_ns':300000000},'10s':{'stalled_ns':0}}");
	rig_end(rig, 1, 0);
	rig_idle(rig, 70 * SECONDS);
	EXPECT(MMU("'by':'app'"), "0",
	       "{'over':{'10m':{'mmu':[{'thread_value':0.0}]}},'worst_thread':null}");
}
END_TEST

START_TEST(a_horizon_after_the_end_is_unknown)
{
	static const char *const levels[] = { "app", "process", "type", "group", "thread" };

	step(PAUSE, BATCH_PAUSE_WHOLE, 10 * MS);
	rig_end(rig, 1, 0);
	rig_idle(rig, 12 * SECONDS);
	EXPECT(rig_ask(rig, "{'op':'mmu','windows':[100000000],'by':'%s'}", levels[_i]), "0",
	       "{'alive':false,'over':{'total':{'seconds':1.1,'mmu':[{'value':0.9}]},"
	       "'10s':{'seconds':0.0,'exact':false,'mmu':[{'value':null,'bmu':null}]}}}");
}
END_TEST

START_TEST(a_thread_and_its_type_end_before_their_process)
{
	THREAD(.serial = 2, .type = WORKER, .end = rig->now);
	rig_idle(rig, 12 * SECONDS);
	EXPECT(MMU("'by':'thread','over':'10s'"), "",
	       "[{'over':{'10s':{'mmu':[{'value':1.0}]}}},{'over':{'10s':{'mmu':[{'value':null}]}}}"
	       "]");
	EXPECT(MMU("'by':'type','type':'worker'"), "0/over/10s/mmu/0/value", "null");
}
END_TEST

START_TEST(a_disabled_phase_is_no_evidence)
{
	rig_settle(rig);
	model_switch(rig->model, 1, _i ? STALL : PAUSE, false);
	rig_idle(rig, 2 * SECONDS);
	EXPECT(MMU("'by':'app'"), "0/over/1s/mmu/0",
	       _i ? "{'value':1.0,'exact':true,'thread_value':null,'thread_exact':false}"
		  : "{'value':null,'exact':false,'thread_value':null}");
}
END_TEST

START_TEST(the_time_that_the_machine_was_off_ages_the_horizons)
{
	step(PAUSE, BATCH_PAUSE_WHOLE, 10 * MS);
	rig_reload(rig);
	model_rebooted(rig->model);
	rig->wall_at_boot += rig->now + 1800 * SECONDS;
	rig->now = 0;
	rig_tick(rig, 20 * SECONDS);
	EXPECT(MMU("'by':'app'"), "0/over",
	       "{'10m':{'pauses':0,'mmu':[{'value':null}]},'1h':{'mmu':[{'value':0.9,'worst_at':"
	       "null,'worst_time':1700001001.0}]}}");
}
END_TEST

START_TEST(an_open_pause_is_named_with_its_thread_and_age)
{
	step(STALL, BATCH_PAUSE_OPEN, MS);
	step(PAUSE, BATCH_PAUSE_OPEN, 2 * MS);
	rig_idle(rig, 3 * SECONDS);
	EXPECT(MMU("'by':'app'"), "0/open_pauses",
	       "[{'phase':'gc','phase_kind':'pause','pid':1,'tid':2,'thread':'busy','age_ns':"
	       "3002000000},"
	       "{'phase':'wait','phase_kind':'stall','age_ns':3001000000}]");
	EXPECT(MMU("'by':'thread'"), "0/open_pauses", "[{'phase':'gc'}]");
	step(PAUSE, BATCH_PAUSE_CLOSE, 3002 * MS);
	step(STALL, BATCH_PAUSE_CANCEL, 3001 * MS);
	EXPECT(MMU("'by':'app'"), "0/open_pauses", "[]");
}
END_TEST

START_TEST(a_range_has_a_pause_or_stall_that_is_in_progress)
{
	step(_i ? STALL : PAUSE, BATCH_PAUSE_OPEN, 30 * MS);
	EXPECT(MMU("'since':0"), "0/over/range/mmu",
	       _i ? "[{'value':1.0,'exact':true,'thread_value':0.7,'thread_exact':false}]"
		  : "[{'value':0.7,'exact':false,'thread_value':0.7,'worst_phase':'gc'}]");
	rig_idle(rig, 3 * SECONDS);
	for (bool has_ended = false;; has_ended = true) {
		EXPECT(MMU("'since':0"), "0/over/range",
		       _i ? "{'pauses':0,'mmu':[{'thread_value':0.0,'thread_exact':true}]}"
			  : "{'pauses':1,'paused_ns':3030000000,'mmu':[{'value':0.0,'exact':true}]"
			    "}");
		EXPECT(MMU("'since':1700001002,'until':1700001003"), "0/over/range",
		       _i ? "{'paused_ns':0,'mmu':[{'thread_value':0.0}]}"
			  : "{'pauses':0,'paused_ns':1000000000,'mmu':[{'value':0.0}]}");
		EXPECT(MMU("'until':1700001001"), "0/over/range/mmu/0/thread_value", "1.0");
		if (has_ended)
			break;
		step(_i ? STALL : PAUSE, BATCH_PAUSE_CLOSE, 3030 * MS);
		rig_tick(rig, TICK);
	}
}
END_TEST

START_TEST(the_mmu_recovers_from_a_scope_that_was_left_by_longjmp)
{
	step(PAUSE, BATCH_PAUSE_OPEN, 0);
	rig_idle(rig, 20 * SECONDS);
	EXPECT(MMU("'by':'app'"), "0/over/total/mmu/0/value", "0.0");
	step(PAUSE, BATCH_PAUSE_ABANDONED, 20 * SECONDS);
	step(PAUSE, BATCH_PAUSE_WHOLE, 10 * MS);
	rig_idle(rig, 2 * SECONDS);
	EXPECT(MMU("'by':'app'"), "0",
	       "{'open_pauses':[],'over':{'1s':{'mmu':[{'value':1.0,'exact':true}]},"
	       "'total':{'pauses':1,'mmu':[{'value':0.9,'exact':false}]}}}");
}
END_TEST

START_TEST(of_many_open_pauses_the_oldest_are_named)
{
	for (uint64_t i = 1; i <= 40; i++)
		step(PAUSE, BATCH_PAUSE_OPEN, i * 7 % 41);
	EXPECT(MMU("'by':'process'"), "0/open_pauses/0/age_ns", "40");
	EXPECT(MMU("'by':'process'"), "0/open_pauses/15/age_ns", "25");
	ck_assert_ptr_null(json_at(MMU("'by':'process'"), "0/open_pauses/16"));
}
END_TEST

START_TEST(the_services_of_one_app_share_its_row)
{
	step(PAUSE, BATCH_PAUSE_WHOLE, 10 * MS);
	CLIENT(.id = 2, .systemd_unit = "b.service", .labels = "pod=b");
	ANNOUNCE(NULL, .handle = PAUSE, .kind = SHM_PHASE, .phase_kind = SHM_PAUSE,
		 .name = "other");
	rig_series(rig, WORKER, SHM_TAG, "worker", NULL);
	step(PAUSE, BATCH_PAUSE_WHOLE, 30 * MS);
	rig_reload(rig);
	EXPECT(MMU("'by':'app'"), "",
	       "[{'systemd_unit':null,'over':{'total':{'pauses':2,'mmu':[{'value':0.7,'worst_phase'"
	       ":'other'}]}}}]");
	EXPECT(MMU("'by':'type','type':'worker'"), "", "[{'over':{'total':{'pauses':2}}}]");
	EXPECT(MMU("'by':'process'"), "", "[{'pid':1},{'pid':2}]");
}
END_TEST

START_TEST(a_pause_that_is_too_late_is_counted)
{
	struct batch_pause item = { .start = rig->now - 50 * SECONDS,
				    .end = rig->now - 49 * SECONDS };

	THREAD(.serial = 1);
	rig_item(rig, BATCH_PAUSE, PAUSE, &item, sizeof(item));
	EXPECT(MMU("'by':'app'"), "0/over/total/exact", "false");
	EXPECT(rig_status(rig), "dropped/pause_late", "1");
}
END_TEST

START_TEST(a_type_that_would_narrow_nothing_is_refused)
{
	struct rig_call call;

	ck_assert_int_lt(rig_open(rig, &call, "{'op':'mmu','by':'app','type':'worker'}"), 0);
	ck_assert_ptr_nonnull(strstr(call.call.why, "by type or by thread"));
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig_with_history(tests);
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_test(tests, one_stalled_thread_shows_in_its_process_and_app);
	tcase_add_loop_test(tests, a_horizon_after_the_end_is_unknown, 0, 5);
	tcase_add_test(tests, a_thread_and_its_type_end_before_their_process);
	tcase_add_loop_test(tests, a_disabled_phase_is_no_evidence, 0, 2);
	tcase_add_test(tests, the_time_that_the_machine_was_off_ages_the_horizons);
	tcase_add_test(tests, an_open_pause_is_named_with_its_thread_and_age);
	tcase_add_loop_test(tests, a_range_has_a_pause_or_stall_that_is_in_progress, 0, 2);
	tcase_add_test(tests, the_mmu_recovers_from_a_scope_that_was_left_by_longjmp);
	tcase_add_test(tests, of_many_open_pauses_the_oldest_are_named);
	tcase_add_test(tests, the_services_of_one_app_share_its_row);
	tcase_add_test(tests, a_pause_that_is_too_late_is_counted);
	tcase_add_test(tests, a_type_that_would_narrow_nothing_is_refused);
}
