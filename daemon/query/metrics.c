/* Turns the rows of other ops, and the daemon's health, into metrics. */
#include "daemon/query/metrics.h"

#include "base/digits.h"
#include "daemon/core/drops.h"
#include "daemon/model/app.h"
#include "daemon/model/series.h"
#include "daemon/query/op_list.h"
#include "daemon/query/op_mmu.h"
#include "daemon/query/op_states.h"
#include "daemon/query/op_status.h"

#include <config.h>
#include <errno.h>
#include <stdlib.h>

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define LABELS(...)                \
	(const struct shm_label[]) \
	{                          \
		__VA_ARGS__,       \
		{                  \
			NULL, NULL \
		}                  \
	}

struct metrics_cursor {
	struct op_call *call;
	size_t n_started; /* Sources. */
	struct request request;
	struct op_call source;
	const struct row_owner *app; /* Whose drops are being visited. */
	struct buffer disabled;	     /* Tells the last name that was said to be disabled. */
	unsigned drops_seen;	     /* A bit for each enum shm_drop. */
};

/* How a kind's series are exported. */
static const struct {
	enum metric_type type;
	enum field_id value;
} kinds[SHM_KINDS] = {
	[SHM_COUNTER] = { METRIC_COUNTER, FIELD_SUM },
	[SHM_LEVEL] = { METRIC_GAUGE, FIELD_VALUE },
	[SHM_GAUGE] = { METRIC_GAUGE, FIELD_VALUE },
	[SHM_SAMPLER] = { METRIC_HISTOGRAM, FIELD_SUM },
	[SHM_PHASE] = { METRIC_HISTOGRAM, FIELD_SUM },
	[SHM_RATIO] = { METRIC_GAUGE, FIELD_VALUE },
};

/* The daemon's own metrics. Patterns select these by name, as they do the clients'. */
#define COUNTER(id, ...) static const struct metric id = { __VA_ARGS__, .type = METRIC_COUNTER }
#define GAUGE(id, ...) static const struct metric id = { __VA_ARGS__, .type = METRIC_GAUGE }

COUNTER(state_time, "statd.state", "ns", "Time that threads have spent in each state.");
COUNTER(state_entries, "statd.state.entries", NULL, "Entries into each state.");
GAUGE(mmu_ratio, "statd.mmu.ratio", NULL,
      "Least share of running time in any window of this many seconds, over the horizon.",
      .merges_by_min = true);
GAUGE(mmu_exact, "statd.mmu.exact", NULL,
      "0 if a pause that could matter was lost, late or switched off.", .merges_by_min = true);
GAUGE(app_processes, "statd.app.processes", NULL, "Live processes of the app.");
COUNTER(app_dropped, "statd.app.dropped", NULL, "What was dropped of the app's writes, by cause.");
GAUGE(disabled, "statd.disabled", NULL, "1 while a rule disables any series of this name.");
GAUGE(disabling, "statd.disabling.rules", NULL, "Rules in force that disable series.");
COUNTER(dropped, "statd.dropped", NULL, "All that was dropped, by cause.");
GAUGE(build_info, "statd.build.info", NULL, "The daemon's version, as a label.");
GAUGE(uptime, "statd.uptime", "s", "Time since the daemon started.");
GAUGE(clients, "statd.clients", NULL, "Live client processes.");
GAUGE(series_held, "statd.series", NULL, "Series that the daemon holds.");
GAUGE(problems, "statd.problems", NULL, "Problems that statctl status lists.");
GAUGE(warnings, "statd.warnings", NULL, "Warnings that statctl status lists.");
COUNTER(harvest_time, "statd.harvest", "ns", "Time spent harvesting.");
COUNTER(ticks, "statd.ticks", NULL, "Ticks of the harvest.");
COUNTER(ticks_late, "statd.ticks.late", NULL, "Ticks more than 20 ms late.");
GAUGE(checkpoint_age, "statd.checkpoint.age", "ns", "Time since the last checkpoint.");

static struct number whole(uint64_t value)
{
	return number_of_wide((struct wide){ .lo = value });
}

static bool is_listed(const struct request_list *keys, const char *key)
{
	for (size_t i = 0; i < keys->n; i++)
		if (strcmp(keys->items[i], key) == 0)
			return true;
	return false;
}

