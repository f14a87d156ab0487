/* ctl/run/health.c: puts a status reply's drops, warnings and problems in words. */
#include "ctl/run/health.h"

#include "base/units.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/render/grid.h"

char *health_drops(const json_t *dropped)
{
	char *text = NULL, number[UNITS_SIZE];
	const char *cause;
	json_t *count;

	json_object_foreach((json_t *)dropped, cause, count)
		if (json_number_value(count) > 0)
			text_append(&text, "%s%s %s", text ? ", " : "",
				    units_number(number, json_number_value(count)), cause);
	return text;
}

void health_print_troubles(FILE *out, const json_t *reply)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	json_t *item;
	size_t i;

	grid_column(grid, "", GRID_LEFT);
	grid_column(grid, "", GRID_LEFT);
	json_array_foreach(json_object_get(reply, "warnings"), i, item) {
		grid_row(grid);
		grid_text(grid, "warning");
		grid_text(grid, json_string_value(item));
	}
	json_array_foreach(json_object_get(reply, "problems"), i, item) {
		grid_row(grid);
		grid_text(grid, "problem");
		grid_textf(grid, "%s: %s", row_text(item, "what"), row_text(item, "why"));
	}
	grid_print(grid, out);
	grid_free(grid);
}
