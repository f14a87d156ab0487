/*
 * base/digits.h: numbers as JSON text, at a million lines a second. printf() alone would
 * take a core for that. Each call writes at most DIGITS_MAX bytes, with no NUL, and returns the
 * end.
 */
#pragma once

#include <stdint.h>

#define DIGITS_MAX 32

char *digits_uint(char *out, uint64_t value);
char *digits_int(char *out, int64_t value);
/* A finite number, in 15 to 17 significant digits less trailing zeros: as few as read back as the
 * same double. It always has a point or an exponent. */
char *digits_real(char *out, double value);
/* The same digits as "%g" lays them out, such as 1e-05 and 12. It is no quicker than printf(). */
char *digits_general(char *out, double value);
