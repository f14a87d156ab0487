#include "runtimes/csv_cell.h"

#include "runtimes/scan.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

#define NUMBER_SIZE 96
#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_NO_BREAK_SPACE "\xe2\x80\xaf"
#define MINUS_SIGN "\xe2\x88\x92"

/* The bytes that the blank at `text` takes, or 0. */
static size_t blank_at(const char *text)
{
	const char *next = text;

	if (*text == ' ' || *text == '\t')
		return 1;
	if (*text & 0x80 && !scan_word(&next, NO_BREAK_SPACE))
		(void)scan_word(&next, NARROW_NO_BREAK_SPACE);
	return (size_t)(next - text);
}

static bool separates(char c, char separator)
{
	return c == separator || (separator == ' ' && c == '\t');
}

/* Returns where the next cell starts, or NULL. */
static char *cut_cell(char *text, char separator, char **ret)
{
	char *out, *end;
	bool is_quoted, is_last;

	while (blank_at(text) && (separator == ' ' || *text != separator))
		text += blank_at(text);
	is_quoted = *text == '"';
	text += is_quoted;
	*ret = out = end = text;
	for (; *text && (is_quoted || !separates(*text, separator)); text++) {
		size_t blank = blank_at(text);

		if (is_quoted && *text == '"' && *++text != '"') {
			is_quoted = false;
			text--;
			continue;
		}
		*out++ = *text;
		if (!blank)
			end = out;
		while (blank-- > 1)
			*out++ = *++text;
	}
	is_last = !*text;
	*end = '\0';
	while (blank_at(*ret))
		*ret += blank_at(*ret);
	return is_last ? NULL : text + 1;
}

bool csv_is_unclosed(const char *text, char separator)
{
	bool is_quoted = false, may_open = true;

	if (!strchr(text, '"'))
		return false;
	for (; *text; text++) {
		if (*text == '"' && (is_quoted || may_open)) {
			is_quoted = !is_quoted;
			may_open = true; /* Two quotes in a row stand for one. */
		} else if (*text != ' ') {
			may_open = separates(*text, separator);
		} else if (separator == ' ') {
			may_open = true;
		}
	}
	return is_quoted;
}

size_t csv_split(char *text, char separator, char *ret[CSV_CELLS_MAX])
{
	size_t n = 0;

	while (text && n < CSV_CELLS_MAX)
		text = cut_cell(text, separator, &ret[n++]);
	while (n && !*ret[n - 1])
		n--;
	return n;
}

enum {
	WEAK = 1, /* "time" */
	FAIR,	  /* "pause time" */
	NAMING,	  /* "pause type" */
	STRONG	  /* "pause start time" */
};

static const struct {
	const char *word;
	enum csv_role role;
	int strength;
} role_words[] = {
	{ "start", CSV_START, STRONG },
	{ "started", CSV_START, STRONG },
	{ "starttime", CSV_START, STRONG },
	{ "begin", CSV_START, STRONG },
	{ "from", CSV_START, FAIR },
	{ "time", CSV_START, WEAK },
	{ "timestamp", CSV_START, WEAK },
	{ "ts", CSV_START, WEAK },
	{ "uptime", CSV_START, WEAK },
	{ "end", CSV_END, STRONG },
	{ "ended", CSV_END, STRONG },
	{ "endtime", CSV_END, STRONG },
	{ "stop", CSV_END, STRONG },
	{ "finish", CSV_END, STRONG },
	{ "to", CSV_END, FAIR },
	{ "duration", CSV_DURATION, STRONG },
	{ "dur", CSV_DURATION, STRONG },
	{ "length", CSV_DURATION, STRONG },
	{ "elapsed", CSV_DURATION, FAIR },
	{ "pause", CSV_DURATION, FAIR },
	{ "paused", CSV_DURATION, FAIR },
	{ "phase", CSV_PHASE, NAMING },
	{ "name", CSV_PHASE, NAMING },
	{ "type", CSV_PHASE, NAMING },
	{ "kind", CSV_PHASE, NAMING },
	{ "cause", CSV_PHASE, NAMING },
};

/* They may follow a role's word, and say nothing of the unit. */
static const char *const idle_words[] = { "at", "in", "of", "stamp", "utc", "epoch", "unix", "gc" };

static bool is_upper(char c)
{
	return c >= 'A' && c <= 'Z';
}

static bool is_in_word(char c)
{
	return is_upper(c) || (c >= 'a' && c <= 'z') || scan_is_digit(c) || c & 0x80;
}

/* Words end at punctuation, and before the capital of "startMs". Returns where the word ended. */
static const char *next_word(const char *text, char word[CSV_WORD_SIZE])
{
	size_t n = 0;

	while (*text && (blank_at(text) || !is_in_word(*text)))
		text += blank_at(text) ? blank_at(text) : 1;
	for (; is_in_word(*text) && !blank_at(text); text++) {
		if (n > 1 && is_upper(*text) && text[-1] >= 'a' && text[-1] <= 'z')
			break;
		if (n + 1 < CSV_WORD_SIZE)
			word[n++] = *text;
	}
	word[n] = '\0';
	return text;
}

