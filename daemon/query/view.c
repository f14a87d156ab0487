#include "daemon/query/view.h"
#include "daemon/trace/trace.h"

#include <errno.h>

/* Every window keeps the edges of every `for`, so no one user may have them all. */
#define FORS_PER_USER 64

static void pin(struct view *view)
{
	struct model *model = view->selection.model;
	struct pin *added = &view->pins[view->n_pins++];

	added->caller = view->selection.caller;
	added->time = timeline_pin(&model->timeline);
	added->is_start = view->n_pins == 1;
	LIST_INSERT_HEAD(&model->pins, added, sibling);
}

static int start_interval(struct view *view, struct op_call *call)
{
	size_t all = 0, own = 0;
	const struct pin *other;

	LIST_FOREACH(other, &view->selection.model->pins, sibling) {
		all += other->is_start;
		own += other->is_start && other->caller.uid == call->caller.uid;
	}
	if (all == TIMELINE_PINS / 2 || own == FORS_PER_USER)
		return op_fail(call, -EBUSY,
			       "for: %zu intervals are being measured, and %s may measure no more",
			       own == FORS_PER_USER ? own : all,
			       own == FORS_PER_USER ? "one user" : "the daemon");
	view->ignores_reset = true;
	pin(view);
	return 0;
}

static int choose_horizons(struct view *view, struct op_call *call)
{
	uint32_t kept = view->selection.source == TIER_APP ? HORIZONS_ALL : HORIZONS_BELOW_APP;
	uint32_t missing = call->request->for_ns ? 0 : call->request->over & ~kept;

	if (missing)
		return op_fail(call, -EINVAL,
			       "over: %s is kept only for whole apps; by thread, type, group or "
			       "process, or with pid, type or group, there are 1s, 10s and total",
			       request_horizon_name((enum request_horizon)__builtin_ctz(missing)));
	view->horizons = call->request->over ? call->request->over : kept;
	return 0;
}

int view_open(struct view *view, struct op_call *call, enum tier by)
{
	const struct request *request = call->request;

	selection_init(&view->selection, call->backend->model, request, call->caller, by);
	view->rows_left = INT64_MAX;
	if (request_bool(request, "lifetime", &view->ignores_reset, call->why) < 0 ||
	    request_integer(request, "limit", 0, INT64_MAX, &view->rows_left, call->why) < 0 ||
	    choose_horizons(view, call) < 0)
		return -EINVAL;
	return request->for_ns ? start_interval(view, call) : 0;
}

int view_finish(struct view *view)
{
	if (view->n_pins == 1)
		pin(view);
	return 0;
}

void view_done(struct view *view)
{
	for (size_t i = 0; i < view->n_pins; i++) {
		timeline_unpin(&view->selection.model->timeline, view->pins[i].time);
		LIST_REMOVE(&view->pins[i], sibling);
	}
	rows_done(&view->rows);
	selection_done(&view->selection);
}

void view_refresh(struct view *view)
{
	const struct timeline *timeline = &view->selection.model->timeline;
	const struct app *app = view->selection.app;
	uint64_t from = UINT64_MAX;

	if (view->spans_app == app->owner.id && view->spans_time == timeline->now)
		return;
	view->spans_app = app->owner.id;
	view->spans_time = timeline->now;
	view->n_spans = 0;
	if (view->n_pins == 2) {
		view->names[0] = "for";
		view->spans[view->n_spans++] =
			(struct span){ view->pins[0].time, view->pins[1].time };
		return;
	}
	for (enum horizon h = 0; h < HORIZONS; h++) {
		uint64_t start = timeline_start(timeline, h, app->owner.birth.start, &app->gaps);

		/* After a gap a short horizon may reach far back, but never past a longer one. */
		from = start < from ? start : from;
		if (!(view->horizons & 1u << h))
			continue;
		view->names[view->n_spans] = request_horizon_name((enum request_horizon)h);
		view->spans[view->n_spans++] = (struct span){ from, timeline->now };
	}
}

uint64_t view_end_of(const struct view *view, const struct part *part)
{
	const struct request *request = view->selection.request;
	const struct owner *owner = part->row;
	const struct app *app = app_of(owner);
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

double span_seconds(struct span span)
{
	return span.to > span.from ? (double)(span.to - span.from) / (double)NS_PER_S : 0;
}

void emit_number(struct emit *out, const char *key, struct number number)
{
	if (number.type == NUMBER_INT)
		emit_int(out, key, number.integer);
	else
		emit_real(out, key, number_to_double(number));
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

void emit_wide(struct emit *out, const char *key, struct wide value)
{
	emit_number(out, key, number_of_wide(value));
}

void emit_series(struct emit *out, const struct series *series, const struct series *labelled,
		 uint32_t labels)
{
	static const char *const phase_kinds[] = {
		[SHM_CONCURRENT] = "concurrent", [SHM_PAUSE] = "pause", [SHM_STALL] = "stall"
	};
	static const char *const merges[] = {
		[SHM_MERGE_SUM] = "sum", [SHM_MERGE_MAX] = "max", [SHM_MERGE_MIN] = "min"
	};
	const struct series_key *key = &series->key;

	emit_string(out, "name", key->name);
	emit_string(out, "kind", shm_kind_name(key->kind));
	emit_string(out, "unit", key->kind == SHM_PHASE ? "ns" : key->unit[0] ? key->unit : NULL);
	emit_string(out, "help", series->help);
	emit_object(out, "labels");
	for (size_t i = 0; i < labelled->key.n_labels; i++)
		if (labels >> i & 1)
			emit_string(out, labelled->labels[i].key, labelled->labels[i].value);
	emit_end(out);
	if (key->kind == SHM_PHASE)
		emit_string(out, "phase_kind", phase_kinds[key->phase_kind]);
	if (key->kind == SHM_GAUGE)
		emit_string(out, "merge", merges[series->merge]);
	if (key->kind == SHM_RATIO) {
		emit_string(out, "numerator_name", key->numerator);
		emit_string(out, "denominator_name", key->denominator);
	}
}
