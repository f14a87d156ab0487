#include "ctl/render/ticker.h"

#include "ctl/cli/command.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/render/field.h"
#include "ctl/render/listing.h"
#include "ctl/render/owner.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINES_UNDER_HEADINGS 22
#define FIGURE_WIDTH 11

/* A column of the wide table. Its heading is SERIES:FIELD, as `check` has it, after the owner if
 * there are several. */
struct wide_cell {
	const struct field *field;
	json_t *owner, *series;
	json_t *value, *unit;
	unsigned kind;
};

struct ticker {
	enum grid_style style;
	enum ticker_shape shape;
	unsigned chosen; /* A bit for each of fields[], or 0 for each kind's usual ones. */
	const char *horizon;
	const json_t *members;
	size_t lines; /* Since the headings. */

	struct grid *wide;
	struct buffer headings; /* That it has, each with a NUL. */
	struct buffer cells;	/* Of this reply. */
	json_t *first_row;
	bool several_owners;
	json_t *rows; /* While they may yet need a line each. */

	struct listing listing; /* The long table. */
};

struct ticker *ticker_new(enum grid_style style, enum ticker_shape shape, const json_t *field_names,
			  const char *horizon)
{
	struct ticker *ticker = must(malloc(sizeof(*ticker)));
	json_t *name;
	size_t i;

	*ticker = (struct ticker){
		.style = style, .shape = shape, .horizon = horizon, .rows = json_array()
	};
	json_array_foreach(field_names, i, name)
		ticker->chosen |= 1u << (field_find(json_string_value(name)) - fields);
	return ticker;
}

static struct wide_cell *wide_cells(const struct ticker *ticker, size_t *ret_n)
{
	*ret_n = ticker->cells.size / sizeof(struct wide_cell);
	return (void *)ticker->cells.data;
}

static void forget_reply(struct ticker *ticker)
{
	size_t n;

	for (struct wide_cell *cell = wide_cells(ticker, &n); n-- > 0; cell++) {
		json_decref(cell->owner);
		json_decref(cell->series);
		json_decref(cell->value);
		json_decref(cell->unit);
	}
	ticker->cells.size = 0;
	json_decref(ticker->first_row);
	ticker->first_row = NULL;
	ticker->several_owners = false;
	(void)json_array_clear(ticker->rows);
}

void ticker_free(struct ticker *ticker)
{
	forget_reply(ticker);
	json_decref(ticker->rows);
	free(ticker->cells.data);
	free(ticker->headings.data);
	grid_free(ticker->wide);
	listing_done(&ticker->listing);
	free(ticker);
}

static bool shows(const struct ticker *ticker, const struct field *field, unsigned kinds)
{
	if (!(field->kinds & kinds))
		return false;
	if (ticker->chosen)
		return ticker->chosen & 1u << (field - fields);
	if (kinds == KINDS_LEVEL)
		return strcmp(field->name, "value") == 0;
	return strcmp(field->name, "value") == 0 || strcmp(field->name, "rate") == 0 ||
	       strcmp(field->name, "avg") == 0 || strcmp(field->name, "p99") == 0;
}

static struct grid *start_table(struct ticker *ticker)
{
	struct grid *grid = grid_new(ticker->style);

	grid_column(grid, ticker->style == GRID_CSV ? "time" : "TIME", GRID_DITTO);
	ticker->lines = 0;
	return grid;
}

static void add_last_column(struct grid *grid)
{
	grid_column(grid, grid_style(grid) == GRID_CSV ? "stale" : "", GRID_OPTIONAL);
}

static void start_line(const struct ticker *ticker, struct grid *grid)
{
	char clock[TEXT_CLOCK_SIZE];

	grid_row(grid);
	if (ticker->style == GRID_CSV)
		grid_json(grid, FIGURE_VALUE, json_object_get(ticker->members, "time"), NULL);
	else
		grid_text(grid, text_clock(clock, row_number(ticker->members, "time"), false));
}

static void end_line(const struct ticker *ticker, struct grid *grid)
{
	if (ticker->style == GRID_CSV)
		grid_json(grid, FIGURE_VALUE, json_object_get(ticker->members, "stale"), NULL);
	else
		grid_rest(grid, row_number(ticker->members, "stale") > 0 ? "stale" : NULL);
}

static void start_long_table(struct ticker *ticker)
{
	struct grid *grid = start_table(ticker);

	listing_init(&ticker->listing, grid);
	for (const struct field *field = fields; field->name; field++) {
		if (!shows(ticker, field, ~0u))
			continue;
		grid_column(grid, ticker->style == GRID_CSV ? field->name : field->heading,
			    GRID_RIGHT | GRID_OPTIONAL);
		grid_reserve(grid, FIGURE_WIDTH);
	}
	add_last_column(grid);
}

