/* Adds up the cells of levels and gauges. */
#include "daemon/model/cell.h"
#include "daemon/model/series.h"
#include "daemon/model/value.h"
#include "daemon/query/sum.h"

static const struct number unknown;

static struct number initial_of(const struct cell *cell)
{
	return cell->kind == SHM_LEVEL ? number_of_int(0) : unknown;
}

/* An ended process counts only in rows of its own, or if its last values are asked for. */
static bool counts(const struct row_sum *row, const struct row_part *part)
{
	const struct process *process = process_of(part->cell->owner);
	const struct request *request = row->walk->selection.request;

	return !process || process->owner.end == 0 || process_of(part->row) || request->final;
}

/* Adds the value that a cell had at the row's tick. */
static void add_cell(const struct row_sum *row, const struct cell *cell,
		     struct present_value *value)
{
	const struct cell *data = cell_data(cell);
	struct number last = track_value(&data->window, unknown);
	struct wide level = data->level;

	if (row->hold && data->window.newest >= row->now) {
		last = track_read(&data->window, (struct span){ row->now, row->now },
				  initial_of(cell), 0)
			       .last;
		if (cell->kind == SHM_LEVEL && last.type == NUMBER_INT)
			level = wide_of(last.integer);
	}
	value->level = wide_add(value->level, level);
	value->gauge = series_merge(cell->series, value->gauge, last);
}

static void add_value(const struct row_sum *row, const struct row_part *part,
		      struct present_value *value)
{
	const struct cell *member;

	if (part->cell->owner->tier == TIER_APP && row->walk->selection.request->final)
		TAILQ_FOREACH(member, &part->cell->series->cells[TIER_PROCESS], of_series)
			add_cell(row, member, value);
	else if (counts(row, part))
		add_cell(row, part->cell, value);
}

static struct number number_of(const struct present_value *value, enum shm_kind kind)
{
	return kind == SHM_LEVEL ? number_of_wide(value->level) : value->gauge;
}

static struct track_step read_part(const struct row_sum *row, const struct row_part *part,
				   struct span span)
{
	const struct cell *cell = part->cell;
	uint64_t end = walk_end_of(row->walk, part);
	struct track_step all;

	if (!counts(row, part) || cell->birth.seen > span.to)
		return (struct track_step){ .mean = NAN };
	all = value_read(row->walk->selection.model, cell, span);
	/* An app's last change is the withdrawal of its last process. */
	if (cell->owner->tier == TIER_APP && end <= span.to) {
		struct present_value value = { 0 };

		add_value(row, part, &value);
		all.last = number_of(&value, cell->kind);
	}
	track_close(&all, end < span.to ? end : span.to);
	/* It moved, but no tick saw for how long it stood where. */
	if (all.known == 0 && number_to_double(all.min) < number_to_double(all.max))
		all.unknown |= TRACK_NO_MEAN;
	return all;
}

double value_part_mean(const struct row_sum *row, const struct row_part *part, struct span span)
{
	struct track_step all = read_part(row, part, span);

	return all.unknown & TRACK_NO_MEAN ? NAN : all.mean;
}

static int begin(struct row_sum *row)
{
	row->value = (struct present_value){ 0 };
	return 0;
}

static bool is_nothing(struct number number)
{
	return number.type == NUMBER_NONE || number_to_double(number) == 0;
}

static void join(const struct series *series, struct value_sum *all, const struct track_step *own)
{
	bool is_zero = is_nothing(own->min) && is_nothing(own->max);

	all->unknown |= own->unknown;
	if (own->min.type == NUMBER_NONE)
		return;
	if (!is_zero && all->any_not_zero && series->merge == SHM_MERGE_SUM)
		all->unknown |= TRACK_NO_EXTREMES;
	all->any_not_zero |= !is_zero;
	all->times_differ |= all->n > 0 && own->known != all->known;
	all->n++;
	all->n_moving += !number_equal(own->min, own->max);
	all->known = own->known;
	all->min = series_merge(series, all->min, own->min);
	all->max = series_merge(series, all->max, own->max);
	all->mean = series_merge(series, all->mean, number_of_real(own->mean));
}

static int add(struct row_sum *row, const struct row_part *part)
{
	if (row->is_first_pass)
		add_value(row, part, &row->value);
	for (size_t i = 0; i < row->n_spans; i++) {
		struct track_step own = read_part(row, part, row->spans[i]);

		join(row->series, &row->sums[i].value, &own);
	}
	return SELECTION_PART_COST * (int)(1 + row->n_spans / 2);
}

static void read_present(const struct row_sum *row, struct get_row *ret)
{
	ret->present[FIELD_VALUE] = number_of(&row->value, row->series->key.kind);
}

/*
 * Each part knows only its own extremes and mean. What follows from those for the whole depends on
 * how parts are merged, and on whether they moved independently.
 */
static void read_span(const struct row_sum *row, size_t i, struct get_figures *ret)
{
	struct value_sum all = row->sums[i].value;
	enum shm_merge merge = row->series->merge;

	if (all.n == 0 && row->series->key.kind == SHM_LEVEL)
		all.min = all.max = all.mean = number_of_int(0);
	if (all.n_moving > 1 || all.times_differ)
		all.unknown |= value_unknown_of_several(merge);
	if (all.times_differ || (merge != SHM_MERGE_SUM && all.n > 1 && all.n_moving > 0))
		all.unknown |= TRACK_NO_MEAN;
	ret->values[FIELD_MIN] = all.unknown & TRACK_NO_MIN ? unknown : all.min;
	ret->values[FIELD_MAX] = all.unknown & TRACK_NO_MAX ? unknown : all.max;
	ret->values[FIELD_AVG] =
		all.unknown & TRACK_NO_MEAN ? unknown : number_of_real(number_to_double(all.mean));
}

static bool is_zero(const struct span_sum *sums)
{
	return !sums->value.any_not_zero;
}

const struct adder value_adder = {
	.has_peaks = true,
	.begin = begin,
	.add = add,
	.read_present = read_present,
	.read_span = read_span,
	.is_zero = is_zero,
};
