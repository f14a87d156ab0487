/* The op `worst`: reads each selected series' worst samples from the history, and ranks them. */
#include "daemon/query/op_worst.h"

#include "daemon/model/app.h"
#include "daemon/model/worst.h"
#include "daemon/query/op_profile.h"
#include "daemon/query/range.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#define ROWS_MAX 10000
#define ROWS_AT_ONCE 8
#define SLACK_NS (250 * NS_PER_MS) /* The model's wall clock may be this far from the real one. */

struct ranked_sample {
	struct worst_sample sample; /* Its details are its own. */
	uint64_t wall;
	const struct history_series *series;
	struct row_owner owner;
	char user[USER_NAME_SIZE];
};

struct worst_cursor {
	struct worst_filter filter;
	bool explains;
	struct buffer ranked; /* Of struct ranked_sample: the best so far, then some in no order. */
	uint64_t least;	      /* No smaller sample can be among the rows. */
	bool is_damaged, is_incomplete;
	int64_t from, to; /* The seconds that have been read; `to` is 0 for none. */
	bool is_ranked;
	size_t next;
};

static int compare_samples(const void *first, const void *second)
{
	const struct ranked_sample *a = first, *b = second;
	int order = COMPARE(b->sample.value, a->sample.value);

	return order ? order : COMPARE(a->wall, b->wall);
}

static void keep_largest(struct worst_cursor *cursor, size_t limit)
{
	struct ranked_sample *samples = BUFFER_ITEMS(&cursor->ranked, struct ranked_sample);
	size_t n = BUFFER_COUNT(&cursor->ranked, struct ranked_sample);

	if (n > 0)
		qsort(samples, n, sizeof(*samples), compare_samples);
	for (; n > limit; n--) {
		cursor->least = samples[n - 1].sample.value;
		free((void *)samples[n - 1].sample.details);
	}
	cursor->ranked.size = n * sizeof(*samples);
}

static void rank(struct op_call *call, const struct range_piece *piece)
{
	struct worst_cursor *cursor = range_state(call->cursor);
	const struct history_point *point = piece->row->points;
	struct ranked_sample ranked = { .series = piece->row->first->series,
					.owner = piece->row->owner };
	struct worst_details details;

	cursor->is_damaged |= piece->row->is_damaged;
	cursor->is_incomplete |= range_missing(piece) != NULL;
	cursor->from = cursor->to ? MIN(cursor->from, point->from) : point->from;
	cursor->to = MAX(cursor->to, point->to);
	(void)stpcpy(ranked.user, piece->row->owner.user);
	for (size_t at = 0; worst_next(&range_sum(piece, 0)->step, &at, &ranked.sample) &&
			    ranked.sample.value >= cursor->least;) {
		void *copy;

		if (!worst_details_decode(ranked.sample.details, ranked.sample.size, &details)) {
			cursor->is_damaged = true;
			continue;
		}
		copy = buffer_reserve(&cursor->ranked, sizeof(ranked)) ? malloc(ranked.sample.size)
								       : NULL;
		if (!copy) {
			cursor->ranked.failed = true;
			return;
		}
		ranked.sample.details = memcpy(copy, ranked.sample.details, ranked.sample.size);
		ranked.wall = details.wall;
		buffer_add(&cursor->ranked, &ranked, sizeof(ranked));
	}
	if (BUFFER_COUNT(&cursor->ranked, struct ranked_sample) > 2 * cursor->filter.limit)
		keep_largest(cursor, cursor->filter.limit);
}

/* The tick after which a horizon of `get` begins for a series, so that the first row is its max. */
static uint64_t start_in(const struct model *model, const struct series *series,
			 enum horizon horizon)
{
	const struct app *app = series->app;
	uint64_t from = UINT64_MAX;

	for (enum horizon h = 0; h <= horizon; h++)
		for (const struct app *sibling = app_first_sibling(model, app);
		     sibling && apps_are_siblings(sibling, app); sibling = app_next(sibling))
			from = MIN(from,
				   timeline_start(&model->timeline, h, sibling->owner.birth.start,
						  &sibling->gaps));
	return MAX(from, series->reset);
}

