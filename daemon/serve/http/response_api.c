/*
 * daemon/serve/http/response_api.c: the paths /api/OP, which answer as the socket's read-only ops
 * do, a page of rows at a time. Parameters are the op's keys, and those of `struct api_call`.
 */
#include "base/pattern.h"
#include "daemon/query/job.h"
#include "daemon/serve/http/api_filter.h"
#include "daemon/serve/http/audience.h"
#include "daemon/serve/http/response_route.h"
#include "web/top_rows.h"

#include <errno.h>
#include <event2/http.h>
#include <math.h>
#include <stdlib.h>

#define LIMIT_DEFAULT 100
#define LIMIT_MAX 1000
#define SORTED_MAX 10000 /* offset + limit, with sort: that many rows are held. */
#define BINS_MAX 1000
#define ROW_SIZE_MAX (2u << 20) /* A row may be parsed, between two ticks. */
#define HELD_SIZE_MAX (32u << 20)

struct api_call {
	const struct op *op; /* For a range, the call has another, with the same rows for `get`. */
	json_t *own;	     /* The parameters that the op does not get. These point into it: */
	struct api_filter filter;
	size_t offset;

	size_t skipped; /* With no sort, the rows before the offset are not held. */
	struct top_rows top;
	struct field sort_field; /* Of `get`. */
	struct emit *row;
};

/* For the ops but `get`, whose rows sort by any field. */
static const char *const sortable[] = { "mmu",	     "pauses",	"paused_ns",   "stalled_ns",
					"listed_ns", "cpu_ns",	"cpu_wait_ns", "thread_seconds",
					"threads",   "pid",	"series",      "processes",
					"crashed",   "dropped", "value",       NULL };

static bool is_among(const char *word, const char *const *words)
{
	while (*words && strcmp(*words, word) != 0)
		words++;
	return *words;
}

/* A parameter that is repeated is a list. One that is not text is JSON. */
static const char *add_parameter(json_t *selection, const char *key, const char *text)
{
	static const char *const texts[] = { "match",	   "exclude", "without", "app",
					     "user",	   "type",    "group",	 "by",
					     "over",	   "kind",    "search",	 "sort",
					     "phase_kind", "field",   "pattern", NULL };
	static const char *const refused[] = { "op", "uids", "for", NULL };
	json_t *old = json_object_get(selection, key);
	json_t *value =
		is_among(key, texts) ? json_string(text) : json_loads(text, JSON_DECODE_ANY, NULL);

	if (!value || !*text || is_among(key, refused)) {
		json_decref(value);
		return is_among(key, refused) ? "is not taken over HTTP" : "has no valid value";
	}
	if (json_is_array(old))
		return json_array_append_new(old, value) < 0 ? "is too long" : NULL;
	return json_object_set_new(selection, key, old ? json_pack("[Oo]", old, value) : value) < 0
		       ? "is not UTF-8"
		       : NULL;
}

__attribute__((format(printf, 2, 3))) static int refuse(struct response *response,
							const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(response->why, sizeof(response->why), format, arguments);
	va_end(arguments);
	return -EINVAL;
}

