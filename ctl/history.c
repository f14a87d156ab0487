#include "ctl/commands.h"
#include "ctl/connection.h"
#include "ctl/field.h"
#include "ctl/nothing.h"
#include "ctl/row.h"
#include "ctl/selection.h"
#include "ctl/text.h"

#include <stdlib.h>

static void keep_newest(json_t *rows, int64_t limit)
{
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		json_t *points = json_object_get(row, "points");

		while ((int64_t)json_array_size(points) > limit)
			(void)json_array_remove(points, 0);
	}
}

/* A point holds all its own figures: the row's present value is no part of the past. */
static void add_fields(struct grid *grid, const json_t *row, const json_t *point)
{
	for (const struct field *field = fields; field->name; field++)
		if (!field->in_trend)
			grid_json(grid, field->figure, json_object_get(point, field->name),
				  field_unit(field, row));
}

static void add_field_columns(struct grid *grid)
{
	bool csv = grid_style(grid) == GRID_CSV;

	grid_column(grid, csv ? "time" : "UNTIL", GRID_LEFT);
	grid_column(grid, csv ? "seconds" : "SPAN", GRID_RIGHT);
	for (const struct field *field = fields; field->name; field++)
		if (!field->in_trend)
			grid_column(grid, csv ? field->name : field->heading,
				    GRID_RIGHT | GRID_OPTIONAL);
}

static void print_series(const json_t *row)
{
	char *series = row_series(row), *owner = row_owner(row), clock[TEXT_CLOCK_SIZE];
	char *title = text_format("%s (%s) of %s", series, row_text(row, "kind"), owner);
	struct grid *grid = grid_new(GRID_ALIGNED);
	json_t *point;
	size_t i;

	add_field_columns(grid);
	json_array_foreach(json_object_get(row, "points"), i, point) {
		grid_row(grid);
		grid_text(grid, text_clock(clock, row_number(point, "time"), true));
		grid_number(grid, FIGURE_VALUE, row_number(point, "seconds") * 1e9, "ns");
		add_fields(grid, row, point);
	}
	text_print(stdout, title);
	(void)puts(grid_rows(grid) > 0 ? "" : ": no points yet");
	grid_print(grid, stdout);
	grid_free(grid);
	free(title);
	free(owner);
	free(series);
}

static void print_csv(const json_t *rows)
{
	struct grid *grid = grid_new(GRID_CSV);
	unsigned owner_columns = row_series_columns(grid, rows);
	json_t *row, *point;
	size_t i, j;

	add_field_columns(grid);
	grid_flush(grid, true, stdout);
	json_array_foreach(rows, i, row) {
		json_array_foreach(json_object_get(row, "points"), j, point) {
			grid_row(grid);
			row_series_cells(grid, owner_columns, row);
			grid_json(grid, FIGURE_VALUE, json_object_get(point, "time"), NULL);
			grid_json(grid, FIGURE_VALUE, json_object_get(point, "seconds"), NULL);
			add_fields(grid, row, point);
		}
		grid_flush(grid, false, stdout);
	}
	grid_free(grid);
}

static void show(const struct invocation *invocation, const json_t *request, const json_t *reply)
{
	const json_t *rows = json_object_get(reply, "rows");

	if (invocation->json) {
		reply_print_json(stdout, reply);
		return;
	}
	if (option_given(invocation, "csv")) {
		print_csv(rows);
	} else {
		for (size_t i = 0; i < json_array_size(rows); i++) {
			(void)fputs(i > 0 ? "\n" : "", stdout);
			print_series(json_array_get(rows, i));
		}
	}
	if (json_array_size(rows) == 0)
		nothing_explain(invocation, request);
	reply_notice_stale(reply);
}

static int run_history(const struct invocation *invocation)
{
	struct invocation asking = *invocation;
	json_t *request, *reply = NULL;
	int64_t limit = INT64_MAX;
	int status = option_integer(invocation, "limit", 1, INT64_MAX, &limit);

	if (status == 0 && invocation->json && option_given(invocation, "csv"))
		status = fail_usage(invocation, "give only one of --csv and --json");
	if (status == 0)
		status = selection_request(invocation, "history", &request);
	if (status)
		return status;
	asking.json &= limit == INT64_MAX;
	if (option_given(invocation, "over") &&
	    json_array_size(json_object_get(request, "over")) != 1)
		status = fail_usage(invocation, "--over: history takes one horizon");
	else
		status = ask(&asking, request, &reply);
	if (reply) {
		keep_newest(json_object_get(reply, "rows"), limit);
		show(invocation, request, reply);
	}
	json_decref(reply);
	json_decref(request);
	return status;
}

static const struct command_option options[] = {
	{ "limit", 'n', "N", "Only the newest N points of each series" },
	{ "csv", 0, NULL, "Print CSV, with Unix times and unscaled numbers" },
	{ NULL },
};

const struct command command_history = {
	.name = "history",
	.usage = "PATTERN...",
	.summary = "Show how series went over time",
	.description = "Shows the steps of time that the daemon keeps, oldest first: when each "
		       "ended, in local time, how long it was, and its figures. Steps grow longer "
		       "with age. With --over, it shows those of one horizon.\n",
	.examples = "statctl history gc.pause\n"
		    "# The last hour, to be plotted\n"
		    "statctl history gc.alloc --over 1h --csv\n",
	.options = options,
	.selection = SELECT_SERIES | SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_WITHOUT,
	.min_args = 1,
	.max_args = ARGS_ANY,
	.run = run_history,
};
