/* bench/calls/statd.c: each case writes the series of its own name, where the driver counts. */
#include "bench/calls/case.h"

#include <statclient.h>

static statd_counter counter, off_counter, missing_counter, spread_counters[SPREAD];
static statd_sampler sampler, off_sampler, missing_sampler, spread_samplers[SPREAD];
static statd_sampler varied_samplers[SPREAD];
static statd_phase phase, off_phase, stall;
static statd_state states[2];
static statd_event event, off_event;
static statd_counter any_counter, far_counters[2], burst_counters[SPREAD], by_tenant;
static statd_sampler tagged_sampler, burst_samplers[SPREAD];
static statd_phase tagged_phase;
static statd_level level, hot_level;
static statd_gauge gauge;

LOOP(clock_statd, lane->random = statd_now())
LOOP(add, statd_add(counter, 1))
LOOP(sample, statd_sample(sampler, values[i % VALUES]))
LOOP(add_n, statd_add(any_counter, values[i % VALUES]))
LOOP(far_add, statd_add(far_counters[i % 2], 1))
LOOP(change_level, statd_level_add(level, i % 2 ? -1 : 1))
LOOP(change_hot_level, statd_level_add(hot_level, i % 2 ? -1 : 1))
LOOP(set, statd_set_int(gauge, (int64_t)values[i % VALUES]))
LOOP(tagged_sample, statd_sample_tagged(tagged_sampler, values[i % VALUES], i))
LOOP(time_tagged_phase, statd_end_tagged(statd_begin(tagged_phase), i))
LOOP(enter, statd_enter(states[i % 2]))
LOOP(time_phase, statd_end(statd_begin(phase)))
LOOP(time_stall, statd_end(statd_begin(stall)))
LOOP(emit, STATD_EMIT(event, (int64_t)i, i, 0.5))
LOOP(off_add, statd_add(off_counter, 1))
LOOP(off_sample, statd_sample(off_sampler, i))
LOOP(off_time_phase, statd_end(statd_begin(off_phase)))
LOOP(off_emit, STATD_EMIT(off_event, (int64_t)i, i, 0.5))
SPREAD_LOOP(spread_add, statd_add(spread_counters[k], 1))
SPREAD_LOOP(spread_sample, statd_sample(spread_samplers[k], values[k]))
SPREAD_LOOP(varied_sample, statd_sample(varied_samplers[k], values[(k + r) % VALUES]))
SPREAD_LOOP(burst_add, statd_add(burst_counters[k], 1))
SPREAD_LOOP(burst_sample, statd_sample(burst_samplers[k], values[(k + r) % VALUES]))
SPREAD_LOOP(labelled_add, statd_add(statd_with(by_tenant, "tenant", tenants[k]), 1))
MISSING_LOOP(missing_add, statd_add(missing_counter, 1))
MISSING_LOOP(missing_sample, statd_sample(missing_sampler, values[i % VALUES]))

static void declare(void)
{
	static const char fields[] = "index:int size:uint ratio:float";

	counter = statd_counter_new("add.statd", NULL, NULL, NULL);
	off_counter = statd_counter_new("off_add.statd", NULL, NULL, NULL);
	missing_counter = statd_counter_new("missing_add.statd", NULL, NULL, NULL);
	sampler = statd_sampler_new("sample.statd", "ns", NULL, NULL);
	off_sampler = statd_sampler_new("off_sample.statd", "ns", NULL, NULL);
	missing_sampler = statd_sampler_new("missing_sample.statd", "ns", NULL, NULL);
	phase = statd_phase_new("phase.statd", STATD_CONCURRENT, NULL, NULL);
	off_phase = statd_phase_new("off_phase.statd", STATD_CONCURRENT, NULL, NULL);
	stall = statd_phase_new("stall.statd", STATD_STALL, NULL, NULL);
	states[0] = statd_state_new("even");
	states[1] = statd_state_new("odd");
	event = statd_event_new("event.statd", fields);
	off_event = statd_event_new("off_event.statd", fields);
	any_counter = statd_counter_new("add_n.statd", NULL, NULL, NULL);
	by_tenant = statd_counter_new("labelled_add.statd", NULL, NULL, NULL);
	tagged_sampler = statd_sampler_new("tagged_sample.statd", "ns", NULL, NULL);
	tagged_phase = statd_phase_new("tagged_phase.statd", STATD_CONCURRENT, NULL, NULL);
	level = statd_level_new("level.statd", NULL, NULL, NULL);
	hot_level = statd_level_new("hot_level.statd", NULL, NULL, NULL);
	statd_level_per_thread(hot_level);
	gauge = statd_gauge_new("set.statd", NULL, NULL, NULL);
}

