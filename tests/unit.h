/* tests/unit.h: what every Check program shares. It defines unit_add(); unit.c has main(). */
#pragma once

#include <check.h>
#include <stdint.h>

/* Adds the program's tests, with tcase_add_test(). */
void unit_add(TCase *tests);

/* The next number of a seeded sequence (SplitMix64). Any value of *state is a good seed. */
uint64_t unit_random(uint64_t *state);
/* The same, in [0, bound). */
uint64_t unit_random_below(uint64_t *state, uint64_t bound);

/* Call it in place of adding a test that cannot run here, so that it does not count as passed. */
void unit_skip(const char *test, const char *reason);
