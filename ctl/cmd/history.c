/* ctl/cmd/history.c: `statctl history`, which shows the steps of time that the daemon keeps. */
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/nothing.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/columns.h"
#include "ctl/render/owner.h"

#include <stdlib.h>

/* The stream's next row, with only its newest points. */
static json_t *next_row(struct stream *stream, int64_t limit)
{
	json_t *row = stream_next(stream), *points = json_object_get(row, "points");

	while ((int64_t)json_array_size(points) > limit)
		(void)json_array_remove(points, 0);
	return row;
}

/* A point holds all its own figures: the row's present value is no part of the past. */
static void add_point(struct grid *grid, const json_t *row, const json_t *point)
{
	grid_time(grid_under(grid, "time", "UNTIL", GRID_LEFT), json_object_get(point, "time"),
		  true);
	grid_member(grid, point, "seconds", NULL, FIGURE_VALUE, NULL);
	grid_number(grid_under(grid, NULL, "SPAN", GRID_RIGHT), FIGURE_VALUE,
		    row_number(point, "seconds") * 1e9, "ns");
	for (const struct field *field = field_table; field < field_table + FIELDS; field++)
		if (!field->in_trend)
			field_cell(grid, field, json_object_get(point, field->name),
				   row_field_unit(row, field));
}

static void print_series(const json_t *row)
{
	char *series = row_series(row), *owner = owner_text(row);
	char *title = text_format("%s (%s) of %s", series, row_text(row, "kind"), owner);
	struct grid *grid = grid_new(GRID_ALIGNED);
	json_t *point;
	size_t i;

	json_array_foreach(json_object_get(row, "points"), i, point) {
		grid_row(grid);
		add_point(grid, row, point);
	}
	text_print(stdout, title);
	(void)puts(grid_rows(grid) > 0 ? "" : ": no points yet");
	grid_print(grid, stdout);
	grid_free(grid);
	free(title);
	free(owner);
	free(series);
}

static void add_csv_line(struct listing *listing, const json_t *row, const json_t *point)
{
	grid_row(listing->grid);
	listing_cells(listing, row);
	add_point(listing->grid, row, point);
}

/* All rows have the owner's fields of the first, so the header need not wait for the last. */
static void print_csv(struct stream *stream, int64_t limit)
{
	struct listing listing = { .grid = grid_new(GRID_CSV) };
	json_t *row = next_row(stream, limit), *point;
	size_t i;

	add_csv_line(&listing, row, NULL);
	grid_clear(listing.grid);
	grid_flush(listing.grid, true, stdout);
	for (; row; row = next_row(stream, limit)) {
		json_array_foreach(json_object_get(row, "points"), i, point)
			add_csv_line(&listing, row, point);
		grid_flush(listing.grid, false, stdout);
	}
	listing_done(&listing);
}

static void print_json(struct stream *stream, int64_t limit)
{
	(void)fputs(stream->head, stdout);
	while (next_row(stream, limit)) {
		(void)fputs(stream->n_rows > 1 ? "," : "", stdout);
		(void)json_dumpf(stream->row, stdout, JSON_COMPACT);
	}
	(void)puts(stream->tail ? stream->tail : "");
}

static int show(const struct invocation *invocation, const json_t *request, int64_t limit)
{
	struct stream stream;
	int status = ask_rows(invocation, request, &stream);

	if (status)
		return status;
	if (invocation->json) {
		print_json(&stream, limit);
		return ask_end(&stream);
	}
	if (option_given(invocation, "csv")) {
		print_csv(&stream, limit);
	} else {
		while (next_row(&stream, limit)) {
			(void)fputs(stream.n_rows > 1 ? "\n" : "", stdout);
			print_series(stream.row);
		}
	}
	reply_notice_stale(stream.members);
	status = ask_end(&stream);
	if (status == 0 && stream.n_rows == 0)
		nothing_explain(invocation, request);
	return status;
}

static int run_history(const struct invocation *invocation)
{
	json_t *request;
	int64_t limit = INT64_MAX;
	int status = option_integer(invocation, "limit", 1, INT64_MAX, &limit);

	if (status == 0)
		status = selection_request(invocation, "history", &request);
	if (status)
		return status;
	if (option_given(invocation, "over") &&
	    json_array_size(json_object_get(request, "over")) != 1)
		status = fail_usage(invocation, "--over: history takes one horizon");
	else if (invocation->json && limit == INT64_MAX)
		status = ask_json(invocation, request);
	else
		status = show(invocation, request, limit);
	json_decref(request);
	return status;
}

static const struct command_option options[] = {
	{ "limit", 'n', "N", "Only the newest N points of each series" },
	{ "csv", 0, NULL, "Print CSV, with Unix times and unscaled numbers" },
	{ 0 },
};

const struct command command_history = {
	.name = "history",
	.usage = "PATTERN...",
	.summary = "Show how series went over time",
	.description =
		"Shows the steps of time that the daemon keeps, oldest first: when each ended, in "
		"local time, how long it was, and its figures. Steps grow longer with age. With "
		"--over, it shows those of one horizon.\n",
	.examples = "statctl history gc.pause\n"
		    "# The last hour, to be plotted\n"
		    "statctl history gc.alloc --over 1h --csv\n",
	.options = options,
	.selection = SELECT_SERIES | SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_WITHOUT,
	.min_args = 1,
	.max_args = ARGS_ANY,
	.run = run_history,
};
