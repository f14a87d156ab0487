/* bench/calls/lttng_events.h: the tracepoints. LTTng includes this file again and again. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "bench/calls/lttng_events.h"

#if !defined(BENCH_LTTNG_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_EVENTS_H

#include <lttng/tracepoint.h>
#include <stdint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT_CLASS(bench, three,
	LTTNG_UST_TP_ARGS(int64_t, index, uint64_t, size, double, ratio),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(int64_t, index, index)
		lttng_ust_field_integer(uint64_t, size, size)
		lttng_ust_field_float(double, ratio, ratio)))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(bench, three, bench, on,
	LTTNG_UST_TP_ARGS(int64_t, index, uint64_t, size, double, ratio))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(bench, three, bench, off,
	LTTNG_UST_TP_ARGS(int64_t, index, uint64_t, size, double, ratio))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
