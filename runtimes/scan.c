/* runtimes/scan.c: reads numbers into exact ns, whatever the locale. */
#include "runtimes/scan.h"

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

bool scan_time(const char **text, int64_t unit, const char *suffix, int64_t *ret)
{
	const char *next = *text;
	struct decimal number;

	if (!scan_decimal(&next, &number) || !scan_word(&next, suffix) ||
	    !decimal_to_ns(number, unit, ret))
		return false;
	*text = next;
	return true;
}

size_t scan_name_length(const char *name)
{
	const char *end = name;

	while (*end && !(*end == ' ' && (end[1] == '(' || end[1] == ' ' || scan_is_digit(end[1]))))
		end++;
	return (size_t)(end - name);
}
