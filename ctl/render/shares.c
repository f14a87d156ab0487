#include "ctl/render/shares.h"

#include "ctl/cli/command.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/render/owner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define GRID_STATES 10
#define BAR_WIDTH 10

static json_t *states_of(const json_t *row, const char *horizon)
{
	return json_object_get(row_over(row, horizon), "counters");
}

/* The time that the states add up to: a thread's wall time, or the sum of several threads'. */
static double total_ns(json_t *states)
{
	const char *name;
	json_t *state;
	double ns = 0;

	json_object_foreach(states, name, state)
		ns += json_number_value(json_object_get(state, "ns"));
	return ns;
}

/* A program may declare many more states than it uses. */
static bool is_unused(const json_t *state)
{
	return row_number(state, "ns") == 0 && row_number(state, "entries") == 0;
}

static int by_time(const json_t *a, const json_t *b, const void *times)
{
	double x = row_number(json_object_get(times, json_string_value(a)), "ns");
	double y = row_number(json_object_get(times, json_string_value(b)), "ns");

	return x != y ? (x < y) - (x > y) : strcmp(json_string_value(a), json_string_value(b));
}

/* The names of the states, as a new list, with the most time first. */
static json_t *ranked(json_t *states)
{
	json_t *names = json_array(), *state;
	const char *name;

	json_object_foreach(states, name, state)
		(void)json_array_append_new(names, json_string(name));
	rows_sort(names, by_time, states);
	return names;
}

static json_t *rank_over_rows(const json_t *rows, const char *horizon)
{
	json_t *sums = json_object(), *names, *row, *state;
	const char *name;
	size_t i;

	json_array_foreach(rows, i, row) {
		json_object_foreach(states_of(row, horizon), name, state) {
			double before = fmax(0, row_number(json_object_get(sums, name), "ns"));

			if (is_unused(state))
				continue;
			(void)json_object_set_new(
				sums, name,
				json_pack("{s:f}", "ns",
					  before + fmax(0, row_number(state, "ns"))));
		}
	}
	names = ranked(sums);
	json_decref(sums);
	return names;
}

static void add_kernel_columns(struct grid *grid)
{
	grid_column(grid, "ON CPU", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(grid, "CPU WAIT", GRID_RIGHT | GRID_OPTIONAL);
}

static void add_kernel_cells(struct grid *grid, const json_t *over)
{
	grid_json(grid, FIGURE_VALUE, json_object_get(over, "cpu_ns"), "ns");
	grid_json(grid, FIGURE_VALUE, json_object_get(over, "cpu_wait_ns"), "ns");
}

static void add_grid_cells(struct grid *grid, json_t *states, const json_t *names)
{
	double total = total_ns(states), rest = total;

	for (size_t i = 0; i < json_array_size(names) && i < GRID_STATES; i++) {
		const json_t *state =
			json_object_get(states, json_string_value(json_array_get(names, i)));

		grid_json(grid, FIGURE_PERCENT, json_object_get(state, "share"), NULL);
		rest -= json_number_value(json_object_get(state, "ns"));
	}
	if (json_array_size(names) > GRID_STATES)
		grid_number(grid, FIGURE_PERCENT, total > 0 ? fmax(rest, 0) / total : NAN, NULL);
	grid_number(grid, FIGURE_VALUE, total, "ns");
}

static void print_app_grid(FILE *out, const json_t *rows, const char *horizon, size_t limit)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	unsigned columns = owner_columns(grid, rows);
	json_t *names = rank_over_rows(rows, horizon);
	size_t n = json_array_size(rows);

	for (size_t i = 0; i < json_array_size(names) && i <= GRID_STATES; i++)
		grid_column(grid,
			    i < GRID_STATES ? json_string_value(json_array_get(names, i))
					    : "(the rest)",
			    GRID_RIGHT);
	grid_column(grid, "WALL", GRID_RIGHT);
	add_kernel_columns(grid);
	for (size_t i = 0; i < n && i < limit; i++) {
		const json_t *row = json_array_get(rows, i);

		grid_row(grid);
		owner_cells(grid, columns, row);
		add_grid_cells(grid, states_of(row, horizon), names);
		add_kernel_cells(grid, row_over(row, horizon));
	}
	grid_print(grid, out);
	if (n > limit)
		(void)fprintf(out, "and %zu more; --json has them all\n", n - limit);
	grid_free(grid);
	json_decref(names);
}

static bool same_app(const json_t *a, const json_t *b)
{
	return b && strcmp(row_text(a, "app"), row_text(b, "app")) == 0;
}

