#include "ctl/render/listing.h"

#include "ctl/client/row.h"
#include "ctl/render/owner.h"

#include <stdlib.h>

static void show_owner_columns(struct listing *listing, unsigned shown)
{
	listing->shown = shown;
	for (unsigned i = 0; i < OWNER_COLUMNS; i++)
		grid_show(listing->grid, listing->first + i, shown & 1u << i);
}

void listing_init(struct listing *listing, struct grid *grid)
{
	*listing = (struct listing){ grid, grid_columns(grid), 0, json_object() };
	owner_add_columns(grid, OWNER_ALL);
	show_owner_columns(listing, owner_needs(NULL, grid_style(grid), listing->seen));
	if (grid_style(grid) == GRID_CSV) {
		grid_column(grid, "name", 0);
		grid_column(grid, "labels", 0);
		grid_column(grid, "kind", 0);
		grid_column(grid, "unit", 0);
	} else {
		grid_column(grid, "NAME", GRID_LEFT);
		grid_column(grid, "KIND", GRID_OPTIONAL);
	}
}

void listing_cells(struct listing *listing, const json_t *row)
{
	struct grid *grid = listing->grid;
	unsigned needed = owner_needs(row, grid_style(grid), listing->seen);
	const json_t *labels = json_object_get(row, "labels");
	char *text;

	if (needed & ~listing->shown)
		show_owner_columns(listing, listing->shown | needed);
	owner_cells(grid, OWNER_ALL, row);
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

void listing_done(struct listing *listing)
{
	grid_free(listing->grid);
	json_decref(listing->seen);
	*listing = (struct listing){ 0 };
}
