#include "ctl/grid.h"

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

struct grid {
	enum grid_style style;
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

struct grid *grid_new(enum grid_style style)
{
	struct grid *grid = must(calloc(1, sizeof(*grid)));

	grid->style = style;
	return grid;
}

static void remove_rows(struct grid *grid)
{
	for (size_t i = 0; i < grid->n_rows * grid->n_columns; i++)
		free(grid->cells[i].text);
	grid->n_rows = 0;
}

void grid_free(struct grid *grid)
{
	if (!grid)
		return;
	remove_rows(grid);
	for (size_t i = 0; i < grid->n_columns; i++)
		free(grid->columns[i].heading);
	free(grid->columns);
	free(grid->cells);
	free(grid);
}

enum grid_style grid_style(const struct grid *grid)
{
	return grid->style;
}

static char *copy_text(const struct grid *grid, const char *text)
{
	return grid->style == GRID_ALIGNED ? text_safe(text) : must(strdup(text));
}

void grid_column(struct grid *grid, const char *heading, unsigned flags)
{
	char *copy = copy_text(grid, heading);

	assert(!grid->cells);
	grid->columns =
		must(reallocarray(grid->columns, grid->n_columns + 1, sizeof(*grid->columns)));
	grid->columns[grid->n_columns++] = (struct column){
		.heading = copy,
		.flags = flags,
		.width = text_width(copy),
		.used = !(flags & GRID_OPTIONAL),
	};
}

static struct cell *cells_of(const struct grid *grid, size_t row)
{
	return grid->cells + row * grid->n_columns;
}

void grid_row(struct grid *grid)
{
	size_t row_size = grid->n_columns * sizeof(*grid->cells);

	assert(row_size > 0);
	if (grid->n_rows == grid->room_for_rows) {
		grid->room_for_rows = 2 * grid->room_for_rows + 1;
		grid->cells = must(reallocarray(grid->cells, grid->room_for_rows, row_size));
	}
	memset(cells_of(grid, grid->n_rows++), 0, row_size);
	grid->next = 0;
}

size_t grid_rows(const struct grid *grid)
{
	return grid->n_rows;
}

static void add_cell(struct grid *grid, const char *text, bool runs_on)
{
	struct column *column;
	struct cell *cell;
	size_t width;

	assert(grid->n_rows > 0 && grid->next < grid->n_columns);
	column = &grid->columns[grid->next];
	cell = &cells_of(grid, grid->n_rows - 1)[grid->next++];
	if (!text || !*text)
		return;
	*cell = (struct cell){ .text = copy_text(grid, text), .runs_on = runs_on };
	if (grid->style != GRID_ALIGNED || runs_on)
		return;
	width = text_width(cell->text);
	if (width > column->width && width <= WIDEST_COLUMN) {
		column->width = width;
		grid->grown = true;
	}
	grid->grown |= !column->used;
	column->used = true;
}

void grid_text(struct grid *grid, const char *text)
{
	add_cell(grid, text, false);
}

void grid_rest(struct grid *grid, const char *text)
{
	add_cell(grid, text, true);
}

void grid_textf(struct grid *grid, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = text_vformat(format, args);
	va_end(args);
	grid_text(grid, text);
	free(text);
}

void grid_number(struct grid *grid, enum figure figure, double value, const char *unit)
{
	char text[UNITS_SIZE];

	if (grid->style == GRID_CSV || (figure == FIGURE_ID && isfinite(value)))
		grid_text(grid, units_plain(text, value));
	else if (figure == FIGURE_RATE)
		grid_text(grid, units_rate(text, value, unit));
	else if (figure == FIGURE_PERCENT)
		grid_text(grid, units_percent(text, value));
	else
		grid_text(grid, units_value(text, value, unit));
}

void grid_integer(struct grid *grid, enum figure figure, int64_t value, const char *unit)
{
	char text[UNITS_SIZE];

	if (grid->style == GRID_CSV || figure == FIGURE_ID)
		grid_textf(grid, "%" PRId64, value);
	else if (figure == FIGURE_VALUE)
		grid_text(grid, units_exact(text, value, unit));
	else
		grid_number(grid, figure, (double)value, unit);
}

void grid_json(struct grid *grid, enum figure figure, const json_t *value, const char *unit)
{
	if (json_is_integer(value))
		grid_integer(grid, figure, json_integer_value(value), unit);
	else if (json_is_real(value))
		grid_number(grid, figure, json_real_value(value), unit);
	else if (json_is_null(value))
		grid_number(grid, figure, NAN, unit);
	else if (json_is_boolean(value))
		grid_text(grid, json_is_true(value) ? "true" : "false");
	else
		grid_text(grid, json_string_value(value));
}

void grid_mark(struct grid *grid, char mark)
{
	struct column *column;

	assert(grid->next > 0);
	column = &grid->columns[grid->next - 1];
	cells_of(grid, grid->n_rows - 1)[grid->next - 1].mark = mark;
	grid->grown |= !column->marked;
	column->marked = true;
}

static size_t column_span(const struct column *column)
{
	return column->used ? column->width + column->marked + GAP : 0;
}

size_t grid_width(const struct grid *grid)
{
	size_t width = 0;

	for (size_t i = 0; i < grid->n_columns; i++)
		width += column_span(&grid->columns[i]);
	return width ? width - GAP : 0;
}

static void put_cell(struct line *line, const struct column *column, size_t start,
		     const struct cell *cell)
{
	size_t width = text_width(cell->text);

	if (column->flags & GRID_RIGHT && !cell->runs_on && width < column->width)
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
static void print_aligned(const struct grid *grid, const struct cell *cells,
			  const struct cell *above, FILE *out)
{
	struct line line = { out, 0 };
	size_t start = 0;

	for (size_t i = 0; i < grid->n_columns; i++) {
		const struct column *column = &grid->columns[i];
		bool ditto = column->flags & GRID_DITTO;

		if (ditto && above && !same_text(&cells[i], &above[i]))
			above = NULL;
		if (cells[i].text && !(ditto && above) && (column->used || cells[i].runs_on))
			put_cell(&line, column, start, &cells[i]);
		start += column_span(column);
	}
}

static void print_csv(const struct grid *grid, const struct cell *cells, bool terminal, FILE *out)
{
	for (size_t i = 0; i < grid->n_columns; i++) {
		char *safe = terminal ? text_safe(cells[i].text) : NULL;

		if (i > 0)
			(void)putc(',', out);
		if (cells[i].text)
			text_print_csv(out, safe ? safe : cells[i].text);
		free(safe);
	}
}

static void print_headings(const struct grid *grid, bool terminal, FILE *out)
{
	struct cell *cells = must(calloc(grid->n_columns + 1, sizeof(*cells)));
	bool bold = text_wants_color(out);

	for (size_t i = 0; i < grid->n_columns; i++)
		cells[i].text = *grid->columns[i].heading ? grid->columns[i].heading : NULL;
	if (grid->style == GRID_CSV) {
		print_csv(grid, cells, terminal, out);
	} else {
		(void)fputs(bold ? "\033[1m" : "", out);
		print_aligned(grid, cells, NULL, out);
		(void)fputs(bold ? "\033[m" : "", out);
	}
	(void)putc('\n', out);
	free(cells);
}

static bool has_headings(const struct grid *grid)
{
	for (size_t i = 0; i < grid->n_columns; i++)
		if (*grid->columns[i].heading)
			return true;
	return false;
}

static void print(const struct grid *grid, bool headings, FILE *out)
{
	bool terminal = isatty(fileno(out));

	if (headings && has_headings(grid) && (grid->n_rows > 0 || grid->style == GRID_CSV))
		print_headings(grid, terminal, out);
	for (size_t row = 0; row < grid->n_rows; row++) {
		if (grid->style == GRID_CSV)
			print_csv(grid, cells_of(grid, row), terminal, out);
		else
			print_aligned(grid, cells_of(grid, row),
				      terminal && row > 0 ? cells_of(grid, row - 1) : NULL, out);
		(void)putc('\n', out);
	}
}

void grid_print(const struct grid *grid, FILE *out)
{
	print(grid, true, out);
}

void grid_flush(struct grid *grid, bool headings, FILE *out)
{
	print(grid, headings || (grid->grown && grid->style == GRID_ALIGNED), out);
	grid->grown = false;
	remove_rows(grid);
}

void grid_reserve(struct grid *grid, size_t width)
{
	struct column *column = &grid->columns[grid->n_columns - 1];

	if (width > column->width)
		column->width = width;
}
