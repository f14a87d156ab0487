/* Searches and reads the history for an op, and adds up the members of each row. */
#include "daemon/query/range.h"

#include "base/search.h"
#include "daemon/model/app.h"
#include "daemon/model/process.h"
#include "daemon/model/series.h"
#include "daemon/query/select.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define MEMBERS_A_READ 2048
#define SUMS_A_READ 65536
#define SUMS_A_ROW_MAX 2000000
#define POINT_COST 8

struct range_cursor {
	struct op_call *call; /* NULL once it is closed. */
	struct history *history;
	const struct range_planner *planner;
	/* The history's thread may read these after the call has gone. */
	struct request request;
	struct caller caller;
	struct history_job *job; /* Under way. */
	int error;

	struct history_search search;
	struct history_search sides; /* Of the ratios that were found. */
	struct buffer side_names;    /* Sorted, each of SHM_NAME_MAX + 1 bytes. */
	bool has_sides;

	size_t app_start, app_end, next_series; /* Among those found. */
	char user[USER_NAME_SIZE];
	struct buffer members; /* Of whole rows of the current app. */
	struct buffer wanted;  /* Their series, for the read. */
	struct history_read read;
	int64_t since;
	struct range_start start; /* That of its members. */
	size_t read_start;	  /* The member whose sums come first. */

	size_t row_start, row_end; /* Members. Equal between rows. */
	size_t next_member, next_point;
	size_t next_role; /* While it is being yielded. */
	struct range_row row;
	const struct history_series *most_labelled; /* Of the last name that this was asked of. */
	int64_t rows_left;
	struct get_row scratch;
	struct spread histogram;
	max_align_t state[]; /* The planner's. */
};

static void end_row(struct range_cursor *range)
{
	struct range_row *row = &range->row;

	for (size_t i = 0; row->sums && i < row->n_roles * row->n_points; i++)
		step_sum_done(&row->sums[i]);
	free(row->sums);
	free(row->points);
	free(row->of_role);
	row->sums = NULL;
	row->points = NULL;
	row->of_role = NULL;
	range->row_start = range->row_end = range->next_member;
	range->next_point = range->next_role = 0;
}

static void range_free(struct range_cursor *range)
{
	if (range->planner->state_done)
		range->planner->state_done(range->state);
	end_row(range);
	history_read_done(&range->read);
	history_search_done(&range->search);
	history_search_done(&range->sides);
	buffer_done(&range->side_names);
	buffer_done(&range->members);
	buffer_done(&range->wanted);
	request_done(&range->request);
	free(range);
}

void range_close(struct op_call *call)
{
	struct range_cursor *range = call->cursor;

	range->call = NULL;
	if (range->job)
		range->job->cancelled = true;
	else
		range_free(range);
}

static void job_ended(struct range_cursor *range)
{
	range->error = range->job->error;
	range->job = NULL;
	if (range->call)
		op_wake(range->call);
	else
		range_free(range);
}

static void on_searched(struct history_job *job)
{
	job_ended(CONTAINER_OF(job, struct history_search, job)->context);
}

static void on_read(struct history_job *job)
{
	job_ended(CONTAINER_OF(job, struct range_cursor, read.job));
}

static bool is_visible(const struct range_cursor *range, const struct history_series *series)
{
	return caller_sees_unit(&range->caller, series->uid, series->systemd_unit) &&
	       request_admits_uid(&range->request, series->uid);
}

