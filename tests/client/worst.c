/* The worst samples have their time, tag and parts, and open timers are counted. */
#include "shm/layout.h"
#include "tests/client/fixture.h"

#include <stdatomic.h>

static statd_phase request, step;
static statd_timer handed_over[SHM_OPEN_TIMERS + 10];

static void declare(void)
{
	observer_make_dir();
	request = statd_phase_new("request", STATD_CONCURRENT, NULL, NULL);
	step = statd_phase_new("step", STATD_CONCURRENT, NULL, NULL);
	start();
}

static const struct seen *seen(const char *name)
{
	return observer_find(observer, name);
}

/* Of the worst request's parts, those of that series: how many, and their ns. */
static uint64_t count_parts(const char *name, uint64_t *ns)
{
	const struct batch_worst *worst = seen("request")->worst;
	uint64_t count = 0, start = worst->end - worst->value;

	*ns = 0;
	for (const struct batch_part *part = worst->parts; part < worst->parts + worst->n_parts;
	     part++) {
		ck_assert(part == worst->parts || part->start >= part[-1].start);
		if (part->series != seen(name)->handle)
			continue;
		count++;
		*ns += (part->end < worst->end ? part->end : worst->end) -
		       (part->start > start ? part->start : start);
	}
	return count;
}

static void assert_parts(const char *name, uint64_t count, uint64_t ns)
{
	uint64_t found;

	ck_assert_uint_eq(count_parts(name, &found), count);
	ck_assert_uint_eq(found, ns);
}

static uint64_t fast_requests(uint64_t count)
{
	uint64_t longest = 0;

	for (uint64_t i = 0; i < count; i++) {
		statd_timer timer = statd_begin(request);
		uint64_t ns;

		statd_end(statd_begin(step));
		ns = statd_end_tagged(timer, 1000 + i);
		longest = ns > longest ? ns : longest;
	}
	return longest;
}

static void spin_until(uint64_t time)
{
	while (statd_now() <= time)
		;
}

START_TEST(each_harvest_has_the_tag_of_its_largest_sample)
{
	statd_sampler sampler = statd_sampler_new("sampler", NULL, NULL, NULL);
	uint64_t seed = 1;

	for (int round = 0; round < 12; round++) {
		uint64_t largest = 0, tag = 0;

		/* The longer rounds fill the log. */
		for (uint64_t i = 0; i < UINT64_C(1) << 3 * round / 2; i++) {
			uint64_t value = _i ? i : unit_random(&seed) >> (30 + round);

			statd_sample_tagged(sampler, value, ~i);
			tag = value > largest || !i ? ~i : tag;
			largest = value > largest ? value : largest;
		}
		observer_forget_worst(observer);
		harvest();
		ck_assert(seen("sampler")->worst->has_tag && !seen("sampler")->undescribed);
		ck_assert_uint_eq(seen("sampler")->worst->value, largest);
		ck_assert_uint_eq(seen("sampler")->worst->tag, tag);
	}
	observer_forget_worst(observer);
	harvest();
	ck_assert_ptr_null(seen("sampler")->worst);
	statd_sample_tagged(sampler, 1, 1);
	statd_sample(sampler, 2);
	harvest();
	ck_assert_uint_eq(seen("sampler")->undescribed, 1);
}
END_TEST

static atomic_bool is_done;

static void *rise(void *unused)
{
	statd_sampler sampler = statd_sampler_new("sampler", NULL, NULL, NULL);

	for (uint64_t i = 1; i < 2000000; i++)
		statd_sample_tagged(sampler, i, 3 * i);
	is_done = true;
	return unused;
}

START_TEST(a_tag_belongs_to_its_value_while_the_thread_writes_on)
{
	pthread_t thread;

	statd_sample_tagged(statd_sampler_new("sampler", NULL, NULL, NULL), 0, 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, rise, NULL), 0);
	while (!is_done) {
		harvest();
		ck_assert_uint_eq(seen("sampler")->worst->tag, 3 * seen("sampler")->worst->value);
	}
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	harvest();
	ck_assert_uint_eq(seen("sampler")->worst->value, 1999999);
}
END_TEST

START_TEST(a_slow_request_among_fast_ones_keeps_its_exact_parts)
{
	statd_state working = statd_state_new("working"), waiting = statd_state_new("waiting");
	uint64_t longest, steps, ns, in_states, other;
	statd_timer timer, outer;

	statd_enter(working);
	(void)fast_requests(1000);
	harvest();
	observer_forget_worst(observer);
	longest = fast_requests(50000);
	outer = statd_begin(step);
	timer = statd_begin(request);
	statd_end(outer);
	steps = statd_end(statd_begin(step)) + statd_end_tagged(statd_begin(step), 7);
	statd_end_tagged(statd_begin(step), 8);
	statd_enter(waiting);
	spin_until(timer.start + 3 * longest);
	statd_enter(working);
	ns = statd_end_tagged(timer, 7);
	for (int i = 0; i < 50000; i++)
		statd_end(statd_begin(step));
	harvest();
	ck_assert(seen("request")->worst->is_complete && !seen("request")->undescribed);
	ck_assert_uint_eq(seen("request")->worst->tag, 7);
	ck_assert_uint_eq(seen("request")->worst->end, timer.start + ns);
	assert_parts("step", 2, steps);
	ck_assert_uint_eq(count_parts("working", &in_states), 2);
	ck_assert_uint_eq(count_parts("waiting", &other), 1);
	ck_assert_uint_eq(in_states + other, ns);
	ck_assert_uint_eq(seen("request")->worst->n_parts, 5);
}
END_TEST

