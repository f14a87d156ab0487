/* The model's MMU, case by case. */
#include "daemon/model/app.h"
#include "tests/mmu/rig.h"
#include "tests/unit.h"

#include <errno.h>
#include <stdlib.h>

#define TYPE 2
#define PROCESS 10
#define THREAD 20
#define ODD_WINDOW (7 * MS) /* One that is not kept. */

static const struct mmu_subject the_app = { TIER_APP, RIG_APP, 0 };
static const struct mmu_subject the_type = { TIER_TYPE, TYPE, 0 };
static const struct mmu_subject the_process = { TIER_PROCESS, PROCESS, PROCESS };
static const struct mmu_subject the_thread = { TIER_THREAD, THREAD, PROCESS };

static struct mmu_rig rig;

static void set_up(void)
{
	rig_init(&rig);
	rig_process(&rig, PROCESS);
	rig_thread(&rig, PROCESS, THREAD, TYPE, 0);
	rig_run(&rig, SECOND);
}

static void tear_down(void)
{
	rig_done(&rig);
}

static int step(const char *phase, enum batch_pause_step kind, int64_t start, int64_t end)
{
	return rig_step(&rig, PROCESS, THREAD, phase, kind, start, end);
}

/* One that has just ended. */
static void pause_for(const char *phase, int64_t ns)
{
	ck_assert_int_eq(step(phase, BATCH_PAUSE_WHOLE, rig.now - ns, rig.now), 0);
}

static struct mmu_answer total(struct mmu_subject subject, int64_t window)
{
	return rig_ask(&rig, subject, HORIZON_TOTAL, window);
}

static bool is_exact(struct mmu_subject subject, enum horizon horizon)
{
	return rig_ask(&rig, subject, horizon, 10 * MS).exact;
}

/* 10 us in each 100 us. */
static void pause_often(int64_t ns)
{
	for (; ns > 0; ns -= 100 * MS) {
		rig_advance(&rig, 100 * MS);
		for (int64_t end = rig.now - 99900 * US; end <= rig.now; end += 100 * US)
			if (step("pause", BATCH_PAUSE_WHOLE, end - 10 * US, end) != 0)
				ck_abort_msg("a pause was refused");
	}
}

START_TEST(a_process_that_declares_nothing_has_no_row)
{
	rig_client(&rig, (struct model_client){ .id = 11, .app = "3" });
	ck_assert(!total((struct mmu_subject){ TIER_PROCESS, 11, 11 }, MS).has_row);
	ck_assert(!total((struct mmu_subject){ TIER_APP, 3, 0 }, MS).has_row);
	ck_assert(total(the_process, MS).has_row);
	ck_assert_int_eq(total(the_process, MS).lived, SECOND);
}
END_TEST

START_TEST(a_declared_process_takes_its_row_to_its_new_app)
{
	rig_process(&rig, 11);
	rig_client(&rig, (struct model_client){ .id = 11, .app = "4" });
	ck_assert(total((struct mmu_subject){ TIER_APP, 4, 0 }, MS).has_row);
	ck_assert(total(the_app, MS).has_row);
}
END_TEST

START_TEST(the_worst_window_and_its_phase_are_remembered_when_the_pauses_are_not)
{
	int64_t end = rig.now;

	rig_set(&rig, "mmu", "pauses", "100");
	ck_assert_int_eq(step("pause.long", BATCH_PAUSE_WHOLE, end - 8 * MS, end - 3 * MS), 0);
	pause_for("pause.short", 2 * MS);
	rig_run(&rig, SECOND);
	pause_often(20 * SECOND);
	ck_assert_int_eq(total(the_process, 10 * MS).worst.paused, 7 * MS);
	ck_assert_int_eq(total(the_process, 10 * MS).worst.end, end);
	ck_assert_str_eq(total(the_process, 10 * MS).phase, "pause.long");
	ck_assert_uint_eq(total(the_process, 10 * MS).pauses, 200002);
	ck_assert(total(the_process, 10 * MS).exact);
	ck_assert(!total(the_process, ODD_WINDOW).exact);
	ck_assert(rig_ask(&rig, the_process, HORIZON_10S, 999 * MS).exact);
	ck_assert_int_eq(rig_ask(&rig, the_process, HORIZON_10S, 999 * MS).worst.paused,
			 99900 * US);
	ck_assert_uint_lt(rig_find_process(&rig, PROCESS)->pauses->record.log.n_pauses, 160000);
}
END_TEST

