#include "ctl/trace/record.h"

#include "base/units.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"
#include "ctl/render/grid.h"

#include <stdlib.h>
#include <string.h>

static const char *const modes[] = { "record", "no-record", "recording" };
static const char *const for_reading[] = { "for",    "last", "where", "format",
					   "output", "type", "group" };

static const char *mode_of(const struct invocation *invocation)
{
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++)
		if (option_given(invocation, modes[i]))
			return modes[i];
	return NULL;
}

bool record_is_asked(const struct invocation *invocation)
{
	return mode_of(invocation) != NULL;
}

static int refuse_any(const struct invocation *invocation, const char *mode,
		      const char *const *options, size_t n)
{
	for (size_t i = 0; i < n; i++)
		if (options[i] != mode && option_given(invocation, options[i]))
			return fail_usage(invocation, "--%s cannot go with --%s", options[i], mode);
	return 0;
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
	static const char *const optional[] = { "EXCEPT", "APP", "UID", "PID" };
	struct grid *grid = grid_new(GRID_ALIGNED);
	const json_t *row;
	size_t i;

	grid_column(grid, "PATTERN", GRID_LEFT);
	grid_column(grid, "RECORDED", GRID_LEFT);
	grid_column(grid, "SET BY", GRID_LEFT);
	for (i = 0; i < sizeof(optional) / sizeof(optional[0]); i++)
		grid_column(grid, optional[i], GRID_OPTIONAL);
	json_array_foreach(rows, i, row) {
		grid_row(grid);
		grid_text(grid, row_text(row, "match"));
		grid_text(grid, json_is_true(json_object_get(row, "on")) ? "yes" : "no");
		grid_text(grid,
			  json_is_true(json_object_get(row, "configured")) ? "config" : "request");
		add_exclusions(grid, json_object_get(row, "exclude"));
		grid_text(grid, json_string_value(json_object_get(row, "app")));
		grid_json(grid, FIGURE_ID, json_object_get(row, "uid"), NULL);
		grid_json(grid, FIGURE_ID, json_object_get(row, "pid"), NULL);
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
	const char *mode = mode_of(invocation);
	bool only_shows = strcmp(mode, "recording") == 0;
	json_t *request = NULL, *reply = NULL;
	int status = refuse_any(invocation, mode, modes, sizeof(modes) / sizeof(modes[0]));

	if (status == 0)
		status = refuse_any(invocation, mode, for_reading,
				    sizeof(for_reading) / sizeof(for_reading[0]));
	if (status == 0 && only_shows && invocation->n_args > 0)
		status = fail_usage(invocation, "--recording takes no pattern");
	if (status == 0)
		status = selection_request(invocation, "record", &request);
	if (status == 0 && !only_shows)
		json_object_set_new(request, "on", json_boolean(strcmp(mode, "record") == 0));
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
