/* What the model gives the history, read back by range. */
#include "daemon/model/structures.h"
#include "daemon/model/worst.h"
#include "tests/model/truth.h"

#include <stdlib.h>

#define FIRST_SECOND ((int64_t)(RIG_WALL / SECONDS) + 1000)

static struct history_search search;
static struct history_read found;

static void tear_down(void)
{
	history_read_done(&found);
	history_search_done(&search);
}

static void job_done(struct history_job *job)
{
	ck_assert_int_eq(job->error, 0);
}

struct wanted_series {
	enum history_subject subject;
	const char *name;
};

static bool wants(void *context, const struct history_series *series)
{
	const struct wanted_series *wanted = context;

	return series->subject == wanted->subject && strcmp(series->name, wanted->name) == 0;
}

/* Ends the feeding. */
static void start_reading(void)
{
	rig_settle(rig);
	model_feed_now(rig->model);
	rig_start_history(rig);
}

/* The sum of all series of that name, between seconds since the rig began. */
static struct step read_range(enum history_subject subject, const char *name, int64_t since,
			      int64_t until)
{
	static struct step_sum sum;

	history_read_done(&found);
	history_search_done(&search);
	search = (struct history_search){ .job.done = job_done,
					  .since = 0,
					  .until = HISTORY_SECOND_MAX,
					  .wants = wants,
					  .context = &(struct wanted_series){ subject, name } };
	history_search(rig->history, &search);
	history_finish(rig->history);
	ck_assert_uint_gt(search.n_found, 0);
	found = (struct history_read){ .job.done = job_done,
				       .series = (const struct history_series *const *)search.found,
				       .n_series = search.n_found,
				       .since = FIRST_SECOND + since,
				       .until = FIRST_SECOND + until };
	history_read(rig->history, &found);
	history_finish(rig->history);
	ck_assert_uint_eq(found.n_points, 1);
	step_sum_clear(&sum);
	for (size_t i = 0; i < found.n_read; i++)
		if (found.sums[i].any)
			step_add(&sum, search.found[i]->shape, &found.sums[i].step, NULL);
	return sum.step;
}

/* A harvest counts in the second of the tick before it, and the world ticks on whole tenths. */
static void check_writes(const char *name, int64_t since, int64_t until)
{
	struct step step = read_range(HISTORY_METRIC, name, since, until);
	uint64_t from = (uint64_t)(found.points->from - FIRST_SECOND + 1000) * SECONDS;
	uint64_t to = (uint64_t)(found.points->to - FIRST_SECOND + 1000) * SECONDS;
	bool is_counter = search.found[0]->shape == STEP_COUNT;
	uint64_t sum = 0, count = 0;

	for (const struct true_write *write = world->writes;
	     write < world->writes + world->n_writes; write++)
		if (strcmp(world_series[write->handle].name, name) == 0 && write->tick > from &&
		    write->tick <= to) {
			sum += (uint64_t)write->value;
			count++;
		}
	ck_assert_uint_eq(is_counter ? step.count.sum.lo : step.samples.sum.lo, sum);
	ck_assert(is_counter || step.samples.count == count);
}

START_TEST(any_range_has_just_its_writes_whatever_else_happens)
{
	uint64_t in_states = 0, lived = 0;

	world = world_new(rig, (uint64_t)_i);
	for (int tick = 0; tick < 400; tick++) {
		uint64_t mishap = unit_random_below(&world->seed, 60);

		world_step(world, TICK, unit_random_below(&world->seed, 3) == 0);
		rig_settle(rig);
		if (mishap == 0)
			rig_reload(rig);
		else if (mishap == 1)
			(void)rig_ask(rig, "{'op':'reset'}");
		else if (mishap < 8)
			model_feed_now(rig->model);
	}
	start_reading();
	for (uint32_t handle = 1; handle < HANDLES; handle++)
		for (int i = 0; i < 6 && (world_series[handle].kind == SHM_COUNTER ||
					  world_series[handle].kind == SHM_SAMPLER);
		     i++) {
			int64_t since = (int64_t)unit_random_below(&world->seed, 30);

			check_writes(world_series[handle].name, i ? since : -10,
				     i ? since + i : 100);
		}
	for (uint32_t handle = 0; handle < HANDLES; handle++)
		if (world_series[handle].kind == SHM_STATE)
			in_states += read_range(HISTORY_METRIC, world_series[handle].name, -10, 100)
					     .time.ns;
	for (unsigned tid = 1; tid <= world->n_threads; tid++)
		lived += (world->threads[tid].life.end ? world->threads[tid].life.end : rig->now) -
			 world->threads[tid].life.start;
	ck_assert_uint_eq(in_states, lived);
	ck_assert_uint_eq(found.points->app.started, world->n_processes);
	ck_assert_uint_eq(found.points->app.ns, rig->now - world->processes[1].start);
	free(world);
}
END_TEST

