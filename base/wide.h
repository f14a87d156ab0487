/* base/wide.h: a signed 128-bit sum, the same on 32-bit machines, which have no __int128. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wide {
	uint64_t lo;
	int64_t hi;
};

static inline struct wide wide_of(int64_t value)
{
	return (struct wide){ (uint64_t)value, value < 0 ? -1 : 0 };
}

static inline struct wide wide_of_unsigned(uint64_t value)
{
	return (struct wide){ value, 0 };
}

static inline struct wide wide_add(struct wide a, struct wide b)
{
	uint64_t lo = a.lo + b.lo;

	return (struct wide){ lo, (int64_t)((uint64_t)a.hi + (uint64_t)b.hi + (lo < a.lo)) };
}

static inline struct wide wide_sub(struct wide a, struct wide b)
{
	return (struct wide){ a.lo - b.lo,
			      (int64_t)((uint64_t)a.hi - (uint64_t)b.hi - (a.lo < b.lo)) };
}

/* The product must be under 2^127. */
static inline struct wide wide_multiply(uint64_t a, uint64_t b)
{
	uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b, a_high = a >> 32, b_high = b >> 32;
	uint64_t middle = a_high * b_low + (a_low * b_low >> 32);
	uint64_t other = a_low * b_high + (uint32_t)middle;

	return (struct wide){ a * b, (int64_t)(a_high * b_high + (middle >> 32) + (other >> 32)) };
}

/* Rounds down. `w` may not be negative, and the divisor and the result must be under 2^63. */
static inline uint64_t wide_divide(struct wide w, uint64_t divisor)
{
	uint64_t rest = (uint64_t)w.hi, quotient = 0;

	if (!rest)
		return w.lo / divisor;
	for (int bit = 63; bit >= 0; bit--) {
		rest = rest << 1 | (w.lo >> bit & 1);
		quotient = quotient << 1 | (rest >= divisor);
		rest -= rest >= divisor ? divisor : 0;
	}
	return quotient;
}

/* Whether (int64_t)w.lo is the whole value. */
static inline bool wide_fits(struct wide w)
{
	return w.hi == ((int64_t)w.lo < 0 ? -1 : 0);
}

static inline double wide_to_double(struct wide w)
{
	return wide_fits(w) ? (double)(int64_t)w.lo : (double)w.hi * 0x1p64 + (double)w.lo;
}
