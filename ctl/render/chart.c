/* ctl/render/chart.c: draws history against the local time, as a plot or as a heat map. */
#include "ctl/render/chart.h"

#include "base/memory.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/render/plot.h"
#include "ctl/render/range.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#define CELLS_PER_MARK 12
/* In seconds. Steps that are further apart have a hole between them. */
#define HOLE_MIN 0.05

struct chart {
	struct plot plot;
	double from, to; /* Unix seconds. */
};

static double x_of(const struct chart *chart, double time)
{
	return (time - chart->from) / (chart->to - chart->from);
}

static void set_label(struct plot *plot, int index, enum figure figure, double value,
		      const char *unit)
{
	char text[UNITS_SIZE], *safe = text_safe(format_real(text, figure, value, unit));

	(void)snprintf(plot->labels[index], PLOT_LABEL_SIZE, "%.*s",
		       (int)text_fit(safe, (PLOT_LABEL_SIZE - 1) / 2), safe);
	free(safe);
}

/* Call it once the labels are set. Marks stand at round times of the local day. */
static bool fit_times(struct chart *chart, const json_t *points, size_t columns)
{
	double step;
	struct tm local;

	chart->from = range_point_from(json_array_get(points, 0));
	chart->to = row_number(json_array_get(points, json_array_size(points) - 1), "time");
	if (!(chart->from >= 0 && chart->to > chart->from && chart->to < 1e11))
		return false;
	plot_fit(&chart->plot, columns, PLOT_WIDTH_MAX);
	step = range_round_step((chart->to - chart->from) * CELLS_PER_MARK / chart->plot.width);
	for (time_t mark = (time_t)ceil(chart->from);
	     (double)mark <= chart->to && localtime_r(&mark, &local);) {
		time_t past = (mark + local.tm_gmtoff) % (time_t)step;
		char caption[PLOT_LABEL_SIZE];

		if (past == 0 && strftime(caption, sizeof(caption),
					  step < 60	 ? "%T"
					  : step < 86400 ? "%R"
							 : "%F",
					  &local))
			plot_mark(&chart->plot, x_of(chart, (double)mark), caption);
		mark += (time_t)step - past;
	}
	return true;
}

static void print_chart(const struct chart *chart, FILE *out)
{
	char from[TEXT_CLOCK_SIZE], to[TEXT_CLOCK_SIZE];

	plot_print(&chart->plot, out);
	(void)fprintf(out, "%*s%s to %s\n", chart->plot.margin, "",
		      text_clock(from, chart->from, true), text_clock(to, chart->to, true));
}

bool chart_print_plot(FILE *out, const json_t *points, const char *key, enum figure figure,
		      const char *unit, size_t columns)
{
	double low = 0, high = NAN, last_time = NAN;
	struct plot_point last = { NAN, NAN };
	struct chart chart = { 0 };
	const json_t *point;
	size_t i;

	/* Halved, so that their difference cannot overflow. */
	json_array_foreach(points, i, point) {
		low = fmin(low, row_number(point, key) / 2);
		high = fmax(high, row_number(point, key) / 2);
	}
	if (isnan(high))
		return false;
	high = high > 0 ? high : low < 0 ? 0 : 0.5;
	for (int label = 0; label < PLOT_LABELS; label++)
		set_label(&chart.plot, label, figure,
			  2 * (low + (high - low) / (PLOT_LABELS - 1) * label), unit);
	if (!fit_times(&chart, points, columns))
		return false;
	json_array_foreach(points, i, point) {
		double y = (row_number(point, key) / 2 - low) / (high - low);
		struct plot_point start = { x_of(&chart, range_point_from(point)), y };

		if (!isnan(y) && !isnan(last.y) && range_point_from(point) - last_time < HOLE_MIN)
			plot_line(&chart.plot, last, start);
		last_time = row_number(point, "time");
		last = (struct plot_point){ x_of(&chart, last_time), y };
		if (!isnan(y))
			plot_line(&chart.plot, start, last);
	}
	print_chart(&chart, out);
	return true;
}

