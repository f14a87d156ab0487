/* Adds up the cells of counters. */
#include "daemon/model/counter.h"
#include "daemon/query/sum.h"

struct wide counter_part_sum(const struct model *model, const struct row_part *part,
			     struct span span)
{
	struct counter_reader counter;

	counter_open(&counter, model, part->cell, span);
	return count_read_back(&counter.steps, span.from).sum;
}

static bool wants_trend(const struct row_sum *row)
{
	return row->is_first_pass && !row->walk->selection.request->for_export;
}

static int begin(struct row_sum *row)
{
	struct birth birth = row->parts->birth;

	/* A pass that starts again keeps its marks, which are those of the row's tick. */
	if (row->hold || !wants_trend(row)) {
		for (size_t i = 0; i < row->trend.n; i++)
			row->trend.points[i].amount = 0;
		return 0;
	}
	for (size_t i = 1; i < row->n_parts; i++)
		if (row->parts[i].birth.start < birth.start)
			birth = row->parts[i].birth;
	counter_trend_begin(&row->trend, row->walk->selection.model, row->series->app, birth);
	return 0;
}

/* The peaks of two parts need not coincide, so that of their sum is unknown; and an app group's own
 * cell is such a sum already. */
static int add(struct row_sum *row, const struct row_part *part)
{
	const struct owner *owner = part->cell->owner;
	struct counter_reader counter;

	counter_open(&counter, row->walk->selection.model, part->cell,
		     row->is_first_pass ? (struct span){ 0, row->hold ? row->now : UINT64_MAX }
					: row->spans[0]);
	if (wants_trend(row))
		counter_trend_add(&row->trend, &counter);
	for (size_t i = 0; i < row->n_spans; i++) {
		struct count_step *all = &row->sums[i].count, own;

		counter.steps.to = row->spans[i].to;
		own = count_read_back(&counter.steps,
				      sum_since_reset(row, part, row->spans[i]).from);
		all->sum = wide_add(all->sum, own.sum);
		if (own.peak > 0)
			all->peak = all->peak == 0 && owner->app_group != owner ? own.peak : NAN;
	}
	return SELECTION_PART_COST;
}

static void read_present(const struct row_sum *row, struct get_row *ret)
{
	ret->trend = wants_trend(row) ? trend_of(row->trend.points, row->trend.n)
				      : (struct trend){ NAN, NAN, NAN, NAN };
	ret->present[FIELD_PREDICTED] = number_of_real(ret->trend.predicted);
}

void counter_figures(struct wide sum, double peak, struct get_figures *ret)
{
	double rate = divide(wide_to_double(sum), ret->seconds);

	ret->values[FIELD_SUM] = number_of_wide(sum);
	ret->values[FIELD_RATE] = number_of_real(rate);
	ret->values[FIELD_RATE_MAX] = number_of_real(isnan(rate) || rate > peak ? rate : peak);
}

static void read_span(const struct row_sum *row, size_t i, struct get_figures *ret)
{
	counter_figures(row->sums[i].count.sum, row->sums[i].count.peak, ret);
}

static bool is_zero(const struct span_sum *sums)
{
	return wide_to_double(sums->count.sum) == 0;
}

const struct adder counter_adder = {
	.has_peaks = true,
	.begin = begin,
	.add = add,
	.read_present = read_present,
	.read_span = read_span,
	.is_zero = is_zero,
};
