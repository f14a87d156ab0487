/* base/text.c: turns a file's bytes into text, going by the byte-order mark alone. */
#include "base/text.h"

#include <errno.h>
#include <iconv.h>

static const struct {
	const char *mark, *encoding;
} marks[] = { { "\xef\xbb\xbf", NULL }, { "\xff\xfe", "UTF-16LE" }, { "\xfe\xff", "UTF-16BE" } };

static void remove_first(struct buffer *bytes, size_t size)
{
	if (size)
		buffer_commit(bytes,
			      (char *)memmove(bytes->data, bytes->data + size, bytes->size - size) +
				      bytes->size - size);
}

/* Returns false if the bytes so far are only the start of a mark. */
static bool take_mark(struct buffer *bytes, struct text_stream *stream)
{
	for (size_t i = 0; i < sizeof(marks) / sizeof(*marks); i++) {
		size_t size = strlen(marks[i].mark);

		if (memcmp(bytes->data, marks[i].mark, size < bytes->size ? size : bytes->size) !=
		    0)
			continue;
		if (bytes->size < size)
			return false;
		remove_first(bytes, size);
		stream->encoding = marks[i].encoding;
		break;
	}
	return stream->has_begun = true;
}

static int convert(struct buffer *bytes, struct buffer *text, const char *encoding)
{
	size_t in_left = bytes->size, out_left = 2 * in_left;
	char *in = bytes->data, *out = buffer_reserve(text, out_left);
	iconv_t converter = out ? iconv_open("UTF-8", encoding) : (iconv_t)-1;
	int r = 0;

	if (converter == (iconv_t)-1)
		return -ENOMEM;
	if (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1 && errno != EINVAL)
		r = -EILSEQ;
	(void)iconv_close(converter);
	buffer_commit(text, out);
	remove_first(bytes, bytes->size - in_left);
	return r;
}

int text_decode(struct buffer *bytes, struct buffer *text, struct text_stream *stream)
{
	struct text_stream whole = { 0 }, *state = stream ? stream : &whole;
	int r;

	if (!state->has_begun && bytes->size && !take_mark(bytes, state) && stream)
		return 0;
	if (state->encoding) {
		r = convert(bytes, text, state->encoding);
		return r == 0 && !stream && bytes->size ? -EILSEQ : r;
	}
	buffer_add(text, bytes->size ? bytes->data : "", bytes->size);
	remove_first(bytes, bytes->size);
	return text->failed ? -ENOMEM : 0;
}
