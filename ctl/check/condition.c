/* ctl/check/condition.c: parses an expression, and converts its limit to the unit of a series. */
#include "ctl/check/condition.h"

#include "base/pattern.h"
#include "base/units.h"
#include "ctl/cli/command.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "proto/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define OPERATOR_SIGNS "<>=!"
#define MOST_PARTS 3

static const struct {
	const char *text;
	unsigned accepts;
} operators[] = {
	{ "<", ACCEPT_BELOW },
	{ "<=", ACCEPT_BELOW | ACCEPT_EQUAL },
	{ ">", ACCEPT_ABOVE },
	{ ">=", ACCEPT_ABOVE | ACCEPT_EQUAL },
	{ "==", ACCEPT_EQUAL },
	{ "=", ACCEPT_EQUAL },
	{ "!=", ACCEPT_BELOW | ACCEPT_ABOVE },
};

__attribute__((format(printf, 2, 3))) static int refuse(char *why, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(why, CONDITION_WHY_SIZE, format, args);
	va_end(args);
	return -EINVAL;
}

static char *trimmed(const char *start, const char *end)
{
	while (start < end && strchr(BLANKS, *start))
		start++;
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	return must(strndup(start, (size_t)(end - start)));
}

/* Steps over one character, or over a pattern's labels or class, in which any may stand. */
static const char *step(const char *at)
{
	char closer = *at == '{' ? '}' : ']';
	bool quoted = false;

	if (*at != '{' && *at != '[')
		return at + 1;
	for (at++; *at && (quoted || *at != closer); at++) {
		if (quoted && *at == '\\' && at[1])
			at++;
		else if (closer == '}' && *at == '"')
			quoted = !quoted;
	}
	return *at ? at + 1 : at;
}

/* A name may have such signs too, but a limit may not: so the operator is their last run. */
static const char *find_operator(const char *text)
{
	const char *found = NULL;

	while (*text) {
		size_t run = strspn(text, OPERATOR_SIGNS);

		found = run ? text : found;
		text = run ? text + run : step(text);
	}
	return found;
}

static int read_operator(struct condition *condition, const char *text, size_t length, char *why)
{
	for (size_t i = 0; i < sizeof(operators) / sizeof(*operators); i++) {
		if (strlen(operators[i].text) == length &&
		    strncmp(operators[i].text, text, length) == 0) {
			condition->operator_text = operators[i].text;
			condition->accepts = operators[i].accepts;
			return 0;
		}
	}
	return refuse(why, "expected <, <=, >, >=, == or !=, not '%.*s'", (int)length, text);
}

static int read_series(struct condition *condition, const char *pattern, const char *field,
		       char *why)
{
	const char *fault = pattern_fault(pattern);
	char *names;

	if (fault)
		return refuse(why, "bad pattern '%s': %s", pattern, fault);
	condition->subject = SUBJECT_SERIES;
	condition->name = must(strdup(pattern));
	if (field_parse(field, &condition->field) == 0)
		return 0;
	names = field_names(~0u);
	(void)refuse(why, "expected a percentile such as p95, or %s, not '%s'", names, field);
	free(names);
	return -EINVAL;
}

static int read_window(struct condition *condition, const char *window, char *why)
{
	condition->subject = SUBJECT_MMU;
	if (units_parse_duration(window, &condition->window_ns) < 0 || condition->window_ns == 0)
		return refuse(why, "mmu needs a window, as in 'mmu:10ms > 0.7'");
	return 0;
}

static int read_parts(struct condition *condition, char **parts, size_t n, char *why)
{
	const char *second = n > 1 ? parts[1] : "";
	bool has_field = field_parse(second, &(struct field){ 0 }) == 0;

	condition->horizon = n == MOST_PARTS ? horizon_find(parts[2]) : HORIZON_TOTAL;
	condition->has_horizon = n == MOST_PARTS;
	if (condition->horizon == HORIZONS)
		return refuse(why,
			      "expected the horizon 1s, 10s, 1m, 10m, 1h, 10h or total, not '%s'",
			      parts[2]);
	if (strcasecmp(parts[0], "mmu") == 0 && !has_field)
		return read_window(condition, second, why);
	if (n == 2 && horizon_find(second) != HORIZONS) {
		condition->horizon = horizon_find(second);
		condition->has_horizon = true;
		n = 1;
	}
	if (n > 1 && *second && strcasecmp(parts[0], "state") == 0 && !has_field) {
		condition->subject = SUBJECT_STATE;
		condition->name = must(strdup(second));
		return 0;
	}
	return read_series(condition, parts[0], n > 1 ? second : "value", why);
}

static int read_figure(struct condition *condition, char *why)
{
	const char *start = condition->figure, *at = start;
	char *parts[MOST_PARTS] = { NULL };
	size_t n = 0;
	int r;

	if (!*start)
		return refuse(why, "it names nothing to check before the %s",
			      condition->operator_text);
	while (n < MOST_PARTS && start) {
		while (*at && *at != ':')
			at = step(at);
		parts[n++] = trimmed(start, at);
		start = *at ? ++at : NULL;
	}
	r = start ? refuse(why, "too many colons: expected PATTERN:FIELD:HORIZON")
		  : read_parts(condition, parts, n, why);
	while (n > 0)
		free(parts[--n]);
	return r;
}

