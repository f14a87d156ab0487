#include "ctl/render/mmu.h"

#include "base/units.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/render/owner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Later than this, a file's times are dates: it is the year 2001. */
#define DATE_MIN_NS 1e18

/* The first few are the horizon's, and the rest the window's. */
static const char *const csv_numbers[] = { "seconds", "pauses", "paused_ns", "window_ns",
					   "value",   "bmu",	"worst_at" };
#define N_CSV_SUMS 3
#define N_CSV_NUMBERS (sizeof(csv_numbers) / sizeof(csv_numbers[0]))

static bool is_inexact(const json_t *figures)
{
	return json_is_false(json_object_get(figures, "exact"));
}

static void show_inexact(FILE *out, const json_t *reply)
{
	(void)fputs(
		json_object_get(reply, "file")
			? "~ may be too high: part of the file could not be used\n"
			: "~ not exact: pauses were lost, late or switched off, or are no longer "
			  "kept\n",
		out);
}

static const json_t *first_windows(const json_t *rows)
{
	json_t *over = json_object_get(json_array_get(rows, 0), "over");

	return json_object_get(json_object_iter_value(json_object_iter(over)), "mmu");
}

/* Returns whether it is marked. */
static bool value_cell(struct grid *grid, const json_t *entry)
{
	grid_json(grid, FIGURE_PERCENT, json_object_get(entry, "value"), NULL);
	if (is_inexact(entry))
		grid_mark(grid, '~');
	return is_inexact(entry);
}

static void worst_thread_cell(struct grid *grid, const json_t *row)
{
	const json_t *thread = json_object_get(row, "worst_thread");

	if (json_is_object(thread))
		grid_textf(grid, "%s (%.0f)", row_text(thread, "thread"),
			   row_number(thread, "tid"));
	else
		grid_text(grid, NULL);
}

static bool is_last_horizon(json_t *over, const char *name)
{
	return !json_object_iter_next(over, json_object_iter_at(over, name));
}

static bool add_lines(struct grid *grid, unsigned columns, const json_t *row, const char *horizon)
{
	json_t *over = json_object_get(row, "over"), *figures, *entry;
	bool is_marked = false;
	const char *name;
	size_t i;

	json_object_foreach(over, name, figures) {
		if (horizon && strcmp(name, horizon) != 0)
			continue;
		grid_row(grid);
		owner_cells(grid, columns, row);
		grid_text(grid, horizon || json_object_size(over) == 1 ? NULL : name);
		grid_json(grid, FIGURE_VALUE, json_object_get(figures, "pauses"), NULL);
		grid_json(grid, FIGURE_VALUE, json_object_get(figures, "paused_ns"), "ns");
		json_array_foreach(json_object_get(figures, "mmu"), i, entry)
			is_marked |= value_cell(grid, entry);
		if (is_last_horizon(over, name))
			worst_thread_cell(grid, row);
	}
	return is_marked;
}

void mmu_show_table(FILE *out, const json_t *reply, const char *horizon)
{
	const json_t *rows = json_object_get(reply, "rows"), *item;
	struct grid *grid = grid_new(GRID_ALIGNED);
	unsigned columns = owner_columns(grid, rows);
	bool is_marked = false;
	size_t i;

	grid_column(grid, "OVER", GRID_OPTIONAL);
	grid_column(grid, "PAUSES", GRID_RIGHT);
	grid_column(grid, "PAUSED", GRID_RIGHT);
	json_array_foreach(first_windows(rows), i, item) {
		char window[UNITS_SIZE];
		char *heading = text_format("%s%s", i ? "" : "MMU ",
					    units_duration(window, row_number(item, "window_ns")));

		grid_column(grid, heading, GRID_RIGHT);
		free(heading);
	}
	grid_column(grid, "WORST THREAD", GRID_OPTIONAL);
	json_array_foreach(rows, i, item)
		is_marked |= add_lines(grid, columns, item, horizon);
	grid_print(grid, out);
	if (is_marked)
		show_inexact(out, reply);
	grid_free(grid);
}

/* Live, by the wall clock; from a file, as the file has it. */
static void worst_at_cell(struct grid *grid, const json_t *reply, const json_t *entry)
{
	double at = row_number(entry, "worst_at"), now = row_number(reply, "now_ns");
	char clock[TEXT_CLOCK_SIZE], ago[UNITS_SIZE];

	if (isnan(at))
		grid_text(grid, "-");
	else if (!isnan(now))
		grid_textf(grid, "%s (%s ago)",
			   text_clock(clock, row_number(reply, "time") - (now - at) / 1e9,
				      now - at > 12 * 3600e9),
			   units_duration(ago, now - at));
	else if (at >= DATE_MIN_NS)
		grid_text(grid, text_clock(clock, at / 1e9, true));
	else if (json_object_get(entry, "worst_run"))
		grid_textf(grid, "%.3f s in run %.0f", at / 1e9, row_number(entry, "worst_run"));
	else
		grid_textf(grid, "%.3f s", at / 1e9);
}

