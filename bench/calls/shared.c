/* bench/calls/shared.c: built as a shared library. */
#include "bench/calls/case.h"

#include <statclient.h>

static statd_counter counter;
static statd_sampler sampler;

LOOP(add, statd_add(counter, 1))
LOOP(add_atomic, atomic_add(&lane->counters[0]))
LOOP(sample, statd_sample(sampler, values[i % VALUES]))
LOOP(sample_atomic, atomic_sample(&lane->moments[0], values[i % VALUES]))

/* Never called: costs.py reads their sizes. */
void site_add(statd_counter to);
void site_add_n(statd_counter to, uint64_t n);
void site_sample(statd_sampler to, uint64_t value);

void site_add(statd_counter to)
{
	statd_add(to, 1);
}

void site_add_n(statd_counter to, uint64_t n)
{
	statd_add(to, n);
}

void site_sample(statd_sampler to, uint64_t value)
{
	statd_sample(to, value);
}

const struct bench_case *shared_cases(void)
{
	static const struct bench_case cases[] = {
		{ "shared_add.statd", add, NULL, 0, WARM },
		{ "shared_add.atomic", add_atomic, lanes_total, 0, WARM },
		{ "shared_sample.statd", sample, NULL, 0, WARM },
		{ "shared_sample.atomic", sample_atomic, lanes_total, 0, WARM },
		{ NULL },
	};

	counter = statd_counter_new("shared_add.statd", NULL, NULL, NULL);
	sampler = statd_sampler_new("shared_sample.statd", "ns", NULL, NULL);
	return cases;
}
