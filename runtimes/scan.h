/*
 * runtimes/scan.h: reads numbers and dates into exact ns, whatever the locale.
 *
 * Each function reads from *text and, if it returns true, moves *text past what it read.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SCAN_US INT64_C(1000)
#define SCAN_MS INT64_C(1000000)
#define SCAN_SECOND INT64_C(1000000000)
/* Times and durations are within this either way, which is 126 years. */
#define SCAN_MAX INT64_C(4000000000000000000)

/* digits * 10^exponent, to 19 significant digits. */
struct decimal {
	uint64_t digits;
	int exponent;
};

static inline bool scan_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool scan_word(const char **text, const char *word)
{
	if (strncmp(*text, word, strlen(word)) != 0)
		return false;
	*text += strlen(word);
	return true;
}

static inline const char *scan_past_blanks(const char *text)
{
	while (*text == ' ' || *text == '\t')
		text++;
	return text;
}

/* With no sign or grouping; the decimal mark is a point or a comma. */
bool scan_decimal(const char **text, struct decimal *ret);
/* The number times `unit` ns, to the nearest ns. False if that is past SCAN_MAX. */
bool decimal_to_ns(struct decimal number, int64_t unit, int64_t *ret);
/* Up to 18 digits. */
bool scan_whole(const char **text, int64_t *ret);
/* An ISO 8601 date and time, as ns since 1970. With no zone it is taken as UTC. */
bool scan_date(const char **text, int64_t *ret);
/* The ns in the unit that is spelled `word`, in any letter case, or 0. */
int64_t scan_unit(const char *word);
