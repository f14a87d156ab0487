/*
 * base/units.h: numbers as people read and type them. They are the same in every locale, because
 * our programs leave LC_NUMERIC at "C".
 *
 * Each formatter writes ASCII (but for a client's own unit) into `out` and returns it. NaN, which
 * stands for null, and infinities come out as "-".
 */
#pragma once

#include <stdint.h>

/* Holds any number and the longest unit that a series may have. */
#define UNITS_SIZE 320

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

struct unit {
	const char *symbol;    /* As it is printed. NULL ends a list. */
	const char *spellings; /* Others that are read, each followed by a space. */
	int64_t factor;	       /* In ns or bytes. */
};

/* Each list starts with the units that are printed, smallest first. */
extern const struct unit units_of_time[], units_of_size[];

/* "-1,204,877" */
char *units_integer(char out[UNITS_SIZE], int64_t value);
/* Grouped, with three significant digits at least: "1,204", "8.25", "0.00312", "3.5e+21". */
char *units_number(char out[UNITS_SIZE], double value);
/* "850 ns", "1.2 ms", "59.9 s", "2m 05s", "10h 00m", "3d 04h" */
char *units_duration(char out[UNITS_SIZE], double ns);
/* "512 B", "3.4 MiB" */
char *units_bytes(char out[UNITS_SIZE], double bytes);
/* 0.122 is "12.2 %". Only 0 is "0.0 %" and only 1 is "100.0 %": next to them it is "<0.1 %" and
 * ">99.9 %". */
char *units_percent(char out[UNITS_SIZE], double fraction);
/* By a series' unit, which may be NULL: "ns" and "bytes" are scaled, any other
 * follows the number. */
char *units_value(char out[UNITS_SIZE], double value, const char *unit);
/* The same for an integer, which keeps every digit unless it is scaled. */
char *units_exact(char out[UNITS_SIZE], int64_t value, const char *unit);
/* "3.4 MiB/s", "12 ms/s", "1,204/s", "40 rows/s" */
char *units_rate(char out[UNITS_SIZE], double per_second, const char *unit);

/* How many ns or bytes one `word` is, in any letter case: 1000 for "us" or "micros", 1024 for "K"
 * or "KiB". 0 if it is no such unit. "m" is both a minute and a MiB. */
int64_t units_time_factor(const char *word);
int64_t units_size_factor(const char *word);

/*
 * The parsers take the whole text, with blanks allowed around it and before the unit. They return
 * 0, -EINVAL if it is no such thing, or -ERANGE if it does not fit.
 */

/* A finite decimal number, such as "-1.5e3". With `end`, other text may follow it. */
int units_parse_number(const char *text, const char **end, double *ret);
/* A whole number. */
int units_parse_integer(const char *text, int64_t *ret);
/* "250ms", "1.5 s", "1h30m"; units ns us ms s m h d w y, and longer spellings such as "min" or
 * "hours". A bare number is in seconds. Never negative. Exact to the ns. */
int units_parse_duration(const char *text, int64_t *ret_ns);
/* "4096", "64K", "1.5 GiB": K M G T and KiB... are powers of 1024, kB MB GB TB of 1000. */
int units_parse_size(const char *text, int64_t *ret_bytes);
