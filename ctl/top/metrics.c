/* The pane of metrics. Its notes hold each row's history, by the row's key. */
#include "ctl/client/row.h"
#include "ctl/top/pane.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SPARKLINE_MAX 30

static bool is_kind(const struct line *line, const char *kind)
{
	return strcmp(row_text(line->row, "kind"), kind) == 0;
}

static bool is_sampled(const struct line *line)
{
	return is_kind(line, "sampler") || is_kind(line, "phase");
}

/* Only a unit that is scaled is worth its width in every column. */
static const char *scaled_unit(const struct line *line)
{
	const char *unit = row_text(line->row, "unit");

	return strcmp(unit, "ns") == 0 || strcmp(unit, "bytes") == 0 ? unit : NULL;
}

static void show(struct cell *cell, const json_t *value, const char *unit)
{
	cell->value = json_is_number(value) ? json_number_value(value) : NAN;
	if (json_is_integer(value))
		units_exact(cell->text, json_integer_value(value), unit);
	else if (value)
		units_value(cell->text, cell->value, unit);
}

/* A counter's sum, the count of samples, or the value. */
static void fill_amount(const struct column *column, const struct line *line, struct cell *cell)
{
	(void)column;
	if (is_sampled(line)) {
		show(cell, json_object_get(line->over, "count"), NULL);
	} else if (is_kind(line, "counter")) {
		show(cell, json_object_get(line->over, "sum"), scaled_unit(line));
	} else if (is_kind(line, "ratio")) {
		show(cell, json_object_get(line->over, "value"), NULL);
		if (cell->value <= 1)
			units_percent(cell->text, cell->value);
	} else {
		show(cell, json_object_get(line->row, "value"), scaled_unit(line));
	}
}

static void fill_rate(const struct column *column, const struct line *line, struct cell *cell)
{
	cell->value = row_number(line->over, column->field);
	if (json_object_get(line->over, column->field))
		units_rate(cell->text, cell->value, is_sampled(line) ? NULL : scaled_unit(line));
}

static void fill_figure(const struct column *column, const struct line *line, struct cell *cell)
{
	show(cell, json_object_get(line->over, column->field), scaled_unit(line));
}

void metrics_take_history(struct pane *pane, const json_t *reply)
{
	const json_t *row;
	size_t i;

	json_object_clear(pane->notes);
	json_array_foreach(json_object_get(reply, "rows"), i, row) {
		char *key = row_key(row);

		json_object_set_nocheck(pane->notes, key, json_object_get(row, "points"));
		free(key);
	}
}

static void draw_history(struct pane *pane, const struct line *line, int width)
{
	const json_t *points = json_object_get(pane->notes, line->key);
	const char *field = is_kind(line, "ratio") ? "value" : "avg";
	size_t all = json_array_size(points), n = all < (size_t)width ? all : (size_t)width;
	double values[SPARKLINE_MAX];

	if (is_kind(line, "counter") || is_sampled(line))
		field = "rate";
	for (size_t i = 0; i < n; i++)
		values[i] = row_number(json_array_get(points, all - n + i), field);
	draw_sparkline(values, n);
}

const struct pane_kind pane_metrics = {
	.title = "Metrics",
	.op = "get",
	.keys = " match exclude without app user pid type group limit ",
	.empty = "No series.",
	.columns =
		(const struct column[]){
			{ "VALUE", 9, 4, fill_amount, NULL, 0 },
			{ "RATE", 10, 7, fill_rate, "rate", 0 },
			{ "AVG", 8, 2, fill_figure, "avg", 0 },
			{ "P50", 7, 5, fill_figure, "p50", 0 },
			{ "P90", 7, 0, fill_figure, "p90", 0 },
			{ "P99", 7, 6, fill_figure, "p99", 0 },
			{ "P999", 7, 1, fill_figure, "p999", 0 },
			{ "MAX", 8, 3, fill_figure, "max", 0 },
			{ 0 },
		},
	.picture_title = "HISTORY",
	.picture_min = 10,
	.picture_max = SPARKLINE_MAX,
	.picture = draw_history,
};
