/* daemon/serve/prometheus/formats.h: the two formats that Prometheus scrapes. */
#pragma once

#include "daemon/query/metrics.h"

extern const struct metric_format prometheus_text, prometheus_protobuf;