static void begin(void)
{
	rig_tick(rig, 0);
	rig_tick(rig, TICK);
	CLIENT(.id = 1);
	rig_series(rig, 1, SHM_COUNTER, "c", NULL);
	rig_series(rig, 2, SHM_GAUGE, "g", NULL);
	ANNOUNCE(NULL, .handle = 3, .kind = SHM_PHASE, .phase_kind = SHM_PAUSE, .name = "gc");
	ANNOUNCE(NULL, .handle = 4, .kind = SHM_PHASE, .phase_kind = SHM_STALL, .name = "wait");
	THREAD(.serial = 1);
	rig_idle(rig, 900 * MS);
}

START_TEST(what_was_written_in_an_outage_is_one_step)
{
	begin();
	rig_idle(rig, 4 * SECONDS);
	rig_reload(rig);
	rig_tick(rig, 20 * SECONDS);
	THREAD(.serial = 1);
	rig_add(rig, 1, 2000);
	rig_idle(rig, 5 * SECONDS);
	model_client_crashed(rig->model, 1);
	rig_end(rig, 1, 0);
	start_reading();
	ck_assert_uint_eq(read_range(HISTORY_METRIC, "c", 10, 11).count.sum.lo, 2000);
	ck_assert_int_eq(found.points->from - FIRST_SECOND, 5);
	ck_assert_int_eq(found.points->to - FIRST_SECOND, 25);
	ck_assert_uint_eq(read_range(HISTORY_METRIC, "c", 25, 40).count.sum.lo, 0);
	ck_assert_uint_eq(found.points->app.crashed, 1);
}
END_TEST

START_TEST(the_values_of_two_services_are_one_series)
{
	begin();
	THREAD(.serial = 1);
	SET(2, .is_int = true, .integer = 5);
	rig_idle(rig, 4 * SECONDS);
	CLIENT(.id = 2, .systemd_unit = "b.service");
	rig_series(rig, 2, SHM_GAUGE, "g", NULL);
	THREAD(.serial = 1);
	SET(2, .is_int = true, .integer = 2);
	rig_idle(rig, 4 * SECONDS);
	rig_end(rig, 1, 0);
	rig_idle(rig, 4 * SECONDS);
	start_reading();
	ck_assert_double_eq(read_range(HISTORY_METRIC, "g", 2, 4).value.mean, 5);
	ck_assert_double_eq(read_range(HISTORY_METRIC, "g", 6, 8).value.mean, 7);
	ck_assert_uint_eq(found.points->app.ns, 2 * SECONDS);
	ck_assert_double_eq(read_range(HISTORY_METRIC, "g", 10, 12).value.mean, 2);
}
END_TEST

static void pause_at(uint32_t phase, enum batch_pause_step step, uint64_t start_ms, uint64_t end_ms)
{
	struct batch_pause item = { .step = step,
				    .thread = 1,
				    .start = 1000 * SECONDS + start_ms * MS,
				    .end = 1000 * SECONDS + end_ms * MS };

	THREAD(.serial = 1);
	rig_item(rig, BATCH_PAUSE, phase, &item, sizeof(item));
}

START_TEST(pauses_keep_their_own_times)
{
	begin();
	rig_idle(rig, 2 * SECONDS);
	pause_at(3, BATCH_PAUSE_WHOLE, 2900, 2920);
	pause_at(4, BATCH_PAUSE_WHOLE, 2920, 2970);
	pause_at(3, BATCH_PAUSE_OPEN, 2990, 0);
	rig_idle(rig, 3 * SECONDS);
	pause_at(3, BATCH_PAUSE_CANCEL, 2990, 0);
	rig_idle(rig, 3 * SECONDS);
	rig_reload(rig);
	pause_at(3, BATCH_PAUSE_WHOLE, 2910, 2930); /* Late, and half covered. */
	pause_at(3, BATCH_PAUSE_WHOLE, 6990, 7005);
	rig_idle(rig, 30 * SECONDS);
	(void)rig_ask(rig, "{'op':'reset'}");
	start_reading();
	ck_assert_uint_eq(read_range(HISTORY_PAUSES, "", 2, 3).time.ns, 30 * MS);
	ck_assert_uint_eq(read_range(HISTORY_PAUSES, "", 6, 7).time.ns, 10 * MS);
	ck_assert_uint_eq(read_range(HISTORY_PAUSES, "", 0, 40).time.ns, 45 * MS);
	ck_assert_uint_eq(read_range(HISTORY_PAUSES, "", 0, 40).time.times, 3);
	ck_assert_uint_eq(read_range(HISTORY_MMU, "100000000", 0, 40).window.paused, 30 * MS);
	ck_assert_uint_eq(read_range(HISTORY_MMU, "100000000", 0, 40).window.thread_paused,
			  70 * MS);
	ck_assert_uint_eq(read_range(HISTORY_MMU, "100000000", 0, 40).flags, 0);
	ck_assert_uint_eq(read_range(HISTORY_MMU, "100000000", 4, 6).window.paused, 0);
	ck_assert_uint_eq(read_range(HISTORY_MMU, "100000000", 7, 8).window.at,
			  RIG_WALL + 1006905 * MS);
}
END_TEST

