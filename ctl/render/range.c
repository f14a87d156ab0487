/* ctl/render/range.c: says what time the figures of a range, or of a step, really cover. */
#include "ctl/render/range.h"

#include "ctl/cli/command.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"

#include <math.h>

#define MINUTE 60
#define HOUR 3600
#define DAY 86400

bool range_is_asked(const json_t *request)
{
	return json_object_get(request, "since") || json_object_get(request, "until");
}

double range_round_step(double seconds)
{
	static const int steps[] = { 1,		  2,	       5,	   10,	       15,
				     30,	  MINUTE,      2 * MINUTE, 5 * MINUTE, 10 * MINUTE,
				     15 * MINUTE, 30 * MINUTE, HOUR,	   2 * HOUR,   3 * HOUR,
				     6 * HOUR,	  12 * HOUR };

	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
		if (steps[i] >= seconds)
			return steps[i];
	return ceil(seconds / DAY) * DAY;
}

double range_point_from(const json_t *point)
{
	double from = row_number(point, "from");

	return isnan(from) ? row_number(point, "time") - row_number(point, "seconds") : from;
}

void range_spread_points(json_t *reply)
{
	json_t *spread = json_array(), *row, *point;
	size_t i, j;

	json_array_foreach(json_object_get(reply, "rows"), i, row) {
		if (!json_object_get(row, "points"))
			(void)json_array_append(spread, row);
		json_array_foreach(json_object_get(row, "points"), j, point) {
			json_t *copy = json_copy(row);

			(void)json_object_set(point, "to", json_object_get(point, "time"));
			(void)json_object_del(copy, "points");
			(void)json_object_set_new(copy, "over", json_pack("{s:O}", RANGE, point));
			(void)json_array_append_new(spread, copy);
		}
	}
	(void)json_object_set_new(reply, "rows", spread);
}

void range_table_cells(struct grid *grid, const json_t *over)
{
	double from = row_number(over, "from");
	char clock[TEXT_CLOCK_SIZE], span[UNITS_SIZE];

	grid_text(grid_under(grid, NULL, "FROM", GRID_OPTIONAL | GRID_DITTO),
		  isnan(from) ? NULL : text_clock(clock, from, true));
	grid_text(grid_under(grid, NULL, "SPAN", GRID_OPTIONAL | GRID_DITTO | GRID_RIGHT),
		  isnan(from) ? NULL : units_duration(span, (row_number(over, "to") - from) * 1e9));
}

void range_csv_cells(struct grid *grid, const json_t *over)
{
	if (!json_object_get(over, "from"))
		return;
	grid_member(grid, over, "from", NULL, FIGURE_PLAIN, NULL);
	grid_member(grid, over, "to", NULL, FIGURE_PLAIN, NULL);
}

void range_cover_add(struct range_cover *cover, const json_t *over)
{
	double from = row_number(over, "from");

	if (*row_text(over, "missing"))
		(void)snprintf(cover->missing, sizeof(cover->missing), "%s",
			       row_text(over, "missing"));
	if (isnan(from))
		return;
	cover->from = cover->to > 0 ? fmin(cover->from, from) : from;
	/* A point ends at its time; the time of a whole reply is when that was made. */
	cover->to = fmax(cover->to, row_number(over, json_object_get(over, "to") ? "to" : "time"));
}

void range_cover_print(const struct range_cover *cover, FILE *out)
{
	char from[TEXT_CLOCK_SIZE], to[TEXT_CLOCK_SIZE], span[UNITS_SIZE];

	if (cover->to > 0)
		(void)fprintf(out, "\nFrom %s to %s (%s).\n", text_clock(from, cover->from, true),
			      text_clock(to, cover->to, true),
			      units_duration(span, (cover->to - cover->from) * 1e9));
}

void range_cover_warn(const struct range_cover *cover)
{
	if (*cover->missing)
		notice("some of these figures may lack writes: %s", cover->missing);
}

void range_notice_empty(const json_t *request)
{
	double since = row_number(request, "since"), until = row_number(request, "until");
	char from[TEXT_CLOCK_SIZE], to[TEXT_CLOCK_SIZE];

	notice("the history has nothing that matches from %s to %s\n"
	       "'statctl status' says how far back it reaches",
	       isnan(since) ? "its start" : text_clock(from, since, true),
	       isnan(until) ? "now" : text_clock(to, until, true));
}
