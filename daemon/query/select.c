/* Finds the apps, series and owners that a request selects. */
#include "daemon/query/select.h"

#include "base/pattern.h"
#include "daemon/model/app.h"
#include "daemon/model/process.h"
#include "daemon/model/series.h"
#include "proto/field.h"

#include <stdio.h>

/* A leap costs as much as looking at several series, and may gain nothing. */
#define MISSES_PER_LEAP 8

static enum tier source_for(const struct request *request, enum tier by)
{
	bool types = request->type || by == TIER_TYPE, groups = request->group || by == TIER_GROUP;

	if (by == TIER_THREAD || (types && groups))
		return TIER_THREAD;
	if (types || groups)
		return types ? TIER_TYPE : TIER_GROUP;
	return request->pid ? TIER_PROCESS : by;
}

void selection_init(struct selection *selection, struct model *model, const struct request *request,
		    struct caller caller, enum tier by)
{
	if (request->by == REQUEST_BY_SERVICE)
		by = TIER_APP;
	else if (request->by != REQUEST_BY_DEFAULT)
		by = (enum tier)(request->by - REQUEST_BY_THREAD);
	*selection = (struct selection){
		.model = model,
		.request = request,
		.caller = caller,
		.by = by,
		.source = source_for(request, by),
		.app_is_done = true,
	};
}

static bool is_same(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "") == 0;
}

static struct app *sibling_of(const struct selection *selection, const struct app *app)
{
	const struct app *first = selection->app;
	struct app *next = app_next(app);

	if (!next || next->user != first->user || strcmp(next->owner.name, first->owner.name) != 0)
		return NULL;
	/* Under a dynamic UID, another unit is another user. */
	if (uid_is_dynamic(first->user->uid) && !is_same(first->systemd_unit, next->systemd_unit))
		return NULL;
	if (selection->request->by == REQUEST_BY_SERVICE)
		return is_same(first->service, next->service) ? next : NULL;
	return selection->request->for_export ? NULL : next;
}

struct app *selection_sibling(const struct selection *selection, const struct app *app)
{
	return selection->has_siblings ? sibling_of(selection, app) : NULL;
}

const struct series *selection_earlier_twin(const struct selection *selection,
					    const struct series *series)
{
	const struct series *nearest = NULL;

	for (const struct app *app = selection->app; app && app != series->app;
	     app = selection_sibling(selection, app)) {
		const struct series *twin = series_find(app, &series->key);

		if (twin && (!twin->forgotten || selection->passes_forgotten))
			nearest = twin;
	}
	return nearest;
}

static void stand_on_series(struct selection *selection, struct series *series)
{
	if (series)
		series->readers++;
	if (selection->series)
		selection->series->readers--;
	selection->series = series;
}

static void stand_on_app(struct selection *selection, struct app *app)
{
	struct app *left = selection->app;

	stand_on_series(selection, NULL);
	selection->app = app;
	selection->app_is_done = !app;
	selection->has_siblings = app && sibling_of(selection, app);
	if (app)
		app->readers++;
	if (left) {
		left->readers--;
		app_tidy(selection->model, left);
	}
}

void selection_done(struct selection *selection)
{
	stand_on_app(selection, NULL);
}

struct app *selection_next_app(struct selection *selection)
{
	const struct request *request = selection->request;
	struct app *app = selection->app;

	while (app && sibling_of(selection, app))
		app = app_next(app);
	if (app)
		app = app_next(app);
	if (!selection->started)
		app = app_seek(selection->model, request->app ? request->app : "");
	selection->started = true;
	for (; app; app = app_next(app)) {
		if (request->app && strcmp(request->app, app->owner.name) != 0) {
			app = NULL;
			break;
		}
		if (caller_sees_unit(&selection->caller, app->user->uid, app->systemd_unit) &&
		    request_admits_uid(request, app->user->uid) &&
		    request_admits_user(request, app->user->uid, app->user_name))
			break;
	}
	stand_on_app(selection, app);
	return app;
}

/* Less than, equal to or greater than 0, as the names that a pattern may match come before this
 * one, around it or after it. `length` is that of the pattern's prefix. */
