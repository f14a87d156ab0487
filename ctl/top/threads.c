/* ctl/top/threads.c: the pane of thread states. Its notes give each state the number of its fill.
 */
#include "ctl/top/pane.h"

#include <math.h>

static json_t *states_of(const struct pane_line *line)
{
	return json_object_get(line->over, "counters");
}

static void fill_kernel(const struct pane_column *column, const struct pane_line *line,
			struct pane_cell *cell)
{
	cell->value = row_number(line->over, column->key) / row_number(line->over, "seconds") / 1e9;
	units_percent(cell->text, cell->value);
}

/* The state with the greatest share: its name if the column has a key, else the share. */
static void fill_main_state(const struct pane_column *column, const struct pane_line *line,
			    struct pane_cell *cell)
{
	const char *name, *greatest = "";
	json_t *state;

	json_object_foreach(states_of(line), name, state) {
		if (row_number(state, "share") > fmax(cell->value, 0)) {
			cell->value = row_number(state, "share");
			greatest = name;
		}
	}
	if (column->key)
		snprintf(cell->text, sizeof(cell->text), "%s", greatest);
	else
		units_percent(cell->text, cell->value);
}

static void fill_changes(const struct pane_column *column, const struct pane_line *line,
			 struct pane_cell *cell)
{
	const char *name;
	json_t *state;

	cell->value = 0;
	json_object_foreach(states_of(line), name, state)
		cell->value += row_number(state, column->key) / row_number(line->over, "seconds");
	units_rate(cell->text, cell->value, NULL);
}

/* States are numbered as they are first seen, so that none changes its colour or its place. */
static void draw_legend(struct pane *pane)
{
	json_t *shown = json_object(), *value;
	const char *name;

	json_object_set_new(pane->notes, "other", json_integer(DRAW_FILL_REST));
	for (size_t i = pane->first; i < pane->n_lines && i < pane->first + pane->page; i++) {
		json_object_foreach(states_of(&pane->lines[i]), name, value) {
			json_int_t next = (json_int_t)json_object_size(pane->notes) - 1;

			if (!(row_number(value, "share") > 0))
				continue;
			if (!json_object_get(pane->notes, name))
				json_object_set_new(pane->notes, name, json_integer(next));
			json_object_set_new(shown, name, json_true());
		}
	}
	json_object_foreach(pane->notes, name, value) {
		if (json_object_get(shown, name)) {
			draw_text(A_NORMAL, "  ");
			draw_fill((int)json_integer_value(value), 1);
			draw_text(A_NORMAL, " %s", name);
		}
	}
	json_decref(shown);
}

/* Rounds where each part ends, and not its length, so that the parts fill the bar. */
static void draw_bar(struct pane *pane, const struct pane_line *line, int width)
{
	const char *name;
	double share = 0;
	json_t *index;
	int drawn = 0;

	json_object_foreach(pane->notes, name, index) {
		int end;

		share += fmax(0, row_number(json_object_get(states_of(line), name), "share"));
		end = (int)lround(fmin(share, 1) * width);
		draw_fill((int)json_integer_value(index), end - drawn);
		drawn = end;
	}
}

static void add_columns(struct pane_column *columns)
{
	static const struct pane_column all[] = {
		{ "CPU", 7, 3, fill_kernel, .key = "cpu_ns" },
		{ "CPU WAIT", 9, 2, fill_kernel, .key = "cpu_wait_ns" },
		{ "CHANGES", 9, 1, fill_changes, .key = "entries" },
		{ "MOSTLY", 8, 5, fill_main_state, .key = "name" },
		{ "SHARE", 7, 4, fill_main_state, .key = NULL },
	};

	memcpy(columns, all, sizeof(all));
}

const struct pane_kind pane_threads = {
	.title = "Threads",
	.op = "states",
	.keys = " app user pid type group limit ",
	.empty = "No thread has entered a state.",
	.add_columns = add_columns,
	.picture_title = "STATES",
	.picture_min = 20,
	.picture_max = 100,
	.picture = draw_bar,
	.legend = draw_legend,
};
