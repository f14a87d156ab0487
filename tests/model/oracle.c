/* Holds every figure of every row to a brute-force answer over twelve hours. */
#include "tests/model/truth.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define HOURS (3600 * SECONDS)

static uint64_t reset_at;

/* Where a horizon begins is the model's choice, within the bounds that the manual gives. */
static uint64_t start_of(enum horizon horizon)
{
	const json_t *rows = rig_ask(rig, "{'op':'get','match':'depth'}");
	const json_t *over = json_object_get(json_at(rows, "0/over"), horizon_name(horizon));
	uint64_t covered = (uint64_t)llround(json_real_value(json_at(over, "seconds")) * 1e9);
	uint64_t length = horizon_ns(horizon), age = rig->now - world->processes[1].start;

	if (covered == age) {
		ck_assert(horizon == HORIZON_TOTAL || age <= length + length / 10 || stall_ended);
		return 0;
	}
	ck_assert_uint_ge(covered, length / 2);
	if (rig->now - stall_ended > length + length / 5)
		ck_assert_double_eq_tol((double)covered, (double)length,
					(double)length / 20 + (double)TICK);
	return rig->now - covered;
}

static void check_rows(const json_t *rows, const uint64_t starts[HORIZONS])
{
	const json_t *row;
	size_t i;

	ck_assert_uint_gt(json_array_size(rows), 0);
	json_array_foreach(rows, i, row) {
		for (enum horizon h = 0; h < HORIZONS; h++) {
			const char *name = horizon_name(h);
			const json_t *answer = json_object_get(json_object_get(row, "over"), name);

			if (answer)
				check_answer(
					(struct question){ row, answer, name, starts[h], rig->now },
					reset_at);
			else
				ck_assert(!(HORIZONS_BELOW_APP & 1u << h));
		}
		if (json_object_get(row, "trend") && !json_object_get(row, "type") &&
		    !json_object_get(row, "group") && rig->now - stall_ended > 2 * SECONDS &&
		    rig->now - life_of(row)->start > 2 * SECONDS)
			check_trend(row);
	}
}

/* Each process that lives, or ended in the last minute, has rows, and no other. */
static void check_presence(void)
{
	size_t expected = 0;

	for (unsigned pid = 1; pid <= world->n_processes; pid++)
		expected += !world->processes[pid].end ||
			    rig->now - world->processes[pid].missed < 60 * SECONDS;
	ck_assert_uint_eq(json_array_size(GET("'match':'depth','by':'process'")), expected);
}

static void check_history(void)
{
	const json_t *rows = rig_ask(rig, "{'op':'history','buckets':true}"), *row, *point;
	size_t i, j;

	json_array_foreach(rows, i, row) {
		uint64_t last = 0;

		json_array_foreach(json_object_get(row, "points"), j, point) {
			double time = json_real_value(json_object_get(point, "time")) -
				      (double)RIG_WALL / 1e9;
			uint64_t to = (uint64_t)llround(time * 10) * TICK;
			uint64_t length = (uint64_t)llround(
				json_real_value(json_object_get(point, "seconds")) * 1e9);

			ck_assert_uint_ge(to - length, last);
			check_answer((struct question){ row, point, "a point", to - length, to },
				     reset_at);
			last = to;
		}
		ck_assert(last == rig->now || reset_at == rig->now);
	}
}

static const char *const levels[] = { "app", "process", "group", "type", "thread" };
#define N_LEVELS (sizeof(levels) / sizeof(levels[0]))

static void check_everything(void)
{
	uint64_t starts[HORIZONS];

	for (enum horizon h = 0; h < HORIZONS; h++)
		starts[h] = start_of(h);
	for (size_t i = 0; i < N_LEVELS; i++) {
		check_rows(rig_ask(rig, "{'op':'get','by':'%s','buckets':true}", levels[i]),
			   starts);
		check_rows(rig_ask(rig, "{'op':'states','by':'%s'}", levels[i]), starts);
	}
	check_rows(GET("'without':'k','buckets':true"), starts);
	check_presence();
	rig_forget_replies(rig);
}

