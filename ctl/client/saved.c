/* ctl/client/saved.c: finds the runs in a saved file, and reads their rows. */
#include "ctl/client/saved.h"

#include "base/text.h"
#include "ctl/cli/command.h"
#include "ctl/client/row.h"
#include "proto/field.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define READ_SIZE ((size_t)256 * 1024)
#define LARGEST_FILE ((size_t)1 << 30)

static const char *const ops[] = { "get", "states", "mmu" };

#define OPS (sizeof(ops) / sizeof(*ops))

static int read_text(const char *path, struct buffer *text)
{
	FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	struct text_stream stream = { 0 };
	struct buffer bytes = { 0 };
	int r = in ? 0 : -errno;

	buffer_add_text(text, "");
	while (r == 0 && !feof(in)) {
		char *place = buffer_reserve(&bytes, READ_SIZE);

		buffer_commit(&bytes, place + fread(place, 1, READ_SIZE, in));
		r = ferror(in) ? -errno : text_decode(&bytes, text, &stream);
		if (text->size > LARGEST_FILE)
			r = -EFBIG;
	}
	if (in && in != stdin)
		(void)fclose(in);
	buffer_done(&bytes);
	if (r == -EILSEQ)
		return fail("%s starts as UTF-16, but is not", path);
	return r < 0 ? fail("cannot read %s: %s", path, strerror(-r)) : 0;
}

static size_t line_of(const struct saved *saved, const char *place)
{
	size_t line = 1;

	for (const char *at = saved->text.data; at < place; at++)
		line += *at == '\n';
	return line;
}

static int fail_json(const struct saved *saved, const char *place)
{
	size_t length = strcspn(place, "\r\n");

	if (!*place)
		return fail("%s:%zu: not valid JSON: it ends early", saved->path,
			    line_of(saved, place));
	return fail("%s:%zu: not valid JSON, at '%.*s'", saved->path, line_of(saved, place),
		    length < 20 ? (int)length : 20, place);
}

static bool is_reply(const json_t *value)
{
	return json_is_array(json_object_get(value, "rows")) ||
	       json_is_object(json_object_get(value, "error"));
}

static bool is_run(const json_t *value)
{
	for (size_t i = 0; i < OPS; i++)
		if (is_reply(json_object_get(value, ops[i])))
			return true;
	return false;
}

static bool is_ours(const json_t *value)
{
	return is_reply(value) || is_run(value) ||
	       is_run(json_array_get(json_object_get(value, "runs"), 0));
}

static int fail_not_found(const struct saved *saved)
{
	const struct buffer *text = &saved->text;

	if (strlen(text->data) < text->size)
		return fail("%s is not text; UTF-16 needs a byte-order mark", saved->path);
	return fail("%s %s\nsave a run with 'statctl run --json -o %s -- PROGRAM'", saved->path,
		    text->size ? "is not the JSON of statctl run, get, states or mmu" : "is empty",
		    saved->path);
}

/* Tries each '{' that is not inside an earlier try. Sets *ret even if it fails. */
static int find_json(const struct saved *saved, json_t **ret)
{
	const char *text = saved->text.data, *end = text + saved->text.size;
	const char *found_at = NULL, *fault = NULL;

	for (const char *at = text; (at = memchr(at, '{', (size_t)(end - at)));) {
		struct scanner scanner = { .text = text, .at = at };
		json_t *value = scanner_load(&scanner);
		bool ours = is_ours(value);

		if (ours && !found_at)
			*ret = value;
		else
			json_decref(value);
		if (ours && found_at)
			return fail("%s has one result on line %zu and another on line %zu: keep "
				    "one of them",
				    saved->path, line_of(saved, found_at), line_of(saved, at));
		/* The parts of a damaged result must not pass for the whole. */
		if (scanner.failed && memmem(at, (size_t)(scanner.at - at), "\"rows\"", 6))
			return fail_json(saved, scanner.at);
		found_at = ours ? at : found_at;
		fault = scanner.failed && *scanner.at ? scanner.at : fault;
		at = scanner.at;
	}
	if (found_at)
		return 0;
	return fault ? fail_json(saved, fault) : fail_not_found(saved);
}

/* Which op a reply on its own is of. */
static const char *op_of(const struct saved *saved, const json_t *reply)
{
	json_t *row = saved_first_row(saved, reply);
	const json_t *over = json_object_iter_value(json_object_iter(json_object_get(row, "over")));
	const char *op = json_object_get(over, "counters") ? "states"
			 : json_object_get(over, "mmu")	   ? "mmu"
							   : "get";

	json_decref(row);
	return op;
}

