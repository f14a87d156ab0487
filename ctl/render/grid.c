#include "ctl/render/grid.h"

#include "base/buffer.h"
#include "base/digits.h"
#include "base/units.h"
#include "ctl/cli/command.h"
#include "ctl/cli/text.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GAP 2

/* A longer cell pushes the rest of its own line aside, so that one label of 4 KiB does not pad
 * every other line. */
#define WIDEST_COLUMN 72

/* A row is kept as one of these bytes for each cell, and an end. One with text is followed by the
 * cell's mark or a NUL, and the text with a NUL. */
enum {
	STORED_END, /* The buffer's own NUL ends the last row. */
	STORED_TEXT,
	STORED_RUNNING_ON,
	STORED_BLANK
};

struct cell {
	const char *text; /* NULL is blank. In an aligned table it is safe. */
	char mark;
	bool runs_on;
};

struct column {
	char *heading;
	unsigned flags;
	size_t width;
	bool used, hidden;
	bool marked; /* It has a place for marks, beyond its width. */
};

struct grid {
	enum grid_style style;
	struct column *columns;
	size_t n_columns, room_for_columns;
	struct buffer stored;
	size_t n_rows;
	size_t next;	  /* The column of the next cell. */
	size_t last_mark; /* Where the last cell's is stored, or 0 if that is blank. */
	bool grown;	  /* Since the headings were last printed. */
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

void grid_free(struct grid *grid)
{
	if (!grid)
		return;
	for (size_t i = 0; i < grid->n_columns; i++)
		free(grid->columns[i].heading);
	free(grid->columns);
	free(grid->stored.data);
	free(grid);
}

enum grid_style grid_style(const struct grid *grid)
{
	return grid->style;
}

void grid_column(struct grid *grid, const char *heading, unsigned flags)
{
	char *copy = grid->style == GRID_ALIGNED ? text_safe(heading) : must(strdup(heading));

	if (grid->n_columns == grid->room_for_columns) {
		grid->room_for_columns = 2 * grid->room_for_columns + 1;
		grid->columns = must(reallocarray(grid->columns, grid->room_for_columns,
						  sizeof(*grid->columns)));
	}
	grid->columns[grid->n_columns++] = (struct column){
		.heading = copy,
		.flags = flags,
		.width = text_width(copy),
		.used = !(flags & GRID_OPTIONAL),
	};
}

size_t grid_columns(const struct grid *grid)
{
	return grid->n_columns;
}

void grid_show(struct grid *grid, size_t column, bool shown)
{
	grid->grown |= shown && grid->columns[column].hidden;
	grid->columns[column].hidden = !shown;
}

void grid_row(struct grid *grid)
{
	if (grid->n_rows++ > 0)
		buffer_add_byte(&grid->stored, STORED_END);
	else
		buffer_add_text(&grid->stored, "");
	grid->next = 0;
}

size_t grid_rows(const struct grid *grid)
{
	return grid->n_rows;
}

static void widen(struct grid *grid, struct column *column, size_t width)
{
	bool wider = width > column->width && width <= WIDEST_COLUMN;

	if (wider)
		column->width = width;
	grid->grown |= !column->hidden && (wider || !column->used);
	column->used = true;
}

static void add_cell(struct grid *grid, const char *text, bool runs_on)
{
	const char start[] = { runs_on ? STORED_RUNNING_ON : STORED_TEXT, '\0' };
	char *safe;

	assert(grid->n_rows > 0 && grid->next < grid->n_columns);
	grid->next++;
	if (!text || !*text) {
		buffer_add_byte(&grid->stored, STORED_BLANK);
		grid->last_mark = 0;
		return;
	}
	safe = grid->style == GRID_ALIGNED ? text_safe(text) : NULL;
	text = safe ? safe : text;
	buffer_add(&grid->stored, start, sizeof(start));
	grid->last_mark = grid->stored.size - 1;
	buffer_add(&grid->stored, text, strlen(text) + 1);
	if (safe && !runs_on)
		widen(grid, &grid->columns[grid->next - 1], text_width(safe));
	free(safe);
}

/* Reads the row that is stored at `at`, and returns where the next is. */
static const char *load_row(const struct grid *grid, const char *at, struct cell *cells)
{
	memset(cells, 0, grid->n_columns * sizeof(*cells));
	for (; *at != STORED_END; at++, cells++) {
		if (*at == STORED_BLANK)
			continue;
		*cells = (struct cell){ at + 2, at[1], *at == STORED_RUNNING_ON };
		at += 2 + strlen(at + 2);
	}
	return at + 1;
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

/* As units_plain(), but quick enough for a million lines. */
static const char *plain(char out[UNITS_SIZE], double value)
{
	char *end;

	if (!isfinite(value))
		return NULL;
	end = digits_real(out, value);
	*(memcmp(end - 2, ".0", 2) == 0 ? end - 2 : end) = '\0';
	return out;
}

void grid_number(struct grid *grid, enum figure figure, double value, const char *unit)
{
	char text[UNITS_SIZE];

	if (grid->style == GRID_CSV || (figure == FIGURE_ID && isfinite(value)))
		grid_text(grid, plain(text, value));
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

	if (grid->style == GRID_CSV || figure == FIGURE_ID) {
		*digits_int(text, value) = '\0';
		grid_text(grid, text);
	} else if (figure == FIGURE_VALUE) {
		grid_text(grid, units_exact(text, value, unit));
	} else {
		grid_number(grid, figure, (double)value, unit);
	}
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
	if (grid->last_mark)
		grid->stored.data[grid->last_mark] = mark;
	grid->grown |= !column->marked;
	column->marked = true;
}

static size_t column_span(const struct column *column)
{
	return column->used && !column->hidden ? column->width + column->marked + GAP : 0;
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
	for (; line->at < start; line->at++)
		(void)putc_unlocked(' ', line->out);
	(void)fputs_unlocked(cell->text, line->out);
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

		if (column->hidden)
			continue;
		if (ditto && above && !same_text(&cells[i], &above[i]))
			above = NULL;
		if (cells[i].text && !(ditto && above) && (column->used || cells[i].runs_on))
			put_cell(&line, column, start, &cells[i]);
		start += column_span(column);
	}
}

static bool looks_like_formula(const char *text)
{
	double number;

	return *text && strchr("=+-@\t\r", *text) && units_parse_number(text, NULL, &number) < 0;
}

static void print_csv_field(FILE *out, const char *text)
{
	bool quoted = strpbrk(text, "\",\r\n") != NULL;

	if (quoted)
		(void)putc('"', out);
	if (looks_like_formula(text))
		(void)putc('\'', out);
	for (; *text; text++) {
		if (*text == '"')
			(void)putc('"', out);
		(void)putc_unlocked(*text, out);
	}
	if (quoted)
		(void)putc('"', out);
}

static void print_csv(const struct grid *grid, const struct cell *cells, bool terminal, FILE *out)
{
	bool first = true;

	for (size_t i = 0; i < grid->n_columns; i++) {
		char *safe;

		if (grid->columns[i].hidden)
			continue;
		if (!first)
			(void)putc_unlocked(',', out);
		first = false;
		safe = terminal ? text_safe(cells[i].text) : NULL;
		if (cells[i].text)
			print_csv_field(out, safe ? safe : cells[i].text);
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
	struct cell *two_rows = must(calloc(2 * grid->n_columns + 1, sizeof(*two_rows)));
	const char *stored = grid->stored.data;
	const struct cell *above = NULL;
	bool terminal = isatty(fileno(out));

	if (headings && has_headings(grid) && (grid->n_rows > 0 || grid->style == GRID_CSV))
		print_headings(grid, terminal, out);
	for (size_t row = 0; row < grid->n_rows; row++) {
		struct cell *cells = two_rows + row % 2 * grid->n_columns;

		stored = load_row(grid, stored, cells);
		if (grid->style == GRID_CSV)
			print_csv(grid, cells, terminal, out);
		else
			print_aligned(grid, cells, terminal ? above : NULL, out);
		(void)putc('\n', out);
		above = cells;
	}
	free(two_rows);
}

void grid_print(const struct grid *grid, FILE *out)
{
	print(grid, true, out);
}

void grid_flush(struct grid *grid, bool headings, FILE *out)
{
	print(grid, headings || (grid->grown && grid->style == GRID_ALIGNED), out);
	grid->grown = false;
	grid_clear(grid);
}

void grid_clear(struct grid *grid)
{
	grid->n_rows = grid->stored.size = 0;
}

void grid_reserve(struct grid *grid, size_t width)
{
	struct column *column = &grid->columns[grid->n_columns - 1];

	if (width > column->width)
		column->width = width;
}
