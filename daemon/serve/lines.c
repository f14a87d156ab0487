#include "daemon/serve/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int make_room(struct lines *lines, size_t more)
{
	size_t capacity = lines->size + lines->size / 2 + more;
	char *data;

	if (lines->start > 0)
		memmove(lines->data, lines->data + lines->start, lines->size);
	lines->start = 0;
	if (lines->size + more <= lines->capacity)
		return 0;
	data = realloc(lines->data, capacity);
	if (!data)
		return -ENOMEM;
	lines->data = data;
	lines->capacity = capacity;
	return 0;
}

int lines_add(struct lines *lines, const char *data, size_t size)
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
	if (make_room(lines, size) < 0)
		return -ENOMEM;
	memcpy(lines->data + lines->size, data, size);
	lines->size += size;
	return 0;
}

static bool is_blank(const char *text, size_t size)
{
	while (size > 0 && (*text == ' ' || *text == '\t' || *text == '\r'))
		text++, size--;
	return size == 0;
}

struct line lines_peek(struct lines *lines, size_t limit)
{
	struct line line = { LINE_NONE, NULL, 0 };
	const char *newline;

	if (lines->size == 0)
		return line;
	line.text = lines->data + lines->start;
	newline = memchr(line.text + lines->checked, '\n', lines->size - lines->checked);
	line.size = lines->checked = newline ? (size_t)(newline - line.text) : lines->size;
	if (line.size > limit)
		line.kind = LINE_TOO_LONG;
	else if (newline || lines->has_ended)
		line.kind = is_blank(line.text, line.size) ? LINE_BLANK : LINE_TEXT;
	return line;
}

void lines_drop(struct lines *lines, const struct line *line)
{
	bool has_newline = line->size < lines->size;

	lines->is_skipping = !has_newline;
	lines->start += line->size + has_newline;
	lines->size -= line->size + has_newline;
	lines->checked = 0;
	if (lines->size == 0)
		lines_done(lines);
}

void lines_done(struct lines *lines)
{
	free(lines->data);
	*lines = (struct lines){ .is_skipping = lines->is_skipping, .has_ended = lines->has_ended };
}
