/* Ends each second of the history, and gives it the lives of apps. */
#include "daemon/model/feed.h"

#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/series.h"
#include "daemon/model/value.h"

#define ANNOUNCE_EVERY_S 3000u
/* The tick that ends a second falls a little after it. */
#define SECOND_SLACK_NS (250 * NS_PER_MS)

struct history_series feed_describe_app(const struct app *app, enum history_subject subject,
					enum step_shape shape)
{
	return (struct history_series){
		.uid = app->user->uid,
		.app = app->owner.name,
		.systemd_unit = uid_is_dynamic(app->user->uid) ? app->systemd_unit : NULL,
		.subject = subject,
		.shape = shape,
	};
}

static void describe_copy(void *series, struct history_series *ret)
{
	*ret = *(const struct history_series *)series;
}

void feed_add(struct model *model, const struct history_series *series, const struct step *step)
{
	history_add(model->history, NULL, describe_copy, (void *)series, step);
}

static struct feed_span span_until(struct model *model, uint64_t to)
{
	const struct feed_state *state = &model->feed;

	return (struct feed_span){
		model, { state->until, to }, (int64_t)(state->origin.wall / NS_PER_S), state->origin
	};
}

void feed_drop(struct model *model, struct app *app, const char *cause, uint64_t count)
{
	struct history_series series = feed_describe_app(app, HISTORY_DROPS, STEP_COUNT);

	series.name = cause;
	if (model->history && count > 0)
		feed_add(model, &series,
			 &(struct step){ .second = span_until(model, 0).second,
					 .count.sum = wide_of_unsigned(count) });
}

void feed_note(struct model *model, struct series *series)
{
	/* States are fed each second in any case, since open stays grow. */
	if (series->feed.is_noted || !model->history || series->key.kind == SHM_STATE)
		return;
	series->feed.is_noted = true;
	LIST_INSERT_HEAD(&model->feed.noted, series, feed.of_noted);
}

static void unnote(struct series *series)
{
	if (series->feed.is_noted)
		LIST_REMOVE(series, feed.of_noted);
	series->feed.is_noted = false;
}

void feed_series_made(struct model *model, struct series *series)
{
	TAILQ_INSERT_TAIL(&model->feed.all, series, feed.of_all);
	feed_note(model, series);
}

void feed_series_last(struct model *model, struct series *series)
{
	struct feed_span feed = span_until(model, model->timeline.now + 1);

	if (model->history && series->key.kind == SHM_STATE)
		feed_state(&feed, series, TIER_TYPE);
	else if (model->history)
		feed_series(&feed, series);
}

void feed_series_freed(struct model *model, struct series *series)
{
	unnote(series);
	TAILQ_REMOVE(&model->feed.all, series, feed.of_all);
}

static void announce_if_due(const struct feed_span *feed, struct series *series)
{
	if ((uint64_t)(feed->second - series->feed.announced) < ANNOUNCE_EVERY_S)
		return;
	series->feed.announced = feed->second;
	if (series->holders > 0 || series->key.automatic || series->feed.is_noted)
		feed_announce(feed->model, series);
}

/* A part of all series each second, so that each has its turn well within the hour. */
static void announce_some(const struct feed_span *feed)
{
	struct feed_state *state = &feed->model->feed;
	struct series *series;

	for (size_t n = feed->model->n_series / 500 + 16;
	     n > 0 && (series = TAILQ_FIRST(&state->all)); n--) {
		TAILQ_REMOVE(&state->all, series, feed.of_all);
		TAILQ_INSERT_TAIL(&state->all, series, feed.of_all);
		announce_if_due(feed, series);
	}
}

static void feed_column(void *feed, struct cell *cell, struct count_step count)
{
	if (cell_serves(cell, TIER_APP) && !cell->series->feed.is_noted)
		feed_count(feed, cell->series, count);
}

/* A write that came after a cut in this tick is for the next span; and one that is disabled has a
 * step in each, which says so. */
