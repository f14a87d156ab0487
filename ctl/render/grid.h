/*
 * ctl/render/grid.h: rows of cells, printed as aligned columns, CSV or Markdown.
 *
 * Start each row with grid_row(), and add its cells from the left; cells left out are blank. Name
 * each cell's column with grid_under(), or add the columns first with grid_column().
 *
 * In a table, figures are scaled and grouped, NaN is a dash, and text is made safe. In CSV, figures
 * are plain numbers in their own unit, and NaN is an empty field.
 */
#pragma once

#include "ctl/render/format.h"

#include <stdio.h>

enum grid_style {
	GRID_ALIGNED,
	GRID_CSV,
	GRID_MARKDOWN /* Its figures and columns are those of an aligned table. */
};

/* A column's flags. */
enum {
	GRID_LEFT = 0,
	GRID_RIGHT = 1 << 0,
	GRID_OPTIONAL = 1 << 1, /* Left out of an aligned table if all its cells are blank. */
	GRID_DITTO = 1 << 2, /* On a terminal, blank where it and all such columns before it repeat
				 the row above. A pipe gets whole lines, for grep. */
};

struct grid;

struct grid *grid_new(enum grid_style style);
void grid_free(struct grid *grid); /* Accepts NULL. */
enum grid_style grid_style(const struct grid *grid);

/* With no heading, the column takes its cells but is not shown. */
void grid_column(struct grid *grid, const char *heading, unsigned flags);
/* Says which column the next cell is in, and adds that if it is new. It is headed `key` in CSV and
 * `heading` in a table, and left out where that is NULL. Returns the grid. */
struct grid *grid_under(struct grid *grid, const char *key, const char *heading, unsigned flags);
size_t grid_columns(const struct grid *grid);
/* Leaves a column out, counted from 0, or puts it back. It takes its cells all the same. */
void grid_show(struct grid *grid, size_t column, bool shown);
/* Makes the last cell's column at least this wide, so that scrolling output seldom shifts. */
void grid_reserve(struct grid *grid, size_t width);
void grid_row(struct grid *grid);
size_t grid_rows(const struct grid *grid);

void grid_text(struct grid *grid, const char *text); /* NULL is blank. */
void grid_textf(struct grid *grid, const char *format, ...) __attribute__((format(printf, 2, 3)));
void grid_number(struct grid *grid, enum figure figure, double value, const char *unit);
/* A reply's field: integers stay exact, JSON null is a dash, and NULL (no such field) is blank. */
void grid_json(struct grid *grid, enum figure figure, const json_t *value, const char *unit);
/* A member of an object, under the column of its key. */
void grid_member(struct grid *grid, const json_t *object, const char *key, const char *heading,
		 enum figure figure, const char *unit);
/* Unix seconds: as they are in CSV, and in a table as text_clock() gives them. */
void grid_time(struct grid *grid, const json_t *time, bool date);
/* A word such as "disabled", in a column with no heading that CSV lacks. */
void grid_remark(struct grid *grid, const char *text);
/* Puts a ~ after the last cell of an aligned table. Explain it below. */
void grid_mark(struct grid *grid);
bool grid_is_marked(const struct grid *grid);

/* The columns of a terminal that an aligned table takes. */
size_t grid_width(const struct grid *grid);
/* With no rows, an aligned table prints nothing, and CSV its header. */
void grid_print(const struct grid *grid, FILE *out);
/* For output that scrolls: prints the rows, with the headings if asked, and removes them. Columns
 * keep their widths and only grow; if one does, an aligned table repeats its headings. */
void grid_flush(struct grid *grid, bool headings, FILE *out);
/* Removes the rows without printing them. */
void grid_clear(struct grid *grid);
