/* ctl/client/row.c: the figures, series and owner of a row of JSON. */
#include "ctl/client/row.h"

#include "base/digits.h"
#include "base/pattern.h"
#include "ctl/cli/command.h"
#include "ctl/cli/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
	json_t *string = json_stringn(valid, utf8_escape(valid, size, text, length));

	free(valid);
	return string;
}

json_t *row_over(const json_t *row, const char *horizon)
{
	return json_object_get(json_object_get(row, "over"), horizon);
}

enum shm_kind row_series_kind(const json_t *row)
{
	return shm_kind_find(row_text(row, "kind"));
}

json_t *row_field(const json_t *row, const json_t *over, const struct field *field)
{
	if (field->in_trend)
		over = json_object_get(row, "trend");
	else if (field->on_row && field->on_row & KIND_BIT(row_series_kind(row)))
		over = row;
	return json_object_get(over, field->name);
}

const char *row_field_unit(const json_t *row, const struct field *field)
{
	return field_unit_of(field, row_series_kind(row),
			     json_string_value(json_object_get(row, "unit")));
}

char *field_names(unsigned kinds)
{
	const char *names[FIELDS + 1] = { NULL };

	for (size_t i = 0, n = 0; i < FIELDS; i++)
		if (field_table[i].kinds & kinds)
			names[n++] = i == FIELD_OLDEST ? "oldest" : field_table[i].name;
	return text_choices(names);
}

int field_refuse(const struct invocation *invocation, const char *intro, const char *name)
{
	char *names = field_names(~0u);
	int status = fail_usage(invocation, "%sa percentile such as p95, %s, not '%s'", intro,
				names, name);

	free(names);
	return status;
}

void field_request(json_t *request, const struct field *field)
{
	const json_t *asked;
	size_t i;

	if (field->id != FIELD_PERCENTILE)
		return;
	json_array_foreach(json_object_get(request, "percentiles"), i, asked)
		if (json_number_value(asked) == field_percent(field))
			return;
	if (!json_object_get(request, "percentiles"))
		(void)json_object_set_new(request, "percentiles", json_array());
	(void)json_array_append_new(json_object_get(request, "percentiles"),
				    json_real(field_percent(field)));
}

static void add_quoted(struct buffer *out, const char *text)
{
	buffer_add_byte(out, '"');
	for (; text && *text; text++) {
		if (strchr("\"\\\n", *text))
			buffer_add_byte(out, '\\');
		buffer_add(out, *text == '\n' ? "n" : text, 1);
	}
	buffer_add_byte(out, '"');
}

static char *name_with_labels(const char *name, const json_t *labels)
{
	struct buffer text = { 0 };
	char separator = '{';
	const char *key;
	json_t *value;

	if (json_object_size(labels) == 0)
		return must(strdup(name));
	buffer_add_text(&text, name);
	json_object_foreach((json_t *)labels, key, value) {
		buffer_add_byte(&text, separator);
		buffer_add_text(&text, key);
		buffer_add_byte(&text, '=');
		add_quoted(&text, json_string_value(value));
		separator = ',';
	}
	buffer_add_byte(&text, '}');
	return text.data;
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

json_t *row_horizons(const json_t *row)
{
	json_t *horizons = json_array(), *over;
	const char *name;

	json_object_foreach(json_object_get(row, "over"), name, over)
		(void)json_array_append_new(horizons, json_string(name));
	return horizons;
}

/* The fields that tell one owner from another, in the order in which they sort. */
static const char *const identity_keys[] = { "app",  "user",  "systemd_unit", "pid",
					     "type", "group", "id",	      "tid" };

#define IDENTITY_KEYS (sizeof(identity_keys) / sizeof(*identity_keys))

char *owner_text(const json_t *row)
{
	const json_t *pid = json_object_get(row, "pid"), *tid = json_object_get(row, "tid");
	char *text = text_format("%s", row_text(row, "app"));

	if (json_is_number(pid))
		text_append(&text, " pid %.0f", json_number_value(pid));
	if (json_is_number(tid))
		text_append(&text, " tid %.0f", json_number_value(tid));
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

int owner_compare(const json_t *a, const json_t *b)
{
	int order = 0;

	for (size_t i = 0; order == 0 && i < IDENTITY_KEYS; i++)
		order = compare_values(json_object_get(a, identity_keys[i]),
				       json_object_get(b, identity_keys[i]));
	return order;
}

static int by_owner(const json_t *a, const json_t *b, const void *unused)
{
	(void)unused;
	return owner_compare(a, b);
}

void owner_sort(json_t *rows)
{
	rows_sort(rows, by_owner, NULL);
}

void owner_add_key(struct buffer *key, const json_t *row)
{
	for (size_t i = 0; i < IDENTITY_KEYS; i++) {
		const json_t *value = json_object_get(row, identity_keys[i]);
		char digits[DIGITS_MAX];

		if (json_is_number(value))
			buffer_add(
				key, digits,
				(size_t)(digits_int(digits, llrintl(row_exact(value))) - digits));
		else if (json_is_string(value))
			buffer_add_text(key, json_string_value(value));
		buffer_add_text(key, "\xff");
	}
}

char *row_key(const json_t *row)
{
	char *series = row_series(row);
	struct buffer key = { 0 };

	owner_add_key(&key, row);
	buffer_add_text(&key, row_text(row, "kind"));
	buffer_add_byte(&key, ' ');
	buffer_add_text(&key, series);
	free(series);
	return key.data;
}

static int add_bytes(const char *bytes, size_t size, void *out)
{
	buffer_add(out, bytes, size);
	return 0;
}

void reply_add_json(struct buffer *out, const json_t *value, size_t flags)
{
	(void)json_dump_callback(value, add_bytes, out, JSON_COMPACT | flags);
}

void reply_print_json(FILE *out, const json_t *value)
{
	char *text = must(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY));

	(void)fprintf(out, "%s\n", text);
	free(text);
}
