#include "ctl/table.h"

#include "ctl/command.h"
#include "ctl/text.h"
#include "proto/units.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GAP 2

/* A longer cell pushes the rest of its own line aside, so that one label of 4 KiB does not pad
 * every other line. */
#define WIDEST_COLUMN 72

struct cell {
	char *text; /* NULL is blank. In an aligned table it is safe. */
	char mark;
	bool runs_on;
};

struct column {
	char *heading;
	unsigned flags;
	size_t width;
	bool used;
	bool marked; /* It has a place for marks, beyond its width. */
};

struct table {
	enum table_style style;
	struct column *columns;
	size_t n_columns;
	struct cell *cells; /* Row by row. */
	size_t n_rows, room_for_rows;
	size_t next; /* The column of the next cell. */
	bool grown;  /* Since the headings were last printed. */
};

/* Pads only before text, so that no line ends in blanks. */
struct line {
	FILE *out;
	size_t at;
};

struct table *table_new(enum table_style style)
{
	struct table *table = must(calloc(1, sizeof(*table)));

	table->style = style;
	return table;
}

static void remove_rows(struct table *table)
{
	for (size_t i = 0; i < table->n_rows * table->n_columns; i++)
		free(table->cells[i].text);
	table->n_rows = 0;
}

void table_free(struct table *table)
{
	if (!table)
		return;
	remove_rows(table);
	for (size_t i = 0; i < table->n_columns; i++)
		free(table->columns[i].heading);
	free(table->columns);
	free(table->cells);
	free(table);
}

enum table_style table_style(const struct table *table)
{
	return table->style;
}

static char *copy_text(const struct table *table, const char *text)
{
	return table->style == TABLE_ALIGNED ? text_safe(text) : must(strdup(text));
}

void table_column(struct table *table, const char *heading, unsigned flags)
{
	char *copy = copy_text(table, heading);

	assert(!table->cells);
	table->columns =
		must(reallocarray(table->columns, table->n_columns + 1, sizeof(*table->columns)));
	table->columns[table->n_columns++] = (struct column){
		.heading = copy,
		.flags = flags,
		.width = text_width(copy),
		.used = !(flags & TABLE_OPTIONAL),
	};
}

static struct cell *cells_of(const struct table *table, size_t row)
{
	return table->cells + row * table->n_columns;
}

void table_row(struct table *table)
{
	size_t row_size = table->n_columns * sizeof(*table->cells);

	assert(row_size > 0);
	if (table->n_rows == table->room_for_rows) {
		table->room_for_rows = 2 * table->room_for_rows + 1;
		table->cells = must(reallocarray(table->cells, table->room_for_rows, row_size));
	}
	memset(cells_of(table, table->n_rows++), 0, row_size);
	table->next = 0;
}

size_t table_rows(const struct table *table)
{
	return table->n_rows;
}

static void add_cell(struct table *table, const char *text, bool runs_on)
{
	struct column *column;
	struct cell *cell;
	size_t width;

	assert(table->n_rows > 0 && table->next < table->n_columns);
	column = &table->columns[table->next];
	cell = &cells_of(table, table->n_rows - 1)[table->next++];
	if (!text || !*text)
		return;
	*cell = (struct cell){ .text = copy_text(table, text), .runs_on = runs_on };
	if (table->style != TABLE_ALIGNED || runs_on)
		return;
	width = text_width(cell->text);
	if (width > column->width && width <= WIDEST_COLUMN) {
		column->width = width;
		table->grown = true;
	}
	table->grown |= !column->used;
	column->used = true;
}

void table_text(struct table *table, const char *text)
{
	add_cell(table, text, false);
}

void table_rest(struct table *table, const char *text)
{
	add_cell(table, text, true);
}

void table_textf(struct table *table, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = text_vformat(format, args);
	va_end(args);
	table_text(table, text);
	free(text);
}

void table_number(struct table *table, enum figure figure, double value, const char *unit)
{
	char text[UNITS_SIZE];

	if (table->style == TABLE_CSV || (figure == FIGURE_ID && isfinite(value)))
		table_text(table, units_plain(text, value));
	else if (figure == FIGURE_RATE)
		table_text(table, units_rate(text, value, unit));
	else if (figure == FIGURE_PERCENT)
		table_text(table, units_percent(text, value));
	else
		table_text(table, units_value(text, value, unit));
}

void table_integer(struct table *table, enum figure figure, int64_t value, const char *unit)
{
	char text[UNITS_SIZE];

	if (table->style == TABLE_CSV || figure == FIGURE_ID)
		table_textf(table, "%" PRId64, value);
	else if (figure == FIGURE_VALUE)
		table_text(table, units_exact(text, value, unit));
	else
		table_number(table, figure, (double)value, unit);
}

