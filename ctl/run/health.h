/* ctl/run/health.h: what went wrong in a daemon, for `status` and the report of a run. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* "3 segment_full, 1 thread_limit" from an object of counts, or NULL if all are 0. To be freed. */
char *health_drops(const json_t *dropped);
/* A line for each of the reply's warnings and problems. */
void health_print_troubles(FILE *out, const json_t *reply);
