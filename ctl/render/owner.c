#include "ctl/render/owner.h"

#include "ctl/client/row.h"

#include <string.h>

/* The fields that say whose a row is, in the order of their columns. */
static const struct owner_field {
	const char *key;
	const char *heading;
	unsigned flags;
	bool if_varied; /* A table has it only if the rows of one app differ in it. */
} owner_fields[OWNER_COLUMNS] = {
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

json_t *owner_copy(const json_t *row)
{
	json_t *owner = json_object();

	for (size_t i = 0; i < OWNER_COLUMNS; i++)
		(void)json_object_set(owner, owner_fields[i].key,
				      json_object_get(row, owner_fields[i].key));
	return owner;
}

static bool is_needed(const struct owner_field *field, const json_t *row,
		      const json_t *first_of_app, enum grid_style style)
{
	const json_t *value = json_object_get(row, field->key);

	if (style == GRID_CSV)
		return value || strcmp(field->key, "app") == 0 || strcmp(field->key, "user") == 0;
	if (field->if_varied)
		return strcmp(row_text(row, field->key), row_text(first_of_app, field->key)) != 0;
	return value && !json_is_null(value) && !json_is_true(value);
}

unsigned owner_needs(const json_t *row, enum grid_style style, json_t *seen)
{
	json_t *first = json_object_get(seen, row_text(row, "app"));
	unsigned columns = 0;

	if (row && !first)
		(void)json_object_set_new(seen, row_text(row, "app"), first = owner_copy(row));
	for (unsigned i = 0; i < OWNER_COLUMNS; i++)
		if (is_needed(&owner_fields[i], row, first, style))
			columns |= 1u << i;
	return columns;
}

void owner_add_columns(struct grid *grid, unsigned columns)
{
	for (unsigned i = 0; i < OWNER_COLUMNS; i++) {
		const struct owner_field *field = &owner_fields[i];

		if (columns & 1u << i)
			grid_column(grid,
				    grid_style(grid) == GRID_CSV ? field->key : field->heading,
				    field->flags | GRID_DITTO);
	}
}

unsigned owner_columns(struct grid *grid, const json_t *rows)
{
	json_t *seen = json_object();
	unsigned columns = owner_needs(NULL, grid_style(grid), seen);

	for (size_t i = 0; i < json_array_size(rows); i++)
		columns |= owner_needs(json_array_get(rows, i), grid_style(grid), seen);
	json_decref(seen);
	owner_add_columns(grid, columns);
	return columns;
}

void owner_cells(struct grid *grid, unsigned columns, const json_t *row)
{
	for (unsigned i = 0; i < OWNER_COLUMNS; i++) {
		const json_t *value;

		if (!(columns & 1u << i))
			continue;
		value = json_object_get(row, owner_fields[i].key);
		if (json_is_boolean(value) && grid_style(grid) == GRID_ALIGNED)
			grid_text(grid, json_is_true(value) ? NULL : "ended");
		else
			grid_json(grid, FIGURE_ID, value, NULL);
	}
}
