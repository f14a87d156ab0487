/* daemon/serve/lines.h: cuts what a caller sends into lines, holding a bounded part of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zero is empty, and holds no memory. */
struct lines {
	char *data;
	size_t start, size, capacity; /* What is unread is data[start, start + size). */
	size_t checked;		      /* So much of that is known to hold no newline. */
	bool is_skipping;	      /* The rest of a line that was too long. */
	bool has_ended;
};

enum line_kind {
	LINE_NONE, /* More must be read first. */
	LINE_BLANK,
	LINE_TEXT,
	LINE_TOO_LONG,
};

struct line {
	enum line_kind kind;
	const char *text; /* With no newline or NUL. */
	size_t size;
};

/* Adds bytes. With size 0, says that no more will come. Returns 0 or -ENOMEM. */
int lines_add(struct lines *lines, const char *data, size_t size);
/* The first line. One that is longer than `limit` is told as soon as that is known. */
struct line lines_peek(struct lines *lines, size_t limit);
/* Removes the line that lines_peek() has just given. */
void lines_drop(struct lines *lines, const struct line *line);
void lines_done(struct lines *lines);
