/* bench/calls/case.h: a case is one way to record one thing, run in a loop. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Metrics in the cases that go round many. */
#define SPREAD 1000
/* Events or pauses. Few enough to be kept, since a lost one is cheap. */
#define RECORDS_PER_SLICE 20000
#define RECORD_WORDS 0x20000
#define VALUES 1024
#define FAR_WORDS (32u << 20) /* 256 MiB, well past any cache. */

struct moments {
	uint64_t count, sum, max;
};

/* What the baselines write: a thread's own, on cache lines of its own. */
struct lane {
	struct moments moments[SPREAD];
	uint64_t counters[SPREAD];
	uint64_t records[RECORD_WORDS];
	uint64_t random;
	uint64_t rounds;
} __attribute__((aligned(128)));

enum regime {
	WARM,	  /* Short slices, one after another. */
	BURST,	  /* BURST_CALLS, once after each tick of the daemon, with cold caches. */
	SUSTAINED /* Slices that span whole ticks. */
};
#define BURST_CALLS (16 * SPREAD)

struct bench_case {
	const char *name;
	void (*run)(struct lane *lane, uint64_t calls);
	/* A running total of calls recorded. NULL if only a daemon can tell, or nobody. */
	uint64_t (*total)(void);
	uint64_t max_calls; /* In one thread's slice; 0 for no limit. */
	enum regime regime;
};

/* Durations from 1 us to 1 ms, in ns, even on a logarithmic scale and in no order. */
extern uint64_t values[VALUES];
extern uint64_t *far_words;
extern char tenants[SPREAD][16]; /* Values of a label. */

uint64_t lanes_total(void);

/* Each sets itself up and returns a list that ends with a NULL name, or NULL if it cannot run. */
const struct bench_case *baseline_cases(void);
const struct bench_case *statd_cases(void);
const struct bench_case *shared_cases(void);
const struct bench_case *statsd_cases(void);
const struct bench_case *mmv_cases(void);
const struct bench_case *prometheus_cases(void);
const struct bench_case *lttng_cases(void);

/* Defines a case's loop, whose body may use `lane` and `i`. */
#define LOOP(name, ...)                                        \
	static void name(struct lane *lane, uint64_t calls)    \
	{                                                      \
		(void)lane;                                    \
		for (uint64_t i = 0; i < calls; i++) {         \
			__VA_ARGS__;                           \
			__asm__ __volatile__("" ::: "memory"); \
		}                                              \
	}

/* The same, where `k` goes round the metrics with no division, and `r` counts the rounds.
 */
#define SPREAD_LOOP(name, ...)                                               \
	static void name(struct lane *lane, uint64_t calls)                  \
	{                                                                    \
		for (uint64_t left = calls, n; left > 0; left -= n) {        \
			uint64_t r __attribute__((unused)) = lane->rounds++; \
                                                                             \
			n = left < SPREAD ? left : SPREAD;                   \
			for (uint64_t k = 0; k < n; k++) {                   \
				__VA_ARGS__;                                 \
				__asm__ __volatile__("" ::: "memory");       \
			}                                                    \
		}                                                            \
	}

/* The same, with a store that misses the cache before each call. */
#define MISSING_LOOP(name, ...)                                                               \
	static void name(struct lane *lane, uint64_t calls)                                   \
	{                                                                                     \
		uint64_t x = lane->random, *words = far_words;                                \
                                                                                              \
		for (uint64_t i = 0; i < calls; i++) {                                        \
			x = x * 6364136223846793005u + 1442695040888963407u;                  \
			__atomic_store_n(&words[(x >> 32) % FAR_WORDS], x, __ATOMIC_RELAXED); \
			__VA_ARGS__;                                                          \
			__asm__ __volatile__("" ::: "memory");                                \
		}                                                                             \
		lane->random = x;                                                             \
	}

static inline void atomic_add(uint64_t *counter)
{
	__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

static inline void atomic_sample(struct moments *moments, uint64_t value)
{
	uint64_t max = __atomic_load_n(&moments->max, __ATOMIC_RELAXED);

	__atomic_fetch_add(&moments->count, 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&moments->sum, value, __ATOMIC_RELAXED);
	while (value > max && !__atomic_compare_exchange_n(&moments->max, &max, value, 1,
							   __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
}

#ifdef __cplusplus
}
#endif
