/* ctl/cli/option.c: reads the values of the options that were given. */
#include "base/units.h"
#include "ctl/cli/command.h"
#include "ctl/cli/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *option_next(const struct invocation *invocation, const char *name, size_t *position)
{
	while (*position < invocation->n_given) {
		struct given_option *given = &invocation->given[(*position)++];

		if (strcmp(given->option->name, name) == 0) {
			given->was_read = true;
			return given->value;
		}
	}
	return NULL;
}

const char *option_value(const struct invocation *invocation, const char *name)
{
	size_t position = 0;

	return option_next(invocation, name, &position);
}

bool option_given(const struct invocation *invocation, const char *name)
{
	return option_value(invocation, name) != NULL;
}

int option_duration(const struct invocation *invocation, const char *name, int64_t *ret_ns)
{
	const char *text = option_value(invocation, name);
	int64_t ns = 0;
	int r;

	if (!text)
		return 0;
	r = units_parse_duration(text, &ns);
	/* Leaves room to add it to a clock's reading. */
	if (r == -ERANGE || ns > INT64_MAX / 2)
		return fail_usage(invocation, "--%s: '%s' is too long", name, text);
	if (r < 0 || ns == 0)
		return fail_usage(
			invocation,
			"--%s: expected a time above 0, such as 500ms, 5s or 2m, not '%s'", name,
			text);
	*ret_ns = ns;
	return 0;
}

int option_integer(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
		   int64_t *ret)
{
	const char *text = option_value(invocation, name);
	int64_t value;

	if (!text)
		return 0;
	if (units_parse_integer(text, &value) == 0 && value >= min && value <= max) {
		*ret = value;
		return 0;
	}
	if (max == INT64_MAX)
		return fail_usage(invocation,
				  "--%s: expected a whole number, %" PRId64 " or more, not '%s'",
				  name, min, text);
	return fail_usage(invocation,
			  "--%s: expected a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
			  name, min, max, text);
}

int option_match(const struct invocation *invocation, const char *name, const char *text,
		 const char *const *choices, int *ret)
{
	char *expected;
	int status;

	for (int i = 0; choices[i]; i++) {
		if (strcasecmp(text, choices[i]) == 0) {
			*ret = i;
			return 0;
		}
	}
	expected = text_choices(choices);
	status = fail_usage(invocation, "--%s: expected %s, not '%s'", name, expected, text);
	free(expected);
	return status;
}

int option_choice(const struct invocation *invocation, const char *name, const char *const *choices,
		  int *ret)
{
	const char *text = option_value(invocation, name);

	return text ? option_match(invocation, name, text, choices, ret) : 0;
}

int option_format(const struct invocation *invocation, enum output_format last,
		  enum output_format *ret)
{
	const char *formats[] = { "table", "csv", "json", "prometheus", NULL };
	int implied = option_given(invocation, "csv") ? FORMAT_CSV
		      : invocation->json	      ? FORMAT_JSON
						      : FORMAT_TABLE;
	int format = implied, status;

	formats[last + 1] = NULL;
	status = option_choice(invocation, "format", formats, &format);
	if (status == 0 && implied != FORMAT_TABLE && format != implied)
		return fail_usage(invocation, "give only one of --csv, --json and --format");
	*ret = (enum output_format)format;
	return status;
}
