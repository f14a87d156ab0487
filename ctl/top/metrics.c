/* ctl/top/metrics.c: the pane of metrics. Its notes hold each row's history, by the row's key. */
#include "base/memory.h"
#include "ctl/cli/text.h"
#include "ctl/render/columns.h"
#include "ctl/render/outline.h"
#include "ctl/render/plot.h"
#include "ctl/top/pane.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SPARKLINE_MAX 30

/* With no field, it is the main one of the row's kind. */
static void fill_field(const struct pane_column *column, const struct pane_line *line,
		       struct pane_cell *cell)
{
	enum shm_kind kind = row_series_kind(line->row);
	const struct field *field = column->field ? column->field : field_main(kind);
	const json_t *value = field ? row_field(line->row, line->over, field) : NULL;
	const char *unit = value ? row_field_unit(line->row, field) : NULL;

	if (!value || field_is_quiet(line->row, field))
		return;
	/* Only a unit that is scaled is worth its width in every column. */
	if (unit && strcmp(unit, "ns") != 0 && strcmp(unit, "bytes") != 0)
		unit = NULL;
	cell->value = (double)row_exact(value);
	(void)format_member(cell->text,
			    kind == SHM_RATIO && cell->value <= 1 ? FIGURE_PERCENT
								  : field_figure(field),
			    value, unit);
}

static void fill_share(const struct pane_column *column, const struct pane_line *line,
		       struct pane_cell *cell)
{
	(void)column;
	cell->value = line->share;
	if (!isnan(line->share))
		units_percent(cell->text, line->share);
}

static void add_columns(struct pane_column *column)
{
	*column++ = (struct pane_column){ "VALUE", 9, 4, .fill = fill_field };
	for (const struct series_column *from = series_columns; from->field; from++) {
		if (from->top_width == 0)
			continue;
		*column = (struct pane_column){ "",
						from->top_width,
						from->top_priority,
						fill_field,
						.field = from->field,
						.optional = field_is_quiet(NULL, from->field) };
		memcpy(column->title, from->field->heading, sizeof(column->title));
		column++;
	}
	*column = (struct pane_column){ "OF PARENT", 9, 4, fill_share, .optional = true };
}

struct tree_walk {
	struct pane_line *lines;
	size_t n_visited;
};

static void place_line(void *context, size_t index, const char *branch)
{
	struct tree_walk *walk = context;

	walk->lines[index].index = walk->n_visited++;
	walk->lines[index].branch = text_format("%s", branch);
}

/* Any row but a phase's has no owner here, and so neither parent nor child. */
static void arrange_tree(struct pane *pane)
{
	struct outline_node *nodes = must(calloc(pane->n_lines + 1, sizeof(*nodes)));

	for (size_t i = 0; i < pane->n_lines; i++) {
		const struct pane_line *line = &pane->lines[i];
		bool is_phase = row_series_kind(line->row) == SHM_PHASE;
		struct buffer owner = { 0 };

		buffer_add_text(&owner, "");
		if (is_phase)
			owner_add_key(&owner, line->row);
		nodes[i] = (struct outline_node){ owner.data,
						  is_phase ? row_text(line->row, "name") : "",
						  outline_labels(is_phase ? line->row : NULL),
						  .sum = row_number(line->over, "sum") };
	}
	outline_walk(nodes, outline_link(nodes, pane->n_lines), place_line,
		     &(struct tree_walk){ pane->lines, 0 });
	for (size_t i = 0; i < pane->n_lines; i++) {
		pane->lines[i].share = nodes[i].share;
		free((void *)nodes[i].owner);
		free((void *)nodes[i].labels);
	}
	free(nodes);
}

void metrics_take_history(struct pane *pane, const json_t *reply)
{
	const json_t *row;
	size_t i;

	json_object_clear(pane->notes);
	json_array_foreach(json_object_get(reply, "rows"), i, row) {
		char *key = row_key(row);

		json_object_set_nocheck(pane->notes, key, json_object_get(row, "points"));
		free(key);
	}
}

static void draw_history(struct pane *pane, const struct pane_line *line, int width)
{
	const json_t *points = json_object_get(pane->notes, line->key);
	size_t all = json_array_size(points), n = all < (size_t)width ? all : (size_t)width;
	const struct field *field = field_trend(row_series_kind(line->row));
	double values[SPARKLINE_MAX];
	char *text;

	for (size_t i = 0; i < n; i++)
		values[i] = row_number(json_array_get(points, all - n + i), field->name);
	text = plot_sparkline(values, n);
	draw_text(draw_style(DRAW_ACCENT), "%s", text);
	free(text);
}

const struct pane_kind pane_metrics = {
	.title = "Metrics",
	.op = "get",
	.keys = " match exclude without app user pid type group limit ",
	.empty = "No series.",
	.add_columns = add_columns,
	.arrange = arrange_tree,
	.picture_title = "HISTORY",
	.picture_min = 10,
	.picture_max = SPARKLINE_MAX,
	.picture = draw_history,
};