int64_t unit_in_ns(const char *unit)
{
	/* As a series' unit, "m" is as likely metres. */
	return !unit || !*unit || strcasecmp(unit, "m") == 0 ? 0 : units_time_factor(unit);
}

int64_t unit_in_bytes(const char *unit)
{
	return !unit || (strlen(unit) <= 1 && *unit != 'B') ? 0 : units_size_factor(unit);
}

int condition_limit(const struct condition *condition, const char *unit, long double *ret)
{
	const char *text = condition->limit, *suffix;
	int sign = *text == '-' ? -1 : 1;
	int64_t whole;
	double number;

	if (units_parse_number(text, &suffix, &number) < 0)
		return -EINVAL;
	suffix += strspn(suffix, BLANKS);
	if (units_parse_integer(text, &whole) == 0)
		*ret = (long double)whole;
	else if (!*suffix || (unit && strcmp(suffix, unit) == 0))
		*ret = number;
	else if (strcmp(suffix, "%") == 0 && !(unit && *unit))
		*ret = (double)(strtold(text, NULL) / 100); /* Rounds once, as the fraction did. */
	else if (unit_in_ns(unit) && units_parse_duration(text + (sign < 0), &whole) == 0)
		*ret = (long double)(sign * whole) / (long double)unit_in_ns(unit);
	else if (unit_in_bytes(unit) && units_parse_size(text + (sign < 0), &whole) == 0)
		*ret = (long double)(sign * whole) / (long double)unit_in_bytes(unit);
	else
		return -EINVAL;
	return 0;
}

static int check_limit(const struct condition *condition, char *why)
{
	long double limit = 0;
	bool is_number = condition_limit(condition, NULL, &limit) == 0;

	if (condition->subject != SUBJECT_SERIES) {
		if (!is_number || limit < 0 || limit > 1 || condition->per_second)
			return refuse(why, "expected a share, such as 0.7 or 70%%, not '%s'",
				      condition->limit);
		return 0;
	}
	if (!is_number && condition_limit(condition, "ns", &limit) < 0 &&
	    condition_limit(condition, "bytes", &limit) < 0)
		return refuse(why, "expected a limit such as 1000, 5ms, 2GiB or 70%%, not '%s'",
			      condition->limit);
	if (condition->per_second && !condition->field.per_second)
		return refuse(why, "%s is no rate, so its limit cannot be per second",
			      condition->field.name);
	return 0;
}

static void read_limit(struct condition *condition, const char *text)
{
	char *whole = trimmed(text, text + strlen(text)), *slash = strrchr(whole, '/');

	condition->per_second = slash && strcmp(slash, "/s") == 0;
	condition->limit = trimmed(whole, condition->per_second ? slash : whole + strlen(whole));
	free(whole);
}

static int read_expression(const char *text, struct condition *ret, char *why)
{
	const char *sign = find_operator(text);
	size_t length = sign ? strspn(sign, OPERATOR_SIGNS) : 0;
	int r;

	*ret = (struct condition){ 0 };
	if (!utf8_valid(text, strlen(text)))
		return refuse(why, "it is not UTF-8");
	if (!sign)
		return refuse(why, "expected a comparison, such as 'gc.pause:p99:1m < 5ms'; "
				   "quotes keep < and > from the shell");
	ret->figure = trimmed(text, sign);
	read_limit(ret, sign + length);
	r = read_operator(ret, sign, length, why);
	return r < 0 ? r : read_figure(ret, why);
}

int condition_parse(const char *text, struct condition *ret, char why[CONDITION_WHY_SIZE])
{
	int r = read_expression(text, ret, why);

	return r < 0 ? r : check_limit(ret, why);
}

int condition_parse_change(const char *text, struct condition *ret, char why[CONDITION_WHY_SIZE])
{
	int r = read_expression(text, ret, why);
	unsigned sides = ret->accepts & (ACCEPT_BELOW | ACCEPT_ABOVE);
	long double limit;

	if (r < 0)
		return r;
	if (!ret->per_second && strchr(ret->limit, '%') &&
	    condition_limit(ret, NULL, &limit) == 0 &&
	    ((sides == ACCEPT_BELOW && *ret->limit == '+' && limit > 0) ||
	     (sides == ACCEPT_ABOVE && limit < 0)))
		return 0;
	return refuse(why, "expected the largest rise, as in '< +10%%', or the largest fall, as in "
			   "'> -10%%'");
}

void condition_done(struct condition *condition)
{
	free(condition->figure);
	free(condition->name);
	free(condition->limit);
}

bool condition_leaves_out(const struct condition *condition, const char *name)
{
	for (enum os_figure i = 0; i < OS_FIGURES; i++)
		if (strcmp(name, os_declarations[i].name) == 0)
			return *condition->name != *name;
	return false;
}

const char *condition_horizon(const struct condition *condition)
{
	return condition->over_range ? "range" : horizon_name(condition->horizon);
}

bool condition_holds(const struct condition *condition, long double figure, long double limit)
{
	return condition->accepts & (figure < limit   ? ACCEPT_BELOW
				     : figure > limit ? ACCEPT_ABOVE
						      : ACCEPT_EQUAL);
}
