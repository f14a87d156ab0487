#include "ctl/figures.h"

#include "ctl/attempts.h"
#include "ctl/field.h"
#include "ctl/outline.h"
#include "ctl/row.h"
#include "ctl/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define RECENT "10s"
#define SECTION_FIELDS 8

static const struct section {
	unsigned kind;
	const char *heading; /* Of the names. NULL: that of the kinds at hand. */
	const char *fields[SECTION_FIELDS + 1];
} sections[] = {
	{ KINDS_COUNTER, "COUNTER", { "sum", "rate", "rate_max" } },
	{ KINDS_LEVEL, NULL, { "value", "min", "avg", "max" } },
	{ KINDS_SAMPLER, "SAMPLER", { "count", "rate", "min", "avg", "p50", "p99", "max", "sum" } },
	{ KINDS_PHASE, "PHASE", { "count", "rate", "avg", "p50", "p99", "max", "sum" } },
	{ KINDS_RATIO, "RATIO", { "value", "numerator", "denominator" } },
};

struct sheet {
	struct grid *grid;
	unsigned owner_columns;
	const struct section *section;
	const struct figures_view *view;
};

json_t *figures_horizons(const json_t *rows)
{
	json_t *horizons = json_array(), *over;
	const char *name;

	json_object_foreach(json_object_get(json_array_get(rows, 0), "over"), name, over)
		(void)json_array_append_new(horizons, json_string(name));
	return horizons;
}

static const char *levels_heading(const json_t *rows)
{
	const char *first = row_text(json_array_get(rows, 0), "kind");
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		if (strcmp(row_text(row, "kind"), first) != 0)
			return "LEVEL/GAUGE";
	return strcmp(first, "level") == 0 ? "LEVEL" : "GAUGE";
}

static bool shows_recent(const struct sheet *sheet, const char *field)
{
	return sheet->view->recent && strcmp(field, "rate") == 0;
}

static void add_columns(struct sheet *sheet, const json_t *rows, const json_t *all_rows)
{
	const struct section *section = sheet->section;

	sheet->owner_columns = row_owner_columns(sheet->grid, all_rows);
	grid_column(sheet->grid, section->heading ? section->heading : levels_heading(rows),
		    GRID_DITTO);
	grid_column(sheet->grid, "OVER", GRID_OPTIONAL);
	for (const char *const *name = section->fields; *name; name++) {
		grid_column(sheet->grid, field_find(*name)->heading, GRID_RIGHT | GRID_OPTIONAL);
		if (shows_recent(sheet, *name))
			grid_column(sheet->grid, "LAST " RECENT, GRID_RIGHT | GRID_OPTIONAL);
	}
	grid_column(sheet->grid, section->kind == KINDS_RATIO ? "PERCENT" : "OF PARENT",
		    GRID_RIGHT | GRID_OPTIONAL);
	grid_column(sheet->grid, "", GRID_OPTIONAL);
	grid_column(sheet->grid, "", GRID_OPTIONAL);
}

static void add_share(const struct sheet *sheet, const struct outline_line *line,
		      const char *horizon)
{
	const json_t *over = row_over(line->row, horizon);
	double share = NAN;

	if (line->parent && row_number(row_over(line->parent, horizon), "sum") > 0)
		share = row_number(over, "sum") /
			row_number(row_over(line->parent, horizon), "sum");
	/* A ratio above 1 is an average, such as entries per call, and no share. */
	if (sheet->section->kind == KINDS_RATIO && row_number(over, "value") <= 1)
		share = row_number(over, "value");
	if (isnan(share))
		grid_text(sheet->grid, NULL);
	else
		grid_number(sheet->grid, FIGURE_PERCENT, share, NULL);
}

