/* tests/ctl/intervals.c: the figures between two replies, against the samples themselves. */
#include "ctl/client/row.h"
#include "ctl/render/interval.h"
#include "proto/bucket.h"
#include "tests/ctl/literal.h"

#include <math.h>

#define ROUNDS 40
#define MOST_SAMPLES 60

static int compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The row that the daemon would give after these samples. */
static json_t *totals_of(const uint64_t *samples, size_t n, double seconds)
{
	json_int_t counts[SHM_BUCKETS] = { 0 }, sum = 0, min = INT64_MAX, max = 0;
	json_t *buckets = json_array();

	for (size_t i = 0; i < n; i++) {
		json_int_t sample = (json_int_t)samples[i];

		counts[shm_bucket(samples[i])]++;
		sum += sample;
		min = sample < min ? sample : min;
		max = sample > max ? sample : max;
	}
	for (uint32_t i = 0; i < SHM_BUCKETS; i++)
		if (counts[i])
			(void)json_array_append_new(
				buckets, json_pack("[III]", (json_int_t)shm_bucket_low(i),
						   (json_int_t)shm_bucket_high(i), counts[i]));
	return json_pack("{s:s, s:s, s:{s:{s:f, s:I, s:I, s:I, s:I, s:o, s:n, s:n, s:n, s:n}}}",
			 "name", "s", "kind", "sampler", "over", "total", "seconds", seconds,
			 "count", (json_int_t)n, "sum", sum, "min", min, "max", max, "buckets",
			 buckets, "p50", "p90", "p95", "p99");
}

static void expect_figures(const json_t *interval, const uint64_t *samples, size_t n)
{
	static const char *const names[] = { "min", "p50", "p90", "p95", "p99", "max" };
	static const size_t percents[] = { 0, 50, 90, 95, 99, 100 };
	uint64_t sorted[MOST_SAMPLES], sum = 0;

	for (size_t i = 0; i < n; i++)
		sum += sorted[i] = samples[i];
	qsort(sorted, n, sizeof(*sorted), compare);
	ck_assert(row_exact(json_object_get(interval, "sum")) == sum);
	ck_assert_double_eq(row_number(interval, "rate"), (double)n / 2);
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		size_t rank = (n * percents[i] + 99) / 100;
		double expected = n ? (double)sorted[rank ? rank - 1 : 0] : 0;

		if (n == 0)
			ck_assert(json_is_null(json_object_get(interval, names[i])));
		else
			ck_assert(fabs(row_number(interval, names[i]) - expected) <=
				  expected / 100);
	}
}

START_TEST(an_interval_has_the_figures_of_just_its_samples)
{
	uint64_t samples[ROUNDS * MOST_SAMPLES], seed = 7;
	struct intervals intervals = { 0 };
	size_t n = 0;

	for (int round = 1; round <= ROUNDS; round++) {
		size_t added = round % 7 ? 1 + (size_t)unit_random_below(&seed, MOST_SAMPLES) : 0;
		json_t *row;

		for (size_t i = 0; i < added; i++)
			samples[n++] = unit_random(&seed) >> (16 + unit_random_below(&seed, 48));
		row = totals_of(samples, n, 2.0 * round);
		intervals_start(&intervals, round * INT64_C(2010000000));
		intervals_add(&intervals, row);
		intervals_commit(&intervals);
		expect_figures(row_over(row, INTERVAL), samples + n - added, added);
		ck_assert_ptr_null(json_object_get(row_over(row, "total"), "buckets"));
		json_decref(row);
	}
	intervals_done(&intervals);
}
END_TEST

/* A figure of the interval of 1 s between two totals. */
static double between(const char *kind, const char *before, const char *after, const char *field)
{
	struct intervals intervals = { 0 };
	double value = NAN;

	for (int i = 1; i <= 2; i++) {
		json_t *row = json_pack("{s:s, s:{s:o}}", "kind", kind, "over", "total",
					literal(i == 1 ? before : after));

		intervals_start(&intervals, i * INT64_C(1000000000));
		intervals_add(&intervals, row);
		intervals_commit(&intervals);
		value = row_number(row_over(row, INTERVAL), field);
		json_decref(row);
	}
	intervals_done(&intervals);
	return value;
}

START_TEST(a_reset_gives_no_negative_rate)
{
	ck_assert_double_eq(
		between("counter", "{'seconds':50,'sum':900}", "{'seconds':0.5,'sum':4}", "rate"),
		4);
}
END_TEST

START_TEST(an_old_total_is_never_taken_for_new)
{
	static const char before[] = "{'seconds':50,'sum':900}";

	ck_assert_double_nan(between("counter", before, "{'seconds':51,'sum':700}", "sum"));
	ck_assert_double_eq(between("counter", before, "{'seconds':49.9,'sum':905}", "sum"), 5);
}
END_TEST

START_TEST(a_reply_that_is_cut_off_changes_nothing)
{
	json_t *rows[] = { literal("{'name':'a','over':{'total':{'seconds':1,'sum':10}}}"),
			   literal("{'name':'a','over':{'total':{'seconds':2,'sum':30}}}"),
			   literal("{'name':'a','over':{'total':{'seconds':3,'sum':70}}}") };
	struct intervals intervals = { 0 };

	for (int i = 0; i < 3; i++) {
		intervals_start(&intervals, i * INT64_C(1000000000));
		intervals_add(&intervals, rows[i]);
		if (i != 1)
			intervals_commit(&intervals);
	}
	ck_assert_double_eq(row_number(row_over(rows[2], INTERVAL), "sum"), 60);
	ck_assert_double_eq(row_number(row_over(rows[2], INTERVAL), "rate"), 30);
	for (int i = 0; i < 3; i++)
		json_decref(rows[i]);
	intervals_done(&intervals);
}
END_TEST

START_TEST(a_process_that_ends_gives_no_spike)
{
	ck_assert_double_eq(between("counter", "{'seconds':50,'sum':900}",
				    "{'seconds':50.001,'sum':910}", "rate"),
			    10);
}
END_TEST

START_TEST(a_ratio_is_of_the_gains)
{
	static const char before[] = "{'seconds':5,'numerator':90,'denominator':100}";

	ck_assert_double_eq(
		between("ratio", before, "{'seconds':6,'numerator':91,'denominator':104}", "value"),
		0.25);
	ck_assert_double_nan(between("ratio", before, before, "value"));
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, an_interval_has_the_figures_of_just_its_samples);
	tcase_add_test(tests, a_reset_gives_no_negative_rate);
	tcase_add_test(tests, an_old_total_is_never_taken_for_new);
	tcase_add_test(tests, a_reply_that_is_cut_off_changes_nothing);
	tcase_add_test(tests, a_process_that_ends_gives_no_spike);
	tcase_add_test(tests, a_ratio_is_of_the_gains);
}
