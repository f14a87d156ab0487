/* ctl/trace/record.c: sets and shows the flight recorder's rules. */
#include "ctl/trace/record.h"

#include "base/units.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"
#include "ctl/render/grid.h"

#include <stdlib.h>

bool record_is_asked(const struct invocation *invocation)
{
	return option_given(invocation, "record") || option_given(invocation, "no-record") ||
	       option_given(invocation, "recording");
}

static void add_exclusions(struct grid *grid, const json_t *patterns)
{
	const json_t *pattern;
	char *text = NULL;
	size_t i;

	json_array_foreach(patterns, i, pattern)
		text_append(&text, "%s%s", i ? " " : "", json_string_value(pattern));
	grid_text(grid, text);
	free(text);
}

static void show_rules(const json_t *rows)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		grid_row(grid);
		grid_member(grid, row, "match", "PATTERN", FIGURE_TEXT, NULL);
		grid_text(grid_under(grid, NULL, "RECORDED", GRID_LEFT),
			  json_is_true(json_object_get(row, "on")) ? "yes" : "no");
		grid_text(grid_under(grid, NULL, "SET BY", GRID_LEFT),
			  json_is_true(json_object_get(row, "configured")) ? "config" : "request");
		add_exclusions(grid_under(grid, NULL, "EXCEPT", GRID_OPTIONAL),
			       json_object_get(row, "exclude"));
		grid_member(grid, row, "app", "APP", FIGURE_TEXT, NULL);
		grid_member(grid, row, "uid", "UID", FIGURE_ID, NULL);
		grid_member(grid, row, "pid", "PID", FIGURE_ID, NULL);
	}
	grid_print(grid, stdout);
	grid_free(grid);
}

static void show(const json_t *reply)
{
	const json_t *rows = json_object_get(reply, "rows");
	char held[UNITS_SIZE], size[UNITS_SIZE];

	show_rules(rows);
	printf("%sThe flight recorder %sholds %s, of %s for each user.\n",
	       json_array_size(rows) ? "\n" : "", json_array_size(rows) ? "" : "is off. It ",
	       units_bytes(held, row_number(reply, "bytes")),
	       units_bytes(size, row_number(reply, "record_size")));
}

/* Clients begin and cease to trace at a harvest. Waiting for one lets a script go on at once. */
static void await_harvest(const struct invocation *invocation)
{
	json_t *request = request_for("record"), *reply;
	char why[CONNECTION_WHY_SIZE];
	struct connection *connection;

	if (connection_open(invocation->dir, &connection, why) == 0) {
		if (connection_call(connection, request, &reply) == 0)
			json_decref(reply);
		connection_close(connection);
	}
	json_decref(request);
}

int record_run(const struct invocation *invocation)
{
	bool only_shows = option_given(invocation, "recording");
	json_t *request = NULL, *reply = NULL;
	int status = selection_request(invocation, "record", &request);

	if (status == 0 && !only_shows)
		json_object_set_new(request, "on",
				    json_boolean(option_given(invocation, "record")));
	if (status == 0)
		status = ask(invocation, request, &reply);
	if (status == 0 && !only_shows)
		await_harvest(invocation);
	if (status == 0 && reply)
		show(reply);
	json_decref(reply);
	json_decref(request);
	return status;
}
