/* ctl/cmd/status.c: `statctl status`, the daemon's health, apps and rules. */
#include "base/units.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/nothing.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/owner.h"
#include "ctl/run/health.h"

#include <stdlib.h>
#include <string.h>

static struct grid *start_line(struct grid *grid, const char *label)
{
	grid_row(grid);
	grid_text(grid, label);
	return grid;
}

static void add_history(struct grid *grid, const json_t *history)
{
	const char *resolution;
	char clock[TEXT_CLOCK_SIZE], size[UNITS_SIZE];
	json_t *since;

	if (!history)
		return;
	grid_textf(start_line(grid, "history"), "%s on disk",
		   units_value(size, row_number(history, "bytes"), "bytes"));
	json_object_foreach(json_object_get(history, "since"), resolution, since)
		if (json_is_number(since))
			grid_textf(start_line(grid, NULL), "%-7s since %s", resolution,
				   text_clock(clock, json_number_value(since), true));
}

static void add_loss(struct grid *grid, const json_t *lost)
{
	char from[TEXT_CLOCK_SIZE], to[TEXT_CLOCK_SIZE];
	double start = row_number(lost, "from");

	if (json_is_object(lost))
		grid_textf(start_line(grid, "lost"), "the figures from %s to %s",
			   start > 0 ? text_clock(from, start, true) : "an unknown time",
			   text_clock(to, row_number(lost, "to"), true));
}

static void print_summary(const json_t *reply)
{
	char *drops = health_drops(json_object_get(reply, "dropped")), text[UNITS_SIZE];
	char *unseen = nothing_unseen(reply);
	struct grid *grid = grid_new(GRID_ALIGNED);

	grid_column(grid, "", GRID_LEFT);
	grid_column(grid, "", GRID_LEFT);
	grid_textf(start_line(grid, "daemon"), "statd %s, pid %.0f", row_text(reply, "version"),
		   row_number(reply, "pid"));
	grid_text(start_line(grid, "dir"), row_text(reply, "dir"));
	grid_text(start_line(grid, "uptime"),
		  units_duration(text, row_number(reply, "uptime") * 1e9));
	grid_json(start_line(grid, "clients"), FIGURE_VALUE, json_object_get(reply, "clients"),
		  NULL);
	grid_json(start_line(grid, "series"), FIGURE_VALUE, json_object_get(reply, "series"), NULL);
	grid_text(start_line(grid, "dropped"), drops ? drops : "nothing");
	add_loss(grid, json_object_get(reply, "lost"));
	add_history(grid, json_object_get(reply, "history"));
	if (unseen)
		grid_text(start_line(grid, "shown"), unseen);
	grid_print(grid, stdout);
	grid_free(grid);
	free(unseen);
	free(drops);
}

static void print_apps(const json_t *apps)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	unsigned columns = owner_columns(grid, apps);
	json_t *app;
	size_t i;

	grid_column(grid, "PROCESSES", GRID_RIGHT);
	grid_column(grid, "SERIES", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(grid, "DROPPED", GRID_OPTIONAL);
	json_array_foreach(apps, i, app) {
		char *drops = health_drops(json_object_get(app, "dropped"));

		grid_row(grid);
		owner_cells(grid, columns, app);
		grid_json(grid, FIGURE_VALUE, json_object_get(app, "processes"), NULL);
		grid_json(grid, FIGURE_VALUE, json_object_get(app, "series"), NULL);
		grid_text(grid, drops);
		free(drops);
	}
	if (grid_rows(grid) > 0)
		(void)putchar('\n');
	grid_print(grid, stdout);
	grid_free(grid);
}

static void add_patterns(struct grid *grid, const json_t *patterns, const char *none)
{
	char *text = NULL;
	json_t *pattern;
	size_t i;

	json_array_foreach(patterns, i, pattern)
		text_append(&text, "%s%s", i ? " " : "", json_string_value(pattern));
	grid_text(grid, text ? text : none);
	free(text);
}

/* Of those that select a series, the last holds. */
static void print_rules(const json_t *rules)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	json_t *rule;
	size_t i;

	grid_column(grid, "RULE", GRID_LEFT);
	grid_column(grid, "SERIES", GRID_LEFT);
	grid_column(grid, "EXCEPT", GRID_OPTIONAL);
	grid_column(grid, "APP", GRID_OPTIONAL);
	grid_column(grid, "USER", GRID_OPTIONAL);
	grid_column(grid, "PID", GRID_RIGHT | GRID_OPTIONAL);
	json_array_foreach(rules, i, rule) {
		start_line(grid,
			   json_is_true(json_object_get(rule, "enabled")) ? "enable" : "disable");
		add_patterns(grid, json_object_get(rule, "match"), "*");
		add_patterns(grid, json_object_get(rule, "exclude"), NULL);
		grid_text(grid, json_string_value(json_object_get(rule, "app")));
		grid_text(grid, json_string_value(json_object_get(rule, "user")));
		if (row_number(rule, "pid") > 0)
			grid_json(grid, FIGURE_ID, json_object_get(rule, "pid"), NULL);
	}
	if (grid_rows(grid) > 0)
		(void)putchar('\n');
	grid_print(grid, stdout);
	grid_free(grid);
}

static void print_limits(json_t *limits)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	const char *name;
	json_t *value;

	grid_column(grid, "LIMIT", GRID_LEFT);
	grid_column(grid, "VALUE", GRID_RIGHT);
	json_object_foreach(limits, name, value)
		grid_json(start_line(grid, name), FIGURE_VALUE, value,
			  strstr(name, "memory") || strstr(name, "size") ? "bytes" : NULL);
	(void)putchar('\n');
	grid_print(grid, stdout);
	grid_free(grid);
}

static int run_status(const struct invocation *invocation)
{
	json_t *request = request_for("status"), *reply;
	bool with_limits = option_given(invocation, "limits"); /* JSON always has them. */
	int status = ask(invocation, request, &reply);

	json_decref(request);
	if (!reply)
		return status;
	print_summary(reply);
	health_print_troubles(stdout, reply);
	print_apps(json_object_get(reply, "apps"));
	print_rules(json_object_get(reply, "rules"));
	if (with_limits)
		print_limits(json_object_get(reply, "limits"));
	json_decref(reply);
	return EXIT_SUCCESS;
}

static const struct command_option options[] = {
	{ "limits", 0, NULL, "Also show the limits in force" },
	{ 0 },
};

const struct command command_status = {
	.name = "status",
	.usage = "",
	.summary = "Show the daemon's health, its apps and what was dropped",
	.description =
		"Shows that the daemon answers, the apps that it knows and how many of their "
		"processes are running, how far back the history reaches, whatever was dropped and "
		"why, each file or client that was set aside, and the rules of 'statctl disable' "
		"that are in force. The exit status is 1 if no daemon answers.\n",
	.examples = "statctl status\n"
		    "# With the limits, for a program to read\n"
		    "statctl status --json\n",
	.options = options,
	.run = run_status,
};
