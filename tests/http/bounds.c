#include "daemon/serve/prometheus/bounds.h"
#include "proto/bucket.h"
#include "tests/unit.h"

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
	json_int_t *fine = calloc(SHM_BUCKETS, sizeof(*fine));
	json_t *buckets = json_array();

	for (size_t i = 0; i < N_VALUES; i++)
		fine[shm_bucket(values[i])]++;
	for (uint32_t b = 0; b < SHM_BUCKETS; b++)
		if (fine[b])
			json_array_append_new(buckets,
					      json_pack("[III]", (json_int_t)shm_bucket_low(b),
							(json_int_t)shm_bucket_high(b), fine[b]));
	prom_bounds_count(bounds, buckets, counts);
	ck_assert_uint_eq(counts[bounds->n], N_VALUES);
	json_decref(buckets);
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

void unit_add(TCase *tests)
{
	tcase_add_loop_test(tests, counts_at_the_default_bounds_are_exact, 0, 6);
	tcase_add_loop_test(tests, any_other_bound_misses_nothing_and_reaches_under_a_64th_further,
			    0, 6);
}
