#include "daemon/serve/summary.h"

#include "base/units.h"
#include "daemon/core/log.h"

#include <errno.h>
#include <event2/event.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROWS_MAX 200 /* In one summary, which keeps under the journal's rate limit. */
#define LINE_SIZE 1024

struct summary {
	const struct backend *backend;
	struct event *timer;
	uint64_t interval;
	struct query *query;
	size_t n_rows;
};

static char *show_count(char out[UNITS_SIZE], double value, const char *unit)
{
	(void)unit;
	return units_number(out, value);
}

static char *show_percent(char out[UNITS_SIZE], double value, const char *unit)
{
	(void)unit;
	return units_percent(out, value);
}

/* What is logged of each kind. */
static const struct figure {
	const char *kinds;
	const char *key;
	char *(*show)(char out[UNITS_SIZE], double value, const char *unit);
} figures[] = {
	{ "counter", "sum", units_value },
	{ "counter", "rate", units_rate },
	{ "sampler phase", "count", show_count },
	{ "level gauge", "value", units_value },
	{ "level gauge", "min", units_value },
	{ "sampler phase level gauge", "avg", units_value },
	{ "sampler phase", "p99", units_value },
	{ "sampler phase level gauge", "max", units_value },
	{ "ratio", "value", show_percent },
};

static const char *text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

char *summary_of_status(char out[SUMMARY_SIZE], const json_t *reply)
{
	char clients[UNITS_SIZE], series[UNITS_SIZE], dropped[UNITS_SIZE];
	json_int_t n_clients = json_integer_value(json_object_get(reply, "clients"));
	size_t problems = json_array_size(json_object_get(reply, "problems")) +
			  json_array_size(json_object_get(reply, "warnings"));
	double n_dropped = 0;
	const char *cause;
	json_t *count;

	if (!json_is_true(json_object_get(reply, "ok")))
		return NULL;
	json_object_foreach(json_object_get(reply, "dropped"), cause, count)
		n_dropped += json_number_value(count);
	(void)snprintf(out, SUMMARY_SIZE, "%.32s client%s, %.32s series, %.32s dropped%s",
		       units_integer(clients, n_clients), n_clients == 1 ? "" : "s",
		       units_integer(series, json_integer_value(json_object_get(reply, "series"))),
		       units_number(dropped, n_dropped),
		       problems > 0 ? "; statctl status has warnings" : "");
	return out;
}

void summary_ask(const struct backend *backend, json_t *request, const struct query_reader *reader,
		 struct query **ret)
{
	struct caller caller = { .uid = geteuid(), .sees_all = true };

	if (request)
		(void)query_start(backend, &caller, request, reader, ret);
	json_decref(request);
}

/* The longest horizon that fits in the interval. */
static const char *horizon_of(const struct summary *summary)
{
	static const uint64_t seconds[REQUEST_OVER_TOTAL] = { 1, 10, 60, 600, 3600, 36000 };
	int horizon = REQUEST_OVER_10H;

	while (horizon > 0 && seconds[horizon] * NS_PER_SECOND > summary->interval)
		horizon--;
	return request_horizon_name((enum request_horizon)horizon);
}

static void print_figures(FILE *line, const json_t *row, const char *horizon)
{
	const json_t *over = json_object_get(json_object_get(row, "over"), horizon);
	const char *separator = "";

	for (size_t i = 0; i < sizeof(figures) / sizeof(*figures); i++) {
		const json_t *value = json_object_get(over, figures[i].key);
		char text[UNITS_SIZE];

		if (!strstr(figures[i].kinds, text_of(row, "kind")))
			continue;
		if (!value)
			value = json_object_get(row, figures[i].key);
		figures[i].show(text, json_is_number(value) ? json_number_value(value) : NAN,
				text_of(row, "unit"));
		(void)fprintf(line, "%s %s %s", separator, figures[i].key, text);
		separator = ",";
	}
}

static int on_row(void *context, json_t *row)
{
	struct summary *summary = context;
	json_t *labels = json_object_get(row, "labels");
	char text[LINE_SIZE] = "";
	FILE *line = ++summary->n_rows <= ROWS_MAX ? fmemopen(text, sizeof(text) - 1, "w") : NULL;

	if (!line)
		return 0;
	(void)fprintf(line, "%s (%s) %s", text_of(row, "app"), text_of(row, "user"),
		      text_of(row, "name"));
	if (json_object_size(labels) > 0)
		(void)json_dumpf(labels, line, JSON_COMPACT);
	(void)fprintf(line, " over %s:", horizon_of(summary));
	print_figures(line, row, horizon_of(summary));
	(void)fclose(line);
	log_info("summary: %s", text);
	return 0;
}

static void end_query(struct summary *summary)
{
	query_free(summary->query);
	summary->query = NULL;
}

static void on_rows_done(void *context, json_t *reply)
{
	struct summary *summary = context;

	if (!json_is_true(json_object_get(reply, "ok")))
		log_warning("summary: %s", text_of(json_object_get(reply, "error"), "message"));
	else if (summary->n_rows > ROWS_MAX)
		log_info("summary: and %zu more series; narrow summary.match",
			 summary->n_rows - ROWS_MAX);
	end_query(summary);
}

static void on_status(void *context, json_t *reply)
{
	struct summary *summary = context;
	const struct config_strings *match = &summary->backend->core->config.summary.match;
	struct query_reader reader = { .row = on_row, .done = on_rows_done, .context = summary };
	char text[SUMMARY_SIZE];
	json_t *patterns;

	end_query(summary);
	if (summary_of_status(text, reply))
		log_info("summary: %s", text);
	if (match->n == 0)
		return;
	patterns = json_array();
	for (size_t i = 0; i < match->n; i++)
		(void)json_array_append_new(patterns, json_string(match->items[i]));
	summary->n_rows = 0;
	summary_ask(summary->backend,
		    json_pack("{ss so ss}", "op", "get", "match", patterns, "over",
			      horizon_of(summary)),
		    &reader, &summary->query);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct summary *summary = context;
	struct query_reader reader = { .done = on_status, .context = summary };

	(void)fd, (void)what;
	if (!summary->query)
		summary_ask(summary->backend, json_pack("{ss}", "op", "status"), &reader,
			    &summary->query);
}

static void reload(void *self)
{
	struct summary *summary = self;

	if (summary->interval == summary->backend->core->config.summary.interval)
		return;
	summary->interval = summary->backend->core->config.summary.interval;
	end_query(summary);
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