/* Returns whether it is marked. */
static bool window_cells(struct grid *grid, const json_t *reply, const json_t *entry)
{
	double window = row_number(entry, "window_ns");

	grid_number(grid, FIGURE_VALUE, window, "ns");
	(void)value_cell(grid, entry);
	grid_json(grid, FIGURE_PERCENT, json_object_get(entry, "bmu"), NULL);
	grid_number(grid, FIGURE_VALUE, round((1 - row_number(entry, "value")) * window), "ns");
	worst_at_cell(grid, reply, entry);
	grid_text(grid, row_text(entry, "worst_phase"));
	return is_inexact(entry);
}

static void window_columns(struct grid *grid)
{
	grid_column(grid, "WINDOW", GRID_RIGHT);
	grid_column(grid, "MMU", GRID_RIGHT);
	grid_column(grid, "BMU", GRID_RIGHT);
	grid_column(grid, "PAUSED", GRID_RIGHT);
	grid_column(grid, "WORST FROM", GRID_RIGHT);
	grid_column(grid, "MOSTLY", GRID_OPTIONAL);
}

void mmu_show_windows(FILE *out, const json_t *reply, const json_t *row, const char *horizon)
{
	const json_t *figures = row_over(row, horizon), *entry;
	const json_t *thread = json_object_get(row, "worst_thread");
	struct grid *grid = grid_new(GRID_ALIGNED);
	char stalled[UNITS_SIZE];
	bool is_marked = false;
	size_t i;

	window_columns(grid);
	json_array_foreach(json_object_get(figures, "mmu"), i, entry) {
		grid_row(grid);
		is_marked |= window_cells(grid, reply, entry);
	}
	grid_print(grid, out);
	grid_free(grid);
	if (is_marked)
		show_inexact(out, reply);
	else if (is_inexact(figures))
		(void)fputs("At some other windows the curve is not exact; --details marks them.\n",
			    out);
	if (!json_is_object(thread) || !is_last_horizon(json_object_get(row, "over"), horizon))
		return;
	(void)fputs("Worst thread: ", out);
	text_print(out, row_text(thread, "thread"));
	(void)fprintf(out, " (%.0f), stalled for %s more; see --by thread\n",
		      row_number(thread, "tid"),
		      units_duration(stalled, row_number(thread, "stalled_ns")));
}

void mmu_show_title(FILE *out, const json_t *row, const char *horizon)
{
	const json_t *figures = row_over(row, horizon);
	double pauses = row_number(figures, "pauses"), paused = row_number(figures, "paused_ns");
	char count[UNITS_SIZE], time[UNITS_SIZE], covered[UNITS_SIZE];
	char *owner = owner_text(row);

	text_print(out, owner);
	free(owner);
	if (strcmp(horizon, "total") != 0 && strcmp(horizon, "for") != 0)
		(void)fprintf(out, ", last %s", horizon);
	(void)fprintf(out, ": %s pause%s, %s in all, over %s\n",
		      units_integer(count, (int64_t)pauses), text_plural(pauses),
		      units_duration(time, paused),
		      units_duration(covered, row_number(figures, "seconds") * 1e9));
}

static void add_csv_lines(struct grid *grid, unsigned columns, const json_t *row,
			  const char *horizon)
{
	const json_t *figures = row_over(row, horizon), *entry;
	size_t i;

	json_array_foreach(json_object_get(figures, "mmu"), i, entry) {
		grid_row(grid);
		owner_cells(grid, columns, row);
		grid_text(grid, horizon);
		for (size_t j = 0; j < N_CSV_NUMBERS; j++)
			grid_json(grid, FIGURE_VALUE,
				  json_object_get(j < N_CSV_SUMS ? figures : entry, csv_numbers[j]),
				  NULL);
		grid_text(grid, row_text(entry, "worst_phase"));
		grid_text(grid, is_inexact(entry) ? "false" : "true");
	}
}

void mmu_show_csv(FILE *out, const json_t *reply)
{
	const json_t *rows = json_object_get(reply, "rows"), *row, *figures;
	struct grid *grid = grid_new(GRID_CSV);
	unsigned columns = owner_columns(grid, rows);
	const char *horizon;
	size_t i;

	grid_column(grid, "over", GRID_LEFT);
	for (i = 0; i < N_CSV_NUMBERS; i++)
		grid_column(grid, csv_numbers[i], GRID_RIGHT);
	grid_column(grid, "worst_phase", GRID_LEFT);
	grid_column(grid, "exact", GRID_LEFT);
	json_array_foreach(rows, i, row)
		json_object_foreach(json_object_get(row, "over"), horizon, figures)
			add_csv_lines(grid, columns, row, horizon);
	grid_print(grid, out);
	grid_free(grid);
}
