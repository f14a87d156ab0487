/* Tests the counts of a classic histogram against counting each value. */
#include "daemon/serve/prometheus/bounds.h"
#include "daemon/query/exponential.h"
#include "proto/bucket.h"
#include "tests/unit.h"

#include <math.h>
#include <stdlib.h>

#define N_VALUES 3000

/* Most lie at a bound or just beside it, where a count would go wrong. */
static void draw_values(const struct prom_bounds *bounds, uint64_t *seed, uint64_t *values)
{
	for (size_t i = 0; i < N_VALUES; i++) {
		uint64_t bound = bounds->values[unit_random_below(seed, bounds->n)];
		uint64_t reach = i % 2 ? 1 : bound / 32;

		values[i] = bound + unit_random_below(seed, 2 * reach + 1) - reach;
		if (i % 10 == 0 || values[i] > INT64_MAX)
			values[i] = unit_random(seed) >> (1 + unit_random_below(seed, 63));
	}
}

static void count(const struct prom_bounds *bounds, const uint64_t *values, uint64_t *counts)
{
	struct spread *fine = calloc(1, sizeof(*fine));

	fine->high = SHM_BUCKETS;
	fine->total = N_VALUES;
	for (size_t i = 0; i < N_VALUES; i++)
		fine->counts[shm_bucket(values[i])]++;
	prom_bounds_count(bounds, fine, counts);
	ck_assert_uint_eq(counts[bounds->n], N_VALUES);
	free(fine);
}

static uint64_t how_many_up_to(const uint64_t *values, uint64_t bound)
{
	uint64_t n = 0;

	for (size_t i = 0; i < N_VALUES; i++)
		n += values[i] <= bound;
	return n;
}

START_TEST(counts_at_the_default_bounds_are_exact)
{
	uint64_t seed = (uint64_t)_i, values[N_VALUES], counts[PROM_BOUNDS_MAX + 1];
	struct prom_bounds bounds;

	(_i % 2 ? prom_bounds_for_ns : prom_bounds_for_rest)(&bounds);
	ck_assert_uint_lt(bounds.n, PROM_BOUNDS_MAX); /* With +Inf too, they are within it. */
	draw_values(&bounds, &seed, values);
	count(&bounds, values, counts);
	for (size_t i = 0; i < bounds.n; i++)
		ck_assert_uint_eq(counts[i], how_many_up_to(values, bounds.values[i]));
}
END_TEST

START_TEST(any_other_bound_misses_nothing_and_reaches_under_a_64th_further)
{
	uint64_t seed = (uint64_t)_i, values[N_VALUES], counts[PROM_BOUNDS_MAX + 1];
	struct prom_bounds bounds = { .n = PROM_BOUNDS_MAX };

	for (size_t i = 0; i < bounds.n; i++)
		bounds.values[i] =
			(UINT64_C(1) << 2 * i) + unit_random_below(&seed, UINT64_C(1) << 2 * i);
	draw_values(&bounds, &seed, values);
	count(&bounds, values, counts);
	for (size_t i = 0; i < bounds.n; i++) {
		uint64_t bound = bounds.values[i];

		ck_assert_uint_ge(counts[i], how_many_up_to(values, bound));
		ck_assert_uint_le(counts[i], how_many_up_to(values, bound + bound / 64));
	}
}
END_TEST

START_TEST(a_value_is_within_two_percent_of_all_its_exponential_bucket)
{
	static const double scales[] = { 1, 1e-9, 1e-3, 1024 };
	struct exponential *native = malloc(sizeof(*native));
	struct spread *fine = calloc(1, sizeof(*fine));

	for (uint32_t b = 1; b < SHM_BUCKETS; b++) {
		double top;

		*fine = (struct spread){ .total = 3, .low = b, .high = b + 1 };
		fine->counts[b] = 3;
		exponential_of(fine, scales[_i], native);
		ck_assert(native->n == 1 && native->counts[0] == 3 && native->zeros == 0);
		top = exp2(native->indexes[0] / 64.0) / scales[_i];
		ck_assert_double_le(top, 1.019 * (double)shm_bucket_low(b));
		ck_assert_double_ge(top / exp2(1 / 64.0), 0.981 * (double)shm_bucket_high(b));
	}
	free(fine);
	free(native);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_loop_test(tests, a_value_is_within_two_percent_of_all_its_exponential_bucket, 0,
			    4);
	tcase_add_loop_test(tests, counts_at_the_default_bounds_are_exact, 0, 6);
	tcase_add_loop_test(tests, any_other_bound_misses_nothing_and_reaches_under_a_64th_further,
			    0, 6);
}
