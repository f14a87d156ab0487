/* bench/calls/lttng_probes.c: LTTng's provider. As it loads, it looks for a session daemon, so it
 * is a library that the driver preloads only where there is a private one. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#include "bench/calls/lttng_events.h"
