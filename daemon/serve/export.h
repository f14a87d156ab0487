/* daemon/serve/export.h: writes all metrics in one of the output formats, a piece at a time. */
#pragma once

#include "daemon/query/metrics.h"

/* The first is the default. Ends with NULL. */
extern const struct metric_format *const export_formats[];

struct export_piece {
	const char *data; /* A NUL follows it. */
	size_t size;
};

/* Yields a struct export_piece after another, in the request's `format`. */
extern const struct op op_prometheus;
