/* ctl/render/chart.h: the points of a row of `history` as a picture, at most `columns` wide. */
#pragma once

#include "ctl/render/format.h"

#include <stdio.h>

/* Each returns false, and prints nothing, if no point has what it needs. */

/* The member `key` of each point, level for as long as its step. A hole stays blank. */
bool chart_print_plot(FILE *out, const json_t *points, const char *key, enum figure figure,
		      const char *unit, size_t columns);
/* The points' "buckets": the more samples had a value at a time, the darker. */
bool chart_print_heat_map(FILE *out, const json_t *points, const char *unit, size_t columns);