/* Returns whether the word is one that names a role. */
static bool take_role(struct csv_heading *heading, const char *word)
{
	bool is_known = false;

	for (size_t i = 0; i < sizeof(role_words) / sizeof(role_words[0]); i++) {
		size_t length = strlen(role_words[i].word);
		int64_t unit;

		if (strncasecmp(word, role_words[i].word, length) != 0)
			continue;
		/* As in "startms"; but "starts" is no unit. */
		unit = strlen(word + length) > 1 ? scan_unit(word + length) : 0;
		if (word[length] && !unit)
			continue;
		is_known = true;
		if (role_words[i].strength > heading->strength) {
			heading->role = role_words[i].role;
			heading->strength = role_words[i].strength;
			heading->unknown[0] = '\0';
		}
		if (unit)
			heading->unit = unit;
	}
	return is_known;
}

static bool is_idle(const char *word)
{
	for (size_t i = 0; i < sizeof(idle_words) / sizeof(idle_words[0]); i++)
		if (strcasecmp(word, idle_words[i]) == 0)
			return true;
	return false;
}

struct csv_heading csv_heading(const char *cell)
{
	struct csv_heading heading = { 0 };
	char word[CSV_WORD_SIZE];

	for (cell = next_word(cell, word); *word; cell = next_word(cell, word)) {
		if (scan_unit(word))
			heading.unit = scan_unit(word);
		else if (!take_role(&heading, word) && heading.strength && !is_idle(word))
			(void)snprintf(heading.unknown, sizeof(heading.unknown), "%s", word);
	}
	if (heading.unit)
		heading.unknown[0] = '\0';
	/* "pause id" is no duration, but "start cycles" is a start in a unit that
	 * cannot be used. */
	if (heading.unknown[0] && heading.strength < NAMING)
		heading.strength = 0;
	return heading;
}

/* The bytes taken by a mark that groups digits, as in 1 250 and 1'250, or 0. */
static size_t spacer_at(const char *text)
{
	size_t size = *text == '\'' || *text == '_' ? 1 : blank_at(text);

	return size && scan_is_digit(text[size]) ? size : 0;
}

/* Whether the number's one mark could be there to group thousands. */
static bool may_group(const char *number, const char *mark)
{
	return mark > number && mark - number <= 3 && *number != '0' &&
	       strspn(mark + 1, "0123456789") == 3;
}

/* The decimal mark of a number, whose points and commas are the only marks; 0 if it has none. */
static int find_decimal_mark(struct csv_style *style, const char *number, char *ret)
{
	const char *first = strpbrk(number, ".,"), *last = first;

	for (const char *c = first; c && *c; c++)
		if (*c == '.' || *c == ',')
			last = c;
	if (!first) {
		*ret = 0;
	} else if (first != last && *first == *last) {
		*ret = style->decimal_mark = *last == '.' ? ',' : '.';
	} else if (first != last || !may_group(number, first)) {
		*ret = style->decimal_mark = *last;
	} else if (style->decimal_mark) {
		*ret = style->decimal_mark;
	} else if (*first == '.' || style->separator == ';') {
		*ret = *first;
	} else {
		return -EDOM;
	}
	return 0;
}

/* Copies the digits and the decimal mark. Returns where they ended, or NULL if they
 * are no number. */
static const char *copy_number(const char *cell, char number[NUMBER_SIZE])
{
	size_t n = 0;

	while (n + 1 < NUMBER_SIZE) {
		if (n && spacer_at(cell) && strspn(cell + spacer_at(cell), "0123456789") == 3)
			cell += spacer_at(cell);
		if (!scan_is_digit(*cell) && *cell != '.' && *cell != ',')
			break;
		number[n++] = *cell++;
	}
	number[n] = '\0';
	return n ? cell : NULL;
}

/* Takes out the marks that group, which must each have three digits after them. */
static bool ungroup(char *number, char decimal_mark)
{
	char *out = number;

	for (; *number; number++) {
		if (scan_is_digit(*number) || *number == decimal_mark)
			*out++ = *number;
		else if (strspn(number + 1, "0123456789") != 3)
			return false;
	}
	*out = '\0';
	return true;
}

static int read_number(struct csv_style *style, const char **cell, struct decimal *ret)
{
	char number[2 * NUMBER_SIZE], mark;
	const char *rest = copy_number(*cell, number), *next = number;
	size_t length;

	if (!rest)
		return -EINVAL;
	if (find_decimal_mark(style, number, &mark) < 0)
		return -EDOM;
	if (!ungroup(number, mark))
		return -EINVAL;
	length = strlen(number);
	if (length && number[length - 1] == mark)
		number[--length] = '\0';
	if (*rest == 'e' || *rest == 'E')
		(void)snprintf(number + length, NUMBER_SIZE, "%s", rest);
	if (!scan_decimal(&next, ret) || next < number + length)
		return -EINVAL;
	*cell = rest + (next - number - (ptrdiff_t)length);
	return 0;
}

int csv_time(struct csv_style *style, const char *cell, int64_t unit, int64_t *ret)
{
	bool is_negative = scan_word(&cell, "-") || scan_word(&cell, MINUS_SIGN);
	struct decimal number;
	int r;

	if (!is_negative && scan_date(&cell, ret))
		return *cell ? -EINVAL : 0;
	cell += !is_negative && *cell == '+';
	r = read_number(style, &cell, &number);
	if (r < 0)
		return r;
	cell += blank_at(cell);
	if (*cell && !(unit = scan_unit(cell)))
		return -EINVAL;
	if (!decimal_to_ns(number, unit, ret))
		return -ERANGE;
	if (is_negative)
		*ret = -*ret;
	return 0;
}
