/* daemon/history/read.c: adds up the steps of a range, from the file and from memory. */
#include "daemon/history/bounds.h"
#include "daemon/history/state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* A bundle to be read, for the stretches whose resolution lies from `finest` to `coarsest`. */
struct source {
	int64_t bundle;
	enum resolution finest, coarsest;
};

/* Where the steps of some time are. */
struct plan {
	struct buffer stretches, sources;
};

struct reading {
	struct history *history;
	struct database *database;
	struct history_read *read;
	struct buffer minutes, key, list, values;
	struct bounds bounds;
	struct plan range, earlier;

	/* Of the series that is being read. */
	enum step_shape shape;
	const struct plan *plan;
	struct source source;
	struct step_sum *sums;
	size_t n_sums;
	size_t stretch, point; /* Of the last step, and likely of the next. */
};

/* The index of the item that holds `second`, or n. Each begins with its `from` and `to`. */
static size_t locate(const void *items, size_t size, size_t n, size_t guess, int64_t second)
{
	size_t low = 0, high = n;

	for (size_t at = guess < n ? guess : 0, tries = 0; low < high; tries++) {
		const int64_t *bounds = (const void *)((const char *)items + at * size);

		if (second >= bounds[1])
			low = at + 1;
		else if (second < bounds[0])
			high = at;
		else
			return at;
		at = tries == 0 ? low : (low + high) / 2;
	}
	return n;
}

static void add_to_point(struct reading *r, const struct step *step)
{
	r->point = r->n_sums == 1 ? 0
				  : locate(r->read->points, sizeof(*r->read->points), r->n_sums,
					   r->point, step->second);
	if (r->point < r->n_sums)
		step_add(&r->sums[r->point], r->shape, step, &r->read->worst);
}

static int compare_values(const void *a, const void *b)
{
	struct clock_span x = ((const struct step *)a)->value.clock;
	struct clock_span y = ((const struct step *)b)->value.clock;

	return x.from != y.from ? (x.from > y.from) - (x.from < y.from)
				: (x.to > y.to) - (x.to < y.to);
}

/* The steps of a value must be added in order, which bundles of several resolutions do not give. */
static void add_values(struct reading *r)
{
	struct step *steps = BUFFER_ITEMS(&r->values, struct step);
	size_t n = BUFFER_COUNT(&r->values, struct step);

	if (n > 0)
		qsort(steps, n, sizeof(*steps), compare_values);
	for (size_t i = 0; i < n; i++)
		add_to_point(r, &steps[i]);
	r->values.size = 0;
}

static void take_step(void *context, const struct step *step)
{
	struct reading *r = context;
	const struct stretch *stretches = BUFFER_ITEMS(&r->plan->stretches, struct stretch);
	size_t n = BUFFER_COUNT(&r->plan->stretches, struct stretch);

	r->stretch = locate(stretches, sizeof(*stretches), n, r->stretch, step->second);
	if (r->stretch == n || stretches[r->stretch].resolution < r->source.finest ||
	    stretches[r->stretch].resolution > r->source.coarsest)
		return;
	if (r->shape == STEP_VALUE)
		buffer_add(&r->values, step, sizeof(*step));
	else
		add_to_point(r, step);
}

/* Visits the steps of r->key that wait in memory, and widens *life to them. */
static void each_waiting(struct reading *r, step_visitor *visit, struct gap *life)
{
	for (size_t i = 0; i < BUFFER_COUNT(&r->minutes, struct pending *); i++) {
		const struct pending_series *series;

		r->list.size = 0;
		(void)pthread_mutex_lock(&r->history->lock);
		series = pending_find(BUFFER_ITEMS(&r->minutes, struct pending *)[i], r->key.data,
				      r->key.size);
		if (series && series->steps.bytes.size > 0) {
			buffer_add(&r->list, series->steps.bytes.data, series->steps.bytes.size);
			*life = (struct gap){ MIN(life->from, series->from),
					      MAX(life->to, series->to) };
		}
		(void)pthread_mutex_unlock(&r->history->lock);
		(void)step_list_each(r->list.data, r->list.size, r->shape, visit, r);
	}
}

/* Makes it the series that is being read. Returns its id in the file, or 0. */
static int64_t select_series(struct reading *r, const struct history_series *series)
{
	r->shape = series->shape;
	history_series_key(series, &r->key);
	return DATABASE_NUMBER(r->database, 0, "SELECT id FROM series WHERE key = ?", "b",
			       r->key.data, r->key.size);
}

