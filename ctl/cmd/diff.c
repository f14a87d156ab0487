#include "base/units.h"
#include "ctl/check/compare.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/client/saved.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/listing.h"
#include "ctl/render/owner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct diff {
	const struct invocation *invocation;
	const char *horizon;
	int64_t limit;
	double least; /* The smallest change to show, as a fraction. */
	size_t same, small, beyond_limit;
};

static int read_options(const struct invocation *invocation, struct diff *diff)
{
	const char *least = option_value(invocation, "min-change"), *rest = "";
	int status = option_integer(invocation, "limit", 1, INT64_MAX, &diff->limit);

	diff->horizon = option_value(invocation, "over");
	for (int i = 2; status == 0 && i < invocation->n_args; i++)
		status = selection_check_pattern(invocation, invocation->args[i]);
	if (status)
		return status;
	if (least && (units_parse_number(least, &rest, &diff->least) < 0 || diff->least < 0 ||
		      strcmp(rest + strspn(rest, " "), "%") != 0))
		return fail_usage(invocation,
				  "--min-change: expected a percentage, such as 5%%, not '%s'",
				  least);
	diff->least /= 100;
	return 0;
}

static int read_side(const struct diff *diff, const char *path, json_t **ret)
{
	int status = saved_read(path, ret);

	if (status || json_array_size(*ret) == 0)
		return status;
	for (size_t i = 0; i < json_array_size(*ret); i++)
		if (compare_figures_of(json_array_get(*ret, i), diff->horizon))
			return 0;
	return fail("%s has no figures over %s; name a horizon that it has with --over", path,
		    diff->horizon ? diff->horizon : "total");
}

static json_t *choose(struct diff *diff, const json_t *items)
{
	const struct invocation *invocation = diff->invocation;
	json_t *chosen = json_array(), *item;
	size_t i;

	json_array_foreach(items, i, item) {
		if (!row_matches(item, invocation->args + 2, (size_t)invocation->n_args - 2))
			continue;
		if (compare_is_same(item) && !option_given(invocation, "all"))
			diff->same++;
		else if (fabs(row_number(item, "change")) < diff->least)
			diff->small++;
		else if ((int64_t)json_array_size(chosen) == diff->limit)
			diff->beyond_limit++;
		else
			(void)json_array_append(chosen, item);
	}
	return chosen;
}

static void add_change(struct grid *grid, const json_t *item)
{
	double change = row_number(item, "change");
	char text[UNITS_SIZE];

	if (!json_object_get(item, "a"))
		grid_text(grid, "new");
	else if (!json_object_get(item, "b"))
		grid_text(grid, "gone");
	else if (compare_is_same(item))
		grid_text(grid, "same");
	else if (row_number(item, "a") == 0 && !isnan(row_number(item, "b")))
		grid_text(grid, "from 0");
	else if (isnan(change))
		grid_text(grid, "-");
	else if (fabs(change) < 0.001)
		grid_textf(grid, "%+.2g %%", change * 100);
	else if (change > -1 && change <= -0.9995)
		grid_text(grid, "-99.9 %");
	else
		grid_textf(grid, "%c%s", change < 0 ? '-' : '+',
			   units_percent(text, change > 0.9995 && change < 1 ? 1 : fabs(change)));
}

static void add_values(struct grid *grid, const json_t *item)
{
	const char *unit = row_text(item, "unit");
	enum figure figure =
		strcmp(unit, "%") == 0 && strncmp(row_text(item, "name"), "mmu:", 4) == 0
			? FIGURE_PERCENT
			: FIGURE_VALUE;

	grid_json(grid, figure, json_object_get(item, "a"), unit);
	grid_json(grid, figure, json_object_get(item, "b"), unit);
}

static void print_left_out(const struct diff *diff, size_t shown)
{
	size_t lesser = diff->small + diff->beyond_limit;

	if (shown + lesser == 0) {
		if (diff->same > 0)
			(void)printf("No figure differs, of %zu.\n", diff->same);
		else
			(void)puts("There are no figures to compare.");
		return;
	}
	if (lesser + diff->same == 0)
		return;
	(void)printf("%sNot shown: ", shown ? "\n" : "");
	if (lesser > 0)
		(void)printf("%zu smaller change%s%s", lesser, text_plural((double)lesser),
			     diff->same ? ", and " : "");
	if (diff->same > 0)
		(void)printf("%zu that %s the same", diff->same, diff->same == 1 ? "is" : "are");
	(void)puts(".");
}

