/* tests/history/ranges.c: any range of simulated weeks, against a list of all that was written. */
#include "base/memory.h"
#include "base/table.h"
#include "tests/history/rig.h"
#include "tests/unit.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define NS UINT64_C(1000000000)
#define FACTS_MAX 50000

/* One step of the app. Its writes may have been made at any time in [from, to). */
struct fact {
	int64_t from, to;
	uint64_t added, sample, paused;
	int64_t level;
};

static struct past *past;
static struct history_series counter, sampler, level, window, worst;
static struct fact facts[FACTS_MAX];
static size_t n_facts;

static void set_up(void)
{
	past = past_new();
	counter = past_series(1, "counter", STEP_COUNT);
	sampler = past_series(1, "sampler", STEP_SAMPLES);
	level = past_series(1, "level", STEP_VALUE);
	window = past_series(1, "window", STEP_WINDOW);
	worst = past_series(1, "worst", STEP_WORST);
	n_facts = 0;
}

static void tear_down(void)
{
	past_free(past);
}

static void add_worst(uint64_t value, uint64_t tag)
{
	struct buffer list = { 0 };

	worst_append(&list, &(struct worst_sample){ value, true, tag, (const uint8_t *)"why", 3 });
	past_add(past, &worst, (struct step){ .bytes = (uint8_t *)list.data, .size = list.size });
	buffer_done(&list);
}

static void live(uint64_t *seed, int64_t seconds)
{
	struct fact *fact = &facts[n_facts++];
	uint64_t ms = (uint64_t)seconds * 1000;

	*fact = (struct fact){ past->now,
			       past->now + seconds,
			       unit_random_below(seed, 3) * unit_random_below(seed, 1u << 30),
			       unit_random(seed) >> (24 + unit_random_below(seed, 40)),
			       unit_random_below(seed, NS),
			       n_facts > 1 ? fact[-1].level : 0 };
	if (fact->added > 0)
		past_add(past, &counter,
			 (struct step){ .count = { { fact->added, 0 }, (double)fact->added } });
	past_add(past, &sampler, past_samples(&fact->sample, 1));
	add_worst(fact->sample, n_facts);
	if (n_facts == 1 || unit_random_below(seed, 200) == 0) {
		struct number value;

		fact->level = (int64_t)unit_random_below(seed, 2000) - 1000;
		value = number_of_int(fact->level);
		past_add(past, &level,
			 (struct step){ .value = { { past->clock_ms, past->clock_ms + ms },
						   ms,
						   (double)fact->level,
						   value,
						   value,
						   value } });
	}
	past_live(past, 1, seconds);
	past_pass(past, seconds);
	/* Each pause is reported late, and amends its step. */
	past_add(past, &window,
		 (struct step){ .second = fact->from,
				.window = { .paused = fact->paused, .at = (uint64_t)fact->from } });
}

/* Bursts of seconds, with the daemon away between some and the machine off between others. */
static void simulate(uint64_t seed, int64_t until)
{
	while (past->now < until && n_facts < FACTS_MAX - 200) {
		uint64_t pause =
			2 + unit_random_below(&seed, 1u << (3 + unit_random_below(&seed, 13)));

		for (uint64_t n = unit_random_below(&seed, 100); n > 0; n--)
			live(&seed, 1);
		if (unit_random_below(&seed, 3) == 0) {
			live(&seed, (int64_t)pause);
		} else {
			past->now += (int64_t)pause;
			past_pass(past, 0);
		}
	}
}

static bool holds(const struct history_point *point, const struct fact *fact)
{
	bool is_inside = fact->from >= point->from && fact->to <= point->to;

	if (!is_inside && fact->to > point->from && fact->from < point->to)
		ck_abort_msg("a point cuts a step");
	return is_inside;
}

