#include "daemon/tally/figure.h"

#include "daemon/tally/cell.h"
#include "daemon/tally/client.h"
#include "stats/count.h"
#include "stats/trend.h"

#include <errno.h>
#include <math.h>

static struct span since_reset(const struct row *row, const struct part *part, struct span span)
{
	uint64_t reset = row->view->ignores_reset ? 0 : part->cell->series->reset;

	return (struct span){ reset > span.from ? reset : span.from, span.to };
}

double row_seconds(const struct row *row, struct span span)
{
	struct span all = { UINT64_MAX, 0 };

	for (const struct part *part = row->parts; part < row->parts + row->n_parts; part++) {
		struct span lived = span_lived(since_reset(row, part, span), part->cell->birth,
					       view_end_of(row->view, part));

		if (lived.to > lived.from && lived.from < all.from)
			all.from = lived.from;
		if (lived.to > lived.from && lived.to > all.to)
			all.to = lived.to;
	}
	return span_seconds(all);
}

static double divide(double dividend, double divisor)
{
	return divisor != 0 ? dividend / divisor : NAN;
}

static const struct window *window_of(const struct part *part)
{
	return &cell_data(part->cell)->window;
}

/* Counters. */

/* The peaks of two parts need not coincide, so that of their sum is unknown. A kin's own cell is
 * such a sum already. */
static struct count_step count_of(const struct row *row, struct span span)
{
	struct count_step all = { 0 };

	for (const struct part *part = row->parts; part < row->parts + row->n_parts; part++) {
		struct count_step own = count_read(window_of(part), since_reset(row, part, span));
		const struct owner *owner = part->cell->owner;

		all.sum = wide_add(all.sum, own.sum);
		if (own.peak > 0)
			all.peak = all.peak == 0 && owner->kin != owner ? own.peak : NAN;
	}
	return all;
}

static void emit_count(struct row *row, struct span span, double seconds, struct emit *out)
{
	struct count_step count = count_of(row, span);
	double rate = divide(wide_to_double(count.sum), seconds);

	emit_wide(out, "sum", count.sum);
	emit_real(out, "rate", rate);
	emit_real(out, "rate_max", isnan(rate) || rate > count.peak ? rate : count.peak);
}

static bool count_is_zero(const struct row *row, struct span span)
{
	return wide_to_double(count_of(row, span).sum) == 0;
}

/* Programs pace themselves by the trend, so no reset disturbs it. */
static struct trend trend_of_parts(const struct timeline *timeline, const struct part *parts,
				   size_t n_parts)
{
	const struct app *app = parts->cell->series->app;
	struct birth birth = parts->cell->birth;
	struct trend_point points[TIMELINE_MARKS + 1];
	struct span step = { .to = timeline->now };
	double amount = 0;
	size_t n = 0;

	for (size_t i = 1; i < n_parts; i++)
		if (parts[i].cell->birth.start < birth.start)
			birth = parts[i].cell->birth;
	if (birth.start > timeline->now)
		birth.start = timeline->now;
	for (size_t i = timeline->n_marks; step.to > 0; step.to = step.from) {
		while (i > 0 &&
		       (!(timeline->marks[i - 1].keeps & (KEEP_TREND | tier_keeps(TIER_THREAD))) ||
			blind_hides(&app->blind, timeline->marks[i - 1].time)))
			i--;
		step.from = i > 0 ? timeline->marks[--i].time : 0;
		if (step.from < birth.seen)
			step.from = 0;
		for (size_t p = 0; p < n_parts; p++)
			amount += wide_to_double(count_read(window_of(&parts[p]), step).sum);
		points[n].ago = timeline->now - (step.from ? step.from : birth.start);
		points[n++].amount = amount;
		if (timeline->now - step.from >= TIMELINE_TREND_NS)
			break;
	}
	return trend_of(points, n);
}

