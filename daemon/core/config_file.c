#include <config.h>

#include "daemon/core/config.h"

#include "daemon/core/log.h"
#include "proto/name.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILE_SIZE_MAX ((size_t)1 << 20)
#define LINE_SIZE_MAX 16384
#define FAULTS_SHOWN 20

struct reading {
	struct config *config;
	const char *path;
	char *rest; /* Of the text. */
	int line;
	bool is_pending; /* inih has been given a line that should come back as a key. */
	int n_faults;
};

static void fault(struct reading *reading, const char *why)
{
	if (++reading->n_faults <= FAULTS_SHOWN)
		log_line(LOG_LEVEL_ERROR, "%s:%d: %s", reading->path, reading->line, why);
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
static char *next_line(struct reading *reading)
{
	char *line = reading->rest + strspn(reading->rest, " \t");
	char *end = line + strcspn(line, "\r\n");

	reading->rest = end + (*end != '\0') + (strncmp(end, "\r\n", 2) == 0);
	*end = '\0';
	reading->line++;
	cut_comment(line);
	return line;
}

/* inih tells only of its first syntax error, and only at the end, so they are noticed here. */
static char *give_line(char *out, int size, void *context)
{
	struct reading *reading = context;
	const char *line, *bracket;
	char why[64];

	if (reading->is_pending)
		fault(reading, "expected \"key = value\" or \"[section]\"; start a comment with #");
	reading->is_pending = false;
	if (*reading->rest == '\0')
		return NULL;
	line = next_line(reading);
	bracket = strchr(line, ']');
	if (strlen(line) >= (size_t)size) {
		(void)snprintf(why, sizeof(why), "longer than %d bytes; repeat the key", size - 1);
		fault(reading, why);
		line = "";
	}
	if (*line == '[')
		reading->is_pending = !bracket || bracket[1 + strspn(bracket + 1, " \t")] != '\0';
	else
		reading->is_pending = *line != '\0';
	return memcpy(out, line, strlen(line) + 1);
}

static int take_key(void *context, const char *section, const char *key, const char *value)
{
	struct reading *reading = context;
	char why[CONFIG_WHY_SIZE];

	reading->is_pending = false;
	if (config_set(reading->config, section, key, value, why) < 0)
		fault(reading, why);
	return 1;
}

/* Reads up to FILE_SIZE_MAX bytes. */
static int read_file(const char *path, char *text, size_t *ret_size)
{
	FILE *file = fopen(path, "re");
	int r;

	if (!file)
		return -errno;
	*ret_size = fread(text, 1, FILE_SIZE_MAX, file);
	r = ferror(file) ? -errno : *ret_size == FILE_SIZE_MAX ? -EFBIG : 0;
	(void)fclose(file);
	return r;
}

/* As Windows editors save "Unicode". Text that is not valid is left as it is. */
static void convert_utf16(char *text, size_t *size)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t in_left = *size, out_left = FILE_SIZE_MAX;
	char *converted = malloc(out_left), *in = text, *out = converted;

	if (converter != (iconv_t)-1 && converted &&
	    iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1) {
		*size = (size_t)(out - converted);
		memcpy(text, converted, *size);
	}
	if (converter != (iconv_t)-1)
		(void)iconv_close(converter);
	free(converted);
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
	struct reading reading = { .config = config, .path = path, .rest = text };

	if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
		convert_utf16(text, &size);
	text[size] = '\0';
	if (strlen(text) != size)
		return log_error(-EINVAL, "%s: holds NUL bytes; save it as UTF-8 text", path);
	if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
		reading.rest += 3;
	blank_no_break_spaces(text, size);
#if HAVE_DECL_INI_MAX_LINE
	ini_max_line = LINE_SIZE_MAX;
	ini_allow_inline_comments = false;
#endif
	if (ini_parse_stream(give_line, &reading, take_key, &reading) != 0 && reading.n_faults == 0)
		fault(&reading, "cannot be parsed");
	if (reading.n_faults > FAULTS_SHOWN)
		return log_error(-EINVAL, "%s: and %d more faults", path,
				 reading.n_faults - FAULTS_SHOWN);
	return reading.n_faults > 0 ? -EINVAL : 0;
}

int config_read(struct config *config, const char *path)
{
	char *text = calloc(1, FILE_SIZE_MAX + 1);
	size_t size = 0;
	int r = text ? read_file(path, text, &size) : -ENOMEM;

	if (r < 0)
		r = log_error(r, "cannot read %s: %s", path,
			      r == -EFBIG ? "it is 1 MiB or more" : strerror(-r));
	else
		r = parse(config, path, text, size);
	free(text);
	return r;
}
