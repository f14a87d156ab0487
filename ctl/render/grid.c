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

/* Follows the text of a marked cell. Safe text never has it. */
#define MARK '\1'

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
	struct buffer cells;  /* Their texts, each with a NUL. They are safe, but for CSV. */
	struct buffer starts; /* Where each row starts in them. */
	size_t next;	      /* The column of the next cell. */
	bool grown;	      /* Since the headings were last printed. */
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
	buffer_done(&grid->column_bytes);
	buffer_done(&grid->cells);
	buffer_done(&grid->starts);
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

void grid_reserve(struct grid *grid, size_t width)
{
	struct grid_column *column = &grid->columns[grid->next - 1];

	if (width > column->width)
		column->width = width;
}

void grid_row(struct grid *grid)
{
	buffer_add(&grid->starts, &grid->cells.size, sizeof(size_t));
	grid->next = 0;
}

size_t grid_rows(const struct grid *grid)
{
	return BUFFER_COUNT(&grid->starts, size_t);
}

void grid_clear(struct grid *grid)
{
	grid->cells.size = grid->starts.size = 0;
}

static void widen(struct grid *grid, struct grid_column *column, size_t width)
{
	bool wider = width > column->width && width <= WIDEST_COLUMN;

	if (wider)
		column->width = width;
	grid->grown |= !column->hidden && (wider || !column->used);
	column->used = true;
}