static bool has_more(const struct feed_span *feed, const struct series *series)
{
	const struct cell *cell = TAILQ_FIRST(&series->cells[TIER_APP]);

	return cell && (cell_data(cell)->window.newest >= feed->span.to || series->n_disabled > 0 ||
			series->last_disabled > feed->span.to);
}

static void feed_all_series(struct feed_span *feed)
{
	struct model *model = feed->model;

	recent_each(&model->recent, feed->span, feed_column, feed);
	for (struct series *series = LIST_FIRST(&model->feed.noted), *next; series; series = next) {
		next = LIST_NEXT(series, feed.of_noted);
		announce_if_due(feed, series);
		feed_series(feed, series);
		if (!has_more(feed, series))
			unnote(series);
	}
}

/* Seconds from the span's own to the one that a time is in. */
static int64_t seconds_to(const struct feed_span *feed, uint64_t time)
{
	return (int64_t)((feed->origin.wall + time - feed->origin.time) / NS_PER_S) - feed->second;
}

/* The history knows one app where the model may have several: their lives count once. Returns the
 * app after the last of them. */
static struct app *feed_life(const struct feed_span *feed, struct app *first)
{
	struct history_series series = feed_describe_app(first, HISTORY_APP, STEP_APP);
	struct step step = { .second = feed->second };
	struct span lived = { UINT64_MAX, 0 };
	struct app *app = first;

	for (; app && apps_are_siblings(first, app); app = app_next(app)) {
		uint64_t from = app->unfed.since ? app->unfed.since : feed->span.from;
		uint64_t to = app->n_processes > 0 || app->last_end > feed->span.to ? feed->span.to
										    : app->last_end;
		const struct span *gap = &app->gaps.spans[0];
		int64_t before = -seconds_to(
			feed, (gap->to > feed->span.from && gap->from < from ? gap->from : from) +
				      SECOND_SLACK_NS);

		if (from >= to && app->unfed.started + app->unfed.exited + app->unfed.crashed == 0)
			continue;
		lived.from = from < lived.from ? from : lived.from;
		lived.to = to > lived.to ? to : lived.to;
		step.flags |= app->last_loss > feed->span.from ? STEP_INCOMPLETE : 0;
		step.app.started += app->unfed.started;
		step.app.exited += app->unfed.exited;
		step.app.crashed += app->unfed.crashed;
		if (before > (int64_t)step.app.before)
			step.app.before = (uint64_t)before;
		app->unfed = (struct app_changes){ 0 };
	}
	if (lived.from == UINT64_MAX)
		return app;
	lived.to = lived.to > lived.from ? lived.to : lived.from;
	step.app.ns = lived.to - lived.from;
	step.app.clock = (struct clock_span){ lived.from / NS_PER_MS, lived.to / NS_PER_MS };
	if (seconds_to(feed, lived.to - SECOND_SLACK_NS) > 0)
		step.app.after = (uint64_t)seconds_to(feed, lived.to - SECOND_SLACK_NS);
	feed_add(feed->model, &series, &step);
	return app;
}

void feed_cover(struct model *model, const struct app *app, uint64_t time, int64_t second)
{
	struct history_series series = feed_describe_app(app, HISTORY_APP, STEP_APP);
	bool is_first = time < app->owner.birth.start + NS_PER_S;
	uint64_t edge = (is_first ? app->owner.birth.start : app->last_end) / NS_PER_MS;

	if (is_first || (app->n_processes == 0 && time + NS_PER_S > app->last_end))
		feed_add(model, &series,
			 &(struct step){ .second = second, .app.clock = { edge, edge } });
}

