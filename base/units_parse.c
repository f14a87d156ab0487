/* base/units_parse.c: reads numbers, durations and sizes as people type them. */
#include "base/units.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

/* The length of the decimal number at text, or 0. strtod() alone would take "nan" and "0x1". */
static size_t number_length(const char *text)
{
	size_t length = *text == '-' || *text == '+';
	size_t digits = strspn(text + length, DIGITS);

	length += digits;
	if (text[length] == '.') {
		size_t decimals = strspn(text + length + 1, DIGITS);

		digits += decimals;
		length += 1 + decimals;
	}
	if (digits == 0)
		return 0;
	if (text[length] == 'e' || text[length] == 'E') {
		size_t mark = text[length + 1] == '-' || text[length + 1] == '+' ? 2 : 1;
		size_t exponent = strspn(text + length + mark, DIGITS);

		if (exponent > 0)
			length += mark + exponent;
	}
	return length;
}

int units_parse_number(const char *text, const char **end, double *ret)
{
	const char *start = skip_blanks(text);
	size_t length = number_length(start);
	char *stop;
	double value = strtod(start, &stop);

	if (length == 0 || stop != start + length || (!end && *skip_blanks(stop)))
		return -EINVAL;
	if (!isfinite(value))
		return -ERANGE;
	if (end)
		*end = stop;
	*ret = value;
	return 0;
}

int units_parse_integer(const char *text, int64_t *ret)
{
	char *stop;
	long long value;

	errno = 0;
	value = strtoll(text, &stop, 10);
	if (stop == text || *skip_blanks(stop))
		return -EINVAL;
	if (errno)
		return -ERANGE;
	*ret = value;
	return 0;
}

static bool is_spelled(const struct unit *unit, const char *word, size_t length)
{
	for (const char *at = unit->spellings; *at; at = strchr(at, ' ') + 1)
		if (strcspn(at, " ") == length && strncasecmp(at, word, length) == 0)
			return true;
	return strlen(unit->symbol) == length && strncasecmp(unit->symbol, word, length) == 0;
}

/* The factor of the unit spelled by `length` bytes of word, or 0. */
static int64_t find_unit(const struct unit *unit, const char *word, size_t length)
{
	while (unit->symbol && !is_spelled(unit, word, length))
		unit++;
	return unit->factor;
}

int64_t units_time_factor(const char *word)
{
	return find_unit(units_of_time, word, strlen(word));
}

int64_t units_size_factor(const char *word)
{
	return find_unit(units_of_size, word, strlen(word));
}

/* Multiplies the number at text, whose value as a double is `rough`. The whole part is taken as an
 * integer, so that nothing is rounded but what lies below the smallest unit. */
static int multiply(const char *text, size_t length, double rough, int64_t factor, int64_t *ret)
{
	int64_t whole, product;
	const char *point = memchr(text, '.', length);

	if (rough * (double)factor > 0x1p63)
		return -ERANGE;
	if (strcspn(text, "eE") < length) {
		if (rough * (double)factor == 0x1p63)
			return -ERANGE;
		*ret = llround(rough * (double)factor);
		return 0;
	}
	errno = 0;
	whole = strtoll(text, NULL, 10);
	if (errno || __builtin_mul_overflow(whole, factor, &product) ||
	    __builtin_add_overflow(product,
				   point ? llround(strtod(point, NULL) * (double)factor) : 0, ret))
		return -ERANGE;
	return 0;
}

/* Takes one number and its unit off *text. A number with no unit counts `bare`; 0 forbids that. */
static int take_quantity(const char **text, const struct unit *units, int64_t bare, int64_t *ret)
{
	const char *start = skip_blanks(*text), *end, *word;
	int64_t factor;
	size_t length;
	double rough;
	int r;

	r = units_parse_number(start, &end, &rough);
	if (r < 0)
		return r;
	word = skip_blanks(end);
	length = strcspn(word, " \t.+-" DIGITS);
	factor = *word ? find_unit(units, word, length) : bare;
	if (*start == '-' || factor == 0)
		return -EINVAL;
	*text = skip_blanks(word + length);
	return multiply(start, (size_t)(end - start), rough, factor, ret);
}

int units_parse_duration(const char *text, int64_t *ret_ns)
{
	int64_t total = 0, bare = NS_PER_SECOND;

	do {
		int64_t part;
		int r = take_quantity(&text, units_of_time, bare, &part);

		if (r < 0)
			return r;
		if (__builtin_add_overflow(total, part, &total))
			return -ERANGE;
		bare = 0; /* "1h30" could mean minutes or seconds. */
	} while (*text);
	*ret_ns = total;
	return 0;
}

int units_parse_size(const char *text, int64_t *ret_bytes)
{
	int64_t bytes;
	int r = take_quantity(&text, units_of_size, 1, &bytes);

	if (r < 0)
		return r;
	if (*text)
		return -EINVAL;
	*ret_bytes = bytes;
	return 0;
}
