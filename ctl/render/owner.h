/*
 * ctl/render/owner.h: the columns that say whose a line is, and which series it is about.
 *
 * CSV has each of the owner's fields that a row has. A table has only those that tell the reader
 * something: the user and the systemd unit only if the app's name is ambiguous without them.
 */
#pragma once

#include "ctl/client/row.h"
#include "ctl/render/grid.h"

/* A new object with just the owner's fields of a row. */
json_t *owner_copy(const json_t *row);

/* For a list at hand: adds the columns that it needs, and returns them as a set for owner_cells().
 */
unsigned owner_columns(struct grid *grid, const json_t *rows);
void owner_cells(struct grid *grid, unsigned columns, const json_t *row);

/* For rows that come one at a time. Set the grid, and the rest to zero. */
struct listing {
	struct grid *grid;
	size_t first;	/* Our first column. */
	unsigned shown; /* The owner's columns appear as rows need them. */
	json_t *seen;	/* The first owner of each app. NULL until the columns are added. */
};

/* Adds the columns now, rather than with the first row. */
void listing_init(struct listing *listing, struct grid *grid);
/* Adds the owner, and then in CSV the name, labels, kind and unit, or in a table the name with its
 * labels, and the kind. */
void listing_cells(struct listing *listing, const json_t *row);
/* Frees the grid too. Accepts all zeros. */
void listing_done(struct listing *listing);
