/* The fields of levels and gauges. */
#include "daemon/tally/cell.h"
#include "daemon/tally/figure.h"
#include "daemon/tally/series.h"
#include "stats/track.h"

#include <math.h>

static const struct number unknown;

static struct number initial_of(const struct cell *cell)
{
	return cell->kind == SHM_LEVEL ? number_of_int(0) : unknown;
}

/* An ended process counts only in rows of its own, or if its last values are asked for. */
static bool counts(const struct row *row, const struct part *part)
{
	const struct process *process = process_of(part->cell->owner);
	const struct request *request = row->view->selection.request;

	return !process || process->owner.end == 0 || process_of(part->row) || request->final;
}

/* A level is summed in 128 bits, so that only a result that does not fit becomes a real. */
struct value {
	struct wide level;
	struct number gauge;
};

static void add_cell(struct value *value, const struct cell *cell)
{
	const struct cell *data = cell_data(cell);

	value->level = wide_add(value->level, data->level);
	value->gauge =
		series_merge(cell->series, value->gauge, track_value(&data->window, unknown));
}

static struct number value_of(const struct row *row, const struct part *parts, size_t n_parts)
{
	struct value value = { 0 };
	const struct cell *member;

	for (const struct part *part = parts; part < parts + n_parts; part++)
		if (part->cell->owner->tier == TIER_APP && row->view->selection.request->final)
			TAILQ_FOREACH(member, &part->cell->series->cells[TIER_PROCESS], of_series)
				add_cell(&value, member);
		else if (counts(row, part))
			add_cell(&value, part->cell);
	return parts->cell->kind == SHM_LEVEL ? number_of_wide(value.level) : value.gauge;
}

static void emit_value(const struct row *row, struct emit *out)
{
	emit_number(out, "value", value_of(row, row->parts, row->n_parts));
}

static struct track_step read_part(const struct row *row, const struct part *part, struct span span)
{
	const struct cell *cell = part->cell;
	uint64_t end = view_end_of(row->view, part);
	struct track_step all;

	if (!counts(row, part) || cell->birth.seen > span.to)
		return (struct track_step){ .mean = NAN };
	all = track_read(&cell_data(cell)->window, span, initial_of(cell), cell->birth.seen);
	/* An app's last change is the withdrawal of its last process. */
	if (cell->owner->tier == TIER_APP && end <= span.to)
		all.last = value_of(row, part, 1);
	track_close(&all, end < span.to ? end : span.to);
	return all;
}

double track_part_mean(const struct row *row, const struct part *part, struct span span)
{
	return read_part(row, part, span).mean;
}

/*
 * Each part knows only its own extremes and mean. What follows from those for the whole depends on
 * how parts are merged, and on whether they moved independently.
 */
static struct track_step read_row(const struct row *row, struct span span)
{
	const struct series *series = row->series;
	struct track_step all = { 0 };
	struct number mean = unknown;
	size_t n = 0, n_moving = 0;
	bool same_time = true;

	for (const struct part *part = row->parts; part < row->parts + row->n_parts; part++) {
		struct track_step own = read_part(row, part, span);

		if (own.min.type == NUMBER_NONE)
			continue;
		same_time = same_time && (n == 0 || own.known == all.known);
		n++;
		n_moving += !number_equal(own.min, own.max);
		all.known = own.known;
		all.min = series_merge(series, all.min, own.min);
		all.max = series_merge(series, all.max, own.max);
		mean = series_merge(series, mean, number_of_real(own.mean));
	}
	if (n == 0 && series->key.kind == SHM_LEVEL)
		all.min = all.max = mean = number_of_int(0);
	if ((n_moving > 1 || !same_time) && series->merge != SHM_MERGE_MIN)
		all.min = unknown;
	if ((n_moving > 1 || !same_time) && series->merge != SHM_MERGE_MAX)
		all.max = unknown;
	if (!same_time || (series->merge != SHM_MERGE_SUM && n > 1 && n_moving > 0))
		mean = unknown;
	all.mean = number_to_double(mean);
	return all;
}

static void emit_track(struct row *row, struct span span, double seconds, struct emit *out)
{
	struct track_step all = read_row(row, span);

	(void)seconds;
	emit_number(out, "min", all.min);
	emit_number(out, "max", all.max);
	emit_real(out, "avg", all.mean);
}

static bool is_nothing(struct number number)
{
	return number.type == NUMBER_NONE || number_to_double(number) == 0;
}

static bool track_is_zero(struct row *row, struct span span)
{
	for (const struct part *part = row->parts; part < row->parts + row->n_parts; part++) {
		struct track_step own = read_part(row, part, span);

		if (!is_nothing(own.min) || !is_nothing(own.max))
			return false;
	}
	return true;
}

const struct figure track_figure = { emit_value, emit_track, track_is_zero };
