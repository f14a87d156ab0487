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

/* The totals of the last whole reply, and of the one being read. All zero is empty. */
struct intervals {
	void *earlier;
	int64_t earlier_ns;
	void *later;
	int64_t later_ns;
};

/* Before the rows of each reply, with the time that it came by the caller's clock. */
void intervals_start(struct intervals *intervals, int64_t now_ns);
/* Gives a row the horizon INTERVAL: what its "total" has gained since the last whole reply.
 * Percentiles, min and max come from "buckets", which are then removed. */
void intervals_add(struct intervals *intervals, json_t *row);
/* After the last row. Without it, the reply counts as never having come. */
void intervals_commit(struct intervals *intervals);
void intervals_done(struct intervals *intervals);
