/* Writes the daemon's health and rows of `get` to the log. */
#include "daemon/serve/summary.h"

#include "base/buffer.h"
#include "base/units.h"
#include "daemon/core/log.h"
#include "daemon/query/op_get.h"
#include "daemon/query/op_status.h"
#include "daemon/query/query.h"

#include <errno.h>
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROWS_MAX 200 /* In one summary, which keeps under the journal's rate limit. */
#define LINE_SIZE 1000

struct summary {
	const struct backend *backend;
	struct event *timer;
	uint64_t interval;
	struct request request; /* Its patterns are the config's. */
	struct query *query;
	size_t n_rows;
};

/* What is logged of a series, as far as its kind has it. */
static const struct {
	enum field_id id;
	unsigned but_for; /* A set of kinds. */
} logged[] = {
	{ FIELD_VALUE, 0 },
	{ FIELD_COUNT, 0 },
	{ FIELD_SUM, KINDS_SAMPLED },
	{ FIELD_RATE, KINDS_SAMPLED },
	{ FIELD_MIN, KINDS_SAMPLED },
	{ FIELD_AVG, 0 },
	{ FIELD_P99, 0 },
	{ FIELD_MAX, 0 },
};

char *summary_of_health(char out[SUMMARY_SIZE], const struct backend *backend)
{
	struct health health =
		health_of(backend, &(struct caller){ .uid = geteuid(), .sees_all = true });
	char clients[UNITS_SIZE], series[UNITS_SIZE], dropped[UNITS_SIZE];

	(void)snprintf(
		out, SUMMARY_SIZE, "%.32s client%s, %.32s series, %.32s dropped%s",
		units_integer(clients, (int64_t)health.clients), health.clients == 1 ? "" : "s",
		units_integer(series, (int64_t)health.series),
		units_number(dropped, (double)health.dropped),
		health.problems + health.warnings > 0 ? "; statctl status has warnings" : "");
	return out;
}

/* The longest that fits in the interval. */
static enum horizon horizon_for(uint64_t interval)
{
	enum horizon horizon = HORIZON_10H;

	while (horizon > 0 && horizon_ns(horizon) > interval)
		horizon--;
	return horizon;
}

static void add_labels(struct buffer *line, const struct row_series *series)
{
	json_t *labels = json_object();
	char *text;

	for (size_t i = 0; i < series->n_labels; i++)
		json_object_set_new(labels, series->labels[i].key,
				    json_string(series->labels[i].value));
	text = series->n_labels > 0 ? json_dumps(labels, JSON_COMPACT) : NULL;
	if (text)
		buffer_add_text(line, text);
	free(text);
	json_decref(labels);
}

static void add_figures(struct buffer *line, const struct get_row *row)
{
	enum shm_kind kind = row->series.kind;
	const char *separator = "";

	for (size_t i = 0; i < sizeof(logged) / sizeof(*logged); i++) {
		const struct field *field = &field_table[logged[i].id];
		const char *unit = field_unit_of(field, kind, row->series.unit);
		char text[UNITS_SIZE];
		double value;

		if (!field_applies(field, kind) || logged[i].but_for & KIND_BIT(kind))
			continue;
		value = number_to_double(get_row_value(row, row->figures, field->id));
		buffer_add_format(line, "%s %s %s", separator, field->name,
				  kind == SHM_RATIO   ? units_percent(text, value)
				  : field->per_second ? units_rate(text, value, unit)
						      : units_value(text, value, unit));
		separator = ",";
	}
}

static int on_row(void *context, const struct op_call *call, const void *get_row)
{
	const struct get_row *row = get_row;
	struct summary *summary = context;
	struct buffer line = { 0 };

	(void)call;
	if (++summary->n_rows > ROWS_MAX)
		return 0;
	buffer_add_format(&line, "%s (%s) %s", row->owner.app, row->owner.user, row->series.name);
	add_labels(&line, &row->series);
	buffer_add_format(&line, " over %s:", row->figures->horizon);
	add_figures(&line, row);
	if (!line.failed)
		log_info("summary: %.*s", LINE_SIZE, line.data);
	buffer_done(&line);
	return 0;
}

static void end_query(struct summary *summary)
{
	query_free(summary->query);
	summary->query = NULL;
}

static void on_done(void *context, struct op_call *call, int error)
{
	struct summary *summary = context;

	if (error < 0)
		log_warning("summary: %s", *call->why ? call->why : strerror(-error));
	else if (summary->n_rows > ROWS_MAX)
		log_info("summary: and %zu more series; narrow summary.match",
			 summary->n_rows - ROWS_MAX);
	end_query(summary);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct summary *summary = context;
	const struct config_strings *match = &summary->backend->core->config.summary.match;
	char text[SUMMARY_SIZE];

	(void)fd, (void)what;
	log_info("summary: %s", summary_of_health(text, summary->backend));
	if (summary->query || match->n == 0)
		return;
	summary->n_rows = 0;
	summary->request = (struct request){
		.match = { (const char **)match->items, match->n },
		.over = 1u << horizon_for(summary->interval),
	};
	summary->query = query_start(summary->backend, &op_get, &summary->request,
				     (struct query_reader){ { on_row, summary }, on_done });
}

static void reload(void *self)
{
	struct summary *summary = self;

	end_query(summary);
	if (summary->interval == summary->backend->core->config.summary.interval)
		return;
	summary->interval = summary->backend->core->config.summary.interval;
	(void)event_del(summary->timer);
	if (summary->interval > 0)
		(void)daemon_set_timer(summary->timer, summary->interval);
}

static void stop(void *self)
{
	struct summary *summary = self;

	end_query(summary);
	(void)event_del(summary->timer);
}

static void destroy(void *self)
{
	struct summary *summary = self;

	event_free(summary->timer);
	free(summary);
}

static const struct module module = { .reload = reload, .stop = stop, .destroy = destroy };

int summary_add(const struct backend *backend)
{
	struct summary *summary = calloc(1, sizeof(*summary));

	if (summary)
		summary->timer = event_new(backend->core->base, -1, EV_PERSIST, on_timer, summary);
	if (!summary || !summary->timer) {
		free(summary);
		return log_error(-ENOMEM, "out of memory");
	}
	summary->backend = backend;
	reload(summary);
	core_add(backend->core, &module, summary);
	return 0;
}
