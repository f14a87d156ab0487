/* base/units.c: the table of units, and numbers as people read them. */
#include "base/units.h"

#include "base/digits.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Beyond these, digits say less than an exponent does. From 2^53 the last would be made up. */
#define LARGEST_GROUPED 0x1p53
#define SMALLEST_FIXED 1e-5

const struct unit units_of_time[] = {
	{ "ns", "nsec nsecs nanos nanosecond nanoseconds ", 1 },
	/* The micro sign, the Greek letter that looks the same, and the sign in Windows-1252. */
	{ "us", "\u00b5s \u03bcs \xb5s usec usecs micros microsecond microseconds ", NS_PER_US },
	{ "ms", "msec msecs millis millisecond milliseconds ", NS_PER_MS },
	{ "s", "sec secs second seconds ", NS_PER_SECOND },
	{ "m", "min mins minute minutes ", 60 * NS_PER_SECOND },
	{ "h", "hr hour hours ", 3600 * NS_PER_SECOND },
	{ "d", "day days ", 86400 * NS_PER_SECOND },
	{ "w", "week weeks ", 7 * 86400 * NS_PER_SECOND },
	/* Of 365.25 days, as systemd counts them. */
	{ "month", "months ", 2629800 * NS_PER_SECOND },
	{ "y", "year years ", 31557600 * NS_PER_SECOND },
	{ 0 },
};

const struct unit units_of_size[] = {
	{ "B", "byte bytes ", 1 },
	{ "KiB", "K Ki ", INT64_C(1) << 10 },
	{ "MiB", "M Mi ", INT64_C(1) << 20 },
	{ "GiB", "G Gi ", INT64_C(1) << 30 },
	{ "TiB", "T Ti ", INT64_C(1) << 40 },
	{ "PiB", "", INT64_C(1) << 50 },
	{ "EiB", "", INT64_C(1) << 60 },
	{ "kB", "", INT64_C(1000) },
	{ "MB", "", INT64_C(1000000) },
	{ "GB", "", INT64_C(1000000000) },
	{ "TB", "", INT64_C(1000000000000) },
	{ 0 },
};

static char *append(char out[UNITS_SIZE], const char *text)
{
	size_t length = strlen(out);

	(void)snprintf(out + length, UNITS_SIZE - length, "%s", text);
	return out;
}

static char *append_unit(char out[UNITS_SIZE], const char *unit)
{
	return unit && *unit ? append(append(out, " "), unit) : out;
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
	char plain[DIGITS_MAX];

	*digits_int(plain, value) = '\0';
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

/* Takes the first unit in which the value, once rounded, is short of the next. It goes no further
 * than the units that are `step` apart. */
static char *scale(char out[UNITS_SIZE], double value, int64_t step, const struct unit *unit)
{
	while (unit[1].factor / step == unit->factor && fabs(value) >= (double)step - 0.5) {
		value /= (double)step;
		unit++;
	}
	return append_unit(units_number(out, value), unit->symbol);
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
	if (!isfinite(ns))
		return dash(out);
	return fabs(ns) < 59.95e9 ? scale(out, ns, 1000, units_of_time) : clock_time(out, ns / 1e9);
}

char *units_bytes(char out[UNITS_SIZE], double bytes)
{
	return isfinite(bytes) ? scale(out, bytes, 1024, units_of_size) : dash(out);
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
	if (!isfinite(per_second))
		return dash(out);
	/* "1m 04s/s" would be hard to read. */
	if (is_unit(unit, "ns"))
		return append(scale(out, per_second, 1000, units_of_time), "/s");
	return append(units_value(out, per_second, unit), "/s");
}
