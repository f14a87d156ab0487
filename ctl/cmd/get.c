/* ctl/cmd/get.c: `statctl get`, which shows the figures of series as tables, CSV or JSON. */
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/nothing.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/columns.h"
#include "ctl/render/figures.h"
#include "ctl/render/owner.h"
#include "ctl/render/range.h"
#include "ctl/render/ranking.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define LABEL_COLUMNS 64

struct get_command {
	enum output_format format;
	struct field sort;
	struct field_list fields; /* Empty without --fields. */
	struct ranking ranking;
	struct figures_view view;
	json_t *horizons; /* Those shown. If the request names none, NULL until a row has come. */
	size_t n_rows;
	struct range_cover cover;

	struct figures *figures; /* For tables. */
	double longest_span;
	bool lacks_percentiles;

	struct listing csv;
	json_t *label_keys; /* An object, of those that have a column. */
};

static int read_order(const struct invocation *invocation, struct get_command *get)
{
	const char *key = option_value(invocation, "sort");

	get->ranking.reverse = option_given(invocation, "reverse");
	get->ranking.sorts = key || get->ranking.reverse;
	get->ranking.field = key && field_parse(key, &get->sort) == 0 ? &get->sort : NULL;
	if (!key || get->ranking.field || strcasecmp(key, "name") == 0)
		return option_integer(invocation, "limit", 1, INT64_MAX, &get->ranking.limit);
	return field_refuse(invocation, "--sort: expected name, ", key);
}

/* Asks only for the horizons that will be shown. */
static void choose_horizons(const struct invocation *invocation, struct get_command *get,
			    json_t *request)
{
	if (json_object_get(request, "for") || range_is_asked(request) ||
	    get->format == FORMAT_JSON)
		return;
	if (option_given(invocation, "over")) {
		get->horizons = json_incref(json_object_get(request, "over"));
		return;
	}
	get->horizons = json_pack("[s]", "total");
	get->view.recent = get->format == FORMAT_TABLE;
	(void)json_object_set_new(request, "over",
				  get->view.recent ? json_pack("[ss]", "total", "10s")
						   : json_pack("[s]", "total"));
}

/* Each key has a column, for a spreadsheet to group by. So the header waits for the last row. */
static void add_label_cells(struct get_command *get, json_t *labels)
{
	const char *key;
	json_t *value;

	json_object_foreach(labels, key, value)
		if (!json_object_get(get->label_keys, key) &&
		    json_object_size(get->label_keys) < LABEL_COLUMNS)
			(void)json_object_set_new(get->label_keys, key,
						  json_sprintf("label.%s", key));
	json_object_foreach(get->label_keys, key, value)
		grid_text(grid_under(get->csv.grid, json_string_value(value), NULL, 0),
			  row_text(labels, key));
}

static void add_csv_line(struct get_command *get, const json_t *row, const char *horizon)
{
	const json_t *over = row_over(row, horizon);
	struct grid *grid = get->csv.grid;

	grid_row(grid);
	listing_cells(&get->csv, row);
	grid_text(grid_under(grid, "over", NULL, 0), horizon);
	grid_member(grid, over, "seconds", NULL, FIGURE_VALUE, NULL);
	for (size_t i = 0; i < (get->fields.n ? get->fields.n : FIELDS); i++) {
		const struct field *field = get->fields.n ? &get->fields.items[i] : &field_table[i];

		field_cell(grid, field, row_field(row, over, field), NULL);
	}
	if (get->sort.id == FIELD_PERCENTILE && !get->fields.n)
		field_cell(grid, &get->sort, row_field(row, over, &get->sort), NULL);
	if (strcmp(get->ranking.horizon, RANGE) == 0) {
		grid_member(grid, over, "from", NULL, FIGURE_PLAIN, NULL);
		grid_member(grid, over, "to", NULL, FIGURE_PLAIN, NULL);
	}
	add_label_cells(get, json_object_get(row, "labels"));
}

/* A line that is taken back leaves the columns, for a reply with no rows. */
static void start_csv(struct get_command *get)
{
	get->csv.grid = grid_new(GRID_CSV);
	get->label_keys = json_object();
	add_csv_line(get, NULL, "");
	grid_clear(get->csv.grid);
}