/* Values rise by a constant factor from line to line. */
struct heat_map {
	struct chart chart;
	double low, high; /* The logarithms of the values on the bottom line and the top. */
	double shortest;  /* Of the steps, in columns. */
	double counts[PLOT_LINES][PLOT_WIDTH_MAX];
};

static double bucket_member(const json_t *bucket, size_t index)
{
	return json_number_value(json_array_get(bucket, index));
}

/* Zero is drawn as one. */
static double bucket_log(const json_t *bucket)
{
	return log(fmax((bucket_member(bucket, 0) + bucket_member(bucket, 1)) / 2, 1));
}

/* A step's samples are shared among the columns that it covers. Where even the shortest step is
 * wider than a column, a cell counts for such a step. */
static void add_heat(struct heat_map *map, const json_t *point)
{
	int width = map->chart.plot.width;
	double left = x_of(&map->chart, range_point_from(point)) * width;
	double right = fmax(x_of(&map->chart, row_number(point, "time")) * width, left + 1e-9);
	const json_t *bucket;
	size_t i;

	json_array_foreach(json_object_get(point, "buckets"), i, bucket) {
		long line = lround((map->high - bucket_log(bucket)) / (map->high - map->low) *
				   (PLOT_LINES - 1));

		for (int column = (int)fmin(fmax(left, 0), width - 1);
		     column < right && column < width; column++)
			map->counts[line][column] +=
				bucket_member(bucket, 2) * fmax(map->shortest, 1) *
				(fmin(right, column + 1) - fmax(left, column)) / (right - left);
	}
}

/* Each shade stands for the same factor of samples, so that a single one shows among millions. */
static void print_heat(struct heat_map *map, FILE *out)
{
	char text[UNITS_SIZE];
	double most = 2, shown = 0;

	for (int line = 0; line < PLOT_LINES; line++) {
		for (int column = 0; column < PLOT_WIDTH_MAX; column++) {
			map->counts[line][column] = ceil(map->counts[line][column] - 1e-6);
			most = fmax(most, map->counts[line][column]);
		}
	}
	for (int line = 0; line < PLOT_LINES; line++) {
		for (int column = 0; column < PLOT_WIDTH_MAX; column++) {
			double count = map->counts[line][column];
			double shade = fmax(ceil(log(count) / log(most) * PLOT_SHADES - 1e-9), 1);

			map->chart.plot.cells[line][column] = count > 0 ? (unsigned char)shade : 0;
		}
	}
	map->chart.plot.shaded = true;
	print_chart(&map->chart, out);
	(void)fprintf(out, "%*ssamples, up to:", map->chart.plot.margin, "");
	for (int shade = 1; shade <= PLOT_SHADES; shade++) {
		double bound = floor(pow(most, (double)shade / PLOT_SHADES) + 1e-6);

		if (bound > shown)
			(void)fprintf(out, "  %s %s", plot_shade(shade), units_number(text, bound));
		shown = bound;
	}
	(void)putc('\n', out);
}

bool chart_print_heat_map(FILE *out, const json_t *points, const char *unit, size_t columns)
{
	struct heat_map *map = must(calloc(1, sizeof(*map)));
	const json_t *point, *bucket;
	size_t i, j;
	double shortest = NAN;
	bool drawn;

	map->low = map->high = NAN;
	json_array_foreach(points, i, point) {
		shortest = fmin(shortest, row_number(point, "time") - range_point_from(point));
		json_array_foreach(json_object_get(point, "buckets"), j, bucket) {
			map->low = fmin(map->low, bucket_log(bucket));
			map->high = fmax(map->high, bucket_log(bucket));
		}
	}
	map->high = fmax(map->high, map->low + log(2));
	for (int label = 0; label < PLOT_LABELS; label++)
		set_label(&map->chart.plot, label, FIGURE_VALUE,
			  exp(map->low + (map->high - map->low) * label / (PLOT_LABELS - 1)), unit);
	drawn = !isnan(map->low) && fit_times(&map->chart, points, columns);
	if (drawn) {
		map->shortest =
			x_of(&map->chart, map->chart.from + shortest) * map->chart.plot.width;
		json_array_foreach(points, i, point)
			add_heat(map, point);
		print_heat(map, out);
	}
	free(map);
	return drawn;
}