static struct range_start start_after(const struct model *model, uint64_t tick, struct birth birth)
{
	bool is_cut = tick >= birth.seen;
	struct wall_range wall = wall_clock_range(&model->wall_clock, is_cut ? tick : birth.start,
						  model->timeline.now);
	int64_t second = (int64_t)((wall.earliest - MIN(wall.earliest, SLACK_NS)) / NS_PER_SECOND);

	/* What the wall clock read so long ago is not known. */
	if (!is_cut && birth.start < model->wall_clock.settings[0].after)
		second = 1;
	return (struct range_start){ second, is_cut ? tick : birth.seen - 1,
				     is_cut && (wall.went_back || (second + 1) % 60 <= 1) };
}

/* All zero if the series has expired from memory, which leaves the request's own bounds. */
static struct range_start start_of(const struct op_call *call, const struct history_series *stored)
{
	const struct request *request = call->request;
	const struct model *model = call->backend->model;
	enum horizon horizon =
		request->over ? (enum horizon)__builtin_ctz(request->over) : HORIZON_TOTAL;
	struct range_start earliest = { 0 };

	if (request->has_since || request->has_until)
		return earliest;
	for (const struct app *app = NULL; (app = range_next_app(model, stored, app));) {
		const struct series *series = range_live_series(app, stored);
		const struct cell *cell = series ? TAILQ_FIRST(&series->cells[TIER_APP]) : NULL;
		struct range_start start =
			cell ? start_after(model, start_in(model, series, horizon), cell->birth)
			     : earliest;

		if (earliest.second == 0 || start.tick < earliest.tick)
			earliest = start;
	}
	return earliest;
}

/* A read takes whole seconds, of which the first may hold samples from before the start. */
static bool is_wanted(const void *range, const struct worst_sample *sample)
{
	const struct request *request = range_request(range);
	struct worst_details details;

	return !worst_details_decode(sample->details, sample->size, &details) ||
	       ((!request->pid || details.pid == request->pid) &&
		(!request->type || strcmp(details.type, request->type) == 0) &&
		(!request->group || strcmp(details.group, request->group) == 0) &&
		details.tick > range_read_start(range).tick);
}

static struct worst_filter filter_for(const struct range_cursor *range)
{
	struct worst_filter filter = ((const struct worst_cursor *)range_state(range))->filter;
	const struct request *request = range_request(range);

	filter.wants = is_wanted;
	filter.context = range;
	filter.needs_finest = request->pid || request->type || request->group ||
			      range_read_start(range).needs_seconds;
	return filter;
}

static bool wants(const struct request *request, const struct history_series *series)
{
	return series->subject == HISTORY_WORST &&
	       (!request->kinds || request->kinds & KIND_BIT(series->kind)) &&
	       request_matches(request, series->name, series->labels, series->n_labels);
}

static size_t plan(struct range_cursor *range, struct series_slice app, size_t next)
{
	static const struct range_writer writer = { .yield = rank };
	const struct history_series *series = app.items[next];

	range_add(range,
		  &(struct range_member){ series, 0, series, (UINT64_C(1) << series->n_labels) - 1,
					  &writer, start_of(range_call(range), series) },
		  1);
	return next + 1;
}

static void yield_sample(struct op_call *call, const struct ranked_sample *ranked, bool explains)
{
	struct worst_row row = {
		.owner = ranked->owner,
		.value = ranked->sample.value,
		.has_tag = ranked->sample.has_tag,
		.tag = ranked->sample.tag,
		.is_explained = explains && ranked->series->kind == SHM_PHASE,
	};
	const struct model *model = call->backend->model;
	struct buffer parts = { 0 };

	row.owner.user = ranked->user;
	range_series_of(
		&(struct range_member){ ranked->series, 0, ranked->series, .labels = UINT64_MAX },
		&row.series);
	(void)worst_details_decode(ranked->sample.details, ranked->sample.size, &row.details);
	row.end_ns = worst_end_ns(model, &row.details);
	for (const struct app *app = NULL; row.is_explained && row.series.phase_kind != SHM_PAUSE &&
					   parts.size == 0 &&
					   (app = range_next_app(model, ranked->series, app));)
		worst_add_late_pauses(model, app, row.value, &row.details, &parts);
	if (row.is_explained)
		row.profile = profiles_find(call->backend->profiles, ranked->series->uid, &row);
	op_yield(call, &row);
	json_decref(row.profile);
	buffer_done(&parts);
}

