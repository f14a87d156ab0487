/* ctl/run/timeline.c: a sparkline for each series of a run, from the private daemon's history. */
#include "ctl/run/timeline.h"

#include "base/units.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"
#include "ctl/render/owner.h"
#include "ctl/render/plot.h"
#include "ctl/render/range.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_SECONDS 3
#define MOST_STEPS 40
#define MOST_SERIES 32

struct steps {
	double start; /* Of the first, in Unix seconds. */
	double length;
	size_t n;
};

/* What shows a spike best. */
static const struct field *field_of(enum shm_kind kind)
{
	static const enum field_id wanted[] = { FIELD_MAX, FIELD_SUM };

	for (size_t i = 0; i < sizeof(wanted) / sizeof(*wanted); i++)
		if (field_applies(&field_table[wanted[i]], kind))
			return &field_table[wanted[i]];
	return &field_table[FIELD_VALUE];
}

static void add_line(struct grid *grid, const struct steps *steps, double since, const json_t *row)
{
	const struct field *field = field_of(row_series_kind(row));
	double values[MOST_STEPS + 2], late;
	char *series = row_series(row), *line, after[UNITS_SIZE];
	size_t i, peak = 0;
	json_t *point;

	for (i = 0; i < MOST_STEPS + 2; i++)
		values[i] = NAN;
	json_array_foreach(json_object_get(row, "points"), i, point) {
		double place = floor((range_point_from(point) - steps->start) / steps->length);
		size_t step = (size_t)fmin(fmax(place, 0), (double)steps->n - 1);

		values[step] = fmax(values[step], row_number(point, field->name));
		if (isnan(values[peak]) || values[step] > values[peak])
			peak = step;
	}
	line = plot_sparkline(values, steps->n);
	grid_text(grid, series);
	grid_text(grid, field->name);
	grid_text(grid, line);
	grid_number(grid, FIGURE_VALUE, values[peak], row_field_unit(row, field));
	late = fmax(round(steps->start + (double)peak * steps->length - since), 0);
	grid_text(grid, isnan(values[peak]) ? NULL : units_duration(after, late * 1e9));
	free(line);
	free(series);
}

static void print_table(json_t *rows, const struct steps *steps, double since, FILE *out)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	unsigned columns = owner_columns(grid, rows);
	char length[UNITS_SIZE],
		*heading =
			text_format("IN STEPS OF %s", units_duration(length, steps->length * 1e9));
	json_t *row;
	size_t i;

	grid_column(grid, "SERIES", GRID_LEFT);
	grid_column(grid, "FIELD", GRID_LEFT);
	grid_column(grid, heading, GRID_LEFT);
	grid_column(grid, "PEAK", GRID_RIGHT);
	grid_column(grid, "AFTER", GRID_RIGHT);
	json_array_foreach(rows, i, row) {
		if (i == MOST_SERIES)
			break;
		grid_row(grid);
		owner_cells(grid, columns, row);
		add_line(grid, steps, since, row);
	}
	grid_print(grid, out);
	if (json_array_size(rows) > MOST_SERIES)
		(void)fprintf(out, "Only the first %d series are drawn; --match chooses others.\n",
			      MOST_SERIES);
	(void)fputs(grid_rows(grid) ? "\n" : "", out);
	grid_free(grid);
	free(heading);
}

int timeline_print(struct connection *connection, const json_t *selection, double since,
		   double seconds, FILE *out)
{
	struct steps steps = { .length = range_round_step(seconds / MOST_STEPS) };
	json_t *request, *reply = NULL;
	int status;

	if (seconds < LEAST_SECONDS)
		return 0;
	steps.start = floor(since / steps.length) * steps.length;
	steps.n =
		(size_t)fmin(ceil((since + seconds - steps.start) / steps.length), MOST_STEPS + 2);
	request = json_pack("{s:s, s:b, s:f, s:f, s:i, s:O*, s:O*, s:O*, s:[ssssss]}", "op",
			    "history", "fresh", true, "since", since, "step", steps.length, "limit",
			    MOST_SERIES + 1, "match", json_object_get(selection, "match"),
			    "exclude", json_object_get(selection, "exclude"), "without",
			    json_object_get(selection, "without"), "kind", "counter", "level",
			    "gauge", "sampler", "phase", "ratio");
	status = ask_on(connection, request, &reply);
	if (status == 0)
		print_table(json_object_get(reply, "rows"), &steps, since, out);
	json_decref(reply);
	json_decref(request);
	return status;
}
