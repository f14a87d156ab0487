/* bench/calls/statd.c: each case writes the series of its own name, where the driver counts. */
#include "bench/calls/case.h"

#include <statclient.h>
#include <stdio.h>

static statd_counter counter, off_counter, missing_counter, spread_counters[SPREAD];
static statd_sampler sampler, off_sampler, missing_sampler, spread_samplers[SPREAD];
static statd_sampler varied_samplers[SPREAD];
static statd_phase phase, off_phase, stall;
static statd_state states[2];
static statd_event event, off_event;

LOOP(clock_statd, lane->random = statd_now())
LOOP(add, statd_add(counter, 1))
LOOP(sample, statd_sample(sampler, values[i % VALUES]))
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
SPREAD_LOOP(varied_sample, statd_sample(varied_samplers[k], values[(k + left / SPREAD) % VALUES]))
MISSING_LOOP(missing_add, statd_add(missing_counter, 1))
MISSING_LOOP(missing_sample, statd_sample(missing_sampler, values[i % VALUES]))

const struct bench_case *statd_cases(void)
{
	static const char fields[] = "index:int size:uint ratio:float";
	static const struct bench_case cases[] = {
		{ "clock.statd", clock_statd, NULL, 0 },
		{ "add.statd", add, NULL, 0 },
		{ "sample.statd", sample, NULL, 0 },
		{ "enter.statd", enter, NULL, 0 },
		{ "phase.statd", time_phase, NULL, 0 },
		{ "stall.statd", time_stall, NULL, RECORDS_PER_SLICE },
		{ "event.statd", emit, NULL, RECORDS_PER_SLICE },
		{ "off_add.statd", off_add, NULL, 0 },
		{ "off_sample.statd", off_sample, NULL, 0 },
		{ "off_phase.statd", off_time_phase, NULL, 0 },
		{ "off_event.statd", off_emit, NULL, 0 },
		{ "spread_add.statd", spread_add, NULL, 0 },
		{ "spread_sample.statd", spread_sample, NULL, 0 },
		{ "varied_sample.statd", varied_sample, NULL, 0 },
		{ "missing_add.statd", missing_add, NULL, 0 },
		{ "missing_sample.statd", missing_sample, NULL, 0 },
		{ NULL },
	};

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
	for (int k = 0; k < SPREAD; k++) {
		char number[16];

		(void)snprintf(number, sizeof(number), "%d", k);
		spread_counters[k] = statd_counter_new("spread_add.statd", NULL, NULL,
						       STATD_LABELS("k", number));
		spread_samplers[k] = statd_sampler_new("spread_sample.statd", "ns", NULL,
						       STATD_LABELS("k", number));
		varied_samplers[k] = statd_sampler_new("varied_sample.statd", "ns", NULL,
						       STATD_LABELS("k", number));
	}
	return cases;
}
