/* bench/calls/prometheus.cc: prometheus-cpp, with each metric got from its family once, or by its
 * label. */
#include "bench/calls/case.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

static prometheus::Counter *counter;
static prometheus::Histogram *histogram;
static prometheus::Family<prometheus::Counter> *family;

LOOP(add, counter->Increment())
LOOP(sample, histogram->Observe(static_cast<double>(values[i % VALUES])))
SPREAD_LOOP(labelled_add, family->Add({ { "tenant", tenants[k] } }).Increment())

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
		{ "add.prometheus", add, counter_total, 0, WARM },
		{ "sample.prometheus", sample, histogram_total, 0, WARM },
		{ "labelled_add.prometheus", labelled_add, nullptr, 0, WARM },
		{},
	};
	static prometheus::Registry registry;
	/* The usual handful, which places a value within a factor of 2.5, not within 1 %. */
	const prometheus::Histogram::BucketBoundaries bounds = { 1e3, 2.5e3, 5e3,   1e4, 2.5e4,
								 5e4, 1e5,   2.5e5, 5e5, 1e6 };

	counter = &prometheus::BuildCounter().Name("add").Register(registry).Add({});
	family = &prometheus::BuildCounter().Name("labelled").Register(registry);
	histogram = &prometheus::BuildHistogram().Name("sample").Register(registry).Add({}, bounds);
	return cases;
}
