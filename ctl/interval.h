/*
 * ctl/interval.h: the figures between two replies of `get`.
 *
 * They are differences of totals, so each write is in exactly one interval, however late a request
 * comes.
 */
#pragma once

#include <jansson.h>

#define INTERVAL "interval"

/*
 * Gives each row the horizon INTERVAL: what its "total" has gained since `earlier`, which is the
 * result of the last call, or NULL. `seconds` lie between the two, by the caller's clock.
 * Percentiles, min and max come from "buckets", which are then removed. Returns a new object for
 * the next call.
 */
json_t *interval_add(json_t *rows, const json_t *earlier, double seconds);
