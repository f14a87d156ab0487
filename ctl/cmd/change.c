/* ctl/cmd/change.c: enable, disable, reset and forget, which differ only in the op that they send.
 */
#include "ctl/cli/selection.h"
#include "ctl/client/ask.h"
#include "ctl/client/nothing.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/owner.h"

#include <stdlib.h>
#include <string.h>

/* Names the changed series, with what happened to each. Returns whether it disabled a level. */
static bool print_changes(struct stream *stream, const char *outcome)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	bool disabled_level = false;
	struct listing listing;
	const json_t *row;

	listing_init(&listing, grid);
	grid_column(grid, "WAS", GRID_OPTIONAL);
	grid_column(grid, "NOW", GRID_LEFT);
	while ((row = stream_next(stream))) {
		const json_t *was = json_object_get(row, "was");

		grid_row(grid);
		listing_cells(&listing, row);
		grid_text(grid, !was ? NULL : json_is_true(was) ? "enabled" : "disabled");
		grid_text(grid, strcmp(outcome, "reset") == 0 &&
						KIND_BIT(row_series_kind(row)) & KINDS_VALUED
					? "kept"
					: outcome);
		disabled_level |= row_series_kind(row) == SHM_LEVEL && row_is_disabled(row);
	}
	grid_print(grid, stdout);
	listing_done(&listing);
	return disabled_level;
}

/* A change that `lasts` also holds for series that come later. */
static int show(const struct invocation *invocation, const json_t *request, const char *outcome,
		bool lasts)
{
	struct stream stream;
	int status = ask_rows(invocation, request, &stream);

	if (status)
		return status;
	/* Other kinds are right again once they are on; a level is the sum of all its changes. */
	if (print_changes(&stream, outcome) && lasts)
		notice("a level goes on counting, since it would otherwise be wrong ever after");
	status = ask_end(&stream);
	if (status || stream.n_rows > 0)
		return status;
	nothing_explain(invocation, request);
	if (lasts)
		notice("series that match later will be %s", outcome);
	return EXIT_SUCCESS;
}

static int change(const struct invocation *invocation, const char *outcome, bool lasts)
{
	json_t *request;
	int status = selection_request(invocation, invocation->command->name, &request);

	if (status)
		return status;
	status = invocation->json ? ask_json(invocation, request)
				  : show(invocation, request, outcome, lasts);
	json_decref(request);
	return status;
}

static int run_enable(const struct invocation *invocation)
{
	return change(invocation, "enabled", true);
}

static int run_disable(const struct invocation *invocation)
{
	return change(invocation, "disabled", true);
}

static int run_reset(const struct invocation *invocation)
{
	return change(invocation, "reset", false);
}

static int run_forget(const struct invocation *invocation)
{
	return change(invocation, "forgotten", false);
}

const struct command command_enable = {
	.name = "enable",
	.usage = "PATTERN...",
	.summary = "Switch series on again",
	.description =
		"Switches the series that match on, in running programs and in those that start "
		"later, and shows what each setting was. Events are written only while someone "
		"traces them: see 'statctl trace'.\n",
	.examples = "statctl enable ready.pop\n"
		    "# Undo every 'statctl disable'\n"
		    "statctl enable '*'\n",
	.selection = SELECT_SERIES | SELECT_PID,
	.min_args = 1,
	.max_args = ARGS_ANY,
	.run = run_enable,
};

const struct command command_disable = {
	.name = "disable",
	.usage = "PATTERN...",
	.summary = "Switch series off, in running programs and later ones",
	.description =
		"Switches the series that match off, in running programs and in those that start "
		"later, and shows what each setting was. Writes to them then do nothing; the "
		"figures so far stay. 'statctl enable' undoes it.\n",
	.examples = "statctl disable ready.pop\n"
		    "# In one app only\n"
		    "statctl disable 'gc.*.mark' --app db\n",
	.selection = SELECT_SERIES | SELECT_PID,
	.min_args = 1,
	.max_args = ARGS_ANY,
	.run = run_disable,
};

const struct command command_reset = {
	.name = "reset",
	.usage = "PATTERN...",
	.summary = "Set totals back to zero",
	.description =
		"Zeroes the figures of the series that match, for every reader. Levels and gauges "
		"keep their values. To measure an interval without disturbing others, use "
		"'statctl get --for'.\n",
	.examples = "statctl reset gc\n"
		    "# Everything of one app\n"
		    "statctl reset '*' --app db\n",
	.selection = SELECT_SERIES,
	.min_args = 1,
	.max_args = ARGS_ANY,
	.run = run_reset,
};

const struct command command_forget = {
	.name = "forget",
	.usage = "PATTERN...",
	.summary = "Drop series and their figures",
	.description =
		"Drops the series that match, with their figures. One that a running program still "
		"holds starts again from nothing. The stored history keeps their past.\n",
	.examples = "statctl forget 'conn.bytes{peer=\"old\"}'\n"
		    "# An app that will not run again\n"
		    "statctl forget '*' --app batch\n",
	.selection = SELECT_SERIES,
	.min_args = 1,
	.max_args = ARGS_ANY,
	.run = run_forget,
};
