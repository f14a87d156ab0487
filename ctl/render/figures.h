/* ctl/render/figures.h: the rows of a `get` reply as tables, one for each kind. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct field_list;

struct figures_view {
	const json_t *horizons; /* A list of names. With several, a row has a line for each. */
	bool recent;		/* Also shows the rate over 10 s. */
	bool sorted;		/* Keeps the rows' order: no tree, and none folded into another. */
	const struct field_list *fields; /* In place of each kind's usual ones; or NULL. */
};

struct figures;

/* Borrows the view, which must be complete by the first row. */
struct figures *figures_new(const struct figures_view *view);
void figures_add(struct figures *figures, const json_t *row);
/* Once, after the last row. Only what the rows have gets a column. False if it printed nothing. */
bool figures_print(struct figures *figures, FILE *out);
void figures_free(struct figures *figures); /* Accepts NULL. */

/* All four, for a list at hand. */
void figures_print_rows(FILE *out, const json_t *rows, const struct figures_view *view);
