/* ctl/render/format.c: picks the formatter of base/units.h that suits a value. */
#include "ctl/render/format.h"

#include "base/digits.h"

#include <math.h>
#include <string.h>

const char *format_real(char out[UNITS_SIZE], enum figure figure, double value, const char *unit)
{
	char *end;

	if (figure == FIGURE_VALUE)
		return units_value(out, value, unit);
	if (figure == FIGURE_RATE)
		return units_rate(out, value, unit);
	if (figure == FIGURE_PERCENT)
		return units_percent(out, value);
	if (!isfinite(value))
		return figure == FIGURE_ID ? "-" : "";
	end = digits_real(out, value);
	*(memcmp(end - 2, ".0", 2) == 0 ? end - 2 : end) = '\0';
	return out;
}

const char *format_member(char out[UNITS_SIZE], enum figure figure, const json_t *value,
			  const char *unit)
{
	if (json_is_integer(value) && figure == FIGURE_VALUE)
		return units_exact(out, json_integer_value(value), unit);
	if (json_is_integer(value) && figure != FIGURE_RATE && figure != FIGURE_PERCENT) {
		*digits_int(out, json_integer_value(value)) = '\0';
		return out;
	}
	if (json_is_number(value) || json_is_null(value))
		return format_real(out, figure,
				   json_is_null(value) ? NAN : json_number_value(value), unit);
	if (json_is_boolean(value))
		return json_is_true(value) ? "true" : "false";
	return json_is_string(value) ? json_string_value(value) : "";
}