static void add_row(struct get_command *get, const json_t *row)
{
	const json_t *over;

	get->n_rows++;
	if (!get->horizons)
		get->horizons = row_horizons(row);
	get->view.horizons = get->horizons;
	range_cover_add(&get->cover, row_over(row, RANGE));
	if (get->format == FORMAT_CSV) {
		for (size_t i = 0; i < json_array_size(get->horizons); i++)
			add_csv_line(get, row, json_string_value(json_array_get(get->horizons, i)));
		return;
	}
	figures_add(get->figures, row);
	over = row_over(row, get->ranking.horizon);
	get->longest_span = fmax(get->longest_span, row_number(over, "seconds"));
	get->lacks_percentiles |=
		row_number(over, "count") > 0 && json_is_null(json_object_get(over, "p50"));
}

static bool ranks(const struct get_command *get)
{
	return get->ranking.sorts || get->ranking.limit < INT64_MAX;
}

static void read_rows(struct get_command *get, struct stream *stream)
{
	size_t n;

	if (!ranks(get)) {
		while (stream_next(stream))
			add_row(get, stream->row);
		return;
	}
	n = ranking_read(&get->ranking, stream);
	get->view.sorted = get->ranking.sorts || n < stream->n_rows;
	for (size_t i = 0; i < n; i++) {
		json_t *row = json_loads(ranking_text(&get->ranking, i), 0, NULL);

		add_row(get, row);
		json_decref(row);
	}
}

static void print_tables(const struct get_command *get, const json_t *request, size_t left_out)
{
	char text[UNITS_SIZE];

	if (!figures_print(get->figures, stdout) && get->n_rows > 0)
		notice("no series that matches has any of those fields");
	if (json_object_get(request, "for") && get->n_rows > 0)
		(void)printf("\nMeasured for %s.\n", units_duration(text, get->longest_span * 1e9));
	range_cover_print(&get->cover, stdout);
	if (get->lacks_percentiles)
		notice("percentiles are kept by type, process and app, not by thread or group");
	if (left_out > 0)
		notice("--limit left out %zu more row%s", left_out, text_plural((double)left_out));
}

static void show_text(const struct invocation *invocation, struct get_command *get,
		      const json_t *request, struct stream *stream)
{
	if (get->format == FORMAT_CSV)
		start_csv(get);
	else
		get->figures = figures_new(&get->view);
	read_rows(get, stream);
	if (stream->error)
		return;
	if (get->format == FORMAT_CSV)
		grid_print(get->csv.grid, stdout);
	else
		print_tables(get, request, stream->n_rows - get->n_rows);
	range_cover_warn(&get->cover);
	if (get->n_rows == 0 && range_is_asked(request))
		range_notice_empty(request);
	else if (get->n_rows == 0)
		nothing_explain(invocation, request);
}

/* Takes the figures that --fields does not name out of the row's horizons. */
static void print_with_fields(const struct field_list *fields, const char *text)
{
	json_t *row = json_loads(text, 0, NULL), *over;
	bool wanted[FIELDS + 1] = { false };
	const char *horizon;

	for (size_t i = 0; i < fields->n; i++)
		wanted[fields->items[i].id] = true;
	json_object_foreach(json_object_get(row, "over"), horizon, over)
		for (size_t id = 0; id < FIELDS; id++)
			if (!wanted[id])
				(void)json_object_del(over, field_table[id].name);
	(void)json_dumpf(row, stdout, JSON_COMPACT);
	json_decref(row);
}

static void show_ranked_json(struct get_command *get, struct stream *stream)
{
	size_t n = ranking_read(&get->ranking, stream);

	if (stream->error)
		return;
	(void)fputs(stream->head, stdout);
	for (size_t i = 0; i < n; i++) {
		(void)fputs(i ? "," : "", stdout);
		if (get->fields.n)
			print_with_fields(&get->fields, ranking_text(&get->ranking, i));
		else
			(void)fputs(ranking_text(&get->ranking, i), stdout);
	}
	(void)puts(stream->tail);
}

