#include "daemon/tally/figure.h"

#include "daemon/tally/cell.h"
#include "stats/count.h"

#include <math.h>

struct span row_since_reset(const struct row *row, const struct part *part, struct span span)
{
	uint64_t reset = row->view->ignores_reset ? 0 : part->cell->series->reset;

	return (struct span){ reset > span.from ? reset : span.from, span.to };
}

double row_seconds(const struct row *row, struct span span)
{
	struct span all = { UINT64_MAX, 0 };

	for (const struct part *part = row->parts; part < row->parts + row->n_parts; part++) {
		struct span lived = span_lived(row_since_reset(row, part, span), part->cell->birth,
					       view_end_of(row->view, part));

		if (lived.to > lived.from && lived.from < all.from)
			all.from = lived.from;
		if (lived.to > lived.from && lived.to > all.to)
			all.to = lived.to;
	}
	return span_seconds(all);
}

static const struct window *window_of(const struct part *part)
{
	return &cell_data(part->cell)->window;
}

/* Samplers and phases. */

static void add_samples(const struct row *row, struct span span, struct samples_step *sum,
			struct spread *spread)
{
	for (const struct part *part = row->parts; part < row->parts + row->n_parts; part++)
		samples_read(window_of(part), row_since_reset(row, part, span), sum, spread);
}

static void sum_samples(struct row *row, struct span span)
{
	bool has_histograms = row->view->selection.source >= TIER_PROCESS;

	if (span.to != row->summed.to || span.from > row->summed.from) {
		row->summed = (struct span){ span.to, span.to };
		row->samples = (struct samples_step){ 0 };
		spread_clear(row->spread);
	}
	add_samples(row, (struct span){ span.from, row->summed.from }, &row->samples,
		    has_histograms ? row->spread : NULL);
	row->summed = span;
}

static void emit_uint_if(struct emit *out, const char *key, bool known, uint64_t value)
{
	if (known)
		emit_uint(out, key, value);
	else
		emit_null(out, key);
}

static bool has_every_bucket(const struct row *row)
{
	return row->spread->total == row->samples.count && row->spread->total < COUNT_MAX;
}

static void emit_percentiles(const struct row *row, struct emit *out)
{
	static const char *const names[] = { "p50", "p90", "p99", "p999" };
	static const uint32_t thousandths[] = { 500, 900, 990, 999 };
	uint64_t values[sizeof(names) / sizeof(names[0])] = { 0 };
	const struct samples_step *samples = &row->samples;
	bool known = samples->count > 0 && has_every_bucket(row);
	size_t n = sizeof(names) / sizeof(names[0]);

	if (known)
		spread_percentiles(row->spread, samples->min, samples->max, thousandths, n, values);
	for (size_t i = 0; i < n; i++)
		emit_uint_if(out, names[i], known, values[i]);
}

static void emit_buckets(const struct row *row, struct emit *out)
{
	const struct spread *spread = row->spread;

	if (!has_every_bucket(row)) {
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

static void emit_samples(struct row *row, struct span span, double seconds, struct emit *out)
{
	const struct samples_step *samples = &row->samples;

	sum_samples(row, span);
	emit_uint(out, "count", samples->count);
	emit_wide(out, "sum", samples->sum);
	emit_uint_if(out, "min", samples->count > 0, samples->min);
	emit_uint_if(out, "max", samples->count > 0, samples->max);
	emit_real(out, "avg", divide(wide_to_double(samples->sum), (double)samples->count));
	emit_real(out, "rate", divide((double)samples->count, seconds));
	emit_percentiles(row, out);
	if (row->view->selection.request->buckets)
		emit_buckets(row, out);
}

static bool samples_are_zero(struct row *row, struct span span)
{
	struct samples_step sum = { 0 };

	add_samples(row, span, &sum, NULL);
	return sum.count == 0;
}

/* Ratios. */

/* A level or a gauge counts with its mean. */
static struct number side_of(const struct row *row, enum side side, struct span span)
{
	struct samples_step sum = { 0 };
	struct number means = { 0 };

	for (const struct part *part = row->parts; part < row->parts + row->n_parts; part++) {
		const struct step_type *type = cell_step_type(part->cell->kind);
		struct span own = row_since_reset(row, part, span);

		if (part->role != side)
			continue;
		if (type == &count_type)
			sum.sum = wide_add(sum.sum,
					   count_part_sum(row->view->selection.tally, part, own));
		else if (type == &samples_type)
			samples_read(window_of(part), own, &sum, NULL);
		else
			means = number_add(means, number_of_real(track_part_mean(row, part, span)));
	}
	return number_add(number_of_wide(sum.sum), means);
}

static void emit_ratio(struct row *row, struct span span, double seconds, struct emit *out)
{
	struct number numerator = side_of(row, SIDE_NUMERATOR, span);
	struct number denominator = side_of(row, SIDE_DENOMINATOR, span);

	(void)seconds;
	emit_number(out, "numerator", numerator);
	emit_number(out, "denominator", denominator);
	emit_real(out, "value", divide(number_to_double(numerator), number_to_double(denominator)));
}

static bool ratio_is_zero(struct row *row, struct span span)
{
	return number_to_double(side_of(row, SIDE_NUMERATOR, span)) == 0 &&
	       number_to_double(side_of(row, SIDE_DENOMINATOR, span)) == 0;
}

const struct figure *figure_of(enum shm_kind kind)
{

	static const struct figure samples = { NULL, emit_samples, samples_are_zero };
	static const struct figure ratio = { NULL, emit_ratio, ratio_is_zero };
	static const struct figure *const figures[SHM_KINDS] = {
		[SHM_COUNTER] = &count_figure, [SHM_LEVEL] = &track_figure,
		[SHM_GAUGE] = &track_figure,   [SHM_SAMPLER] = &samples,
		[SHM_PHASE] = &samples,	       [SHM_RATIO] = &ratio,
	};

	return figures[kind];
}
