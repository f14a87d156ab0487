/* Figures stay true when the daemon has not been looking. */
#include "tests/model/expect.h"

#include <math.h>

#define WORK 1
#define SIZES 2

static void begin(uint64_t id, uint64_t start)
{
	CLIENT(.id = id, .start = start);
	rig_series(rig, WORK, SHM_COUNTER, "work", NULL);
	rig_series(rig, SIZES, SHM_SAMPLER, "sizes", NULL);
}

/* What a client that writes 1,000 times a second leaves in `ns`. */
static void write_for(uint64_t id, uint64_t ns)
{
	rig_as(rig, id);
	THREAD(.serial = 1, .start = rig->now - ns);
	rig_add(rig, WORK, (int64_t)(ns / MS));
	rig_sample(rig, SIZES, 7, ns / MS);
}

static void harvest(uint64_t after, uint64_t clients)
{
	rig_tick(rig, after);
	for (uint64_t id = 1; id <= clients; id++)
		write_for(id, after);
}

static void expect_near(const json_t *value, const char *key, double wanted)
{
	ck_assert_msg(is_near(json_number_value(json_object_get(value, key)), wanted), "%s of %s",
		      key, json_dumps(value, 0));
}

static void expect_even(const json_t *span, double rate)
{
	expect_near(span, "rate", rate);
	if (json_object_get(span, "rate_max"))
		expect_near(span, "rate_max", rate);
	else
		expect_near(span, "sum", 7 * json_number_value(json_object_get(span, "count")));
}

static void expect_steady(double rate)
{
	json_t *rows = rig_ask(rig, "{'op':'get'}"), *row, *span;
	const char *horizon;
	size_t i, j;

	ck_assert_uint_eq(json_array_size(rows), 2);
	json_array_foreach(rows, i, row)
		json_object_foreach(json_object_get(row, "over"), horizon, span)
			expect_even(span, rate);
	expect_near(json_at(rows, "1/trend"), "avg", rate);
	expect_near(json_at(rows, "1/trend"), "predicted", 2 * rate);
	json_array_foreach(rig_ask(rig, "{'op':'history','match':'work'}"), i, row) {
		double last = 0;

		json_array_foreach(json_object_get(row, "points"), j, span) {
			expect_even(span, rate);
			ck_assert_double_gt(json_real_value(json_object_get(span, "time")), last);
			last = json_real_value(json_object_get(span, "time"));
		}
	}
	rig_forget_replies(rig);
}

static void expect_steady_for(uint64_t ns, uint64_t clients)
{
	for (uint64_t end = rig->now + ns; rig->now < end; harvest(TICK, clients))
		expect_steady(1000 * (double)clients);
}

START_TEST(a_stall_or_a_restart_shows_as_no_spike_and_no_zero)
{
	static const uint64_t gaps[] = { 250 * MS, 5 * SECONDS, 3600 * SECONDS };

	rig_tick(rig, TICK);
	begin(1, 0);
	write_for(1, TICK);
	expect_steady_for(3 * SECONDS, 1);
	if (_i % 2)
		rig_reload(rig);
	harvest(gaps[_i / 2], 1);
	expect_steady_for(12 * SECONDS, 1);
}
END_TEST

START_TEST(a_daemon_that_starts_a_minute_late_divides_by_that_minute)
{
	rig_tick(rig, TICK);
	begin(1, rig->now - 60 * SECONDS);
	write_for(1, 60 * SECONDS);
	EXPECT(GET("'match':'work'"), "0/over/1s", "{'seconds':60.0,'sum':60000}");
	expect_steady_for(3 * SECONDS, 1);
	EXPECT(GET("'match':'work'"), "0/over/1s", "{'seconds':1.0,'sum':1000}");
}
END_TEST

START_TEST(a_client_that_is_found_late_is_no_spike_beside_the_others)
{
	uint64_t start = rig->now;

	rig_tick(rig, TICK);
	begin(1, start);
	write_for(1, TICK);
	while (rig->now < start + 30 * SECONDS)
		harvest(TICK, 1);
	begin(2, start);
	write_for(2, 30 * SECONDS);
	for (int i = 0; i < 120; i++, harvest(TICK, 2)) {
		json_t *row = json_at(GET("'match':'work'"), "0"), *span;
		const char *horizon;

		json_object_foreach(json_object_get(row, "over"), horizon, span)
			expect_even(span, 2000);
		expect_near(json_object_get(row, "trend"), "avg", 2000);
	}
}
END_TEST

START_TEST(a_request_between_two_ticks_makes_no_spike)
{
	rig_tick(rig, TICK);
	begin(1, 0);
	write_for(1, TICK);
	for (uint64_t early = MS; early < TICK; early += 7 * MS) {
		harvest(early, 1);
		expect_steady(1000);
		harvest(TICK - early, 1);
	}
	rig_tick(rig, MS);
	THREAD(.serial = 1);
	rig_add(rig, WORK, 50);
	EXPECT(GET("'match':'work'"), "0/over/1s/sum", "1050");
	expect_near(json_at(GET("'match':'work'"), "0/over/1s"), "rate_max", 150 / 0.101);
}
END_TEST

