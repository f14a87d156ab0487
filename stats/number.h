/* stats/number.h: a value that is an exact integer, a real or unknown. */
#pragma once

#include "base/wide.h"

enum number_type {
	NUMBER_NONE, /* These are stored in files. */
	NUMBER_INT,
	NUMBER_REAL,
	NUMBER_TYPES
};

/* All zero is unknown. Packed, as windows hold several in each step. */
struct __attribute__((packed, aligned(4))) number {
	union {
		int64_t integer;
		double real; /* Finite. */
	};
	enum number_type type;
};

struct number number_of_int(int64_t value);
struct number number_of_real(double value);	 /* NaN and infinity are unknown. */
struct number number_of_wide(struct wide value); /* A real if it does not fit. */
double number_to_double(struct number number);	 /* NaN if unknown. */
bool number_equal(struct number a, struct number b);

/* Each passes over an unknown operand. A sum of integers is one as long as it fits. */
struct number number_add(struct number a, struct number b);
struct number number_min(struct number a, struct number b);
struct number number_max(struct number a, struct number b);
