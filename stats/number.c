/* Arithmetic on numbers that are integers, reals or unknown. */
#include "stats/number.h"

#include <math.h>

struct number number_of_int(int64_t value)
{
	return (struct number){ .type = NUMBER_INT, .integer = value };
}

struct number number_of_real(double value)
{
	return (struct number){ .type = isfinite(value) ? NUMBER_REAL : NUMBER_NONE,
				.real = value };
}

struct number number_of_wide(struct wide value)
{
	return wide_fits(value) ? number_of_int((int64_t)value.lo)
				: number_of_real(wide_to_double(value));
}

double number_to_double(struct number number)
{
	if (number.type == NUMBER_NONE)
		return NAN;
	return number.type == NUMBER_INT ? (double)number.integer : number.real;
}

static bool less(struct number a, struct number b)
{
	if (a.type == NUMBER_INT && b.type == NUMBER_INT)
		return a.integer < b.integer;
	return number_to_double(a) < number_to_double(b);
}

bool number_equal(struct number a, struct number b)
{
	return a.type == b.type && !less(a, b) && !less(b, a);
}

struct number number_add(struct number a, struct number b)
{
	if (a.type == NUMBER_NONE || b.type == NUMBER_NONE)
		return a.type == NUMBER_NONE ? b : a;
	if (a.type == NUMBER_INT && b.type == NUMBER_INT)
		return number_of_wide(wide_add(wide_of(a.integer), wide_of(b.integer)));
	return number_of_real(number_to_double(a) + number_to_double(b));
}

struct number number_min(struct number a, struct number b)
{
	return a.type == NUMBER_NONE || less(b, a) ? b : a;
}

struct number number_max(struct number a, struct number b)
{
	return a.type == NUMBER_NONE || less(a, b) ? b : a;
}
