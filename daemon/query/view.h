/* daemon/query/view.h: what `get`, `history` and `states` share: which rows, over which spans. */
#pragma once

#include "daemon/query/group.h"

#define VIEW_KEYS OP_SELECT_KEYS " by over no_zeros final lifetime limit"

struct view {
	struct selection selection;
	struct rows rows;
	uint32_t horizons;
	bool ignores_reset;
	int64_t rows_left;
	struct pin pins[2]; /* The start and the end of `for`. */
	size_t n_pins;

	/* As view_refresh() has found them: shortest first. */
	size_t n_spans;
	struct span spans[HORIZONS];
	const char *names[HORIZONS];
	uint64_t spans_app;
	uint64_t spans_time;
};

/* Takes an all-zero view. Returns 0, or as op_fail() with nothing to free. */
int view_open(struct view *view, struct op_call *call, enum tier by);
int view_finish(struct view *view); /* The end of `for`. */
void view_done(struct view *view);

/* Brings the spans up to date for the current app. */
void view_refresh(struct view *view);

/* When a row's owner ended, or UINT64_MAX. */
uint64_t view_end_of(const struct view *view, const struct part *part);
/* The part of a span that something lived through. Empty if `to` is not after `from`. */
struct span span_lived(struct span span, struct birth birth, uint64_t end);
double span_seconds(struct span span);

/* Whether `enable` and `disable` let it be written in that process, or with 0 in all. */
bool series_is_enabled(const struct op_call *call, const struct series *series, pid_t pid);

void emit_wide(struct emit *out, const char *key, struct wide value);
void emit_number(struct emit *out, const char *key, struct number number);
/* Writes "name", "kind", "unit", "help", the "labels" whose bit is set, and what the kind adds. */
void emit_series(struct emit *out, const struct series *series, const struct series *labelled,
		 uint32_t labels);
