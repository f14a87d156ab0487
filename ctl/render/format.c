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

const char *format_integer(char out[UNITS_SIZE], enum figure figure, int64_t value,
			   const char *unit)
{
	if (figure == FIGURE_VALUE)
		return units_exact(out, value, unit);
	if (figure == FIGURE_RATE || figure == FIGURE_PERCENT)
		return format_real(out, figure, (double)value, unit);
	*digits_int(out, value) = '\0';
	return out;
}

const char *format_member(char out[UNITS_SIZE], enum figure figure, const json_t *value,
			  const char *unit)
{
	if (json_is_integer(value))
		return format_integer(out, figure, json_integer_value(value), unit);
	if (json_is_real(value) || json_is_null(value))
		return format_real(out, figure, json_is_null(value) ? NAN : json_real_value(value),
				   unit);
	if (json_is_boolean(value))
		return json_is_true(value) ? "true" : "false";
	return json_is_string(value) ? json_string_value(value) : "";
}
