/* daemon/serve/lines.h: cuts what a caller sends into lines, holding a bounded part of it. */
#pragma once

#include "base/buffer.h"

/* All zero is empty, and holds no memory. */
struct request_lines {
	struct buffer bytes;
	size_t start;	  /* Of what is unread. */
	size_t checked;	  /* So much of that is known to hold no newline. */
	bool is_skipping; /* The rest of a line that was too long. */
	bool has_ended;
};

enum line_kind {
	LINE_NONE, /* More must be read first. */
	LINE_BLANK,
	LINE_TEXT,
	LINE_TOO_LONG,
};

struct request_line {
	enum line_kind kind;
	const char *text; /* With no newline or NUL. */
	size_t size;
};

/* Adds bytes. With size 0, says that no more will come. Returns 0 or -ENOMEM. */
int lines_add(struct request_lines *lines, const char *data, size_t size);
/* The first line. One that is longer than `limit` is told as soon as that is known. */
struct request_line lines_peek(struct request_lines *lines, size_t limit);
/* Removes the line that lines_peek() has just given. */
void lines_drop(struct request_lines *lines, const struct request_line *line);
void lines_done(struct request_lines *lines);