START_TEST(any_window_comes_from_the_last_65536_pauses)
{
	pause_for("pause", 5 * MS);
	for (int i = 1; i < 65536; i++) {
		rig_advance(&rig, 50 * MS);
		(void)step("pause", BATCH_PAUSE_WHOLE, rig.now - US, rig.now);
	}
	rig_run(&rig, 20 * SECOND);
	ck_assert(total(the_app, ODD_WINDOW).exact);
	ck_assert_int_eq(total(the_app, ODD_WINDOW).worst.paused, 5 * MS);
}
END_TEST

START_TEST(a_pause_too_late_or_far_ahead_is_owned_up_to)
{
	rig_run(&rig, 60 * SECOND);
	ck_assert_int_eq(
		step("pause", BATCH_PAUSE_WHOLE, rig.now - 20 * SECOND, rig.now - 19 * SECOND),
		-ETIME);
	ck_assert(!is_exact(the_process, HORIZON_1M));
	ck_assert(is_exact(the_process, HORIZON_10S));
	ck_assert_int_eq(step("pause", BATCH_PAUSE_WHOLE, rig.now, INT64_MAX), -ETIME);
	ck_assert(!is_exact(the_process, HORIZON_1S));
	rig_run(&rig, 2 * SECOND);
	ck_assert(is_exact(the_process, HORIZON_1S));
	ck_assert_int_eq(rig_ask(&rig, the_process, HORIZON_1S, MS).worst.paused, 0);
}
END_TEST

START_TEST(a_pause_that_waited_for_the_daemon_is_not_late)
{
	rig_restart(&rig);
	rig_advance(&rig, 600 * SECOND);
	ck_assert_int_eq(
		step("pause", BATCH_PAUSE_WHOLE, rig.now - 500 * SECOND, rig.now - 499 * SECOND),
		0);
	rig_client(&rig, (struct model_client){ .id = 11, .app = "1", .start = SECOND });
	rig_declare(&rig, 11);
	ck_assert_int_eq(rig_step(&rig, 11, 1, "pause", BATCH_PAUSE_WHOLE, 2 * SECOND, 3 * SECOND),
			 0);
	ck_assert(is_exact(the_app, HORIZON_TOTAL));
}
END_TEST

START_TEST(a_loss_matters_to_the_windows_that_can_reach_it)
{
	model_lost(rig.model, PROCESS);
	rig_run(&rig, 1500 * MS);
	ck_assert(rig_ask(&rig, the_thread, HORIZON_1S, 100 * MS).exact);
	ck_assert(!rig_ask(&rig, the_thread, HORIZON_1S, SECOND).exact);
	rig_expire_process(&rig, PROCESS);
	ck_assert(!is_exact(the_app, HORIZON_TOTAL));
	ck_assert(!is_exact(the_type, HORIZON_TOTAL));
	mmu_reset(&rig.model->mmu, app_seek(rig.model, ""));
	ck_assert(is_exact(the_app, HORIZON_TOTAL));
}
END_TEST

START_TEST(a_pause_whose_end_may_be_lost_is_never_exact)
{
	ck_assert_int_eq(step("pause", BATCH_PAUSE_OPEN, rig.now, 0), 0);
	rig_run(&rig, SECOND);
	ck_assert(is_exact(the_process, HORIZON_1S));
	model_lost(rig.model, PROCESS);
	rig_run(&rig, 30 * SECOND);
	ck_assert(!is_exact(the_process, HORIZON_1S));
}
END_TEST

START_TEST(stalls_that_are_off_leave_the_process_exact)
{
	mmu_process_switch(rig_find_process(&rig, PROCESS), false, true);
	rig_run(&rig, 5 * SECOND);
	ck_assert(is_exact(the_process, HORIZON_1S));
	ck_assert(!is_exact(the_thread, HORIZON_1S));
	ck_assert(!is_exact(the_type, HORIZON_1S));
	mmu_process_switch(rig_find_process(&rig, PROCESS), true, false);
	rig_run(&rig, 5 * SECOND);
	ck_assert(!is_exact(the_app, HORIZON_1S));
	mmu_process_switch(rig_find_process(&rig, PROCESS), false, false);
	rig_run(&rig, 2 * SECOND);
	ck_assert(is_exact(the_thread, HORIZON_1S));
	ck_assert(!is_exact(the_process, HORIZON_10S));
}
END_TEST

START_TEST(an_unsure_clock_is_never_exact)
{
	rig_client(&rig, (struct model_client){ .id = 11, .app = "1", .clock_unsure = true });
	rig_declare(&rig, 11);
	ck_assert(!is_exact((struct mmu_subject){ TIER_PROCESS, 11, 11 }, HORIZON_1S));
	rig_expire_process(&rig, 11);
	ck_assert(!is_exact(the_app, HORIZON_TOTAL));
}
END_TEST