static void emit_trend(const struct row *row, struct emit *out)
{
	struct trend trend =
		trend_of_parts(&row->view->selection.tally->timeline, row->parts, row->n_parts);

	emit_object(out, "trend");
	emit_real(out, "avg", trend.avg);
	emit_real(out, "avg_of_avg", trend.avg_of_avg);
	emit_real(out, "sd", trend.sd);
	emit_real(out, "predicted", trend.predicted);
	emit_end(out);
}

int tally_reading(struct tally *tally, uint64_t client, uint32_t handle, struct shm_reading *ret)
{
	const struct client *known = client_find(tally, client);
	const struct binding *binding = known ? binding_find(known, handle) : NULL;
	struct part part = { .cell = binding ? binding->member : NULL };
	struct span second = { .to = tally->timeline.now };
	const struct app *app;
	struct trend trend;
	struct wide sum;

	if (!part.cell || part.cell->kind != SHM_COUNTER)
		return -ENOENT;
	app = part.cell->series->app;
	sum = count_read(window_of(&part), second).sum;
	second.from =
		timeline_start(&tally->timeline, HORIZON_1S, app->owner.birth.start, &app->blind);
	trend = trend_of_parts(&tally->timeline, &part, 1);
	*ret = (struct shm_reading){
		.sum = sum.hi ? UINT64_MAX : sum.lo,
		.rate = divide(wide_to_double(count_read(window_of(&part), second).sum),
			       span_seconds(span_lived(second, part.cell->birth, UINT64_MAX))),
		.avg = trend.avg,
		.avg_of_avg = trend.avg_of_avg,
		.sd = trend.sd,
		.predicted = trend.predicted,
	};
	return 0;
}

/* Samplers and phases. */

static void add_samples(const struct row *row, struct span span, struct samples_step *sum,
			struct spread *spread)
{
	for (const struct part *part = row->parts; part < row->parts + row->n_parts; part++)
		samples_read(window_of(part), since_reset(row, part, span), sum, spread);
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

static void emit_percentiles(const struct row *row, struct emit *out)
{
	static const char *const names[] = { "p50", "p90", "p99", "p999" };
	static const uint32_t thousandths[] = { 500, 900, 990, 999 };
	uint64_t values[sizeof(names) / sizeof(names[0])] = { 0 };
	const struct samples_step *samples = &row->samples;
	bool known = samples->count > 0 && row->spread->total == samples->count;
	size_t n = sizeof(names) / sizeof(names[0]);

	if (known)
		spread_percentiles(row->spread, samples->min, samples->max, thousandths, n, values);
	for (size_t i = 0; i < n; i++)
		emit_uint_if(out, names[i], known, values[i]);
}

static void emit_buckets(const struct row *row, struct emit *out)
{
	const struct spread *spread = row->spread;

	if (spread->total != row->samples.count) {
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

static bool samples_are_zero(const struct row *row, struct span span)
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
		struct span own = since_reset(row, part, span);

		if (part->role != side)
			continue;
		if (type == &count_type)
			sum.sum = wide_add(sum.sum, count_read(window_of(part), own).sum);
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

static bool ratio_is_zero(const struct row *row, struct span span)
{
	return number_to_double(side_of(row, SIDE_NUMERATOR, span)) == 0 &&
	       number_to_double(side_of(row, SIDE_DENOMINATOR, span)) == 0;
}

const struct figure *figure_of(enum shm_kind kind)
{
	static const struct figure count = { emit_trend, emit_count, count_is_zero };
	static const struct figure samples = { NULL, emit_samples, samples_are_zero };
	static const struct figure ratio = { NULL, emit_ratio, ratio_is_zero };
	static const struct figure *const figures[SHM_KINDS] = {
		[SHM_COUNTER] = &count,	  [SHM_LEVEL] = &track_figure, [SHM_GAUGE] = &track_figure,
		[SHM_SAMPLER] = &samples, [SHM_PHASE] = &samples,      [SHM_RATIO] = &ratio,
	};

	return figures[kind];
}