static int check_run(const struct saved *saved, const json_t *run, size_t number)
{
	if (!is_run(run))
		return fail("%s: run %zu has no figures", saved->path, number);
	for (size_t i = 0; i < OPS; i++) {
		const json_t *refusal = json_object_get(json_object_get(run, ops[i]), "error");

		if (refusal)
			return fail("%s holds an error, not figures: %s", saved->path,
				    row_text(refusal, "message"));
	}
	return 0;
}

int saved_open_text(const char *name, struct buffer text, struct saved *ret)
{
	json_t *found = NULL;
	int status;

	*ret = (struct saved){ .path = name, .text = text };
	status = find_json(ret, &found);
	if (is_reply(found))
		ret->runs = json_pack("[{s:O}]", op_of(ret, found), found);
	else if (is_run(found))
		ret->runs = json_pack("[O]", found);
	else
		ret->runs = json_incref(json_object_get(found, "runs"));
	for (size_t i = 0; status == 0 && i < json_array_size(ret->runs); i++)
		status = check_run(ret, json_array_get(ret->runs, i), i + 1);
	json_decref(found);
	return status;
}

int saved_open(const char *path, struct saved *ret)
{
	int status;

	*ret = (struct saved){ .path = path };
	status = read_text(path, &ret->text);
	return status ? status : saved_open_text(path, ret->text, ret);
}

void saved_close(struct saved *saved)
{
	json_decref(saved->runs);
	buffer_done(&saved->text);
}

struct saved_rows saved_rows(const struct saved *saved, const json_t *reply, const char *horizon)
{
	const json_t *offset = json_array_get(json_object_get(reply, "rows"), 0);
	const char *text = saved->text.data;

	return (struct saved_rows){
		.saved = saved,
		.scanner = { .text = text,
			     .at = offset ? text + json_integer_value(offset) : "[]",
			     .horizon = horizon },
	};
}

json_t *saved_first_row(const struct saved *saved, const json_t *reply)
{
	struct scanner scanner = saved_rows(saved, reply, NULL).scanner;

	return scanner_next_item(&scanner, true) ? scanner_load(&scanner) : NULL;
}

static bool has_figure_as_text(json_t *over)
{
	const char *key;
	json_t *value;
	struct field field;

	json_object_foreach(over, key, value)
		if (json_is_string(value) && field_parse(key, &field) == 0)
			return true;
	return false;
}

static const char *row_fault(const json_t *row, bool is_sample)
{
	json_t *horizons = json_object_get(row, "over"), *over;
	bool quoted = json_is_string(json_object_get(row, "value"));
	const char *horizon;

	if (!json_is_object(is_sample ? row : horizons))
		return "has no figures; save those of run, get, states or mmu";
	if (json_object_get(row, "kind") && !*row_text(row, "name"))
		return "has no name";
	json_object_foreach(horizons, horizon, over)
		quoted |= has_figure_as_text(over);
	return quoted ? "has a number in quotes" : NULL;
}

json_t *saved_next_row(struct saved_rows *rows)
{
	const char *fault;

	json_decref(rows->row);
	rows->row = NULL;
	if (!scanner_next_item(&rows->scanner, rows->n++ == 0))
		return NULL;
	rows->row = scanner_load(&rows->scanner);
	fault = row_fault(rows->row, rows->are_samples);
	if (!fault)
		return rows->row;
	rows->status = rows->row ? fail("%s: row %zu %s", rows->saved->path, rows->n, fault)
				 : fail_json(rows->saved, rows->scanner.at);
	json_decref(rows->row);
	return rows->row = NULL;
}

/* As the daemon has it: the middle of the rank's bucket, but the first and last rank exactly. */
static long double percentile_of(const json_t *over, uint32_t percentile)
{
	long double count = row_exact(json_object_get(over, "count")), seen = 0;
	long double min = row_exact(json_object_get(over, "min"));
	long double max = row_exact(json_object_get(over, "max"));
	long double rank = ceill(count * percentile / PERCENTILE_PARTS);
	json_t *bucket;
	size_t i;

	if (rank <= 1 || rank == count)
		return rank == count ? max : min;
	json_array_foreach(json_object_get(over, "buckets"), i, bucket) {
		long double low = row_exact(json_array_get(bucket, 0));
		long double high = row_exact(json_array_get(bucket, 1));

		seen += row_exact(json_array_get(bucket, 2));
		if (seen >= rank)
			return fminl(fmaxl(ceill((low + high) / 2), min), max);
	}
	return NAN;
}

void saved_add_percentile(json_t *row, const struct field *field)
{
	const char *horizon;
	json_t *over;

	if (!field->percentile)
		return;
	json_object_foreach(json_object_get(row, "over"), horizon, over)
		if (json_object_get(over, "count") && !json_object_get(over, field->name))
			(void)json_object_set_new(
				over, field->name,
				row_json_number(percentile_of(over, field->percentile)));
}
