/* Tests ranges and `worst` against the live figures of the same writes, on an injected clock. */
#include "daemon/model/structures.h"
#include "tests/model/truth.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_SECOND ((long long)(RIG_WALL / SECONDS) + 1000)

static struct history *history;

static void set_up(void)
{
	rig->core.base = event_base_new();
	ck_assert_int_eq(event_base_priority_init(rig->core.base, DAEMON_PRIORITIES), 0);
	ck_assert_int_eq(history_new(&rig->core, &history), 0);
	model_set_history(rig->model, history);
	ck_assert_int_eq(history_module.start(history), 0);
}

static void tear_down(void)
{
	history_module.stop(history);
	history_free(history);
	event_base_free(rig->core.base);
}

static void on_wake(struct op_call *call)
{
	(void)call;
}

/* As rig_ask(), for an op that waits for the history. */
__attribute__((format(printf, 2, 3))) static json_t *ask(const struct op *op, const char *format,
							 ...)
{
	struct emit *out = emit_new_text();
	struct request request;
	struct op_call call = { &rig->backend, &request, rig->caller, .sink = op_json_sink(out),
				.wake = on_wake };
	va_list arguments;
	char text[256];
	json_t *rows;
	size_t size;
	int r;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	rig_settle(rig);
	ck_assert_int_eq(request_from_json(rig_parse(rig, text), &request, call.why), 0);
	ck_assert_msg(op_open(&call, op) == 0, "%s", call.why);
	emit_list(out, NULL);
	while ((r = op_next(&call)) > 0)
		if (r == OP_WAITS)
			history_finish(history);
	ck_assert_int_eq(r, 0);
	emit_end(out);
	op_close(&call);
	request_done(&request);
	rows = rig_parse(rig, emit_text(out, &size));
	emit_free(out);
	return rows;
}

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
	past = ask(&op_get, "{'op':'get','since':0,%s}", asked);
	ck_assert(json_array_size(live) > 0 && json_array_size(past) == json_array_size(live));
	json_array_foreach(live, i, row) {
		expect_equal(json_array_get(past, i), row, "name");
		expect_equal(json_array_get(past, i), row, "labels");
		for (size_t k = 0; k < sizeof(keys) / sizeof(*keys); k++)
			expect_equal(json_at(json_array_get(past, i), "over/range"),
				     json_at(row, "over/total"), keys[k]);
	}

	live = rig_ask(rig, "{'op':'states','by':'app','over':'total'}");
	past = ask(&op_states, "{'op':'states','by':'app','since':0}");
	ck_assert(is_near(json_real_value(json_at(past, "0/over/range/thread_seconds")),
			  json_real_value(json_at(live, "0/over/total/thread_seconds"))));
	free(world);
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
				ask(&op_worst, "{'op':'worst','app':'%s','match':'%s','over':'%s'}",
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

	EXPECT(ask(&op_history, "{'op':'history','match':'x.success','since':%lld,'until':%lld}",
		   FIRST_SECOND + 1, FIRST_SECOND + 8),
	       "0/points",
	       "[{'from':1700001001,'time':1700001002,'sum':1},"
	       "{'from':1700001002,'time':1700001007,'sum':50,'gap':true},{'sum':3}]");
	EXPECT(ask(&op_history, "{'op':'history','match':'x.attempt','since':%lld,'until':%lld}",
		   FIRST_SECOND + 1, FIRST_SECOND + 8),
	       "0/points", "[{'sum':2},{'sum':6}]");
	EXPECT(ask(&op_get, "{'op':'get','match':'x.ratio','since':%lld,'until':%lld}",
		   FIRST_SECOND + 1, FIRST_SECOND + 2),
	       "", "[{'labels':{'k':'a'},'over':{'range':{'numerator':1,'denominator':2}}}]");
	EXPECT(ask(&op_get, "{'op':'get','match':'x.success','since':%lld,'until':%lld}",
		   FIRST_SECOND + 3, FIRST_SECOND + 4),
	       "0/over/range", "{'from':1700001002,'to':1700001007,'sum':50}");
}
END_TEST

START_TEST(worst_is_narrowed_by_pid_and_limit)
{
	start_clients();
	for (int64_t n = 1; n <= 40; n++)
		write_second(n <= 3 ? 1 : 2, n);
	EXPECT(ask(&op_worst, "{'op':'worst','limit':2}"), "",
	       "[{'value':40,'pid':2,'tid':1,'tag':null},{'value':39}]");
	EXPECT(ask(&op_worst, "{'op':'worst','pid':1}"), "",
	       "[{'value':3},{'value':2},{'value':1}]");
	ck_assert_uint_eq(json_array_size(ask(&op_worst, "{'op':'worst','limit':100}")), 40);
	EXPECT(ask(&op_worst, "{'op':'worst','since':%lld,'until':%lld}", FIRST_SECOND + 5,
		   FIRST_SECOND + 7),
	       "", "[{'value':6,'time':1700001006.1},{'value':5}]");
	EXPECT(ask(&op_worst, "{'op':'worst','tag':'18446744073709551615'}"), "", "[]");
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, all_of_the_past_is_the_total, 1, 4);
	tcase_add_loop_test(tests, the_worst_sample_is_the_max_of_its_horizon, 1, 7);
	tcase_add_test(tests, a_gap_is_one_point_or_none);
	tcase_add_test(tests, worst_is_narrowed_by_pid_and_limit);
}
