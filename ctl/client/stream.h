/*
 * ctl/client/stream.h: a reply, read a row at a time.
 *
 * As a tree, a row takes ten times the memory of its text, and a reply may have a million.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct connection;

struct stream {
	struct connection *connection;
	/* The reply's text before and after its rows. A reply without rows is all head. The tail is
	 * NULL until the last row has been read. */
	char *head, *tail;
	json_t *members; /* Those in the head, such as "time" and "stale". */
	/* The present row, until the next is read. */
	const char *text;
	size_t length;
	json_t *row;
	size_t n_rows; /* So far. */
	int error;
};

/* Sends the request and reads the head. Returns as connection_call(). Either way stream_close()
 * must follow. */
int stream_open(struct stream *stream, struct connection *connection, const json_t *request);
/* The next row, borrowed; or NULL after the last, and on failure. */
json_t *stream_next(struct stream *stream);
/* The same, but it sets only the text, which is far quicker. */
bool stream_next_text(struct stream *stream);
/* Prints the whole reply as it comes, with no newline. Call it before any row is read. */
void stream_copy(struct stream *stream, FILE *out);
/* Returns 0, or the first failure, whose cause is in connection_error(). */
int stream_close(struct stream *stream);
