/* ctl/cmd/check.c: `statctl check`, a monitoring plugin. */
#include "base/units.h"
#include "ctl/check/doubt.h"
#include "ctl/check/perfdata.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"
#include "ctl/client/saved_replay.h"
#include "ctl/cmd/commands.h"

#include <stdlib.h>
#include <string.h>

#define TIMEOUT_NS (10 * NS_PER_SECOND)

struct check {
	struct condition condition;
	enum level failure;
	struct verdict verdict;
	/* A warning and a critical limit of one figure are reported as one, by the latter. */
	const struct check *warning;
	bool merged;
};

struct checks {
	struct check *items;
	size_t n;
};

/* A '|' would start the performance data. */
static void print_text(const char *text)
{
	char *safe = text_safe(text);

	for (const char *at = safe; *at; at++)
		(void)putchar(*at == '|' ? '/' : *at);
	free(safe);
}

/* Monitoring shows only stdout, and its first line. */
static int give_up(const struct invocation *invocation, const char *why)
{
	char *line = text_format("%.*s", (int)strcspn(why, "\n"), why);

	if (invocation->json) {
		json_t *result =
			json_pack("{s:s, s:i, s:o, s:[]}", "status", level_name(LEVEL_UNKNOWN),
				  "exit", LEVEL_UNKNOWN, "text", row_json_text(line), "checks");

		reply_print_json(stdout, result);
		json_decref(result);
	} else {
		(void)printf("STATD %s - ", level_name(LEVEL_UNKNOWN));
		print_text(line);
		(void)putchar('\n');
	}
	if (strchr(why, '\n'))
		notice("%s", why);
	free(line);
	return LEVEL_UNKNOWN;
}

static int add_check(const struct invocation *invocation, struct checks *checks, const char *text,
		     enum level failure)
{
	struct check *check = &checks->items[checks->n++];
	char why[CONDITION_WHY_SIZE], *message;
	int status;

	check->failure = failure;
	if (condition_parse(text, &check->condition, why) == 0) {
		check->condition.over_range =
			option_given(invocation, "since") || option_given(invocation, "until");
		if (!check->condition.over_range || !check->condition.has_horizon)
			return 0;
		(void)snprintf(why, sizeof(why), "a horizon does not go with --since or --until");
	}
	message = text_format("bad expression '%s': %s", text, why);
	status = give_up(invocation, message);
	free(message);
	return status;
}

static bool is_bare_limit(const char *text)
{
	return !strpbrk(text, "<>=");
}

/* A limit alone takes the figure and the operator of a critical expression. */
static int add_warning_limit(const struct invocation *invocation, struct checks *checks,
			     size_t critical, const char *limit)
{
	const struct condition *model = &checks->items[critical].condition;
	char *text = text_format("%s %s %s", model->figure, model->operator_text, limit);
	int status = add_check(invocation, checks, text, LEVEL_WARNING);

	free(text);
	return status;
}

static int read_checks(const struct invocation *invocation, struct checks *checks)
{
	size_t n_critical = (size_t)invocation->n_args, n_limits = 0, position = 0;
	const char *text;
	int status = 0;

	checks->items = must(calloc(n_critical + invocation->n_given + 1, sizeof(*checks->items)));
	for (size_t i = 0; status == 0 && i < n_critical; i++)
		status = add_check(invocation, checks, invocation->args[i], LEVEL_CRITICAL);
	while (status == 0 && (text = option_next(invocation, "warn", &position))) {
		if (!is_bare_limit(text))
			status = add_check(invocation, checks, text, LEVEL_WARNING);
		else if (n_limits++ < n_critical)
			status = add_warning_limit(invocation, checks, n_limits - 1, text);
	}
	if (status == 0 && n_limits > 0 && n_limits != n_critical)
		return give_up(invocation,
			       "--warn with a limit alone must come once for each EXPR; "
			       "else give it a whole expression");
	if (status == 0 && checks->n == 0)
		return fail_usage(invocation,
				  "check needs an EXPR, such as 'gc.pause:p99:1m < 5ms'");
	return status;
}

static void merge_warnings(struct checks *checks, size_t n_critical)
{
	for (struct check *warning = checks->items + n_critical;
	     warning < checks->items + checks->n; warning++) {
		for (size_t i = 0; i < n_critical && !warning->merged; i++) {
			struct check *critical = &checks->items[i];

			if (critical->warning ||
			    strcmp(critical->condition.figure, warning->condition.figure) != 0)
				continue;
			critical->warning = warning;
			warning->merged = true;
		}
	}
}

