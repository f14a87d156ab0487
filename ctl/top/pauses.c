/* The pane of pauses and MMU. */
#include "ctl/client/row.h"
#include "ctl/top/pane.h"

static void fill_count(const struct column *column, const struct line *line, struct cell *cell)
{
	cell->value = row_number(line->over, column->field);
	units_number(cell->text, cell->value);
}

static void fill_paused(const struct column *column, const struct line *line, struct cell *cell)
{
	cell->value = row_number(line->over, column->field);
	units_duration(cell->text, cell->value);
}

/* Sorts by the share paused, so that the worst comes first. */
static void fill_mmu(const struct column *column, const struct line *line, struct cell *cell)
{
	const json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(line->over, "mmu"), i, entry) {
		double mmu = row_number(entry, "value");
		char percent[UNITS_SIZE];

		if (row_number(entry, "window_ns") != column->parameter)
			continue;
		cell->value = 1 - mmu;
		cell->style = mmu < 0.5 ? DRAW_BAD : mmu < 0.9 ? DRAW_DOUBTFUL : DRAW_GOOD;
		snprintf(cell->text, sizeof(cell->text), "%s%.16s",
			 json_is_false(json_object_get(entry, "exact")) ? "~" : "",
			 units_percent(percent, mmu));
	}
}

const struct pane_kind pane_pauses = {
	.title = "MMU",
	.op = "mmu",
	.keys = " app user pid type group ",
	.empty = "No process has declared a pause or a stall.",
	.columns =
		(const struct column[]){
			{ "PAUSES", 7, 7, fill_count, "pauses", 0 },
			{ "PAUSED", 7, 5, fill_paused, "paused_ns", 0 },
			{ "2 ms", 7, 4, fill_mmu, NULL, 2e6 },
			{ "5 ms", 7, 1, fill_mmu, NULL, 5e6 },
			{ "10 ms", 7, 9, fill_mmu, NULL, 10e6 },
			{ "20 ms", 7, 2, fill_mmu, NULL, 20e6 },
			{ "50 ms", 7, 3, fill_mmu, NULL, 50e6 },
			{ "100 ms", 7, 8, fill_mmu, NULL, 100e6 },
			{ "1 s", 7, 6, fill_mmu, NULL, 1e9 },
			{ 0 },
		},
};
