/* daemon/serve/otlp/otlp.h: pushes all metrics to an OpenTelemetry collector, each otlp.interval.
 */
#pragma once

#include "daemon/query/op.h"

/* Adds its module to the core. Returns 0, or logs and returns a negative errno. */
int otlp_add(const struct backend *backend);
