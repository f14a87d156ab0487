/* ctl/cmd/history.c: `statctl history`, which shows the past step by step. */
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/nothing.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/chart.h"
#include "ctl/render/columns.h"
#include "ctl/render/owner.h"
#include "ctl/render/range.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

/* With --since and no --step, a table gets about so many steps at most. */
#define TABLE_STEPS 100

struct history_command {
	int64_t limit;
	bool by_range, apps, csv, plot, heat_map;
	const struct field *plotted; /* NULL for the usual one of each kind. */
	struct range_cover cover;
};

/* The stream's next row, with only its newest points. */
static json_t *next_row(struct history_command *history, struct stream *stream)
{
	json_t *row = stream_next(stream), *points = json_object_get(row, "points"), *point;
	json_t *newest = json_array();
	size_t i;

	json_array_foreach(points, i, point) {
		if ((int64_t)(json_array_size(points) - i) > history->limit)
			continue;
		(void)json_array_append(newest, point);
		range_cover_add(&history->cover, point);
	}
	(void)json_object_set_new(row, "points", newest);
	return row;
}

static void add_app_cells(struct grid *grid, const json_t *point)
{
	char *dropped = NULL;
	const char *cause;
	json_t *count;

	json_object_foreach(json_object_get(point, "dropped"), cause, count)
		text_append(&dropped, "%s%s=%.0f", dropped ? " " : "", cause,
			    json_number_value(count));
	grid_member(grid, point, "started", "STARTED", FIGURE_VALUE, NULL);
	grid_member(grid, point, "exited", "EXITED", FIGURE_VALUE, NULL);
	grid_member(grid, point, "crashed", "CRASHED", FIGURE_VALUE, NULL);
	grid_text(grid_under(grid, "dropped", "DROPPED", GRID_OPTIONAL), dropped);
	free(dropped);
}

/* A point holds all its own figures: the row's present value is no part of the past. */
static void add_series_cells(struct grid *grid, const json_t *row, const json_t *point)
{
	for (const struct field *field = field_table; field < field_table + FIELDS; field++)
		if (field->on_row != field->kinds)
			field_cell(grid, field, json_object_get(point, field->name),
				   row_field_unit(row, field));
	grid_member(grid, point, "ns", "TIME", FIGURE_VALUE, "ns");
	grid_member(grid, point, "entries", "ENTRIES", FIGURE_VALUE, NULL);
	grid_member(grid, point, "share", "SHARE", FIGURE_PERCENT, NULL);
}

static void add_point(const struct history_command *history, struct grid *grid, const json_t *row,
		      const json_t *point)
{
	grid_time(grid_under(grid, "time", "UNTIL", GRID_LEFT), json_object_get(point, "time"),
		  true);
	grid_member(grid, point, "seconds", NULL, FIGURE_PLAIN, NULL);
	grid_number(grid_under(grid, NULL, "SPAN", GRID_RIGHT), FIGURE_VALUE,
		    (row_number(point, "time") - range_point_from(point)) * 1e9, "ns");
	if (history->apps)
		add_app_cells(grid, point);
	else
		add_series_cells(grid, row, point);
	grid_number(grid_under(grid, "from", NULL, 0), FIGURE_PLAIN, range_point_from(point), NULL);
	grid_member(grid, point, "missing", "MAY LACK", FIGURE_TEXT, NULL);
}

/* A hole gets a line too, so that steps far apart do not look like neighbours. */
static void print_table(const struct history_command *history, const json_t *row)
{
	const json_t *points = json_object_get(row, "points"), *point;
	struct grid *grid = grid_new(GRID_ALIGNED);
	char span[UNITS_SIZE];
	size_t i;

	json_array_foreach(points, i, point) {
		double hole = i ? range_point_from(point) -
					      row_number(json_array_get(points, i - 1), "time")
				: 0;

		if (hole >= 1) {
			grid_row(grid);
			grid_textf(grid, "(nothing for %s)", units_duration(span, hole * 1e9));
		}
		grid_row(grid);
		add_point(history, grid, row, point);
	}
	grid_print(grid, stdout);
	grid_free(grid);
}