/* The two far counters have all the rest between them. */
static void declare_many(void)
{
	far_counters[0] = statd_counter_new("far_add.statd", NULL, NULL, STATD_LABELS("k", "0"));
	for (int k = 0; k < SPREAD; k++) {
		const char *const *labels = STATD_LABELS("k", tenants[k]);

		spread_counters[k] = statd_counter_new("spread_add.statd", NULL, NULL, labels);
		burst_counters[k] = statd_counter_new("burst_add.statd", NULL, NULL, labels);
		spread_samplers[k] = statd_sampler_new("spread_sample.statd", "ns", NULL, labels);
		varied_samplers[k] = statd_sampler_new("varied_sample.statd", "ns", NULL, labels);
		burst_samplers[k] = statd_sampler_new("burst_sample.statd", "ns", NULL, labels);
	}
	far_counters[1] = statd_counter_new("far_add.statd", NULL, NULL, STATD_LABELS("k", "1"));
}

const struct bench_case *statd_cases(void)
{
	static const struct bench_case cases[] = {
		{ "clock.statd", clock_statd, NULL, 0, WARM },
		{ "add.statd", add, NULL, 0, WARM },
		{ "sample.statd", sample, NULL, 0, WARM },
		{ "add_n.statd", add_n, NULL, 0, WARM },
		{ "far_add.statd", far_add, NULL, 0, WARM },
		{ "level.statd", change_level, NULL, 0, WARM },
		{ "hot_level.statd", change_hot_level, NULL, 0, WARM },
		{ "set.statd", set, NULL, 0, WARM },
		{ "tagged_sample.statd", tagged_sample, NULL, 0, WARM },
		{ "tagged_phase.statd", time_tagged_phase, NULL, 0, WARM },
		{ "labelled_add.statd", labelled_add, NULL, 0, WARM },
		{ "burst_add.statd", burst_add, NULL, BURST_CALLS, BURST },
		{ "burst_sample.statd", burst_sample, NULL, BURST_CALLS, BURST },
		{ "enter.statd", enter, NULL, 0, WARM },
		{ "phase.statd", time_phase, NULL, 0, WARM },
		{ "stall.statd", time_stall, NULL, RECORDS_PER_SLICE, WARM },
		{ "event.statd", emit, NULL, RECORDS_PER_SLICE, WARM },
		{ "off_add.statd", off_add, NULL, 0, WARM },
		{ "off_sample.statd", off_sample, NULL, 0, WARM },
		{ "off_phase.statd", off_time_phase, NULL, 0, WARM },
		{ "off_event.statd", off_emit, NULL, 0, WARM },
		{ "spread_add.statd", spread_add, NULL, 0, WARM },
		{ "spread_sample.statd", spread_sample, NULL, 0, WARM },
		{ "varied_sample.statd", varied_sample, NULL, 0, SUSTAINED },
		{ "missing_add.statd", missing_add, NULL, 0, WARM },
		{ "missing_sample.statd", missing_sample, NULL, 0, WARM },
		{ NULL },
	};

	declare();
	declare_many();
	return cases;
}
