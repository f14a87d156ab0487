/* ctl/check/perfdata.c: writes a figure and its limits as Nagios performance data. */
#include "ctl/check/perfdata.h"

#include "ctl/cli/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
static void print_range(const struct condition *condition, const struct verdict *verdict)
{
	unsigned sides = condition ? condition->accepts & (ACCEPT_BELOW | ACCEPT_ABOVE) : 0;
	long double limit;

	(void)putchar(';');
	if (!condition || condition_limit(condition, verdict->unit, &limit) < 0)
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

void perfdata_print(const struct verdict *verdict, const struct condition *warning,
		    const struct condition *critical)
{
	const struct condition *condition = critical ? critical : warning;
	char *label = text_safe(condition->figure);

	for (char *at = label; (at = strpbrk(at, "='|"));)
		*at = '_';
	(void)printf(" '%s'=", label);
	free(label);
	if (isnan(verdict->value)) {
		(void)putchar('U');
		return;
	}
	print_plain(verdict->value, verdict->unit);
	if (!condition->field.per_second)
		(void)fputs(unit_in_ns(verdict->unit)	   ? "s"
			    : unit_in_bytes(verdict->unit) ? "B"
							   : "",
			    stdout);
	print_range(warning, verdict);
	print_range(critical, verdict);
}
