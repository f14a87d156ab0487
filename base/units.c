#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Beyond these, digits say less than an exponent does. From 2^53 the last would be made up. */
#define LARGEST_GROUPED 0x1p53
#define SMALLEST_FIXED 1e-5

static char *append(char out[UNITS_SIZE], const char *text)
{
	size_t length = strlen(out);

	(void)snprintf(out + length, UNITS_SIZE - length, "%s", text);
	return out;
}

static char *dash(char out[UNITS_SIZE])
{
	out[0] = '\0';
	return append(out, "-");
}

/* Copies a printed number, with commas in its whole part. */
static char *group(char out[UNITS_SIZE], const char *plain)
{
	size_t length = 0, digits;

	if (*plain == '-')
		out[length++] = *plain++;
	for (digits = strspn(plain, "0123456789"); digits > 0; digits--) {
		out[length++] = *plain++;
		if (digits > 1 && digits % 3 == 1)
			out[length++] = ',';
	}
	out[length] = '\0';
	return append(out, plain);
}

static void trim_zeros(char *fixed)
{
	char *end = fixed + strlen(fixed);

	if (!strchr(fixed, '.'))
		return;
	while (end[-1] == '0')
		end--;
	if (end[-1] == '.')
		end--;
	*end = '\0';
}

char *units_integer(char out[UNITS_SIZE], int64_t value)
{
	char plain[24];

	(void)snprintf(plain, sizeof(plain), "%" PRId64, value);
	return group(out, plain);
}

char *units_number(char out[UNITS_SIZE], double value)
{
	double size = fabs(value);
	char plain[48];

	if (!isfinite(value))
		return dash(out);
	if (size == 0)
		return group(out, "0");
	if (size >= LARGEST_GROUPED || size < SMALLEST_FIXED) {
		(void)snprintf(out, UNITS_SIZE, "%.3g", value);
		return out;
	}
	(void)snprintf(plain, sizeof(plain), "%.*f", size >= 100 ? 0 : 2 - (int)floor(log10(size)),
		       value);
	trim_zeros(plain);
	return group(out, plain);
}

/* Takes the first unit in which the value, once rounded, is short of the next. */
static char *scale(char out[UNITS_SIZE], double value, double step, const char *const *units)
{
	while (units[1] && fabs(value) >= step - 0.5) {
		value /= step;
		units++;
	}
	return append(units_number(out, value), *units);
}

/* A minute or more, in the two largest units that it has. */
static char *clock_time(char out[UNITS_SIZE], double seconds)
{
	static const struct {
		double small_seconds, small_per_large, large_limit;
		char large, small;
	} pairs[] = {
		{ 1, 60, 60, 'm', 's' },
		{ 60, 60, 48, 'h', 'm' },
		{ 3600, 24, 1000, 'd', 'h' },
	};

	for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++) {
		double small = round(fabs(seconds) / pairs[i].small_seconds);
		double large = floor(small / pairs[i].small_per_large);

		if (large < pairs[i].large_limit) {
			(void)snprintf(out, UNITS_SIZE, "%s%.0f%c %02.0f%c", seconds < 0 ? "-" : "",
				       large, pairs[i].large, fmod(small, pairs[i].small_per_large),
				       pairs[i].small);
			return out;
		}
	}
	return append(units_number(out, seconds / 86400), " d");
}

char *units_duration(char out[UNITS_SIZE], double ns)
{
	static const char *const units[] = { " ns", " us", " ms", " s", NULL };

	if (!isfinite(ns))
		return dash(out);
	return fabs(ns) < 59.95e9 ? scale(out, ns, 1000, units) : clock_time(out, ns / 1e9);
}

char *units_bytes(char out[UNITS_SIZE], double bytes)
{
	static const char *const units[] = { " B",   " KiB", " MiB", " GiB",
					     " TiB", " PiB", " EiB", NULL };

	return isfinite(bytes) ? scale(out, bytes, 1024, units) : dash(out);
}

char *units_percent(char out[UNITS_SIZE], double fraction)
{
	double percent = fraction * 100;
	char plain[48];

	if (!isfinite(percent))
		return dash(out);
	if (fabs(percent) >= 1e6)
		return append(units_number(out, percent), " %");
	if (fraction > 0 && fraction < 0.0005)
		return group(out, "<0.1 %");
	if (fraction >= 0.9995 && fraction < 1)
		return group(out, ">99.9 %");
	(void)snprintf(plain, sizeof(plain), "%.1f %%", percent);
	return group(out, plain);
}

static bool is_unit(const char *unit, const char *name)
{
	return unit && strcmp(unit, name) == 0;
}

static char *append_unit(char out[UNITS_SIZE], const char *unit)
{
	return unit && *unit ? append(append(out, " "), unit) : out;
}

char *units_value(char out[UNITS_SIZE], double value, const char *unit)
{
	if (!isfinite(value))
		return dash(out);
	if (is_unit(unit, "ns"))
		return units_duration(out, value);
	if (is_unit(unit, "bytes"))
		return units_bytes(out, value);
	return append_unit(units_number(out, value), unit);
}

char *units_exact(char out[UNITS_SIZE], int64_t value, const char *unit)
{
	if (is_unit(unit, "ns") || is_unit(unit, "bytes"))
		return units_value(out, (double)value, unit);
	return append_unit(units_integer(out, value), unit);
}

char *units_rate(char out[UNITS_SIZE], double per_second, const char *unit)
{
	static const char *const times[] = { " ns", " us", " ms", " s", NULL };

	if (!isfinite(per_second))
		return dash(out);
	/* "1m 04s/s" would be a riddle. */
	if (is_unit(unit, "ns"))
		return append(scale(out, per_second, 1000, times), "/s");
	return append(units_value(out, per_second, unit), "/s");
}

char *units_plain(char out[UNITS_SIZE], double value)
{
	out[0] = '\0';
	if (!isfinite(value))
		return out;
	for (int digits = 15; digits <= 17; digits++) {
		(void)snprintf(out, UNITS_SIZE, "%.*g", digits, value);
		if (strtod(out, NULL) == value)
			break;
	}
	return out;
}
