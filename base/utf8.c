/* base/utf8.c: tells valid UTF-8, and escapes the bytes that are not. */
#include "base/utf8.h"

#include <string.h>

size_t utf8_length(const char *text, size_t size)
{
	const unsigned char *p = (const unsigned char *)text;
	unsigned low = 0x80, high = 0xbf;
	size_t length;

	if (size == 0)
		return 0;
	if (p[0] < 0x80)
		return 1;
	if (p[0] < 0xc2 || p[0] > 0xf4)
		return 0;
	length = p[0] < 0xe0 ? 2 : p[0] < 0xf0 ? 3 : 4;
	/* The second byte rules out long forms, surrogates and what lies past U+10FFFF. */
	if (p[0] == 0xe0)
		low = 0xa0;
	else if (p[0] == 0xed)
		high = 0x9f;
	else if (p[0] == 0xf0)
		low = 0x90;
	else if (p[0] == 0xf4)
		high = 0x8f;
	if (size < length || p[1] < low || p[1] > high)
		return 0;
	for (size_t i = 2; i < length; i++)
		if ((p[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

bool utf8_valid(const char *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += length) {
		length = utf8_length(text + at, size - at);
		if (length == 0)
			return false;
	}
	return true;
}

size_t utf8_escape(char *out, size_t out_size, const char *text, size_t size)
{
	size_t total = 0, kept = 0;

	for (size_t at = 0; at < size;) {
		unsigned char byte = (unsigned char)text[at];
		char escape[] = { '\\', 'x', "0123456789abcdef"[byte >> 4],
				  "0123456789abcdef"[byte & 15] };
		size_t valid = byte ? utf8_length(text + at, size - at) : 0;
		size_t length = valid ? valid : sizeof(escape);

		if (kept == total && total + length < out_size) {
			memcpy(out + kept, valid ? text + at : escape, length);
			kept += length;
		}
		total += length;
		at += valid ? valid : 1;
	}
	if (out_size)
		out[kept] = '\0';
	return total;
}

/* Whether an escape, or what reads like one, follows the backslashes at `text`. */
static bool leads_to_escape(const char *text, size_t size)
{
	if (size > 0 && !utf8_length(text, size))
		return true;
	return size >= 3 && text[0] == 'x' && strchr("89abcdef", text[1]) &&
	       strchr("0123456789abcdef", text[2]);
}

size_t utf8_escape_name(char *out, size_t out_size, const char *text, size_t size)
{
	size_t length = utf8_escape(out, out_size, "", 0);

	for (size_t at = 0, end; at < size; at = end) {
		size_t times = 1;

		for (end = at; end < size && (text[end] == '\\') == (text[at] == '\\');)
			end++;
		if (text[at] == '\\' && leads_to_escape(text + end, size - end))
			times = 2;
		while (times--)
			length += utf8_escape(out + (length < out_size ? length : 0),
					      length < out_size ? out_size - length : 0, text + at,
					      end - at);
	}
	return length;
}
