/* The fields of counters, and what statd_read() gives. */
#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/query/row.h"

#include <errno.h>

/* A counter's window with its staged steps, to be read back as far as `from`. */
struct counter {
	struct count_reader reader;
	struct count_step staged[STAGE_ROWS];
};

static void counter_open(struct counter *counter, const struct model *model,
			 const struct cell *cell, struct span span)
{
	const struct cell *data = cell_data(cell);

	counter->reader = (struct count_reader){
		.older = (const void *)data->window.steps,
		.n_older = data->window.n,
		.newer = counter->staged,
		.n_newer = stage_steps(&model->stage, data->column, span.from, counter->staged),
		.to = span.to,
	};
}

struct wide count_part_sum(const struct model *model, const struct part *part, struct span span)
{
	struct counter counter;

	counter_open(&counter, model, part->cell, span);
	return count_read_back(&counter.reader, span.from).sum;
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

static void recent_begin(struct recent *recent, const struct model *model, const struct app *app,
			 struct birth birth)
{
	uint64_t now = model->timeline.now;

	recent->n = trend_marks(&model->timeline, app, birth, recent->marks);
	for (size_t i = 0; i < recent->n; i++) {
		uint64_t time = recent->marks[i] ? recent->marks[i] : birth.start;

		recent->points[i] = (struct trend_point){ now > time ? now - time : 0, 0 };
	}
}

/* Programs pace themselves by the trend, so no reset disturbs it. */
static void recent_add(struct recent *recent, struct count_reader reader)
{
	for (size_t i = 0; i < recent->n; i++)
		recent->points[i].amount +=
			wide_to_double(count_read_back(&reader, recent->marks[i]).sum);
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
	recent_begin(&row->recent, row->view->selection.model, row->series->app, birth);
	return 0;
}

/* The peaks of two parts need not coincide, so that of their sum is unknown; and a kin's own cell
 * is such a sum already. */
static int add(struct row *row, const struct part *part)
{
	const struct owner *owner = part->cell->owner;
	struct counter counter;

	counter_open(&counter, row->view->selection.model, part->cell,
		     row->is_first_pass ? (struct span){ 0, row->keeper ? row->now : UINT64_MAX }
					: row->spans[0]);
	if (row->is_first_pass)
		recent_add(&row->recent, counter.reader);
	for (size_t i = 0; i < row->n_spans; i++) {
		struct count_step *all = &row->sums[i].count, own;

		counter.reader.to = row->spans[i].to;
		own = count_read_back(&counter.reader,
				      row_since_reset(row, part, row->spans[i]).from);
		all->sum = wide_add(all->sum, own.sum);
		if (own.peak > 0)
			all->peak = all->peak == 0 && owner->kin != owner ? own.peak : NAN;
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

int model_reading(struct model *model, uint64_t client, uint32_t handle, struct shm_reading *ret)
{
	const struct client *known = client_find(model, client);
	const struct binding *binding = known ? binding_find(known, handle) : NULL;
	const struct cell *cell = binding ? binding->member : NULL;
	struct span second = { .to = model->timeline.now };
	struct wide in_second, sum;
	struct counter counter;
	struct recent recent;
	const struct app *app;
	struct trend trend;

	if (!cell || cell->kind != SHM_COUNTER)
		return -ENOENT;
	app = cell->series->app;
	second.from =
		timeline_start(&model->timeline, HORIZON_1S, app->owner.birth.start, &app->blind);
	counter_open(&counter, model, cell, (struct span){ 0, UINT64_MAX });
	recent_begin(&recent, model, app, cell->birth);
	recent_add(&recent, counter.reader);
	trend = trend_of(recent.points, recent.n);
	in_second = count_read_back(&counter.reader, second.from).sum;
	sum = count_read_back(&counter.reader, 0).sum;
	*ret = (struct shm_reading){
		.sum = sum.hi ? UINT64_MAX : sum.lo,
		.rate = divide(wide_to_double(in_second),
			       span_seconds(span_lived(second, cell->birth, UINT64_MAX))),
		.avg = trend.avg,
		.avg_of_avg = trend.avg_of_avg,
		.sd = trend.sd,
		.predicted = trend.predicted,
	};
	return 0;
}
