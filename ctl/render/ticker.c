/* ctl/render/ticker.c: lays out each reply of `watch` as one wide line, or as a line a series. */
#include "ctl/render/ticker.h"

#include "base/memory.h"
#include "ctl/cli/text.h"
#include "ctl/render/owner.h"

#include <stdlib.h>
#include <unistd.h>

#define LINES_UNDER_HEADINGS 22
#define FIGURE_WIDTH 11

/* While its shape is TICKER_FITTING, it fills both tables. */
struct ticker {
	struct ticker_options options;
	const json_t *members;
	size_t lines; /* Since the headings. */

	struct listing tall;

	struct grid *wide;
	struct buffer headings; /* That `wide` has, each with a NUL. */
	struct buffer cells; /* Of this reply. Three texts each: owner, SERIES:FIELD and value. */
	json_t *first_owner;
	bool several_owners;
};

struct ticker *ticker_new(const struct ticker_options *options)
{
	struct ticker *ticker = must(calloc(1, sizeof(*ticker)));

	ticker->options = *options;
	ticker->tall.grid = grid_new(options->style);
	return ticker;
}

void ticker_free(struct ticker *ticker)
{
	if (!ticker)
		return;
	listing_done(&ticker->tall);
	grid_free(ticker->wide);
	buffer_done(&ticker->headings);
	buffer_done(&ticker->cells);
	json_decref(ticker->first_owner);
	free(ticker);
}

static void start_line(const struct ticker *ticker, struct grid *grid)
{
	grid_row(grid);
	grid_time(grid_under(grid, "time", "TIME", GRID_DITTO),
		  json_object_get(ticker->members, "time"), false);
}

static void end_line(const struct ticker *ticker, struct grid *grid)
{
	grid_member(grid, ticker->members, "stale", NULL, FIGURE_PLAIN, NULL);
}

static void add_long_line(struct ticker *ticker, const json_t *row, const json_t *over)
{
	start_line(ticker, ticker->tall.grid);
	listing_cells(&ticker->tall, row);
	for (size_t i = 0; i < ticker->options.fields->n; i++) {
		const struct field *field = &ticker->options.fields->items[i];

		field_cell(ticker->tall.grid, field, row_field(row, over, field),
			   row_field_unit(row, field));
		grid_reserve(ticker->tall.grid, FIGURE_WIDTH);
	}
	end_line(ticker, ticker->tall.grid);
}

static void add_wide_cells(struct ticker *ticker, const json_t *row, const json_t *over)
{
	char *owner = owner_text(row), *series = row_series(row), text[UNITS_SIZE];
	bool csv = ticker->options.style == GRID_CSV;

	if (!ticker->first_owner)
		ticker->first_owner = owner_copy(row);
	ticker->several_owners = ticker->several_owners || owner_compare(ticker->first_owner, row);
	for (size_t i = 0; i < ticker->options.fields->n; i++) {
		const struct field *field = &ticker->options.fields->items[i];

		if (field_applies(field, row_series_kind(row)))
			buffer_add_format(&ticker->cells, "%s%c%s:%s%c%s%c", owner, '\0', series,
					  field->name, '\0',
					  format_member(text,
							csv ? FIGURE_PLAIN : field_figure(field),
							row_field(row, over, field),
							row_field_unit(row, field)),
					  '\0');
	}
	free(series);
	free(owner);
}

/* The text at *at of a list of them, and moves past it. */
static const char *take(const struct buffer *texts, size_t *at)
{
	const char *text = texts->data + *at;

	*at += strlen(text) + 1;
	return text;
}

/* A column is headed SERIES:FIELD, as `check` has it, after the owner if there are several. */
static void renew_headings(struct ticker *ticker)
{
	struct buffer headings = { 0 };

	buffer_add_text(&headings, "");
	for (size_t at = 0; at < ticker->cells.size; (void)take(&ticker->cells, &at)) {
		const char *owner = take(&ticker->cells, &at);

		if (ticker->several_owners)
			buffer_add_format(&headings, "%s/", owner);
		buffer_add_format(&headings, "%s%c", take(&ticker->cells, &at), '\0');
	}
	if (!ticker->wide || headings.size != ticker->headings.size ||
	    memcmp(headings.data, ticker->headings.data, headings.size) != 0) {
		grid_free(ticker->wide);
		ticker->wide = grid_new(ticker->options.style);
		ticker->lines = 0;
	}
	buffer_done(&ticker->headings);
	ticker->headings = headings;
}

static void add_wide_line(struct ticker *ticker)
{
	renew_headings(ticker);
	start_line(ticker, ticker->wide);
	for (size_t at = 0, heading_at = 0; at < ticker->cells.size;) {
		const char *heading = take(&ticker->headings, &heading_at);

		(void)take(&ticker->cells, &at);
		(void)take(&ticker->cells, &at);
		grid_text(grid_under(ticker->wide, heading, heading, GRID_RIGHT),
			  take(&ticker->cells, &at));
		grid_reserve(ticker->wide, FIGURE_WIDTH);
	}
	end_line(ticker, ticker->wide);
}

void ticker_start(struct ticker *ticker, const json_t *members)
{
	ticker->members = members;
	ticker->cells.size = 0;
	json_decref(ticker->first_owner);
	ticker->first_owner = NULL;
	ticker->several_owners = false;
	grid_clear(ticker->tall.grid);
}

void ticker_add(struct ticker *ticker, const json_t *row)
{
	const json_t *over = row_over(row, ticker->options.horizon);

	if (ticker->options.shape != TICKER_WIDE)
		add_long_line(ticker, row, over);
	if (ticker->options.shape != TICKER_LONG)
		add_wide_cells(ticker, row, over);
}

void ticker_print(struct ticker *ticker)
{
	bool scrolls_away = ticker->options.style == GRID_ALIGNED && isatty(STDOUT_FILENO);
	enum ticker_shape *shape = &ticker->options.shape;
	struct grid *grid;
	size_t added;

	if (*shape != TICKER_LONG)
		add_wide_line(ticker);
	if (*shape == TICKER_FITTING && grid_width(ticker->wide) > text_columns(stdout)) {
		*shape = TICKER_LONG;
		ticker->lines = 0;
	}
	grid = *shape == TICKER_LONG ? ticker->tall.grid : ticker->wide;
	added = grid_rows(grid);
	if (scrolls_away && ticker->lines + added > LINES_UNDER_HEADINGS)
		ticker->lines = 0;
	grid_flush(grid, ticker->lines == 0, stdout);
	ticker->lines += added;
}
