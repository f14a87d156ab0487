/* ctl/top/view.h: what the user has chosen to see, the requests for it, and the last replies. */
#pragma once

#include "ctl/top/pane.h"
#include "ctl/top/samples.h"

#include <time.h>

#define VIEW_DEPTH_MAX 6
#define VIEW_FILTER_SIZE 128

enum {
	VIEW_THREADS,
	VIEW_PAUSES,
	VIEW_METRICS,
	VIEW_PANES
};

/* One step of the way down from app to thread. */
struct top_scope {
	json_t *selection; /* Keys of a request, and "tid", which we apply ourselves. */
	enum request_by by;
};

struct top_view {
	struct top_scope scopes[VIEW_DEPTH_MAX];
	size_t depth; /* The index of the present one. */
	enum horizon horizon;
	char filter[VIEW_FILTER_SIZE];

	struct pane panes[VIEW_PANES];
	size_t focus;
	struct top_samples samples; /* While open, it covers the panes. */
	json_t *status;
	time_t taken; /* When the figures came. */

	bool outdated; /* The requests have changed since they were last made. */
	bool typing, paused, zoomed, helping, finished;
};

/* `selection` is the request that the options make. */
void view_init(struct top_view *view, json_t *selection);
void view_done(struct top_view *view);

/* A new list of requests, and the list of their replies. */
json_t *view_requests(struct top_view *view);
void view_take(struct top_view *view, const json_t *replies);
/* Drops the figures, so that old ones are never shown as new. */
void view_clear(struct top_view *view);
/* After a change of the filter or of an order. */
void view_arrange(struct top_view *view);

/* `step` is 1 or -1. */
void view_step_horizon(struct top_view *view, int step);
void view_step_level(struct top_view *view, int step);
/* Into the chosen row, and out again. */
void view_descend(struct top_view *view);
void view_ascend(struct top_view *view);
/* Opens the worst samples of the chosen metric, if it has samples. */
void view_open_samples(struct top_view *view, int step);
