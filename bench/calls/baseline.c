/* bench/calls/baseline.c: what a programmer would write with no library. */
#include "bench/calls/case.h"

#include <stddef.h>
#include <time.h>

static _Alignas(128) uint64_t one_for_all[16];

static uint64_t one_for_all_total(void)
{
	return one_for_all[0];
}

static inline uint64_t read_system_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_nsec;
}

/* The cheapest reading of the time that the machine has, not scaled. */
static inline uint64_t read_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	uint64_t ticks;

	__asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#else
	return read_system_clock();
#endif
}

/* What an event must at least do. */
static inline void write_record(struct lane *lane, uint64_t i)
{
	uint64_t *record = &lane->records[i * 4 % RECORD_WORDS];

	record[0] = read_counter();
	record[1] = record[2] = i;
	record[3] = 5;
}

LOOP(empty, (void)0)
LOOP(clock_counter, lane->random = read_counter())
LOOP(clock_system, lane->random = read_system_clock())
LOOP(phase_counter, uint64_t start = read_counter(); lane->random = read_counter() - start)
LOOP(event_plain, write_record(lane, i))
LOOP(add_n_atomic, __atomic_fetch_add(&lane->random, values[i % VALUES], __ATOMIC_RELAXED))
LOOP(add_plain, lane->counters[0]++)
LOOP(add_atomic, atomic_add(&lane->counters[0]))
LOOP(add_contended, atomic_add(&one_for_all[0]))
LOOP(sample_atomic, atomic_sample(&lane->moments[0], values[i % VALUES]))
SPREAD_LOOP(spread_add, atomic_add(&lane->counters[k]))
SPREAD_LOOP(spread_sample, atomic_sample(&lane->moments[k], values[k]))
SPREAD_LOOP(varied_sample, atomic_sample(&lane->moments[k], values[(k + r) % VALUES]))
MISSING_LOOP(missing_empty, (void)0)
MISSING_LOOP(missing_add, atomic_add(&lane->counters[0]))
MISSING_LOOP(missing_sample, atomic_sample(&lane->moments[0], values[i % VALUES]))

const struct bench_case *baseline_cases(void)
{
	static const struct bench_case cases[] = {
		{ "loop.empty", empty, NULL, 0, WARM },
		{ "clock.counter", clock_counter, NULL, 0, WARM },
		{ "clock.system", clock_system, NULL, 0, WARM },
		{ "phase.counter", phase_counter, NULL, 0, WARM },
		{ "event.plain", event_plain, NULL, RECORDS_PER_SLICE, WARM },
		{ "add_n.atomic", add_n_atomic, NULL, 0, WARM },
		{ "burst_add.atomic", spread_add, lanes_total, BURST_CALLS, BURST },
		{ "burst_sample.atomic", varied_sample, lanes_total, BURST_CALLS, BURST },
		{ "add.plain", add_plain, lanes_total, 0, WARM },
		{ "add.atomic", add_atomic, lanes_total, 0, WARM },
		{ "add.contended", add_contended, one_for_all_total, 0, WARM },
		{ "sample.atomic", sample_atomic, lanes_total, 0, WARM },
		{ "spread_add.atomic", spread_add, lanes_total, 0, WARM },
		{ "spread_sample.atomic", spread_sample, lanes_total, 0, WARM },
		{ "varied_sample.atomic", varied_sample, lanes_total, 0, SUSTAINED },
		{ "missing_loop.empty", missing_empty, NULL, 0, WARM },
		{ "missing_add.atomic", missing_add, lanes_total, 0, WARM },
		{ "missing_sample.atomic", missing_sample, lanes_total, 0, WARM },
		{ NULL },
	};

	return cases;
}
