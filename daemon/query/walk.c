/* Chooses a request's spans of time, and says what holds for a row in them. */
#include "daemon/query/walk.h"

#include "daemon/model/missing.h"
#include "daemon/trace/trace.h"

#include <errno.h>

/* Every window keeps the edges of every `for`, so no one user may have them all. */
#define FORS_PER_USER 64

static void pin(struct row_walk *walk)
{
	struct model *model = walk->selection.model;
	struct pin *added = &walk->pins[walk->n_pins++];

	added->caller = walk->selection.caller;
	added->time = timeline_pin(&model->timeline);
	added->is_start = walk->n_pins == 1;
	LIST_INSERT_HEAD(&model->pins, added, sibling);
}

static int start_interval(struct row_walk *walk, struct op_call *call)
{
	size_t all = 0, own = 0;
	const struct pin *other;

	LIST_FOREACH(other, &walk->selection.model->pins, sibling) {
		all += other->is_start;
		own += other->is_start && other->caller.uid == call->caller.uid;
	}
	if (all == TIMELINE_PINS / 2 || own == FORS_PER_USER)
		return op_fail(call, -EBUSY,
			       "for: %zu intervals are being measured, and %s may measure no more",
			       own == FORS_PER_USER ? own : all,
			       own == FORS_PER_USER ? "one user" : "the daemon");
	pin(walk);
	return 0;
}

static int choose_horizons(struct row_walk *walk, struct op_call *call)
{
	const struct request *request = call->request;
	uint32_t kept = walk->selection.source == TIER_APP ? HORIZONS_ALL : HORIZONS_BELOW_APP;
	uint32_t unkept = request->over & ~kept;

	if (unkept)
		return op_fail(call, -EINVAL,
			       "over: %s is kept only for whole apps; by thread, type, group or "
			       "process, or with pid, type or group, there are 1s, 10s and total",
			       horizon_name((enum horizon)__builtin_ctz(unkept)));
	walk->horizons = request->for_ns ? 0 : request->over ? request->over : kept;
	if (request->buckets != UINT32_MAX && request->buckets & ~walk->horizons)
		return op_fail(call, -EINVAL, "buckets: names a horizon that the rows do not have");
	return 0;
}

int walk_open(struct row_walk *walk, struct op_call *call, enum tier by)
{
	const struct request *request = call->request;

	selection_init(&walk->selection, call->backend->model, request, call->caller, by);
	walk->rows_left = request->has_limit ? request->limit : INT64_MAX;
	if (choose_horizons(walk, call) < 0)
		return -EINVAL;
	return request->for_ns ? start_interval(walk, call) : 0;
}

int walk_finish(struct row_walk *walk)
{
	if (walk->n_pins == 1)
		pin(walk);
	return 0;
}

void walk_done(struct row_walk *walk)
{
	for (size_t i = 0; i < walk->n_pins; i++) {
		timeline_unpin(&walk->selection.model->timeline, walk->pins[i].time);
		LIST_REMOVE(&walk->pins[i], sibling);
	}
	part_list_done(&walk->parts);
	selection_done(&walk->selection);
}

static void add_span(struct row_walk *walk, const char *name, struct span span, bool wants_buckets)
{
	walk->names[walk->n_spans] = name;
	walk->wants_buckets[walk->n_spans] = wants_buckets;
	walk->spans[walk->n_spans++] = span;
}

void walk_refresh(struct row_walk *walk)
{
	const struct selection *selection = &walk->selection;
	const struct timeline *timeline = &selection->model->timeline;
	uint32_t buckets = selection->request->buckets;
	uint64_t from = UINT64_MAX;

	if (walk->spans_app == selection->app->owner.id && walk->spans_time == timeline->now)
		return;
	walk->spans_app = selection->app->owner.id;
	walk->spans_time = timeline->now;
	walk->n_spans = 0;
	if (walk->n_pins == 2)
		add_span(walk, "for", (struct span){ walk->pins[0].time, walk->pins[1].time },
			 buckets != 0);
	for (enum horizon h = 0; h < HORIZONS; h++) {
		/* After a gap a short horizon may reach far back, but never past a longer one. */
		for (struct app *app = selection->app; app;
		     app = selection_sibling(selection, app)) {
			uint64_t start =
				timeline_start(timeline, h, app->owner.birth.start, &app->gaps);

			from = start < from ? start : from;
		}
		if (walk->horizons & 1u << h)
			add_span(walk, horizon_name(h), (struct span){ from, timeline->now },
				 buckets >> h & 1);
	}
}

uint64_t walk_end_of(const struct row_walk *walk, const struct row_part *part)
{
	const struct request *request = walk->selection.request;
	const struct owner *owner = part->row;
	const struct app *app = app_of(part->cell->owner);
	uint64_t end;

	if (!process_of(owner) && request->pid)
		owner = part->cell->owner->in[TIER_PROCESS];
	end = end_of(owner);
	if (!process_of(owner) && request->final && app->n_processes == 0)
		end = app->last_end;
	return end ? end : UINT64_MAX;
}

struct span span_lived(struct span span, struct birth birth, uint64_t end)
{
	if (birth.seen > span.to)
		return (struct span){ 0, 0 };
	/* A first harvest brings all since the start, even if that is just before the span. */
	return (struct span){ birth.seen > span.from ? birth.start : span.from,
			      end < span.to ? end : span.to };
}

struct span walk_since(const struct row_walk *walk, uint64_t reset, struct span span)
{
	const struct selection *selection = &walk->selection;
	const struct request *request = selection->request;
	const struct user *user = selection->app->user;
	uint64_t counted_since = selection->model->counted_since;

	/* Prometheus would take a reset for a restart, and lose what came since its last scrape. An
	 * export starts again only where it would otherwise fall. */
	if (request->for_export)
		reset = selection_sums_for_export(selection) && user->summed_since > counted_since
				? user->summed_since
				: counted_since;
	else if (request->lifetime || request->for_ns)
		reset = 0;
	if (reset > span.from)
		span.from = reset;
	return span;
}

const char *walk_missing(const struct row_walk *walk, const struct series *series,
			 const struct row_part *part, struct span lived)
{
	const struct selection *selection = &walk->selection;
	const struct owner *owner = selection->request->pid ? part->cell->owner : part->row;
	const char *cause = series_missing_in(series, process_of(owner), lived.from);

	if (!cause && selection->source == TIER_THREAD && selection->by != TIER_THREAD &&
	    app_misses_threads(series->app, lived.from))
		return "thread_rows";
	return cause;
}

bool series_is_enabled(const struct op_call *call, const struct series *series, pid_t pid)
{
	const struct app *app = series->app;
	struct shm_subject subject = {
		.uid = app->user->uid,
		.pid = pid,
		.app = app->owner.name,
		.kind = series->key.kind,
		.name = series->key.name,
		.labels = series->key.labels,
		.n_labels = series->key.n_labels,
		.systemd_unit = app->systemd_unit,
	};

	return trace_is_enabled(call->backend->trace, &subject);
}