START_TEST(a_stall_outlives_its_thread_only_if_another_ends_it)
{
	int64_t start = rig.now - 2 * MS;

	rig_thread(&rig, PROCESS, THREAD, TYPE, rig.now);
	ck_assert_int_eq(step("stall", BATCH_PAUSE_OPEN, start, 0), 0);
	rig_run(&rig, 30 * SECOND);
	ck_assert_int_eq(total(the_thread, SECOND).paused, 2 * MS);
	ck_assert_int_eq(step("stall", BATCH_PAUSE_CLOSE, start, rig.now), 0);
	ck_assert_int_eq(total(the_thread, SECOND).paused, rig.now - start);
	ck_assert_uint_eq(total(the_thread, SECOND).pauses, 1);
	ck_assert(total(the_thread, SECOND).exact);
}
END_TEST

START_TEST(a_death_in_a_pause_that_nobody_saw_is_inexact)
{
	ck_assert_int_eq(step("pause", BATCH_PAUSE_OPEN, rig.now - MS, 0), 0);
	rig_advance(&rig, 60 * SECOND);
	model_client_end(rig.model, PROCESS, (uint64_t)(rig.now - 60 * SECOND));
	ck_assert_int_eq(total(the_process, SECOND).paused, MS);
	ck_assert(!is_exact(the_process, HORIZON_TOTAL));
}
END_TEST

START_TEST(a_stall_of_an_unknown_thread_makes_types_inexact)
{
	ck_assert_int_eq(
		rig_step(&rig, PROCESS, 99, "stall", BATCH_PAUSE_WHOLE, rig.now - MS, rig.now), 0);
	ck_assert(!is_exact(the_type, HORIZON_TOTAL));
	ck_assert(is_exact(the_thread, HORIZON_TOTAL));
	rig_thread(&rig, PROCESS, 99, TYPE, 0);
	ck_assert(is_exact(the_type, HORIZON_TOTAL));
	ck_assert_int_eq(total(the_type, 10 * MS).worst.paused, MS);
}
END_TEST

START_TEST(among_thousands_of_threads_the_worst_is_named)
{
	for (int round = 0; round < 15; round++) {
		pause_often(SECOND);
		for (uint64_t id = 1000; id < 3000; id++) {
			int64_t end = rig.now - (int64_t)id * 100 * US;

			rig_thread(&rig, PROCESS, id, TYPE, 0);
			(void)rig_step(&rig, PROCESS, id, "stall", BATCH_PAUSE_WHOLE,
				       end - (id == 2345 && round == 1 ? 3 * MS : MS), end);
		}
	}
	ck_assert_uint_eq(total(the_process, 10 * MS).worst_thread, 2345);
	ck_assert_int_eq(total(the_process, 10 * MS).worst.paused, MS);
	ck_assert_int_eq(total(the_type, 10 * MS).worst.paused, 3700 * US);
	ck_assert_str_eq(total(the_type, 10 * MS).phase, "stall");
	ck_assert_uint_eq(total(the_type, 10 * MS).pauses, 15 * 12000);
}
END_TEST

START_TEST(an_idle_process_is_left_alone_and_old_periods_go)
{
	size_t n_periods = 0;

	for (int i = 0; i < 30 * 720; i++) {
		rig_advance(&rig, 5 * SECOND);
		(void)step("pause", BATCH_PAUSE_WHOLE, rig.now - MS, rig.now);
	}
	for (struct mmu_period *c = rig_find_process(&rig, PROCESS)->pauses->record.history.periods;
	     c; c = c->next)
		n_periods++;
	ck_assert_uint_le(n_periods, 4 * (HORIZON_STEPS + 2) + 1);
	rig_run(&rig, 14 * SECOND);
	ck_assert(LIST_EMPTY(&rig.model->mmu.active));
}
END_TEST

START_TEST(processes_that_are_alike_do_not_share_their_costly_ticks)
{
	size_t capacity[100] = { 0 };
	uint64_t random = 1;

	for (uint64_t i = 0; i < 100; i++)
		rig_process(&rig, 100 + i);
	for (int tick = 0; tick < 200; tick++) {
		unsigned n_folded = 0, n_grown = 0;

		rig_advance(&rig, 100 * MS);
		for (uint64_t i = 0; i < 100; i++) {
			const struct process_pauses *process =
				rig_find_process(&rig, 100 + i)->pauses;
			int64_t start = rig.now - 1 - (int64_t)unit_random_below(&random, MS);

			(void)rig_step(&rig, 100 + i, 1, "pause", BATCH_PAUSE_WHOLE, start,
				       rig.now);
			n_folded += process->round != 0;
			n_grown += process->record.log.capacity != capacity[i];
			capacity[i] = process->record.log.capacity;
		}
		ck_assert(tick < 50 || (n_folded < 25 && n_grown < 25));
	}
}
END_TEST

