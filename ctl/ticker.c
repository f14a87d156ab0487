#include "ctl/ticker.h"

#include "ctl/command.h"
#include "ctl/field.h"
#include "ctl/row.h"
#include "ctl/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINES_UNDER_HEADINGS 22
#define FIGURE_WIDTH 11

struct ticker {
	enum grid_style style;
	enum ticker_shape shape;
	const json_t *field_names;
	const char *horizon;
	struct grid *grid;
	json_t *headings; /* Of the wide table. NULL for the long one. */
	unsigned owner_columns;
	size_t lines; /* Since the headings. */
};

struct ticker *ticker_new(enum grid_style style, enum ticker_shape shape, const json_t *field_names,
			  const char *horizon)
{
	struct ticker *ticker = must(malloc(sizeof(*ticker)));

	*ticker = (struct ticker){
		.style = style, .shape = shape, .field_names = field_names, .horizon = horizon
	};
	return ticker;
}

static void drop_table(struct ticker *ticker)
{
	grid_free(ticker->grid);
	json_decref(ticker->headings);
	ticker->grid = NULL;
	ticker->headings = NULL;
}

void ticker_free(struct ticker *ticker)
{
	drop_table(ticker);
	free(ticker);
}

static bool shows(const struct ticker *ticker, const struct field *field, unsigned kinds)
{
	static const char *const usual[] = { "value", "rate", "avg", "p99" };
	json_t *name;
	size_t i;

	if (!(field->kinds & kinds))
		return false;
	json_array_foreach(ticker->field_names, i, name)
		if (field_find(json_string_value(name)) == field)
			return true;
	if (json_array_size(ticker->field_names) > 0)
		return false;
	if (kinds == KINDS_LEVEL)
		return strcmp(field->name, "value") == 0;
	for (i = 0; i < sizeof(usual) / sizeof(*usual); i++)
		if (strcmp(field->name, usual[i]) == 0)
			return true;
	return false;
}

static void start_table(struct ticker *ticker)
{
	drop_table(ticker);
	ticker->grid = grid_new(ticker->style);
	ticker->lines = 0;
	grid_column(ticker->grid, ticker->style == GRID_CSV ? "time" : "TIME", GRID_DITTO);
}

static void start_line(const struct ticker *ticker, const json_t *reply)
{
	char clock[TEXT_CLOCK_SIZE];

	grid_row(ticker->grid);
	if (ticker->style == GRID_CSV) {
		grid_json(ticker->grid, FIGURE_VALUE, json_object_get(reply, "time"), NULL);
		return;
	}
	grid_text(ticker->grid, text_clock(clock, row_number(reply, "time"), false));
}

static void end_line(const struct ticker *ticker, const json_t *reply)
{
	if (ticker->style == GRID_CSV)
		grid_json(ticker->grid, FIGURE_VALUE, json_object_get(reply, "stale"), NULL);
	else
		grid_rest(ticker->grid, row_number(reply, "stale") > 0 ? "stale" : NULL);
}

static void add_last_column(const struct ticker *ticker)
{
	grid_column(ticker->grid, ticker->style == GRID_CSV ? "stale" : "", GRID_OPTIONAL);
}

static bool has_several_owners(const json_t *rows)
{
	for (size_t i = 1; i < json_array_size(rows); i++)
		if (row_compare_owners(json_array_get(rows, 0), json_array_get(rows, i)) != 0)
			return true;
	return false;
}

/* Each is SERIES:FIELD, as `check` has it. */
static json_t *wide_headings(const struct ticker *ticker, const json_t *rows)
{
	bool names_owners = has_several_owners(rows);
	json_t *headings = json_array(), *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		char *series = row_series(row), *owner = row_owner(row);

		for (const struct field *field = fields; field->name; field++)
			if (shows(ticker, field, row_kind(row)))
				(void)json_array_append_new(
					headings,
					json_sprintf("%s%s%s:%s", names_owners ? owner : "",
						     names_owners ? "/" : "", series, field->name));
		free(owner);
		free(series);
	}
	return headings;
}

static void add_wide_line(struct ticker *ticker, const json_t *reply, const json_t *rows)
{
	json_t *headings = wide_headings(ticker, rows), *item;
	size_t i;

	if (!json_equal(headings, ticker->headings)) {
		start_table(ticker);
		ticker->headings = json_incref(headings);
		json_array_foreach(headings, i, item) {
			grid_column(ticker->grid, json_string_value(item), GRID_RIGHT);
			grid_reserve(ticker->grid, FIGURE_WIDTH);
		}
		add_last_column(ticker);
	}
	json_decref(headings);
	start_line(ticker, reply);
	json_array_foreach(rows, i, item)
		for (const struct field *field = fields; field->name; field++)
			if (shows(ticker, field, row_kind(item)))
				field_cell(ticker->grid, field, item,
					   row_over(item, ticker->horizon));
	end_line(ticker, reply);
}

static unsigned owner_columns_for(const struct ticker *ticker, const json_t *rows)
{
	struct grid *scratch = grid_new(ticker->style);
	unsigned columns = row_owner_columns(scratch, rows);

	grid_free(scratch);
	return columns;
}

static void add_long_lines(struct ticker *ticker, const json_t *reply, const json_t *rows)
{
	bool csv = ticker->style == GRID_CSV;
	json_t *row;
	size_t i;

	if (!ticker->grid || ticker->headings ||
	    owner_columns_for(ticker, rows) & ~ticker->owner_columns) {
		start_table(ticker);
		ticker->owner_columns = row_series_columns(ticker->grid, rows);
		for (const struct field *field = fields; field->name; field++) {
			if (!shows(ticker, field, ~0u))
				continue;
			grid_column(ticker->grid, csv ? field->name : field->heading,
				    GRID_RIGHT | GRID_OPTIONAL);
			grid_reserve(ticker->grid, FIGURE_WIDTH);
		}
		add_last_column(ticker);
	}
	json_array_foreach(rows, i, row) {
		start_line(ticker, reply);
		row_series_cells(ticker->grid, ticker->owner_columns, row);
		for (const struct field *field = fields; field->name; field++)
			if (shows(ticker, field, ~0u))
				field_cell(ticker->grid, field, row,
					   row_over(row, ticker->horizon));
		end_line(ticker, reply);
	}
}

void ticker_print(struct ticker *ticker, const json_t *reply, FILE *out)
{
	const json_t *rows = json_object_get(reply, "rows");
	bool scrolls_away = ticker->style == GRID_ALIGNED && isatty(fileno(out));
	size_t added;

	if (ticker->shape != TICKER_LONG)
		add_wide_line(ticker, reply, rows);
	if (ticker->shape == TICKER_FITTING && grid_width(ticker->grid) > text_columns(out))
		ticker->shape = TICKER_LONG;
	if (ticker->shape == TICKER_LONG)
		add_long_lines(ticker, reply, rows);
	added = grid_rows(ticker->grid);
	if (scrolls_away && ticker->lines + added > LINES_UNDER_HEADINGS)
		ticker->lines = 0;
	grid_flush(ticker->grid, ticker->lines == 0, out);
	ticker->lines += added;
}
