/* daemon/serve/lines.c: finds the lines in what a caller has sent. */
#include "daemon/serve/lines.h"

#include <errno.h>
#include <string.h>

static size_t unread(const struct request_lines *lines)
{
	return lines->bytes.size - lines->start;
}

int lines_add(struct request_lines *lines, const char *data, size_t size)
{
	if (size == 0)
		lines->has_ended = true;
	if (size > 0 && lines->is_skipping) {
		const char *newline = memchr(data, '\n', size);

		if (!newline)
			return 0;
		lines->is_skipping = false;
		size -= (size_t)(newline + 1 - data);
		data = newline + 1;
	}
	if (size == 0)
		return 0;
	if (lines->start > 0) {
		memmove(lines->bytes.data, lines->bytes.data + lines->start, unread(lines));
		buffer_truncate(&lines->bytes, unread(lines));
		lines->start = 0;
	}
	buffer_add(&lines->bytes, data, size);
	return lines->bytes.failed ? -ENOMEM : 0;
}

static bool is_blank(const char *text, size_t size)
{
	while (size > 0 && (*text == ' ' || *text == '\t' || *text == '\r'))
		text++, size--;
	return size == 0;
}

struct request_line lines_peek(struct request_lines *lines, size_t limit)
{
	struct request_line line = { LINE_NONE, NULL, 0 };
	const char *newline;

	if (unread(lines) == 0)
		return line;
	line.text = lines->bytes.data + lines->start;
	newline = memchr(line.text + lines->checked, '\n', unread(lines) - lines->checked);
	line.size = lines->checked = newline ? (size_t)(newline - line.text) : unread(lines);
	if (line.size > limit)
		line.kind = LINE_TOO_LONG;
	else if (newline || lines->has_ended)
		line.kind = is_blank(line.text, line.size) ? LINE_BLANK : LINE_TEXT;
	return line;
}

void lines_drop(struct request_lines *lines, const struct request_line *line)
{
	bool has_newline = line->size < unread(lines);

	lines->is_skipping = !has_newline;
	lines->start += line->size + has_newline;
	lines->checked = 0;
	if (unread(lines) == 0)
		lines_done(lines);
}

void lines_done(struct request_lines *lines)
{
	buffer_done(&lines->bytes);
	*lines = (struct request_lines){ .is_skipping = lines->is_skipping,
					 .has_ended = lines->has_ended };
}
