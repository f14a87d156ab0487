/* The fields of samplers and phases. */
#include "daemon/model/cell.h"
#include "daemon/query/row.h"

#include <errno.h>
#include <stdlib.h>

#define STEP_COST 4 /* A histogram has some hundred buckets. */

static int begin(struct row *row)
{
	if (!row->spreads)
		row->spreads = calloc(row->view->n_spans, sizeof(*row->spreads));
	if (!row->spreads)
		return -ENOMEM;
	for (size_t i = 0; i < row->n_spans; i++)
		spread_clear(&row->spreads[i]);
	return 0;
}

/* Each step is read once: a span takes only what is older than the one before it, until end(). */
static int add(struct row *row, const struct part *part)
{
	bool has_histograms = row->view->selection.source >= TIER_PROCESS;
	size_t steps = 0;

	for (size_t i = 0; i < row->n_spans; i++) {
		struct span older = { row->spans[i].from,
				      i > 0 ? row->spans[i - 1].from : row->spans[i].to };

		steps += samples_read(&cell_data(part->cell)->window,
				      row_since_reset(row, part, older), &row->sums[i].samples,
				      has_histograms ? &row->spreads[i] : NULL);
	}
	return SELECTION_PART_COST + STEP_COST * (int)steps;
}

static void end(struct row *row)
{
	for (size_t i = 1; i < row->n_spans; i++) {
		samples_join(&row->sums[i].samples, &row->sums[i - 1].samples);
		spread_join(&row->spreads[i], &row->spreads[i - 1]);
	}
}

static void emit_uint_if(struct emit *out, const char *key, bool known, uint64_t value)
{
	if (known)
		emit_uint(out, key, value);
	else
		emit_null(out, key);
}

static bool has_every_bucket(const struct samples_step *samples, const struct spread *spread)
{
	return spread->total == samples->count && spread->total < COUNT_MAX;
}

static void emit_percentiles(const struct samples_step *samples, const struct spread *spread,
			     struct emit *out)
{
	static const char *const names[] = { "p50", "p90", "p99", "p999" };
	static const uint32_t thousandths[] = { 500, 900, 990, 999 };
	uint64_t values[sizeof(names) / sizeof(names[0])] = { 0 };
	bool known = samples->count > 0 && has_every_bucket(samples, spread);
	size_t n = sizeof(names) / sizeof(names[0]);

	if (known)
		spread_percentiles(spread, samples->min, samples->max, thousandths, n, values);
	for (size_t i = 0; i < n; i++)
		emit_uint_if(out, names[i], known, values[i]);
}

static void emit_buckets(const struct samples_step *samples, const struct spread *spread,
			 struct emit *out)
{
	if (!has_every_bucket(samples, spread)) {
		emit_null(out, "buckets");
		return;
	}
	emit_list(out, "buckets");
	for (uint32_t bucket = spread->low; bucket < spread->high; bucket++) {
		if (spread->counts[bucket] == 0)
			continue;
		emit_list(out, NULL);
		emit_uint(out, NULL, shm_bucket_low(bucket));
		emit_uint(out, NULL, shm_bucket_high(bucket));
		emit_uint(out, NULL, spread->counts[bucket]);
		emit_end(out);
	}
	emit_end(out);
}

static void emit_span(const struct row *row, size_t i, double seconds, struct emit *out)
{
	const struct samples_step *samples = &row->sums[i].samples;

	emit_uint(out, "count", samples->count);
	emit_wide(out, "sum", samples->sum);
	emit_uint_if(out, "min", samples->count > 0, samples->min);
	emit_uint_if(out, "max", samples->count > 0, samples->max);
	emit_real(out, "avg", divide(wide_to_double(samples->sum), (double)samples->count));
	emit_real(out, "rate", divide((double)samples->count, seconds));
	emit_percentiles(samples, &row->spreads[i], out);
	if (row->view->selection.request->buckets)
		emit_buckets(samples, &row->spreads[i], out);
}

static bool is_zero(const struct sums *sums)
{
	return sums->samples.count == 0;
}

const struct figure samples_figure = {
	.begin = begin,
	.end = end,
	.add = add,
	.emit_span = emit_span,
	.is_zero = is_zero,
};