static void add_up(struct reading *r, int64_t id, const struct plan *plan, struct step_sum *sums,
		   size_t n_sums)
{
	r->plan = plan;
	r->sums = sums;
	r->n_sums = n_sums;
	for (size_t i = 0; id > 0 && i < BUFFER_COUNT(&plan->sources, struct source); i++) {
		r->source = BUFFER_ITEMS(&plan->sources, struct source)[i];
		if (!bundle_read(r->database, r->source.bundle, id, r->shape, take_step, r))
			r->read->is_damaged = true;
	}
	r->source = (struct source){ 0, SECONDS, HOURS };
	each_waiting(r, take_step, &(struct gap){ 0 });
	add_values(r);
	for (size_t i = 0; i < n_sums; i++)
		if (sums[i].bytes.failed)
			database_fail(r->database, -ENOMEM, "out of memory");
	r->sums = NULL;
}

static void find_sources(struct reading *r, uid_t uid, struct plan *plan)
{
	const struct stretch *stretches = BUFFER_ITEMS(&plan->stretches, struct stretch);
	size_t n = BUFFER_COUNT(&plan->stretches, struct stretch);
	sqlite3_stmt *query;

	if (n == 0)
		return;
	query = database_query(
		r->database,
		"SELECT id, resolution, state = " BUNDLE_NEW ", since, until FROM bundles"
		" WHERE uid = ? AND until > ? AND since < ? AND state != " BUNDLE_UNFINISHED
		" AND resolution IN (0, 1, 2)",
		"iii", (int64_t)uid, stretches[0].from, stretches[n - 1].to);
	while (database_next(r->database, query)) {
		enum resolution own = (enum resolution)sqlite3_column_int(query, 1);
		struct source source = { sqlite3_column_int64(query, 0), own,
					 sqlite3_column_int(query, 2) ? HOURS : own };
		int64_t from = database_second(query, 3), to = database_second(query, 4);
		size_t i =
			locate(stretches, sizeof(*stretches), n, 0, MAX(from, stretches[0].from));

		while (i < n && stretches[i].from < to &&
		       (stretches[i].resolution < own || stretches[i].resolution > source.coarsest))
			i++;
		if (i < n && stretches[i].from < to)
			buffer_add(&plan->sources, &source, sizeof(source));
	}
}

static void note_gap(void *context, const struct step *step)
{
	struct gap gap = { step->second - (int64_t)step->app.before,
			   step->second + 1 + (int64_t)step->app.after };

	if (gap.to - gap.from > 1)
		buffer_add(&((struct reading *)context)->bounds.gaps, &gap, sizeof(gap));
}

/* Finds the bounds of the app that has been selected. Returns the time that it has steps in. */
static struct gap find_bounds(struct reading *r, uid_t uid, int64_t id)
{
	sqlite3_stmt *query = database_query(
		r->database, "SELECT since, until FROM series WHERE id = ?", "i", id);
	struct gap life = { HISTORY_SECOND_MAX, 0 };

	while (database_next(r->database, query))
		life = (struct gap){ database_second(query, 0), database_second(query, 1) };
	query = database_query(r->database, "SELECT since, until FROM gaps WHERE series = ?", "i",
			       id);
	while (database_next(r->database, query))
		buffer_add(&r->bounds.gaps,
			   &(struct gap){ database_second(query, 0), database_second(query, 1) },
			   sizeof(struct gap));
	each_waiting(r, note_gap, &life);
	bounds_sort(&r->bounds);
	for (enum resolution resolution = SECONDS; resolution < RESOLUTIONS; resolution++)
		r->bounds.kept_from[resolution] = database_kept_from(r->database, uid, resolution);
	if (r->bounds.kept_from[HOURS] > life.from)
		life.from = bounds_up(&r->bounds, r->bounds.kept_from[HOURS]);
	return life;
}