static bool wants(void *context, const struct history_series *series)
{
	const struct range_cursor *range = context;

	return is_visible(range, series) && range->planner->wants(&range->request, series);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static bool wants_side(void *context, const struct history_series *series)
{
	const struct range_cursor *range = context;

	return series->subject == HISTORY_METRIC && series->kind != SHM_RATIO &&
	       field_main(series->kind) && is_visible(range, series) &&
	       bsearch(series->name, range->side_names.data,
		       range->side_names.size / (SHM_NAME_MAX + 1), SHM_NAME_MAX + 1,
		       compare_names);
}

static void start_search(struct range_cursor *range, struct history_search *search,
			 bool (*filter)(void *, const struct history_series *))
{
	search->job.done = on_searched;
	/* A horizon may begin a step earlier than its name says. */
	search->since = range->request.over && range->planner->filter_for ? 0 : range->since;
	search->until = range->read.until;
	search->app = range->request.app;
	search->wants = filter;
	search->context = range;
	range->job = &search->job;
	history_search(range->history, search);
}

static void add_side_names(struct buffer *names, const char *side)
{
	char name[SHM_NAME_MAX + 1] = "";

	while (ratio_next_name(&side, name))
		buffer_add(names, name, sizeof(name));
}

/* A ratio has no steps of its own, and the request need not select its sides. */
static int search_sides(struct range_cursor *range)
{
	struct buffer *names = &range->side_names;

	range->has_sides = true;
	for (size_t i = 0; i < range->search.n_found; i++) {
		add_side_names(names, range->search.found[i]->numerator);
		add_side_names(names, range->search.found[i]->denominator);
	}
	if (names->failed || names->size == 0)
		return names->failed ? -ENOMEM : 0;
	qsort(names->data, names->size / (SHM_NAME_MAX + 1), SHM_NAME_MAX + 1, compare_names);
	start_search(range, &range->sides, wants_side);
	return 0;
}

static int compare_apps(const struct history_series *a, const struct history_series *b)
{
	int order = strcmp(a->app, b->app);

	order = order ? order : COMPARE(a->uid, b->uid);
	return order ? order : strcmp(a->systemd_unit, b->systemd_unit);
}

static bool is_passed(const struct history_series *series, const struct history_series *app,
		      const char *name, bool past)
{
	int order = compare_apps(series, app);

	if (order == 0 && name)
		order = strcmp(series->name, name);
	return order < 0 || (order == 0 && past);
}

/* The first that comes after the app's series of that name; with NULL, after all the app's. If it
 * is not `past` them, the first of them. */
static size_t seek(const struct history_search *search, const struct history_series *app,
		   const char *name, bool past)
{
	size_t low = 0;

	SEARCH_PAST(low, search->n_found, i, is_passed(search->found[i], app, name, past));
	return low;
}

static struct series_slice slice_of(const struct history_search *search, size_t from, size_t to)
{
	const struct history_series *const *found = (const void *)search->found;

	return (struct series_slice){ from < to ? found + from : NULL, to - from };
}

struct series_slice range_side(const struct range_cursor *range, const struct history_series *ratio,
			       const char *name)
{
	return slice_of(&range->sides, seek(&range->sides, ratio, name, false),
			seek(&range->sides, ratio, name, true));
}

const struct request *range_request(const struct range_cursor *range)
{
	return &range->request;
}

const struct op_call *range_call(const struct range_cursor *range)
{
	return range->call;
}

void *range_state(const struct range_cursor *range)
{
	return (void *)range->state;
}

struct range_start range_read_start(const struct range_cursor *range)
{
	return range->start;
}

void range_add(struct range_cursor *range, const struct range_member *members, size_t n)
{
	if (!members) {
		range->members.failed = true;
		return;
	}
	buffer_add(&range->members, members, n * sizeof(*members));
	for (size_t i = 0; i < n; i++)
		buffer_add(&range->wanted, &members[i].series, sizeof(void *));
}

static size_t count_members(const struct range_cursor *range)
{
	return BUFFER_COUNT(&range->members, struct range_member);
}

static void next_app(struct range_cursor *range)
{
	const struct history_series *first = range->search.found[range->app_end];

	range->app_start = range->next_series = range->app_end;
	range->app_end = seek(&range->search, first, NULL, true);
	if (!range->user[0] || first->uid != range->row.owner.uid)
		user_name_of(first->uid, range->user);
	range->row.owner = (struct row_owner){
		.app = first->app,
		.user = range->user,
		.uid = first->uid,
		.systemd_unit = first->systemd_unit[0] ? first->systemd_unit : NULL,
	};
	if (!request_admits_user(&range->request, first->uid, range->user))
		range->next_series = range->app_end;
}

static int plan(struct range_cursor *range, int *budget)
{
	range->members.size = range->wanted.size = range->next_member = range->read_start = 0;
	end_row(range);
	history_read_done(&range->read);
	if (range->next_series == range->app_end)
		next_app(range);
	while (range->next_series < range->app_end && count_members(range) < MEMBERS_A_READ &&
	       (*budget)-- > 0)
		range->next_series =
			range->app_start +
			range->planner->plan(
				range, slice_of(&range->search, range->app_start, range->app_end),
				range->next_series - range->app_start);
	return range->members.failed || range->wanted.failed ? -ENOMEM : 0;
}

/* It takes as many members as have one start. */
static void start_read(struct range_cursor *range)
{
	const struct range_member *members = BUFFER_ITEMS(&range->members, struct range_member);
	size_t end = range->next_member + 1;

	range->start = members[range->next_member].start;
	while (end < count_members(range) && end - range->next_member < MEMBERS_A_READ &&
	       members[end].start.second == range->start.second &&
	       members[end].start.tick == range->start.tick)
		end++;
	history_read_done(&range->read);
	range->read.since = range->start.second ? range->start.second : range->since;
	if (range->planner->filter_for)
		range->read.worst = range->planner->filter_for(range);
	range->read_start = range->next_member;
	range->read.series =
		BUFFER_ITEMS(&range->wanted, const struct history_series *) + range->next_member;
	range->read.n_series = end - range->next_member;
	range->job = &range->read.job;
	history_read(range->history, &range->read);
}

static int begin_row(struct range_cursor *range)
{
	const struct range_member *members = BUFFER_ITEMS(&range->members, struct range_member);
	struct range_row *row = &range->row;

	row->first = &members[range->row_start];
	row->n_roles = 2; /* A ratio has both sides, even if one has no series. */
	do {
		if (members[range->row_end].role >= row->n_roles)
			row->n_roles = members[range->row_end].role + 1;
	} while (++range->row_end < count_members(range) && !members[range->row_end].writer);
	if (range->row_end == range->row_start + 1 && row->first->head->kind != SHM_RATIO)
		row->n_roles = row->first->role + 1;
	row->n_members = range->row_end - range->row_start;
	row->n_points = range->read.n_points;
	row->is_damaged = false;
	if (row->n_roles * row->n_points > SUMS_A_ROW_MAX)
		return -E2BIG;
	row->of_role = calloc(row->n_roles, sizeof(void *));
	row->sums = calloc(row->n_roles * row->n_points + 1, sizeof(*row->sums));
	row->points = calloc(row->n_points + 1, sizeof(*row->points));
	if (!row->of_role || !row->sums || !row->points)
		return -ENOMEM;
	if (row->n_points > 0)
		memcpy(row->points, range->read.points, row->n_points * sizeof(*row->points));
	return 0;
}

/* Between two reads for one row, seconds may have been dropped in favour of their minutes. */
static bool has_same_points(const struct range_row *row, const struct history_read *read)
{
	for (size_t i = 0; i < row->n_points && row->n_points == read->n_points; i++)
		if (row->points[i].from != read->points[i].from ||
		    row->points[i].to != read->points[i].to)
			return false;
	return row->n_points == read->n_points;
}

static int add_member(struct range_cursor *range, int *budget)
{
	const struct range_member *member =
		BUFFER_ITEMS(&range->members, struct range_member) + range->next_member;
	size_t place = range->next_member - range->read_start;
	struct range_row *row = &range->row;

	if (place == 0 && range->next_point == 0 && !has_same_points(row, &range->read)) {
		range->next_member = range->row_start;
		end_row(range);
		start_read(range);
		return 0;
	}
	row->of_role[member->role] = member->series;
	row->is_damaged |= range->read.is_damaged;
	for (; *budget > 0 && range->next_point < row->n_points; range->next_point++, --*budget) {
		const struct step_sum *more =
			&range->read.sums[place * row->n_points + range->next_point];
		struct step_sum *sum = &row->sums[member->role * row->n_points + range->next_point];

		if (more->any && row->first->writer->add)
			row->first->writer->add(sum, member, more);
		else if (more->any)
			step_add(sum, member->series->shape, &more->step,
				 &(struct worst_filter){ .limit = range->read.worst.limit });
		if (sum->bytes.failed)
			return -ENOMEM;
	}
	if (range->next_point == row->n_points) {
		range->next_point = 0;
		range->next_member++;
	}
	return 0;
}

const struct app *range_next_app(const struct model *model, const struct history_series *stored,
				 const struct app *app)
{
	for (app = app ? app_next(app) : app_seek(model, stored->app);
	     app && strcmp(app->owner.name, stored->app) == 0; app = app_next(app))
		if (app->user->uid == stored->uid &&
		    (!stored->systemd_unit[0] ||
		     (app->systemd_unit && strcmp(app->systemd_unit, stored->systemd_unit) == 0)))
			return app;
	return NULL;
}

const struct series *range_live_series(const struct app *app, const struct history_series *stored)
{
	return series_find(app, &(struct series_key){
					stored->labels, stored->n_labels, stored->kind,
					stored->phase_kind, stored->automatic, stored->unit,
					stored->numerator, stored->denominator, "", stored->name });
}

static bool is_alive(const struct range_row *row)
{
	const struct model *model = row->call->backend->model;

	for (const struct app *app = NULL;
	     (app = range_next_app(model, row->first->series, app));) {
		const struct owner *live =
			row->owner.by == REQUEST_BY_TYPE
				? thread_group_find(model, &app->owner, TIER_TYPE, row->owner.type)
				: &app->owner;

		if (live && owner_is_alive(live))
			return true;
	}
	return false;
}

/* The most labels that any series of this one's app and name has. */
static size_t most_labels(struct range_cursor *range, const struct history_series *series)
{
	const struct history_series *known = range->most_labelled;

	if (known && compare_apps(known, series) == 0 && strcmp(known->name, series->name) == 0)
		return known->n_labels;
	range->most_labelled = series;
	for (size_t i = seek(&range->search, series, series->name, false),
		    end = seek(&range->search, series, series->name, true);
	     i < end; i++)
		if (range->search.found[i]->n_labels > range->most_labelled->n_labels)
			range->most_labelled = range->search.found[i];
	return range->most_labelled->n_labels;
}

/* A handle that only leads to others, by statd_with(), may have been stored before that was known.
 * Once it has left memory, it is told by having fewer labels than others of its name. */
static bool may_be_base(struct range_cursor *range, const struct history_series *stored)
{
	const struct app *app = range_next_app(range->call->backend->model, stored, NULL);
	const struct series *live = app ? range_live_series(app, stored) : NULL;

	if (live)
		return live->forgotten && !series_is_written(live);
	return stored->kind != SHM_STATE && stored->n_labels < most_labels(range, stored);
}

/* Whether the app lived in the range or the row has something, and the request does not leave the
 * row out. */
static bool is_shown(struct range_cursor *range, size_t role)
{
	const struct range_row *row = &range->row;
	const struct range_writer *writer = row->first->writer;
	bool no_zeros = range->request.no_zeros ||
			(row->n_members == 1 && may_be_base(range, row->first->series));

	if (row->first->head->automatic && !(row->of_role[0] && row->of_role[1]))
		return false;
	if (writer->row_for_each_role &&
	    (!row->of_role[role] ||
	     !request_matches(&range->request, row->of_role[role]->name, NULL, 0)))
		return false;
	for (size_t point = 0; point < row->n_points; point++) {
		const struct app_step *app = &row->points[point].app;

		if ((!no_zeros && app->ns + app->started + app->exited + app->crashed > 0) ||
		    !range_is_zero(&(struct range_piece){ row, role, point }))
			return true;
	}
	return false;
}

static void yield_points(struct range_cursor *range, int *budget)
{
	struct range_row *row = &range->row;
	const struct range_member *first = row->first;

	if (range->next_point == 0 &&
	    (range->rows_left == 0 || !is_shown(range, range->next_role))) {
		range->next_point = row->n_points;
	} else if (range->next_point == 0) {
		range->rows_left--;
		row->owner.by = first->head->kind == SHM_STATE && first->labels ? REQUEST_BY_TYPE
										: REQUEST_BY_APP;
		row->owner.type = row->owner.by == REQUEST_BY_TYPE && first->series->n_labels > 0
					  ? first->series->labels->value
					  : NULL;
		row->owner.alive = is_alive(row);
	}
	for (; *budget > 0 && range->next_point < row->n_points; *budget -= POINT_COST) {
		struct range_piece piece = { row, range->next_role, range->next_point++ };

		if (first->writer->yield)
			first->writer->yield(range->call, &piece);
		else
			op_yield(range->call, &piece);
	}
	if (range->next_point < row->n_points)
		return;
	range->next_point = 0;
	if (!first->writer->row_for_each_role || ++range->next_role == row->n_roles)
		end_row(range);
}

/* Returns 0, 1 at the end, or a negative errno. */
static int advance(struct range_cursor *range, int *budget)
{
	bool is_in_row = range->row_start < range->row_end;

	if (!range->has_sides)
		return search_sides(range);
	if (is_in_row && range->next_member == range->row_end) {
		yield_points(range, budget);
		return 0;
	}
	if (range->rows_left == 0)
		return 1;
	if (range->next_member == count_members(range))
		return range->next_series == range->search.n_found ? 1 : plan(range, budget);
	if (range->next_member >= range->read_start + range->read.n_read) {
		start_read(range);
		return 0;
	}
	return is_in_row ? add_member(range, budget) : begin_row(range);
}

int range_rows(struct op_call *call)
{
	struct range_cursor *range = call->cursor;
	int r = range->error;

	for (int budget = SELECTION_BUDGET; budget > 0 && r == 0 && !range->job; budget--)
		r = advance(range, &budget);
	if (r == -E2BIG)
		return op_fail(
			call, r,
			"step: too many points for one row; give a longer step or a shorter range");
	return r < 0 ? r : r > 0 ? 0 : range->job ? OP_WAITS : 1;
}

static int check_keys(struct op_call *call)
{
	static const char *const live_only[] = { "pid", "group", "final", "lifetime", "pauses" };
	const struct request *request = call->request;

	for (size_t i = 0; i < sizeof(live_only) / sizeof(*live_only); i++)
		if (call->op != &op_worst && request_has(request, live_only[i]))
			return op_fail(call, -EINVAL,
				       "%s: does not go with since, until or step; the past is "
				       "kept by app",
				       live_only[i]);
	if (request->over &&
	    (request->has_since || request->has_until || __builtin_popcount(request->over) > 1))
		return op_fail(call, -EINVAL, "over: give either one horizon, or since and until");
	if (request->buckets && request->buckets != UINT32_MAX)
		return op_fail(call, -EINVAL, "buckets: for a range, expected true or false");
	if (call->op != &op_states_range && call->op != &op_worst &&
	    (request->type || (request->by != REQUEST_BY_DEFAULT && request->by != REQUEST_BY_APP)))
		return op_fail(call, -EINVAL,
			       "%s: does not go with since, until or step; the past is kept by app",
			       request->type ? "type" : "by");
	return call->backend->model->history ? 0 : op_fail(call, -ENOENT, "no history is kept");
}

/* Later than now if the clock has been set back. */
static int64_t end_of_past(const struct model *model)
{
	uint64_t latest = wall_clock_range(&model->wall_clock, 0, model->timeline.now).latest;

	return (int64_t)((latest > model->wall ? latest : model->wall) / NS_PER_SECOND) + 1;
}

int range_open(struct op_call *call, const struct range_planner *planner)
{
	const struct request *request = call->request;
	struct model *model = call->backend->model;
	double now = (double)model->wall / (double)NS_PER_SECOND, since = request->since;
	struct range_cursor *range;
	int r = check_keys(call);

	if (r < 0)
		return r;
	range = calloc(1, sizeof(*range) + planner->state_size);
	r = range ? request_from_json(request->json, &range->request, call->why) : -ENOMEM;
	if (!range || r < 0) {
		free(range);
		return r;
	}
	if (request->over && request->over != 1u << HORIZON_TOTAL)
		since = fmax(0,
			     now - (double)horizon_ns((enum horizon)__builtin_ctz(request->over)) /
					     1e9);
	range->call = call;
	range->history = model->history;
	range->planner = planner;
	range->caller = call->caller;
	range->rows_left = request->has_limit && !planner->filter_for ? request->limit : INT64_MAX;
	range->row = (struct range_row){ call, .scratch = &range->scratch,
					 .histogram = &range->histogram };
	range->read.job.done = on_read;
	range->since = (int64_t)floor(since);
	/* The end is fixed now, so that all rows have the same one. */
	range->read.until = request->has_until ? (int64_t)ceil(request->until) : end_of_past(model);
	range->read.step = request->step ? request->step : call->op == &op_history_range;
	range->read.sums_max = SUMS_A_READ;
	call->cursor = range;
	model_feed_now(model);
	start_search(range, &range->search, wants);
	return 0;
}
