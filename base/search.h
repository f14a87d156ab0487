/* base/search.h: the one binary search. */
#pragma once

/*
 * Raises the variable `low` to the first value under `end` for which `is_before` is false, or to
 * `end`. That is an expression of `at`, and must not turn true again as `at` rises.
 *
 *     SEARCH_PAST(first, n, at, spans[at].start < time);
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is the name of a variable. */
#define SEARCH_PAST(low, end, at, is_before)                            \
	for (__typeof__(low) high_ = (end); (low) < high_;) {           \
		const __typeof__(low) at = (low) + (high_ - (low)) / 2; \
                                                                        \
		if (is_before)                                          \
			(low) = at + 1;                                 \
		else                                                    \
			high_ = at;                                     \
	}
/* NOLINTEND(bugprone-macro-parentheses) */