static const struct field *plotted_field(const struct history_command *history, const json_t *row)
{
	enum shm_kind kind = row_series_kind(row);

	if (history->plotted)
		return history->plotted;
	return field_applies(&field_table[FIELD_P99], kind) ? &field_table[FIELD_P99]
							    : field_trend(kind);
}

static bool print_plot(const struct history_command *history, const json_t *row)
{
	const json_t *points = json_object_get(row, "points");
	const struct field *field = plotted_field(history, row);

	if (row_series_kind(row) == SHM_STATE && !history->plotted)
		return chart_print_plot(stdout, points, "share", FIGURE_PERCENT, NULL,
					text_columns(stdout));
	return chart_print_plot(stdout, points, field->name, field_figure(field),
				row_field_unit(row, field), text_columns(stdout));
}

static void print_points(const struct history_command *history, const json_t *row)
{
	const char *unit = row_field_unit(row, &field_table[FIELD_MAX]);

	if (history->heat_map && !chart_print_heat_map(stdout, json_object_get(row, "points"), unit,
						       text_columns(stdout)))
		(void)puts("It has no histogram with samples in that time.");
	else if (history->plot && !print_plot(history, row))
		(void)puts("It has no such figure in that time.");
	else if (!history->plot && !history->heat_map)
		print_table(history, row);
}

static void print_series(const struct history_command *history, const json_t *row)
{
	char *series = row_series(row), *owner = owner_text(row);
	char *title = history->apps
			      ? text_format("Processes of %s", owner)
			      : text_format("%s (%s) of %s", series, row_text(row, "kind"), owner);
	const json_t *points = json_object_get(row, "points");
	bool is_state = row_series_kind(row) == SHM_STATE && !history->plotted;

	if (history->plot)
		text_append(&title, ": %s", is_state ? "share" : plotted_field(history, row)->name);
	text_print(stdout, title);
	(void)puts(json_array_size(points) > 0 ? "" : ": no points yet");
	if (json_array_size(points) > 0)
		print_points(history, row);
	free(title);
	free(owner);
	free(series);
}

static void add_csv_line(const struct history_command *history, struct listing *listing,
			 const json_t *row, const json_t *point)
{
	grid_row(listing->grid);
	listing_cells(listing, row);
	add_point(history, listing->grid, row, point);
}

static void print_csv(struct history_command *history, struct stream *stream)
{
	struct listing listing = { .grid = grid_new(GRID_CSV) };
	json_t *row = next_row(history, stream), *point;
	json_t *widest = row ? json_copy(row) : NULL;
	size_t i;

	/* The header cannot wait for the last row. All have the owner's fields of the first, but a
	 * state has its type too. */
	if (history->by_range && !history->apps)
		(void)json_object_set_new(widest, "type", json_null());
	add_csv_line(history, &listing, widest, NULL);
	json_decref(widest);
	grid_clear(listing.grid);
	grid_flush(listing.grid, true, stdout);
	for (; row; row = next_row(history, stream)) {
		json_array_foreach(json_object_get(row, "points"), i, point)
			add_csv_line(history, &listing, row, point);
		grid_flush(listing.grid, false, stdout);
	}
	listing_done(&listing);
}

static void print_json(struct history_command *history, struct stream *stream)
{
	(void)fputs(stream->head, stdout);
	while (next_row(history, stream)) {
		(void)fputs(stream->n_rows > 1 ? "," : "", stdout);
		(void)json_dumpf(stream->row, stdout, JSON_COMPACT);
	}
	(void)puts(stream->tail ? stream->tail : "");
}

static int show(const struct invocation *invocation, struct history_command *history,
		const json_t *request)
{
	struct stream stream;
	int status = ask_rows(invocation, request, &stream);

	if (status)
		return status;
	if (invocation->json) {
		print_json(history, &stream);
		return ask_end(&stream);
	}
	if (history->csv)
		print_csv(history, &stream);
	while (!history->csv && next_row(history, &stream)) {
		(void)fputs(stream.n_rows > 1 ? "\n" : "", stdout);
		print_series(history, stream.row);
	}
	range_cover_warn(&history->cover);
	status = ask_end(&stream);
	if (status == 0 && stream.n_rows == 0 && history->by_range)
		range_notice_empty(request);
	else if (status == 0 && stream.n_rows == 0)
		nothing_explain(invocation, request);
	return status;
}

