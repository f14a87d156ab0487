/*
 * ctl/render/listing.h: the columns that say which series a line is about, for rows that come one
 * at a time. After the owner, CSV has the name, the labels as JSON, the kind and the unit; a table
 * has the name with its labels, and the kind.
 */
#pragma once

#include "ctl/render/grid.h"

struct listing {
	struct grid *grid;
	size_t first;	/* Our first column. */
	unsigned shown; /* The owner's columns appear as rows need them. */
	json_t *seen;
};

/* Adds the columns. */
void listing_init(struct listing *listing, struct grid *grid);
/* Adds their cells to the grid's present row. */
void listing_cells(struct listing *listing, const json_t *row);
/* Frees the grid too. Accepts all zeros. */
void listing_done(struct listing *listing);
