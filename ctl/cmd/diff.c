/* ctl/cmd/diff.c: `statctl diff`, which compares saved runs and can fail a job on a regression. */
#include "ctl/check/change_output.h"
#include "ctl/check/gate.h"
#include "ctl/check/past.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/cmd/commands.h"

#include <stdlib.h>
#include <string.h>

#define EXIT_REGRESSION 1
#define EXIT_UNSURE 3

struct diff {
	const struct invocation *invocation;
	bool of_ranges; /* And not of files. */
	struct past ranges[2];
	char **patterns;
	size_t n_patterns;
	const char *horizon;
	int64_t limit;
	double least; /* The smallest change to show, as a fraction. */
	bool all, csv, markdown;
	struct condition *conditions;
	struct verdict *verdicts;
	size_t n_checks;

	struct comparison comparison;
	size_t shown, same, lesser;
};

static int read_horizon(struct diff *diff)
{
	static const char *const others[] = { "for", "interval", "range" };
	const char *text = option_value(diff->invocation, "over");

	diff->horizon = text;
	for (size_t i = 0; text && i < sizeof(others) / sizeof(*others); i++)
		if (strcmp(text, others[i]) == 0)
			return 0;
	if (text && horizon_find(text) == HORIZONS)
		return fail_usage(diff->invocation,
				  "--over: expected a horizon, such as 1m, not '%s'", text);
	diff->horizon = text ? horizon_name(horizon_find(text)) : NULL;
	return 0;
}

static int read_checks(struct diff *diff)
{
	const struct invocation *invocation = diff->invocation;
	char why[CONDITION_WHY_SIZE];
	size_t position = 0;
	const char *text;

	diff->conditions = must(calloc(invocation->n_given + 1, sizeof(*diff->conditions)));
	diff->verdicts = must(calloc(invocation->n_given + 1, sizeof(*diff->verdicts)));
	while ((text = option_next(invocation, "check", &position))) {
		struct condition *condition = &diff->conditions[diff->n_checks++];
		const char *horizon;

		if (condition_parse_change(text, condition, why) < 0)
			return fail_usage(invocation, "--check: bad expression '%s': %s", text,
					  why);
		horizon = horizon_name(condition->horizon);
		if (condition->has_horizon &&
		    strcmp(horizon, diff->horizon ? diff->horizon : "total") != 0)
			return fail_usage(invocation, "--check '%s' needs --over %s", text,
					  horizon);
	}
	return 0;
}

static int read_sides(struct diff *diff)
{
	const struct invocation *invocation = diff->invocation;
	int n_files = option_given(invocation, "before") ? 0 : 2, status = 0;

	if (invocation->n_args < n_files)
		return fail_usage(invocation, "diff needs A.json B.json, or --before and --after");
	diff->of_ranges = n_files == 0;
	diff->patterns = invocation->args + n_files;
	diff->n_patterns = (size_t)(invocation->n_args - n_files);
	for (size_t i = 0; status == 0 && i < diff->n_patterns; i++)
		status = selection_check_pattern(invocation, diff->patterns[i]);
	for (size_t i = 0; status == 0 && diff->of_ranges && i < 2; i++)
		status = past_parse(invocation, i ? "after" : "before", &diff->ranges[i]);
	if (status == 0 && diff->of_ranges) {
		past_stop_short_of(&diff->ranges[0], &diff->ranges[1]);
		past_stop_short_of(&diff->ranges[1], &diff->ranges[0]);
	}
	return status;
}

