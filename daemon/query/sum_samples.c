/* Adds up the cells of samplers and phases. */
#include "daemon/model/cell.h"
#include "daemon/query/sum.h"

#include <errno.h>
#include <stdlib.h>

#define STEP_COST 4 /* A histogram has some hundred buckets. */

static int begin(struct row_sum *row)
{
	if (!row->spreads)
		row->spreads = calloc(row->walk->n_spans, sizeof(*row->spreads));
	if (!row->spreads)
		return -ENOMEM;
	for (size_t i = 0; i < row->n_spans; i++)
		spread_clear(&row->spreads[i]);
	row->open = (struct open_sum){ 0 };
	row->exemplar = (struct worst_exemplar){ 0 };
	return 0;
}

static void add_present(struct row_sum *row, const struct cell *cell)
{
	struct worst_exemplar own = { 0 };

	if (cell->kind == SHM_PHASE)
		open_timers_sum(row->walk->selection.model, cell, &row->open);
	if (row->call->request->takes_exemplars)
		own = worst_take_exemplar(cell->series);
	if (own.wall &&
	    (!row->exemplar.wall ||
	     (own.is_new != row->exemplar.is_new ? own.is_new : own.value > row->exemplar.value)))
		row->exemplar = own;
}

/* Each step is read once: a span takes only what is older than the one before it, until end(). */
static int add(struct row_sum *row, const struct row_part *part)
{
	enum tier source = row->walk->selection.source;
	bool has_histograms = source >= TIER_PROCESS || source == TIER_TYPE;
	size_t steps = 0;

	if (row->is_first_pass)
		add_present(row, part->cell);
	for (size_t i = 0; i < row->n_spans; i++) {
		struct span older = { row->spans[i].from,
				      i > 0 ? row->spans[i - 1].from : row->spans[i].to };

		steps += samples_read(&cell_data(part->cell)->window,
				      sum_since_reset(row, part, older), &row->sums[i].samples,
				      has_histograms ? &row->spreads[i] : NULL);
	}
	return SELECTION_PART_COST + STEP_COST * (int)steps;
}

static void end(struct row_sum *row)
{
	for (size_t i = 1; i < row->n_spans; i++) {
		samples_join(&row->sums[i].samples, &row->sums[i - 1].samples);
		spread_join(&row->spreads[i], &row->spreads[i - 1]);
	}
}

static struct number number_if(bool known, uint64_t value)
{
	return known ? number_of_int((int64_t)value) : (struct number){ 0 };
}

/* Sets ret[i] for each of the n ascending fields. */
static void read_percentiles(const struct samples_step *samples, const struct spread *histogram,
			     const struct field *fields, size_t n, struct number *ret)
{
	uint32_t shares[REQUEST_PERCENTILES_MAX];
	uint64_t values[REQUEST_PERCENTILES_MAX] = { 0 };
	bool known = histogram && samples->count > 0;

	for (size_t i = 0; i < n; i++)
		shares[i] = fields[i].percentile;
	if (known && n > 0)
		spread_percentiles_of(histogram, samples->min, samples->max, shares, n, values);
	for (size_t i = 0; i < n; i++)
		ret[i] = number_if(known, values[i]);
}

void samples_figures(const struct samples_step *samples, const struct spread *histogram,
		     const struct request *request, struct get_figures *ret)
{
	double count = (double)samples->count;

	ret->values[FIELD_COUNT] = number_if(true, samples->count);
	ret->values[FIELD_SUM] = number_of_wide(samples->sum);
	ret->values[FIELD_MIN] = number_if(count > 0, samples->min);
	ret->values[FIELD_MAX] = number_if(count > 0, samples->max);
	ret->values[FIELD_AVG] = number_of_real(divide(wide_to_double(samples->sum), count));
	ret->values[FIELD_RATE] = number_of_real(divide(count, ret->seconds));
	if (histogram->total == samples->count && samples->count < COUNT_MAX)
		ret->histogram = histogram;
	read_percentiles(samples, ret->histogram, &field_table[FIELD_P50],
			 FIELD_P999 - FIELD_P50 + 1, &ret->values[FIELD_P50]);
	read_percentiles(samples, ret->histogram, request->percentiles, request->n_percentiles,
			 ret->percentiles);
}

void open_figures(const struct open_sum *open, uint64_t now, struct get_row *ret)
{
	ret->present[FIELD_OPEN] = number_if(!open->lacks_count, open->count);
	ret->present[FIELD_OLDEST] =
		number_if(open->count > 0 && !open->lacks_count && !open->lacks_ages,
			  now > open->oldest ? now - open->oldest : 0);
}

static void read_present(const struct row_sum *row, struct get_row *ret)
{
	open_figures(&row->open, row->now, ret);
	ret->exemplar = row->exemplar;
}

static void read_span(const struct row_sum *row, size_t i, struct get_figures *ret)
{
	samples_figures(&row->sums[i].samples, &row->spreads[i], row->walk->selection.request, ret);
}

static bool is_zero(const struct span_sum *sums)
{
	return sums->samples.count == 0;
}

const struct adder samples_adder = {
	.begin = begin,
	.end = end,
	.add = add,
	.read_present = read_present,
	.read_span = read_span,
	.is_zero = is_zero,
};
