#include "ctl/row.h"

#include "ctl/command.h"
#include "ctl/text.h"
#include "shm/pattern.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_COLUMNS 64

/* The fields that say whose a row is, in the order of their columns. */
static const struct owner_field {
	const char *key;
	const char *heading;
	unsigned flags;
	bool if_varied; /* A table has it only if the rows of one app differ in it. */
} owner_fields[] = {
	{ "app", "APP", GRID_LEFT, false },
	{ "user", "USER", GRID_LEFT, true },
	{ "systemd_unit", "SERVICE", GRID_LEFT, true },
	{ "pid", "PID", GRID_RIGHT, false },
	{ "tid", "TID", GRID_RIGHT, false },
	{ "thread", "THREAD", GRID_LEFT, false },
	{ "type", "TYPE", GRID_LEFT, false },
	{ "id", "ID", GRID_RIGHT, false },
	{ "group", "GROUP", GRID_LEFT, false },
	{ "alive", "", GRID_LEFT, false },
};

/* Those that tell one owner from another, in the order in which they sort. */
static const char *const identity_keys[] = { "app",  "user",  "systemd_unit", "pid",
					     "type", "group", "id",	      "tid" };

#define IDENTITY_KEYS (sizeof(identity_keys) / sizeof(*identity_keys))
#define OWNER_FIELDS (sizeof(owner_fields) / sizeof(*owner_fields))

const char *row_text(const json_t *row, const char *key)
{
	const char *text = json_string_value(json_object_get(row, key));

	return text ? text : "";
}

