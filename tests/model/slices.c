/* A row of very many parts lets ticks run, and is still that of one tick. */
#include "daemon/model/structures.h"
#include "tests/model/expect.h"

#include <stdio.h>
#include <stdlib.h>

#define PARTS 1100

static const enum shm_kind kinds[] = { SHM_COUNTER, SHM_LEVEL, SHM_GAUGE, SHM_SAMPLER };
static enum shm_kind kind;
static uint64_t seed;

static void write_for(int ticks, uint64_t tick)
{
	while (ticks-- > 0) {
		rig_tick(rig, tick);
		for (uint32_t handle = 1; handle <= PARTS; handle++) {
			uint32_t value = (uint32_t)unit_random_below(&seed, 1000);

			if (handle % 100 == 1)
				THREAD(.serial = 1);
			if (kind == SHM_GAUGE)
				SET(handle, .is_int = 1, .integer = value);
			else if (kind == SHM_SAMPLER)
				rig_sample(rig, handle, value, 1);
			else
				rig_add(rig, handle, value);
		}
	}
}

static void set_up_series(enum shm_kind of)
{
	kind = of;
	seed = 1;
	rig_tick(rig, TICK);
	CLIENT(.id = 1);
	for (uint32_t handle = 1; handle <= PARTS; handle++) {
		char labels[16];

		(void)snprintf(labels, sizeof(labels), "n=%u", handle);
		rig_series(rig, handle, kind, "x", labels);
	}
	ANNOUNCE(NULL, .handle = PARTS + 1, .kind = SHM_RATIO, .name = "r", .numerator = "x",
		 .denominator = "x+x");
	write_for(12, SECONDS);
	write_for(25, TICK);
}

static void open_until_paused(struct rig_call *call, const char *request)
{
	uint32_t holds = rig->model->timeline.holds;

	ck_assert_int_eq(rig_open(rig, call, request), 0);
	while (rig->model->timeline.holds == holds)
		ck_assert(rig_step(call));
}

static void expect_same(const json_t *rows, const json_t *wanted)
{
	char *text = json_dumps(wanted, 0);

	EXPECT(rows, "", text);
	free(text);
}

START_TEST(a_row_is_that_of_the_tick_in_which_it_began)
{
	static const char *const requests[] = {
		"{'op':'get','match':'x','without':'n','buckets':true}",
		"{'op':'history','match':'x','without':'n','over':'10s'}",
		"{'op':'get','match':'r','without':'n'}",
	};
	const char *request = requests[_i / 4];
	struct rig_call call;
	json_t *wanted;

	set_up_series(kinds[_i % 4]);
	open_until_paused(&call, request);
	wanted = rig_ask(rig, "%s", request);
	write_for(70, 4 * TICK);
	expect_same(rig_close(&call), wanted);
	ck_assert_uint_eq(rig->model->timeline.holds, 0);
}
END_TEST

START_TEST(a_reset_shows_in_all_of_a_row)
{
	struct rig_call call;

	set_up_series(SHM_COUNTER);
	open_until_paused(&call, "{'op':'get','match':'x','without':'n'}");
	write_for(1, TICK);
	(void)rig_ask(rig, "{'op':'reset'}");
	EXPECT(rig_close(&call), "0/over/total", "{'sum':0,'seconds':0.0}");
}
END_TEST

START_TEST(readers_that_stand_still_keep_nobody_out_and_are_not_saved)
{
	const char *request = "{'op':'get','match':'x','without':'n','over':'total'}";
	struct rig_call calls[TIMELINE_HOLDS];
	struct buffer saved = { 0 };
	struct decoder in;
	json_t *wanted;

	set_up_series(SHM_COUNTER);
	for (size_t i = 0; i < TIMELINE_HOLDS; i++) {
		write_for(30, TICK);
		open_until_paused(&calls[i], request);
	}
	wanted = rig_ask(rig, "%s", request);
	model_save(rig->model, &saved);
	expect_same(rig_close(&calls[TIMELINE_HOLDS - 1]), wanted);
	for (size_t i = 0; i < TIMELINE_HOLDS - 1; i++)
		(void)rig_close(&calls[i]);
	in = decoder_of(saved.data, saved.size);
	ck_assert_int_eq(model_load(rig->model, &in), 0);
	buffer_done(&saved);
	expect_same(rig_ask(rig, "%s", request), wanted);
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_loop_test(tests, a_row_is_that_of_the_tick_in_which_it_began, 0, 9);
	tcase_add_test(tests, a_reset_shows_in_all_of_a_row);
	tcase_add_test(tests, readers_that_stand_still_keep_nobody_out_and_are_not_saved);
}
