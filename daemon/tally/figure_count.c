/* The fields of counters, and what statd_read() gives. */
#include "daemon/tally/cell.h"
#include "daemon/tally/client.h"
#include "daemon/tally/figure.h"
#include "stats/trend.h"

#include <errno.h>
#include <math.h>

/* Finest steps of TIMELINE_TREND_NS: any two in a row are longer than 100 ms. */
#define TREND_STEPS_MAX 48

/* A counter's window with its staged steps, to be read back as far as `from`. */
struct counter {
	struct count_reader reader;
	struct count_step staged[STAGE_ROWS];
};

static void counter_open(struct counter *counter, const struct tally *tally,
			 const struct cell *cell, struct span span)
{
	const struct cell *data = cell_data(cell);

	counter->reader = (struct count_reader){
		.older = (const void *)data->window.steps,
		.n_older = data->window.n,
		.newer = counter->staged,
		.n_newer = stage_steps(&tally->stage, data->column, span.from, counter->staged),
		.to = span.to,
	};
}

struct wide count_part_sum(const struct tally *tally, const struct part *part, struct span span)
{
	struct counter counter;

	counter_open(&counter, tally, part->cell, span);
	return count_read_back(&counter.reader, span.from).sum;
}

/*
 * For spans that end together, shortest first. The peaks of two parts need not coincide, so that of
 * their sum is unknown; and a kin's own cell is such a sum already.
 */
static void read_spans(const struct row *row, const struct span *spans, size_t n,
		       struct count_step *ret)
{
	memset(ret, 0, n * sizeof(*ret));
	for (const struct part *part = row->parts; part < row->parts + row->n_parts; part++) {
		const struct owner *owner = part->cell->owner;
		struct counter counter;

		counter_open(&counter, row->view->selection.tally, part->cell, spans[n - 1]);
		for (size_t i = 0; i < n; i++) {
			struct count_step own = count_read_back(
				&counter.reader, row_since_reset(row, part, spans[i]).from);

			ret[i].sum = wide_add(ret[i].sum, own.sum);
			if (own.peak > 0)
				ret[i].peak =
					ret[i].peak == 0 && owner->kin != owner ? own.peak : NAN;
		}
	}
}

/* The view's horizons are read together, in one pass over each window. */
static struct count_step count_of(struct row *row, struct span span)
{
	const struct view *view = row->view;
	struct count_step count;

	for (size_t i = 0; i < view->n_spans; i++) {
		if (view->spans[i].from != span.from || view->spans[i].to != span.to)
			continue;
		if (!row->has_counts)
			read_spans(row, view->spans, view->n_spans, row->counts);
		row->has_counts = true;
		return row->counts[i];
	}
	read_spans(row, &span, 1, &count);
	return count;
}

static void emit_count(struct row *row, struct span span, double seconds, struct emit *out)
{
	struct count_step count = count_of(row, span);
	double rate = divide(wide_to_double(count.sum), seconds);

	emit_wide(out, "sum", count.sum);
	emit_real(out, "rate", rate);
	emit_real(out, "rate_max", isnan(rate) || rate > count.peak ? rate : count.peak);
}

static bool count_is_zero(struct row *row, struct span span)
{
	return wide_to_double(count_of(row, span).sum) == 0;
}

/* The marks of the last seconds, newest first, ending with 0 if the birth is among them. */
static size_t trend_marks(const struct timeline *timeline, const struct app *app,
			  struct birth birth, uint64_t ret[TREND_STEPS_MAX])
{
	size_t n = 0;

	for (size_t i = timeline->n_marks; i-- > 0 && n < TREND_STEPS_MAX - 1;) {
		const struct mark *mark = &timeline->marks[i];

		if (mark->time < birth.seen)
			break;
		if (!(mark->keeps & (KEEP_TREND | tier_keeps(TIER_THREAD))) ||
		    blind_hides(&app->blind, mark->time))
			continue;
		ret[n++] = mark->time;
		if (timeline->now - mark->time >= TIMELINE_TREND_NS)
			return n;
	}
	ret[n] = 0;
	return n + 1;
}

/* Programs pace themselves by the trend, so no reset disturbs it. */
static struct trend trend_of_parts(const struct tally *tally, const struct part *parts,
				   size_t n_parts)
{
	struct birth birth = parts->cell->birth;
	struct trend_point points[TREND_STEPS_MAX];
	uint64_t marks[TREND_STEPS_MAX], now = tally->timeline.now;
	size_t n;

	for (size_t p = 1; p < n_parts; p++)
		if (parts[p].cell->birth.start < birth.start)
			birth = parts[p].cell->birth;
	n = trend_marks(&tally->timeline, parts->cell->series->app, birth, marks);
	for (size_t i = 0; i < n; i++) {
		uint64_t time = marks[i] ? marks[i] : birth.start;

		points[i] = (struct trend_point){ now > time ? now - time : 0, 0 };
	}
	for (size_t p = 0; p < n_parts; p++) {
		struct counter counter;

		counter_open(&counter, tally, parts[p].cell,
			     (struct span){ marks[n - 1], UINT64_MAX });
		for (size_t i = 0; i < n; i++)
			points[i].amount +=
				wide_to_double(count_read_back(&counter.reader, marks[i]).sum);
	}
	return trend_of(points, n);
}

static void emit_trend(const struct row *row, struct emit *out)
{
	struct trend trend = trend_of_parts(row->view->selection.tally, row->parts, row->n_parts);

	emit_object(out, "trend");
	emit_real(out, "avg", trend.avg);
	emit_real(out, "avg_of_avg", trend.avg_of_avg);
	emit_real(out, "sd", trend.sd);
	emit_real(out, "predicted", trend.predicted);
	emit_end(out);
}

const struct figure count_figure = { emit_trend, emit_count, count_is_zero };

int tally_reading(struct tally *tally, uint64_t client, uint32_t handle, struct shm_reading *ret)
{
	const struct client *known = client_find(tally, client);
	const struct binding *binding = known ? binding_find(known, handle) : NULL;
	struct part part = { .cell = binding ? binding->member : NULL };
	struct span second = { .to = tally->timeline.now };
	struct wide in_second, sum;
	struct counter counter;
	const struct app *app;
	struct trend trend;

	if (!part.cell || part.cell->kind != SHM_COUNTER)
		return -ENOENT;
	app = part.cell->series->app;
	second.from =
		timeline_start(&tally->timeline, HORIZON_1S, app->owner.birth.start, &app->blind);
	counter_open(&counter, tally, part.cell, (struct span){ 0, UINT64_MAX });
	in_second = count_read_back(&counter.reader, second.from).sum;
	sum = count_read_back(&counter.reader, 0).sum;
	trend = trend_of_parts(tally, &part, 1);
	*ret = (struct shm_reading){
		.sum = sum.hi ? UINT64_MAX : sum.lo,
		.rate = divide(wide_to_double(in_second),
			       span_seconds(span_lived(second, part.cell->birth, UINT64_MAX))),
		.avg = trend.avg,
		.avg_of_avg = trend.avg_of_avg,
		.sd = trend.sd,
		.predicted = trend.predicted,
	};
	return 0;
}
