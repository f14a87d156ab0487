/*
 * ctl/render/grid.h: rows of cells, printed as aligned columns or as CSV.
 *
 * Add the columns, then each row's cells from the left; cells left out are blank, also those of
 * columns that are added later. In a table,
 * figures are scaled and grouped, NaN is a dash, and text is made safe. In CSV, figures are plain
 * numbers in their own unit, and NaN is an empty field.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum grid_style {
	GRID_ALIGNED,
	GRID_CSV
};

/* A column's flags. */
enum {
	GRID_LEFT = 0,
	GRID_RIGHT = 1 << 0,
	GRID_OPTIONAL = 1 << 1, /* Left out of an aligned table if all its cells are blank. */
	GRID_DITTO = 1 << 2, /* On a terminal, blank where it and all such columns before it repeat
				 the row above. A pipe gets whole lines, for grep. */
};

/* How a figure is shown. */
enum figure {
	FIGURE_VALUE,	/* In the unit given, which may be NULL. */
	FIGURE_RATE,	/* In that unit per second. */
	FIGURE_PERCENT, /* A fraction. */
	FIGURE_ID,	/* Such as a pid: not grouped. */
};

struct grid;

struct grid *grid_new(enum grid_style style);
void grid_free(struct grid *grid); /* Accepts NULL. */
enum grid_style grid_style(const struct grid *grid);

/* By custom, headings are upper case in a table and the JSON's field names in CSV. */
void grid_column(struct grid *grid, const char *heading, unsigned flags);
size_t grid_columns(const struct grid *grid);
/* Leaves a column out, counted from 0, or puts it back. It takes its cells all the same. */
void grid_show(struct grid *grid, size_t column, bool shown);
/* Makes the last column at least this wide, so that scrolling output seldom shifts. */
void grid_reserve(struct grid *grid, size_t width);
void grid_row(struct grid *grid);
size_t grid_rows(const struct grid *grid);

void grid_text(struct grid *grid, const char *text); /* NULL is blank. */
void grid_textf(struct grid *grid, const char *format, ...) __attribute__((format(printf, 2, 3)));
void grid_number(struct grid *grid, enum figure figure, double value, const char *unit);
void grid_integer(struct grid *grid, enum figure figure, int64_t value, const char *unit);
/* A reply's field: integers stay exact, JSON null is a dash, and NULL (no such field) is blank. */
void grid_json(struct grid *grid, enum figure figure, const json_t *value, const char *unit);
/* Text that runs on from the next column to the end of the line, and widens no column. */
void grid_rest(struct grid *grid, const char *text);
/* Marks the last cell of an aligned table, such as with '~' for inexact. Explain it below. */
void grid_mark(struct grid *grid, char mark);

/* The columns of a terminal that an aligned table takes. */
size_t grid_width(const struct grid *grid);
/* With no rows, an aligned table prints nothing, and CSV its header. */
void grid_print(const struct grid *grid, FILE *out);
/* For output that scrolls: prints the rows, with the headings if asked, and removes them. Columns
 * keep their widths and only grow; if one does, an aligned table repeats its headings. */
void grid_flush(struct grid *grid, bool headings, FILE *out);
/* Removes the rows without printing them. */
void grid_clear(struct grid *grid);
