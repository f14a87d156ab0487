#include "daemon/decimal.h"

#include "proto/units.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Every power of ten that a double holds exactly. */
static const double powers[] = { 1e0,  1e1,  1e2,  1e3,	 1e4,  1e5,  1e6,  1e7,
				 1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
				 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22 };

/* Writes digits / 10^places. */
static size_t fixed(char *out, uint64_t digits, unsigned places)
{
	char text[DECIMAL_SIZE], *end = text + sizeof(text), *start = end;

	for (unsigned i = 0; digits > 0 || i <= places; i++, digits /= 10) {
		if (i == places && places > 0)
			*--start = '.';
		*--start = (char)('0' + digits % 10);
	}
	memcpy(out, start, (size_t)(end - start));
	return (size_t)(end - start);
}

size_t decimal_integer(char out[DECIMAL_SIZE], int64_t value)
{
	if (value >= 0)
		return fixed(out, (uint64_t)value, 0);
	out[0] = '-';
	return 1 + fixed(out + 1, -(uint64_t)value, 0);
}

static size_t by_printf(char out[DECIMAL_SIZE], double value)
{
	char text[UNITS_SIZE];
	size_t length = strlen(units_plain(text, value));

	if (!strpbrk(text, ".e")) {
		text[length++] = '.';
		text[length++] = '0';
	}
	memcpy(out, text, length);
	return length;
}

/* For 1e-5 <= value < 1e14: 15 significant digits if they read back as value, else 17. */
static size_t fraction(char *out, double value)
{
	unsigned places = 1;
	uint64_t digits;
	size_t length;

	while (value * powers[places + 1] < 1e15)
		places++;
	digits = (uint64_t)llrint(value * powers[places]);
	/* Both operands are exact, so this rounds just as a reader of the text would. */
	if ((double)digits / powers[places] != value) {
		double scaled;

		places += 2;
		scaled = value * powers[places];
		/* Past 2^53 the product is rounded; fma() gives back what that lost. */
		digits = (uint64_t)((int64_t)scaled + llrint(fma(value, powers[places], -scaled)));
	}
	length = fixed(out, digits, places);
	while (out[length - 1] == '0' && out[length - 2] != '.')
		length--;
	return length;
}

size_t decimal_real(char out[DECIMAL_SIZE], double value)
{
	size_t sign = signbit(value) ? 1 : 0;
	double size = fabs(value);

	out[0] = '-';
	if (size < 1e15 && size == (double)(int64_t)size)
		return sign + fixed(out + sign, (uint64_t)size * 10, 1);
	/* An x87 keeps more precision than a double has, which fraction() cannot allow for. */
	if (FLT_EVAL_METHOD != 0 || size < 1e-5 || size >= 1e14)
		return by_printf(out, value);
	return sign + fraction(out + sign, size);
}