START_TEST(short_lives_leave_their_figures_and_little_else)
{
	for (uint64_t id = 100; id < 3100; id++) {
		rig_advance(&rig, 100 * MS);
		rig_process(&rig, id);
		(void)rig_step(&rig, id, 1, "pause", BATCH_PAUSE_WHOLE,
			       rig.now - (id == 100 ? 5 * MS : MS), rig.now);
		rig_expire_process(&rig, id);
		rig_thread(&rig, PROCESS, id, TYPE, 0);
		(void)rig_step(&rig, PROCESS, id, "stall", BATCH_PAUSE_WHOLE,
			       rig.now - (id == 100 ? 6 * MS : MS), rig.now);
		rig_expire_thread(&rig, PROCESS, id);
	}
	ck_assert_uint_lt(app_seek(rig.model, "")->pauses->n_expired, 300);
	ck_assert_uint_lt(rig_find_process(&rig, PROCESS)->pauses->n_threads, 1200);
	ck_assert_uint_eq(total(the_app, 10 * MS).pauses, 3000);
	ck_assert_int_eq(total(the_app, 10 * MS).worst.paused, 5 * MS);
	ck_assert_int_eq(total(the_type, 10 * MS).worst.paused, 6 * MS);
	ck_assert_int_eq(rig_ask(&rig, the_app, HORIZON_10M, 10 * MS).any_thread.worst.paused,
			 6 * MS);
	ck_assert_int_eq(rig_ask(&rig, the_app, HORIZON_1M, 10 * MS).any_thread.worst.paused, MS);
	ck_assert(rig_ask(&rig, the_app, HORIZON_10M, 10 * MS).any_thread.exact);
	ck_assert(total(the_app, 10 * MS).exact && total(the_type, 10 * MS).exact);
	ck_assert(!total(the_app, ODD_WINDOW).exact && !total(the_type, ODD_WINDOW).exact);
	ck_assert(rig_ask(&rig, the_app, HORIZON_10S, ODD_WINDOW).exact);
}
END_TEST

START_TEST(one_user_over_its_memory_costs_another_nothing)
{
	const struct mmu_subject other = { TIER_PROCESS, 11, 11 };

	rig.config.limits.memory_per_user = 800000;
	rig_client(&rig, (struct model_client){ .id = 11, .app = "3", .uid = 60001 });
	rig_declare(&rig, 11);
	(void)rig_step(&rig, 11, 1, "pause", BATCH_PAUSE_WHOLE, rig.now - MS, rig.now);
	pause_often(5 * SECOND);
	rig_run(&rig, 2 * SECOND);
	ck_assert_uint_le(mmu_log_bytes(&rig_find_process(&rig, PROCESS)->pauses->record.log),
			  200000);
	ck_assert(!total(the_process, SECOND).exact);
	ck_assert(total(other, ODD_WINDOW).exact);
}
END_TEST

START_TEST(a_window_that_is_newly_kept_does_not_pretend_to_a_past)
{
	rig_set(&rig, "mmu", "pauses", "16");
	rig_set(&rig, "mmu", "windows", "30ms");
	for (int i = 0; i < 400; i++) {
		rig_run(&rig, SECOND);
		pause_for("pause", i ? MS : 20 * MS);
		if (i == 100)
			rig_set(&rig, "mmu", "windows", "7ms");
	}
	ck_assert(!total(the_process, ODD_WINDOW).exact);
	ck_assert_int_eq(total(the_process, ODD_WINDOW).worst.paused, MS);
	ck_assert(rig_ask(&rig, the_process, HORIZON_1M, ODD_WINDOW).exact);
}
END_TEST

START_TEST(figures_outlast_a_reboot)
{
	pause_for("pause", 5 * MS);
	rig_restart(&rig);
	model_rebooted(rig.model);
	rig.now = 0;
	rig_advance(&rig, 30 * SECOND);
	rig_process(&rig, 11);
	(void)rig_step(&rig, 11, 1, "pause", BATCH_PAUSE_WHOLE, rig.now - MS, rig.now);
	ck_assert_int_eq(total(the_app, 10 * MS).worst.paused, 5 * MS);
	ck_assert_int_eq(rig_ask(&rig, the_app, HORIZON_10S, 10 * MS).worst.paused, MS);
	ck_assert(is_exact(the_app, HORIZON_TOTAL));
}
END_TEST

