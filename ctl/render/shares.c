/* ctl/render/shares.c: the time that threads spend in each state, as tables or CSV. */
#include "ctl/render/shares.h"

#include "ctl/cli/text.h"
#include "ctl/render/owner.h"
#include "ctl/render/range.h"

#include <math.h>
#include <stdlib.h>

#define GRID_STATES 10
#define BAR_WIDTH 10

static json_t *states_of(const json_t *row, const char *horizon)
{
	return json_object_get(row_over(row, horizon), "counters");
}

static int by_time(const json_t *a, const json_t *b, const void *times)
{
	double x = row_number(times, json_string_value(a));
	double y = row_number(times, json_string_value(b));

	return x != y ? (x < y) - (x > y) : strcmp(json_string_value(a), json_string_value(b));
}

/* A program may declare many more states than it uses. */
static bool is_unused(const json_t *state)
{
	return row_number(state, "ns") == 0 && row_number(state, "entries") == 0;
}

/* The names of the states of these rows, as a new list, with the most time first. */
static json_t *rank_states(const json_t *rows, const char *horizon, bool with_unused)
{
	json_t *times = json_object(), *names = json_array(), *row, *state;
	const char *name;
	size_t i;

	json_array_foreach(rows, i, row) {
		json_object_foreach(states_of(row, horizon), name, state) {
			double ns =
				fmax(0, row_number(times, name)) + fmax(0, row_number(state, "ns"));

			if (is_unused(state) && !with_unused)
				continue;
			if (!json_object_get(times, name))
				(void)json_array_append_new(names, json_string(name));
			(void)json_object_set_new(times, name, json_real(ns));
		}
	}
	rows_sort(names, by_time, times);
	json_decref(times);
	return names;
}

static void add_kernel_cells(struct grid *grid, const json_t *over)
{
	grid_member(grid, over, "cpu_ns", "ON CPU", FIGURE_VALUE, "ns");
	grid_member(grid, over, "cpu_wait_ns", "CPU WAIT", FIGURE_VALUE, "ns");
}

static void add_grid_cells(struct grid *grid, json_t *states, const json_t *names)
{
	double total = 0, shown = 0;
	const char *name;
	json_t *state;

	json_object_foreach(states, name, state)
		total += json_number_value(json_object_get(state, "ns"));
	for (size_t i = 0; i < json_array_size(names) && i < GRID_STATES; i++) {
		name = json_string_value(json_array_get(names, i));
		state = json_object_get(states, name);
		grid_json(grid_under(grid, NULL, name, GRID_RIGHT), FIGURE_PERCENT,
			  json_object_get(state, "share"), NULL);
		shown += json_number_value(json_object_get(state, "ns"));
	}
	if (json_array_size(names) > GRID_STATES)
		grid_number(grid_under(grid, NULL, "(the rest)", GRID_RIGHT), FIGURE_PERCENT,
			    total > 0 ? fmax(total - shown, 0) / total : NAN, NULL);
	grid_number(grid_under(grid, NULL, "WALL", GRID_RIGHT), FIGURE_VALUE, total, "ns");
}

static void print_app_grid(FILE *out, const json_t *rows, const char *horizon, size_t limit)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	unsigned columns = owner_columns(grid, rows);
	json_t *names = rank_states(rows, horizon, false);
	size_t n = json_array_size(rows);

	for (size_t i = 0; i < n && i < limit; i++) {
		const json_t *row = json_array_get(rows, i);

		grid_row(grid);
		owner_cells(grid, columns, row);
		range_table_cells(grid, row_over(row, horizon));
		add_grid_cells(grid, states_of(row, horizon), names);
		add_kernel_cells(grid, row_over(row, horizon));
	}
	grid_print(grid, out);
	if (n > limit)
		(void)fprintf(out, "and %zu more; --json has them all\n", n - limit);
	grid_free(grid);
	json_decref(names);
}

