/*
 * runtimes/scan.h: reads numbers and dates into exact ns, whatever the locale.
 *
 * Each function reads from *text and, if it returns true, moves *text past what it read.
 */
#pragma once

#include "base/units.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Times and durations are within this either way, which is 126 years. */
#define SCAN_MAX INT64_C(4000000000000000000)
/* A time beyond this counts from 1970, not from a start: it is 15 years. */
#define SCAN_WALL_MIN (INT64_C(500000000) * NS_PER_SECOND)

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
/* A number of `unit` ns, and then `suffix`. */
bool scan_time(const char **text, int64_t unit, const char *suffix, int64_t *ret);
/* The length of a pause's name: up to its cause in brackets, or to a number. */
size_t scan_name_length(const char *name);

/* An ISO 8601 date and time, as ns since 1970. With no zone it is taken as UTC. */
bool scan_date(const char **text, int64_t *ret);

enum date_order {
	DATE_ORDER_UNKNOWN,
	DATE_DAY_FIRST,
	DATE_MONTH_FIRST
};

/* The whole text as a date and time in any usual spelling. One such as 14/03/2026 sets *order if
 * that is unknown. Returns 0, -EINVAL, or -EAGAIN if the order is needed and unknown. */
int scan_any_date(const char *text, enum date_order *order, int64_t *ret);
