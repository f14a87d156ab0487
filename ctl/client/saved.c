#include "ctl/client/saved.h"

#include "base/buffer.h"
#include "ctl/cli/command.h"
#include "ctl/client/row.h"
#include "proto/field.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define READ_SIZE ((size_t)64 * 1024)

/* jansson counts its position in an int. */
#define LARGEST_FILE ((size_t)INT_MAX / 2)

struct search {
	json_t *found;
	size_t found_line, second_line;
	json_error_t fault; /* Of the JSON that went furthest before it failed. */
	size_t fault_line;
	bool damaged; /* That JSON was ours. Its parts must not pass for the whole. */
};

static int read_file(const char *path, struct buffer *bytes)
{
	FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	char piece[READ_SIZE];
	int r = 0;

	if (!in)
		return -errno;
	while (r == 0 && !feof(in)) {
		buffer_add(bytes, piece, fread(piece, 1, sizeof(piece), in));
		r = ferror(in) ? -errno : bytes->size > LARGEST_FILE ? -EFBIG : 0;
	}
	if (in != stdin)
		(void)fclose(in);
	return r;
}

/* PowerShell's ">" writes UTF-16. Text that does not convert is left to fail as JSON. */
static void convert_utf16(struct buffer *bytes)
{
	size_t in_left = bytes->size, room = 2 * bytes->size + 1, out_left = room;
	char *in = bytes->data, *converted, *out;
	const char *encoding = NULL;
	iconv_t converter;

	if (bytes->size < 2)
		return;
	if (memcmp(in, "\xff\xfe", 2) == 0 || (in[0] && !in[1]))
		encoding = "UTF-16LE";
	else if (memcmp(in, "\xfe\xff", 2) == 0 || (!in[0] && in[1]))
		encoding = "UTF-16BE";
	converter = encoding ? iconv_open("UTF-8", encoding) : (iconv_t)-1;
	if (converter == (iconv_t)-1)
		return;
	out = converted = must(malloc(room));
	(void)iconv(converter, &in, &in_left, &out, &out_left);
	(void)iconv_close(converter);
	*out = '\0';
	free(bytes->data);
	*bytes = (struct buffer){ .data = converted, .size = room - out_left, .capacity = room };
}

static bool is_reply(const json_t *value)
{
	return json_is_array(json_object_get(value, "rows")) ||
	       json_is_object(json_object_get(value, "error"));
}

static bool is_ours(const json_t *value)
{
	return is_reply(value) || is_reply(json_object_get(value, "get")) ||
	       is_reply(json_object_get(value, "states")) ||
	       is_reply(json_object_get(value, "mmu"));
}

/* Tries the JSON that starts here, and returns how many bytes need no further look. */
static size_t try_json(struct search *search, const char *text, size_t size, size_t line)
{
	json_error_t error;
	json_t *value = json_loadb(text, size, JSON_DISABLE_EOF_CHECK, &error);

	search->damaged = !value && memmem(text, (size_t)error.position, "\"rows\"", 6);
	if (search->damaged || (!value && error.position > search->fault.position)) {
		search->fault = error;
		search->fault_line = line + (size_t)error.line - 1;
	}
	if (is_ours(value) && !search->found) {
		search->found = json_incref(value);
		search->found_line = line;
	} else if (is_ours(value)) {
		search->second_line = line;
	}
	json_decref(value);
	if (value)
		return (size_t)error.position;
	/* The token that was in the way may be the start of our JSON. */
	return error.position > 2 ? (size_t)error.position - 1 : 1;
}

static void search_text(struct search *search, const char *text, size_t size)
{
	size_t line = 1, tried = 0;

	for (size_t at = 0; at < size && !search->second_line && !search->damaged; at++) {
		if (text[at] == '{' && at >= tried)
			tried = at + try_json(search, text + at, size - at, line);
		line += text[at] == '\n';
	}
}

static bool has_figure_as_text(const json_t *object)
{
	for (const struct field *field = field_table; field < field_table + FIELDS; field++)
		if (json_is_string(json_object_get(object, field->name)))
			return true;
	return false;
}

static const char *row_fault(const json_t *row)
{
	json_t *horizons = json_object_get(row, "over"), *over;
	bool quoted = has_figure_as_text(row);
	const char *horizon;

	if (!json_is_object(horizons))
		return "has no figures; save those of run, get, states or mmu";
	if (json_object_get(row, "kind") && !*row_text(row, "name"))
		return "has no name";
	json_object_foreach(horizons, horizon, over)
		quoted |= has_figure_as_text(over);
	return quoted ? "has a number in quotes" : NULL;
}

static int take_rows(const char *path, const json_t *reply, json_t *rows)
{
	const json_t *refusal = json_object_get(reply, "error");
	json_t *row;
	size_t i;

	if (refusal)
		return fail("%s holds an error, not figures: %s", path,
			    row_text(refusal, "message"));
	json_array_foreach(json_object_get(reply, "rows"), i, row) {
		const char *fault = row_fault(row);

		if (fault)
			return fail("%s: row %zu %s", path, i + 1, fault);
		(void)json_array_append(rows, row);
	}
	return 0;
}

static int explain_search(const char *path, const struct search *search, size_t size)
{
	if (search->second_line)
		return fail(
			"%s has one result on line %zu and another on line %zu: keep one of them",
			path, search->found_line, search->second_line);
	if (search->damaged || (search->fault_line && !search->found))
		return fail("%s:%zu: not valid JSON: %s", path, search->fault_line,
			    search->fault.text);
	if (!search->found)
		return fail("%s %s\nsave a run with 'statctl run --json -o %s -- PROGRAM'", path,
			    size ? "is not the JSON of statctl run, get, states or mmu"
				 : "is empty",
			    path);
	return 0;
}

int saved_read(const char *path, json_t **ret_rows)
{
	static const char *const parts[] = { "get", "states", "mmu" };
	struct search search = { 0 };
	struct buffer bytes = { 0 };
	json_t *rows = json_array();
	int r = read_file(path, &bytes), status;

	if (r < 0) {
		status = fail("cannot read %s: %s", path, strerror(-r));
	} else {
		convert_utf16(&bytes);
		search_text(&search, bytes.data, bytes.size);
		status = explain_search(path, &search, bytes.size);
	}
	if (status == 0)
		status = take_rows(path, search.found, rows);
	for (size_t i = 0; status == 0 && i < sizeof(parts) / sizeof(*parts); i++)
		status = take_rows(path, json_object_get(search.found, parts[i]), rows);
	if (status == 0)
		*ret_rows = json_incref(rows);
	json_decref(rows);
	json_decref(search.found);
	free(bytes.data);
	return status;
}
