/* Chooses the bounds of a classic histogram, and counts the samples up to each. */
#include "daemon/serve/prometheus/bounds.h"

#include "base/pattern.h"

#include <stdlib.h>

struct prom_bound_rules {
	struct prom_bounds for_ns, for_rest;
	const struct prom_unit *ns;
	size_t n;
	struct {
		char *pattern;
		struct prom_bounds bounds;
	} items[];
};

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

struct prom_bound_rules *prom_bound_rules_new(const struct config_bucket_rules *config)
{
	struct prom_bound_rules *rules =
		calloc(1, sizeof(*rules) + config->n * sizeof(*rules->items));

	if (!rules)
		return NULL;
	prom_bounds_for_ns(&rules->for_ns);
	prom_bounds_for_rest(&rules->for_rest);
	rules->ns = prom_unit("ns");
	for (; rules->n < config->n; rules->n++) {
		const struct config_buckets *given = &config->items[rules->n];
		struct prom_bounds *bounds = &rules->items[rules->n].bounds;

		bounds->n = given->bounds.n < PROM_BOUNDS_MAX ? given->bounds.n : PROM_BOUNDS_MAX;
		memcpy(bounds->values, given->bounds.items, bounds->n * sizeof(uint64_t));
		rules->items[rules->n].pattern = strdup(given->pattern);
		if (!rules->items[rules->n].pattern) {
			prom_bound_rules_free(rules);
			return NULL;
		}
	}
	return rules;
}

void prom_bound_rules_free(struct prom_bound_rules *rules)
{
	for (size_t i = 0; rules && i < rules->n; i++)
		free(rules->items[i].pattern);
	free(rules);
}

const struct prom_bounds *prom_bounds_for(const struct prom_bound_rules *rules,
					  const struct metric *metric)
{
	for (size_t i = 0; i < rules->n; i++)
		if (pattern_match(rules->items[i].pattern, metric->name, metric->labels,
				  metric->n_labels))
			return &rules->items[i].bounds;
	return prom_unit(metric->unit) == rules->ns ? &rules->for_ns : &rules->for_rest;
}

void prom_bounds_count(const struct prom_bounds *bounds, const struct spread *histogram,
		       uint64_t *counts)
{
	uint32_t bucket = histogram->low;
	uint64_t count = 0;

	for (size_t i = 0; i < bounds->n; i++) {
		uint32_t last =
			shm_bucket(bounds->values[i] < INT64_MAX ? bounds->values[i] : INT64_MAX);

		while (bucket <= last && bucket < histogram->high)
			count += histogram->counts[bucket++];
		counts[i] = count;
	}
	counts[bounds->n] = histogram->total;
}

void prom_bounds_scale(const struct prom_bounds *bounds, const struct prom_unit *unit,
		       struct prom_scaled_bounds *scaled)
{
	if (scaled->bounds == bounds && scaled->unit == unit)
		return;
	scaled->bounds = bounds;
	scaled->unit = unit;
	for (size_t i = 0; i < bounds->n; i++) {
		scaled->values[i] = (double)bounds->values[i] * unit->multiplier / unit->divisor;
		*digits_general(scaled->texts[i], scaled->values[i]) = '\0';
	}
	(void)stpcpy(scaled->texts[bounds->n], "+Inf");
}