static int worst_rows(struct op_call *call)
{
	struct worst_cursor *cursor = range_state(call->cursor);
	int r = cursor->is_ranked ? 0 : range_rows(call);

	if (r != 0 || cursor->ranked.failed)
		return r != 0 ? r : -ENOMEM;
	if (!cursor->is_ranked)
		keep_largest(cursor,
			     call->request->has_limit ? (size_t)call->request->limit : WORST_KEPT);
	cursor->is_ranked = true;
	for (int i = 0; i < ROWS_AT_ONCE; i++) {
		if (cursor->next == BUFFER_COUNT(&cursor->ranked, struct ranked_sample))
			return 0;
		yield_sample(call,
			     BUFFER_ITEMS(&cursor->ranked, struct ranked_sample) + cursor->next++,
			     cursor->explains);
	}
	return 1;
}

static void worst_tail(struct op_call *call, struct emit *out)
{
	const struct worst_cursor *cursor = range_state(call->cursor);

	if (request_is_range(call->request) && cursor->to > 0) {
		emit_int(out, "from", cursor->from);
		emit_int(out, "to", cursor->to);
	}
	if (cursor->is_damaged || cursor->is_incomplete)
		emit_string(out, "missing", cursor->is_damaged ? "damaged" : "incomplete");
}

static int read_tag(struct op_call *call, struct worst_filter *filter)
{
	const json_t *tag = json_object_get(call->request->json, "tag");
	const char *text = json_string_value(tag);
	bool is_valid = json_is_integer(tag) && json_integer_value(tag) >= 0;

	filter->has_tag = tag && !json_is_null(tag);
	filter->tag = (uint64_t)json_integer_value(tag);
	if (text && text[0] && !text[strspn(text, "0123456789")]) {
		errno = 0;
		filter->tag = strtoull(text, NULL, 10);
		is_valid = errno == 0;
	}
	if (filter->has_tag && !is_valid)
		return op_fail(
			call, -EINVAL,
			"tag: expected a whole number from 0 to 2^64 - 1, as a string from 2^63");
	return 0;
}

static void free_cursor(void *state)
{
	struct worst_cursor *cursor = state;

	keep_largest(cursor, 0);
	buffer_done(&cursor->ranked);
}

static int worst_open(struct op_call *call)
{
	static const struct range_planner planner = {
		.wants = wants,
		.plan = plan,
		.filter_for = filter_for,
		.state_size = sizeof(struct worst_cursor),
		.state_done = free_cursor,
	};
	const struct request *request = call->request;
	struct worst_cursor cursor = { .filter.limit = request->has_limit ? (size_t)request->limit
									  : WORST_KEPT };
	int r;

	if (request->limit > ROWS_MAX)
		return op_fail(call, -EINVAL, "limit: expected at most %d", ROWS_MAX);
	if (request->kinds & ~KINDS_SAMPLED)
		return op_fail(call, -EINVAL, "kind: expected sampler or phase");
	if (read_tag(call, &cursor.filter) < 0 ||
	    request_bool(request, "explain", &cursor.explains, call->why) < 0)
		return -EINVAL;
	r = range_open(call, &planner);
	if (r == 0)
		*(struct worst_cursor *)range_state(call->cursor) = cursor;
	return r;
}

const struct op op_worst = {
	.name = "worst",
	.keys = "match exclude app user pid type group kind over since until limit tag explain",
	.open = worst_open,
	.rows = worst_rows,
	.emit_row = worst_row_emit,
	.tail = worst_tail,
	.close = range_close,
};