void table_json(struct table *table, enum figure figure, const json_t *value, const char *unit)
{
	if (json_is_integer(value))
		table_integer(table, figure, json_integer_value(value), unit);
	else if (json_is_real(value))
		table_number(table, figure, json_real_value(value), unit);
	else if (json_is_null(value))
		table_number(table, figure, NAN, unit);
	else if (json_is_boolean(value))
		table_text(table, json_is_true(value) ? "true" : "false");
	else
		table_text(table, json_string_value(value));
}

void table_mark(struct table *table, char mark)
{
	struct column *column;

	assert(table->next > 0);
	column = &table->columns[table->next - 1];
	cells_of(table, table->n_rows - 1)[table->next - 1].mark = mark;
	table->grown |= !column->marked;
	column->marked = true;
}

static size_t column_span(const struct column *column)
{
	return column->used ? column->width + column->marked + GAP : 0;
}

size_t table_width(const struct table *table)
{
	size_t width = 0;

	for (size_t i = 0; i < table->n_columns; i++)
		width += column_span(&table->columns[i]);
	return width ? width - GAP : 0;
}

static void put_cell(struct line *line, const struct column *column, size_t start,
		     const struct cell *cell)
{
	size_t width = text_width(cell->text);

	if (column->flags & TABLE_RIGHT && !cell->runs_on && width < column->width)
		start += column->width - width;
	if (line->at > 0 && start < line->at + GAP)
		start = line->at + GAP;
	(void)fprintf(line->out, "%*s%s", (int)(start - line->at), "", cell->text);
	line->at = start + width;
	if (cell->mark) {
		(void)putc(cell->mark, line->out);
		line->at++;
	}
}

static bool same_text(const struct cell *a, const struct cell *b)
{
	return a->text && b->text ? strcmp(a->text, b->text) == 0 : a->text == b->text;
}

/* `above` is the row whose cells need no repeating, or NULL. */
static void print_aligned(const struct table *table, const struct cell *cells,
			  const struct cell *above, FILE *out)
{
	struct line line = { out, 0 };
	size_t start = 0;

	for (size_t i = 0; i < table->n_columns; i++) {
		const struct column *column = &table->columns[i];
		bool ditto = column->flags & TABLE_DITTO;

		if (ditto && above && !same_text(&cells[i], &above[i]))
			above = NULL;
		if (cells[i].text && !(ditto && above) && (column->used || cells[i].runs_on))
			put_cell(&line, column, start, &cells[i]);
		start += column_span(column);
	}
}

static void print_csv(const struct table *table, const struct cell *cells, bool terminal, FILE *out)
{
	for (size_t i = 0; i < table->n_columns; i++) {
		char *safe = terminal ? text_safe(cells[i].text) : NULL;

		if (i > 0)
			(void)putc(',', out);
		if (cells[i].text)
			text_print_csv(out, safe ? safe : cells[i].text);
		free(safe);
	}
}

static void print_headings(const struct table *table, bool terminal, FILE *out)
{
	struct cell *cells = must(calloc(table->n_columns + 1, sizeof(*cells)));
	bool bold = text_wants_color(out);

	for (size_t i = 0; i < table->n_columns; i++)
		cells[i].text = *table->columns[i].heading ? table->columns[i].heading : NULL;
	if (table->style == TABLE_CSV) {
		print_csv(table, cells, terminal, out);
	} else {
		(void)fputs(bold ? "\033[1m" : "", out);
		print_aligned(table, cells, NULL, out);
		(void)fputs(bold ? "\033[m" : "", out);
	}
	(void)putc('\n', out);
	free(cells);
}

static bool has_headings(const struct table *table)
{
	for (size_t i = 0; i < table->n_columns; i++)
		if (*table->columns[i].heading)
			return true;
	return false;
}

static void print(const struct table *table, bool headings, FILE *out)
{
	bool terminal = isatty(fileno(out));

	if (headings && has_headings(table) && (table->n_rows > 0 || table->style == TABLE_CSV))
		print_headings(table, terminal, out);
	for (size_t row = 0; row < table->n_rows; row++) {
		if (table->style == TABLE_CSV)
			print_csv(table, cells_of(table, row), terminal, out);
		else
			print_aligned(table, cells_of(table, row),
				      terminal && row > 0 ? cells_of(table, row - 1) : NULL, out);
		(void)putc('\n', out);
	}
}

void table_print(const struct table *table, FILE *out)
{
	print(table, true, out);
}

void table_flush(struct table *table, bool headings, FILE *out)
{
	print(table, headings || (table->grown && table->style == TABLE_ALIGNED), out);
	table->grown = false;
	remove_rows(table);
}

void table_reserve(struct table *table, size_t width)
{
	struct column *column = &table->columns[table->n_columns - 1];

	if (width > column->width)
		column->width = width;
}
