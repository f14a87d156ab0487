/* daemon/trace/pause_log.h: logs each pause or stall over the config's threshold. */
#pragma once

#include "daemon/trace/state.h"

void pause_log_batch(struct trace *trace, const struct trace_client *client,
		     const struct batch *batch);
