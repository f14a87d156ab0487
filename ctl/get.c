#include "ctl/commands.h"
#include "ctl/connection.h"
#include "ctl/field.h"
#include "ctl/figures.h"
#include "ctl/nothing.h"
#include "ctl/row.h"
#include "ctl/selection.h"
#include "ctl/text.h"
#include "proto/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum format {
	FORMAT_TABLE,
	FORMAT_CSV,
	FORMAT_JSON,
	FORMAT_PROMETHEUS
};

struct get {
	int format;
	bool sorts;
	const struct field *sort_field; /* NULL sorts by name. */
	bool reverse;
	int64_t limit;
	const char *horizon; /* That the rows are sorted by. */
};

static int read_format(const struct invocation *invocation, struct get *get)
{
	static const char *const formats[] = { "table", "csv", "json", "prometheus", NULL };
	bool csv = option_given(invocation, "csv");
	int status;

	get->format = csv ? FORMAT_CSV : invocation->json ? FORMAT_JSON : FORMAT_TABLE;
	status = option_choice(invocation, "format", formats, &get->format);
	if (status == 0 && ((csv && get->format != FORMAT_CSV) ||
			    (invocation->json && get->format != FORMAT_JSON)))
		return fail_usage(invocation, "give only one of --csv, --json and --format");
	return status;
}

static int read_order(const struct invocation *invocation, struct get *get)
{
	const char *key = option_value(invocation, "sort");
	char *names;
	int status;

	get->reverse = option_given(invocation, "reverse");
	get->sorts = key || get->reverse;
	get->sort_field = key ? field_find(key) : NULL;
	if (!key || get->sort_field || strcasecmp(key, "name") == 0)
		return option_integer(invocation, "limit", 1, INT64_MAX, &get->limit);
	names = field_names(~0u);
	status = fail_usage(invocation, "--sort: expected name, %s, not '%s'", names, key);
	free(names);
	return status;
}

static const json_t *sort_value(const struct get *get, const json_t *row)
{
	const json_t *over = row_over(row, get->horizon);
	const json_t *value = field_value(get->sort_field, row, over);

	/* A counter's value is its sum. */
	if (!value && get->sort_field == field_find("value") && row_kind(row) == KINDS_COUNTER)
		return json_object_get(over, "sum");
	return value;
}

static int compare_rows(const json_t *a, const json_t *b, const void *context)
{
	const struct get *get = context;
	const json_t *x, *y;
	int order;

	if (!get->sort_field) {
		order = strcmp(row_text(a, "name"), row_text(b, "name"));
		return get->reverse ? -order : order;
	}
	x = sort_value(get, a);
	y = sort_value(get, b);
	if (!json_is_number(x) || !json_is_number(y))
		return json_is_number(y) - json_is_number(x);
	order = (row_exact(x) < row_exact(y)) - (row_exact(x) > row_exact(y));
	return get->reverse ? -order : order;
}

/* Sorts and cuts the rows. Returns how many it removed. */
static size_t arrange(const struct get *get, json_t *rows)
{
	size_t removed = 0;

	if (get->sorts)
		rows_sort(rows, compare_rows, get);
	for (; (int64_t)json_array_size(rows) > get->limit; removed++)
		(void)json_array_remove(rows, json_array_size(rows) - 1);
	return removed;
}

static void print_span(const json_t *request, const json_t *rows)
{
	char text[UNITS_SIZE];
	double longest = 0;
	json_t *row;
	size_t i;

	if (!json_object_get(request, "for") || json_array_size(rows) == 0)
		return;
	json_array_foreach(rows, i, row)
		longest = fmax(longest, row_number(row_over(row, "for"), "seconds"));
	(void)printf("\nMeasured for %s.\n", units_duration(text, longest * 1e9));
}

static void explain_missing_percentiles(const json_t *rows)
{
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		const json_t *over =
			json_object_iter_value(json_object_iter(json_object_get(row, "over")));

		if (row_number(over, "count") > 0 && json_is_null(json_object_get(over, "p50"))) {
			notice("percentiles are kept only for whole processes and apps");
			return;
		}
	}
}

/* Asks only for the horizons that will be shown. Returns those, or NULL for all that come. */
static json_t *choose_horizons(const struct invocation *invocation, const struct get *get,
			       json_t *request, struct figures_view *view)
{
	if (json_object_get(request, "for") || get->format == FORMAT_JSON)
		return NULL;
	if (option_given(invocation, "over"))
		return json_incref(json_object_get(request, "over"));
	view->recent = get->format == FORMAT_TABLE;
	(void)json_object_set_new(request, "over",
				  view->recent ? json_pack("[ss]", "total", "10s")
					       : json_pack("[s]", "total"));
	return json_pack("[s]", "total");
}

