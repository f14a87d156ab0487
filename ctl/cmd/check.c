#include "base/units.h"
#include "ctl/check/verdict.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"

#include <math.h>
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
	if (condition_parse(text, &check->condition, why) == 0)
		return 0;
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

/* Performance data has no exponents, and its units are seconds and bytes. */
static void print_plain(long double value, const char *unit)
{
	if (unit_in_ns(unit))
		value = value * (long double)unit_in_ns(unit) / (long double)NS_PER_SECOND;
	else if (unit_in_bytes(unit))
		value *= (long double)unit_in_bytes(unit);
	for (int decimals = 0;; decimals++) {
		char *text = text_format("%.*Lf", decimals, value);
		bool enough = decimals == 12 || strtod(text, NULL) == (double)value;

		if (enough)
			(void)fputs(text, stdout);
		free(text);
		if (enough)
			return;
	}
}

/* A range says what is in order, both ends included; with '@', what is not. */
static void print_range(const struct check *check, const struct verdict *verdict)
{
	unsigned sides = check ? check->condition.accepts & (ACCEPT_BELOW | ACCEPT_ABOVE) : 0;
	long double limit;

	(void)putchar(';');
	if (!check || condition_limit(&check->condition, verdict->unit, &limit) < 0)
		return;
	if (sides == (ACCEPT_BELOW | ACCEPT_ABOVE))
		(void)putchar('@');
	if (sides == ACCEPT_BELOW) {
		(void)fputs(verdict->value < 0 || limit < 0 ? "~:" : "", stdout);
	} else {
		print_plain(limit, verdict->unit);
		(void)putchar(':');
	}
	if (sides != ACCEPT_ABOVE)
		print_plain(limit, verdict->unit);
}

static void print_performance(const struct check *check)
{
	const struct verdict *verdict = &check->verdict;
	const struct field *field = check->condition.field;
	bool critical = check->failure == LEVEL_CRITICAL;
	char *label = text_safe(check->condition.figure);

	for (char *at = label; (at = strpbrk(at, "='|"));)
		*at = '_';
	(void)printf(" '%s'=", label);
	free(label);
	if (isnan(verdict->value)) {
		(void)putchar('U');
		return;
	}
	print_plain(verdict->value, verdict->unit);
	if (field && field->figure != FIGURE_RATE)
		(void)fputs(unit_in_ns(verdict->unit)	   ? "s"
			    : unit_in_bytes(verdict->unit) ? "B"
							   : "",
			    stdout);
	print_range(critical ? check->warning : check, verdict);
	print_range(critical ? check : NULL, verdict);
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

static int judge(const struct invocation *invocation, struct checks *checks,
		 const json_t *selection, int64_t timeout_ns)
{
	int64_t deadline = monotonic_ns() + timeout_ns;
	char why[CONNECTION_WHY_SIZE];
	enum level level = LEVEL_OK;

	for (struct check *check = checks->items; check < checks->items + checks->n; check++) {
		struct connection *connection;

		/* One each, so that a reply that comes too late cannot be taken for the next. */
		if (connection_open(invocation->dir, &connection, why) < 0)
			return give_up(invocation, why);
		connection_set_patience(connection, ms_until(deadline) * NS_PER_MS);
		check->verdict =
			verdict_ask(connection, &check->condition, check->failure, selection);
		connection_close(connection);
		level = level_worse(level, check->verdict.level);
	}
	merge_warnings(checks, (size_t)invocation->n_args);
	if (invocation->json)
		print_json(checks, level);
	else
		print_line(checks, level);
	return (int)level;
}

static int run_check(const struct invocation *invocation)
{
	struct checks checks = { 0 };
	int64_t timeout_ns = TIMEOUT_NS;
	json_t *selection = NULL;
	int status = option_duration(invocation, "timeout", &timeout_ns);

	if (status == 0)
		status = selection_request(invocation, "get", &selection);
	if (status == 0)
		status = read_checks(invocation, &checks);
	if (status == 0)
		status = judge(invocation, &checks, selection, timeout_ns);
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
	{ 0 },
};

const struct command command_check = {
	.name = "check",
	.usage = "EXPR...",
	.summary = "Check figures against limits, as a monitoring plugin",
	.description =
		"Each EXPR says what is in order. It compares one of these, by <, <=, >, >=, == "
		"or !=, with a limit such as 1000, 5ms, 2GiB, 10MiB/s or 70%:\n"
		"  PATTERN:FIELD:HORIZON  a figure of the series that match\n"
		"  mmu:WINDOW:HORIZON     the minimum mutator utilisation\n"
		"  state:NAME:HORIZON     the share of thread time in a state\n"
		"FIELD is sum, rate, rate_max or predicted for a counter; count, sum, rate, min, "
		"avg, max, p50, p90, p99 or p999 for a sampler or a phase; value (the default), "
		"min, avg or max for a level or a gauge; and value for a ratio. HORIZON is 1s, "
		"10s, 1m, 10m, 1h, 10h or total (the default). A bare limit is in the series' own "
		"unit.\n"
		"The worst match counts. One line is printed, with performance data. The exit "
		"status is 0 if all is OK, 1 for a warning, 2 if an EXPR fails, and 3 if the "
		"answer is unknown: no daemon, no such series, no samples, or wrong usage.\n",
	.examples = "statctl check 'gc.pause:p99:1m < 5s'\n"
		    "# Critical under 50 %, a warning under 70 %\n"
		    "statctl check 'mmu:100ms:1m > 0.5' --warn 0.7\n"
		    "# One app, several limits\n"
		    "statctl check --app db 'gc.heap < 2GiB' 'gc.alloc:rate:10s < 50GiB/s'\n",
	.options = options,
	.selection = SELECT_THREADS | SELECT_EXCLUDE | SELECT_BY | SELECT_WITHOUT,
	.max_args = ARGS_ANY,
	.usage_status = LEVEL_UNKNOWN,
	.run = run_check,
};