START_TEST(short_parts_do_not_push_out_a_long_one_and_their_loss_is_told)
{
	statd_phase query = statd_phase_new("query", STATD_CONCURRENT, NULL, NULL);
	statd_timer timer = statd_begin(request), inner = statd_begin(query);
	uint64_t ns;

	spin_until(inner.start + 2000000);
	ns = statd_end(inner);
	for (int i = 0; i < 10000; i++)
		statd_end(statd_begin(step));
	statd_end(timer);
	harvest();
	ck_assert(!seen("request")->worst->is_complete && !seen("request")->worst->has_tag);
	assert_parts("query", 1, ns);
}
END_TEST

static uint64_t stage_ns, other_requests;

static void *run_stage(void *unused)
{
	stage_ns = statd_end_tagged(statd_begin(step), 7);
	statd_end(statd_begin(step));
	for (uint64_t i = 0; i < other_requests; i++)
		statd_end_tagged(statd_begin(step), 8);
	return unused;
}

START_TEST(a_tag_finds_the_parts_of_other_threads_even_if_those_have_ended)
{
	statd_timer timer = statd_begin(request);

	other_requests = _i / 2 ? 5000 : 5;
	in_thread(run_stage);
	if (_i % 2)
		harvest();
	statd_end_tagged(timer, 7);
	harvest();
	ck_assert_uint_eq(seen("request")->worst->is_complete, other_requests == 5);
	if (other_requests == 5)
		assert_parts("step", 1, stage_ns);
}
END_TEST

START_TEST(a_recorded_phase_has_the_parts_recorded_before_and_after_it)
{
	uint64_t start = statd_now() - 1000000;

	statd_phase_record(step, start + 10, start + 30);
	statd_phase_record(step, start - 500, start - 400);
	statd_phase_record(request, start, start + 1000);
	statd_phase_record(step, start + 100, start + 400);
	harvest();
	ck_assert(seen("request")->worst->is_complete);
	assert_parts("step", 2, 320);
}
END_TEST

static void *begin_all(void *unused)
{
	for (size_t i = 0; i < sizeof(handed_over) / sizeof(handed_over[0]); i++)
		handed_over[i] = statd_begin(request);
	return unused;
}

static void *end_all_but_the_first(void *unused)
{
	for (size_t i = 1; i < sizeof(handed_over) / sizeof(handed_over[0]); i++)
		statd_end(handed_over[i]);
	return unused;
}

static void assert_open(uint64_t tracked, int64_t untracked)
{
	harvest();
	ck_assert_uint_eq(seen("request")->tracked, tracked);
	ck_assert_int_eq(seen("request")->untracked, untracked);
}

START_TEST(open_timers_are_counted_whichever_thread_ends_them)
{
	struct observer *inspector;

	(void)begin_all(NULL);
	assert_open(SHM_OPEN_TIMERS, 10);
	inspector = observer_open(SHM_INSPECT);
	observer_harvest(inspector, SHM_DRAIN_DEAD);
	ck_assert_int_eq(observer_find(inspector, "request")->untracked, 10);
	observer_close(inspector);
	ck_assert_uint_lt(handed_over[0].start - seen("request")->oldest, 1u << SHM_TIMER_SHIFT);
	observer_wait(observer, 4);
	if (_i)
		in_thread(end_all_but_the_first);
	else
		(void)end_all_but_the_first(NULL);
	assert_open(1, 0);
	observer_wait(observer, 4);
	statd_cancel(handed_over[0]);
	assert_open(0, 0);
}
END_TEST

START_TEST(a_timer_stays_open_when_its_thread_ends_or_changes_type)
{
	if (_i) {
		in_thread(begin_all);
	} else {
		(void)begin_all(NULL);
		assert_open(SHM_OPEN_TIMERS, 10);
		statd_thread_set("worker", 0, NULL);
	}
	assert_open(0, SHM_OPEN_TIMERS + 10);
	(void)end_all_but_the_first(NULL);
	assert_open(0, 1);
	shm_reader_switch(observer->reader, seen("request")->handle, false, false);
	shm_reader_apply_switches(observer->reader);
	statd_end(handed_over[0]);
	assert_open(0, 0);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_checked_fixture(tests, declare, finish);
	tcase_add_loop_test(tests, each_harvest_has_the_tag_of_its_largest_sample, 0, 2);
	tcase_add_test(tests, a_tag_belongs_to_its_value_while_the_thread_writes_on);
	tcase_add_test(tests, a_slow_request_among_fast_ones_keeps_its_exact_parts);
	tcase_add_test(tests, short_parts_do_not_push_out_a_long_one_and_their_loss_is_told);
	tcase_add_loop_test(tests, a_tag_finds_the_parts_of_other_threads_even_if_those_have_ended,
			    0, 4);
	tcase_add_test(tests, a_recorded_phase_has_the_parts_recorded_before_and_after_it);
	tcase_add_loop_test(tests, open_timers_are_counted_whichever_thread_ends_them, 0, 2);
	tcase_add_loop_test(tests, a_timer_stays_open_when_its_thread_ends_or_changes_type, 0, 2);
}
