/*
 * ctl/render/interval.h: the figures between two replies of `get`.
 *
 * They are differences of totals, so each write is in exactly one interval, however late a request
 * comes.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#define INTERVAL "interval"

/* The totals of the last reply. Set since_ns, and the rest to zero. */
struct intervals {
	int64_t since_ns;
	double seconds;
	void *earlier, *later;
};

/* Before the rows of each reply, with the time that it came by the caller's clock. */
void intervals_start(struct intervals *intervals, int64_t now_ns);
/* Gives a row the horizon INTERVAL: what its "total" has gained since the last reply. Percentiles,
 * min and max come from "buckets", which are then removed. */
void intervals_add(struct intervals *intervals, json_t *row);
void intervals_done(struct intervals *intervals);