static int lay_out_points(struct reading *r, struct gap life)
{
	struct history_read *read = r->read;
	int64_t since = MAX(read->since, life.from), until = MIN(read->until, life.to);
	int64_t step = MIN(read->step, HISTORY_SECOND_MAX);
	/* Coarse steps hold only the worst of all tags, and only so many. */
	bool finest =
		read->worst.has_tag || read->worst.needs_finest || read->worst.limit > WORST_KEPT;
	struct buffer points = { 0 };

	if (since >= until)
		return 0;
	until = bounds_up(&r->bounds, until);
	for (int64_t from = bounds_down(&r->bounds, since), to; from < until; from = to) {
		struct history_point point = { .from = from };

		if (read->n_points++ == HISTORY_POINTS_MAX) {
			buffer_done(&points);
			read->n_points = 0;
			return -E2BIG;
		}
		to = step > 0 ? bounds_up(&r->bounds, round_up(from + 1, step)) : until;
		/* A gap that reaches past the point's end is a point of its own. */
		if (step > 0 && bounds_down(&r->bounds, round_up(from + 1, step)) > from)
			to = bounds_down(&r->bounds, round_up(from + 1, step));
		point.to = to = MIN(to, until);
		point.has_gap = bounds_have_gap(&r->bounds, from, to);
		buffer_add(&points, &point, sizeof(point));
		bounds_cover(&r->bounds, from, to, finest, &r->range.stretches);
	}
	read->points = BUFFER_ITEMS(&points, struct history_point);
	if (!points.failed)
		return 0;
	read->n_points = 0;
	return -ENOMEM;
}

/* A value holds until it changes, so each point needs the last that was set before it. */
static void hold_values(struct reading *r, uid_t uid, int64_t id, struct step_sum *sums)
{
	const struct history_read *read = r->read;
	struct step_sum earlier = { 0 };
	struct number value;

	if (r->earlier.stretches.size == 0) {
		bounds_cover(&r->bounds, 0, read->points[0].from, false, &r->earlier.stretches);
		find_sources(r, uid, &r->earlier);
	}
	add_up(r, id, &r->earlier, &earlier, 1);
	value = earlier.step.value.last;
	step_sum_done(&earlier);
	for (size_t i = 0; i < read->n_points; i++) {
		if (read->points[i].app.ns > 0)
			step_hold_value(&sums[i], value, read->points[i].app.clock);
		if (sums[i].any)
			value = sums[i].step.value.last;
	}
}

static int read_all(struct reading *r)
{
	struct history_read *read = r->read;
	struct history_series app = history_app_of(read->series[0]);
	int64_t id = select_series(r, &app);
	int error = lay_out_points(r, find_bounds(r, app.uid, id));
	size_t n = read->n_points, n_series = read->n_series;

	if (error < 0 || n == 0) {
		read->n_read = n_series;
		return error;
	}
	if (read->sums_max > 0)
		n_series = MIN(n_series, MAX(read->sums_max / n, 1));
	read->sums = calloc(n_series, n * sizeof(*read->sums));
	if (!read->sums)
		return -ENOMEM;
	read->n_read = n_series;
	find_sources(r, app.uid, &r->range);
	add_up(r, id, &r->range, read->sums, n);
	for (size_t i = 0; i < n; i++) {
		read->points[i].app = read->sums[i].step.app;
		read->points[i].app_flags = read->sums[i].step.flags;
		step_sum_clear(&read->sums[i]);
	}
	for (size_t i = 0; i < n_series && !read->job.cancelled; i++) {
		if (read->series[i]->shape == 0)
			continue;
		id = select_series(r, read->series[i]);
		add_up(r, id, &r->range, read->sums + i * n, n);
		if (r->shape == STEP_VALUE)
			hold_values(r, app.uid, id, read->sums + i * n);
	}
	return 0;
}

static int run(struct history *history, struct history_job *job)
{
	struct reading r = { .history = history,
			     .database = &history->database,
			     .read = CONTAINER_OF(job, struct history_read, job) };
	struct buffer *buffers[] = { &r.minutes,	&r.key,
				     &r.list,		&r.values,
				     &r.bounds.gaps,	&r.range.stretches,
				     &r.range.sources,	&r.earlier.stretches,
				     &r.earlier.sources };
	int error, file_error;

	history_read_done(r.read);
	r.read->is_damaged = history->is_file_missing;
	history_unwritten(history, &r.minutes);
	error = read_all(&r);
	for (size_t i = 0; i < sizeof(buffers) / sizeof(buffers[0]); i++) {
		error = buffers[i]->failed ? -ENOMEM : error;
		buffer_done(buffers[i]);
	}
	file_error = database_take_error(r.database);
	return file_error < 0 ? file_error : error;
}

void history_read(struct history *history, struct history_read *read)
{
	history_submit(history, &read->job, run);
}

void history_read_done(struct history_read *read)
{
	for (size_t i = 0; read->sums && i < read->n_read * read->n_points; i++)
		step_sum_done(&read->sums[i]);
	free(read->sums);
	free(read->points);
	read->sums = NULL;
	read->points = NULL;
	read->n_points = read->n_read = 0;
}
