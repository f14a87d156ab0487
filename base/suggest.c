/* base/suggest.c: measures how far a mistyped word is from each candidate. */
#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

/* Longer words get no suggestion. */
#define LONGEST 255

static bool same(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* The fewest insertions, deletions, replacements and swaps that turn a into b. */
static size_t slips(const char *a, size_t n, const char *b, size_t m)
{
	size_t rows[3][LONGEST + 1];

	for (size_t i = 0; i <= n; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= m; j++) {
			if (i == 0 || j == 0) {
				row[j] = i + j;
				continue;
			}
			row[j] = least(least(above[j], row[j - 1]) + 1,
				       above[j - 1] + !same(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
				row[j] = least(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[n % 3][m];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t n = strlen(suggestion->typed), m = strlen(candidate);
	size_t allowed = 1 + n / 5, distance;

	if (n < 2 || n > LONGEST || m > LONGEST)
		return;
	distance = slips(suggestion->typed, n, candidate, m);
	if (distance > allowed && strncasecmp(suggestion->typed, candidate, n) != 0)
		return;
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