static void add_long_line(struct ticker *ticker, const json_t *row)
{
	if (!ticker->listing.grid)
		start_long_table(ticker);
	start_line(ticker, ticker->listing.grid);
	listing_cells(&ticker->listing, row);
	for (const struct field *field = fields; field->name; field++)
		if (shows(ticker, field, ~0u))
			field_cell(ticker->listing.grid, field, row,
				   row_over(row, ticker->horizon));
	end_line(ticker, ticker->listing.grid);
}

static void turn_long(struct ticker *ticker)
{
	ticker->shape = TICKER_LONG;
	for (size_t i = 0; i < json_array_size(ticker->rows); i++)
		add_long_line(ticker, json_array_get(ticker->rows, i));
	forget_reply(ticker);
}

static json_t *string_of(char *text)
{
	json_t *string = json_string(text);

	free(text);
	return string;
}

static void add_wide_cells(struct ticker *ticker, json_t *row)
{
	struct wide_cell cell = { .owner = string_of(owner_text(row)),
				  .series = string_of(row_series(row)),
				  .unit = json_object_get(row, "unit"),
				  .kind = row_kind(row) };

	if (!ticker->first_row)
		ticker->first_row = json_incref(row);
	if (!ticker->several_owners)
		ticker->several_owners = owner_compare(ticker->first_row, row) != 0;
	for (cell.field = fields; cell.field->name; cell.field++) {
		if (!shows(ticker, cell.field, cell.kind))
			continue;
		cell.value =
			json_incref(field_value(cell.field, row, row_over(row, ticker->horizon)));
		json_incref(cell.owner);
		json_incref(cell.series);
		json_incref(cell.unit);
		buffer_add(&ticker->cells, &cell, sizeof(cell));
	}
	json_decref(cell.owner);
	json_decref(cell.series);
}

static struct buffer wide_headings(const struct ticker *ticker)
{
	struct buffer headings = { 0 };
	size_t n;

	buffer_add_text(&headings, "");
	for (const struct wide_cell *cell = wide_cells(ticker, &n); n-- > 0; cell++) {
		if (ticker->several_owners) {
			buffer_add_text(&headings, json_string_value(cell->owner));
			buffer_add_byte(&headings, '/');
		}
		buffer_add_text(&headings, json_string_value(cell->series));
		buffer_add_byte(&headings, ':');
		buffer_add(&headings, cell->field->name, strlen(cell->field->name) + 1);
	}
	return headings;
}

static void add_wide_line(struct ticker *ticker)
{
	struct buffer headings = wide_headings(ticker);
	size_t n;

	if (!ticker->wide || headings.size != ticker->headings.size ||
	    memcmp(headings.data, ticker->headings.data, headings.size) != 0) {
		grid_free(ticker->wide);
		ticker->wide = start_table(ticker);
		for (size_t at = 0; at < headings.size; at += strlen(headings.data + at) + 1) {
			grid_column(ticker->wide, headings.data + at, GRID_RIGHT);
			grid_reserve(ticker->wide, FIGURE_WIDTH);
		}
		add_last_column(ticker->wide);
		if (headings.size == 0)
			notice("no series that matches has any of those fields");
	}
	free(ticker->headings.data);
	ticker->headings = headings;
	start_line(ticker, ticker->wide);
	for (const struct wide_cell *cell = wide_cells(ticker, &n); n-- > 0; cell++)
		grid_json(ticker->wide, cell->field->figure, cell->value,
			  field_unit_in(cell->field, cell->kind, cell->unit));
	end_line(ticker, ticker->wide);
}

void ticker_start(struct ticker *ticker, const json_t *members)
{
	ticker->members = members;
	forget_reply(ticker);
	if (ticker->listing.grid)
		grid_clear(ticker->listing.grid);
}

void ticker_add(struct ticker *ticker, json_t *row)
{
	if (ticker->shape == TICKER_LONG) {
		add_long_line(ticker, row);
		return;
	}
	add_wide_cells(ticker, row);
	if (ticker->shape == TICKER_WIDE)
		return;
	(void)json_array_append(ticker->rows, row);
	if (ticker->cells.size / sizeof(struct wide_cell) * FIGURE_WIDTH > text_columns(stdout))
		turn_long(ticker);
}

void ticker_print(struct ticker *ticker)
{
	bool scrolls_away = ticker->style == GRID_ALIGNED && isatty(STDOUT_FILENO);
	struct grid *grid;
	size_t added;

	if (ticker->shape != TICKER_LONG)
		add_wide_line(ticker);
	if (ticker->shape == TICKER_FITTING && grid_width(ticker->wide) > text_columns(stdout))
		turn_long(ticker);
	grid = ticker->shape == TICKER_LONG ? ticker->listing.grid : ticker->wide;
	added = grid_rows(grid);
	if (scrolls_away && ticker->lines + added > LINES_UNDER_HEADINGS)
		ticker->lines = 0;
	grid_flush(grid, ticker->lines == 0, stdout);
	ticker->lines += added;
}
