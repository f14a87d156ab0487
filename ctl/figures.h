/* ctl/figures.h: the rows of a `get` reply as tables, one for each kind, or as CSV. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct figures_view {
	const json_t *horizons; /* A list of names. With several, a row has a line for each. */
	bool recent;		/* Also shows the rate over 10 s. */
	bool sorted; /* Keeps the rows' order: no tree, and no row folded into another. */
};

/* Only what the rows have gets a column. */
void figures_print(FILE *out, const json_t *rows, const struct figures_view *view);
void figures_print_csv(FILE *out, const json_t *rows, const struct figures_view *view);

/* The horizons of the first row, shortest first, as a new list. */
json_t *figures_horizons(const json_t *rows);
