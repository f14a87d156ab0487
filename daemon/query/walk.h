/* daemon/query/walk.h: what `get`, `history` and `states` share: which rows, over which spans. */
#pragma once

#include "daemon/query/part_list.h"

#define WALK_KEYS OP_SELECT_KEYS " by over no_zeros final lifetime limit"

struct row_walk {
	struct selection selection;
	struct part_list parts;
	uint32_t horizons;
	int64_t rows_left;
	struct pin pins[2]; /* The start and the end of `for`. */
	size_t n_pins;

	/* As walk_refresh() has found them: shortest first. */
	size_t n_spans;
	struct span spans[HORIZONS];
	const char *names[HORIZONS];
	bool wants_buckets[HORIZONS];
	uint64_t spans_app;
	uint64_t spans_time;
};

/* Takes an all-zero walk. Returns 0, or as op_fail() with nothing to free. */
int walk_open(struct row_walk *walk, struct op_call *call, enum tier by);
int walk_finish(struct row_walk *walk); /* The end of `for`. */
void walk_done(struct row_walk *walk);

/* Brings the spans up to date for the current app. */
void walk_refresh(struct row_walk *walk);

/* When a row's owner ended, or UINT64_MAX. */
uint64_t walk_end_of(const struct row_walk *walk, const struct row_part *part);
/* The part of a span that something lived through. Empty if `to` is not after `from`. */
struct span span_lived(struct span span, struct birth birth, uint64_t end);
/* What a reset at that time has left of a span, if the request heeds resets. */
struct span walk_since(const struct row_walk *walk, uint64_t reset, struct span span);
/* Why a series' figures may lack writes in the row that has this part, or NULL. */
const char *walk_missing(const struct row_walk *walk, const struct series *series,
			 const struct row_part *part, struct span lived);

/* Whether `enable` and `disable` let it be written in that process, or with 0 in all. */
bool series_is_enabled(const struct op_call *call, const struct series *series, pid_t pid);
