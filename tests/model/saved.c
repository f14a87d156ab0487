/* Saving and loading: the same answers afterwards, and no harm from a damaged file. */
#include "tests/model/expect.h"
#include "tests/model/world.h"

#include <errno.h>
#include <stdlib.h>

static struct world *world;
static struct buffer saved;

static void live(int steps)
{
	world = world_new(rig, 7);
	for (int i = 0; i < steps; i++)
		world_step(world, TICK, true);
	rig_settle(rig);
	model_save(rig->model, &saved);
}

static void tear_down(void)
{
	free(world);
	buffer_done(&saved);
	saved = (struct buffer){ 0 };
}

static int load(size_t size)
{
	struct decoder in = decoder_of(saved.data, size);

	return model_load(rig->model, &in);
}

static json_t *all_answers(void)
{
	static const char *const levels[] = { "app", "process", "type", "thread" };
	json_t *answers = rig_parse(rig, "[]");

	for (size_t i = 0; i < sizeof(levels) / sizeof(levels[0]); i++) {
		(void)json_array_append(
			answers, rig_ask(rig, "{'op':'get','buckets':true,'by':'%s'}", levels[i]));
		(void)json_array_append(answers,
					rig_ask(rig, "{'op':'states','by':'%s'}", levels[i]));
	}
	(void)json_array_append(answers, rig_ask(rig, "{'op':'history'}"));
	(void)json_array_append(answers, rig_ask(rig, "{'op':'list'}"));
	return answers;
}

START_TEST(every_answer_is_the_same_after_a_load)
{
	json_t *before;

	live(700);
	before = all_answers();
	ck_assert_int_eq(load(saved.size), 0);
	ck_assert(json_equal(before, all_answers()));
}
END_TEST

START_TEST(a_cut_file_or_a_later_version_is_refused_and_leaves_nothing)
{
	live(10);
	for (size_t size = 0; size < saved.size; size += 13) {
		ck_assert_int_eq(load(size), -EBADMSG);
		EXPECT(rig_status(rig), "",
		       "{'clients':0,'series':0,'apps':[],'reserved_bytes':0}");
	}
	saved.data[0]++;
	ck_assert_int_eq(load(saved.size), -EPROTONOSUPPORT);
}
END_TEST

/* Whatever loads must also stand being asked, written to and expired. */
START_TEST(a_changed_byte_is_refused_or_harmless)
{
	uint64_t seed = 11, now;
	int loaded = 0;

	live(3);
	now = rig->now;
	for (int i = 0; i < 1200; i++) {
		uint8_t *byte = (uint8_t *)&saved.data[unit_random_below(&seed, saved.size)],
			old = *byte;
		int r;

		*byte = (uint8_t)(i % 2 ? unit_random_below(&seed, 12)
					: old ^ 1u << unit_random_below(&seed, 8));
		r = load(saved.size);
		*byte = old;
		ck_assert(r == 0 || r == -EBADMSG || r == -EPROTONOSUPPORT);
		if (r < 0)
			continue;
		loaded++;
		rig->now = now;
		rig_tick(rig, TICK);
		rig_as(rig, 1);
		for (uint32_t handle = 0; handle < HANDLES; handle++) {
			THREAD(.serial = 1 + handle % 2, .since = rig->now, .state = handle,
			       .type = TYPE_A);
			rig_add(rig, handle, 1);
			rig_sample(rig, handle, 1, 1);
			SET(handle, .real = 1);
		}
		(void)rig_ask(rig, "{'op':'%s','by':'%s','over':'total'}", i % 3 ? "get" : "states",
			      i % 5 ? "app" : "thread");
		rig_end(rig, 1, 0);
		rig_tick(rig, 40000 * SECONDS);
		rig_forget_replies(rig);
	}
	ck_assert(loaded > 100 && loaded < 1100);
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_checked_fixture(tests, NULL, tear_down);
	tcase_add_test(tests, every_answer_is_the_same_after_a_load);
	tcase_add_test(tests, a_cut_file_or_a_later_version_is_refused_and_leaves_nothing);
	tcase_add_test(tests, a_changed_byte_is_refused_or_harmless);
}