START_TEST(a_process_that_lives_a_millisecond_is_counted_in_full)
{
	uint64_t start = rig->now + 150 * MS;

	rig_idle(rig, 2 * TICK);
	begin(1, start);
	rig_series(rig, 3, SHM_GAUGE, "heap", NULL);
	THREAD(.serial = 1, .start = start);
	rig_add(rig, WORK, 5);
	SET(3, .real = 2.5);
	rig_end(rig, 1, start + MS);
	rig_idle(rig, 2 * SECONDS);
	EXPECT(GET("'match':'work','by':'process'"), "",
	       "[{'alive':false,'over':{'total':{'seconds':0.001,'sum':5,'rate':5000.0,'rate_max':"
	       "5000.0},"
	       "'1s':{'seconds':0.0,'sum':0,'rate':null,'rate_max':null}}}]");
	EXPECT(GET("'match':'work','final':true"), "0/over/total", "{'seconds':0.001,'sum':5}");
	EXPECT(rig_ask(rig, "{'op':'states'}"), "0/over/total",
	       "{'seconds':0.001,'counters':{'other':{'ns':1000000,'share':1.0}}}");
	EXPECT(GET("'match':'heap'"), "0/value", "null");
	EXPECT(GET("'match':'heap','final':true"), "0",
	       "{'value':2.5,'over':{'total':{'min':2.5,'avg':2.5}}}");
}
END_TEST

START_TEST(the_time_that_the_machine_was_off_ages_horizons_but_counts_in_none)
{
	rig_tick(rig, TICK);
	begin(1, 0);
	write_for(1, TICK);
	while (rig->now < 1100 * SECONDS)
		harvest(TICK, 1);
	rig_reload(rig);
	model_rebooted(rig->model);
	rig->wall_at_boot += rig->now + 7200 * SECONDS;
	rig->now = 0;
	rig_tick(rig, 20 * SECONDS);
	begin(1, 10 * SECONDS);
	write_for(1, 10 * SECONDS);
	EXPECT(GET("'match':'work'"), "0/over",
	       "{'10m':{'seconds':20.0,'sum':10000},'1h':{'sum':10000},"
	       "'10h':{'seconds':120.0,'sum':110000,'rate_max':1000.0}}");
	EXPECT(GET("'match':'work','by':'process'"), "",
	       "[{'alive':true,'over':{'total':{'rate':1000.0}}}]");
	EXPECT(rig_ask(rig, "{'op':'history','match':'work','over':'1h'}"), "0/points",
	       "[{'time':1700008320.0,'sum':10000}]");
}
END_TEST

START_TEST(history_leaves_out_a_gap_that_brought_nothing)
{
	rig_tick(rig, TICK);
	begin(1, 0);
	write_for(1, TICK);
	rig_tick(rig, 30 * SECONDS);
	rig_tick(rig, TICK);
	EXPECT(rig_ask(rig, "{'op':'history','match':'work'}"), "0/points",
	       "[{'time':1700001000.1,'seconds':0.1,'sum':100},{'seconds':0.1,'sum':0}]");
}
END_TEST

START_TEST(a_thread_asleep_for_an_hour_shows_it_meanwhile)
{
	rig_tick(rig, TICK);
	begin(1, 0);
	rig_series(rig, 3, SHM_STATE, "sleep", NULL);
	THREAD(.serial = 1, .state = 3, .since = rig->now);
	rig_stay(rig, 0, TICK, 0);
	rig_stay(rig, 3, 0, 1);
	rig_idle(rig, 3600 * SECONDS);
	EXPECT(rig_ask(rig, "{'op':'states'}"), "0",
	       "{'state':'sleep','cpu_ns':null,'over':{'1s':{'counters':{'sleep':{'ns':1000000000,'"
	       "entries':0,"
	       "'share':1.0}}},'total':{'counters':{'sleep':{'ns':3600000000000,'entries':1}}}}}");
}
END_TEST

static void read_schedstat(uint64_t cpu_ns)
{
	rig_settle(rig);
	model_kernel(rig->model, 1, 1,
		     &(struct model_kernel){ .tid = 77,
					     .name = "worker",
					     .has_schedstat = true,
					     .cpu_ns = cpu_ns,
					     .wait_ns = 0 });
}

