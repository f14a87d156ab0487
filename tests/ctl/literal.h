/* tests/ctl/literal.h: JSON in a C string, with ' in place of ". */
#pragma once

#include "tests/unit.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static inline json_t *literal(const char *text)
{
	char *copy = strdup(text);
	json_error_t error;
	json_t *value;

	for (char *at = copy; (at = strchr(at, '\''));)
		*at = '"';
	value = json_loads(copy, 0, &error);
	free(copy);
	ck_assert_msg(value, "%s, at byte %d", error.text, error.position);
	return value;
}
