#include "runtimes/lines.h"

#include "ctl/cli/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BOM "\xef\xbb\xbf"

enum encoding {
	ENCODING_UTF8,
	ENCODING_UTF16_LE,
	ENCODING_UTF16_BE
};

struct lines {
	FILE *in; /* NULL once it has ended. */
	int error;
	bool after_cr;
	enum encoding encoding;
	const char *compression;
	uint64_t number;
	size_t next, end;
	char buffer[LINES_BUFFER + 1];
};

static const struct {
	const char *magic;
	const char *tool;
} compressions[] = {
	{ "\x1f\x8b", "zcat" }, { "\xfd\x37zXZ", "xzcat" },   { "\x28\xb5\x2f\xfd", "zstdcat" },
	{ "BZh91AY", "bzcat" }, { "PK\x03\x04", "unzip -p" },
};

static size_t read_bytes(struct lines *lines, void *out, size_t size)
{
	size_t n = fread(out, 1, size, lines->in);

	if (n < size) {
		lines->error = !ferror(lines->in) ? 0 : errno ? -errno : -EIO;
		lines->in = NULL;
	}
	return n;
}

/* Each half of a surrogate pair is encoded by itself: only a phase's name could have one. */
static void put_utf16(struct lines *lines, const unsigned char pair[2])
{
	bool is_little = lines->encoding == ENCODING_UTF16_LE;
	unsigned c = (unsigned)pair[is_little] << 8 | pair[!is_little];
	char *out = lines->buffer;

	if (c >= 0x800) {
		out[lines->end++] = (char)(0xe0 | c >> 12);
		out[lines->end++] = (char)(0x80 | (c >> 6 & 0x3f));
	} else if (c >= 0x80) {
		out[lines->end++] = (char)(0xc0 | c >> 6);
	}
	out[lines->end++] = (char)(c < 0x80 ? c : 0x80 | (c & 0x3f));
}

static void read_more(struct lines *lines)
{
	unsigned char pair[2];

	if (lines->in && lines->encoding == ENCODING_UTF8)
		lines->end +=
			read_bytes(lines, lines->buffer + lines->end, LINES_BUFFER - lines->end);
	while (lines->in && lines->encoding != ENCODING_UTF8 && lines->end + 3 <= LINES_BUFFER &&
	       read_bytes(lines, pair, 2) == 2)
		put_utf16(lines, pair);
}

/* Leaves '\n' as the only line end, and no NUL, in what was read from `first` on. */
static void tidy(struct lines *lines, size_t first)
{
	char *text = lines->buffer;
	size_t size = lines->end - first, out = first;

	if (!lines->after_cr && !memchr(text + first, '\r', size) && !memchr(text + first, 0, size))
		return;
	for (size_t i = first; i < lines->end; i++) {
		char c = text[i];

		if (c != '\n' || !lines->after_cr)
			text[out++] = (char)(c == '\r' ? '\n' : c ? c : ' ');
		lines->after_cr = c == '\r';
	}
	lines->end = out;
}

static void find_encoding(struct lines *lines)
{
	const unsigned char *first = (const unsigned char *)lines->buffer;
	unsigned char pair[2];

	lines->end = read_bytes(lines, lines->buffer, 2);
	if (lines->end < 2)
		return;
	if ((first[0] == 0xff && first[1] == 0xfe) || (first[0] && !first[1]))
		lines->encoding = ENCODING_UTF16_LE;
	else if (first[0] == 0xfe && first[1] == 0xff)
		lines->encoding = ENCODING_UTF16_BE;
	else
		return;
	memcpy(pair, first, 2);
	lines->end = 0;
	put_utf16(lines, pair);
}

struct lines *lines_new(FILE *in)
{
	struct lines *lines = must(calloc(1, sizeof(*lines)));

	lines->in = in;
	find_encoding(lines);
	read_more(lines);
	for (size_t i = 0; i < sizeof(compressions) / sizeof(compressions[0]); i++)
		if (memcmp(lines->buffer, compressions[i].magic, strlen(compressions[i].magic)) ==
		    0)
			lines->compression = compressions[i].tool;
	tidy(lines, 0);
	return lines;
}

void lines_free(struct lines *lines)
{
	free(lines);
}

struct lines *lines_head(const struct lines *lines)
{
	struct lines *head = must(malloc(sizeof(*head)));

	*head = *lines;
	while (head->in && head->end && head->buffer[head->end - 1] != '\n')
		head->end--;
	head->in = NULL;
	return head;
}

const char *lines_compression(const struct lines *lines)
{
	return lines->compression;
}

static char *find_line_end(struct lines *lines)
{
	char *found = memchr(lines->buffer + lines->next, '\n', lines->end - lines->next);
	size_t left = lines->end - lines->next;

	if (found || !lines->in)
		return found;
	memmove(lines->buffer, lines->buffer + lines->next, left);
	lines->next = 0;
	lines->end = left;
	read_more(lines);
	tidy(lines, left);
	return memchr(lines->buffer + left, '\n', lines->end - left);
}

int lines_next(struct lines *lines, struct line *ret)
{
	char *end = find_line_end(lines), *text = lines->buffer + lines->next;

	if (!end && (lines->error || lines->next == lines->end))
		return lines->error;
	ret->is_cut = !end && !lines->in;
	ret->number = lines->number + 1;
	lines->number += end != NULL;
	lines->next = end ? (size_t)(end + 1 - lines->buffer) : lines->end;
	if (!end)
		end = lines->buffer + lines->end;
	*end = '\0';
	/* On any line, since files get joined. */
	if (*text == BOM[0] && strncmp(text, BOM, strlen(BOM)) == 0)
		text += strlen(BOM);
	ret->text = text;
	ret->length = (size_t)(end - text);
	return 1;
}
