/* libclient/clock.c: anchors a thread's clock to the kernel's, and measures the counter's speed. */
#include "libclient/clock.h"

#include "base/sys.h"
#include "libclient/thread.h"

#include <time.h>

#define SPAN_NS 500000u
#define MEASURE_NS 2000000u /* The least time over which the scale is measured. */
#define AGREEMENT 2048u	    /* Two measurements in a row must agree to one part in this. */
#define ANCHOR_TICKS 1000u  /* A slower reading of the kernel's clock was interrupted. */
#define OVERSHOOT_NS 2000u  /* More than an anchor can run ahead within its span. */

static enum shm_clock own_verdict;
static shm_u64 last_scale;   /* As last measured, by any thread. */
static shm_u64 agreed_scale; /* The same, or 0 if it disagreed with the one before. */

void clock_start(void)
{
	if (CLOCK_HAS_COUNTER && shm_load(&own_verdict) == SHM_CLOCK_UNKNOWN)
		shm_store(&own_verdict,
			  sys_clock_is_counter() > 0 ? SHM_CLOCK_TRUSTED : SHM_CLOCK_DISTRUSTED);
}

/* The daemon keeps asking the kernel, which a write has no leave to do. */
static bool counter_is_trusted(void)
{
	const struct client_process *process = process_current();
	uint32_t verdict = process ? shm_load(&process->header->clock) : SHM_CLOCK_UNKNOWN;

	if (verdict == SHM_CLOCK_UNKNOWN)
		verdict = shm_load(&own_verdict);
	return CLOCK_HAS_COUNTER && verdict == SHM_CLOCK_TRUSTED;
}

/* Returns the scale to use, or 0. A measurement that disagrees with the last stops its use. */
static uint64_t measure_scale(struct clock *clock, uint64_t ticks, uint64_t ns)
{
	uint64_t elapsed = ns - clock->mark_ns, scale, last = shm_load(&last_scale);

	if (elapsed < MEASURE_NS)
		return shm_load(&agreed_scale);
	if (clock->mark_ns && elapsed <= UINT32_MAX && ticks != clock->mark_ticks) {
		scale = (elapsed << 32) / (ticks - clock->mark_ticks);
		shm_store(&last_scale, scale);
		shm_store(&agreed_scale,
			  (scale > last ? scale - last : last - scale) <= scale / AGREEMENT ? scale
											    : 0);
	}
	clock->mark_ticks = ticks;
	clock->mark_ns = ns;
	return shm_load(&agreed_scale);
}

static uint64_t anchor(struct clock *clock)
{
	uint64_t before = clock_ticks(), ns = sys_clock(CLOCK_MONOTONIC), ticks = clock_ticks();
	uint64_t scale;

	/* The last anchor ran a little fast: wait for the kernel's clock, and never step back. */
	if (ns < clock->floor && clock->floor - ns < OVERSHOOT_NS)
		return clock->floor;
	if (ticks - before > ANCHOR_TICKS)
		return ns;
	scale = measure_scale(clock, ticks, ns);
	if (scale) {
		clock->ticks = ticks;
		clock->ns = ns;
		clock->scale = scale;
		clock->floor = ns + SPAN_NS;
		shm_in_order();
		clock->span = ((uint64_t)SPAN_NS << 32) / scale;
	}
	return ns;
}

uint64_t clock_anchor(struct clock *clock)
{
	uint64_t ns;

	clock->span = 0;
	if (clock->anchoring || !counter_is_trusted())
		return sys_clock(CLOCK_MONOTONIC);
	clock->anchoring = true;
	shm_in_order();
	clock->span = 0;
	ns = anchor(clock);
	shm_in_order();
	clock->anchoring = false;
	return ns;
}

uint64_t statd_now(void)
{
	struct writer *writer = thread_writer();

	return writer->origin ? clock_now(&writer->clock) : sys_clock(CLOCK_MONOTONIC);
}
