#include "ctl/check/compare.h"

#include "base/units.h"
#include "ctl/cli/command.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/render/field.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
	unsigned kinds;
	const char *field;
} compared[] = {
	{ KINDS_COUNTER, "sum" },   { KINDS_LEVEL | KINDS_RATIO, "value" },
	{ KINDS_SAMPLED, "count" }, { KINDS_SAMPLED, "avg" },
	{ KINDS_SAMPLED, "p50" },   { KINDS_SAMPLED, "p99" },
	{ KINDS_SAMPLED, "max" },
};

struct side {
	json_t *items;	 /* Of both runs, by identity. */
	const char *key; /* "a" or "b" */
	const char *horizon;
	bool by_app, by_user;
};

static bool varies(const json_t *rows, const char *key)
{
	for (size_t i = 1; i < json_array_size(rows); i++)
		if (strcmp(row_text(json_array_get(rows, 0), key),
			   row_text(json_array_get(rows, i), key)) != 0)
			return true;
	return false;
}

/* Finds or makes the item for a figure. `owner_keys` are the row's fields that go into its
 * identity. */
static json_t *item_for(const struct side *side, const json_t *row, const char *const *owner_keys,
			const char *name, const char *field, const char *unit)
{
	json_t *labels = json_object_get(row, "labels"), *item = json_object(), *known;
	char *identity;

	for (; *owner_keys; owner_keys++)
		if (json_object_get(row, *owner_keys))
			(void)json_object_set(item, *owner_keys, json_object_get(row, *owner_keys));
	(void)json_object_set_new(item, "app",
				  json_string(side->by_app ? row_text(row, "app") : ""));
	if (side->by_user)
		(void)json_object_set_new(item, "user", json_string(row_text(row, "user")));
	(void)json_object_set_new(item, "name", json_string(name));
	(void)json_object_set_new(item, "labels",
				  json_is_object(labels) ? json_incref(labels) : json_object());
	(void)json_object_set_new(item, "field", json_string(field));
	(void)json_object_set_new(item, "unit", unit && *unit ? json_string(unit) : json_null());
	identity = must(json_dumps(item, JSON_COMPACT | JSON_SORT_KEYS));
	known = json_object_get(side->items, identity);
	if (!known)
		(void)json_object_set(side->items, identity, known = item);
	(void)json_object_set_new(known, "app", json_string(row_text(row, "app")));
	json_decref(item);
	free(identity);
	return known;
}

static void add_series(const struct side *side, const json_t *row, const json_t *over)
{
	static const char *const all_keys[] = { "pid", "tid", "type", "id", "group", NULL };

	for (size_t i = 0; i < sizeof(compared) / sizeof(*compared); i++) {
		const struct field *field = field_find(compared[i].field);
		json_t *value = field_value(field, row, over);

		if (compared[i].kinds & row_kind(row) &&
		    (json_is_number(value) || json_is_null(value)))
			(void)json_object_set(item_for(side, row, all_keys, row_text(row, "name"),
						       field->name, field_unit(field, row)),
					      side->key, value);
	}
}

static void add_states(const struct side *side, const json_t *row, const json_t *over)
{
	static const char *const type_key[] = { "type", NULL };
	const char *name;
	json_t *state;

	json_object_foreach(json_object_get(over, "counters"), name, state) {
		char *figure = text_format("state:%s", name);
		json_t *item = item_for(side, row, type_key, figure, "ns", "ns");
		const json_t *so_far = json_object_get(item, side->key);

		(void)json_object_set_new(item, side->key,
					  row_json_number((so_far ? row_exact(so_far) : 0) +
							  row_exact(json_object_get(state, "ns"))));
		free(figure);
	}
}

static void add_mmu(const struct side *side, const json_t *row, const json_t *over)
{
	static const char *const no_keys[] = { NULL };
	json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(over, "mmu"), i, entry) {
		char window[UNITS_SIZE], *space, *figure;
		json_t *item;

		space = strchr(units_duration(window, row_number(entry, "window_ns")), ' ');
		if (!space || isnan(row_number(entry, "value")))
			continue;
		figure = text_format("mmu:%.*s%s", (int)(space - window), window, space + 1);
		item = item_for(side, row, no_keys, figure, "value", "%");
		if (!(row_number(item, side->key) <= row_number(entry, "value")))
			(void)json_object_set(item, side->key, json_object_get(entry, "value"));
		if (json_is_false(json_object_get(over, "exact")))
			(void)json_object_set_new(item, "exact", json_false());
		free(figure);
	}
}

json_t *compare_figures_of(const json_t *row, const char *horizon)
{
	json_t *horizons = json_object_get(row, "over");

	if (!horizon && json_object_size(horizons) == 1)
		return json_object_iter_value(json_object_iter(horizons));
	return json_object_get(horizons, horizon ? horizon : "total");
}

static void add_rows(const struct side *side, const json_t *rows)
{
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		const json_t *over = compare_figures_of(row, side->horizon);

		add_series(side, row, over);
		add_states(side, row, over);
		add_mmu(side, row, over);
	}
}

/* The factor between the two, so that halving ranks with doubling. From 0 or across it is the most.
 * What has no two values to compare comes after every change, and what has not changed last. */
static double magnitude(const json_t *item)
{
	const json_t *first = json_object_get(item, "a"), *second = json_object_get(item, "b");
	long double a = row_exact(first), b = row_exact(second);

	if (compare_is_same(item))
		return -1;
	if (isnan(a) || isnan(b))
		return 0;
	return a * b > 0 ? (double)fmaxl(a / b, b / a) : INFINITY;
}

bool compare_is_same(const json_t *item)
{
	const json_t *a = json_object_get(item, "a"), *b = json_object_get(item, "b");

	return (json_is_null(a) && json_is_null(b)) || row_exact(a) == row_exact(b);
}

static int by_magnitude(const json_t *a, const json_t *b, const void *unused)
{
	double x = magnitude(a), y = magnitude(b);

	(void)unused;
	return (x < y) - (x > y);
}

json_t *compare_rows(const json_t *rows_a, const json_t *rows_b, const char *horizon)
{
	struct side side = {
		.items = json_object(),
		.key = "a",
		.horizon = horizon,
		.by_app = varies(rows_a, "app") || varies(rows_b, "app"),
		.by_user = varies(rows_a, "user") || varies(rows_b, "user"),
	};
	json_t *list = json_array(), *item;
	const char *identity;

	add_rows(&side, rows_a);
	side.key = "b";
	add_rows(&side, rows_b);
	json_object_foreach(side.items, identity, item) {
		long double a = row_exact(json_object_get(item, "a")),
			    b = row_exact(json_object_get(item, "b"));
		double change = a == b ? 0 : a == 0 ? NAN : (double)((b - a) / fabsl(a));

		(void)json_object_set_new(item, "change",
					  isfinite(change) ? json_real(change) : json_null());
		(void)json_array_append(list, item);
	}
	json_decref(side.items);
	rows_sort(list, by_magnitude, NULL);
	return list;
}
