/* ctl/render/owner.c: chooses and fills the columns of a row's owner and series. */
#include "ctl/render/owner.h"

#include <stdlib.h>

static const struct owner_column {
	const char *key;
	const char *heading;
	unsigned flags;
	bool if_varied; /* A table has it only if the rows of one app differ in it. */
} owner_table[] = {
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

#define OWNER_COLUMNS (sizeof(owner_table) / sizeof(*owner_table))
#define ALL_COLUMNS ((1u << OWNER_COLUMNS) - 1)
#define ALWAYS_IN_CSV 3u /* The app and the user. */

json_t *owner_copy(const json_t *row)
{
	json_t *owner = json_object();

	for (size_t i = 0; i < OWNER_COLUMNS; i++)
		(void)json_object_set(owner, owner_table[i].key,
				      json_object_get(row, owner_table[i].key));
	return owner;
}

/* Only threads and processes are marked as ended. */
static const json_t *value_in(const json_t *row, const struct owner_column *column)
{
	const json_t *value = json_object_get(row, column->key);

	return json_is_boolean(value) && !json_object_get(row, "pid") ? NULL : value;
}

static bool is_needed(const struct owner_column *column, const json_t *row,
		      const json_t *first_of_app, enum grid_style style)
{
	const json_t *value = value_in(row, column);

	if (style == GRID_CSV)
		return value;
	if (column->if_varied)
		return strcmp(row_text(row, column->key), row_text(first_of_app, column->key)) != 0;
	return value && !json_is_null(value) && !json_is_true(value);
}

static unsigned columns_needed(const json_t *row, enum grid_style style, json_t *seen)
{
	json_t *first = json_object_get(seen, row_text(row, "app"));
	unsigned columns = style == GRID_CSV ? ALWAYS_IN_CSV : 0;

	if (row && !first)
		(void)json_object_set_new(seen, row_text(row, "app"), first = owner_copy(row));
	for (unsigned i = 0; i < OWNER_COLUMNS; i++)
		if (is_needed(&owner_table[i], row, first, style))
			columns |= 1u << i;
	return columns;
}

static void add_columns(struct grid *grid, unsigned columns)
{
	for (unsigned i = 0; i < OWNER_COLUMNS; i++)
		if (columns & 1u << i)
			grid_column(grid,
				    grid_style(grid) == GRID_CSV ? owner_table[i].key
								 : owner_table[i].heading,
				    owner_table[i].flags | GRID_DITTO);
}

unsigned owner_columns(struct grid *grid, const json_t *rows)
{
	json_t *seen = json_object();
	unsigned columns = columns_needed(NULL, grid_style(grid), seen);

	for (size_t i = 0; i < json_array_size(rows); i++)
		columns |= columns_needed(json_array_get(rows, i), grid_style(grid), seen);
	json_decref(seen);
	add_columns(grid, columns);
	return columns;
}

void owner_cells(struct grid *grid, unsigned columns, const json_t *row)
{
	for (unsigned i = 0; i < OWNER_COLUMNS; i++) {
		const json_t *value;

		if (!(columns & 1u << i))
			continue;
		value = value_in(row, &owner_table[i]);
		if (json_is_boolean(value) && grid_style(grid) != GRID_CSV)
			grid_text(grid, json_is_true(value) ? NULL : "ended");
		else
			grid_json(grid, FIGURE_ID, value, NULL);
	}
}

static void show_needed(struct listing *listing, const json_t *row)
{
	listing->shown |= columns_needed(row, grid_style(listing->grid), listing->seen);
	for (unsigned i = 0; i < OWNER_COLUMNS; i++)
		grid_show(listing->grid, listing->first + i, listing->shown & 1u << i);
}

void listing_init(struct listing *listing, struct grid *grid)
{
	bool csv = grid_style(grid) == GRID_CSV;

	*listing = (struct listing){ grid, grid_columns(grid), 0, json_object() };
	add_columns(grid, ALL_COLUMNS);
	show_needed(listing, NULL);
	grid_column(grid, csv ? "name" : "NAME", GRID_LEFT);
	grid_column(grid, csv ? "labels" : NULL, GRID_LEFT);
	grid_column(grid, csv ? "kind" : "KIND", GRID_OPTIONAL);
	grid_column(grid, csv ? "unit" : NULL, GRID_LEFT);
}

void listing_cells(struct listing *listing, const json_t *row)
{
	const json_t *labels = json_object_get(row, "labels");
	struct grid *grid = listing->grid;
	bool csv = grid_style(grid) == GRID_CSV;
	char *text = !csv			? row_series(row)
		     : json_object_size(labels) ? json_dumps(labels, JSON_COMPACT)
						: NULL;

	if (!listing->seen)
		listing_init(listing, grid);
	show_needed(listing, row);
	owner_cells(grid, ALL_COLUMNS, row);
	grid_text(grid, csv ? row_text(row, "name") : text);
	grid_text(grid, csv ? text : NULL);
	grid_text(grid, row_text(row, "kind"));
	grid_text(grid, csv ? row_text(row, "unit") : NULL);
	free(text);
}

void listing_done(struct listing *listing)
{
	grid_free(listing->grid);
	json_decref(listing->seen);
	*listing = (struct listing){ 0 };
}
