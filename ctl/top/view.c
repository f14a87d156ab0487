/* ctl/top/view.c: turns the user's choices into requests, and hands the replies to the panes. */
#include "ctl/top/view.h"

#include "ctl/cli/selection.h"
#include "ctl/client/row.h"

#include <stdlib.h>
#include <string.h>

#define FEW_ROWS 200

/* The replies that follow those of the panes. */
enum {
	REPLY_HISTORY = VIEW_PANES,
	REPLY_STATUS,
	REPLY_SAMPLES /* Only while those are awaited. */
};

static struct top_scope *scope_of(struct top_view *view)
{
	return &view->scopes[view->depth];
}

static bool is_kept(enum horizon horizon, enum request_by by)
{
	return by == REQUEST_BY_APP || HORIZONS_BELOW_APP & 1u << horizon;
}

void view_clear(struct top_view *view)
{
	for (size_t i = 0; i < VIEW_PANES; i++)
		pane_clear(&view->panes[i]);
	json_decref(view->status);
	view->status = NULL;
}

/* Threads are shown as threads unless types or groups are asked for. If a level does not keep the
 * horizon, its pane has the longest sliding one that it does. */
static void aim_panes(struct top_view *view)
{
	const json_t *selection = scope_of(view)->selection;
	enum request_by by = scope_of(view)->by;

	for (size_t i = 0; i < VIEW_PANES; i++) {
		struct pane *pane = &view->panes[i];

		pane_clear(pane);
		pane->by = i == VIEW_THREADS && by > REQUEST_BY_GROUP ? REQUEST_BY_THREAD : by;
		/* A process's MMU is not that of some of its threads. */
		if (i == VIEW_PAUSES && by > REQUEST_BY_GROUP && json_object_get(selection, "type"))
			pane->by = REQUEST_BY_TYPE;
		else if (i == VIEW_PAUSES && by > REQUEST_BY_GROUP &&
			 json_object_get(selection, "group"))
			pane->by = REQUEST_BY_GROUP;
		pane->horizon = is_kept(view->horizon, pane->by) ? view->horizon : HORIZON_10S;
	}
	view->outdated = true;
}

void view_init(struct top_view *view, json_t *selection)
{
	*view = (struct top_view){
		.scopes = { { json_incref(selection), REQUEST_BY_APP } },
		.horizon = horizon_find(selection_horizon(selection, "10s")),
		.panes = { { .kind = &pane_threads },
			   { .kind = &pane_pauses },
			   { .kind = &pane_metrics } },
		.focus = VIEW_METRICS,
	};
	for (enum request_by by = REQUEST_BY_THREAD; by <= REQUEST_BY_APP; by++)
		if (strcmp(request_by_name(by), row_text(selection, "by")) == 0)
			view->scopes[0].by = by;
	for (struct pane *pane = view->panes; pane < view->panes + VIEW_PANES; pane++) {
		pane->notes = json_object();
		pane->kind->add_columns(pane->columns);
	}
	json_object_set_new(selection, "limit", json_integer(PANE_ROWS_MAX));
	aim_panes(view);
}

void view_done(struct top_view *view)
{
	samples_close(&view->samples);
	view_clear(view);
	for (size_t i = 0; i < VIEW_PANES; i++) {
		json_decref(view->panes[i].notes);
		free(view->panes[i].chosen);
	}
	for (size_t i = 0; i <= view->depth; i++)
		json_decref(view->scopes[i].selection);
}

static json_t *pane_request(const struct pane *pane, json_t *selection, const char *op,
			    enum horizon horizon)
{
	json_t *request = json_pack("{ssssss}", "op", op, "by", request_by_name(pane->by), "over",
				    horizon_name(horizon));
	const char *key;
	json_t *value;

	json_object_foreach(selection, key, value) {
		char word[32];

		snprintf(word, sizeof(word), " %s ", key);
		if (strstr(pane->kind->keys, word))
			json_object_set(request, key, value);
	}
	return request;
}

/* The history of 10,000 rows would take longer than the interval, so if there are more rows than
 * a tall screen has lines, it is asked only for those on the screen. Others get theirs when the
 * figures are next renewed. Under "without", a row's labels do not say what it was summed from. */
static json_t *history_request(const struct pane *pane, json_t *selection)
{
	enum horizon steps = pane->horizon;
	json_t *request, *shown = json_array();

	if (steps == HORIZON_TOTAL)
		steps = is_kept(HORIZON_1M, pane->by) ? HORIZON_1M : HORIZON_10S;
	request = pane_request(pane, selection, "history", steps);
	for (size_t i = pane->first;
	     i < pane->n_lines && i < pane->first + pane->page && i < pane->first + FEW_ROWS; i++) {
		char *series = row_series(pane->lines[i].row);

		json_array_append_new(shown, json_string(series));
		free(series);
	}
	if (json_array_size(shown) == 0)
		json_object_set_new(request, "limit", json_integer(FEW_ROWS));
	else if (json_array_size(json_object_get(pane->reply, "rows")) > FEW_ROWS &&
		 !json_object_get(selection, "without"))
		json_object_set(request, "match", shown);
	json_decref(shown);
	return request;
}