static int compare_pattern(const struct app *app, const char *pattern, size_t length,
			   const char *name)
{
	bool is_subtree = length > 0 && (!pattern[length] || pattern[length] == '{') &&
			  pattern[length - 1] != '.';
	int order = strncmp(pattern, name, length);

	if (is_subtree && (order == 0 ? (unsigned char)name[length] > '.'
				      : order > 0 && !series_may_have(app, pattern, length)))
		return -1;
	return order;
}

/* `series` if some pattern may match its name, else the next that may; with NULL, the first. */
static struct series *leap(const struct selection *selection, const struct app *app,
			   struct series *series)
{
	const struct request_list *match = &selection->request->match;
	char least[SHM_NAME_MAX + 2] = "";
	bool may_match = match->n == 0;

	for (size_t i = 0; i < match->n && !may_match; i++) {
		const char *pattern = match->items[i];
		size_t length = pattern_prefix_length(pattern);
		int order = compare_pattern(app, pattern, length, series ? series->key.name : "");

		may_match = order == 0;
		if (order > 0 && length <= SHM_NAME_MAX &&
		    (!least[0] || strncmp(pattern, least, length) <= 0))
			(void)snprintf(least, sizeof(least), "%.*s", (int)length, pattern);
	}
	if (may_match)
		return series ? series : series_seek(app, "");
	return least[0] ? series_seek(app, least) : NULL;
}

/* Series are in the order of their labels, so name{key="value"} need not look at them all. */
static struct series *leap_labels(const struct selection *selection, struct series *series)
{
	const struct request_list *match = &selection->request->match;
	char key[SHM_NAME_MAX + 1], value[SHM_VALUE_MAX + 1];
	struct series *later = series;

	for (size_t i = 0;
	     match->n == 1 && later == series && pattern_equality(match->items[0], i, key, value);
	     i++)
		if (value[0])
			later = series_seek_label(series, (struct shm_label){ key, value });
	return later;
}

static bool is_wanted(const struct selection *selection, const struct series *series)
{
	const struct series_key *key = &series->key;

	if (selection->request->kinds && !(selection->request->kinds & KIND_BIT(key->kind)))
		return false;
	if (series->forgotten && !selection->passes_forgotten &&
	    !(selection_sums_for_export(selection) &&
	      field_applies(&field_table[FIELD_SUM], key->kind)))
		return false;
	return (key->kind == SHM_RATIO && selection->passes_ratios) ||
	       request_matches(selection->request, key->name, key->labels, key->n_labels);
}

static struct series *step_in_app(struct selection *selection)
{
	struct series *next = selection->series ? series_next(selection->series) : NULL;

	if (next || !selection->series)
		next = leap(selection, selection->app, next);
	if (next && ++selection->misses % MISSES_PER_LEAP == 0)
		next = leap_labels(selection, next);
	return next;
}

static bool has_name(const struct series *series, const char *name)
{
	return series && strcmp(series->key.name, name) == 0;
}

/* The rest of this name's series in each sibling, and then the first of the next name. */
static struct series *step_in_siblings(const struct selection *selection, int *budget)
{
	const struct series *at = selection->series;
	struct series *next = at ? series_next(at) : NULL, *least = NULL;
	char later[SHM_NAME_MAX + 2] = "";

	for (const struct app *app = at ? at->app : NULL; app;) {
		if (has_name(next, at->key.name))
			return next;
		app = selection_sibling(selection, app);
		next = app ? series_seek(app, at->key.name) : NULL;
	}
	if (at)
		(void)snprintf(later, sizeof(later), "%s\1", at->key.name);
	for (struct app *app = selection->app; app; app = selection_sibling(selection, app)) {
		next = series_seek(app, later);
		next = next ? leap(selection, app, next) : NULL;
		if (next && (!least || strcmp(next->key.name, least->key.name) < 0))
			least = next;
		*budget -= SELECTION_PART_COST;
	}
	return least;
}

struct series *selection_next_series(struct selection *selection, int *budget)
{
	const struct request *request = selection->request;