static void run(uint64_t ns, unsigned busy_one_in)
{
	for (uint64_t end = rig->now + ns; rig->now < end;)
		world_step(world, TICK, unit_random_below(&world->seed, busy_one_in) == 0);
}

static void reset(void)
{
	(void)rig_ask(rig, "{'op':'reset'}");
	reset_at = rig->now;
}

static void stall(void)
{
	world_step(world, (2 + unit_random_below(&world->seed, 300)) * TICK, true);
	stall_ended = rig->now;
}

static void begin(int seed)
{
	world = world_new(rig, (uint64_t)seed);
	reset_at = stall_ended = 0;
}

START_TEST(every_figure_is_right_for_half_a_day)
{
	begin(_i);
	for (uint64_t quiet = SECONDS; rig->now < 12 * HOURS;
	     quiet = quiet < HOURS ? 3 * quiet : quiet) {
		run(quiet, (unsigned)(quiet / (3 * SECONDS)) + 1);
		run((1 + unit_random_below(&world->seed, 40)) * TICK, 1);
		check_everything();
	}
	check_history();
	free(world);
}
END_TEST

START_TEST(every_figure_is_right_across_stalls_restarts_and_resets)
{
	begin(100 + _i);
	for (int round = 0; round < 12; round++) {
		uint64_t mishap = unit_random_below(&world->seed, 5);

		run((1 + unit_random_below(&world->seed, 300)) * TICK, 5);
		if (mishap == 0)
			reset();
		if (mishap == 1 || mishap == 2)
			rig_reload(rig);
		if (mishap >= 2)
			stall();
		run(unit_random_below(&world->seed, 25) * TICK, 1);
		check_everything();
	}
	check_history();
	free(world);
}
END_TEST

/* Which cells share a window is settled by the order of the first writes. */
START_TEST(every_figure_is_right_from_the_first_writes)
{
	begin(300 + _i);
	for (int round = 0; round < 3; round++) {
		run((1 + unit_random_below(&world->seed, 15)) * TICK, 1);
		if (round == _i % 4)
			rig_reload(rig);
		check_everything();
	}
	free(world);
}
END_TEST

START_TEST(an_interval_holds_just_its_own_writes_whatever_is_reset)
{
	struct rig_call calls[2 * N_LEVELS];
	uint64_t from, to;

	begin(200 + _i);
	run(5 * SECONDS, 1);
	from = rig->now;
	for (size_t i = 0; i < 2 * N_LEVELS; i++) {
		char request[80];

		(void)snprintf(request, sizeof(request), "{'op':'%s','by':'%s','for':1%s}",
			       i % 2 ? "states" : "get", levels[i / 2],
			       i % 2 ? "" : ",'buckets':true");
		ck_assert_int_eq(rig_open(rig, &calls[i], request), 0);
	}
	run(40 * SECONDS, 6);
	reset();
	run(50 * SECONDS, 6);
	to = rig->now;
	rig_settle(rig);
	for (size_t i = 0; i < 2 * N_LEVELS; i++)
		ck_assert_int_eq(calls[i].op->finish(&calls[i].call), 0);
	run(3 * SECONDS, 1);
	for (size_t i = 0; i < 2 * N_LEVELS; i++) {
		const json_t *rows = rig_close(&calls[i]), *row;
		size_t j;

		ck_assert_uint_gt(json_array_size(rows), 0);
		json_array_foreach(rows, j, row)
			if (life_of(row)->seen <= to)
				check_answer((struct question){ row, json_at(row, "over/for"),
								"for", from, to },
					     0);
	}
	free(world);
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_loop_test(tests, every_figure_is_right_for_half_a_day, 0, 1);
	tcase_add_loop_test(tests, every_figure_is_right_across_stalls_restarts_and_resets, 0, 4);
	tcase_add_loop_test(tests, every_figure_is_right_from_the_first_writes, 0, 16);
	tcase_add_loop_test(tests, an_interval_holds_just_its_own_writes_whatever_is_reset, 0, 2);
}