void grid_text(struct grid *grid, const char *text)
{
	struct grid_column *column;
	char *safe = NULL;

	assert(grid_rows(grid) > 0 && grid->next < grid->n_columns);
	column = &grid->columns[grid->next++];
	if (!text || !column->heading)
		text = "";
	if (*text && grid->style != GRID_CSV) {
		text = safe = text_safe(text);
		widen(grid, column, text_width(safe));
	}
	buffer_add(&grid->cells, text, strlen(text) + 1);
	free(safe);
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

void grid_mark(struct grid *grid)
{
	assert(grid->next > 0 && grid->style == GRID_ALIGNED);
	grid->cells.data[grid->cells.size - 1] = MARK;
	buffer_add_byte(&grid->cells, '\0');
	grid->columns[grid->next - 1].marked = true;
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

/* The cells of one row that are still to be read. */
struct grid_cells {
	const char *at, *end;
};

static const char *next_cell(struct grid_cells *cells)
{
	const char *text = cells->at < cells->end ? cells->at : "";

	if (cells->at < cells->end)
		cells->at += strlen(text) + 1;
	return text;
}

/* It pads only before text, so that no line ends in blanks. With `above`, cells that only repeat
 * that row are left out. */
static void print_aligned(const struct grid *grid, struct grid_cells cells, struct grid_cells above,
			  FILE *out)
{
	bool repeats = above.at != NULL;
	size_t printed = 0, start = 0;

	for (size_t i = 0; i < grid->n_columns; start += column_span(&grid->columns[i++])) {
		const struct grid_column *column = &grid->columns[i];
		const char *text = next_cell(&cells), *earlier = next_cell(&above);
		bool ditto = column->flags & GRID_DITTO, marked = strchr(text, MARK);
		size_t width = text_width(text) - marked, from = start;

		repeats = repeats && (!ditto || column->hidden || strcmp(text, earlier) == 0);
		if (!*text || column_span(column) == 0 || (ditto && repeats))
			continue;
		if (column->flags & GRID_RIGHT && width < column->width)
			from += column->width - width;
		if (printed > 0 && from < printed + GAP)
			from = printed + GAP;
		for (; printed < from; printed++)
			(void)putc_unlocked(' ', out);
		for (; *text; text++)
			(void)putc_unlocked(*text == MARK ? '~' : *text, out);
		printed += width + marked;
	}
}

/* Quoted as RFC 4180 asks. What a spreadsheet would run as a formula gets a leading apostrophe. */
static void print_csv_field(FILE *out, const char *text)
{
	bool quoted = strpbrk(text, "\",\r\n") != NULL;
	double number;

	if (quoted)
		(void)putc('"', out);
	if (*text && strchr("=+-@\t\r", *text) && units_parse_number(text, NULL, &number) < 0)
		(void)putc('\'', out);
	for (; *text; text++) {
		if (*text == '"')
			(void)putc('"', out);
		(void)putc_unlocked(*text, out);
	}
	if (quoted)
		(void)putc('"', out);
}

static void print_csv(const struct grid *grid, struct grid_cells cells, bool terminal, FILE *out)
{
	for (size_t i = 0, n_printed = 0; i < grid->n_columns; i++) {
		const char *text = next_cell(&cells);
		char *safe;

		if (grid->columns[i].hidden)
			continue;
		if (n_printed++ > 0)
			(void)putc_unlocked(',', out);
		safe = terminal ? text_safe(text) : NULL;
		print_csv_field(out, safe ? safe : text);
		free(safe);
	}
}

/* With no cells at all, it prints the line under the headings. */
static void print_markdown(const struct grid *grid, struct grid_cells cells, FILE *out)
{
	for (size_t i = 0; i < grid->n_columns; i++) {
		const char *rule = grid->columns[i].flags & GRID_RIGHT ? "---:" : "---";
		char *text = text_markdown(cells.at ? next_cell(&cells) : rule);

		if (column_span(&grid->columns[i]) > 0)
			(void)fprintf(out, "| %s ", text);
		free(text);
	}
	(void)putc('|', out);
}

static void print_cells(const struct grid *grid, struct grid_cells cells, struct grid_cells above,
			bool terminal, FILE *out)
{
	if (grid->style == GRID_CSV)
		print_csv(grid, cells, terminal, out);
	else if (grid->style == GRID_MARKDOWN)
		print_markdown(grid, cells, out);
	else
		print_aligned(grid, cells, terminal ? above : (struct grid_cells){ 0 }, out);
}

/* Prints nothing if all are blank. */
static void print_headings(const struct grid *grid, bool terminal, FILE *out)
{
	bool bold = grid->style == GRID_ALIGNED && text_wants_color(out);
	const struct grid_cells none = { 0 };
	struct buffer texts = { 0 };

	for (size_t i = 0; i < grid->n_columns; i++)
		buffer_add_format(&texts, "%s%c",
				  grid->columns[i].heading ? grid->columns[i].heading : "", '\0');
	if (texts.size > grid->n_columns) {
		(void)fputs(bold ? "\033[1m" : "", out);
		print_cells(grid, (struct grid_cells){ texts.data, texts.data + texts.size }, none,
			    terminal, out);
		(void)fputs(bold ? "\033[m\n" : "\n", out);
	}
	if (grid->style == GRID_MARKDOWN) {
		print_markdown(grid, none, out);
		(void)putc('\n', out);
	}
	buffer_done(&texts);
}

static void print_rows(const struct grid *grid, bool headings, FILE *out)
{
	const size_t *starts = BUFFER_ITEMS(&grid->starts, size_t), n = grid_rows(grid);
	bool terminal = isatty(fileno(out));
	struct grid_cells above = { 0 };

	if (headings && (n > 0 || grid->style == GRID_CSV))
		print_headings(grid, terminal, out);
	for (size_t i = 0; i < n; i++) {
		const char *texts = grid->cells.data ? grid->cells.data : "";
		struct grid_cells cells = {
			texts + starts[i], texts + (i + 1 < n ? starts[i + 1] : grid->cells.size)
		};

		print_cells(grid, cells, above, terminal, out);
		(void)putc('\n', out);
		above = cells;
	}
}

void grid_print(const struct grid *grid, FILE *out)
{
	print_rows(grid, true, out);
}

void grid_flush(struct grid *grid, bool headings, FILE *out)
{
	print_rows(grid, headings || (grid->grown && grid->style == GRID_ALIGNED), out);
	grid->grown = false;
	grid_clear(grid);
}
