/* Reads what a series has gained in a span, as a step of the history. */
#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/counter.h"
#include "daemon/model/feed.h"
#include "daemon/model/series.h"
#include "daemon/model/value.h"
#include "daemon/model/worst.h"
#include "stats/samples.h"
#include "stats/stays.h"

void feed_describe(const struct series *series, struct history_series *ret)
{
	const struct series_key *key = &series->key;

	*ret = feed_describe_app(series->app, HISTORY_METRIC, kind_rules[key->kind].shape);
	ret->name = key->name;
	ret->labels = key->labels;
	ret->n_labels = key->n_labels;
	ret->kind = key->kind;
	ret->phase_kind = key->phase_kind;
	ret->automatic = key->automatic;
	ret->unit = key->unit;
	ret->numerator = key->numerator;
	ret->denominator = key->denominator;
	ret->merge = series->merge;
	ret->help = series->help;
}

static void describe(void *series, struct history_series *ret)
{
	feed_describe(series, ret);
}

static void add(const struct feed_span *feed, struct series *series, struct step *step)
{
	step->second = feed->second;
	history_add(feed->model->history, &series->feed.cache, describe, series, step);
}

void feed_announce(struct model *model, struct series *series)
{
	if (series->key.kind != SHM_STATE && series->key.kind != SHM_EVENT && !series->forgotten)
		history_add(model->history, NULL, describe, series, NULL);
}

static unsigned flags_of(const struct feed_span *feed, const struct series *series)
{
	return series->n_disabled > 0 || series->last_disabled > feed->span.from ? STEP_INCOMPLETE
										 : 0;
}

void feed_count(const struct feed_span *feed, struct series *series, struct count_step count)
{
	struct step step = { .flags = flags_of(feed, series), .count = { count.sum, count.peak } };

	if (step.flags || count.sum.lo != 0 || count.sum.hi != 0)
		add(feed, series, &step);
}

static void feed_counter(const struct feed_span *feed, const struct cell *cell)
{
	struct counter_reader reader;

	counter_open(&reader, feed->model, cell, feed->span);
	feed_count(feed, cell->series, count_read_back(&reader.steps, feed->span.from));
}

static void feed_samples(const struct feed_span *feed, const struct cell *cell)
{
	struct spread *spread = &feed->model->feed.spread;
	uint8_t packed[HISTOGRAM_BYTES_MAX];
	struct step step = { .flags = flags_of(feed, cell->series), .bytes = packed };
	struct samples_step all = { 0 };

	(void)samples_read(&cell_data(cell)->window, feed->span, &all, spread);
	step.samples = (struct sampled_step){ all.count, all.min, all.max, all.sum };
	step.size = spread_pack(spread, packed);
	spread_clear(spread);
	if (all.count > 0 || step.flags)
		add(feed, cell->series, &step);
	if (cell->series->worst)
		worst_feed(feed, cell->series);
	else if (all.count > 0)
		worst_feed_max(feed, cell, all.max);
}

/* The value of one of the model's apps; unknown while that has no process. */
static struct track_step read_value(const struct feed_span *feed, const struct cell *cell)
{
	const struct app *app = cell->series->app;
	struct track_step all = value_read(feed->model, cell, feed->span);
	bool has_ended = app->n_processes == 0 && app->last_end <= feed->span.to;

	if (has_ended)
		all.last = (struct number){ 0 };
	track_close(&all, has_ended ? app->last_end : feed->span.to);
	return all;
}

static void merge_values(const struct series *series, struct track_step *all,
			 struct track_step more)
{
	if (more.min.type == NUMBER_NONE)
		return;
	if (all->min.type == NUMBER_NONE) {
		*all = more;
		return;
	}
	all->unknown |= (uint8_t)(more.unknown | value_unknown_of_several(series->merge));
	all->min = series_merge(series, all->min, more.min);
	all->max = series_merge(series, all->max, more.max);
	if (series->merge != SHM_MERGE_SUM || all->known != more.known)
		all->unknown |= TRACK_NO_MEAN;
	all->mean += more.mean;
	all->last = series_merge(series, all->last, more.last);
}

/* Values do not add up as steps, so the first of the siblings that has changed speaks for all. */
static void feed_value(const struct feed_span *feed, const struct cell *cell)
{
	struct series *series = cell->series;
	uint64_t from = feed->span.from > cell->birth.seen ? feed->span.from : cell->birth.seen;
	struct track_step all = { 0 };

	for (const struct app *app = app_first_sibling(feed->model, series->app);
	     app && apps_are_siblings(app, series->app); app = app_next(app)) {
		struct series *own = app == series->app ? series : series_find(app, &series->key);
		const struct cell *part = own ? TAILQ_FIRST(&own->cells[TIER_APP]) : NULL;

		if (!part)
			continue;
		if (own->feed.value_until == feed->span.to)
			return;
		merge_values(series, &all, read_value(feed, part));
	}
	series->feed.value_until = feed->span.to;
	add(feed, series,
	    &(struct step){ .flags = value_step_flags(all.unknown) | flags_of(feed, series),
			    .value = { { from / NS_PER_MS, feed->span.to / NS_PER_MS },
				       all.known / NS_PER_MS,
				       all.min.type == NUMBER_NONE ? 0 : all.mean,
				       all.min,
				       all.max,
				       all.last } });
}

void feed_series(const struct feed_span *feed, struct series *series)
{
	static void (*const feeders[STEP_SHAPES])(const struct feed_span *, const struct cell *) = {
		[STEP_COUNT] = feed_counter,
		[STEP_SAMPLES] = feed_samples,
		[STEP_VALUE] = feed_value,
	};
	const struct cell *cell = TAILQ_FIRST(&series->cells[TIER_APP]);
	enum step_shape shape = kind_rules[series->key.kind].shape;

	if (cell && cell->birth.seen <= feed->span.to && feeders[shape] &&
	    (!series->forgotten || series_is_written(series)))
		feeders[shape](feed, cell);
}

/* A step cannot be negative, so the next makes up for that, and their sum is exact. */
static struct stays_step take_stays(struct cell *cell, struct span span)
{
	struct stays_step stays = stays_change(&cell_data(cell)->window, span);

	stays.ns = wide_add(stays.ns, cell->unfed);
	cell->unfed = stays.ns.hi < 0 ? stays.ns : wide_of(0);
	stays.ns = wide_sub(stays.ns, cell->unfed);
	return stays;
}

void feed_state(const struct feed_span *feed, const struct series *series, enum tier tier)
{
	struct shm_label type = { "type", NULL };
	struct history_series described;
	struct cell *cell;

	feed_describe(series, &described);
	described.labels = &type;
	TAILQ_FOREACH(cell, &series->cells[tier], of_series) {
		struct stays_step stays = take_stays(cell, feed->span);

		type.value = tier == TIER_TYPE ? cell->owner->name : NULL;
		described.n_labels = type.value != NULL;
		if (stays.ns.lo != 0 || stays.entries != 0)
			feed_add(feed->model, &described,
				 &(struct step){
					 .second = feed->second,
					 .flags = flags_of(feed, series) |
						  (series->lacks_entries ? STEP_NO_ENTRIES : 0),
					 .time = { stays.ns.lo, stays.entries } });
	}
}
