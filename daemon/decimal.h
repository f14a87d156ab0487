/* daemon/decimal.h: numbers as JSON text, many times faster than printf(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DECIMAL_SIZE 32

/* Each returns the length, and writes no NUL. */
size_t decimal_integer(char out[DECIMAL_SIZE], int64_t value);
/* A finite value, with a point or an exponent, in digits that read back as the same double. */
size_t decimal_real(char out[DECIMAL_SIZE], double value);