static int descending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

#define WORST_THREADS 3
#define WORST_TICKS 1300

START_TEST(the_largest_sample_of_a_second_and_ten_of_a_minute_are_kept)
{
	static uint64_t values[WORST_TICKS][WORST_THREADS];
	struct worst_details details;
	struct worst_sample sample;
	uint64_t seed = 5;
	struct step step;
	size_t at = 0;

	begin();
	rig_series(rig, 5, SHM_SAMPLER, "s", NULL);
	for (size_t tick = 0; tick < WORST_TICKS; tick++) {
		rig_tick(rig, TICK);
		for (uint64_t i = 0; i < WORST_THREADS; i++) {
			values[tick][i] = unit_random_below(&seed, 1000000) * WORST_THREADS + i;
			THREAD(.serial = 1 + i);
			rig_sample(rig, 5, values[tick][i], 1);
		}
		if (tick % 97 == 0)
			rig_reload(rig);
	}
	start_reading();
	for (int64_t second = 1; second < 100; second += 7) {
		uint64_t *own = &values[0][0] + (second - 1) * 10 * WORST_THREADS;

		qsort(own, 10 * WORST_THREADS, sizeof(*own), descending);
		step = read_range(HISTORY_WORST, "s", second, second + 1);
		ck_assert(worst_next(&step, &(size_t){ 0 }, &sample));
		ck_assert_uint_eq(sample.value, own[0]);
		ck_assert(worst_details_decode(sample.details, sample.size, &details));
		ck_assert_int_eq(details.tid, 1 + (pid_t)(sample.value % WORST_THREADS));
		ck_assert_int_eq((int64_t)((details.wall - 1) / SECONDS), FIRST_SECOND + second);
	}
	qsort(values, sizeof(values) / sizeof(uint64_t), sizeof(uint64_t), descending);
	step = read_range(HISTORY_WORST, "s", 0, 200);
	for (size_t i = 0; i < WORST_KEPT; i++) {
		ck_assert(worst_next(&step, &at, &sample));
		ck_assert_uint_eq(sample.value, (&values[0][0])[i]);
	}
}
END_TEST

/* So it is with what the last release stored. */
START_TEST(a_model_that_was_saved_with_no_history_feeds_its_past)
{
	struct buffer saved = { 0 };
	struct decoder in;

	model_set_history(rig->model, NULL);
	begin();
	rig_series(rig, 5, SHM_SAMPLER, "s", NULL);
	for (int second = 0; second < 200; second++) {
		rig_idle(rig, SECONDS);
		THREAD(.serial = 1);
		rig_add(rig, 1, 10);
		rig_sample(rig, 5, second == 30 ? 999 : 1, 1);
		if (second == 50)
			pause_at(3, BATCH_PAUSE_WHOLE, 50100, 50140);
	}
	rig_settle(rig);
	model_save(rig->model, &saved);
	model_set_history(rig->model, rig->history);
	in = decoder_of(saved.data, saved.size);
	ck_assert_int_eq(model_load(rig->model, &in), 0);
	buffer_done(&saved);
	rig_idle(rig, 3 * SECONDS);
	start_reading();
	ck_assert_uint_eq(read_range(HISTORY_METRIC, "c", -10, 300).count.sum.lo, 2000);
	ck_assert_uint_eq(found.points->app.ns, 204 * SECONDS);
	ck_assert_uint_eq(read_range(HISTORY_METRIC, "c", 195, 197).count.sum.lo, 20);
	ck_assert_uint_eq(read_range(HISTORY_MMU, "100000000", 50, 51).window.paused, 40 * MS);
	EXPECT(rig_ask(rig, "{'op':'worst','limit':1}"), "",
	       "[{'value':999,'pid':null,'from':1700001020.0,'time':1700001080.0}]");
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig_with_history(tests);
	tcase_add_checked_fixture(tests, NULL, tear_down);
	tcase_add_loop_test(tests, any_range_has_just_its_writes_whatever_else_happens, 0, 6);
	tcase_add_test(tests, what_was_written_in_an_outage_is_one_step);
	tcase_add_test(tests, the_values_of_two_services_are_one_series);
	tcase_add_test(tests, the_largest_sample_of_a_second_and_ten_of_a_minute_are_kept);
	tcase_add_test(tests, pauses_keep_their_own_times);
	tcase_add_test(tests, a_model_that_was_saved_with_no_history_feeds_its_past);
}
