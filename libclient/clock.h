/*
 * libclient/clock.h: CLOCK_MONOTONIC at the cost of reading the CPU's counter.
 *
 * Each thread scales the counter from an anchor that it takes from the kernel, and trusts it for
 * half a millisecond. So a counter that jumps, restarts or differs between cores is noticed at the
 * next reading, and no error outlives the anchor.
 */
#pragma once

#include "libclient/client.h"

struct clock {
	uint64_t ticks; /* The anchor. */
	uint64_t ns;
	uint64_t span;	     /* In ticks. 0 while there is no anchor to use. */
	uint64_t scale;	     /* ns per tick, times 2^32. */
	uint64_t floor;	     /* No reading so far was later. */
	uint64_t mark_ticks; /* An earlier anchor, to measure the scale from. */
	uint64_t mark_ns;
	bool anchoring;
};

/* Finds out, once, whether the kernel itself trusts the counter. Until this or a daemon has, it is
 * not used. */
void clock_start(void);
uint64_t clock_anchor(struct clock *clock);

#if defined(__x86_64__)
#define CLOCK_HAS_COUNTER true
#define clock_ticks() __builtin_ia32_rdtsc()
#elif defined(__aarch64__)
#define CLOCK_HAS_COUNTER true
HOT_INLINE uint64_t clock_ticks(void)
{
	uint64_t ticks;

	__asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}
#else
#define CLOCK_HAS_COUNTER false
#define clock_ticks() UINT64_C(0)
#endif

/* False if it needs a new anchor. */
HOT_INLINE bool clock_try(const volatile struct clock *clock, uint64_t *ret)
{
	uint64_t anchor = clock->ticks, span = clock->span, elapsed;

	if (unlikely(!span))
		return false;
	elapsed = clock_ticks() - anchor;
	*ret = clock->ns + (elapsed * clock->scale >> 32);
	/* A signal handler may have moved the anchor meanwhile. */
	return likely(elapsed < span) && likely(clock->ticks == anchor);
}

HOT_INLINE uint64_t clock_now(struct clock *clock)
{
	uint64_t ns;

	return clock_try(clock, &ns) ? ns : clock_anchor(clock);
}