/* Programs get the finest steps that are kept, and people as many as they can take in. */
static void choose_step(const struct history_command *history, json_t *request)
{
	double until = fmin(row_number(request, "until"), (double)time(NULL));
	double steps = history->plot || history->heat_map ? 2.0 * (double)text_columns(stdout)
							  : TABLE_STEPS;

	if (json_object_get(request, "since") && !json_object_get(request, "step"))
		(void)json_object_set_new(request, "step",
					  row_json_number(range_round_step(
						  (until - row_number(request, "since")) / steps)));
}

static int run_history(const struct invocation *invocation)
{
	struct history_command history = { .limit = INT64_MAX,
					   .apps = option_given(invocation, "apps"),
					   .csv = option_given(invocation, "csv"),
					   .plot = option_given(invocation, "plot"),
					   .heat_map = option_given(invocation, "heatmap") };
	const char *field_name = option_value(invocation, "field");
	int status = option_integer(invocation, "limit", 1, INT64_MAX, &history.limit);
	struct field field = { 0 };
	json_t *request;

	if (status == 0 && invocation->n_args == 0 && !history.apps)
		status = fail_usage(invocation, "history needs PATTERN..., or --apps");
	if (status == 0 && field_name && field_parse(field_name, &field) < 0)
		status = field_refuse(invocation, "--field: expected ", field_name);
	if (status == 0)
		status = selection_request(invocation, "history", &request);
	if (status)
		return status;
	history.plotted = field_name ? &field : NULL;
	history.by_range = range_is_asked(request);
	field_request(request, &field);
	if (history.apps || history.heat_map)
		(void)json_object_set_new(request, history.apps ? "apps" : "buckets", json_true());
	if (!invocation->json && !history.csv)
		choose_step(&history, request);
	if (option_given(invocation, "over") &&
	    json_array_size(json_object_get(request, "over")) != 1)
		status = fail_usage(invocation, "--over: history takes one horizon");
	else if (invocation->json && history.limit == INT64_MAX)
		status = ask_json(invocation, request);
	else
		status = show(invocation, &history, request);
	json_decref(request);
	return status;
}

static const struct command_option options[] = {
	{ "limit", 'n', "N", "Only the newest N points of each series" },
	{ "csv", 0, NULL, "Print CSV, with Unix times and unscaled numbers" },
	{ "plot", 0, NULL,
	  "Draw a counter's rate, a sampler's p99, a level's mean or a state's share" },
	{ "field", 'f', "FIELD", "Draw this figure instead, such as max" },
	{ "heatmap", 0, NULL, "Draw how the samples of a sampler or phase were spread" },
	{ "apps", 0, NULL,
	  "Show each app's processes that started, exited and crashed, and its drops" },
	{ 0 },
};

static const struct option_rule rules[] = {
	RULE_ONLY_ONE("csv json plot heatmap"),
	{ "limit", RULE_EXCLUDES, "plot heatmap", "--since says how far back a picture reaches" },
	{ "field", RULE_NEEDS, "plot", "a table has every figure" },
	{ "apps", RULE_NEEDS, "since until step", NULL },
	{ "apps", RULE_EXCLUDES, "ARGUMENT exclude without by type plot heatmap", NULL },
	{ 0 },
};

const struct command command_history = {
	.name = "history",
	.usage = "PATTERN...",
	.summary = "Show how series went over time",
	.description =
		"Shows steps of time, oldest first: when each ended, how long it was, and its "
		"figures. With --since they come from the stored history, in steps of --step. "
		"Without, they are the daemon's recent ones, which grow longer with age; --over "
		"picks those of one horizon.\n",
	.examples = "statctl history gc.pause\n"
		    "statctl history gc.pause --since -10m --step 10s\n"
		    "statctl history gc.alloc --since -1h --plot\n"
		    "statctl history gc.pause --since yesterday --heatmap\n",
	.options = options,
	.rules = rules,
	.selection = SELECT_SERIES | SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_WITHOUT |
		     SELECT_RANGE | SELECT_STEP,
	.max_args = ARGS_ANY,
	.run = run_history,
};
