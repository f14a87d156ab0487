/* base/text.h: turns a file's bytes into text, going by the byte-order mark alone. */
#pragma once

#include "base/buffer.h"

/* For a file that is read in pieces. All zero before the first. */
struct text_stream {
	bool has_begun;
	const char *encoding; /* NULL if the bytes need no converting. */
};

/*
 * Takes `bytes` and adds them to `text`, without the mark: UTF-16 as UTF-8, and anything else as it
 * is. `stream` is NULL if the bytes are the whole file; else half a character at their end stays in
 * `bytes` for the next call. Returns 0, -EILSEQ if they are not valid UTF-16, or -ENOMEM.
 */
int text_decode(struct buffer *bytes, struct buffer *text, struct text_stream *stream);
