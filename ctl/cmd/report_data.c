/* ctl/cmd/report_data.c: the requests of a saved page, and which rows it keeps of each reply. */
#include "ctl/cmd/report_data.h"

#include "base/memory.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"
#include "web/page.h"
#include "web/top_rows.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define SORTS_MAX 3
#define PLOTTED_MAX 500
/* The plots share these. The fewer series there are, the shorter the step. */
#define POINTS_IN_ALL 40000
#define POINTS_LEAST 120
#define POINTS_MOST 3600
/* Whole histograms give the percentiles of any part of the time. Past this size they are merged. */
#define WHOLE_HISTORY_BYTES (6u << 20)
#define BINS 24
#define EXPLAINED_MAX 100 /* Series. */

/* The keys of the selection that a request takes. */
#define OWNER " app user pid final "
#define RANGE " since until "
#define APP_RANGE " app user" RANGE

struct report_section {
	const char *name, *request, *keys;
	size_t capacity; /* For each sort. A row is kept if any of them keeps it. */
	const char *sorts[SORTS_MAX];
	bool has_curve, has_points;
};

static const struct report_section series_section = { "get",
						      "{'op':'get','buckets':true,'fresh':true}",
						      " match exclude without" OWNER RANGE, 2000,
						      .sorts = { "-rate", "-max", "-value" } };
static const struct report_section history_section = { "history",
						       "{'op':'history','buckets':true,'limit':8}",
						       " without" RANGE, 1, .has_points = true };
static const struct report_section worst_section = { "worst",
						     "{'op':'worst','explain':true,'limit':20}",
						     " pid" RANGE, .capacity = 20 };

static const struct report_section sections[] = {
	{ "states/type", "{'op':'states','by':'type'}", OWNER RANGE, 500,
	  .sorts = { "-thread_seconds" } },
	{ "states/thread", "{'op':'states','by':'thread'}", OWNER, 1000,
	  .sorts = { "-cpu_ns", "-cpu_wait_ns" } },
	{ "mmu/app", "{'op':'mmu','by':'app'}", OWNER RANGE, 200, .sorts = { "mmu" },
	  .has_curve = true },
	{ "mmu/process", "{'op':'mmu','by':'process','pauses':true}", OWNER, 32,
	  .sorts = { "mmu" } },
	{ "mmu/thread", "{'op':'mmu','by':'thread'}", OWNER, 200, .sorts = { "-stalled_ns" } },
	{ "states/app/points", "{'op':'states','by':'app'}", APP_RANGE, 16,
	  .sorts = { "-thread_seconds" }, .has_points = true },
	{ "states/type/points", "{'op':'states','by':'type'}", APP_RANGE, 16,
	  .sorts = { "-thread_seconds" }, .has_points = true },
	{ "mmu/app/points", "{'op':'mmu','by':'app'}", APP_RANGE, 16, .sorts = { "-paused_ns" },
	  .has_points = true },
	{ "history/apps", "{'op':'history','apps':true}", APP_RANGE, 16,
	  .sorts = { "-crashed", "-dropped" }, .has_points = true },
};

struct gathering {
	struct connection *connection;
	const json_t *selection;
	json_t *replies;
	double since, until, step; /* Of the plots. The step is 0 if there is no history. */
	size_t history_bytes;
	json_t *ranked;	    /* The kept series, by their best place in any sort. */
	const json_t *only; /* The row of the one series that is being asked for, or NULL. */
};

static bool is_range(const json_t *keys)
{
	return json_object_get(keys, "since") || json_object_get(keys, "until");
}

/* The table's requests have ' for ". */
static json_t *request_of(const struct gathering *gathering, const struct report_section *section)
{
	char *text = must(strdup(section->request));
	json_t *request, *value;
	const char *key;

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	request = must(json_loads(text, 0, NULL));
	free(text);
	json_object_foreach((json_t *)gathering->selection, key, value) {
		char word[32];

		(void)snprintf(word, sizeof(word), " %s ", key);
		if (strstr(section->keys, word))
			(void)json_object_set(request, key, value);
	}
	if (section->has_points) {
		(void)json_object_set_new(request, "since", json_real(gathering->since));
		(void)json_object_set_new(request, "step", json_real(gathering->step));
	} else if (!is_range(request)) {
		(void)json_object_set_new(request, "over", json_pack("[s]", "total"));
		if (section->has_curve)
			(void)json_object_set_new(request, "windows", page_windows());
	}
	return request;
}

static json_t *read_row(struct gathering *gathering, const struct report_section *section,
			const char *text)
{
	json_t *row = must(json_loads(text, 0, NULL));

	if (section == &history_section &&
	    (gathering->history_bytes += strlen(text)) <= WHOLE_HISTORY_BYTES)
		(void)json_object_set_new(row, "has_whole_buckets", json_true());
	else
		row_merge_buckets(row, BINS);
	return row;
}

