/*
 * A thread that does nothing but add, sample and read the clock. Prints the tail of the times
 * between its readings: whatever delays the workload is there.
 */
#include "bench/common.h"

#include <inttypes.h>
#include <statclient.h>

#define GAP_MAX 1000000 /* In ns. A longer one is counted here, and shows in the maximum. */

static uint32_t gaps[GAP_MAX + 1];

/* The gap that one in `rarity` exceeds. */
static uint64_t tail(uint64_t count, uint64_t rarity)
{
	uint64_t gap = GAP_MAX;

	for (uint64_t above = gaps[gap]; gap > 0 && above <= count / rarity;)
		above += gaps[--gap];
	return gap;
}

int main(int argc, char **argv)
{
	uint64_t span = count_argument(argc, argv, 1, 60000, "MILLISECONDS") * NS_PER_MS;
	statd_counter counter = statd_counter_new("spin.turns", NULL, NULL, NULL);
	statd_sampler sampler = statd_sampler_new("spin.gap", "ns", NULL, NULL);
	uint64_t count = 0, max = 0, last, end;

	for (size_t i = 0; i <= GAP_MAX; i++)
		((volatile uint32_t *)gaps)[i] = 0; /* So that its page faults come now. */
	statd_prepare(counter);
	statd_prepare(sampler);
	last = statd_now();
	for (end = last + span; last < end; count++) {
		uint64_t now = statd_now(), gap = now > last ? now - last : 0;

		statd_add(counter, 1);
		statd_sample(sampler, gap);
		gaps[gap < GAP_MAX ? gap : GAP_MAX]++;
		max = gap > max ? gap : max;
		last = now;
	}
	printf("{\"count\":%" PRIu64 ",\"p50\":%" PRIu64 ",\"p99.9\":%" PRIu64
	       ",\"p99.999\":%" PRIu64 ",\"max\":%" PRIu64 "}\n",
	       count, tail(count, 2), tail(count, 1000), tail(count, 100000), max);
	return 0;
}
