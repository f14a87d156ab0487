#include "daemon/serve/prometheus/bounds.h"

#include "proto/bucket.h"

#include <string.h>

static void add_steps(struct prom_bounds *bounds, uint64_t first, uint64_t last)
{
	static const uint64_t steps[] = { 1, 2, 5 };

	for (uint64_t decade = first; decade <= last; decade *= 10)
		for (size_t i = 0; i < 3 && decade * steps[i] <= last; i++)
			bounds->values[bounds->n++] =
				shm_bucket_high(shm_bucket(decade * steps[i]));
}

void prom_bounds_for_ns(struct prom_bounds *ret)
{
	ret->n = 0;
	add_steps(ret, 100, UINT64_C(100000000000));
}

void prom_bounds_for_rest(struct prom_bounds *ret)
{
	*ret = (struct prom_bounds){ .n = 1, .values = { 0 } };
	add_steps(ret, 1, 1000000000);
}

void prom_bounds_count(const struct prom_bounds *bounds, const json_t *buckets, uint64_t *counts)
{
	const json_t *bucket;
	size_t i;

	memset(counts, 0, (bounds->n + 1) * sizeof(counts[0]));
	json_array_foreach(buckets, i, bucket) {
		uint64_t low = (uint64_t)json_integer_value(json_array_get(bucket, 0));
		size_t first = 0;

		while (first < bounds->n && bounds->values[first] < low)
			first++;
		counts[first] += (uint64_t)json_integer_value(json_array_get(bucket, 2));
	}
	for (i = 1; i <= bounds->n; i++)
		counts[i] += counts[i - 1];
}