/* `labels` may be NULL, or else ends with a NULL key. One with a NULL value is left out. */
static void yield_own(struct metrics_cursor *cursor, struct metric metric,
		      const struct row_owner *owner, const struct shm_label *labels,
		      struct number value)
{
	const struct request *request = cursor->call->request;
	struct shm_label all[SHM_LABELS_MAX];
	size_t n = 0;

	for (; labels && labels->key; labels++)
		if (labels->value)
			all[n++] = *labels;
	for (size_t i = 0; owner && i < owner->n_labels && n < SHM_LABELS_MAX; i++)
		all[n++] = owner->labels[i];
	if (value.type == NUMBER_NONE || !request_matches(request, metric.name, all, n))
		return;
	for (size_t i = 0; i < n; i++)
		if (!is_listed(&request->without, all[i].key))
			all[metric.n_labels++] = all[i];
	metric.labels = all;
	metric.owner = owner;
	metric.value = value;
	op_yield(cursor->call, &metric);
}

/* Once for each name in an app, whose rows come together. */
static void add_disabled(struct metrics_cursor *cursor, const struct get_row *row)
{
	const struct row_owner *owner = &row->owner;
	struct buffer key = { 0 };

	buffer_add_format(&key, "%u %s %s %s", (unsigned)owner->uid, owner->app,
			  owner->service ? owner->service : "", row->series.name);
	for (size_t i = 0; i < owner->n_labels; i++)
		buffer_add_format(&key, " %s=%s", owner->labels[i].key, owner->labels[i].value);
	if (!key.data || !cursor->disabled.data || strcmp(key.data, cursor->disabled.data) != 0)
		yield_own(cursor, disabled, owner, LABELS({ "name", row->series.name }), whole(1));
	buffer_done(&cursor->disabled);
	cursor->disabled = key;
}

static uint64_t start_of(const struct metrics_cursor *cursor, struct span span)
{
	return span.from <= span.to && span.from > 0
		       ? model_wall_at(cursor->call->backend->model, span.from)
		       : 0;
}

/* A series has its process's STATD_LABELS already, unless it stands for those past a limit. */
static size_t labels_of(const struct get_row *row, struct shm_label ret[SHM_LABELS_MAX])
{
	size_t n = row->series.n_labels;

	memcpy(ret, row->series.labels, n * sizeof(*ret));
	for (size_t i = 0; i < row->owner.n_labels && n < SHM_LABELS_MAX; i++) {
		size_t k = 0;

		while (k < n && strcmp(ret[k].key, row->owner.labels[i].key) != 0)
			k++;
		if (k == n)
			ret[n++] = row->owner.labels[i];
	}
	return n;
}

static bool is_gauge_of_app(const struct model *model, const struct row_owner *owner,
			    const char *name)
{
	for (const struct app *app = app_seek(model, owner->app);
	     app && strcmp(app->owner.name, owner->app) == 0; app = app_next(app)) {
		const struct series *series = series_seek(app, name);

		if (app->user->uid == owner->uid && series && strcmp(series->key.name, name) == 0 &&
		    series->key.kind != SHM_COUNTER && series->key.kind != SHM_PHASE)
			return true;
	}
	return false;
}

/* A gauge that is named after a series. It gives way to one of the app's own. */
static void add_derived(struct metrics_cursor *cursor, struct metric of, const char *suffix,
			const char *unit, const char *help, struct number value)
{
	char name[SHM_NAME_MAX + 1 + FIELD_NAME_SIZE];

	(void)stpcpy(stpcpy(stpcpy(name, of.name), "."), suffix);
	if (value.type != NUMBER_NONE &&
	    !is_gauge_of_app(cursor->call->backend->model, of.owner, name))
		op_yield(cursor->call,
			 &(struct metric){ name, unit, help, METRIC_GAUGE, of.kind, of.owner,
					   of.labels, of.n_labels, .value = value });
}

