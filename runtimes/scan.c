#include "runtimes/scan.h"

#include <strings.h>
#include <time.h>

#define DIGITS_LIMIT UINT64_C(1000000000000000000) /* One more digit still fits below this. */
#define EXPONENT_MAX 1000

static void take_digits(const char **text, struct decimal *number, bool is_fraction)
{
	for (; scan_is_digit(**text); ++*text) {
		if (number->digits < DIGITS_LIMIT) {
			number->digits = number->digits * 10 + (uint64_t)(**text - '0');
			number->exponent -= is_fraction;
		} else {
			number->exponent += !is_fraction;
		}
	}
}

static void take_exponent(const char **text, struct decimal *number)
{
	const char *next = *text + 1;
	int sign = *next == '-' ? -1 : 1;
	int64_t exponent;

	next += *next == '-' || *next == '+';
	if (!scan_whole(&next, &exponent))
		return;
	number->exponent += sign * (int)(exponent < EXPONENT_MAX ? exponent : EXPONENT_MAX);
	*text = next;
}

static bool is_fraction_at(const char *text)
{
	return (*text == '.' || *text == ',') && scan_is_digit(text[1]);
}

bool scan_decimal(const char **text, struct decimal *ret)
{
	if (!scan_is_digit(**text) && !is_fraction_at(*text))
		return false;
	*ret = (struct decimal){ 0 };
	take_digits(text, ret, false);
	if (is_fraction_at(*text)) {
		++*text;
		take_digits(text, ret, true);
	}
	if (**text == 'e' || **text == 'E')
		take_exponent(text, ret);
	return true;
}

bool decimal_to_ns(struct decimal number, int64_t unit, int64_t *ret)
{
	uint64_t ns = number.digits;
	int exponent = number.exponent;

	for (; unit % 10 == 0; unit /= 10)
		exponent++;
	/* Only minutes and hours leave a factor, of at most 36. */
	for (; unit > 1 && ns > UINT64_MAX / (uint64_t)unit; exponent++)
		ns /= 10;
	ns *= (uint64_t)unit;
	for (; exponent < 0 && ns; exponent++)
		ns = ns / 10 + (exponent == -1 && ns % 10 >= 5);
	for (; exponent > 0 && ns; exponent--) {
		if (ns > SCAN_MAX / 10)
			return false;
		ns *= 10;
	}
	if (ns > SCAN_MAX)
		return false;
	*ret = (int64_t)ns;
	return true;
}

bool scan_whole(const char **text, int64_t *ret)
{
	const char *next = *text;
	int64_t value = 0;

	for (; scan_is_digit(*next); next++) {
		if (next - *text == 18)
			return false;
		value = value * 10 + (*next - '0');
	}
	if (next == *text)
		return false;
	*text = next;
	*ret = value;
	return true;
}

/* Exactly `width` digits, whose value is in the range, after one of `marks` unless that is "". */
static bool scan_field(const char **text, const char *marks, int width, int min, int max, int *ret)
{
	const char *next = *text;
	int value = 0;

	if (*marks && (!*next || !strchr(marks, *next++)))
		return false;
	for (int i = 0; i < width; i++) {
		if (!scan_is_digit(*next))
			return false;
		value = value * 10 + (*next++ - '0');
	}
	if (value < min || value > max)
		return false;
	*text = next;
	*ret = value;
	return true;
}

/* Seconds east of UTC; 0 if no zone is given. */
static int scan_zone(const char **text)
{
	int sign = **text == '-' ? -1 : 1, hours, minutes = 0;

	if (scan_word(text, "Z") || !scan_field(text, "+-", 2, 0, 23, &hours))
		return 0;
	if (!scan_field(text, ":", 2, 0, 59, &minutes))
		(void)scan_field(text, "", 2, 0, 59, &minutes);
	return sign * (hours * 3600 + minutes * 60);
}

/* timegm() would do, but takes a lock and longer than all the rest of a line. */
static int64_t days_since_1970(const struct tm *date)
{
	static const int before_month[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334 };
	/* Every fourth year is a leap year, throughout the years that are taken. */
	int leap_days = (date->tm_year - (date->tm_mon <= 2) - 1968) / 4;

	return (date->tm_year - 1970) * 365 + leap_days + before_month[date->tm_mon - 1] +
	       date->tm_mday - 1;
}

bool scan_date(const char **text, int64_t *ret)
{
	const char *next = *text;
	struct decimal fraction = { 0 };
	struct tm date = { 0 }; /* With the year and month as written. */
	int64_t seconds, ns = 0;

	if (!scan_field(&next, "", 4, 1970, 2095, &date.tm_year) ||
	    !scan_field(&next, "-/", 2, 1, 12, &date.tm_mon) ||
	    !scan_field(&next, "-/", 2, 1, 31, &date.tm_mday) ||
	    !scan_field(&next, "Tt ", 2, 0, 23, &date.tm_hour) ||
	    !scan_field(&next, ":", 2, 0, 59, &date.tm_min) ||
	    !scan_field(&next, ":", 2, 0, 60, &date.tm_sec))
		return false;
	if (is_fraction_at(next)) {
		next++;
		take_digits(&next, &fraction, true);
		(void)decimal_to_ns(fraction, SCAN_SECOND, &ns);
	}
	seconds = days_since_1970(&date) * 86400 + date.tm_hour * 3600 + date.tm_min * 60 +
		  date.tm_sec - scan_zone(&next);
	*ret = seconds * SCAN_SECOND + ns;
	*text = next;
	return true;
}

static const struct {
	int64_t ns;
	const char *spellings[8];
} units[] = {
	{ SCAN_MS, { "ms", "msec", "msecs", "millis", "millisecond", "milliseconds" } },
	{ SCAN_SECOND, { "s", "sec", "secs", "second", "seconds" } },
	{ 1, { "ns", "nsec", "nsecs", "nanos", "nanosecond", "nanoseconds" } },
	/* With the micro sign, and with the Greek letter that looks the same. */
	{ SCAN_US,
	  { "us", "\xc2\xb5s", "\xce\xbcs", "usec", "usecs", "micros", "microsecond",
	    "microseconds" } },
	{ 60 * SCAN_SECOND, { "min", "mins", "minute", "minutes" } },
	{ 3600 * SCAN_SECOND, { "h", "hour", "hours" } },
};

int64_t scan_unit(const char *word)
{
	const size_t n_spellings = sizeof(units[0].spellings) / sizeof(units[0].spellings[0]);

	for (size_t i = 0; i < sizeof(units) / sizeof(units[0]); i++)
		for (size_t j = 0; j < n_spellings && units[i].spellings[j]; j++)
			if (strcasecmp(word, units[i].spellings[j]) == 0)
				return units[i].ns;
	return 0;
}