	while (!selection->app_is_done && *budget > 0) {
		struct series *near = selection->has_siblings ? step_in_siblings(selection, budget)
							      : step_in_app(selection);

		*budget -= 1 + (int)(request->match.n + request->exclude.n) / 2;
		stand_on_series(selection, near);
		selection->app_is_done = !near;
		if (near && is_wanted(selection, near)) {
			selection->misses = 0;
			return near;
		}
	}
	return NULL;
}

struct series *selection_next(struct selection *selection, int *budget)
{
	struct series *series = NULL;

	while (!series && *budget > 0 && (!selection->app_is_done || selection_next_app(selection)))
		series = selection_next_series(selection, budget);
	return series;
}

static bool is_in_thread_group(const struct selection *selection, const struct owner *owner,
			       enum tier tier, const char *name)
{
	const struct owner *group = owner->in[tier];

	if (!name)
		return true;
	if (group)
		return group->name && strcmp(group->name, name) == 0;
	return thread_group_find(selection->model,
				 owner->in[process_of(owner) ? TIER_PROCESS : TIER_APP], tier,
				 name);
}

bool selection_admits(const struct selection *selection, const struct owner *owner)
{
	const struct request *request = selection->request;
	const struct process *process = process_of(owner);

	if (request->pid && (!process || process->pid != request->pid))
		return false;
	return is_in_thread_group(selection, owner, TIER_TYPE, request->type) &&
	       is_in_thread_group(selection, owner, TIER_GROUP, request->group);
}

/* An app, or one of its types or groups, in a sibling. NULL if that has none. */
static const struct owner *counterpart(const struct selection *selection, const struct owner *owner,
				       const struct app *app)
{
	return owner->tier == TIER_APP
		       ? &app->owner
		       : thread_group_find(selection->model, &app->owner, owner->tier, owner->name);
}

const struct owner *selection_row_of(const struct selection *selection, const struct owner *owner)
{
	const struct owner *row = owner->in[selection->by];

	if (!selection_admits(selection, owner))
		return NULL;
	/* A gauge is a process's, whatever is asked for. */
	if (owner->tier == TIER_PROCESS && !row)
		return owner;
	if (row && row->app_group && !selection->request->pid)
		row = row->app_group;
	if (!row || process_of(row) || !selection->has_siblings)
		return row;
	for (struct app *app = selection->app; app; app = selection_sibling(selection, app))
		if (counterpart(selection, row, app))
			return counterpart(selection, row, app);
	return row;
}

struct row_owner selection_owner(const struct selection *selection, const struct owner *row)
{
	struct row_owner owner = row_owner_of(row);

	/* A gauge has no row below its process's, so that stands in, with the members of its peers.
	 */
	owner.by = (enum request_by)(REQUEST_BY_THREAD + selection->by);
	if (selection->request->for_export)
		owner.service = selection->app->service;
	if (selection->request->for_export && selection->request->by != REQUEST_BY_SERVICE) {
		owner.labels = selection->app->labels;
		owner.n_labels = selection->app->n_labels;
	}
	if (process_of(row) || !selection->has_siblings)
		return owner;
	for (struct app *app = selection->app; app; app = selection_sibling(selection, app)) {
		const struct owner *other = counterpart(selection, row, app);

		owner.alive |= other && owner_is_alive(other);
		if (!is_same(app->systemd_unit, selection->app->systemd_unit))
			owner.systemd_unit = NULL;
	}
	return owner;
}

struct position position_of(const struct owner *owner)
{
	const struct process *process = process_of(owner);

	return (struct position){
		.pid = process ? process->pid : 0,
		.tid = owner->tier == TIER_THREAD ? ((const struct thread *)owner)->tid : 0,
		.process = process ? process->owner.id : 0,
		.id = owner->id,
	};
}

int position_compare(struct position a, struct position b)
{
	int order = COMPARE(a.pid, b.pid);

	order = order ? order : COMPARE(a.process, b.process);
	order = order ? order : COMPARE(a.tid, b.tid);
	return order ? order : COMPARE(a.id, b.id);
}
