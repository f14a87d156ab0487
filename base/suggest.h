/* base/suggest.h: finds the word that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

/* Start with { .typed = word }, offer each candidate, then read `best`: NULL if none is close. */
struct suggestion {
	const char *typed;
	const char *best;
	size_t distance;
};

/* Borrows candidate. Ignores case; a swap of two neighbours is one slip; a prefix is close. */
void suggestion_offer(struct suggestion *suggestion, const char *candidate);
