/* Sets the levels and gauges of processes, and merges them into those of their apps. */
#include "daemon/model/value.h"

#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/feed.h"
#include "daemon/model/missing.h"
#include "daemon/model/series.h"
#include "daemon/model/share.h"

#include <errno.h>

static const struct number none;

static struct number initial_of(const struct cell *cell)
{
	return cell->kind == SHM_LEVEL ? number_of_int(0) : none;
}

/* The cells of a level borrow windows as any do, but those of processes and apps go their own way.
 * The app's must part first, or the process's might borrow anew. */
static int isolate(struct model *model, struct cell *process_cell)
{
	struct cell *app_cell = TAILQ_FIRST(&process_cell->series->cells[TIER_APP]);

	return share_isolate(model, app_cell) < 0 ? -ENOMEM : share_isolate(model, process_cell);
}

static int set(struct model *model, struct cell *cell, struct value_report report, unsigned unknown)
{
	struct cell *app_cell = TAILQ_FIRST(&cell->series->cells[TIER_APP]);
	struct number before = track_value(&cell->window, initial_of(cell));
	struct number app_before = track_value(&app_cell->window, initial_of(cell));
	unsigned app_unknown = track_unknown(&app_cell->window);
	struct track_step *steps[] = { cell_open(model, cell), cell_open(model, app_cell) };

	if (!steps[0] || !steps[1])
		return -ENOMEM;
	track_set(steps[0], model->timeline.now, report.value, unknown);
	track_set(steps[1], model->timeline.now, app_before, app_unknown);
	/* It held until some time after the last tick. */
	report.min = number_min(report.min, before);
	report.max = number_max(report.max, before);
	for (size_t i = 0; i < 2; i++) {
		track_widen(steps[i], report.min, report.max);
		steps[i]->unknown |= (uint8_t)unknown;
		if (report.spans_gap && number_to_double(report.min) < number_to_double(report.max))
			steps[i]->unknown |= TRACK_NO_MEAN;
	}
	cell->series->forgotten = false;
	value_unsettle(model, cell->series);
	return 0;
}

/* A process may have several handles for one level: each has its part. */
static int set_level(struct model *model, struct binding *binding, struct wide part,
		     struct wide min, struct wide max, bool spans_gap)
{
	struct cell *cell = binding->process_cell;
	struct wide others;

	if (isolate(model, cell) < 0)
		return -ENOMEM;
	others = wide_sub(cell->level, binding->level);
	binding->level = part;
	cell->level = wide_add(others, part);
	return set(model, cell,
		   (struct value_report){ number_of_wide(cell->level),
					  number_of_wide(wide_add(others, min)),
					  number_of_wide(wide_add(others, max)), spans_gap },
		   binding->per_thread || cell->holders > 1 ? TRACK_NO_EXTREMES : 0);
}

int value_report(struct model *model, struct binding *binding, struct value_report report)
{
	if (binding->process_cell->kind == SHM_GAUGE)
		return set(model, binding->process_cell, report, 0);
	if (binding->per_thread)
		return 0;
	return set_level(model, binding, wide_of(report.value.integer), wide_of(report.min.integer),
			 wide_of(report.max.integer), report.spans_gap);
}

void value_set_part(struct model *model, struct binding *binding, struct wide part)
{
	if (set_level(model, binding, part, part, part, false) < 0)
		app_drop(model, binding->process_cell->series->app, DROP_WRITES, 1);
}

void value_set_per_thread(struct model *model, struct binding *binding)
{
	binding->per_thread = true;
	value_set_part(model, binding, binding->added);
}

int value_add(struct model *model, struct binding *binding, struct cell *cell, struct wide amount)
{
	struct cell *targets[TIERS];
	int r = isolate(model, binding->process_cell);

	for (size_t i = 0, n = cell_targets(cell, targets);
	     r == 0 && i < n && targets[i]->owner->tier < TIER_PROCESS; i++) {
		struct track_step *step = cell_open(model, targets[i]);

		targets[i]->level = wide_add(targets[i]->level, amount);
		if (step)
			track_set(step, model->timeline.now, number_of_wide(targets[i]->level), 0);
		else
			r = -ENOMEM;
	}
	binding->added = wide_add(binding->added, amount);
	if (binding->per_thread)
		value_set_part(model, binding, binding->added);
	return r;
}