double row_number(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

bool row_is_disabled(const json_t *row)
{
	return json_is_false(json_object_get(row, "enabled"));
}

long double row_exact(const json_t *value)
{
	if (json_is_integer(value))
		return (long double)json_integer_value(value);
	return json_is_real(value) ? json_real_value(value) : NAN;
}

json_t *row_json_number(long double value)
{
	if (!isfinite((double)value))
		return json_null();
	if (value == floorl(value) && value >= -0x1p63L && value < 0x1p63L)
		return json_integer((json_int_t)value);
	return json_real((double)value);
}

json_t *row_json_text(const char *text)
{
	size_t length = strlen(text), size = 4 * length + 1;
	char *valid = must(malloc(size));
	json_t *string = json_stringn(valid, shm_utf8_escape(valid, size, text, length));

	free(valid);
	return string;
}

json_t *row_over(const json_t *row, const char *horizon)
{
	return json_object_get(json_object_get(row, "over"), horizon);
}

static void print_quoted(FILE *out, const char *text)
{
	(void)putc('"', out);
	for (; text && *text; text++) {
		if (strchr("\"\\\n", *text))
			(void)putc('\\', out);
		(void)putc(*text == '\n' ? 'n' : *text, out);
	}
	(void)putc('"', out);
}

static char *name_with_labels(const char *name, const json_t *labels)
{
	const char *key;
	char *text, separator = '{';
	json_t *value;
	size_t size;
	FILE *out;

	if (json_object_size(labels) == 0)
		return must(strdup(name));
	out = must(open_memstream(&text, &size));
	(void)fputs(name, out);
	json_object_foreach((json_t *)labels, key, value) {
		(void)fprintf(out, "%c%s=", separator, key);
		print_quoted(out, json_string_value(value));
		separator = ',';
	}
	(void)putc('}', out);
	return must(fclose(out) == 0 ? text : NULL);
}

char *row_labels(const json_t *row)
{
	return name_with_labels("", json_object_get(row, "labels"));
}

char *row_series(const json_t *row)
{
	return name_with_labels(row_text(row, "name"), json_object_get(row, "labels"));
}

bool row_matches(const json_t *row, char *const *patterns, size_t n_patterns)
{
	json_t *object = json_object_get(row, "labels"), *value;
	struct shm_label *labels = must(calloc(json_object_size(object) + 1, sizeof(*labels)));
	bool matches = n_patterns == 0;
	size_t n_labels = 0;
	const char *key;

	json_object_foreach(object, key, value)
		labels[n_labels++] = (struct shm_label){ key, row_text(object, key) };
	for (size_t i = 0; i < n_patterns && !matches; i++)
		matches = pattern_match(patterns[i], row_text(row, "name"), labels, n_labels);
	free(labels);
	return matches;
}

char *row_owner(const json_t *row)
{
	const json_t *pid = json_object_get(row, "pid"), *tid = json_object_get(row, "tid");
	char *text = text_format("%s", row_text(row, "app"));

	if (json_is_integer(pid))
		text_append(&text, " pid %" JSON_INTEGER_FORMAT, json_integer_value(pid));
	if (json_is_integer(tid))
		text_append(&text, " tid %" JSON_INTEGER_FORMAT, json_integer_value(tid));
	if (*row_text(row, "thread"))
		text_append(&text, " (%s)", row_text(row, "thread"));
	if (!tid && *row_text(row, "type"))
		text_append(&text, " type %s", row_text(row, "type"));
	if (!tid && *row_text(row, "group"))
		text_append(&text, " group %s", row_text(row, "group"));
	return text;
}

/* Null and absent come last. */
static int compare_values(const json_t *a, const json_t *b)
{
	bool has_a = a && !json_is_null(a), has_b = b && !json_is_null(b);

	if (!has_a || !has_b)
		return has_b - has_a;
	if (json_is_string(a) && json_is_string(b))
		return strcmp(json_string_value(a), json_string_value(b));
	return (json_number_value(a) > json_number_value(b)) -
	       (json_number_value(a) < json_number_value(b));
}

int row_compare_owners(const json_t *a, const json_t *b)
{
	int order = 0;

	for (size_t i = 0; order == 0 && i < IDENTITY_KEYS; i++)
		order = compare_values(json_object_get(a, identity_keys[i]),
				       json_object_get(b, identity_keys[i]));
	return order;
}

struct sorting {
	int (*compare)(const json_t *a, const json_t *b, const void *context);
	const void *context;
};

struct sorted {
	json_t *row;
	size_t position;
};

static int compare_sorted(const void *first, const void *second, void *context)
{
	const struct sorted *a = first, *b = second;
	const struct sorting *sorting = context;
	int order = sorting->compare(a->row, b->row, sorting->context);

	return order ? order : (a->position > b->position) - (a->position < b->position);
}

void rows_sort(json_t *rows, int (*compare)(const json_t *a, const json_t *b, const void *context),
	       const void *context)
{
	size_t n = json_array_size(rows);
	struct sorted *items = must(calloc(n + 1, sizeof(*items)));
	struct sorting sorting = { compare, context };

	for (size_t i = 0; i < n; i++)
		items[i] = (struct sorted){ json_incref(json_array_get(rows, i)), i };
	qsort_r(items, n, sizeof(*items), compare_sorted, &sorting);
	for (size_t i = 0; i < n; i++)
		(void)json_array_set_new(rows, i, items[i].row);
	free(items);
}

static int by_owner(const json_t *a, const json_t *b, const void *unused)
{
	(void)unused;
	return row_compare_owners(a, b);
}

void rows_sort_by_owner(json_t *rows)
{
	rows_sort(rows, by_owner, NULL);
}

char *row_key(const json_t *row, const char *name, const json_t *labels)
{
	json_t *parts = json_pack("[sO?]", name, json_object_size(labels) ? labels : NULL);
	char *key;

	for (size_t i = 0; i < IDENTITY_KEYS; i++) {
		json_t *value = json_object_get(row, identity_keys[i]);

		(void)json_array_append(parts, value ? value : json_null());
	}
	key = must(json_dumps(parts, JSON_COMPACT | JSON_SORT_KEYS));
	json_decref(parts);
	return key;
}

static bool varies_in_an_app(const json_t *rows, const char *key)
{
	json_t *firsts = json_object();
	bool varies = false;

	for (size_t i = 0; i < json_array_size(rows) && !varies; i++) {
		json_t *row = json_array_get(rows, i),
		       *first = json_object_get(firsts, row_text(row, "app"));

		if (first)
			varies = strcmp(row_text(row, key), row_text(first, key)) != 0;
		else
			(void)json_object_set(firsts, row_text(row, "app"), row);
	}
	json_decref(firsts);
	return varies;
}

/* CSV has each field that the rows have, and a table only those that tell the reader something. */
static bool needs_column(const json_t *rows, const struct owner_field *field, bool csv)
{
	const json_t *row;
	size_t i;

	if (csv && (strcmp(field->key, "app") == 0 || strcmp(field->key, "user") == 0))
		return true;
	if (!csv && field->if_varied)
		return varies_in_an_app(rows, field->key);
	json_array_foreach(rows, i, row) {
		const json_t *value = json_object_get(row, field->key);

		if (value && (csv || (!json_is_null(value) && !json_is_true(value))))
			return true;
	}
	return false;
}

unsigned row_owner_columns(struct grid *grid, const json_t *rows)
{
	bool csv = grid_style(grid) == GRID_CSV;
	unsigned columns = 0;

	for (unsigned i = 0; i < OWNER_FIELDS; i++) {
		const struct owner_field *field = &owner_fields[i];

		if (!needs_column(rows, field, csv))
			continue;
		grid_column(grid, csv ? field->key : field->heading, field->flags | GRID_DITTO);
		columns |= 1u << i;
	}
	return columns;
}

void row_owner_cells(struct grid *grid, unsigned columns, const json_t *row)
{
	for (unsigned i = 0; i < OWNER_FIELDS; i++) {
		const json_t *value = json_object_get(row, owner_fields[i].key);

		if (!(columns & 1u << i))
			continue;
		if (json_is_boolean(value) && grid_style(grid) == GRID_ALIGNED)
			grid_text(grid, json_is_true(value) ? NULL : "ended");
		else
			grid_json(grid, FIGURE_ID, value, NULL);
	}
}

unsigned row_series_columns(struct grid *grid, const json_t *rows)
{
	unsigned columns = row_owner_columns(grid, rows);

	if (grid_style(grid) == GRID_CSV) {
		grid_column(grid, "name", 0);
		grid_column(grid, "labels", 0);
		grid_column(grid, "kind", 0);
		grid_column(grid, "unit", 0);
	} else {
		grid_column(grid, "NAME", GRID_LEFT);
		grid_column(grid, "KIND", GRID_OPTIONAL);
	}
	return columns;
}

void row_series_cells(struct grid *grid, unsigned columns, const json_t *row)
{
	const json_t *labels = json_object_get(row, "labels");
	char *text;

	row_owner_cells(grid, columns, row);
	if (grid_style(grid) == GRID_CSV) {
		text = json_object_size(labels) ? json_dumps(labels, JSON_COMPACT) : NULL;
		grid_text(grid, row_text(row, "name"));
		grid_text(grid, text);
		grid_text(grid, row_text(row, "kind"));
		grid_text(grid, row_text(row, "unit"));
	} else {
		text = row_series(row);
		grid_text(grid, text);
		grid_text(grid, row_text(row, "kind"));
	}
	free(text);
}

json_t *row_label_columns(struct grid *grid, const json_t *rows)
{
	json_t *keys = json_object(), *row, *value;
	const char *key;
	size_t i;

	json_array_foreach(rows, i, row)
		json_object_foreach(json_object_get(row, "labels"), key, value)
			if (json_object_size(keys) < LABEL_COLUMNS)
				(void)json_object_set_new(keys, key, json_true());
	json_object_foreach(keys, key, value) {
		char *heading = text_format("label.%s", key);

		grid_column(grid, heading, 0);
		free(heading);
	}
	return keys;
}

void row_label_cells(struct grid *grid, json_t *keys, const json_t *row)
{
	const char *key;
	json_t *unused;

	json_object_foreach(keys, key, unused)
		grid_text(grid, row_text(json_object_get(row, "labels"), key));
}

void reply_notice_stale(const json_t *reply)
{
	double stale = row_number(reply, "stale");

	if (stale > 0)
		notice("stale: %.0f thread%s stopped in mid-write, so the latest writes may be "
		       "missing",
		       stale, stale == 1 ? " is" : "s are");
}

void reply_print_json(FILE *out, const json_t *value)
{
	char *text = must(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY));

	(void)fprintf(out, "%s\n", text);
	free(text);
}
