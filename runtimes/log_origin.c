/* runtimes/log_origin.c: finds when, by CLOCK_MONOTONIC, the time of one process's log was 0. */
#include "runtimes/log_origin.h"

#include "base/units.h"

#include <stdlib.h>

/* A file's time of change is that of the kernel's last tick, and stamps are rounded. */
#define EARLY_MAX (50 * NS_PER_MS)
/* A line that arrives so soon after its stamp shows which clock that was read from. */
#define PROMPT NS_PER_SECOND
/* A smaller change is only rounding, and following it would move pauses against each other. */
#define STEP_MIN (100 * NS_PER_MS)

static int64_t told_origin(const struct log_origin *origin, const struct log_stamp *stamp,
			   const struct log_origin_hints *hints)
{
	if (stamp->clock == LOG_CLOCK_NANOS && hints->is_monotonic)
		return -hints->clock_offset;
	if (stamp->clock == LOG_CLOCK_WALL || stamp->epoch)
		return stamp->epoch - hints->wall_offset;
	if (hints->start_ns != LOG_ORIGIN_UNKNOWN && hints->start_ns <= origin->bound + EARLY_MAX)
		return hints->start_ns;
	if (stamp->clock == LOG_CLOCK_NANOS && origin->bound + hints->clock_offset < PROMPT)
		return -hints->clock_offset;
	return LOG_ORIGIN_UNKNOWN;
}

void log_origin_learn(struct log_origin *origin, const struct log_event *event, int64_t arrival_ns,
		      const struct log_origin_hints *hints)
{
	int64_t bound =
		arrival_ns - (event->end > event->stamp.time ? event->end : event->stamp.time);
	bool was_known = origin->is_known;
	int64_t told;

	if (!origin->has_bound || bound < origin->bound)
		origin->bound = bound;
	origin->has_bound = true;
	told = told_origin(origin, &event->stamp, hints);
	/* Else the line is from the future, as those of another host may be. */
	origin->is_known = told != LOG_ORIGIN_UNKNOWN && told <= bound + EARLY_MAX;
	if (!origin->is_known)
		origin->ns = origin->bound;
	else if (!was_known || llabs(told - origin->ns) > STEP_MIN)
		origin->ns = told;
}
