/* daemon/core/config_file.c: reads statd.conf, however it was saved. */
#include <config.h>

#include "daemon/core/config.h"

#include "base/text.h"
#include "base/utf8.h"
#include "daemon/core/log.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#define FILE_SIZE_MAX ((size_t)1 << 20)
#define LINE_SIZE_MAX 16384
#define FAULTS_SHOWN 20

struct config_reader {
	struct config *config;
	const char *path;
	char *rest; /* Of the text. */
	int line;
	bool is_pending; /* inih has been given a line that should come back as a key. */
	int n_faults;
};

static void fault(struct config_reader *reader, const char *why)
{
	if (++reader->n_faults <= FAULTS_SHOWN)
		log_line(LOG_LEVEL_ERROR, "%s:%d: %s", reader->path, reader->line, why);
}

/* A comment starts a line or follows a blank, outside quotes. */
static void cut_comment(char *line)
{
	bool in_quotes = false;

	for (char *c = line; *c; c++) {
		if (in_quotes && *c == '\\' && c[1]) {
			c++;
		} else if (*c == '"') {
			in_quotes = !in_quotes;
		} else if (!in_quotes && strchr("#;", *c) && (c == line || strchr(" \t", c[-1]))) {
			*c = '\0';
			break;
		}
	}
}

/* Cuts off a line, which may end in LF, CRLF or CR. inih would take an indented one as more of the
 * value before it, so the indent goes too. */
static char *next_line(struct config_reader *reader)
{
	char *line = reader->rest + strspn(reader->rest, " \t");
	char *end = line + strcspn(line, "\r\n");

	reader->rest = end + (*end != '\0') + (strncmp(end, "\r\n", 2) == 0);
	*end = '\0';
	reader->line++;
	cut_comment(line);
	return line;
}

/* inih tells only of its first syntax error, and only at the end, so they are noticed here. */
static char *give_line(char *out, int size, void *context)
{
	struct config_reader *reader = context;
	const char *line, *bracket;
	char why[64];

	if (reader->is_pending)
		fault(reader, "expected \"key = value\" or \"[section]\"; start a comment with #");
	reader->is_pending = false;
	if (*reader->rest == '\0')
		return NULL;
	line = next_line(reader);
	bracket = strchr(line, ']');
	if (strlen(line) >= (size_t)size) {
		(void)snprintf(why, sizeof(why), "longer than %d bytes; repeat the key", size - 1);
		fault(reader, why);
		line = "";
	}
	if (*line == '[')
		reader->is_pending = !bracket || bracket[1 + strspn(bracket + 1, " \t")] != '\0';
	else
		reader->is_pending = *line != '\0';
	return memcpy(out, line, strlen(line) + 1);
}

static int take_key(void *context, const char *section, const char *key, const char *value)
{
	struct config_reader *reader = context;
	char why[CONFIG_WHY_SIZE];
	int r = config_set(reader->config, section, key, value, why);

	reader->is_pending = false;
	if (r < 0)
		fault(reader, why);
	if (r > 0)
		config_warn_useless(reader->config,
				    "%s:%d: %s is set again, so its earlier value has no effect",
				    reader->path, reader->line, key);
	return 1;
}

static int read_text(const char *path, struct buffer *text)
{
	FILE *file = fopen(path, "re");
	struct buffer bytes = { 0 };
	int r = -ENOMEM;

	if (!file)
		return -errno;
	if (buffer_reserve(&bytes, FILE_SIZE_MAX)) {
		buffer_commit(&bytes, bytes.data + fread(bytes.data, 1, FILE_SIZE_MAX, file));
		r = ferror(file)		  ? -errno
		    : bytes.size == FILE_SIZE_MAX ? -EFBIG
						  : text_decode(&bytes, text, NULL);
	}
	(void)fclose(file);
	buffer_done(&bytes);
	return r;
}

/* Text pasted from a web page has them. In a file that is not UTF-8, one is a single byte. */
static void blank_no_break_spaces(char *text, size_t size)
{
	const char *space = utf8_valid(text, size) ? "\xc2\xa0" : "\xa0";

	while ((text = strstr(text, space)))
		memset(text, ' ', strlen(space));
}

static int parse(struct config *config, const char *path, char *text, size_t size)
{
	struct config_reader reader = { .config = config, .path = path, .rest = text };

	if (strlen(text) != size)
		return log_error(-EINVAL, "%s: holds NUL bytes; save it as UTF-8 text", path);
	blank_no_break_spaces(text, size);
#if HAVE_DECL_INI_MAX_LINE
	ini_max_line = LINE_SIZE_MAX;
	ini_allow_inline_comments = false;
#endif
	if (ini_parse_stream(give_line, &reader, take_key, &reader) != 0 && reader.n_faults == 0)
		fault(&reader, "cannot be parsed");
	if (reader.n_faults > FAULTS_SHOWN)
		return log_error(-EINVAL, "%s: and %d more faults", path,
				 reader.n_faults - FAULTS_SHOWN);
	return reader.n_faults > 0 ? -EINVAL : 0;
}

int config_read(struct config *config, const char *path)
{
	struct buffer text = { 0 };
	int r = read_text(path, &text);

	if (r < 0)
		r = log_error(r, "cannot read %s: %s", path,
			      r == -EFBIG    ? "it is 1 MiB or more"
			      : r == -EILSEQ ? "it is not valid UTF-16"
					     : strerror(-r));
	else if (text.size > 0)
		r = parse(config, path, text.data, text.size);
	buffer_done(&text);
	return r;
}
