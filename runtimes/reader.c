/* runtimes/reader.c: cuts bytes into lines, and offers each to the parsers. */
#include "base/memory.h"
#include "runtimes/parser.h"
#include "runtimes/scan.h"

#include <stdlib.h>

/* A longer line is read in pieces. */
#define LINE_SIZE_MAX ((size_t)256 * 1024)
/* So many NULs in a row stand where text was lost, as in a crash. */
#define LOST_NULS 8

struct log_reader *log_reader_new(struct log_reader_options options)
{
	struct log_reader *reader = must(calloc(1, sizeof(*reader)));

	reader->options = options;
	reader->java.zgc_used = reader->java.heap_id = -1;
	reader->java.collection.collection.id = LOG_NO_ID;
	return reader;
}

static void forget_file(struct log_reader *reader)
{
	csv_forget(reader);
	buffer_done(&reader->file.bytes);
	buffer_done(&reader->file.text);
	buffer_done(&reader->file.unwrapped);
	memset(&reader->file, 0, sizeof(reader->file));
}

void log_reader_free(struct log_reader *reader)
{
	forget_file(reader);
	for (size_t i = 0; i < BUFFER_COUNT(&reader->names, char *); i++)
		free(BUFFER_ITEMS(&reader->names, char *)[i]);
	buffer_done(&reader->names);
	buffer_done(&reader->warnings);
	free(reader);
}

void log_reader_begin(struct log_reader *reader, const char *name)
{
	char *copy = must(strdup(name));

	forget_file(reader);
	reader->place = (struct log_place){ (uint32_t)BUFFER_COUNT(&reader->names, char *), 1 };
	buffer_add(&reader->names, &copy, sizeof(copy));
}

/* gzip, xz, zstd and bzip2. */
static bool is_compressed(const void *bytes, size_t size)
{
	static const char *const marks[] = { "\x1f\x8b", "\3757zXZ", "\x28\xb5\x2f\xfd",
					     "BZh91AY" };

	for (size_t i = 0; i < sizeof(marks) / sizeof(*marks); i++)
		if (size >= strlen(marks[i]) && memcmp(bytes, marks[i], strlen(marks[i])) == 0)
			return true;
	return false;
}

static bool read_as_log(struct log_reader *reader, const struct log_line *line)
{
	static const struct {
		enum log_format format;
		bool (*read)(struct log_reader *reader, const struct log_line *line);
	} parsers[] = { { LOG_JAVA, java_read },
			{ LOG_GO, go_read },
			{ LOG_NODE, node_read },
			{ LOG_JAVA8, java8_read },
			{ LOG_JAVA, java_read_other } };

	for (size_t i = 0; i < sizeof(parsers) / sizeof(*parsers); i++)
		if (parsers[i].read(reader, line)) {
			reader->n_lines[parsers[i].format]++;
			return true;
		}
	return false;
}

/* As the JVM, the journal, rsyslog and Heroku say it. */
static bool tells_of_dropped_lines(const char *text)
{
	const char *messages = strstr(text, " messages ");

	return messages && messages > text && scan_is_digit(messages[-1]) &&
	       (strstr(messages, "dropped") || strstr(messages, "rate-limit") ||
		strstr(text, "Suppressed "));
}

/* A log may follow its program's own output, and that may look like a table for a while. */
static int read_line(struct log_reader *reader, struct log_line line)
{
	int r;

	while (line.length && strchr(" \t\r", line.text[line.length - 1]))
		line.text[--line.length] = '\0';
	r = reader->file.is_log ? 0 : csv_read(reader, &line);
	if (r != 0 || !line.length)
		return r < 0 ? r : 0;
	if (tells_of_dropped_lines(line.text))
		log_give_hole(reader, &reader->dropped, reader->place);
	/* Java 8 has many lines with no mark at all. */
	else if (!read_as_log(reader, &line) &&
		 (!reader->n_lines[LOG_JAVA8] || reader->file.is_cut))
		line_count_add(&reader->foreign, reader->place);
	return 0;
}

static int read_wrapped_line(struct log_reader *reader, char *text, size_t length)
{
	struct log_line line = { text, length };
	char *end;
	int r = 0;

	if (memchr(text, '\0', length) && reader->file.is_log)
		log_give_hole(reader, &reader->broken, reader->place);
	while ((end = memchr(text, '\0', length)))
		*end = ' ';
	text[length] = '\0';
	if (!log_unwrap(reader, &line))
		return 0;
	while (r == 0 && (end = memchr(line.text, '\n', line.length))) {
		*end = '\0';
		r = read_line(reader, (struct log_line){ line.text, (size_t)(end - line.text) });
		line.length -= (size_t)(end + 1 - line.text);
		line.text = end + 1;
	}
	return r < 0 ? r : read_line(reader, line);
}

/* From `first` on, leaves '\n' as the only line end, and one NUL for each long run of them. */
static void normalise(struct log_reader *reader, size_t first)
{
	struct buffer *text = &reader->file.text;
	char *out = text->data + first, *end = text->data + text->size;

	if (!reader->file.after_cr && !reader->file.nuls && out + strcspn(out, "\r") == end)
		return;
	for (const char *in = out; in < end; in++) {
		char c = *in;

		reader->file.nuls = c ? 0 : reader->file.nuls + (reader->file.nuls <= LOST_NULS);
		if (!c && reader->file.nuls != LOST_NULS)
			continue;
		if (c != '\n' || !reader->file.after_cr)
			*out++ = (char)(c == '\r' ? '\n' : c);
		reader->file.after_cr = c == '\r';
	}
	buffer_commit(text, out);
}

int log_reader_feed(struct log_reader *reader, const void *bytes, size_t size)
{
	struct buffer *text = &reader->file.text;
	size_t first = text->size, left;
	char *next, *end;
	int r = 0;

	if (reader->options.is_live && reader->place.line == 1 && !first &&
	    is_compressed(bytes, size))
		return log_fail(
			reader,
			"is compressed, so it cannot be followed; 'statctl mmu --file' reads it");
	buffer_add(&reader->file.bytes, bytes, size);
	if (text_decode(&reader->file.bytes, text, &reader->file.stream) < 0)
		return log_fail(reader, "starts as UTF-16, but is not");
	if (text->size == first)
		return 0;
	normalise(reader, first);
	for (next = text->data, left = text->size; r == 0 && (end = memchr(next, '\n', left));) {
		r = read_wrapped_line(reader, next, (size_t)(end - next));
		reader->place.line++;
		left -= (size_t)(end + 1 - next);
		next = end + 1;
	}
	if (r == 0 && left > LINE_SIZE_MAX) {
		r = read_wrapped_line(reader, next, left);
		left = 0;
	}
	buffer_commit(text, (char *)memmove(text->data, next, left) + left);
	return r;
}

void log_reader_flush(struct log_reader *reader)
{
	if (!reader->file.is_log)
		csv_flush(reader);
}

int log_reader_end(struct log_reader *reader)
{
	struct buffer *text = &reader->file.text;
	int r;

	reader->file.is_cut = true;
	r = text->size ? read_wrapped_line(reader, text->data, text->size) : 0;
	if (r == 0 && !reader->file.is_log)
		r = csv_end(reader);
	java8_end(reader);
	forget_file(reader);
	return r;
}

int log_reader_stop(struct log_reader *reader)
{
	buffer_truncate(&reader->file.text, 0);
	return log_reader_end(reader);
}
