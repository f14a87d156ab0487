/* ctl/cli/text.h: clients' text, made fit for a terminal. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define TEXT_CLOCK_SIZE 48

/* Whether the user's locale is UTF-8. main() sets LC_CTYPE only, so numbers keep their point. */
bool text_is_utf8(void);
/* Whether `out` is a terminal that wants colour: TERM is not "dumb" and NO_COLOR is
 * unset or empty. */
bool text_wants_color(FILE *out);
/* The terminal's width, or $COLUMNS, or 80. */
size_t text_columns(FILE *out);

/* A copy, to be freed, in which whatever could steer a terminal or cannot be shown is spelled out:
 * \n, \x1b, \u202e. In a locale that is not UTF-8, that is all but ASCII. NULL gives "". */
char *text_safe(const char *text);
/* The columns that safe text takes. */
size_t text_width(const char *safe);
/* How many of safe text's first bytes fit in `columns`. */
size_t text_fit(const char *safe, size_t columns);
/* text_safe(), with a backslash before whatever Markdown could take for markup. */
char *text_markdown(const char *text);
/* Prints text_safe(text). */
void text_print(FILE *out, const char *text);
/* Prints lines that are meant for a program: as they are, but made safe for a terminal. */
void text_print_lines(FILE *out, const char *text);

/* asprintf(), which does not fail. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *text_vformat(const char *format, va_list args)
	__attribute__((format(printf, 1, 0), returns_nonnull));
/* Replaces *text, which is NULL or to be freed, with a longer one. */
void text_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* "a, b or c", to be freed, from a list that ends with NULL. */
char *text_choices(const char *const *words);
/* A wall-clock time in the local zone, as "2031-05-17 09:41:07.3 CEST"; without the date
 * unless asked. */
char *text_clock(char out[TEXT_CLOCK_SIZE], double unix_seconds, bool date);
/* "" for 1, else "s". */
const char *text_plural(double count);
