/* ctl/render/grid.c: keeps a table's cells as text, and prints them in one of the styles. */
#include "ctl/render/grid.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"

#include <assert.h>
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

struct grid_cell {
	const char *text; /* NULL is blank. In an aligned table it is safe. */
	char mark;
	bool runs_on;
};

struct grid_column {
	char *heading; /* NULL if this style lacks the column. */
	unsigned flags;
	size_t width;
	bool used, hidden;
	bool marked; /* It has a place for marks, beyond its width. */
};

struct grid {
	enum grid_style style;
	struct buffer column_bytes;
	struct grid_column *columns; /* In those. */
	size_t n_columns;
	struct buffer stored;
	size_t n_rows;
	size_t next;	  /* The column of the next cell. */
	size_t last_mark; /* Where the last cell's is stored, or 0 if that is blank. */
	bool grown;	  /* Since the headings were last printed. */
};

/* Pads only before text, so that no line ends in blanks. */
struct grid_line {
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
	struct grid_column column = {
		.heading = !heading		     ? NULL
			   : grid->style == GRID_CSV ? must(strdup(heading))
						     : text_safe(heading),
		.flags = flags,
		.used = !(flags & GRID_OPTIONAL),
		.hidden = !heading,
	};

	column.width = heading ? text_width(column.heading) : 0;
	buffer_add(&grid->column_bytes, &column, sizeof(column));
	grid->columns = (void *)grid->column_bytes.data;
	grid->n_columns++;
}

struct grid *grid_under(struct grid *grid, const char *key, const char *heading, unsigned flags)
{
	if (grid->next == grid->n_columns)
		grid_column(grid, grid->style == GRID_CSV ? key : heading, flags);
	return grid;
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

static void widen(struct grid *grid, struct grid_column *column, size_t width)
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
	if (!text || !*text || !grid->columns[grid->next - 1].heading) {
		buffer_add_byte(&grid->stored, STORED_BLANK);
		grid->last_mark = 0;
		return;
	}
	safe = grid->style != GRID_CSV ? text_safe(text) : NULL;
	text = safe ? safe : text;
	buffer_add(&grid->stored, start, sizeof(start));
	grid->last_mark = grid->stored.size - 1;
	buffer_add(&grid->stored, text, strlen(text) + 1);
	if (safe && !runs_on)
		widen(grid, &grid->columns[grid->next - 1], text_width(safe));
	free(safe);
}

