/* runtimes/csv_cell.c: reads a cell of a table as a heading, or as a time. */
#include "runtimes/csv_cell.h"

#include <ctype.h>
#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <strings.h>

#define DIGITS "0123456789"
#define NUMBER_SIZE 96
#define MINUS_SIGN "\xe2\x88\x92"

/* Of a heading's words, the one in the earliest row gives its role. */
static const struct {
	const char *words;
	enum csv_role role;
	bool is_vague;
} roles[] = {
	{ " start started starttime begin ", CSV_START, false },
	{ " end ended endtime stop finish ", CSV_END, false },
	{ " duration dur length ", CSV_DURATION, false },
	{ " phase name type kind cause ", CSV_PHASE, false },
	{ " pause paused elapsed ", CSV_DURATION, true },
	{ " from time timestamp ts uptime ", CSV_START, true },
	{ " to ", CSV_END, true },
	{ " at in of stamp utc epoch unix gc ", CSV_ROLES, true },
};

#define N_ROLES (sizeof(roles) / sizeof(*roles))

/* In ns, or 0. A column called "day" or "month" is part of a date. */
static int64_t unit_of(const char *word)
{
	int64_t ns = units_time_factor(word);

	return ns <= 3600 * NS_PER_SECOND ? ns : 0;
}

static bool is_in_word(char c)
{
	return c & 0x80 || isalnum((unsigned char)c);
}

/* Words end at punctuation, and before the capital of "startMs". Returns where the word ended. */
static const char *next_word(const char *text, char word[CSV_WORD_SIZE])
{
	size_t n = 0;

	while (*text && !is_in_word(*text))
		text++;
	for (; is_in_word(*text); text++) {
		if (n > 1 && *text >= 'A' && *text <= 'Z' && text[-1] >= 'a' && text[-1] <= 'z')
			break;
		if (n + 1 < CSV_WORD_SIZE)
			word[n++] = *text;
	}
	word[n] = '\0';
	return text;
}

/* The row of `roles` that has the word, or N_ROLES. It may end in a unit, as "STARTMS" does. */
static size_t find_role(const char *word, int64_t *ret_unit)
{
	for (size_t i = 0; i < N_ROLES; i++)
		for (const char *known = roles[i].words + 1; *known;
		     known += strcspn(known, " ") + 1) {
			size_t length = strcspn(known, " ");

			if (strncasecmp(word, known, length) != 0)
				continue;
			if (!word[length])
				return i;
			if (word[length + 1] && unit_of(word + length)) {
				*ret_unit = unit_of(word + length);
				return i;
			}
		}
	return N_ROLES;
}

struct csv_heading csv_heading(const char *cell)
{
	struct csv_heading heading = { .role = CSV_ROLES };
	char word[CSV_WORD_SIZE];
	size_t best = N_ROLES;

	for (cell = next_word(cell, word); *word; cell = next_word(cell, word)) {
		size_t row = find_role(word, &heading.unit);

		if (unit_of(word)) {
			heading.unit = unit_of(word);
		} else if (row < best) {
			best = row;
			heading.unknown[0] = '\0';
		} else if (row == N_ROLES && best < N_ROLES) {
			memcpy(heading.unknown, word, sizeof(word));
		}
	}
	if (heading.unit)
		heading.unknown[0] = '\0';
	/* "pause id" is no duration, but "start cycles" is a start in a unit that cannot be used.
	 */
	if (best < N_ROLES && !(roles[best].is_vague && heading.unknown[0])) {
		heading.role = roles[best].role;
		heading.is_vague = roles[best].is_vague;
	}
	return heading;
}

/* Copies the digits, points and commas, without the other marks that group, as in 1 250 and 1'250.
 * Returns where they ended. */
static const char *copy_number(const char *cell, char number[NUMBER_SIZE])
{
	size_t n = 0;

	while (n + 1 < NUMBER_SIZE) {
		if (n && *cell && strchr(" '_", *cell) && strspn(cell + 1, DIGITS) == 3)
			cell++;
		if (!scan_is_digit(*cell) && *cell != '.' && *cell != ',')
			break;
		number[n++] = *cell++;
	}
	number[n] = '\0';
	return cell;
}

/* Returns false if the number's one mark could as well be there to group thousands. */
static bool find_decimal_mark(struct csv_style *style, const char *number)
{
	const char *first = strpbrk(number, ".,"), *last = first;

	if (!first)
		return true;
	for (const char *c = first; *c; c++)
		if (*c == '.' || *c == ',')
			last = c;
	if (first != last && *first == *last)
		style->decimal_mark = *last == '.' ? ',' : '.';
	else if (first != last || first == number || first - number > 3 || *number == '0' ||
		 strlen(first + 1) != 3)
		style->decimal_mark = *last;
	return style->decimal_mark;
}

/* Takes out the marks that group, which must each have three digits after them. */
static bool ungroup(char *number, char decimal_mark)
{
	char *out = number;

	for (; *number; number++) {
		if (scan_is_digit(*number) || (*number == decimal_mark && number[1]))
			*out++ = *number;
		else if (*number != decimal_mark && strspn(number + 1, DIGITS) != 3)
			return false;
	}
	*out = '\0';
	return true;
}

static int read_number(struct csv_style *style, const char **cell, struct decimal *ret)
{
	char number[2 * NUMBER_SIZE];
	const char *rest = copy_number(*cell, number), *next = number;
	struct csv_style shown = *style;
	size_t length;

	if (!find_decimal_mark(&shown, number))
		return -EAGAIN;
	if (!ungroup(number, shown.decimal_mark))
		return -EINVAL;
	length = strlen(number);
	if (*rest == 'e' || *rest == 'E')
		(void)snprintf(number + length, NUMBER_SIZE, "%s", rest);
	if (!scan_decimal(&next, ret) || next < number + length)
		return -EINVAL;
	*cell = rest + (next - number - (ptrdiff_t)length);
	*style = shown;
	return 0;
}

int csv_time(struct csv_style *style, const char *cell, int64_t unit, int64_t *ret)
{
	struct decimal number;
	bool is_negative;
	int r;

	if (strchr(cell, ':'))
		return scan_any_date(cell, &style->date_order, ret);
	is_negative = scan_word(&cell, "-") || scan_word(&cell, MINUS_SIGN);
	cell += !is_negative && *cell == '+';
	r = read_number(style, &cell, &number);
	if (r < 0)
		return r;
	cell = scan_past_blanks(cell);
	if (*cell && !(unit = unit_of(cell)))
		return -EINVAL;
	if (!decimal_to_ns(number, unit, ret))
		return -ERANGE;
	if (is_negative)
		*ret = -*ret;
	return 0;
}
