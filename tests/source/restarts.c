/* More restarts than real daemons could make in a test's time. */
#include "tests/model/rig.h"
#include "tests/unit.h"

#define COUNTER 1
#define SAMPLER 2
#define RESTARTS 2000

static void note_size(struct rig *rig, size_t *largest)
{
	struct buffer out = { 0 };

	model_save(rig->model, &out);
	if (out.size > *largest)
		*largest = out.size;
	buffer_done(&out);
}

START_TEST(a_restart_after_each_tick_does_not_grow_the_state)
{
	struct rig *rig = rig_new();
	size_t largest[2] = { 0 }; /* In each half of the run. */
	json_t *rows;

	rig_tick(rig, TICK);
	rig_client(rig, (struct model_client){ .id = 1 });
	rig_series(rig, COUNTER, SHM_COUNTER, "c", NULL);
	rig_series(rig, SAMPLER, SHM_SAMPLER, "s", NULL);
	for (size_t i = 0; i < RESTARTS; i++) {
		rig_tick(rig, 2 * TICK);
		rig_thread(rig, (struct batch_thread){ .serial = 1 });
		rig_add(rig, COUNTER, 3);
		rig_sample(rig, SAMPLER, 7, 1);
		rig_reload(rig);
		note_size(rig, &largest[2 * i / RESTARTS]);
	}
	ck_assert_uint_lt(largest[1], largest[0] * 3 / 2);
	rows = rig_ask(rig, "{'op':'get'}");
	ck_assert_int_eq(json_integer_value(json_at(rows, "0/over/total/sum")), 3 * RESTARTS);
	ck_assert_int_eq(json_integer_value(json_at(rows, "1/over/total/sum")), 7 * RESTARTS);
	ck_assert_double_eq_tol(json_number_value(json_at(rows, "0/over/10s/rate")), 15, 1e-6);
	rig_free(rig);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, a_restart_after_each_tick_does_not_grow_the_state);
}