static void add_series(struct metrics_cursor *cursor, const void *get_row)
{
	const struct get_row *row = get_row;
	const struct row_series *series = &row->series;
	const struct get_figures *total = &row->figures[row->n_figures - 1];
	struct shm_label labels[SHM_LABELS_MAX];
	struct metric metric = {
		.name = series->name,
		.unit = series->unit,
		.help = series->help,
		.type = kinds[series->kind].type,
		.kind = series->kind,
		.owner = &row->owner,
		.labels = labels,
		.n_labels = labels_of(row, labels),
		.start = kinds[series->kind].type == METRIC_GAUGE ? 0
								  : start_of(cursor, total->span),
		.value = get_row_value(row, total, kinds[series->kind].value),
		.histogram = total->histogram,
		.recent = total->histogram ? row->figures : NULL,
		.exemplar = total->histogram && row->exemplar.wall ? &row->exemplar : NULL,
	};

	if (metric.value.type != NUMBER_NONE &&
	    (metric.type != METRIC_HISTOGRAM || metric.histogram))
		op_yield(cursor->call, &metric);
	if (series->kind == SHM_PHASE) {
		add_derived(cursor, metric, "open", NULL, "Timers that have begun and not ended.",
			    row->present[FIELD_OPEN]);
		add_derived(cursor, metric, "oldest_open", "ns",
			    "Age of the oldest timer that has not ended.",
			    row->present[FIELD_OLDEST]);
	}
	if (!series->enabled)
		add_disabled(cursor, row);
}

static void add_states(struct metrics_cursor *cursor, const void *states_row)
{
	const struct states_row *row = states_row;
	struct metric time = state_time, entries = state_entries;

	time.start = entries.start = start_of(cursor, row->horizons->span);
	for (size_t i = 0; i < row->horizons->n_states; i++) {
		const struct state_figures *state = &row->horizons->states[i];
		const struct shm_label *labels =
			LABELS({ "state", state->name }, { "type", row->owner.type });

		yield_own(cursor, time, &row->owner, labels, state->ns);
		yield_own(cursor, entries, &row->owner, labels, state->entries);
	}
}

static void add_mmu(struct metrics_cursor *cursor, const void *mmu_row)
{
	const struct mmu_row *row = mmu_row;

	for (size_t h = 0; h < row->n_horizons; h++) {
		for (size_t w = 0; w < row->n_windows; w++) {
			const struct mmu_row_window *window = &row->horizons[h].windows[w];
			char seconds[DIGITS_MAX + 1];
			const struct shm_label *labels =
				LABELS({ "horizon", row->horizons[h].name }, { "window", seconds });

			*digits_general(seconds, (double)window->window_ns / 1e9) = '\0';
			yield_own(cursor, mmu_ratio, &row->owner, labels,
				  number_of_real(window->value));
			yield_own(cursor, mmu_exact, &row->owner, labels, whole(window->exact));
		}
	}
}

static void add_drop(void *context, const char *cause, uint64_t count)
{
	struct metrics_cursor *cursor = context;

	for (enum shm_drop drop = 0; drop < SHM_DROPS; drop++)
		cursor->drops_seen |= (unsigned)(strcmp(cause, shm_drop_name(drop)) == 0) << drop;
	yield_own(cursor, cursor->app ? app_dropped : dropped, cursor->app,
		  LABELS({ "cause", cause }), whole(count));
}

static void add_processes(struct metrics_cursor *cursor, const void *app_row)
{
	const struct app_row *row = app_row;

	yield_own(cursor, app_processes, &row->owner, NULL, whole(row->processes));
}

static void add_app_drops(struct metrics_cursor *cursor, const void *app_row)
{
	struct row_owner app = ((const struct app_row *)app_row)->owner;

	cursor->app = &app;
	cursor->drops_seen = 0;
	drops_each_exported(cursor->call->backend->core->drops, &cursor->call->caller, app.uid,
			    app.app, add_drop, cursor);
	/* increase() misses the first drop of a series that was not there at 0 before it. */
	for (enum shm_drop drop = 0; drop < SHM_DROPS; drop++)
		if (!(cursor->drops_seen >> drop & 1))
			add_drop(cursor, shm_drop_name(drop), 0);
	cursor->app = NULL;
}

