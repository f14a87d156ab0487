/* bench/calls/prometheus.cc: prometheus-cpp, with each metric got from its family once. */
#include "bench/calls/case.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

static prometheus::Counter *counter;
static prometheus::Histogram *histogram;

LOOP(add, counter->Increment())
LOOP(sample, histogram->Observe(static_cast<double>(values[i % VALUES])))

static uint64_t counter_total()
{
	return static_cast<uint64_t>(counter->Value());
}

static uint64_t histogram_total()
{
	return histogram->Collect().histogram.sample_count;
}

const bench_case *prometheus_cases()
{
	static const bench_case cases[] = {
		{ "add.prometheus", add, counter_total, 0 },
		{ "sample.prometheus", sample, histogram_total, 0 },
		{},
	};
	static prometheus::Registry registry;
	/* The usual handful, which places a value within a factor of 2.5, not within 1 %. */
	const prometheus::Histogram::BucketBoundaries bounds = { 1e3, 2.5e3, 5e3,   1e4, 2.5e4,
								 5e4, 1e5,   2.5e5, 5e5, 1e6 };

	counter = &prometheus::BuildCounter().Name("add").Register(registry).Add({});
	histogram = &prometheus::BuildHistogram().Name("sample").Register(registry).Add({}, bounds);
	return cases;
}