static void check_point(const struct history_point *point, const struct step_sum *const sums[5])
{
	uint64_t *samples = must(malloc(sizeof(uint64_t) * (n_facts + 1)));
	uint64_t added = 0, peak = 0, seconds = 0, paused = 0, at = 0;
	int64_t least = INT64_MAX, most = INT64_MIN, last = 0, area = 0;
	struct worst_sample first;
	struct step expected;
	size_t n = 0, place = 0;

	for (const struct fact *fact = facts; fact < facts + n_facts; fact++) {
		if (!holds(point, fact))
			continue;
		added += fact->added;
		peak = MAX(peak, fact->added);
		seconds += (uint64_t)(fact->to - fact->from);
		samples[n++] = fact->sample;
		least = MIN(least, fact->level);
		most = MAX(most, fact->level);
		last = fact->level;
		area += fact->level * (fact->to - fact->from);
		at = fact->paused > paused ? (uint64_t)fact->from : at;
		paused = MAX(paused, fact->paused);
	}
	ck_assert(point->app.ns == seconds * NS && sums[0]->step.count.sum.lo == added);
	ck_assert(fabs(sums[0]->step.count.peak - (double)peak) <= (double)peak * 0.005);
	ck_assert(sums[1]->any == (n > 0) && sums[2]->any == (n > 0));
	if (n > 0) {
		const struct value_step *value = &sums[2]->step.value;

		expected = past_samples(samples, n);
		ck_assert_mem_eq(&sums[1]->step.samples, &expected.samples,
				 sizeof(expected.samples));
		ck_assert(sums[1]->step.size == expected.size &&
			  memcmp(sums[1]->step.bytes, expected.bytes, expected.size) == 0);
		ck_assert(value->min.integer == least && value->max.integer == most &&
			  value->last.integer == last);
		ck_assert_double_eq_tol(value->mean, (double)area / (double)seconds, 1e-6);
		ck_assert(sums[3]->step.window.paused == paused && sums[3]->step.window.at == at);
		ck_assert(worst_next(&sums[4]->step, &place, &first));
		ck_assert(first.value == expected.samples.max &&
			  facts[first.tag - 1].sample == first.value);
	}
	free(samples);
}

static void check_range(int64_t since, int64_t until, int64_t step)
{
	const struct history_series *all[] = { &counter, &sampler, &level, &window, &worst };
	struct history_read reads[5] = { 0 };
	const struct history_point *points;
	size_t n;

	for (size_t i = 0; i < 5; i++) {
		reads[i] = (struct history_read){ .since = since, .until = until, .step = step };
		past_read(past, all[i], &reads[i]);
	}
	points = reads[0].points;
	n = reads[0].n_points;
	since = MAX(since, facts[0].from);
	until = MIN(until, facts[n_facts - 1].to);
	ck_assert((n > 0) == (since < until));
	ck_assert(n == 0 || (points[0].from <= since && points[n - 1].to >= until));
	for (size_t i = 0; i < n; i++) {
		ck_assert(i == 0 || points[i].from == points[i - 1].to);
		check_point(&points[i],
			    (const struct step_sum *[]){ &reads[0].sums[i], &reads[1].sums[i],
							 &reads[2].sums[i], &reads[3].sums[i],
							 &reads[4].sums[i] });
	}
	for (size_t i = 0; i < 5; i++)
		history_read_done(&reads[i]);
}

START_TEST(any_range_of_weeks_is_exact_over_the_bounds_that_it_gives)
{
	uint64_t seed = 11 + (uint64_t)_i;

	past->core.config.history.seconds = 6 * HOUR * NS;
	past->core.config.history.minutes = 2 * DAY * NS;
	for (int week = 1; week <= 3; week++) {
		simulate(unit_random(&seed), RIG_START + week * 7 * DAY);
		check_range(0, INT64_MAX / 4, 0);
		for (int i = 0; i < 40; i++) {
			uint64_t back = 1 + unit_random_below(&seed, 1u << (5 + i % 17));
			int64_t since = past->now - (int64_t)back;
			int64_t length = 1 + (int64_t)unit_random_below(&seed, back);

			check_range(since, since + length, i % 3 ? 0 : 1 + length / 7);
		}
	}
	ck_assert_int_ge(past->now, RIG_START + 21 * DAY);
}
END_TEST

static void expect_bounds(int64_t since, int64_t until, int64_t from, int64_t to)
{
	struct history_read read = { .since = RIG_START + since, .until = RIG_START + until };

	past_read(past, &counter, &read);
	ck_assert_uint_eq(read.n_points, 1);
	ck_assert_int_eq(read.points[0].from - RIG_START, from);
	ck_assert_int_eq(read.points[0].to - RIG_START, to);
	history_read_done(&read);
}

static void count_ones(int64_t seconds, int64_t every)
{
	for (int64_t end = past->now + seconds; past->now < end; past_pass(past, every)) {
		past_add(past, &counter, (struct step){ .count.sum.lo = 1 });
		past_live(past, 1, 1);
	}
}