static void add_health(struct metrics_cursor *cursor)
{
	const struct op_call *call = cursor->call;
	struct health health = health_of(call->backend, &call->caller);

	yield_own(cursor, build_info, NULL, LABELS({ "version", PACKAGE_VERSION }), whole(1));
	yield_own(cursor, uptime, NULL, NULL, number_of_real(health.uptime));
	yield_own(cursor, clients, NULL, NULL, whole(health.clients));
	yield_own(cursor, series_held, NULL, NULL, whole(health.series));
	yield_own(cursor, problems, NULL, NULL, whole(health.problems));
	yield_own(cursor, warnings, NULL, NULL, whole(health.warnings));
	yield_own(cursor, disabling, NULL, NULL, whole(health.disabling_rules));
	yield_own(cursor, harvest_time, NULL, NULL, whole(health.harvest.busy_ns));
	yield_own(cursor, ticks, NULL, NULL, whole(health.harvest.ticks));
	yield_own(cursor, ticks_late, NULL, NULL, whole(health.harvest.ticks_late));
	if (health.harvest.checkpoint_age_ns != UINT64_MAX)
		yield_own(cursor, checkpoint_age, NULL, NULL,
			  whole(health.harvest.checkpoint_age_ns));
	drops_each_exported(call->backend->core->drops, &call->caller, 0, NULL, add_drop, cursor);
}

#define OVER(horizon) (1u << HORIZON_##horizon)

/* The ops that are run, one after another. Only `get` applies the request's patterns itself. */
static const struct metric_source {
	const struct op *op;
	enum request_by by;
	uint32_t over;
	void (*add)(struct metrics_cursor *cursor, const void *row);
} sources[] = {
	{ &op_get, REQUEST_BY_APP, OVER(1M) | OVER(TOTAL), add_series },
	{ &op_states, REQUEST_BY_TYPE, OVER(TOTAL), add_states },
	{ &op_mmu, REQUEST_BY_APP, OVER(1M) | OVER(10M) | OVER(1H), add_mmu },
	{ &op_apps, REQUEST_BY_APP, 0, add_processes },
	{ &op_apps, REQUEST_BY_APP, 0, add_app_drops },
};

static int take_row(void *context, const struct op_call *call, const void *row)
{
	struct metrics_cursor *cursor = context;

	(void)call;
	sources[cursor->n_started - 1].add(cursor, row);
	return 0;
}

static int open_source(struct metrics_cursor *cursor, const struct metric_source *source)
{
	const struct op_call *call = cursor->call;

	cursor->request = *call->request;
	cursor->request.by = source->by;
	cursor->request.over = source->over;
	/* Drops are counted by the app's name, whatever service runs it. */
	cursor->request.for_export = source->add != add_app_drops;
	cursor->request.takes_exemplars =
		call->request->format && call->request->format->has_exemplars;
	if (source->op == &op_get && call->request->without.n > 0)
		cursor->request.by = REQUEST_BY_SERVICE;
	if (source->op != &op_get)
		cursor->request.match.n = cursor->request.exclude.n = 0;
	cursor->source = (struct op_call){
		.backend = call->backend,
		.request = &cursor->request,
		.caller = call->caller,
		.sink = { take_row, cursor },
	};
	return op_open(&cursor->source, source->op);
}

static int metrics_rows(struct op_call *call)
{
	struct metrics_cursor *cursor = call->cursor;
	int r;

	if (cursor->source.op) {
		r = op_next(&cursor->source);
		if (r == 0)
			op_close(&cursor->source);
	} else if (cursor->n_started < LENGTH(sources)) {
		r = open_source(cursor, &sources[cursor->n_started++]);
	} else {
		if (!call->request->app && !call->request->user)
			add_health(cursor);
		return 0;
	}
	return r < 0 ? op_fail(call, r, "%s", cursor->source.why) : 1;
}

static int metrics_open(struct op_call *call)
{
	struct metrics_cursor *cursor = calloc(1, sizeof(*cursor));

	if (!cursor)
		return -ENOMEM;
	if (call->request->without.n > 0)
		keep_expired_series(call);
	cursor->call = call;
	call->cursor = cursor;
	return 0;
}

static void metrics_close(struct op_call *call)
{
	struct metrics_cursor *cursor = call->cursor;

	op_close(&cursor->source);
	buffer_done(&cursor->disabled);
	free(cursor);
}

const struct op op_metrics = {
	.name = "metrics",
	.open = metrics_open,
	.rows = metrics_rows,
	.close = metrics_close,
};