static int show(const struct invocation *invocation, struct get *get, json_t *request)
{
	struct figures_view view = { .sorted = get->sorts };
	json_t *horizons = choose_horizons(invocation, get, request, &view), *reply, *rows;
	struct invocation asking = *invocation;
	size_t removed;
	int status;

	get->horizon = selection_horizon(request, "total");
	asking.json = get->format == FORMAT_JSON && !get->sorts && get->limit == INT64_MAX;
	status = ask(&asking, request, &reply);
	if (!reply) {
		json_decref(horizons);
		return status;
	}
	rows = json_object_get(reply, "rows");
	removed = arrange(get, rows);
	view.horizons = horizons = horizons ? horizons : figures_horizons(rows);
	view.sorted |= removed > 0;
	if (get->format == FORMAT_JSON) {
		reply_print_json(stdout, reply);
	} else if (get->format == FORMAT_CSV) {
		figures_print_csv(stdout, rows, &view);
	} else {
		figures_print(stdout, rows, &view);
		print_span(request, rows);
		explain_missing_percentiles(rows);
	}
	if (get->format == FORMAT_TABLE && removed > 0)
		notice("--limit left out %zu more row%s", removed, text_plural((double)removed));
	if (get->format != FORMAT_JSON && json_array_size(rows) == 0)
		nothing_explain(invocation, request);
	reply_notice_stale(reply);
	json_decref(reply);
	json_decref(horizons);
	return EXIT_SUCCESS;
}

static int show_prometheus(const struct invocation *invocation, json_t *request)
{
	static const char *const unfit[] = { "pid", "type", "group", "by",	"over",
					     "for", "sort", "limit", "reverse", "no-zeros" };
	json_t *reply, *row;
	size_t i;
	int status;

	for (i = 0; i < sizeof(unfit) / sizeof(*unfit); i++)
		if (option_given(invocation, unfit[i]))
			return fail_usage(invocation,
					  "--%s does not go with --format prometheus, which has "
					  "totals by app",
					  unfit[i]);
	(void)json_object_set_new(request, "op", json_string("prometheus"));
	status = ask(invocation, request, &reply);
	json_array_foreach(json_object_get(reply, "rows"), i, row)
		text_print_lines(stdout, row_text(row, "text"));
	json_decref(reply);
	return status;
}

static int run_get(const struct invocation *invocation)
{
	struct get get = { .limit = INT64_MAX };
	json_t *request;
	int status = read_format(invocation, &get);

	if (status == 0)
		status = read_order(invocation, &get);
	if (status == 0)
		status = selection_request(invocation, "get", &request);
	if (status)
		return status;
	if (option_given(invocation, "buckets"))
		(void)json_object_set_new(request, "buckets", json_true());
	if (option_given(invocation, "buckets") && get.format != FORMAT_JSON)
		status = fail_usage(invocation, "--buckets needs --json");
	else if (get.format == FORMAT_PROMETHEUS)
		status = show_prometheus(invocation, request);
	else
		status = show(invocation, &get, request);
	json_decref(request);
	return status;
}

static const struct command_option options[] = {
	{ "sort", 's', "FIELD",
	  "Largest first, by a field such as sum, rate, value, count, avg, p99 or max; or by "
	  "name" },
	{ "reverse", 'r', NULL, "Sort the other way" },
	{ "limit", 'n', "N", "Only the first N rows" },
	{ "csv", 0, NULL, "Print CSV, with every field and unscaled numbers" },
	{ "format", 0, "FORMAT", "table, csv, json or prometheus" },
	{ "buckets", 0, NULL, "With --json, add each histogram" },
	{ NULL },
};

const struct command command_get = {
	.name = "get",
	.usage = "[PATTERN...]",
	.summary = "Show sums, rates, levels, percentiles and ratios",
	.description = "Shows the series that match, or all, in a table for each kind. The figures "
		       "are each "
		       "app's totals, unless --by or --over asks for others; LAST 10s is the rate "
		       "of the last "
		       "ten seconds. --over also takes a list (1s,1m,total), or 'all'. A dash is a "
		       "figure that "
		       "is unknown, such as the average of no samples.\n",
	.examples = "# Everything under gc, over the last minute\n"
		    "statctl get gc --over 1m\n"
		    "# The five busiest series just now\n"
		    "statctl get --over 10s --sort rate --limit 5\n"
		    "# What each thread does in the next second\n"
		    "statctl get ready --by thread --for 1s\n"
		    "# For a spreadsheet\n"
		    "statctl get --no-zeros --csv\n",
	.options = options,
	.selection = SELECT_SERIES | SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_WITHOUT |
		     SELECT_NO_ZEROS | SELECT_FOR,
	.max_args = ARGS_ANY,
	.run = run_get,
};
