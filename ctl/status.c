#include "ctl/status.h"

#include "ctl/commands.h"
#include "ctl/connection.h"
#include "ctl/row.h"
#include "ctl/selection.h"
#include "ctl/text.h"
#include "proto/units.h"

#include <stdlib.h>
#include <string.h>

char *status_drops(const json_t *dropped)
{
	char *text = NULL, number[UNITS_SIZE];
	const char *cause;
	json_t *count;

	json_object_foreach((json_t *)dropped, cause, count)
		if (json_number_value(count) > 0)
			text_append(&text, "%s%s %s", text ? ", " : "",
				    units_number(number, json_number_value(count)), cause);
	return text;
}

void status_print_troubles(FILE *out, const json_t *reply)
{
	struct table *table = table_new(TABLE_ALIGNED);
	json_t *item;
	size_t i;

	table_column(table, "", TABLE_LEFT);
	table_column(table, "", TABLE_LEFT);
	json_array_foreach(json_object_get(reply, "warnings"), i, item) {
		table_row(table);
		table_text(table, "warning");
		table_text(table, json_string_value(item));
	}
	json_array_foreach(json_object_get(reply, "problems"), i, item) {
		table_row(table);
		table_text(table, "problem");
		table_textf(table, "%s: %s", row_text(item, "what"), row_text(item, "why"));
	}
	table_print(table, out);
	table_free(table);
}

static struct table *start_line(struct table *table, const char *label)
{
	table_row(table);
	table_text(table, label);
	return table;
}

static void print_summary(const json_t *reply)
{
	char *drops = status_drops(json_object_get(reply, "dropped")), text[UNITS_SIZE];
	struct table *table = table_new(TABLE_ALIGNED);

	table_column(table, "", TABLE_LEFT);
	table_column(table, "", TABLE_LEFT);
	table_textf(start_line(table, "daemon"), "statd %s, pid %.0f", row_text(reply, "version"),
		    row_number(reply, "pid"));
	table_text(start_line(table, "dir"), row_text(reply, "dir"));
	table_text(start_line(table, "uptime"),
		   units_duration(text, row_number(reply, "uptime") * 1e9));
	table_json(start_line(table, "clients"), FIGURE_VALUE, json_object_get(reply, "clients"),
		   NULL);
	table_json(start_line(table, "series"), FIGURE_VALUE, json_object_get(reply, "series"),
		   NULL);
	table_text(start_line(table, "dropped"), drops ? drops : "nothing");
	table_print(table, stdout);
	table_free(table);
	free(drops);
}

static void print_apps(const json_t *apps)
{
	struct table *table = table_new(TABLE_ALIGNED);
	unsigned owner_columns = row_owner_columns(table, apps);
	json_t *app;
	size_t i;

	table_column(table, "PROCESSES", TABLE_RIGHT);
	table_column(table, "SERIES", TABLE_RIGHT | TABLE_OPTIONAL);
	table_column(table, "DROPPED", TABLE_OPTIONAL);
	json_array_foreach(apps, i, app) {
		char *drops = status_drops(json_object_get(app, "dropped"));

		table_row(table);
		row_owner_cells(table, owner_columns, app);
		table_json(table, FIGURE_VALUE, json_object_get(app, "processes"), NULL);
		table_json(table, FIGURE_VALUE, json_object_get(app, "series"), NULL);
		table_text(table, drops);
		free(drops);
	}
	if (table_rows(table) > 0)
		(void)putchar('\n');
	table_print(table, stdout);
	table_free(table);
}

static void print_limits(json_t *limits)
{
	struct table *table = table_new(TABLE_ALIGNED);
	const char *name;
	json_t *value;

	table_column(table, "LIMIT", TABLE_LEFT);
	table_column(table, "VALUE", TABLE_RIGHT);
	json_object_foreach(limits, name, value)
		table_json(start_line(table, name), FIGURE_VALUE, value,
			   strstr(name, "memory") || strstr(name, "size") ? "bytes" : NULL);
	(void)putchar('\n');
	table_print(table, stdout);
	table_free(table);
}

static int run_status(const struct invocation *invocation)
{
	json_t *request = request_for("status"), *reply;
	int status = ask(invocation, request, &reply);

	json_decref(request);
	if (!reply)
		return status;
	print_summary(reply);
	status_print_troubles(stdout, reply);
	print_apps(json_object_get(reply, "apps"));
	if (option_given(invocation, "limits"))
		print_limits(json_object_get(reply, "limits"));
	reply_notice_stale(reply);
	json_decref(reply);
	return EXIT_SUCCESS;
}

static const struct command_option options[] = {
	{ "limits", 0, NULL, "Also show the limits in force" },
	{ NULL },
};

const struct command command_status = {
	.name = "status",
	.usage = "",
	.summary = "Show the daemon's health, its apps and what was dropped",
	.description =
		"Shows that the daemon answers, the apps that it knows and how many of their "
		"processes are running, whatever was dropped and why, and each file or client "
		"that was set aside. The exit status is 1 if no daemon answers.\n",
	.examples = "statctl status\n"
		    "# With the limits, for a program to read\n"
		    "statctl status --json\n",
	.options = options,
	.run = run_status,
};
