#include "ctl/shares.h"

#include "ctl/command.h"
#include "ctl/row.h"
#include "ctl/text.h"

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

static void add_kernel_columns(struct table *table)
{
	table_column(table, "ON CPU", TABLE_RIGHT | TABLE_OPTIONAL);
	table_column(table, "CPU WAIT", TABLE_RIGHT | TABLE_OPTIONAL);
}

static void add_kernel_cells(struct table *table, const json_t *over)
{
	table_json(table, FIGURE_VALUE, json_object_get(over, "cpu_ns"), "ns");
	table_json(table, FIGURE_VALUE, json_object_get(over, "cpu_wait_ns"), "ns");
}

static void add_grid_cells(struct table *table, json_t *states, const json_t *names)
{
	double total = total_ns(states), rest = total;

	for (size_t i = 0; i < json_array_size(names) && i < GRID_STATES; i++) {
		const json_t *state =
			json_object_get(states, json_string_value(json_array_get(names, i)));

		table_json(table, FIGURE_PERCENT, json_object_get(state, "share"), NULL);
		rest -= json_number_value(json_object_get(state, "ns"));
	}
	if (json_array_size(names) > GRID_STATES)
		table_number(table, FIGURE_PERCENT, total > 0 ? fmax(rest, 0) / total : NAN, NULL);
	table_number(table, FIGURE_VALUE, total, "ns");
}

static void print_app_grid(FILE *out, const json_t *rows, const char *horizon, size_t limit)
{
	struct table *table = table_new(TABLE_ALIGNED);
	unsigned owner_columns = row_owner_columns(table, rows);
	json_t *names = rank_over_rows(rows, horizon);
	size_t n = json_array_size(rows);

	for (size_t i = 0; i < json_array_size(names) && i <= GRID_STATES; i++)
		table_column(table,
			     i < GRID_STATES ? json_string_value(json_array_get(names, i))
					     : "(the rest)",
			     TABLE_RIGHT);
	table_column(table, "WALL", TABLE_RIGHT);
	add_kernel_columns(table);
	for (size_t i = 0; i < n && i < limit; i++) {
		const json_t *row = json_array_get(rows, i);

		table_row(table);
		row_owner_cells(table, owner_columns, row);
		add_grid_cells(table, states_of(row, horizon), names);
		add_kernel_cells(table, row_over(row, horizon));
	}
	table_print(table, out);
	if (n > limit)
		(void)fprintf(out, "and %zu more; --json has them all\n", n - limit);
	table_free(table);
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

	rows_sort_by_owner(sorted);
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

static void add_bar(struct table *table, double share)
{
	char *bar = NULL;

	for (int i = 0; i < BAR_WIDTH && i + 0.5 <= share * BAR_WIDTH; i++)
		text_append(&bar, "%s", text_is_utf8() ? "\u25a0" : "#");
	table_text(table, bar);
	free(bar);
}

static void add_state_cells(struct table *table, const char *name, const json_t *state)
{
	double entries = row_number(state, "entries");

	table_text(table, name);
	table_json(table, FIGURE_VALUE, json_object_get(state, "ns"), "ns");
	table_json(table, FIGURE_VALUE, json_object_get(state, "entries"), NULL);
	if (table_style(table) == TABLE_ALIGNED)
		table_number(table, FIGURE_VALUE,
			     entries > 0 ? row_number(state, "ns") / entries : NAN, "ns");
	table_json(table, FIGURE_PERCENT, json_object_get(state, "share"), NULL);
}

static void add_lines(struct table *table, unsigned owner_columns, const json_t *row,
		      const char *horizon, bool names_horizon)
{
	json_t *over = row_over(row, horizon), *states = states_of(row, horizon);
	json_t *names = ranked(states), *name;
	bool csv = table_style(table) == TABLE_CSV;
	size_t i;

	json_array_foreach(names, i, name) {
		const json_t *state = json_object_get(states, json_string_value(name));

		if (!csv && i > 0 && is_unused(state))
			continue;
		table_row(table);
		row_owner_cells(table, owner_columns, row);
		table_text(table, names_horizon ? horizon : NULL);
		if (csv)
			table_json(table, FIGURE_VALUE, json_object_get(over, "seconds"), NULL);
		add_state_cells(table, json_string_value(name), state);
		if (!csv)
			add_bar(table, row_number(state, "share"));
		if (csv || i == 0)
			add_kernel_cells(table, over);
	}
	json_decref(names);
}

static void print_lines(FILE *out, struct table *table, unsigned owner_columns, const json_t *rows,
			const json_t *horizons)
{
	bool names_horizon = table_style(table) == TABLE_CSV || json_array_size(horizons) > 1;
	json_t *sorted = json_copy((json_t *)rows), *row, *horizon;
	size_t i, j;

	rows_sort_by_owner(sorted);
	json_array_foreach(sorted, i, row)
		json_array_foreach(horizons, j, horizon)
			add_lines(table, owner_columns, row, json_string_value(horizon),
				  names_horizon);
	table_print(table, out);
	table_free(table);
	json_decref(sorted);
}

void shares_print_list(FILE *out, const json_t *rows, const json_t *horizons)
{
	struct table *table = table_new(TABLE_ALIGNED);
	unsigned owner_columns = row_owner_columns(table, rows);

	table_column(table, "OVER", TABLE_OPTIONAL | TABLE_DITTO);
	table_column(table, "STATE", TABLE_LEFT);
	table_column(table, "TIME", TABLE_RIGHT);
	table_column(table, "ENTRIES", TABLE_RIGHT);
	table_column(table, "PER ENTRY", TABLE_RIGHT);
	table_column(table, "SHARE", TABLE_RIGHT);
	table_column(table, "", TABLE_OPTIONAL);
	add_kernel_columns(table);
	print_lines(out, table, owner_columns, rows, horizons);
}

void shares_print_csv(FILE *out, const json_t *rows, const json_t *horizons)
{
	static const char *const headings[] = { "over",	   "seconds", "state",	"ns",
						"entries", "share",   "cpu_ns", "cpu_wait_ns" };
	struct table *table = table_new(TABLE_CSV);
	unsigned owner_columns = row_owner_columns(table, rows);

	for (size_t i = 0; i < sizeof(headings) / sizeof(*headings); i++)
		table_column(table, headings[i], 0);
	print_lines(out, table, owner_columns, rows, horizons);
}