static void print_table(const struct diff *diff, const json_t *items)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	unsigned columns = owner_columns(grid, items);
	json_t *item;
	size_t i;

	grid_column(grid, "NAME", GRID_LEFT);
	grid_column(grid, "FIELD", GRID_LEFT);
	for (i = 0; i < 2; i++)
		grid_column(grid, i ? "B" : "A", GRID_RIGHT);
	grid_column(grid, "CHANGE", GRID_RIGHT);
	grid_column(grid, "", GRID_OPTIONAL);
	json_array_foreach(items, i, item) {
		char *series = row_series(item);

		grid_row(grid);
		owner_cells(grid, columns, item);
		grid_text(grid, series);
		grid_text(grid, row_text(item, "field"));
		add_values(grid, item);
		add_change(grid, item);
		grid_text(grid, json_is_false(json_object_get(item, "exact")) ? "inexact" : NULL);
		free(series);
	}
	grid_print(grid, stdout);
	print_left_out(diff, grid_rows(grid));
	grid_free(grid);
}

static void print_csv(const json_t *items)
{
	static const char *const keys[] = { "field", "a", "b", "change" };
	struct grid *grid = grid_new(GRID_CSV);
	struct listing listing;
	json_t *item;
	size_t i;

	listing_init(&listing, grid);
	for (i = 0; i < sizeof(keys) / sizeof(*keys); i++)
		grid_column(grid, keys[i], 0);
	json_array_foreach(items, i, item) {
		grid_row(grid);
		listing_cells(&listing, item);
		for (size_t j = 0; j < sizeof(keys) / sizeof(*keys); j++)
			grid_json(grid, FIGURE_VALUE, json_object_get(item, keys[j]), NULL);
	}
	grid_print(grid, stdout);
	listing_done(&listing);
}

static void show(struct diff *diff, const json_t *rows_a, const json_t *rows_b)
{
	json_t *items = compare_rows(rows_a, rows_b, diff->horizon), *chosen = choose(diff, items);
	json_t *reply = json_pack("{s:b, s:O}", "ok", true, "rows", chosen);

	if (diff->invocation->json)
		reply_print_json(stdout, reply);
	else if (option_given(diff->invocation, "csv"))
		print_csv(chosen);
	else
		print_table(diff, chosen);
	json_decref(reply);
	json_decref(chosen);
	json_decref(items);
}

static int run_diff(const struct invocation *invocation)
{
	struct diff diff = { .invocation = invocation, .limit = INT64_MAX };
	json_t *rows_a = NULL, *rows_b = NULL;
	int status = read_options(invocation, &diff);

	if (status == 0)
		status = read_side(&diff, invocation->args[0], &rows_a);
	if (status == 0)
		status = read_side(&diff, invocation->args[1], &rows_b);
	if (status == 0)
		show(&diff, rows_a, rows_b);
	json_decref(rows_b);
	json_decref(rows_a);
	return status;
}

static const struct command_option options[] = {
	{ "limit", 'n', "N", "Only the N largest changes" },
	{ "min-change", 0, "PERCENT", "Leave out changes smaller than this, such as 5%" },
	{ "all", 0, NULL, "Also show the figures that are the same" },
	{ "over", 0, "HORIZON", "Compare this horizon, not the totals" },
	{ "csv", 0, NULL, "Print CSV, with unscaled numbers" },
	{ 0 },
};

const struct command command_diff = {
	.name = "diff",
	.usage = "A.json B.json [PATTERN...]",
	.summary = "Compare two saved runs, largest change first",
	.description =
		"Compares two files that 'statctl run --json' wrote, or get, states or mmu with "
		"--json: each counter's sum, each value, each sampler's and phase's count, avg, "
		"p50, p99 and max, the time in each state by type of thread, and the MMU. It "
		"needs no daemon.\n"
		"Changes are ranked by their factor, so a halving ranks with a doubling. What "
		"only one run has comes last. The exit status is 0 whether or not the runs "
		"differ.\n",
	.examples = "statctl run --json -o before.json -- ./server\n"
		    "statctl run --json -o after.json -- ./server\n"
		    "statctl diff before.json after.json\n"
		    "# Only the collector, and only what moved by a twentieth\n"
		    "statctl diff before.json after.json gc --min-change 5%\n",
	.options = options,
	.no_dir = true,
	.min_args = 2,
	.max_args = ARGS_ANY,
	.run = run_diff,
};