static void feed_apps(const struct feed_span *feed)
{
	const struct series *state;

	for (struct app *app = app_seek(feed->model, ""); app; app = app_next(app)) {
		if (app->n_processes == 0 && app->last_end <= feed->span.from &&
		    !app->unfed.started)
			continue;
		LIST_FOREACH(state, &app->states, sibling)
			feed_state(feed, state, TIER_TYPE);
		if (app->pauses &&
		    (uint64_t)(feed->second - app->pauses_announced) >= ANNOUNCE_EVERY_S) {
			app->pauses_announced = feed->second;
			mmu_feed_announce(feed->model, app);
		}
	}
	for (struct app *app = app_seek(feed->model, ""); app;)
		app = feed_life(feed, app);
}

void model_feed_now(struct model *model)
{
	struct feed_span feed = span_until(model, model->timeline.now);

	if (!model->history || model->mono == 0 || feed.span.to <= feed.span.from)
		return;
	values_settle(model);
	feed_all_series(&feed);
	feed_apps(&feed);
	mmu_feed(model);
	model->feed.until = timeline_cut(&model->timeline);
}

void feed_before_reboot(struct model *model)
{
	struct feed_span feed;
	struct series *series;

	if (!model->history || model->mono == 0)
		return;
	model_feed_now(model);
	/* If the last tick had been fed already, the ends came after its cut. */
	feed = span_until(model, model->timeline.now + 1);
	LIST_FOREACH(series, &model->feed.noted, feed.of_noted)
		if (kind_rules[series->key.kind].is_value)
			feed_series(&feed, series);
	for (struct app *app = app_seek(model, ""); app;)
		app = feed_life(&feed, app);
}

void feed_first_tick(struct model *model)
{
	model->feed.origin = (struct wall_time){ model->timeline.now, model->wall };
	if (model->history)
		history_advance(model->history, model->wall, model->timeline.now);
}

void feed_before_tick(struct model *model)
{
	struct feed_span feed = span_until(model, model->timeline.now);
	bool has_ended = (int64_t)(model->wall / NS_PER_S) != feed.second;

	if (!model->history || model->mono == 0)
		return;
	if (has_ended || !recent_will_have(&model->recent, model->feed.until))
		model_feed_now(model);
	if (!has_ended)
		return;
	announce_some(&feed);
	feed_first_tick(model);
}

/* The span ended at `wall`. Only the windows of apps have kept its edges. */
static void feed_stretch(struct model *model, struct span span, uint64_t wall)
{
	struct feed_span feed = { model, span, 0, { span.to, wall } };

	for (struct app *app = app_seek(model, ""); app; app = app_next(app)) {
		uint64_t from =
			span.from > app->owner.birth.start ? span.from : app->owner.birth.start;

		if (app->owner.birth.seen > span.to)
			continue;
		feed.second = (int64_t)((wall - (span.to - from)) / NS_PER_S);
		for (struct series *series = series_seek(app, ""); series;
		     series = series_next(series))
			if (series->key.kind == SHM_STATE)
				feed_state(&feed, series, TIER_APP);
			else
				feed_series(&feed, series);
		app->unfed.since = from;
		(void)feed_life(&feed, app);
	}
}

/* Each stretch between two marks becomes one step, as long as it was. */
static void feed_past(struct model *model)
{
	const struct timeline *timeline = &model->timeline;
	struct mark from = { 0 };

	for (size_t i = 0; i <= timeline->n_marks; i++) {
		struct mark to = i < timeline->n_marks
					 ? timeline->marks[i]
					 : (struct mark){ timeline->now, timeline->powered_off, 0,
							  KEEP_SLIDING };
		uint64_t wall = model->wall - (timeline->now - to.time) -
				(timeline->powered_off - to.powered_off);

		if (!(to.keeps & KEEP_SLIDING))
			continue;
		if (to.time > from.time)
			feed_stretch(model, (struct span){ from.time, to.time }, wall);
		from = to;
	}
	mmu_feed_past(model);
	model->feed.until = timeline_cut(&model->timeline);
}

void feed_loaded(struct model *model, bool is_new)
{
	if (!model->history || !is_new || model->timeline.now == 0)
		return;
	feed_first_tick(model);
	feed_past(model);
}
