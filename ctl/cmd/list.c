/* ctl/cmd/list.c: `statctl list`, which shows what programs have declared. */
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/nothing.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/owner.h"

#include <stdlib.h>

/* An event's fields as they were declared, or NULL. To be freed. */
static char *event_fields(const json_t *row)
{
	char *text = NULL;
	json_t *field;
	size_t i;

	json_array_foreach(json_object_get(row, "fields"), i, field)
		text_append(&text, "%s%s:%s", text ? " " : "", row_text(field, "name"),
			    row_text(field, "type"));
	return text;
}

static void add_description(struct grid *grid, const json_t *row, const char *declared)
{
	const char *help = row_text(row, "help");

	if (!*help && *row_text(row, "numerator_name"))
		grid_textf(grid, "%s / %s", row_text(row, "numerator_name"),
			   row_text(row, "denominator_name"));
	else
		grid_textf(grid, "%s%s%s", help, *help && declared ? "; " : "",
			   declared ? declared : "");
}

static void add_line(struct listing *listing, const json_t *row)
{
	struct grid *grid = listing->grid;
	char *declared = event_fields(row);

	grid_row(grid);
	listing_cells(listing, row);
	grid_member(grid, row, "enabled", NULL, FIGURE_TEXT, NULL);
	grid_member(grid, row, "help", NULL, FIGURE_TEXT, NULL);
	grid_text(grid_under(grid, "fields", NULL, 0), declared);
	grid_text(grid_under(grid, NULL, "UNIT", GRID_OPTIONAL), row_text(row, "unit"));
	grid_text(grid_under(grid, NULL, "SWITCH", GRID_OPTIONAL),
		  row_is_disabled(row) ? "disabled" : NULL);
	add_description(grid_under(grid, NULL, "DESCRIPTION", GRID_OPTIONAL), row, declared);
	free(declared);
}

static void print_list(struct stream *stream, bool csv)
{
	struct listing listing = { .grid = grid_new(csv ? GRID_CSV : GRID_ALIGNED) };

	add_line(&listing, NULL); /* CSV has its header even with no rows. */
	grid_clear(listing.grid);
	while (stream_next(stream))
		add_line(&listing, stream->row);
	if (!stream->error)
		grid_print(listing.grid, stdout);
	listing_done(&listing);
}

static void print_distinct(struct stream *stream, const char *key)
{
	json_t *seen = json_object();

	while (stream_next(stream)) {
		const char *name = row_text(stream->row, key);

		if (json_object_get(seen, name))
			continue;
		(void)json_object_set_new(seen, name, json_true());
		text_print_lines(stdout, name);
		(void)putchar('\n');
	}
	json_decref(seen);
}

static int show(const struct invocation *invocation, const json_t *request)
{
	bool names = option_given(invocation, "names"), apps = option_given(invocation, "apps");
	struct stream stream;
	int status = ask_rows(invocation, request, &stream);

	if (status)
		return status;
	if (names || apps)
		print_distinct(&stream, apps ? "app" : "name");
	else
		print_list(&stream, option_given(invocation, "csv"));
	status = ask_end(&stream);
	if (status == 0 && stream.n_rows == 0 && !names && !apps)
		nothing_explain(invocation, request);
	return status;
}

static int run_list(const struct invocation *invocation)
{
	json_t *request;
	int status = selection_request(invocation, "list", &request);

	if (status)
		return status;
	status = invocation->json ? ask_json(invocation, request) : show(invocation, request);
	json_decref(request);
	return status;
}

static const struct command_option options[] = {
	{ "names", 0, NULL, "Print only the names, each once" },
	{ "apps", 0, NULL, "Print only the apps that have them, each once" },
	{ "csv", 0, NULL, "Print CSV" },
	{ 0 },
};

static const struct option_rule rules[] = { RULE_ONLY_ONE("names apps csv json"), { 0 } };

const struct command command_list = {
	.name = "list",
	.usage = "[PATTERN...]",
	.summary = "List the series, states and events that there are",
	.description =
		"Lists what programs have declared: each series with its kind, unit and help, "
		"each state, and each event with its fields. What is switched off is marked.\n",
	.examples = "statctl list\n"
		    "# The names under gc, for a script\n"
		    "statctl list gc --names\n",
	.options = options,
	.rules = rules,
	.selection = SELECT_SERIES,
	.max_args = ARGS_ANY,
	.run = run_list,
};