static void add_lines(const struct sheet *sheet, const struct outline_line *line)
{
	const char *phase_kind = row_text(line->row, "phase_kind");
	const json_t *horizons = sheet->view->horizons, *item;
	char *series = row_series(line->row);
	size_t i;

	json_array_foreach(horizons, i, item) {
		const char *horizon = json_string_value(item);

		grid_row(sheet->grid);
		row_owner_cells(sheet->grid, sheet->owner_columns, line->row);
		grid_textf(sheet->grid, "%s%s", line->branch ? line->branch : "", series);
		grid_text(sheet->grid, json_array_size(horizons) > 1 ? horizon : NULL);
		for (const char *const *name = sheet->section->fields; *name; name++) {
			const struct field *field = field_find(*name);

			field_cell(sheet->grid, field, line->row, row_over(line->row, horizon));
			if (shows_recent(sheet, *name))
				field_cell(sheet->grid, field, line->row,
					   row_over(line->row, RECENT));
		}
		add_share(sheet, line, horizon);
		grid_text(sheet->grid,
			  i > 0 || strcmp(phase_kind, "concurrent") == 0 ? NULL : phase_kind);
		grid_text(sheet->grid, i == 0 && row_is_disabled(line->row) ? "disabled" : NULL);
	}
	free(series);
}

static void print_section(FILE *out, const struct section *section, const json_t *rows,
			  const json_t *all_rows, const struct figures_view *view)
{
	struct sheet sheet = { grid_new(GRID_ALIGNED), 0, section, view };
	struct outline_line *tree =
		section->kind == KINDS_PHASE && !view->sorted ? outline_arrange(rows) : NULL;
	size_t n = json_array_size(rows);

	add_columns(&sheet, rows, all_rows);
	for (size_t i = 0; i < n; i++)
		add_lines(&sheet, tree ? &tree[i]
				       : &(struct outline_line){ .row = json_array_get(rows, i) });
	grid_print(sheet.grid, out);
	grid_free(sheet.grid);
	if (tree)
		outline_free(tree, n);
}

/* The rows of one kind; kind 0 stands for the ratios of attempts. */
static json_t *rows_of_kind(const json_t *rows, unsigned kind)
{
	json_t *chosen = json_array(), *row;
	size_t i;

	json_array_foreach(rows, i, row)
		if (attempts_is_ratio(row) ? kind == 0 : kind != 0 && row_kind(row) == kind)
			(void)json_array_append(chosen, row);
	return chosen;
}

void figures_print(FILE *out, const json_t *rows, const struct figures_view *view)
{
	const size_t n_sections = sizeof(sections) / sizeof(*sections);
	json_t *shown = view->sorted ? json_copy((json_t *)rows) : attempts_fold(rows);
	const char *gap = "";

	if (!view->sorted)
		rows_sort_by_owner(shown);
	for (size_t i = 0; i <= n_sections; i++) {
		json_t *chosen = rows_of_kind(shown, i < n_sections ? sections[i].kind : 0);

		if (json_array_size(chosen) > 0) {
			(void)fputs(gap, out);
			gap = "\n";
			if (i < n_sections)
				print_section(out, &sections[i], chosen, rows, view);
			else
				attempts_print(out, chosen, rows, view);
		}
		json_decref(chosen);
	}
	json_decref(shown);
}

void figures_print_csv(FILE *out, const json_t *rows, const struct figures_view *view)
{
	struct grid *grid = grid_new(GRID_CSV);
	unsigned owner_columns = row_series_columns(grid, rows);
	json_t *label_keys, *row, *horizon;
	size_t i, j;

	grid_column(grid, "over", 0);
	grid_column(grid, "seconds", 0);
	for (const struct field *field = fields; field->name; field++)
		grid_column(grid, field->name, 0);
	label_keys = row_label_columns(grid, rows);
	grid_flush(grid, true, out);
	json_array_foreach(rows, i, row) {
		json_array_foreach(view->horizons, j, horizon) {
			const json_t *over = row_over(row, json_string_value(horizon));

			grid_row(grid);
			row_series_cells(grid, owner_columns, row);
			grid_text(grid, json_string_value(horizon));
			grid_json(grid, FIGURE_VALUE, json_object_get(over, "seconds"), NULL);
			for (const struct field *field = fields; field->name; field++)
				field_cell(grid, field, row, over);
			row_label_cells(grid, label_keys, row);
		}
		grid_flush(grid, false, out);
	}
	json_decref(label_keys);
	grid_free(grid);
}
