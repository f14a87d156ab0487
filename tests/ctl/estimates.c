/* The confidence intervals of diff, against published tables and by simulation. */
#include "ctl/check/estimate.h"
#include "tests/unit.h"

#include <math.h>

#define RUNS 5
#define TRIALS 20000

#define SAMPLE(...)                                             \
	((struct sample){ (const long double[]){ __VA_ARGS__ }, \
			  sizeof((const long double[]){ __VA_ARGS__ }) / sizeof(long double) })

static double normal(uint64_t *seed)
{
	double u = (double)(unit_random_below(seed, 1ull << 53) + 1) / 0x1p53;
	double v = (double)unit_random_below(seed, 1ull << 53) / 0x1p53;

	return sqrt(-2 * log(u)) * cos(2 * M_PI * v);
}

static struct estimate simulate(uint64_t *seed, double change, double noise_a, double noise_b)
{
	long double a[RUNS], b[RUNS];

	for (size_t i = 0; i < RUNS; i++) {
		a[i] = 1e6 * (1 + noise_a * normal(seed));
		b[i] = 1e6 * (1 + change) * (1 + noise_b * normal(seed));
	}
	/* As for a percentile, whose intervals are the widest. */
	return estimate_change((struct sample){ a, RUNS }, (struct sample){ b, RUNS }, 1.0 / 64);
}

static double share_of(enum estimate_outcome outcome, double change, double limit)
{
	uint64_t seed = 1;
	int n = 0;

	for (int i = 0; i < TRIALS; i++) {
		struct estimate estimate = simulate(&seed, change, 0.05, 0.05);

		n += estimate_judge(&estimate, limit, false) == outcome;
	}
	return (double)n / TRIALS;
}

START_TEST(identical_programs_pass_and_a_regression_fails)
{
	ck_assert_double_gt(share_of(ESTIMATE_WITHIN, 0, 0.1), 0.99);
	ck_assert_double_lt(share_of(ESTIMATE_PAST, 0, 0.1), 0.002);
	ck_assert_double_gt(share_of(ESTIMATE_PAST, 0.2, 0.1), 0.95);
	ck_assert_double_gt(share_of(ESTIMATE_WITHIN, 0, -0.1), 0.99);
	ck_assert_double_gt(share_of(ESTIMATE_PAST, -0.2, -0.1), 0.95);
	ck_assert_double_eq(share_of(ESTIMATE_WITHIN, -0.2, 0.1), 1);
}
END_TEST

START_TEST(intervals_hold_the_true_change_as_often_as_they_say)
{
	uint64_t seed = 2;
	int in95 = 0, in99 = 0;

	for (int i = 0; i < TRIALS; i++) {
		struct estimate estimate = simulate(&seed, 0.3, 0.03, 0.06);

		in95 += estimate.low95 < 0.3 && 0.3 < estimate.high95;
		in99 += estimate.low99 < 0.3 && 0.3 < estimate.high99;
	}
	ck_assert_double_eq_tol((double)in95 / TRIALS, 0.95, 0.01);
	ck_assert_double_eq_tol((double)in99 / TRIALS, 0.99, 0.004);
}
END_TEST

/* With one side constant, the degrees of freedom are the other's runs less one. */
START_TEST(margins_are_students_t)
{
	static const struct {
		size_t degrees;
		double t95, t99;
	} table[] = { { 2, 4.3027, 9.9248 }, { 3, 3.1824, 5.8409 },  { 4, 2.7764, 4.6041 },
		      { 7, 2.3646, 3.4995 }, { 30, 2.0423, 2.7500 }, { 120, 1.9799, 2.6174 } };

	for (size_t i = 0; i < sizeof(table) / sizeof(*table); i++) {
		long double b[121] = { 1 }; /* The standard error of their mean is 1 / n. */
		size_t n = table[i].degrees + 1;
		struct estimate estimate =
			estimate_change(SAMPLE(1, 1, 1), (struct sample){ b, n }, 0);

		ck_assert_double_eq_tol((estimate.high95 - estimate.change) * (double)n,
					table[i].t95, 1e-4);
		ck_assert_double_eq_tol((estimate.change - estimate.low99) * (double)n,
					table[i].t99, 1e-4);
	}
}
END_TEST

START_TEST(constant_figures_need_no_noise)
{
	struct estimate same = estimate_change(SAMPLE(7, 7, 7), SAMPLE(7, 7, 7), 0);
	struct estimate zeros = estimate_change(SAMPLE(0, 0, 0), SAMPLE(0, 0, 0), 0);
	struct estimate risen = estimate_change(SAMPLE(0, 0, 0), SAMPLE(2, 2, 2), 0);
	struct estimate tenth = estimate_change(SAMPLE(10, 10, 10), SAMPLE(11, 11, 11), 0);
	struct estimate bucket =
		estimate_change(SAMPLE(200, 200, 200), SAMPLE(202, 202, 202), 1.0 / 64);

	ck_assert(same.a == 7 && same.low99 == 0 && same.high99 == 0);
	ck_assert_int_eq(estimate_judge(&zeros, 0.1, false), ESTIMATE_WITHIN);
	ck_assert_int_eq(estimate_judge(&risen, 0.1, false), ESTIMATE_PAST);
	ck_assert_int_eq(estimate_judge(&tenth, 0.1, false), ESTIMATE_PAST);
	ck_assert_int_eq(estimate_judge(&tenth, 0.1, true), ESTIMATE_WITHIN);
	ck_assert(!estimate_is_significant(&bucket));
}
END_TEST

START_TEST(two_runs_tell_nothing)
{
	struct estimate estimate = estimate_change(SAMPLE(1, 1), SAMPLE(9, 9, 9), 0);

	ck_assert_double_eq(estimate.change, 8);
	ck_assert_int_eq(estimate_judge(&estimate, 0.1, false), ESTIMATE_UNSURE);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, identical_programs_pass_and_a_regression_fails);
	tcase_add_test(tests, intervals_hold_the_true_change_as_often_as_they_say);
	tcase_add_test(tests, margins_are_students_t);
	tcase_add_test(tests, constant_figures_need_no_noise);
	tcase_add_test(tests, two_runs_tell_nothing);
}