json_t *view_requests(struct top_view *view)
{
	json_t *selection = scope_of(view)->selection, *requests = json_array();

	for (const struct pane *pane = view->panes; pane < view->panes + VIEW_PANES; pane++)
		json_array_append_new(requests,
				      pane_request(pane, selection, pane->kind->op, pane->horizon));
	json_array_append_new(requests, history_request(&view->panes[VIEW_METRICS], selection));
	json_array_append_new(requests, json_pack("{ss}", "op", "status"));
	json_array_append(requests, view->samples.request);
	json_object_set_new(json_array_get(requests, 0), "fresh", json_true());
	view->outdated = false;
	return requests;
}

void view_arrange(struct top_view *view)
{
	const json_t *selection = scope_of(view)->selection;
	json_int_t tid = json_integer_value(json_object_get(selection, "tid"));
	size_t n_apps = json_array_size(json_object_get(view->status, "apps"));

	for (struct pane *pane = view->panes; pane < view->panes + VIEW_PANES; pane++) {
		pane->status = view->status;
		pane->names_apps = n_apps > 1 && !json_object_get(selection, "app");
		pane_arrange(pane, view->filter, pane->by == REQUEST_BY_THREAD ? tid : 0);
	}
}

void view_take(struct top_view *view, const json_t *replies)
{
	view_clear(view);
	for (size_t i = 0; i < VIEW_PANES; i++)
		view->panes[i].reply = json_incref(json_array_get(replies, i));
	metrics_take_history(&view->panes[VIEW_METRICS], json_array_get(replies, REPLY_HISTORY));
	view->status = json_incref(json_array_get(replies, REPLY_STATUS));
	view->taken = time(NULL);
	if (view->samples.request && json_array_size(replies) > REPLY_SAMPLES)
		samples_take(&view->samples, json_array_get(replies, REPLY_SAMPLES));
	view->outdated = view->samples.request != NULL;
	view_arrange(view);
}

void view_step_horizon(struct top_view *view, int step)
{
	do
		view->horizon = (enum horizon)(((int)view->horizon + step + HORIZONS) % HORIZONS);
	while (!is_kept(view->horizon, scope_of(view)->by));
	aim_panes(view);
}

void view_step_level(struct top_view *view, int step)
{
	const int levels = REQUEST_BY_APP - REQUEST_BY_THREAD + 1;
	int level = (int)scope_of(view)->by - REQUEST_BY_THREAD;

	scope_of(view)->by =
		(enum request_by)(REQUEST_BY_THREAD + (level - step + levels) % levels);
	aim_panes(view);
}

static void copy_key(json_t *selection, const json_t *row, const char *key)
{
	json_t *value = json_object_get(row, key);

	if (json_integer_value(value) > 0 || json_string_length(value) > 0)
		json_object_set(selection, key, value);
}

static void rewind_panes(struct top_view *view)
{
	aim_panes(view);
	for (size_t i = 0; i < VIEW_PANES; i++)
		view->panes[i].cursor = 0;
}

void view_descend(struct top_view *view)
{
	const struct pane *pane = &view->panes[view->focus];
	struct top_scope below;
	const json_t *row;

	if (pane->n_lines == 0 || view->depth + 1 == VIEW_DEPTH_MAX)
		return;
	row = pane->lines[pane->cursor].row;
	below.selection = json_copy(scope_of(view)->selection);
	below.by = pane->by == REQUEST_BY_APP ? REQUEST_BY_PROCESS : REQUEST_BY_THREAD;
	copy_key(below.selection, row, "app");
	copy_key(below.selection, row, "user");
	copy_key(below.selection, row, "pid");
	copy_key(below.selection, row,
		 pane->by == REQUEST_BY_THREAD ? "tid" : request_by_name(pane->by));
	if (below.by == scope_of(view)->by &&
	    json_equal(below.selection, scope_of(view)->selection)) {
		json_decref(below.selection);
		return;
	}
	view->scopes[++view->depth] = below;
	rewind_panes(view);
}

void view_ascend(struct top_view *view)
{
	if (view->depth == 0)
		return;
	json_decref(view->scopes[view->depth--].selection);
	rewind_panes(view);
}

void view_open_samples(struct top_view *view, int step)
{
	const struct pane *pane = &view->panes[VIEW_METRICS];
	const json_t *row = pane->n_lines ? pane->lines[pane->cursor].row : NULL;
	json_t *request;
	char *pattern;

	(void)step;
	if (!(KIND_BIT(row_series_kind(row)) & KINDS_SAMPLED))
		return;
	pattern = row_series(row);
	request = json_pack("{s:s, s:s, s:s, s:b, s:o}", "op", "worst", "match", pattern, "over",
			    horizon_name(pane->horizon), "explain", true, "exclude",
			    json_sprintf("%s.*", row_text(row, "name")));
	copy_key(request, row, "app");
	copy_key(request, row, "user");
	copy_key(request, row, "pid");
	samples_open(&view->samples, request);
	view->outdated = true;
	view->paused = false;
	free(pattern);
}
