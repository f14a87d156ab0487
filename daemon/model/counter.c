/* Reads counters, for queries and for statd_read(). */
#include "daemon/model/counter.h"

#include "daemon/model/cell.h"
#include "daemon/model/client.h"

#include <errno.h>
#include <math.h>

void counter_open(struct counter_reader *reader, const struct model *model, const struct cell *cell,
		  struct span span)
{
	const struct cell *data = cell_data(cell);

	reader->steps = (struct count_reader){
		.older = (const void *)data->window.steps,
		.n_older = data->window.n,
		.newer = reader->recent,
		.n_newer = recent_steps(&model->recent, data->column, span.from, reader->recent),
		.to = span.to,
	};
}

/* Newest first, ending with 0 if the birth is among them. */
static size_t trend_marks(const struct timeline *timeline, const struct app *app,
			  struct birth birth, uint64_t ret[TREND_MARKS_MAX])
{
	size_t n = 0;

	for (size_t i = timeline->n_marks; i-- > 0 && n < TREND_MARKS_MAX - 1;) {
		const struct mark *mark = &timeline->marks[i];

		if (mark->time < birth.seen)
			break;
		if (!(mark->keeps & (KEEP_TREND | tier_keeps(TIER_THREAD))) ||
		    gaps_contain(&app->gaps, mark->time))
			continue;
		ret[n++] = mark->time;
		if (timeline->now - mark->time >= TIMELINE_TREND_NS)
			return n;
	}
	ret[n] = 0;
	return n + 1;
}

void counter_trend_begin(struct counter_trend *trend, const struct model *model,
			 const struct app *app, struct birth birth)
{
	uint64_t now = model->timeline.now;

	trend->n = trend_marks(&model->timeline, app, birth, trend->marks);
	for (size_t i = 0; i < trend->n; i++) {
		uint64_t time = trend->marks[i] ? trend->marks[i] : birth.start;

		trend->points[i] = (struct trend_point){ now > time ? now - time : 0, 0 };
	}
}

void counter_trend_add(struct counter_trend *trend, const struct counter_reader *reader)
{
	struct count_reader steps = reader->steps;

	for (size_t i = 0; i < trend->n; i++)
		trend->points[i].amount +=
			wide_to_double(count_read_back(&steps, trend->marks[i]).sum);
}

int model_reading(struct model *model, uint64_t client, uint32_t handle, struct shm_reading *ret)
{
	const struct client *known = client_find(model, client);
	const struct binding *binding = known ? binding_find(known, handle) : NULL;
	const struct cell *cell = binding ? binding->process_cell : NULL;
	uint64_t now = model->timeline.now, from;
	struct counter_reader reader;
	struct counter_trend points;
	struct wide in_second, sum;
	const struct app *app;
	struct trend trend;

	if (!cell || cell->kind != SHM_COUNTER)
		return -ENOENT;
	app = cell->series->app;
	counter_open(&reader, model, cell, (struct span){ 0, UINT64_MAX });
	counter_trend_begin(&points, model, app, cell->birth);
	counter_trend_add(&points, &reader);
	trend = trend_of(points.points, points.n);
	from = timeline_start(&model->timeline, HORIZON_1S, app->owner.birth.start, &app->gaps);
	in_second = count_read_back(&reader.steps, from).sum;
	sum = count_read_back(&reader.steps, 0).sum;
	if (cell->birth.seen > from)
		from = cell->birth.start;
	*ret = (struct shm_reading){
		.sum = sum.hi ? UINT64_MAX : sum.lo,
		.rate = now > from ? wide_to_double(in_second) / ((double)(now - from) / NS_PER_S)
				   : NAN,
		.avg = trend.avg,
		.avg_of_avg = trend.avg_of_avg,
		.sd = trend.sd,
		.predicted = trend.predicted,
	};
	return 0;
}