static const struct verdict *outcome(const struct check *check)
{
	const struct verdict *own = &check->verdict;

	if (check->warning && level_worse(own->level, check->warning->verdict.level) != own->level)
		return &check->warning->verdict;
	return own;
}

static void print_performance(const struct check *check)
{
	if (check->failure == LEVEL_WARNING)
		perfdata_print(&check->verdict, &check->condition, NULL);
	else
		perfdata_print(&check->verdict, check->warning ? &check->warning->condition : NULL,
			       &check->condition);
}

static void print_line(const struct checks *checks, enum level level)
{
	static const enum level order[] = { LEVEL_CRITICAL, LEVEL_WARNING, LEVEL_UNKNOWN,
					    LEVEL_OK };
	const char *separator = " - ";

	(void)printf("STATD %s", level_name(level));
	for (size_t rank = 0; rank < sizeof(order) / sizeof(*order); rank++) {
		for (size_t i = 0; i < checks->n; i++) {
			const struct verdict *verdict = outcome(&checks->items[i]);

			if (checks->items[i].merged || verdict->level != order[rank])
				continue;
			(void)fputs(separator, stdout);
			print_text(verdict->text);
			separator = "; ";
		}
	}
	(void)fputs(" |", stdout);
	for (size_t i = 0; i < checks->n; i++)
		if (!checks->items[i].merged)
			print_performance(&checks->items[i]);
	(void)putchar('\n');
}

static void print_json(const struct checks *checks, enum level level)
{
	json_t *list = json_array(), *result;

	for (size_t i = 0; i < checks->n; i++)
		(void)json_array_append_new(
			list, verdict_json(&checks->items[i].condition, &checks->items[i].verdict));
	result = json_pack("{s:s, s:i, s:o}", "status", level_name(level), "exit", (int)level,
			   "checks", list);
	reply_print_json(stdout, result);
	json_decref(result);
}

static int judge_live(const struct invocation *invocation, struct checks *checks,
		      const json_t *selection)
{
	const struct scope scope = { selection,
				     option_given(invocation, "ended") ? SCOPE_TOTALS : SCOPE_LIVE,
				     NULL };
	int64_t timeout_ns = TIMEOUT_NS, start = monotonic_ns();
	int status = option_duration(invocation, "timeout", &timeout_ns);
	char why[CONNECTION_WHY_SIZE];

	for (size_t i = 0; status == 0 && i < checks->n; i++) {
		struct check *check = &checks->items[i];
		struct connection *connection;

		/* One each, so that a reply that comes too late cannot be taken for the next. */
		if (connection_open(invocation->dir, &connection, why) < 0)
			return give_up(invocation, why);
		connection_set_patience(connection, ms_until(start + timeout_ns) * NS_PER_MS);
		check->verdict = verdict_ask(connection, &check->condition, check->failure, &scope);
		connection_close(connection);
	}
	return status;
}

/* Each check keeps the verdict of the first run that gives it its worst level. */
static void judge_run(struct saved *saved, size_t run, struct checks *checks,
		      const json_t *selection)
{
	struct connection *connection = replay_connect(saved, run, false);
	char *doubt = doubt_ask_run(connection);

	for (struct check *check = checks->items; check < checks->items + checks->n; check++) {
		struct verdict *kept = &check->verdict;
		struct verdict verdict =
			verdict_ask(connection, &check->condition, check->failure,
				    &(struct scope){ selection, SCOPE_FILE, doubt });

		if (json_array_size(saved->runs) > 1)
			text_append(&verdict.text, " in run %zu", run + 1);
		if (kept->text && level_worse(kept->level, verdict.level) == kept->level) {
			verdict_done(&verdict);
			continue;
		}
		verdict_done(kept);
		*kept = verdict;
	}
	free(doubt);
	connection_close(connection);
}

static int judge_file(const struct invocation *invocation, struct checks *checks,
		      const json_t *selection)
{
	int64_t only = 0;
	struct saved saved;
	int status = saved_open(ask_file(invocation), &saved);
	size_t n_runs = json_array_size(saved.runs);

	if (status)
		status = give_up(invocation, "the saved run cannot be read");
	else
		status = option_integer(invocation, "run", 1, (int64_t)n_runs, &only);
	for (size_t run = 0; status == 0 && run < n_runs; run++)
		if (only == 0 || (size_t)only == run + 1)
			judge_run(&saved, run, checks, selection);
	saved_close(&saved);
	return status;
}