START_TEST(cpu_time_is_unknown_where_a_horizon_begins_between_rare_readings)
{
	rig_tick(rig, TICK);
	begin(1, 0);
	THREAD(.serial = 1);
	read_schedstat(50 * SECONDS);
	for (uint64_t i = 1; i <= 30; i++) {
		rig_tick(rig, TICK);
		read_schedstat(50 * SECONDS + i * 40 * MS);
	}
	EXPECT(rig_ask(rig, "{'op':'states'}"), "0",
	       "{'tid':77,'thread':'worker','cpu_ns':51200000000,'cpu_wait_ns':0,"
	       "'over':{'1s':{'cpu_ns':400000000},'total':{'cpu_ns':1300000000}}}");
	rig_idle(rig, 5 * SECONDS);
	read_schedstat(55 * SECONDS);
	EXPECT(rig_ask(rig, "{'op':'states'}"), "0/over",
	       "{'1s':{'cpu_ns':null},'total':{'cpu_ns':5100000000}}");
}
END_TEST

START_TEST(cpu_time_never_exceeds_wall_time)
{
	rig_tick(rig, TICK);
	begin(1, 0);
	THREAD(.serial = 1);
	read_schedstat(50 * SECONDS);
	rig_tick(rig, TICK);
	/* The kernel makes up for what it had not counted at the first reading. */
	read_schedstat(50 * SECONDS + TICK + 4 * MS);
	EXPECT(rig_ask(rig, "{'op':'states'}"), "0",
	       "{'cpu_ns':50104000000,'over':{'total':{'seconds':0.2,'cpu_ns':200000000}}}");
}
END_TEST

START_TEST(a_program_reads_its_own_trend_whatever_is_reset)
{
	struct shm_reading reading;

	rig_tick(rig, TICK);
	begin(1, 0);
	write_for(1, TICK);
	begin(2, 0);
	write_for(2, TICK);
	expect_steady_for(2900 * MS, 2);
	(void)rig_ask(rig, "{'op':'reset'}");
	ck_assert_int_eq(model_reading(rig->model, 1, WORK, &reading), 0);
	ck_assert_uint_eq(reading.sum, 3000);
	ck_assert(is_near(reading.rate, 1000) && is_near(reading.predicted, 2000));
	ck_assert_int_lt(model_reading(rig->model, 1, SIZES, &reading), 0);
}
END_TEST

/* One after another, 100 clients each added 100 in 100 ms. The youngest is read first. */
START_TEST(short_lives_in_one_gap_make_no_peak)
{
	if (_i)
		rig_tick(rig, TICK);
	rig_tick(rig, 10 * SECONDS);
	for (uint64_t id = 1; id <= 100; id++) {
		CLIENT(.id = id, .start = rig->now - id * TICK);
		rig_series(rig, 1, SHM_COUNTER, "c", NULL);
		THREAD(.serial = 1);
		rig_add(rig, 1, 100);
		rig_end(rig, id, rig->now - (id - 1) * TICK);
	}
	rig_idle(rig, 5 * SECONDS);
	EXPECT(GET("'match':'c'"), "0/over/total/rate_max", "1000.0");
}
END_TEST

START_TEST(a_harvest_that_was_cut_short_goes_on_in_the_next)
{
	uint64_t last = rig->now + TICK;

	rig_tick(rig, TICK);
	CLIENT(.id = 1);
	rig_series(rig, 1, SHM_COUNTER, "c", NULL);
	for (int i = 0; i < 20;
	     i++, last = rig->now, rig_tick(rig, i < 20 || _i ? TICK : 10 * SECONDS)) {
		THREAD(.serial = 1);
		rig_add(rig, 1, 100);
	}
	rig_reload(rig);
	model_tick_unfinished(rig->model);
	rig_tick(rig, _i ? 10 * SECONDS : TICK);
	THREAD(.serial = 1);
	rig_add(rig, 1, (int64_t)((rig->now - last) / MS));
	EXPECT(GET("'match':'c'"), "0",
	       "{'over':{'total':{'rate_max':1000.0}},'trend':{'avg':1000.0}}");
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_loop_test(tests, a_stall_or_a_restart_shows_as_no_spike_and_no_zero, 0, 6);
	tcase_add_test(tests, a_daemon_that_starts_a_minute_late_divides_by_that_minute);
	tcase_add_test(tests, a_client_that_is_found_late_is_no_spike_beside_the_others);
	tcase_add_test(tests, a_request_between_two_ticks_makes_no_spike);
	tcase_add_test(tests, a_process_that_lives_a_millisecond_is_counted_in_full);
	tcase_add_test(tests, the_time_that_the_machine_was_off_ages_horizons_but_counts_in_none);
	tcase_add_test(tests, history_leaves_out_a_gap_that_brought_nothing);
	tcase_add_test(tests, a_thread_asleep_for_an_hour_shows_it_meanwhile);
	tcase_add_test(tests, cpu_time_is_unknown_where_a_horizon_begins_between_rare_readings);
	tcase_add_test(tests, cpu_time_never_exceeds_wall_time);
	tcase_add_test(tests, a_program_reads_its_own_trend_whatever_is_reset);
	tcase_add_loop_test(tests, short_lives_in_one_gap_make_no_peak, 0, 2);
	tcase_add_loop_test(tests, a_harvest_that_was_cut_short_goes_on_in_the_next, 0, 2);
}