/* Moves our own parameters out of the request. */
static int take_parameters(struct response *response, struct api_call *api)
{
	static const char *const own[] = { "search",	   "sort",	 "offset", "limit",
					   "bins",	   "phase_kind", "field",  "pauses_since",
					   "pauses_until", "pattern",	 NULL };
	struct api_filter *filter = &api->filter;
	const char *phase_kind = NULL;
	json_int_t offset = 0, limit = LIMIT_DEFAULT, bins = 0;
	const char *sort;
	json_error_t error;

	for (const char *const *key = own; *key; key++) {
		(void)json_object_set(api->own, *key, json_object_get(response->selection, *key));
		(void)json_object_del(response->selection, *key);
	}
	if (json_unpack_ex(api->own, &error, 0, "{s?s s?s s?s s?s s?I s?I s?I s?o s?F s?F}",
			   "search", &filter->search, "pattern", &filter->pattern, "sort",
			   &api->top.sort, "phase_kind", &phase_kind, "offset", &offset, "limit",
			   &limit, "bins", &bins, "field", &filter->fields, "pauses_since",
			   &filter->pauses_since, "pauses_until", &filter->pauses_until) < 0)
		return refuse(response,
			      "search, pattern, sort and phase_kind take one text, offset, limit "
			      "and bins one whole number, and pauses_since and pauses_until one "
			      "number");
	if (limit < 0 || limit > LIMIT_MAX || offset < 0 || offset > INT32_MAX || bins < 0 ||
	    bins > BINS_MAX)
		return refuse(response, "limit and bins go from 0 to %d, and offset from 0",
			      LIMIT_MAX);
	sort = top_rows_sort_name(&api->top);
	if (sort && offset + limit > SORTED_MAX)
		return refuse(response,
			      "sort reaches the first %d rows; search, or sort the other way",
			      SORTED_MAX);
	if (sort && api->op == &op_get &&
	    (field_parse(sort, &api->sort_field) < 0 || api->sort_field.id == FIELD_PERCENTILE ||
	     api->sort_field.in_trend))
		return refuse(response, "sort: rows of get cannot be sorted by \"%.40s\"", sort);
	if (sort && api->op != &op_get && !is_among(sort, sortable) &&
	    strncmp(sort, "state:", strlen("state:")) != 0)
		return refuse(response, "sort: these rows cannot be sorted by \"%.40s\"", sort);
	if (filter->pattern && api->op != &op_get)
		return refuse(response, "pattern: only get takes one");
	if (filter->pattern && pattern_fault(filter->pattern))
		return refuse(response, "bad pattern \"%.60s\": %s", filter->pattern,
			      pattern_fault(filter->pattern));
	if (phase_kind && (api->op != &op_get || !api_filter_set_phase_kind(filter, phase_kind)))
		return refuse(response, "phase_kind: get takes concurrent, pause or stall");
	if ((json_object_get(api->own, "pauses_since") ||
	     json_object_get(api->own, "pauses_until")) &&
	    (!json_is_true(json_object_get(response->selection, "pauses")) ||
	     filter->pauses_since >= filter->pauses_until))
		return refuse(
			response,
			"pauses_since must be before pauses_until, and they need pauses=true");
	if (bins && !json_object_get(response->selection, "buckets"))
		return refuse(response, "bins needs buckets");
	if (filter->fields && api->op != &op_history &&
	    !json_object_get(response->selection, "step"))
		return refuse(response, "field needs points: ask history, or give a step");
	api->offset = (size_t)offset;
	filter->bins = (unsigned)bins;
	api->top.capacity = (size_t)(sort ? offset + limit : limit);
	/* Their rows are costly, so the op stops once the page is full. */
	if (!sort && !filter->search &&
	    (api->op == &op_history || strcmp(api->op->name, "worst") == 0))
		return json_object_set_new(response->selection, "limit",
					   json_integer(offset + limit)) < 0
			       ? -ENOMEM
			       : 0;
	return 0;
}

/* Counts a row that the search has found. Returns whether it is to be kept. */
static bool offer(struct api_call *api, double figure)
{
	if (api->top.sort || api->skipped == api->offset)
		return top_rows_offer(&api->top, figure);
	api->skipped++;
	return false;
}

/* Of up to a million rows of `get`, only those that may be shown are written as JSON. */
static int on_row(void *context, const struct op_call *call, const void *typed)
{
	struct api_call *api = ((struct response *)context)->state;
	const char *sort = top_rows_sort_name(&api->top), *text;
	bool is_wanted = true;
	double figure = NAN;
	size_t size;
	int r = 0;

	if (api->op == &op_get) {
		const struct get_row *row = typed;

		if (sort && row->n_figures > 0)
			figure = number_to_double(get_row_value(
				row, &row->figures[row->n_figures - 1], api->sort_field.id));
		if (!api_filter_finds_series(&api->filter, &row->series) || !offer(api, figure))
			return 0;
	}
	if (call->op == &op_mmu && api->filter.pauses_until > 0)
		r = api_filter_emit_pauses(&api->filter, typed, api->row);
	else
		call->op->emit_row(typed, api->row);
	if (r != 0)
		return r < 0 ? r : 0;
	text = emit_text(api->row, &size);
	if (emit_failed(api->row) || size > ROW_SIZE_MAX || api->top.bytes > HELD_SIZE_MAX)
		return emit_failed(api->row) ? -ENOMEM : -E2BIG;
	if (emit_depth(api->row) > 0)
		return 0;
	if (api->op != &op_get) {
		json_t *row = sort || api->filter.search ? json_loadb(text, size, 0, NULL) : NULL;

		figure = sort ? row_figure(row, sort) : NAN;
		is_wanted = api_filter_finds_row(&api->filter, row) && offer(api, figure);
		json_decref(row);
	}
	if (is_wanted)
		r = top_rows_keep(&api->top, figure, text, size - 1);
	emit_clear(api->row);
	return r;
}

