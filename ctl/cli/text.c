/* ctl/cli/text.c: makes any text safe for a terminal, and measures it. */
#include "ctl/cli/text.h"

#include "base/memory.h"
#include "base/units.h"
#include "base/utf8.h"

#include <langinfo.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#define DEFAULT_COLUMNS 80

/* One byte grows most: to \xNN. */
#define MOST_GROWTH 4

bool text_is_utf8(void)
{
	return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

bool text_wants_color(FILE *out)
{
	const char *term = getenv("TERM"), *no_color = getenv("NO_COLOR");

	return isatty(fileno(out)) && term && strcmp(term, "dumb") != 0 && !(no_color && *no_color);
}

size_t text_columns(FILE *out)
{
	const char *variable = getenv("COLUMNS");
	struct winsize size;
	int64_t columns;

	if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
		return size.ws_col;
	if (variable && units_parse_integer(variable, &columns) == 0 && columns > 0 &&
	    columns <= USHRT_MAX)
		return (size_t)columns;
	return DEFAULT_COLUMNS;
}

/* Returns the length of the character at text, or 0 if it is not UTF-8. */
static size_t decode(const char *text, uint32_t *ret)
{
	unsigned char first = (unsigned char)*text;
	size_t length = first < 0x80 ? 1 : utf8_length(text, strnlen(text, 4));

	*ret = length > 1 ? first & 0xffu >> (length + 1) : first;
	for (size_t i = 1; i < length; i++)
		*ret = *ret << 6 | ((unsigned char)text[i] & 0x3fu);
	return length;
}

/* These have a width of 0, but reorder or break the line. */
static bool steers_layout(uint32_t code)
{
	return code == 0x61c || code == 0x200e || code == 0x200f ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static bool is_shown(uint32_t code)
{
	if (code < 0xa0)
		return code >= ' ' && code < 0x7f;
	return text_is_utf8() && !steers_layout(code) && wcwidth((wchar_t)code) >= 0;
}

static int spell(char *out, uint32_t code, bool is_byte)
{
	static const char controls[] = "\n\r\t", letters[] = "nrt";
	const char *control = code < ' ' ? strchr(controls, (int)code) : NULL;

	if (control)
		return sprintf(out, "\\%c", letters[control - controls]);
	if (is_byte)
		return sprintf(out, "\\x%02x", code);
	return sprintf(out, code > 0xffff ? "\\U%08x" : "\\u%04x", code);
}

char *text_safe(const char *text)
{
	char *safe = must(malloc((text ? strlen(text) : 0) * MOST_GROWTH + 1)), *at = safe;

	while (text && *text) {
		uint32_t code;
		size_t length = decode(text, &code);

		if (length > 0 && is_shown(code))
			at = mempcpy(at, text, length);
		else
			at += spell(at, code, length <= 1);
		text += length ? length : 1;
	}
	*at = '\0';
	return safe;
}

/* Takes characters while they fit in `columns`. Returns their bytes, and their width in *ret. */
static size_t measure(const char *safe, size_t columns, size_t *ret)
{
	size_t bytes = 0, width = 0;

	while (safe[bytes]) {
		uint32_t code;
		size_t length = decode(safe + bytes, &code);
		int wide = length > 1 ? wcwidth((wchar_t)code) : 1;
		size_t taken = wide < 0 ? 1 : (size_t)wide;

		if (taken > columns - width)
			break;
		width += taken;
		bytes += length ? length : 1;
	}
	*ret = width;
	return bytes;
}

size_t text_width(const char *safe)
{
	size_t width;

	(void)measure(safe, SIZE_MAX, &width);
	return width;
}

size_t text_fit(const char *safe, size_t columns)
{
	size_t width;

	return measure(safe, columns, &width);
}

char *text_markdown(const char *text)
{
	char *safe = text_safe(text), *escaped = must(malloc(2 * strlen(safe) + 1)), *to = escaped;

	for (const char *from = safe; *from; *to++ = *from++)
		if (strchr("\\|*_`[]<>&~#@$!", *from))
			*to++ = '\\';
	*to = '\0';
	free(safe);
	return escaped;
}

void text_print(FILE *out, const char *text)
{
	char *safe = text_safe(text);

	(void)fputs(safe, out);
	free(safe);
}

void text_print_lines(FILE *out, const char *text)
{
	char *copy, *rest;

	if (!isatty(fileno(out))) {
		(void)fputs(text, out);
		return;
	}
	for (rest = copy = must(strdup(text)); rest;) {
		text_print(out, strsep(&rest, "\n"));
		(void)fputs(rest ? "\n" : "", out);
	}
	free(copy);
}

char *text_vformat(const char *format, va_list args)
{
	char *text;

	return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = text_vformat(format, args);
	va_end(args);
	return text;
}

void text_append(char **text, const char *format, ...)
{
	size_t length = *text ? strlen(*text) : 0, size;
	va_list args;
	char *more;

	va_start(args, format);
	more = text_vformat(format, args);
	va_end(args);
	size = strlen(more) + 1;
	*text = must(realloc(*text, length + size));
	memcpy(*text + length, more, size);
	free(more);
}

char *text_choices(const char *const *words)
{
	char *text = text_format("%s", *words ? *words++ : "");

	for (; *words; words++)
		text_append(&text, "%s%s", words[1] ? ", " : " or ", *words);
	return text;
}

char *text_clock(char out[TEXT_CLOCK_SIZE], double unix_seconds, bool date)
{
	double tenths = round(unix_seconds * 10);
	time_t whole = tenths >= 0 && tenths < 1e12 ? (time_t)(tenths / 10) : -1;
	struct tm local;
	size_t length;

	if (whole < 0 || !localtime_r(&whole, &local))
		return memcpy(out, "-", 2);
	length = strftime(out, TEXT_CLOCK_SIZE, date ? "%F %T" : "%T", &local);
	(void)snprintf(out + length, TEXT_CLOCK_SIZE - length, ".%d %.16s", (int)fmod(tenths, 10),
		       local.tm_zone);
	return out;
}

const char *text_plural(double count)
{
	return count == 1 ? "" : "s";
}