static int print_result(const struct invocation *invocation, struct checks *checks)
{
	enum level level = LEVEL_OK;

	for (size_t i = 0; i < checks->n; i++)
		level = level_worse(level, checks->items[i].verdict.level);
	merge_warnings(checks, (size_t)invocation->n_args);
	if (invocation->json)
		print_json(checks, level);
	else
		print_line(checks, level);
	return (int)level;
}

static int refuse_unused_options(const struct invocation *invocation, const struct checks *checks)
{
	const char *option = option_given(invocation, "exclude") ? "exclude" : "without";

	for (size_t i = 0; i < checks->n; i++)
		if (checks->items[i].condition.subject == SUBJECT_SERIES)
			return 0;
	if (option_given(invocation, option))
		return fail_usage(invocation, "--%s is for series, and no EXPR is about one",
				  option);
	return 0;
}

static int run_check(const struct invocation *invocation)
{
	struct checks checks = { 0 };
	json_t *selection = NULL;
	int status = selection_request(invocation, "get", &selection);

	if (status == 0)
		status = read_checks(invocation, &checks);
	if (status == 0)
		status = refuse_unused_options(invocation, &checks);
	if (status == 0)
		status = ask_file(invocation) ? judge_file(invocation, &checks, selection)
					      : judge_live(invocation, &checks, selection);
	if (status == 0)
		status = print_result(invocation, &checks);
	for (size_t i = 0; i < checks.n; i++) {
		condition_done(&checks.items[i].condition);
		verdict_done(&checks.items[i].verdict);
	}
	free(checks.items);
	json_decref(selection);
	return status;
}

static const struct command_option options[] = {
	{ "warn", 'w', "EXPR...",
	  "Warn unless this holds. A limit alone, such as 2ms, is "
	  "the warning limit of the EXPR in the same place" },
	{ "timeout", 't', "TIME", "Give up on the daemon after this long (10s)" },
	{ "ended", 0, NULL, "Also judge the totals of apps that have ended, such as batch jobs" },
	{ 0 },
};

static const struct option_rule rules[] = {
	{ "file", RULE_EXCLUDES, "timeout ended", "that is for a running daemon" },
	{ 0 },
};

const struct command command_check = {
	.name = "check",
	.usage = "EXPR...",
	.summary = "Check figures against limits, as a monitoring plugin",
	.description =
		"Each EXPR says what is acceptable. It compares one of these, by <, <=, >, >=, == "
		"or !=, with a limit such as 1000, 5ms, 2GiB, 10MiB/s or 70%:\n"
		"  PATTERN:FIELD:HORIZON  a figure of the series that match\n"
		"  mmu:WINDOW:HORIZON     the minimum mutator utilisation, of the worst thread\n"
		"  state:NAME:HORIZON     the share of thread time in a state\n"
		"FIELD is sum, rate, rate_max or predicted for a counter; count, sum, rate, min, "
		"avg, max, or a percentile such as p99.9 for a sampler or a phase; also open and "
		"oldest for a phase; value (the default), min, avg or max for a level or a gauge; "
		"and value for a ratio. HORIZON is 1s, 10s, 1m, 10m, 1h, 10h or total (the "
		"default). A bare limit is in the series' own unit.\n"
		"The worst match counts. One line is printed, with performance data. The exit "
		"status is 0 if all is OK, 1 for a warning, 2 if an EXPR fails, and 3 if the "
		"answer is unknown: no daemon, no such series, no samples, an app that has ended, "
		"figures that lack writes, or wrong usage.\n",
	.examples = "statctl check 'gc.pause:p99:1m < 5s'\n"
		    "# Critical under 50 %, a warning under 70 %\n"
		    "statctl check 'mmu:100ms:1m > 0.5' --warn 0.7\n"
		    "# One app, several limits\n"
		    "statctl check --app db 'gc.heap < 2GiB' 'gc.alloc:rate:10s < 50GiB/s'\n",
	.options = options,
	.rules = rules,
	.selection = SELECT_THREADS | SELECT_EXCLUDE | SELECT_BY | SELECT_WITHOUT | SELECT_FILE |
		     SELECT_RANGE,
	.max_args = ARGS_ANY,
	.usage_status = LEVEL_UNKNOWN,
	.run = run_check,
};