/* The daemon's status names every user's apps and files. This gives the apps of the audience, as
 * rows, and the members that name nobody. */
static int take_status(struct response *response, struct op_call *call, struct emit *out)
{
	static const char *const shown[] = { "version", "uptime",  "dropped", "warnings",
					     "lost",	"history", NULL };
	struct api_call *api = response->state;
	json_t *status, *app;
	const char *text;
	size_t size, i;
	int r = 0;

	emit_object(api->row, NULL);
	call->op->tail(call, api->row);
	emit_end(api->row);
	text = emit_text(api->row, &size);
	status = json_loadb(text, size, 0, NULL);
	for (const char *const *key = shown; *key; key++)
		if (json_object_get(status, *key))
			emit_json(out, *key, json_incref(json_object_get(status, *key)));
	json_array_foreach(json_object_get(status, "apps"), i, app) {
		double figure =
			api->top.sort ? row_figure(app, top_rows_sort_name(&api->top)) : NAN;
		char *row;

		if (!audience_sees(response->audience, app) ||
		    !api_filter_finds_row(&api->filter, app) || !offer(api, figure))
			continue;
		row = json_dumps(app, JSON_COMPACT);
		if (!row || top_rows_keep(&api->top, figure, row, strlen(row)) < 0)
			r = -ENOMEM;
		free(row);
	}
	r = status ? r : -ENOMEM;
	json_decref(status);
	return r;
}

static int put_reply(struct response *response, struct op_call *call, struct emit *out)
{
	struct api_call *api = response->state;
	const struct top_row *rows;
	const char *text;
	size_t n, size;

	job_emit_head(call, out);
	if (call->op == &op_status && take_status(response, call, out) < 0)
		return -ENOMEM;
	if (call->op != &op_status && call->op->tail)
		call->op->tail(call, out);
	emit_uint(out, "total", api->skipped + api->top.total);
	emit_list(out, "rows");
	n = top_rows_sort(&api->top, &rows);
	for (size_t i = api->top.sort ? api->offset : 0; i < n; i++)
		api_filter_emit_text(&api->filter, rows[i].text, out);
	emit_end(out);
	emit_end(out);
	text = emit_text(out, &size);
	return emit_failed(out) ? -ENOMEM : response_put(response, text, size);
}

static void on_done(void *response, struct op_call *call, int error)
{
	struct emit *out = error == 0 ? emit_new_text() : NULL;

	if (error == 0)
		error = out ? put_reply(response, call, out) : -ENOMEM;
	emit_free(out);
	response_end(response, error,
		     error == -E2BIG && !*call->why
			     ? "the reply is too large; give a longer step or a lower limit"
			     : call->why);
}

static void describe(struct response *response)
{
	response_set_type(response->http, "application/json");
}

static int start(struct response *response)
{
	const char *name =
		strrchr(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(response->http)), '/') +
		1;
	static const char *const served[] = { "status", "list", "get",	 "history",
					      "states", "mmu",	"worst", NULL };
	struct api_call *api = response->state = calloc(1, sizeof(*api));
	struct request request;
	int r;

	if (!api || !(api->own = json_object()) || !(api->row = emit_new_text()))
		return -ENOMEM;
	api->op = is_among(name, served) ? op_find(response->backend, name) : NULL;
	if (!api->op) {
		(void)refuse(response,
			     "/api has status, list, get, history, states, mmu and worst");
		return -ENOENT;
	}
	r = take_parameters(response, api);
	if (r == 0 && json_object_set_new(response->selection, "op", json_string(name)) < 0)
		r = -ENOMEM;
	if (r == 0 && (r = request_from_json(response->selection, &request, response->why)) == 0) {
		r = request_check_keys(&request, api->op->keys, response->why);
		request_done(&request);
	}
	return r < 0 ? r
		     : response_ask(response, api->op, json_incref(response->selection),
				    (struct query_reader){ { on_row, response }, on_done });
}

static void close_api(void *state)
{
	struct api_call *api = state;

	top_rows_done(&api->top);
	buffer_done(&api->filter.name);
	emit_free(api->row);
	json_decref(api->own);
	free(api);
}

const struct response_route api_route = { .path = "/api/*",
					  .add_parameter = add_parameter,
					  .describe = describe,
					  .start = start,
					  .close = close_api };