/* Adds the rows that the tops have kept, each once and in the reply's order. */
static void add_kept(struct gathering *gathering, const struct report_section *section,
		     struct top_rows *tops, size_t n, json_t *rows)
{
	json_t **by_number = must(calloc(tops->total + 1, sizeof(json_t *)));
	const struct top_row *kept[SORTS_MAX];
	size_t count = 0;

	for (size_t k = 0; k < n; k++)
		count = top_rows_sort(&tops[k], &kept[k]);
	for (size_t i = 0; i < count * n; i++) {
		const struct top_row *row = &kept[i % n][i / n];

		if (by_number[row->number])
			continue;
		by_number[row->number] = read_row(gathering, section, row->text);
		if (section == &series_section)
			(void)json_array_append(gathering->ranked, by_number[row->number]);
	}
	for (size_t number = 0; number <= tops->total; number++)
		if (by_number[number])
			(void)json_array_append_new(rows, by_number[number]);
	free(by_number);
}

/* The section's reply, with the other members of the first that was read. */
static json_t *reply_of(json_t *replies, const char *name, const struct stream *stream)
{
	const char *tail = stream->tail ? strchr(stream->tail, '"') : NULL;
	json_t *reply = json_object_get(replies, name);
	struct buffer text = { 0 };

	if (reply)
		return reply;
	reply = must(json_pack("{s[]si}", "rows", "total", 0));
	(void)json_object_update_missing(reply, stream->members);
	buffer_add_format(&text, "{%s", tail ? tail : "}");
	(void)json_object_update_missing_new(reply, json_loads(must(text.data), 0, NULL));
	buffer_done(&text);
	(void)json_object_set_new(replies, name, reply);
	return reply;
}

static bool is_same_series(const json_t *a, const json_t *b)
{
	return json_equal(json_object_get(a, "name"), json_object_get(b, "name")) &&
	       json_equal(json_object_get(a, "labels"), json_object_get(b, "labels"));
}

/* Takes over the request. */
static int gather(struct gathering *gathering, const struct report_section *section,
		  json_t *request)
{
	struct top_rows tops[SORTS_MAX] = { 0 };
	struct stream stream;
	int r = stream_open(&stream, gathering->connection, request), closed;
	json_t *row, *reply;
	size_t n = 0;

	for (; n < SORTS_MAX && (n == 0 || section->sorts[n]); n++)
		tops[n] = (struct top_rows){ .sort = section->sorts[n],
					     .capacity = section->capacity };
	while (r == 0 && (row = stream_next(&stream))) {
		for (size_t k = 0;
		     k < n && (!gathering->only || is_same_series(row, gathering->only)); k++) {
			double figure =
				tops[k].sort ? row_figure(row, top_rows_sort_name(&tops[k])) : NAN;

			if (top_rows_offer(&tops[k], figure) &&
			    top_rows_keep(&tops[k], figure, stream.text, stream.length) < 0)
				(void)must(NULL);
		}
	}
	if (r == 0 && stream.error == 0) {
		reply = reply_of(gathering->replies, section->name, &stream);
		add_kept(gathering, section, tops, n, json_object_get(reply, "rows"));
		(void)json_integer_set(json_object_get(reply, "total"),
				       (json_int_t)row_number(reply, "total") +
					       (json_int_t)tops->total);
	}
	closed = stream_close(&stream);
	while (n > 0)
		top_rows_done(&tops[--n]);
	json_decref(request);
	r = r < 0 ? r : closed;
	/* A saved run lacks some sections. The page does without them. */
	return r == -ENOENT && section != &series_section ? 0 : r;
}

/* A pattern for the row's series and few others, as patternOf() in web/view.js makes it. */
static json_t *pattern_of(const json_t *row)
{
	struct buffer text = { 0 };
	json_t *pattern, *value;
	const char *key;

	for (const char *c = row_text(row, "name"); *c; c++) {
		if (isalnum((unsigned char)*c))
			buffer_add_format(&text, c[1] ? "%c" : "[%c]", *c);
		else
			buffer_add(&text, c[1] && strchr("._-", *c) ? c : "*", 1);
	}
	buffer_add_byte(&text, '{');
	json_object_foreach(json_object_get(row, "labels"), key, value) {
		if (strpbrk(key, " =!,{}\""))
			continue;
		buffer_add_format(&text, "%s=\"", key);
		for (const char *c = json_string_value(value); c && *c; c++)
			buffer_add_format(&text, strchr("\"\\", *c) ? "\\%c" : "%c", *c);
		buffer_add_text(&text, "\",");
	}
	buffer_add_byte(&text, '}');
	pattern = json_pack("[s]", text.data);
	buffer_done(&text);
	return must(pattern);
}

static int gather_of_series(struct gathering *gathering, const struct report_section *section,
			    const json_t *row)
{
	json_t *request = request_of(gathering, section);

	gathering->only = row;
	(void)json_object_set_new(request, "match", pattern_of(row));
	(void)json_object_set(request, "app", json_object_get(row, "app"));
	(void)json_object_set(request, "kind", json_object_get(row, "kind"));
	(void)json_object_set_new(request, "user", json_sprintf("%.0f", row_number(row, "uid")));
	return gather(gathering, section, request);
}

