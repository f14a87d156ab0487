/* ctl/client/stream.c: cuts a reply into its head, its rows and its tail. */
#include "ctl/client/stream.h"

#include "ctl/cli/text.h"
#include "ctl/client/connection.h"

#include <stdlib.h>
#include <string.h>

/* No string can hold this: its quotes would be escaped. */
#define ROWS "\"rows\":["

/* Takes the text up to the end of the line, or through ROWS if that comes first. */
static char *take_text(struct stream *stream, bool *ret_has_rows)
{
	const char *text, *end, *rows;
	size_t size = 0;

	do {
		stream->error = connection_peek(stream->connection, size + 1, &text, &size);
		if (stream->error)
			return NULL;
		end = memchr(text, '\n', size);
		rows = memmem(text, end ? (size_t)(end - text) : size, ROWS, strlen(ROWS));
	} while (!end && !rows);
	size = (size_t)((rows ? rows + strlen(ROWS) : end) - text);
	connection_skip(stream->connection, size + !rows);
	*ret_has_rows = rows != NULL;
	return must(strndup(text, size));
}

int stream_open(struct stream *stream, struct connection *connection, const json_t *request)
{
	bool has_rows = false;
	char *closed;

	*stream = (struct stream){ .connection = connection };
	stream->error = connection_send(connection, request);
	if (!stream->error)
		stream->error = connection_await(connection, request);
	if (!stream->error)
		stream->head = take_text(stream, &has_rows);
	if (stream->error)
		return stream->error;
	stream->tail = has_rows ? NULL : must(strdup(""));
	closed = text_format("%s%s", stream->head, has_rows ? "]}" : "");
	stream->error = connection_parse(connection, closed, strlen(closed), &stream->members);
	free(closed);
	return stream->error;
}

/* Finds where the row ends that starts at the connection's byte `start`. */
static int find_row(struct stream *stream, size_t start)
{
	bool quoted = false;
	const char *text = "";
	size_t size = 0;

	for (size_t at = start, depth = 0;; at++) {
		int r = at < size ? 0 : connection_peek(stream->connection, at + 1, &text, &size);

		if (r < 0)
			return r;
		if (text[at] == '\n' || (depth == 0 && text[at] != '{'))
			return connection_reject(stream->connection, "a row is no whole object");
		if (text[at] == '"') {
			quoted = !quoted;
		} else if (quoted) {
			at += text[at] == '\\';
		} else if (text[at] == '{') {
			depth++;
		} else if (text[at] == '}' && --depth == 0) {
			stream->text = text + start;
			stream->length = at + 1 - start;
			connection_skip(stream->connection, at + 1);
			return 0;
		}
	}
}

bool stream_next_text(struct stream *stream)
{
	const char *text;
	bool has_rows;
	size_t size;

	if (stream->error || stream->tail)
		return false;
	stream->error = connection_peek(stream->connection, 1, &text, &size);
	if (stream->error)
		return false;
	if (*text == ']') {
		stream->tail = take_text(stream, &has_rows);
		return false;
	}
	stream->error = find_row(stream, *text == ',');
	stream->n_rows++;
	return !stream->error;
}

json_t *stream_next(struct stream *stream)
{
	json_error_t error;

	json_decref(stream->row);
	stream->row = NULL;
	if (!stream_next_text(stream))
		return NULL;
	stream->row = json_loadb(stream->text, stream->length, 0, &error);
	if (!stream->row)
		stream->error = connection_reject(stream->connection, error.text);
	return stream->row;
}

void stream_copy(struct stream *stream, FILE *out)
{
	(void)fputs(stream->head, out);
	while (stream_next_text(stream)) {
		(void)fputs(stream->n_rows > 1 ? "," : "", out);
		(void)fwrite(stream->text, 1, stream->length, out);
	}
	(void)fputs(stream->tail ? stream->tail : "", out);
}

int stream_close(struct stream *stream)
{
	json_decref(stream->row);
	json_decref(stream->members);
	free(stream->head);
	free(stream->tail);
	return stream->error;
}
