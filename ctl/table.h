/*
 * ctl/table.h: rows of cells, printed as aligned columns or as CSV.
 *
 * Add the columns, then each row's cells from the left; cells left out are blank. In a table,
 * figures are scaled and grouped, NaN is a dash, and text is made safe. In CSV, figures are plain
 * numbers in their own unit, and NaN is an empty field.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum table_style {
	TABLE_ALIGNED,
	TABLE_CSV
};

/* A column's flags. */
enum {
	TABLE_LEFT = 0,
	TABLE_RIGHT = 1 << 0,
	TABLE_OPTIONAL = 1 << 1, /* Left out of an aligned table if all its cells are blank. */
	TABLE_DITTO = 1 << 2, /* On a terminal, blank where it and all such columns before it repeat
				 the row above. A pipe gets whole lines, for grep. */
};

/* How a figure is shown. */
enum figure {
	FIGURE_VALUE,	/* In the unit given, which may be NULL. */
	FIGURE_RATE,	/* In that unit per second. */
	FIGURE_PERCENT, /* A fraction. */
	FIGURE_ID,	/* Such as a pid: not grouped. */
};

struct table;

struct table *table_new(enum table_style style);
void table_free(struct table *table); /* Accepts NULL. */
enum table_style table_style(const struct table *table);

/* By custom, headings are upper case in a table and the JSON's field names in CSV. */
void table_column(struct table *table, const char *heading, unsigned flags);
/* Makes the last column at least this wide, so that scrolling output seldom shifts. */
void table_reserve(struct table *table, size_t width);
void table_row(struct table *table);
size_t table_rows(const struct table *table);

void table_text(struct table *table, const char *text); /* NULL is blank. */
void table_textf(struct table *table, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void table_number(struct table *table, enum figure figure, double value, const char *unit);
void table_integer(struct table *table, enum figure figure, int64_t value, const char *unit);
/* A reply's field: integers stay exact, JSON null is a dash, and NULL (no such field) is blank. */
void table_json(struct table *table, enum figure figure, const json_t *value, const char *unit);
/* Text that runs on from the next column to the end of the line, and widens no column. */
void table_rest(struct table *table, const char *text);
/* Marks the last cell of an aligned table, such as with '~' for inexact. Explain it below. */
void table_mark(struct table *table, char mark);

/* The columns of a terminal that an aligned table takes. */
size_t table_width(const struct table *table);
/* With no rows, an aligned table prints nothing, and CSV its header. */
void table_print(const struct table *table, FILE *out);
/* For output that scrolls: prints the rows, with the headings if asked, and removes them. Columns
 * keep their widths and only grow; if one does, an aligned table repeats its headings. */
void table_flush(struct table *table, bool headings, FILE *out);