/* Reads the row that is stored at `at`, and returns where the next is. */
static const char *load_row(const struct grid *grid, const char *at, struct grid_cell *cells)
{
	memset(cells, 0, grid->n_columns * sizeof(*cells));
	for (; *at != STORED_END; at++, cells++) {
		if (*at == STORED_BLANK)
			continue;
		*cells = (struct grid_cell){ at + 2, at[1], *at == STORED_RUNNING_ON };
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

static enum figure in_style(const struct grid *grid, enum figure figure)
{
	return grid->style == GRID_CSV ? FIGURE_PLAIN : figure;
}

void grid_number(struct grid *grid, enum figure figure, double value, const char *unit)
{
	char text[UNITS_SIZE];

	grid_text(grid, format_real(text, in_style(grid, figure), value, unit));
}

void grid_integer(struct grid *grid, enum figure figure, int64_t value, const char *unit)
{
	char text[UNITS_SIZE];

	grid_text(grid, format_integer(text, in_style(grid, figure), value, unit));
}

void grid_json(struct grid *grid, enum figure figure, const json_t *value, const char *unit)
{
	char text[UNITS_SIZE];

	grid_text(grid, format_member(text, in_style(grid, figure), value, unit));
}

void grid_member(struct grid *grid, const json_t *object, const char *key, const char *heading,
		 enum figure figure, const char *unit)
{
	grid_under(grid, key, heading,
		   GRID_OPTIONAL | (figure == FIGURE_TEXT ? GRID_LEFT : GRID_RIGHT));
	grid_json(grid, figure, json_object_get(object, key), unit);
}

void grid_time(struct grid *grid, const json_t *time, bool date)
{
	char clock[TEXT_CLOCK_SIZE];

	if (grid->style == GRID_CSV)
		grid_json(grid, FIGURE_VALUE, time, NULL);
	else
		grid_text(grid, text_clock(clock, (double)row_exact(time), date));
}

void grid_remark(struct grid *grid, const char *text)
{
	grid_text(grid_under(grid, NULL, "", GRID_OPTIONAL), text);
}

void grid_mark(struct grid *grid, char mark)
{
	struct grid_column *column;

	assert(grid->next > 0);
	column = &grid->columns[grid->next - 1];
	if (grid->last_mark)
		grid->stored.data[grid->last_mark] = mark;
	grid->grown |= !column->marked;
	column->marked = true;
}

bool grid_is_marked(const struct grid *grid)
{
	for (size_t i = 0; i < grid->n_columns; i++)
		if (grid->columns[i].marked)
			return true;
	return false;
}

static size_t column_span(const struct grid_column *column)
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

static void put_cell(struct grid_line *line, const struct grid_column *column, size_t start,
		     const struct grid_cell *cell)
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

static bool same_text(const struct grid_cell *a, const struct grid_cell *b)
{
	return a->text && b->text ? strcmp(a->text, b->text) == 0 : a->text == b->text;
}

/* `above` is the row whose cells need no repeating, or NULL. */
static void print_aligned(const struct grid *grid, const struct grid_cell *cells,
			  const struct grid_cell *above, FILE *out)
{
	struct grid_line line = { out, 0 };
	size_t start = 0;

	for (size_t i = 0; i < grid->n_columns; i++) {
		const struct grid_column *column = &grid->columns[i];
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

static void print_csv(const struct grid *grid, const struct grid_cell *cells, bool terminal,
		      FILE *out)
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

/* With no cells, it prints the line under the headings. */
static void print_markdown(const struct grid *grid, const struct grid_cell *cells, FILE *out)
{
	for (size_t i = 0; i < grid->n_columns; i++) {
		char *text = cells ? text_markdown(cells[i].text) : NULL;
		const char *rule = grid->columns[i].flags & GRID_RIGHT ? "---:" : "---";

		if (column_span(&grid->columns[i]) > 0)
			(void)fprintf(out, "| %s%s%.1s ", text ? text : rule,
				      cells && cells[i].mark ? "\\" : "",
				      cells ? &cells[i].mark : "");
		free(text);
	}
	(void)putc('|', out);
}

static bool has_heading(const struct grid_column *column)
{
	return column->heading && *column->heading;
}

static void print_headings(const struct grid *grid, bool terminal, FILE *out)
{
	struct grid_cell *cells = must(calloc(grid->n_columns + 1, sizeof(*cells)));
	bool bold = text_wants_color(out);

	for (size_t i = 0; i < grid->n_columns; i++)
		cells[i].text = has_heading(&grid->columns[i]) ? grid->columns[i].heading : NULL;
	if (grid->style == GRID_CSV) {
		print_csv(grid, cells, terminal, out);
	} else if (grid->style == GRID_MARKDOWN) {
		print_markdown(grid, cells, out);
		(void)putc('\n', out);
		print_markdown(grid, NULL, out);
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
		if (has_heading(&grid->columns[i]))
			return true;
	return false;
}

static void print(const struct grid *grid, bool headings, FILE *out)
{
	struct grid_cell *two_rows = must(calloc(2 * grid->n_columns + 1, sizeof(*two_rows)));
	const char *stored = grid->stored.data;
	const struct grid_cell *above = NULL;
	bool terminal = isatty(fileno(out));

	if (headings && has_headings(grid) && (grid->n_rows > 0 || grid->style == GRID_CSV))
		print_headings(grid, terminal, out);
	for (size_t row = 0; row < grid->n_rows; row++) {
		struct grid_cell *cells = two_rows + row % 2 * grid->n_columns;

		stored = load_row(grid, stored, cells);
		if (grid->style == GRID_CSV)
			print_csv(grid, cells, terminal, out);
		else if (grid->style == GRID_MARKDOWN)
			print_markdown(grid, cells, out);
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
	struct grid_column *column = &grid->columns[grid->next - 1];

	if (width > column->width)
		column->width = width;
}