static bool stops_threads(const json_t *row)
{
	return *row_text(row, "phase_kind") &&
	       strcmp(row_text(row, "phase_kind"), "concurrent") != 0;
}

/* The history and the worst samples of the pauses and stalls, and then of the first of each sort.
 */
static int gather_plots(struct gathering *gathering, double room)
{
	size_t plotted = 0, explained = 0, i;
	json_t *row;
	int r = 0;

	for (int pass = 0; pass < 2; pass++) {
		json_array_foreach(gathering->ranked, i, row) {
			if (r < 0 || stops_threads(row) != (pass == 0) || (double)plotted++ >= room)
				continue;
			if (gathering->step > 0)
				r = gather_of_series(gathering, &history_section, row);
			if (r == 0 && row_figure(row, "count") > 0 && explained++ < EXPLAINED_MAX)
				r = gather_of_series(gathering, &worst_section, row);
		}
	}
	return r;
}

static bool is_selected(const json_t *selection, const json_t *app)
{
	const char *name = row_text(selection, "app"), *user = row_text(selection, "user");
	char uid[32];

	(void)snprintf(uid, sizeof(uid), "%.0f", row_number(app, "uid"));
	return (!*name || strcmp(name, row_text(app, "app")) == 0) &&
	       (!*user || strcmp(user, uid) == 0 || strcmp(user, row_text(app, "user")) == 0);
}

/* The time in which the selected apps ran: one step that is as long as the whole past says so. */
static int find_span(struct gathering *gathering)
{
	static const struct report_section lives = {
		.request = "{'op':'history','apps':true,'since':1,'step':31536000}",
		.keys = APP_RANGE
	};
	json_t *request = request_of(gathering, &lives), *reply = NULL, *row, *point;
	int r = connection_call(gathering->connection, request, &reply);
	size_t i, j;

	gathering->since = INFINITY;
	json_array_foreach(json_object_get(reply, "rows"), i, row) {
		json_array_foreach(json_object_get(row, "points"), j, point) {
			gathering->since = fmin(gathering->since, row_number(point, "from"));
			gathering->until = fmax(gathering->until, row_number(point, "time"));
		}
	}
	json_decref(reply);
	json_decref(request);
	return r;
}

static double step_for(double seconds, double points)
{
	static const double steps[] = { 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800 };

	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
		if (steps[i] * points >= seconds)
			return steps[i];
	return ceil(seconds / points / 3600) * 3600;
}

/* Keeps the selected apps as its rows, and the members that name no file. That of a saved run has
 * only what was dropped. */
static int gather_status(struct gathering *gathering)
{
	static const char *const shown[] = { "time", "dropped", "warnings", "lost" };
	json_t *request = must(json_pack("{ss}", "op", "status")), *status, *kept, *app;
	double n_series = (double)json_array_size(gathering->ranked);
	int r = connection_call(gathering->connection, request, &status);
	size_t i;

	json_decref(request);
	if (r < 0)
		return r;
	kept = must(json_pack("{s[]}", "rows"));
	for (i = 0; i < sizeof(shown) / sizeof(*shown); i++)
		(void)json_object_set(kept, shown[i], json_object_get(status, shown[i]));
	json_array_foreach(json_object_get(status, "apps"), i, app)
		if (is_selected(gathering->selection, app))
			(void)json_array_append(json_object_get(kept, "rows"), app);
	/* The history is kept by app, so a page of one process has no plots. */
	if (json_is_object(json_object_get(status, "history")) &&
	    !json_object_get(gathering->selection, "pid"))
		r = find_span(gathering);
	if (gathering->until > 0) {
		gathering->step = step_for(
			gathering->until - gathering->since,
			fmax(POINTS_LEAST, fmin(POINTS_MOST, POINTS_IN_ALL / (n_series + 10))));
		(void)json_object_update_new(kept, json_pack("{sfsf}", "since", gathering->since,
							     "until", gathering->until));
	}
	(void)json_object_set_new(gathering->replies, "status", kept);
	json_decref(status);
	return r;
}

int report_gather(struct connection *connection, const json_t *selection, json_t *replies)
{
	struct gathering gathering = { connection, selection, replies,
				       .ranked = must(json_array()) };
	int r = gather(&gathering, &series_section, request_of(&gathering, &series_section));
	double points = 1;

	if (r == 0)
		r = gather_status(&gathering);
	for (size_t i = 0; r == 0 && i < sizeof(sections) / sizeof(*sections); i++)
		if (!sections[i].has_points || gathering.step > 0)
			r = gather(&gathering, &sections[i], request_of(&gathering, &sections[i]));
	if (gathering.step > 0)
		points = (gathering.until - gathering.since) / gathering.step;
	if (r == 0)
		r = gather_plots(&gathering, fmin(PLOTTED_MAX, POINTS_IN_ALL / points));
	json_decref(gathering.ranked);
	return r;
}