START_TEST(old_times_are_as_fine_as_what_is_kept)
{
	past->core.config.history.seconds = HOUR * NS;
	past->core.config.history.minutes = 8 * HOUR * NS;
	count_ones(12 * HOUR, 30);
	expect_bounds(11 * HOUR + 61, 11 * HOUR + 62, 11 * HOUR + 61, 11 * HOUR + 62);
	expect_bounds(10 * HOUR + 61, 10 * HOUR + 62, 10 * HOUR + 60, 10 * HOUR + 120);
	expect_bounds(4 * HOUR + 61, 4 * HOUR + 62, 4 * HOUR + 60, 4 * HOUR + 120);
	expect_bounds(HOUR + 61, HOUR + 62, HOUR, 2 * HOUR);
}
END_TEST

START_TEST(a_range_that_touches_a_gap_takes_it_whole)
{
	struct history_read read = { .since = RIG_START + 8, .until = RIG_START + 1012, .step = 1 };

	count_ones(10, 1);
	past_add(past, &counter, (struct step){ .count.sum.lo = 500 });
	past_live(past, 1, 1000);
	past_pass(past, 1000);
	count_ones(10, 1);
	expect_bounds(500, 501, 10, 1010);
	expect_bounds(5, 10, 5, 10);
	past_read(past, &counter, &read);
	ck_assert_uint_eq(read.n_points, 5);
	ck_assert(read.points[2].has_gap && !read.points[1].has_gap && !read.points[3].has_gap);
	ck_assert_uint_eq(read.sums[2].step.count.sum.lo, 500);
	history_read_done(&read);
}
END_TEST

START_TEST(a_clock_that_is_set_loses_nothing)
{
	count_ones(2 * HOUR, 20);
	past->now -= HOUR;
	past_pass(past, 0);
	count_ones(2 * HOUR, 20);
	past->now += 4000 * DAY;
	past_pass(past, 0);
	count_ones(HOUR, 20);
	past->now -= 4000 * DAY;
	past_pass(past, 0);
	count_ones(HOUR, 20);
	ck_assert_uint_eq(past_sum(past, &counter, 0, RIG_START + 5000 * DAY), 6 * 180);
	ck_assert_uint_eq(past_sum(past, &counter, RIG_START + HOUR, RIG_START + 2 * HOUR),
			  2 * 180);
	expect_bounds(20, 21, 20, 21);
}
END_TEST

START_TEST(a_tag_is_found_though_it_is_not_among_the_worst_of_its_hour)
{
	struct history_read read = { .until = RIG_START + DAY,
				     .worst = { .has_tag = true, .tag = 3 } };
	struct worst_sample sample;
	size_t at = 0;

	for (uint64_t i = 0; i < 1000; i++, past_pass(past, 30)) {
		add_worst(i, i);
		past_live(past, 1, 1);
	}
	past_read(past, &worst, &read);
	ck_assert(worst_next(&read.sums[0].step, &at, &sample) && sample.value == 3);
	ck_assert_mem_eq(sample.details, "why", 3);
	ck_assert(!worst_next(&read.sums[0].step, &at, &sample));
	history_read_done(&read);
}
END_TEST

static bool wants_metrics(void *context, const struct history_series *series)
{
	(void)context;
	return series->subject == HISTORY_METRIC;
}

static void on_searched(struct history_job *job)
{
	ck_assert_int_eq(job->error, 0);
}

START_TEST(a_search_gives_each_series_of_the_range_once)
{
	struct history_search search = { .job.done = on_searched,
					 .since = RIG_START + 3 * HOUR,
					 .until = RIG_START + DAY,
					 .wants = wants_metrics };
	const struct shm_label label = { "it's", "\"a\";--" };

	counter.labels = &label;
	counter.n_labels = 1;
	counter.help = "Some help";
	past_add(past, &window, (struct step){ 0 });
	count_ones(4 * HOUR + 100, 50);
	add_worst(1, 1);
	history_search(past->history, &search);
	history_finish(past->history);
	ck_assert_uint_eq(search.n_found, 2);
	ck_assert_str_eq(search.found[0]->labels[0].value, label.value);
	ck_assert_str_eq(search.found[0]->help, "Some help");
	ck_assert_str_eq(search.found[1]->name, "worst");
	history_search_done(&search);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, any_range_of_weeks_is_exact_over_the_bounds_that_it_gives, 0, 2);
	tcase_add_test(tests, old_times_are_as_fine_as_what_is_kept);
	tcase_add_test(tests, a_range_that_touches_a_gap_takes_it_whole);
	tcase_add_test(tests, a_clock_that_is_set_loses_nothing);
	tcase_add_test(tests, a_tag_is_found_though_it_is_not_among_the_worst_of_its_hour);
	tcase_add_test(tests, a_search_gives_each_series_of_the_range_once);
}