static int read_options(struct diff *diff)
{
	const struct invocation *invocation = diff->invocation;
	const char *least = option_value(invocation, "min-change"), *rest = "";
	int status = option_integer(invocation, "limit", 1, INT64_MAX, &diff->limit);

	diff->all = option_given(invocation, "all");
	diff->csv = option_given(invocation, "csv");
	diff->markdown = option_given(invocation, "markdown");
	if (status == 0)
		status = read_sides(diff);
	if (status == 0)
		status = read_horizon(diff);
	if (status == 0)
		status = read_checks(diff);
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

/* Moves the changes to show to the front of the list, over the others. */
static void choose(struct diff *diff)
{
	struct comparison *comparison = &diff->comparison;
	size_t runs[2];

	for (size_t i = 0; i < comparison->n_changes; i++) {
		const struct change *change = &comparison->changes[i];

		if (!side_matches(change_series(change), diff->patterns, diff->n_patterns))
			continue;
		if (change->class == CHANGE_SAME && !diff->all)
			diff->same++;
		else if ((int64_t)diff->shown == diff->limit ||
			 (diff->least > 0 &&
			  fabs(change_estimate(comparison, change, runs).change) < diff->least))
			diff->lesser++;
		else
			comparison->changes[diff->shown++] = *change;
	}
}

static void print_left_out(const struct diff *diff)
{
	if (diff->shown + diff->lesser == 0) {
		if (diff->same > 0)
			(void)printf("No figure differs, of %zu.\n", diff->same);
		else
			(void)puts("There are no figures to compare.");
		return;
	}
	if (diff->lesser + diff->same == 0)
		return;
	(void)printf("%sNot shown: ", diff->shown ? "\n" : "");
	if (diff->lesser > 0)
		(void)printf("%zu smaller change%s%s", diff->lesser,
			     text_plural((double)diff->lesser), diff->same ? ", and " : "");
	if (diff->same > 0)
		(void)printf("%zu that %s the same", diff->same, diff->same == 1 ? "is" : "are");
	(void)puts(".");
}

static void print_verdicts(const struct diff *diff)
{
	for (size_t i = 0; i < diff->n_checks; i++) {
		const char *level = level_name(diff->verdicts[i].level),
			   *found = diff->verdicts[i].text;
		char *text = diff->markdown ? text_markdown(found) : text_safe(found);

		if (diff->csv)
			notice("check %s: %s", level, found);
		else
			(void)printf(diff->markdown ? "%s- **%s**: %s\n" : "%scheck %s: %s\n",
				     i ? "" : "\n", level, text);
		free(text);
	}
}

static void print_json(const struct diff *diff)
{
	json_t *members = json_object(), *checks = json_array();

	for (size_t i = 0; diff->of_ranges && i < 2; i++)
		(void)json_object_set_new(members, i ? "range_b" : "range_a",
					  json_pack("{s:f, s:f}", "from", diff->ranges[i].from,
						    "to", diff->ranges[i].to));
	for (size_t i = 0; i < diff->n_checks; i++)
		(void)json_array_append_new(checks,
					    verdict_json(&diff->conditions[i], &diff->verdicts[i]));
	if (diff->n_checks > 0)
		(void)json_object_set(members, "checks", checks);
	changes_print_json(&diff->comparison, diff->shown, members);
	json_decref(checks);
	json_decref(members);
}

static void print_ranges(const struct diff *diff)
{
	char from[TEXT_CLOCK_SIZE], to[TEXT_CLOCK_SIZE];

	for (size_t i = 0; i < 2; i++)
		(void)printf("%s%s: %s to %s\n", diff->markdown ? "- " : "", i ? "B" : "A",
			     text_clock(from, diff->ranges[i].from, true),
			     text_clock(to, diff->ranges[i].to, true));
	(void)putchar('\n');
}

static void print_result(const struct diff *diff)
{
	const struct comparison *comparison = &diff->comparison;
	const struct side *sides[] = { &comparison->a, &comparison->b };

	for (size_t i = 0; i < 2; i++)
		if (sides[i]->doubt)
			notice("%s: %s", i ? "B" : "A", sides[i]->doubt);
	if (diff->invocation->json) {
		print_json(diff);
		return;
	}
	if (diff->csv) {
		changes_print_csv(comparison, diff->shown);
	} else {
		if (diff->of_ranges)
			print_ranges(diff);
		changes_print_table(comparison, diff->shown,
				    diff->markdown ? GRID_MARKDOWN : GRID_ALIGNED);
		print_left_out(diff);
	}
	print_verdicts(diff);
	if (!diff->csv && !diff->of_ranges && diff->shown && !diff->n_checks &&
	    (sides[0]->n_runs < ESTIMATE_LEAST_RUNS || sides[1]->n_runs < ESTIMATE_LEAST_RUNS))
		notice("any of these changes may be noise: to tell, save with 'run --repeat 5'");
}

static int open_side(void *context, size_t side, struct saved *ret)
{
	struct diff *diff = context;

	if (diff->of_ranges)
		return past_open(diff->invocation, &diff->ranges[side], ret);
	return saved_open(diff->invocation->args[side], ret);
}

static int compare(struct diff *diff)
{
	const struct comparison_source source = { open_side, diff, diff->horizon, diff->of_ranges };
	int status = comparison_read(&source, diff->conditions, diff->n_checks, &diff->comparison);
	enum level level = LEVEL_OK;

	/* A file that cannot be read is no regression. */
	if (status)
		return diff->n_checks ? EXIT_UNSURE : status;
	for (size_t i = 0; i < diff->n_checks; i++) {
		diff->verdicts[i] = gate_judge(&diff->comparison, &diff->conditions[i]);
		level = level_worse(level, diff->verdicts[i].level);
	}
	choose(diff);
	print_result(diff);
	return level == LEVEL_OK ? 0 : level == LEVEL_UNKNOWN ? EXIT_UNSURE : EXIT_REGRESSION;
}

static int run_diff(const struct invocation *invocation)
{
	struct diff diff = { .invocation = invocation, .limit = INT64_MAX };
	int status = read_options(&diff);

	if (status == 0)
		status = compare(&diff);
	for (size_t i = 0; i < diff.n_checks; i++) {
		condition_done(&diff.conditions[i]);
		verdict_done(&diff.verdicts[i]);
	}
	free(diff.conditions);
	free(diff.verdicts);
	comparison_done(&diff.comparison);
	return status;
}

static const struct command_option options[] = {
	{ "check", 0, "EXPR...", "Exit 1 on a change past this limit, such as 'req:p99 < +10%'" },
	{ "before", 0, "FROM..TO", "In place of A.json, this range of the daemon's history" },
	{ "after", 0, "FROM..TO", "And in place of B.json, this one; TO is now if left out" },
	{ "limit", 'n', "N", "Only the first N changes" },
	{ "min-change", 0, "PERCENT", "Leave out changes smaller than this, such as 5%" },
	{ "all", 0, NULL, "Also show the figures that are the same" },
	{ "over", 0, "HORIZON", "Compare this horizon, not the totals" },
	{ "markdown", 0, NULL, "Print Markdown, for a pull request" },
	{ "csv", 0, NULL, "Print CSV, with unscaled numbers" },
	{ 0 },
};

static const struct option_rule rules[] = {
	RULE_ONLY_ONE("markdown csv json"),
	{ "all", RULE_EXCLUDES, "min-change", NULL },
	{ "before dir app user", RULE_NEEDS, "after", NULL },
	{ "after", RULE_NEEDS, "before", NULL },
	{ "before", RULE_EXCLUDES, "over", NULL },
	{ "before", RULE_EXCLUDES, "check", "it takes repeated runs to tell a change from noise" },
	{ 0 },
};

const struct command command_diff = {
	.name = "diff",
	.usage = "A.json B.json [PATTERN...]",
	.summary = "Compare saved runs, or two ranges of the past",
	.description =
		"Compares two files that 'statctl run --json' wrote, or get, states or mmu with "
		"--json: each counter's sum, each value, each sampler's and phase's count, avg, "
		"p50, p99 and max, the time in each state by type of thread, and the MMU. It needs "
		"no daemon.\n"
		"With three runs or more in each file, each change has a 95 % confidence interval, "
		"and is called noise if its 99 % interval includes zero. Changes are ranked by "
		"their factor, so a halving ranks with a doubling; noise comes last.\n"
		"With --before and --after it takes no files, and compares two ranges of the "
		"daemon's history, as in: --before -2h..-1h --after -1h..now.\n"
		"With --check, the exit status is 1 if a change is past its limit and is not "
		"noise; else 0 if its 95 % interval stays under twice the limit; else 3, as it is "
		"with too few runs or samples. Without --check it is 0 whether or not the runs "
		"differ.\n",
	.examples =
		"statctl run --repeat 5 --json -o before.json -- ./server\n"
		"statctl run --repeat 5 --json -o after.json -- ./server\n"
		"statctl diff before.json after.json\n"
		"# Only the collector, and only what moved by a twentieth\n"
		"statctl diff before.json after.json gc --min-change 5%\n"
		"# Fail a CI job if allocation grew by a tenth\n"
		"statctl diff before.json after.json --check 'gc.alloc:sum < +10%' --markdown\n",
	.options = options,
	.rules = rules,
	.selection = SELECT_APP | SELECT_USER,
	.max_args = ARGS_ANY,
	.run = run_diff,
};