void shares_print_grid(FILE *out, const json_t *rows, const char *horizon, size_t limit)
{
	json_t *sorted = json_copy((json_t *)rows), *of_app = json_array(), *row;
	size_t i;

	owner_sort(sorted);
	json_array_foreach(sorted, i, row) {
		const json_t *next = json_array_get(sorted, i + 1);

		(void)json_array_append(of_app, row);
		if (next && strcmp(row_text(row, "app"), row_text(next, "app")) == 0)
			continue;
		print_app_grid(out, of_app, horizon, limit);
		(void)json_array_clear(of_app);
		(void)fputs(next ? "\n" : "", out);
	}
	json_decref(of_app);
	json_decref(sorted);
}

static void add_state_cells(struct grid *grid, const char *name, const json_t *state)
{
	double entries = row_number(state, "entries");
	char *bar = NULL;

	for (int i = 0; i < BAR_WIDTH && i + 0.5 <= row_number(state, "share") * BAR_WIDTH; i++)
		text_append(&bar, "%s", text_is_utf8() ? "\u25a0" : "#");
	grid_text(grid_under(grid, "state", "STATE", GRID_LEFT), name);
	grid_member(grid, state, "ns", "TIME", FIGURE_VALUE, "ns");
	grid_member(grid, state, "entries", "ENTRIES", FIGURE_VALUE, NULL);
	grid_number(grid_under(grid, NULL, "PER ENTRY", GRID_RIGHT), FIGURE_VALUE,
		    entries > 0 ? row_number(state, "ns") / entries : NAN, "ns");
	grid_member(grid, state, "share", "SHARE", FIGURE_PERCENT, NULL);
	grid_remark(grid, bar);
	free(bar);
}

struct state_list {
	struct grid *grid;
	unsigned owner_columns;
	bool csv, names_horizon;
};

static void add_line(const struct state_list *list, const json_t *row, const char *horizon,
		     const char *name, bool is_first)
{
	const json_t *over = row_over(row, horizon);

	grid_row(list->grid);
	owner_cells(list->grid, list->owner_columns, row);
	grid_text(grid_under(list->grid, "over", "OVER", GRID_OPTIONAL | GRID_DITTO),
		  list->names_horizon ? horizon : NULL);
	grid_member(list->grid, over, "seconds", NULL, FIGURE_PLAIN, NULL);
	range_table_cells(list->grid, over);
	add_state_cells(list->grid, name, json_object_get(states_of(row, horizon), name));
	add_kernel_cells(list->grid, list->csv || is_first ? over : NULL);
	range_csv_cells(list->grid, over);
}

static void add_lines(const struct state_list *list, json_t *row, const char *horizon)
{
	json_t *alone = json_pack("[O]", row), *names = rank_states(alone, horizon, true);

	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));

		if (list->csv || i == 0 ||
		    !is_unused(json_object_get(states_of(row, horizon), name)))
			add_line(list, row, horizon, name, i == 0);
	}
	json_decref(names);
	json_decref(alone);
}

static void print_lines(FILE *out, enum grid_style style, const json_t *rows,
			const json_t *horizons)
{
	struct state_list list = { .grid = grid_new(style), .csv = style == GRID_CSV };
	json_t *sorted = json_copy((json_t *)rows), *row, *horizon;
	size_t i, j;

	list.owner_columns = owner_columns(list.grid, rows);
	list.names_horizon = list.csv || json_array_size(horizons) > 1;
	add_line(&list, NULL, "", "", true); /* CSV has its header even with no rows. */
	grid_clear(list.grid);
	owner_sort(sorted);
	json_array_foreach(sorted, i, row)
		json_array_foreach(horizons, j, horizon)
			add_lines(&list, row, json_string_value(horizon));
	grid_print(list.grid, out);
	grid_free(list.grid);
	json_decref(sorted);
}

void shares_print_list(FILE *out, const json_t *rows, const json_t *horizons)
{
	print_lines(out, GRID_ALIGNED, rows, horizons);
}

void shares_print_csv(FILE *out, const json_t *rows, const json_t *horizons)
{
	print_lines(out, GRID_CSV, rows, horizons);
}