void shares_print_grid(FILE *out, const json_t *rows, const char *horizon, size_t limit)
{
	json_t *sorted = json_copy((json_t *)rows), *of_app = json_array(), *row;
	size_t i;

	owner_sort(sorted);
	json_array_foreach(sorted, i, row) {
		const json_t *next = json_array_get(sorted, i + 1);

		(void)json_array_append(of_app, row);
		if (same_app(row, next))
			continue;
		print_app_grid(out, of_app, horizon, limit);
		(void)json_array_clear(of_app);
		(void)fputs(next ? "\n" : "", out);
	}
	json_decref(of_app);
	json_decref(sorted);
}

static void add_bar(struct grid *grid, double share)
{
	char *bar = NULL;

	for (int i = 0; i < BAR_WIDTH && i + 0.5 <= share * BAR_WIDTH; i++)
		text_append(&bar, "%s", text_is_utf8() ? "\u25a0" : "#");
	grid_text(grid, bar);
	free(bar);
}

static void add_state_cells(struct grid *grid, const char *name, const json_t *state)
{
	double entries = row_number(state, "entries");

	grid_text(grid, name);
	grid_json(grid, FIGURE_VALUE, json_object_get(state, "ns"), "ns");
	grid_json(grid, FIGURE_VALUE, json_object_get(state, "entries"), NULL);
	if (grid_style(grid) == GRID_ALIGNED)
		grid_number(grid, FIGURE_VALUE,
			    entries > 0 ? row_number(state, "ns") / entries : NAN, "ns");
	grid_json(grid, FIGURE_PERCENT, json_object_get(state, "share"), NULL);
}

static void add_lines(struct grid *grid, unsigned columns, const json_t *row, const char *horizon,
		      bool names_horizon)
{
	json_t *over = row_over(row, horizon), *states = states_of(row, horizon);
	json_t *names = ranked(states), *name;
	bool csv = grid_style(grid) == GRID_CSV;
	size_t i;

	json_array_foreach(names, i, name) {
		const json_t *state = json_object_get(states, json_string_value(name));

		if (!csv && i > 0 && is_unused(state))
			continue;
		grid_row(grid);
		owner_cells(grid, columns, row);
		grid_text(grid, names_horizon ? horizon : NULL);
		if (csv)
			grid_json(grid, FIGURE_VALUE, json_object_get(over, "seconds"), NULL);
		add_state_cells(grid, json_string_value(name), state);
		if (!csv)
			add_bar(grid, row_number(state, "share"));
		if (csv || i == 0)
			add_kernel_cells(grid, over);
	}
	json_decref(names);
}

static void print_lines(FILE *out, struct grid *grid, unsigned columns, const json_t *rows,
			const json_t *horizons)
{
	bool names_horizon = grid_style(grid) == GRID_CSV || json_array_size(horizons) > 1;
	json_t *sorted = json_copy((json_t *)rows), *row, *horizon;
	size_t i, j;

	owner_sort(sorted);
	json_array_foreach(sorted, i, row)
		json_array_foreach(horizons, j, horizon)
			add_lines(grid, columns, row, json_string_value(horizon), names_horizon);
	grid_print(grid, out);
	grid_free(grid);
	json_decref(sorted);
}

void shares_print_list(FILE *out, const json_t *rows, const json_t *horizons)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	unsigned columns = owner_columns(grid, rows);

	grid_column(grid, "OVER", GRID_OPTIONAL | GRID_DITTO);
	grid_column(grid, "STATE", GRID_LEFT);
	grid_column(grid, "TIME", GRID_RIGHT);
	grid_column(grid, "ENTRIES", GRID_RIGHT);
	grid_column(grid, "PER ENTRY", GRID_RIGHT);
	grid_column(grid, "SHARE", GRID_RIGHT);
	grid_column(grid, "", GRID_OPTIONAL);
	add_kernel_columns(grid);
	print_lines(out, grid, columns, rows, horizons);
}

void shares_print_csv(FILE *out, const json_t *rows, const json_t *horizons)
{
	static const char *const headings[] = { "over",	   "seconds", "state",	"ns",
						"entries", "share",   "cpu_ns", "cpu_wait_ns" };
	struct grid *grid = grid_new(GRID_CSV);
	unsigned columns = owner_columns(grid, rows);

	for (size_t i = 0; i < sizeof(headings) / sizeof(*headings); i++)
		grid_column(grid, headings[i], 0);
	print_lines(out, grid, columns, rows, horizons);
}
