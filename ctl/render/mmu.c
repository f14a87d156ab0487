/* ctl/render/mmu.c: the tables and CSV of pauses and MMU. */
#include "ctl/render/mmu.h"

#include "ctl/cli/text.h"
#include "ctl/render/owner.h"
#include "ctl/render/range.h"

#include <math.h>
#include <stdlib.h>

/* Later than this, a file's times are dates: it is the year 2001. */
#define DATE_MIN_NS 1e18

json_t *mmu_of_window(const json_t *window, bool of_thread)
{
	return json_object_get(window, of_thread ? "thread_value" : "value");
}

bool mmu_is_inexact(const json_t *window, bool of_thread)
{
	return json_is_false(json_object_get(window, of_thread ? "thread_exact" : "exact"));
}

bool mmu_has_worse_thread(const json_t *over)
{
	const json_t *window;
	size_t i;

	json_array_foreach(json_object_get(over, "mmu"), i, window)
		if (row_exact(mmu_of_window(window, true)) <
		    row_exact(mmu_of_window(window, false)))
			return true;
	return false;
}

char *mmu_thread_text(const json_t *thread)
{
	if (!json_is_integer(json_object_get(thread, "tid")))
		return NULL;
	return text_format("%s (%.0f)", row_text(thread, "thread"), row_number(thread, "tid"));
}

char *mmu_open_text(const json_t *pause)
{
	char *thread = mmu_thread_text(pause), age[UNITS_SIZE];
	char *text = text_format(
		"%s %s has been open for %s, in pid %.0f%s%s", row_text(pause, "phase_kind"),
		row_text(pause, "phase"), units_duration(age, row_number(pause, "age_ns")),
		row_number(pause, "pid"), thread ? ", thread " : "", thread ? thread : "");

	free(thread);
	return text;
}

/* `shown` is an object of those that have been: the threads of a process all have its pauses. */
static void show_open_pauses(FILE *out, const json_t *row, json_t *shown)
{
	const json_t *pause;
	size_t i;

	json_array_foreach(json_object_get(row, "open_pauses"), i, pause) {
		char *text = mmu_open_text(pause);

		if (!json_object_get(shown, text)) {
			(void)fputs("The ", out);
			text_print(out, text);
			(void)fputs(".\n", out);
		}
		(void)json_object_set_new(shown, text, json_true());
		free(text);
	}
}

/* Prints and frees the grid, and explains its marks. Returns whether it has any. */
static bool finish(FILE *out, struct grid *grid, const json_t *reply)
{
	bool is_marked = grid_is_marked(grid);

	grid_print(grid, out);
	grid_free(grid);
	if (is_marked)
		(void)fprintf(
			out, "~ not exact: %s\n",
			json_object_get(reply, "file")
				? "see the warnings"
				: "pauses were lost, late or switched off, or are no longer kept");
	return is_marked;
}

static void value_cell(struct grid *grid, const char *heading, const json_t *window, bool of_thread)
{
	grid_under(grid, NULL, heading, GRID_RIGHT);
	grid_json(grid, FIGURE_PERCENT, mmu_of_window(window, of_thread), NULL);
	if (mmu_is_inexact(window, of_thread))
		grid_mark(grid);
}

static bool is_last_horizon(const json_t *row, const char *name)
{
	json_t *over = json_object_get(row, "over");

	return !json_object_iter_next(over, json_object_iter_at(over, name));
}

static void add_table_cells(struct grid *grid, const json_t *over, bool of_thread)
{
	const json_t *window;
	size_t i;

	range_table_cells(grid, over);
	grid_remark(grid, of_thread ? "worst thread" : NULL);
	grid_member(grid, of_thread ? NULL : over, "pauses", "PAUSES", FIGURE_VALUE, NULL);
	grid_member(grid, of_thread ? NULL : over, "paused_ns", "PAUSED", FIGURE_VALUE, "ns");
	json_array_foreach(json_object_get(over, "mmu"), i, window) {
		char length[UNITS_SIZE];
		char *heading =
			text_format("%s%s", i ? "" : "MMU ",
				    units_duration(length, row_number(window, "window_ns")));

		value_cell(grid, heading, window, of_thread);
		free(heading);
	}
}