void value_withdraw(struct model *model, struct cell *process_cell)
{
	struct series *series = process_cell->series;

	(void)isolate(model, process_cell);
	feed_note(model, series);
	TAILQ_REMOVE(&series->cells[TIER_PROCESS], process_cell, of_series);
	TAILQ_INSERT_TAIL(&series->cells[TIER_PROCESS], process_cell, of_series);
	if (process_cell->window.n > 0)
		value_unsettle(model, series);
}

void value_unsettle(struct model *model, struct series *series)
{
	if (!series->unsettled)
		LIST_INSERT_HEAD(&model->unsettled, series, sibling);
	series->unsettled = true;
}

unsigned value_unknown_of_several(enum shm_merge merge)
{
	if (merge == SHM_MERGE_SUM)
		return TRACK_NO_EXTREMES;
	return merge == SHM_MERGE_MAX ? TRACK_NO_MIN : TRACK_NO_MAX;
}

/* How many processes that had a value have ended in this harvest; at most 2. */
static size_t count_just_ended(const struct model *model, struct series *series)
{
	const struct cell *cell = TAILQ_LAST(&series->cells[TIER_PROCESS], cell_queue);
	size_t n = 0;

	for (; n < 2 && cell && cell->owner->end != 0 &&
	       cell->owner->expiry.since == model->timeline.now;
	     cell = TAILQ_PREV(cell, cell_queue, of_series))
		n += cell->window.n > 0;
	return n;
}

static void settle(struct model *model, struct series *series)
{
	struct cell *app_cell = TAILQ_FIRST(&series->cells[TIER_APP]), *cell;
	struct number value = none;
	struct wide level = { 0 };
	struct track_step *step;
	unsigned unknown = 0;
	size_t n = 0, n_ended = count_just_ended(model, series);

	TAILQ_FOREACH(cell, &series->cells[TIER_PROCESS], of_series) {
		const struct cell *data = cell_data(cell);

		if (cell->owner->end != 0)
			break;
		value = series_merge(series, value, track_value(&data->window, none));
		level = wide_add(level, data->level);
		unknown |= track_unknown(&data->window);
		n += data->window.n > 0;
	}
	if (!app_cell || (n == 0 && app_cell->window.n == 0) ||
	    !(step = cell_open(model, app_cell)))
		return;
	app_cell->level = level;
	if (model->timeline.last_gap == model->timeline.now && n_ended > 0)
		step->unknown |= TRACK_NO_MEAN;
	track_set(step, model->timeline.now,
		  series->key.kind == SHM_LEVEL ? number_of_wide(level) : value,
		  unknown | (n > 1 ? value_unknown_of_several(series->merge) : 0));
	if (n + n_ended > 1)
		step->unknown |= (uint8_t)value_unknown_of_several(series->merge);
}

void values_settle(struct model *model)
{
	struct series *series;

	LIST_FOREACH(series, &model->unsettled, sibling) {
		series->unsettled = false;
		settle(model, series);
	}
	LIST_INIT(&model->unsettled);
}

struct track_step value_read(const struct model *model, const struct cell *cell, struct span span)
{
	struct track_step all =
		track_read(&cell_data(cell)->window, span, initial_of(cell), cell->birth.seen);
	uint64_t from = span.from > cell->birth.start ? span.from : cell->birth.start;

	if (cell->owner->tier < TIER_PROCESS)
		all.unknown |= TRACK_NO_EXTREMES;
	/* A level that is only added up may have been anything in a gap, even if it is the same
	 * after. */
	if (cell->kind == SHM_LEVEL &&
	    ((all.unknown | all.unknown_while_last) & TRACK_NO_EXTREMES) &&
	    app_has_gap(model, cell->series->app, from))
		all.unknown |= TRACK_NO_MEAN;
	return all;
}

unsigned value_step_flags(unsigned unknown)
{
	return (unknown & TRACK_NO_MIN ? STEP_NO_EXTREMES : 0) |
	       (unknown & TRACK_NO_MAX ? STEP_NO_MAX : 0) |
	       (unknown & TRACK_NO_MEAN ? STEP_NO_MEAN : 0);
}
