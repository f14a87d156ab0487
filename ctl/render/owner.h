/* ctl/render/owner.h: whose a row is: its app, user, process and thread, as far as it has them. */
#pragma once

#include "ctl/client/row.h"
#include "ctl/render/grid.h"

#define OWNER_COLUMNS 10
#define OWNER_ALL ((1u << OWNER_COLUMNS) - 1)

/* A new object with just those fields of the row. */
json_t *owner_copy(const json_t *row);

/* Adds the columns that these rows need, and returns them as a set for owner_cells(). */
unsigned owner_columns(struct grid *grid, const json_t *rows);
void owner_cells(struct grid *grid, unsigned columns, const json_t *row);

/*
 * The halves of owner_columns(). CSV needs each field that a row has, and a table only those that
 * tell the reader something: the user and the systemd unit only if the app's name is ambiguous
 * without them. `seen` is an object, empty at first, that remembers the earlier rows. With no
 * row, it gives what every table needs.
 */
unsigned owner_needs(const json_t *row, enum grid_style style, json_t *seen);
void owner_add_columns(struct grid *grid, unsigned columns);
