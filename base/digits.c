/* base/digits.c: integers and doubles as decimal text, without printf(). */
#include "base/digits.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Between these, all that scaled_digits() computes fits its integers. */
#define QUICK_LOW 1e-5
#define QUICK_HIGH 1e13
#define MANTISSA_BITS 52

static const char pairs[] = "00010203040506070809101112131415161718192021222324"
			    "25262728293031323334353637383940414243444546474849"
			    "50515253545556575859606162636465666768697071727374"
			    "75767778798081828384858687888990919293949596979899";

static char *put_two(char *out, uint32_t value)
{
	memcpy(out, &pairs[2 * value], 2);
	return out + 2;
}

static char *put_four(char *out, uint32_t value)
{
	return put_two(put_two(out, value / 100), value % 100);
}

static char *put_eight(char *out, uint32_t value)
{
	return put_four(put_four(out, value / 10000), value % 10000);
}

/* These write no leading zeros. */
static char *put_up_to_two(char *out, uint32_t value)
{
	if (value >= 10)
		return put_two(out, value);
	*out = (char)('0' + value);
	return out + 1;
}

static char *put_up_to_four(char *out, uint32_t value)
{
	return value < 100 ? put_up_to_two(out, value)
			   : put_two(put_up_to_two(out, value / 100), value % 100);
}

static char *put_up_to_eight(char *out, uint32_t value)
{
	return value < 10000 ? put_up_to_four(out, value)
			     : put_four(put_up_to_four(out, value / 10000), value % 10000);
}

char *digits_uint(char *out, uint64_t value)
{
	const uint64_t e8 = 100000000, high = value / e8;

	if (high == 0)
		return put_up_to_eight(out, (uint32_t)value);
	if (high < e8)
		out = put_up_to_eight(out, (uint32_t)high);
	else
		out = put_eight(put_up_to_four(out, (uint32_t)(high / e8)), (uint32_t)(high % e8));
	return put_eight(out, (uint32_t)(value % e8));
}

char *digits_int(char *out, int64_t value)
{
	if (value >= 0)
		return digits_uint(out, (uint64_t)value);
	*out = '-';
	return digits_uint(out + 1, -(uint64_t)value);
}

/* Up to the 23rd. */
static uint64_t power_of_five(int n)
{
	static const uint32_t first[] = { 1, 5, 25, 125, 625, 3125, 15625, 78125 };
	static const uint64_t eighth[] = { 1, 390625, 152587890625 };

	return first[n % 8] * eighth[n / 8];
}

static uint64_t high_product(uint64_t a, uint64_t b)
{
	uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
	uint64_t middle = a1 * b0 + (a0 * b0 >> 32);

	return a1 * b1 + (middle >> 32) + (((uint32_t)middle + a0 * b1) >> 32);
}

/*
 * Rounds mantissa * 2^exponent * 10^places to a whole number, and says whether that reads back as
 * the same double. The product is mantissa * 5^places / 2^shift, so in units of 2^-shift the next
 * double is 5^places away, and the one below a power of two half as far.
 */
static bool scaled_digits(uint64_t mantissa, int exponent, int places, uint64_t five, uint64_t *ret)
{
	uint64_t low = mantissa * five;
	int shift = -exponent - places;
	uint64_t one = UINT64_C(1) << shift, rest = low & (one - 1);

	*ret = high_product(mantissa, five) << (64 - shift) | low >> shift;
	if (rest > one / 2) {
		++*ret;
		return 2 * (one - rest) < five;
	}
	return (mantissa == UINT64_C(1) << MANTISSA_BITS ? 4 : 2) * rest < five;
}

/* Writes digits / 10^places. */
static char *put_decimal(char *out, uint64_t digits, size_t places)
{
	char text[DIGITS_MAX];
	size_t length = (size_t)(digits_uint(text, digits) - text);
	size_t whole = length > places ? length - places : 0;

	out = whole ? mempcpy(out, text, whole) : mempcpy(out, "0", 1);
	*out++ = '.';
	for (size_t i = length; i < places; i++)
		*out++ = '0';
	out = mempcpy(out, text + whole, length - whole);
	while (out[-1] == '0' && out[-2] != '.')
		out--;
	return out;
}

static char *put_quickly(char *out, double value)
{
	uint64_t bits, mantissa, digits;
	int exponent, places;

	memcpy(&bits, &value, sizeof(bits));
	mantissa = (bits & ((UINT64_C(1) << MANTISSA_BITS) - 1)) | UINT64_C(1) << MANTISSA_BITS;
	exponent = (int)(bits >> MANTISSA_BITS) - 1023;
	/* 1233 / 4096 is log10(2); the 100 keeps the division from rounding upwards. The first try
	 * has 14 or 15 digits. */
	places = 13 - ((exponent * 1233 + 100 * 4096) / 4096 - 100);
	for (uint64_t five = power_of_five(places);
	     !scaled_digits(mantissa, exponent - MANTISSA_BITS, places, five, &digits); five *= 5)
		places++;
	return put_decimal(out, digits, (size_t)places);
}

char *digits_general(char *out, double value)
{
	char text[DIGITS_MAX];

	for (int precision = 15; precision <= 17; precision++) {
		(void)snprintf(text, sizeof(text), "%.*g", precision, value);
		if (strtod(text, NULL) == value)
			break;
	}
	return mempcpy(out, text, strlen(text));
}

static char *put_slowly(char *out, double value)
{
	char *end = digits_general(out, value);
	size_t length = (size_t)(end - out);

	return memchr(out, '.', length) || memchr(out, 'e', length) ? end : mempcpy(end, ".0", 2);
}

char *digits_real(char *out, double value)
{
	if (signbit(value)) {
		*out++ = '-';
		value = -value;
	}
	if (value < 0x1p53 && value == (double)(int64_t)value)
		return mempcpy(digits_uint(out, (uint64_t)value), ".0", 2);
	return value >= QUICK_LOW && value < QUICK_HIGH ? put_quickly(out, value)
							: put_slowly(out, value);
}