/* The worst thread has a line of its own, if it fares worse than its process. */
static void add_table_lines(struct grid *grid, unsigned columns, const json_t *row,
			    const char *horizon, bool names_horizon)
{
	int last = mmu_has_worse_thread(row_over(row, horizon));
	char *thread = mmu_thread_text(json_object_get(row, "worst_thread"));

	for (int line = 0; line <= last; line++) {
		grid_row(grid);
		owner_cells(grid, columns, row);
		grid_text(grid_under(grid, NULL, "OVER", GRID_OPTIONAL),
			  names_horizon ? horizon : NULL);
		add_table_cells(grid, row_over(row, horizon), line > 0);
		grid_text(grid_under(grid, NULL, "WORST THREAD", GRID_OPTIONAL),
			  line == last && is_last_horizon(row, horizon) ? thread : NULL);
	}
	free(thread);
}

void mmu_show_table(FILE *out, const json_t *reply, const char *horizon)
{
	const json_t *rows = json_object_get(reply, "rows"), *row, *over;
	struct grid *grid = grid_new(GRID_ALIGNED);
	unsigned columns = owner_columns(grid, rows);
	json_t *shown = json_object();
	const char *name;
	size_t i;

	json_array_foreach(rows, i, row) {
		json_t *horizons = json_object_get(row, "over");

		json_object_foreach(horizons, name, over)
			if (!horizon || strcmp(name, horizon) == 0)
				add_table_lines(grid, columns, row, name,
						!horizon && json_object_size(horizons) > 1);
	}
	(void)finish(out, grid, reply);
	json_array_foreach(rows, i, row)
		show_open_pauses(out, row, shown);
	json_decref(shown);
}

/* `time` is by the wall clock, where the reply has that; `at` is as a file has it. `run` is NaN
 * unless the file has several. */
static void time_cell(struct grid *grid, const json_t *reply, double time, double at, double run)
{
	double now = row_number(reply, "time");
	char clock[TEXT_CLOCK_SIZE], ago[UNITS_SIZE];

	if (isnan(time))
		time = now - (row_number(reply, "now_ns") - at) / 1e9;
	if (!isnan(time))
		grid_textf(grid, "%s (%s ago)", text_clock(clock, time, now - time > 12 * 3600),
			   units_duration(ago, (now - time) * 1e9));
	else if (isnan(at))
		grid_text(grid, "-");
	else if (at >= DATE_MIN_NS)
		grid_text(grid, text_clock(clock, at / 1e9, true));
	else if (!isnan(run))
		grid_textf(grid, "%.3f s in run %.0f", at / 1e9, run);
	else
		grid_textf(grid, "%.3f s", at / 1e9);
}

static void add_window_line(struct grid *grid, const json_t *reply, const json_t *window,
			    bool with_thread)
{
	grid_row(grid);
	grid_member(grid, window, "window_ns", "WINDOW", FIGURE_VALUE, "ns");
	value_cell(grid, "MMU", window, false);
	if (with_thread)
		value_cell(grid, "WORST THREAD", window, true);
	grid_member(grid, window, "bmu", "BMU", FIGURE_PERCENT, NULL);
	grid_number(grid_under(grid, NULL, "PAUSED", GRID_RIGHT), FIGURE_VALUE,
		    round((1 - row_number(window, "value")) * row_number(window, "window_ns")),
		    "ns");
	time_cell(grid_under(grid, NULL, "WORST FROM", GRID_RIGHT), reply,
		  row_number(window, "worst_time"), row_number(window, "worst_at"),
		  row_number(window, "worst_run"));
	grid_member(grid, window, "worst_phase", "MOSTLY", FIGURE_TEXT, NULL);
}

static void show_longest(FILE *out, const json_t *reply, const json_t *pauses)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	const json_t *pause;
	size_t i;

	json_array_foreach(pauses, i, pause) {
		grid_row(grid);
		grid_member(grid, pause, "ns", "LONGEST", FIGURE_VALUE, "ns");
		time_cell(grid_under(grid, NULL, "FROM", GRID_RIGHT), reply, NAN,
			  row_number(pause, "start"), row_number(pause, "run"));
		grid_member(grid, pause, "phase", "PHASE", FIGURE_TEXT, NULL);
	}
	(void)fputs(grid_rows(grid) > 0 ? "\n" : "", out);
	(void)finish(out, grid, reply);
}

