/* The fields of counters. */
#include "daemon/model/counter.h"
#include "daemon/query/row.h"

struct wide count_part_sum(const struct model *model, const struct part *part, struct span span)
{
	struct counter_reader counter;

	counter_open(&counter, model, part->cell, span);
	return count_read_back(&counter.steps, span.from).sum;
}

static int begin(struct row *row)
{
	struct birth birth = row->parts->birth;

	/* A pass that starts again keeps its marks, which are those of the row's tick. */
	if (row->keeper || !row->is_first_pass) {
		for (size_t i = 0; i < row->recent.n; i++)
			row->recent.points[i].amount = 0;
		return 0;
	}
	for (size_t i = 1; i < row->n_parts; i++)
		if (row->parts[i].birth.start < birth.start)
			birth = row->parts[i].birth;
	counter_trend_begin(&row->recent, row->view->selection.model, row->series->app, birth);
	return 0;
}

/* The peaks of two parts need not coincide, so that of their sum is unknown; and an app group's own
 * cell is such a sum already. */
static int add(struct row *row, const struct part *part)
{
	const struct owner *owner = part->cell->owner;
	struct counter_reader counter;

	counter_open(&counter, row->view->selection.model, part->cell,
		     row->is_first_pass ? (struct span){ 0, row->keeper ? row->now : UINT64_MAX }
					: row->spans[0]);
	if (row->is_first_pass)
		counter_trend_add(&row->recent, &counter);
	for (size_t i = 0; i < row->n_spans; i++) {
		struct count_step *all = &row->sums[i].count, own;

		counter.steps.to = row->spans[i].to;
		own = count_read_back(&counter.steps,
				      row_since_reset(row, part, row->spans[i]).from);
		all->sum = wide_add(all->sum, own.sum);
		if (own.peak > 0)
			all->peak = all->peak == 0 && owner->app_group != owner ? own.peak : NAN;
	}
	return SELECTION_PART_COST;
}

static void emit_row(const struct row *row, struct emit *out)
{
	struct trend trend = trend_of(row->recent.points, row->recent.n);

	emit_object(out, "trend");
	emit_real(out, "avg", trend.avg);
	emit_real(out, "avg_of_avg", trend.avg_of_avg);
	emit_real(out, "sd", trend.sd);
	emit_real(out, "predicted", trend.predicted);
	emit_end(out);
}

static void emit_span(const struct row *row, size_t i, double seconds, struct emit *out)
{
	const struct count_step *count = &row->sums[i].count;
	double rate = divide(wide_to_double(count->sum), seconds);

	emit_wide(out, "sum", count->sum);
	emit_real(out, "rate", rate);
	emit_real(out, "rate_max", isnan(rate) || rate > count->peak ? rate : count->peak);
}

static bool is_zero(const struct sums *sums)
{
	return wide_to_double(sums->count.sum) == 0;
}

const struct figure count_figure = {
	.begin = begin,
	.add = add,
	.emit_row = emit_row,
	.emit_span = emit_span,
	.is_zero = is_zero,
};
