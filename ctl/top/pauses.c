/* ctl/top/pauses.c: the pane of pauses and MMU. */
#include "ctl/cli/text.h"
#include "ctl/render/format.h"
#include "ctl/render/mmu.h"
#include "ctl/top/pane.h"

#include <stdlib.h>

static void fill_sum(const struct pane_column *column, const struct pane_line *line,
		     struct pane_cell *cell)
{
	if (line->of_worst_thread)
		return;
	cell->value = row_number(line->over, column->key);
	units_value(cell->text, cell->value, strstr(column->key, "_ns") ? "ns" : NULL);
}

/* Sorts by the share paused, so that the worst comes first. */
static void fill_mmu(const struct pane_column *column, const struct pane_line *line,
		     struct pane_cell *cell)
{
	const json_t *window;
	size_t i;

	json_array_foreach(json_object_get(line->over, "mmu"), i, window) {
		double mmu = (double)row_exact(mmu_of_window(window, line->of_worst_thread));
		char percent[UNITS_SIZE];

		if (row_number(window, "window_ns") != column->window_ns)
			continue;
		cell->value = 1 - mmu;
		cell->style = mmu >= 0.9 ? DRAW_GOOD : mmu < 0.5 ? DRAW_BAD : DRAW_DOUBTFUL;
		snprintf(cell->text, sizeof(cell->text), "%s%.16s",
			 mmu_is_inexact(window, line->of_worst_thread) ? "~" : "",
			 units_percent(percent, mmu));
	}
}

static void add_columns(struct pane_column *columns)
{
	static const struct pane_column all[] = {
		{ "PAUSES", 7, 7, fill_sum, .key = "pauses" },
		{ "PAUSED", 7, 5, fill_sum, .key = "paused_ns" },
		{ "2 ms", 7, 4, fill_mmu, .window_ns = 2e6 },
		{ "5 ms", 7, 1, fill_mmu, .window_ns = 5e6 },
		{ "10 ms", 7, 9, fill_mmu, .window_ns = 10e6 },
		{ "20 ms", 7, 2, fill_mmu, .window_ns = 20e6 },
		{ "50 ms", 7, 3, fill_mmu, .window_ns = 50e6 },
		{ "100 ms", 7, 8, fill_mmu, .window_ns = 100e6 },
		{ "1 s", 7, 6, fill_mmu, .window_ns = 1e9 },
	};

	memcpy(columns, all, sizeof(all));
}

/* The worst thread has a line of its own, if it fares worse than its process. */
static void add_worst_threads(struct pane *pane)
{
	for (size_t i = 0, n = pane->n_lines; i < n; i++) {
		struct pane_line line = pane->lines[i];

		if (!mmu_has_worse_thread(line.over))
			continue;
		line.of_worst_thread = true;
		line.key = text_format("%s worst", line.key);
		pane->lines[pane->n_lines++] = line;
	}
}

static void draw_oldest_open(struct pane *pane)
{
	const json_t *oldest = NULL;
	char *text;

	for (size_t i = 0; i < pane->n_lines; i++) {
		const json_t *first =
			json_array_get(json_object_get(pane->lines[i].row, "open_pauses"), 0);

		if (!oldest || row_number(first, "age_ns") > row_number(oldest, "age_ns"))
			oldest = first;
	}
	if (!oldest)
		return;
	text = mmu_open_text(oldest);
	draw_text(draw_style(DRAW_DOUBTFUL), "  %s", text);
	free(text);
}

const struct pane_kind pane_pauses = {
	.title = "MMU",
	.op = "mmu",
	.keys = " app user pid type group ",
	.empty = "No process has declared a pause or a stall.",
	.add_columns = add_columns,
	.arrange = add_worst_threads,
	.legend = draw_oldest_open,
};