static int show(const struct invocation *invocation, struct get_command *get, json_t *request)
{
	struct invocation asking = *invocation;
	struct stream stream;
	int status;

	choose_horizons(invocation, get, request);
	get->ranking.horizon = selection_horizon(request, "total");
	asking.json = get->format == FORMAT_JSON;
	if (asking.json && !ranks(get) && !get->fields.n)
		return ask_json(&asking, request);
	status = ask_rows(&asking, request, &stream);
	if (status)
		return status;
	if (asking.json)
		show_ranked_json(get, &stream);
	else
		show_text(invocation, get, request, &stream);
	return ask_end(&stream);
}

static int show_prometheus(const struct invocation *invocation, json_t *request)
{
	struct stream stream;
	int status;

	(void)json_object_set_new(request, "op", json_string("prometheus"));
	status = ask_rows(invocation, request, &stream);
	if (status)
		return status;
	while (stream_next(&stream))
		text_print_lines(stdout, row_text(stream.row, "text"));
	return ask_end(&stream);
}

static void get_done(struct get_command *get)
{
	ranking_done(&get->ranking);
	figures_free(get->figures);
	listing_done(&get->csv);
	json_decref(get->label_keys);
	json_decref(get->horizons);
}

static int run_get(const struct invocation *invocation)
{
	struct get_command get = { .ranking.limit = INT64_MAX };
	json_t *request;
	int status = option_format(invocation, FORMAT_PROMETHEUS, &get.format);

	if (status == 0)
		status = read_order(invocation, &get);
	if (status == 0)
		status = selection_request(invocation, "get", &request);
	if (status)
		return status;
	if (option_given(invocation, "buckets"))
		(void)json_object_set_new(request, "buckets", json_true());
	field_request(request, &get.sort);
	status = field_list_read(invocation, request, &get.fields);
	get.view.fields = get.fields.n ? &get.fields : NULL;
	if (status == 0 && get.format == FORMAT_PROMETHEUS)
		status = show_prometheus(invocation, request);
	else if (status == 0)
		status = show(invocation, &get, request);
	get_done(&get);
	json_decref(request);
	return status;
}

static const struct command_option options[] = {
	{ "fields", 'f', "FIELD,...", "Only these figures, such as count,p95,p99.99,max" },
	{ "sort", 's', "FIELD",
	  "Largest first, by a field such as sum, rate, value, count, avg, p99 or max, over the "
	  "first horizon given; or by name" },
	{ "reverse", 'r', NULL, "Sort the other way" },
	{ "limit", 'n', "N", "Only the first N rows" },
	{ "csv", 0, NULL, "Print CSV, with every field and unscaled numbers" },
	{ "format", 0, "FORMAT", "table, csv, json or prometheus" },
	{ "buckets", 0, NULL, "With --json, add each histogram" },
	{ 0 },
};

static const struct option_rule rules[] = {
	{ "buckets", RULE_NEEDS, "json format=json", NULL },
	{ "format=prometheus", RULE_EXCLUDES,
	  "pid type group by over for since until fields sort limit reverse no-zeros",
	  "it has totals by app" },
	{ 0 },
};

const struct command command_get = {
	.name = "get",
	.usage = "[PATTERN...]",
	.summary = "Show sums, rates, levels, percentiles and ratios",
	.description =
		"Shows the series that match, or all, in a table for each kind. The figures are "
		"each app's totals, unless --by or --over asks for others; LAST 10s is the rate "
		"of the last ten seconds. --over also takes a list (1s,1m,total), or 'all'. A "
		"dash is a figure that is unknown, such as the average of no samples.\n",
	.examples = "# Everything under gc, over the last minute\n"
		    "statctl get gc --over 1m\n"
		    "# The five busiest series just now\n"
		    "statctl get --over 10s --sort rate --limit 5\n"
		    "# What happened a quarter of an hour ago\n"
		    "statctl get gc --since -15m --until -14m\n"
		    "# What each thread does in the next second\n"
		    "statctl get ready --by thread --for 1s\n"
		    "# For a spreadsheet\n"
		    "statctl get --no-zeros --csv\n",
	.options = options,
	.rules = rules,
	.selection = SELECT_SERIES | SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_WITHOUT |
		     SELECT_NO_ZEROS | SELECT_FOR | SELECT_RANGE | SELECT_FILE,
	.max_args = ARGS_ANY,
	.run = run_get,
};
