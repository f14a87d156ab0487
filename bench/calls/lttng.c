/* bench/calls/lttng.c: LTTng-UST tracepoints with the same three fields as ours. */
#define LTTNG_UST_TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#include "bench/calls/lttng_events.h"

#include "bench/calls/case.h"

LOOP(emit, lttng_ust_tracepoint(bench, on, (int64_t)i, i, 0.5))
LOOP(off_emit, lttng_ust_tracepoint(bench, off, (int64_t)i, i, 0.5))

const struct bench_case *lttng_cases(void)
{
	static const struct bench_case cases[] = {
		{ "event.lttng", emit, NULL, RECORDS_PER_SLICE, WARM },
		{ "off_event.lttng", off_emit, NULL, 0, WARM },
		{ NULL },
	};

	return lttng_ust_tracepoint_enabled(bench, on) ? cases : NULL;
}
