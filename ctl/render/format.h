/* ctl/render/format.h: the text of one value in a table or in CSV. */
#pragma once

#include "base/units.h"

#include <jansson.h>
#include <stdbool.h>

enum figure {
	FIGURE_VALUE,	/* In the unit given, which may be NULL. */
	FIGURE_RATE,	/* In that unit per second. */
	FIGURE_PERCENT, /* A fraction. */
	FIGURE_ID,	/* Such as a pid: not grouped. */
	FIGURE_TEXT,	/* Null is blank. */
	FIGURE_PLAIN,	/* For programs: every digit, unscaled. Null and NaN are blank. */
};

/* For people, null and NaN are a dash. Each returns `out` or some other text, but never NULL. */
const char *format_real(char out[UNITS_SIZE], enum figure figure, double value, const char *unit);
/* NULL, which stands for a member that is absent, is blank. */
const char *format_member(char out[UNITS_SIZE], enum figure figure, const json_t *value,
			  const char *unit);
