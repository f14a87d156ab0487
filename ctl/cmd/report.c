/* ctl/cmd/report.c: `statctl report`, which saves the figures as an HTML page. */
#include "ctl/cmd/report.h"

#include "ctl/cli/selection.h"
#include "ctl/client/ask.h"
#include "ctl/cmd/commands.h"
#include "web/page.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int put(const char *text, size_t size, void *out)
{
	return fwrite(text, 1, size, out) == size ? 0 : -1;
}

/* `replies` is an object, by section. */
static bool write_page(FILE *out, const char *title, const json_t *replies)
{
	struct page page = { .put = put, .context = out };

	page_begin(&page, title, false);
	for (const struct page_query *query = page_queries; query->key; query++) {
		const json_t *reply = json_object_get(replies, query->key), *row;
		size_t i;

		if (!reply)
			continue;
		page_section(&page, query);
		json_array_foreach(json_object_get(reply, "rows"), i, row)
			if (!page_row(&page, row))
				break;
		page_section_end(&page, reply);
	}
	return page_end(&page);
}

static int save(const char *path, const char *title, const json_t *replies)
{
	FILE *out = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
	bool written = out && write_page(out, title, replies);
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

/* Asks for everything first, so that a failure leaves an earlier report in place. */
int report_save(struct connection *connection, const json_t *selection, const char *title,
		const char *path)
{
	json_t *replies = json_object();
	int r = 0;

	for (const struct page_query *query = page_queries; query->key && r == 0; query++) {
		json_t *request = must(page_request(query, selection)), *reply;

		r = connection_call(connection, request, &reply);
		if (r == 0)
			json_object_set_new(replies, query->key, reply);
		else
			notice("%s", connection_error(connection));
		/* A saved run may have a section at another level. The page does without it. */
		if (r == -ENOENT)
			r = 0;
		json_decref(request);
	}
	if (r == 0)
		r = save(path, title, replies);
	json_decref(replies);
	return r;
}

int report_save_mmu(json_t *reply, const char *title, const char *path)
{
	json_t *replies = json_pack("{sO}", "mmu", reply);
	int r = save(path, title, replies);

	json_decref(replies);
	return r;
}

static int run(const struct invocation *invocation)
{
	const char *path = option_value(invocation, "output");
	const char *title = option_value(invocation, "title");
	char host[256] = "";
	struct connection *connection;
	json_t *selection;
	int status;

	if (!path && isatty(STDOUT_FILENO))
		return fail_usage(invocation, "name the page to write, as in: -o report.html");
	status = selection_request(invocation, "get", &selection);
	if (status != 0)
		return status;
	if (!title)
		title = ask_file(invocation);
	(void)gethostname(host, sizeof(host) - 1);
	status = ask_open(invocation, &connection);
	if (status == 0) {
		if (report_save(connection, selection, title ? title : host, path ? path : "-") < 0)
			status = EXIT_FAILURE;
		connection_close(connection);
	}
	json_decref(selection);
	return status;
}

const struct command command_report = {
	.name = "report",
	.usage = "-o FILE [PATTERN...]",
	.summary = "Save the figures as one HTML page with plots",
	.description =
		"The page has the MMU curve, the pauses, thread states, distributions, rates over "
		"time and sortable tables. It needs no network, so it can be attached to a bug "
		"report. Patterns select its series.\n"
		"With --http, the daemon serves the same page, live.\n",
	.examples = "# Everything that the daemon has\n"
		    "statctl report -o report.html\n"
		    "# One app's collector\n"
		    "statctl report --app db --title 'db, after the upgrade' -o gc.html gc\n",
	.options =
		(const struct command_option[]){
			{ "output", 'o', "FILE", "Write the page to FILE; - is standard output" },
			{ "title", 0, "TEXT", "Head the page with TEXT, not the host's name" },
			{ 0 },
		},
	.no_json = true,
	.selection = SELECT_SERIES | SELECT_PID | SELECT_WITHOUT | SELECT_FILE,
	.max_args = ARGS_ANY,
	.run = run,
};