START_TEST(the_list_has_the_newest_pauses)
{
	struct mmu_range range;
	struct mmu_list list;

	pause_often(2 * SECOND);
	ck_assert_int_eq(step("stall", BATCH_PAUSE_OPEN, rig.now - US, 0), 0);
	range = mmu_history_range(HORIZON_TOTAL, rig.now);
	ck_assert_int_eq(mmu_list_make(rig_find_process(&rig, PROCESS)->pauses, 0, UINT64_MAX,
				       &range, MMU_LIST_MAX, &list),
			 0);
	ck_assert_uint_eq(list.n, MMU_LIST_MAX);
	ck_assert_uint_eq(list.omitted, 20001 - MMU_LIST_MAX);
	ck_assert_int_eq(list.from, list.items[0].pause.start - 100 * US);
	ck_assert(list.items[list.n - 1].is_stall);
	ck_assert_int_eq(list.items[list.n - 1].pause.end, rig.now);
	free(list.items);
}
END_TEST

/* Whatever loads must then be safe to go on with. */
static void load_and_use(const void *data, size_t size, unsigned *n_refused)
{
	struct decoder in = decoder_of(data, size);

	*n_refused += model_load(rig.model, &in) != 0;
	if (in.error)
		return;
	(void)step("stall", BATCH_PAUSE_WHOLE, RIG_START, rig.now);
	for (int64_t i = 1; i <= 4; i++)
		model_tick(rig.model, (uint64_t)(rig.now + i * 500 * MS), 0);
	(void)total(the_type, SECOND);
	model_client_end(rig.model, PROCESS, 0);
	(void)rig_ask(&rig, the_app, HORIZON_1M, ODD_WINDOW);
}

START_TEST(a_damaged_save_is_refused_or_harmless)
{
	struct buffer out = { 0 };
	unsigned n_refused = 0;
	uint64_t random = 1;

	for (int i = 0; i < 4; i++) {
		pause_for(i % 2 ? "stall" : "pause", MS);
		rig_run(&rig, 5 * SECOND);
	}
	ck_assert_int_eq(step("pause", BATCH_PAUSE_OPEN, rig.now, 0), 0);
	model_save(rig.model, &out);
	for (size_t size = 0; size < out.size; size++)
		load_and_use(out.data, size, &n_refused);
	ck_assert_uint_eq(n_refused, out.size);
	for (int i = 0; i < 3000; i++) {
		uint8_t *byte = (uint8_t *)&out.data[unit_random_below(&random, out.size)],
			was = *byte;

		*byte = (uint8_t)unit_random(&random);
		load_and_use(out.data, out.size, &n_refused);
		*byte = was;
	}
	buffer_done(&out);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_process_that_declares_nothing_has_no_row);
	tcase_add_test(tests, a_declared_process_takes_its_row_to_its_new_app);
	tcase_add_test(tests,
		       the_worst_window_and_its_phase_are_remembered_when_the_pauses_are_not);
	tcase_add_test(tests, any_window_comes_from_the_last_65536_pauses);
	tcase_add_test(tests, a_pause_too_late_or_far_ahead_is_owned_up_to);
	tcase_add_test(tests, a_pause_that_waited_for_the_daemon_is_not_late);
	tcase_add_test(tests, a_loss_matters_to_the_windows_that_can_reach_it);
	tcase_add_test(tests, a_pause_whose_end_may_be_lost_is_never_exact);
	tcase_add_test(tests, stalls_that_are_off_leave_the_process_exact);
	tcase_add_test(tests, an_unsure_clock_is_never_exact);
	tcase_add_test(tests, a_stall_outlives_its_thread_only_if_another_ends_it);
	tcase_add_test(tests, a_death_in_a_pause_that_nobody_saw_is_inexact);
	tcase_add_test(tests, a_stall_of_an_unknown_thread_makes_types_inexact);
	tcase_add_test(tests, among_thousands_of_threads_the_worst_is_named);
	tcase_add_test(tests, an_idle_process_is_left_alone_and_old_periods_go);
	tcase_add_test(tests, processes_that_are_alike_do_not_share_their_costly_ticks);
	tcase_add_test(tests, short_lives_leave_their_figures_and_little_else);
	tcase_add_test(tests, one_user_over_its_memory_costs_another_nothing);
	tcase_add_test(tests, a_window_that_is_newly_kept_does_not_pretend_to_a_past);
	tcase_add_test(tests, figures_outlast_a_reboot);
	tcase_add_test(tests, the_list_has_the_newest_pauses);
	tcase_add_test(tests, a_damaged_save_is_refused_or_harmless);
}
