/* ctl/cmd/report.c: `statctl report`, which saves the figures as an HTML page. */
#include "ctl/cmd/report.h"

#include "ctl/cli/selection.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"
#include "ctl/client/saved_replay.h"
#include "ctl/cmd/commands.h"
#include "ctl/cmd/report_data.h"
#include "web/page.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int put(const char *text, size_t size, void *out)
{
	return fwrite(text, 1, size, out) == size ? 0 : -1;
}

static int save(const char *path, const char *title, const json_t *saved)
{
	FILE *out = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
	bool written = out && page_write(title, saved, put, out);
	int error = errno;

	if (out && (out == stdout ? fflush(out) : fclose(out)) != 0 && written) {
		written = false;
		error = errno;
	}
	if (written)
		return 0;
	notice("cannot write %s: %s", path, strerror(error));
	return error ? -error : -EIO;
}

/* Adds "replies" to `saved`. */
static int gather(struct connection *connection, const json_t *selection, json_t *saved)
{
	json_t *replies = must(json_object());
	int r = report_gather(connection, selection, replies);

	if (r < 0)
		notice("%s", connection_error(connection));
	(void)json_object_set_new(saved, "replies", replies);
	return r;
}

/* Asks for everything first, so that a failure leaves an earlier report in place. */
int report_save(struct connection *connection, const json_t *selection, const char *title,
		const char *path)
{
	json_t *saved = must(json_object());
	int r = gather(connection, selection, saved);

	if (r == 0)
		r = save(path, title, saved);
	json_decref(saved);
	return r;
}

int report_save_mmu(json_t *reply, const char *title, const char *path)
{
	json_t *saved = must(json_pack("{s{sO}}", "replies", "mmu/file", reply));
	int r = save(path, title, saved);

	json_decref(saved);
	return r;
}

static int open_baseline(const struct invocation *invocation, const char *path, struct saved *ret)
{
	int status = saved_open(path, ret);

	if (status == 0 && json_array_size(ret->runs) != 1)
		return fail_usage(
			invocation,
			"%s has %zu runs, and a baseline is one; statctl diff compares many", path,
			json_array_size(ret->runs));
	return status;
}

/* A saved run is taken whole: it has no past, and its process was another. */
static int add_baseline(const struct invocation *invocation, const json_t *selection, json_t *saved)
{
	const char *path = option_value(invocation, "baseline");
	struct saved file = { 0 };
	int status = path ? open_baseline(invocation, path, &file) : 0;

	if (path && status == 0) {
		struct connection *connection = replay_connect(&file, 0, false);
		json_t *baseline = must(json_pack("{so}", "name", row_json_text(path)));
		json_t *series =
			must(json_pack("{sO*sO*}", "match", json_object_get(selection, "match"),
				       "exclude", json_object_get(selection, "exclude")));

		status = gather(connection, series, baseline) < 0 ? EXIT_FAILURE : 0;
		(void)json_object_set_new(saved, "baseline", baseline);
		json_decref(series);
		connection_close(connection);
	}
	saved_close(&file);
	return status;
}

static int run(const struct invocation *invocation)
{
	const char *path = option_value(invocation, "output");
	const char *title = option_value(invocation, "title");
	char host[256] = "";
	struct connection *connection;
	json_t *selection, *saved;
	int status;

	if (!path && isatty(STDOUT_FILENO))
		return fail_usage(invocation, "name the page to write, as in: -o report.html");
	status = selection_request(invocation, "get", &selection);
	if (status != 0)
		return status;
	if (!title)
		title = ask_file(invocation);
	(void)gethostname(host, sizeof(host) - 1);
	saved = must(json_object());
	status = add_baseline(invocation, selection, saved);
	if (status == 0)
		status = ask_open(invocation, &connection);
	if (status == 0) {
		if (gather(connection, selection, saved) < 0 ||
		    save(path ? path : "-", title ? title : host, saved) < 0)
			status = EXIT_FAILURE;
		connection_close(connection);
	}
	json_decref(saved);
	json_decref(selection);
	return status;
}

const struct command command_report = {
	.name = "report",
	.usage = "-o FILE [PATTERN...]",
	.summary = "Save the figures as one HTML page with plots",
	.description =
		"The page has the MMU, the pauses, thread states, heat maps, the worst samples "
		"and sortable tables. It needs no network, so it can be attached to a bug "
		"report. Patterns select its series.\n"
		"With --http, the daemon serves the same page, live.\n",
	.examples = "# Everything that the daemon has\n"
		    "statctl report -o report.html\n"
		    "# One app's collector\n"
		    "statctl report --app db --title 'db, after the upgrade' -o gc.html gc\n"
		    "# Last night's incident\n"
		    "statctl report --since 03:00 --until 03:30 -o incident.html\n"
		    "# Two saved runs\n"
		    "statctl report --file new.json --baseline old.json -o change.html\n",
	.options =
		(const struct command_option[]){
			{ "output", 'o', "FILE", "Write the page to FILE; - is standard output" },
			{ "title", 0, "TEXT", "Head the page with TEXT, not the host's name" },
			{ "baseline", 0, "FILE", "Compare with a run that was saved with --json" },
			{ 0 },
		},
	.no_json = true,
	.selection = SELECT_SERIES | SELECT_PID | SELECT_WITHOUT | SELECT_RANGE | SELECT_FILE,
	.max_args = ARGS_ANY,
	.run = run,
};