static void show_row_notes(FILE *out, const json_t *row)
{
	const json_t *worst = json_object_get(row, "worst_thread");
	char *thread = mmu_thread_text(worst), stalled[UNITS_SIZE];
	json_t *shown = json_object();

	if (thread) {
		(void)fputs("Worst thread: ", out);
		text_print(out, thread);
		(void)fprintf(out, ", stalled for %s more; see --by thread\n",
			      units_duration(stalled, row_number(worst, "stalled_ns")));
	}
	show_open_pauses(out, row, shown);
	json_decref(shown);
	free(thread);
}

void mmu_show_windows(FILE *out, const json_t *reply, const json_t *row, const char *horizon)
{
	const json_t *over = row_over(row, horizon), *window;
	struct grid *grid = grid_new(GRID_ALIGNED);
	bool with_thread = mmu_has_worse_thread(over);
	size_t i;

	json_array_foreach(json_object_get(over, "mmu"), i, window)
		add_window_line(grid, reply, window, with_thread);
	if (!finish(out, grid, reply) && mmu_is_inexact(over, false))
		(void)fputs("At some other windows the curve is not exact; --details marks them.\n",
			    out);
	show_longest(out, reply, json_object_get(over, "longest"));
	if (is_last_horizon(row, horizon))
		show_row_notes(out, row);
}

void mmu_show_title(FILE *out, const json_t *row, const char *horizon)
{
	const json_t *over = row_over(row, horizon);
	double pauses = row_number(over, "pauses");
	char count[UNITS_SIZE], paused[UNITS_SIZE], covered[UNITS_SIZE];
	char *owner = owner_text(row), from[TEXT_CLOCK_SIZE], to[TEXT_CLOCK_SIZE];

	text_print(out, owner);
	free(owner);
	if (strcmp(horizon, RANGE) == 0)
		(void)fprintf(out, ", from %s to %s",
			      text_clock(from, row_number(over, "from"), true),
			      text_clock(to, row_number(over, "to"), true));
	else if (strcmp(horizon, "total") != 0 && strcmp(horizon, "for") != 0)
		(void)fprintf(out, ", last %s", horizon);
	(void)fprintf(out, ": %s pause%s, %s in all, over %s\n", units_number(count, pauses),
		      text_plural(pauses), units_duration(paused, row_number(over, "paused_ns")),
		      units_duration(covered, row_number(over, "seconds") * 1e9));
}

static void add_csv_line(struct grid *grid, unsigned columns, const json_t *row,
			 const char *horizon, const json_t *window)
{
	static const char *const of_horizon[] = { "seconds", "pauses", "paused_ns", NULL };
	static const char *const of_window[] = {
		"window_ns", "value",	     "bmu",	     "worst_at",   "worst_phase",
		"exact",     "thread_value", "thread_exact", "worst_time", NULL
	};

	grid_row(grid);
	owner_cells(grid, columns, row);
	grid_text(grid_under(grid, "over", NULL, 0), horizon);
	for (const char *const *key = of_horizon; *key; key++)
		grid_member(grid, row_over(row, horizon), *key, NULL, FIGURE_PLAIN, NULL);
	for (const char *const *key = of_window; *key; key++)
		grid_member(grid, window, *key, NULL, FIGURE_PLAIN, NULL);
	range_csv_cells(grid, row_over(row, horizon));
}

void mmu_show_csv(FILE *out, const json_t *reply)
{
	const json_t *rows = json_object_get(reply, "rows"), *row, *over, *window;
	struct grid *grid = grid_new(GRID_CSV);
	unsigned columns = owner_columns(grid, rows);
	const char *horizon;
	size_t i, j;

	add_csv_line(grid, columns, NULL, "", NULL); /* For the header, if there are no rows. */
	grid_clear(grid);
	json_array_foreach(rows, i, row)
		json_object_foreach(json_object_get(row, "over"), horizon, over)
			json_array_foreach(json_object_get(over, "mmu"), j, window)
				add_csv_line(grid, columns, row, horizon, window);
	(void)finish(out, grid, reply);
}
