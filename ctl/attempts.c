#include "ctl/attempts.h"

#include "ctl/command.h"
#include "ctl/field.h"
#include "ctl/row.h"
#include "ctl/text.h"
#include "proto/units.h"

#include <stdlib.h>
#include <string.h>

#define RATIO ".ratio"

struct block {
	struct grid *grid;
	unsigned owner_columns;
	const struct figures_view *view;
	int success_width;
};

/* The length of X in the name X.ratio, or 0. */
static size_t stem_length(const json_t *row)
{
	const char *name = row_text(row, "name"), *dot = strrchr(name, '.');

	return dot && strcmp(dot, RATIO) == 0 ? (size_t)(dot - name) : 0;
}

/* The length of A in the name A.B.ratio, or 0. */
static size_t subtree_length(const json_t *row)
{
	const char *name = row_text(row, "name"), *dot = memrchr(name, '.', stem_length(row));

	return dot ? (size_t)(dot - name) : 0;
}

static bool side_is(const json_t *row, const char *side, const char *suffix)
{
	const char *name = row_text(row, side);
	size_t length = stem_length(row);

	return length > 0 && strncmp(name, row_text(row, "name"), length) == 0 &&
	       strcmp(name + length, suffix) == 0;
}

bool attempts_is_ratio(const json_t *row)
{
	return row_kind(row) == KINDS_RATIO && side_is(row, "numerator_name", ".success") &&
	       side_is(row, "denominator_name", ".attempt");
}

/* The key of the series that a field of the row names. */
static char *key_of(const json_t *row, const char *field)
{
	return row_key(row, row_text(row, field), json_object_get(row, "labels"));
}

json_t *attempts_fold(const json_t *rows)
{
	static const char *const sides[] = { "numerator_name", "denominator_name" };
	json_t *folded = json_object(), *rest = json_array(), *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		for (size_t side = 0; side < 2 && attempts_is_ratio(row); side++) {
			char *key = key_of(row, sides[side]);

			(void)json_object_set_new(folded, key, json_true());
			free(key);
		}
	}
	json_array_foreach(rows, i, row) {
		char *key = json_object_size(folded) && row_kind(row) == KINDS_COUNTER
				    ? key_of(row, "name")
				    : NULL;

		if (!key || !json_object_get(folded, key))
			(void)json_array_append(rest, row);
		free(key);
	}
	json_decref(folded);
	return rest;
}

static const char *format_side(char out[UNITS_SIZE], const json_t *over, const char *side)
{
	const json_t *value = json_object_get(over, side);

	return json_is_integer(value) ? units_integer(out, json_integer_value(value))
				      : units_number(out, row_number(over, side));
}

/* "1,204 of 9,877 (12.2 %), 8.2 tries each" */
static void add_outcome(const struct block *block, const json_t *over)
{
	double successes = row_number(over, "numerator"),
	       attempts = row_number(over, "denominator");
	char first[UNITS_SIZE], second[UNITS_SIZE];
	char *text = text_format("%*s of %s", block->success_width,
				 format_side(first, over, "numerator"),
				 format_side(second, over, "denominator"));

	if (attempts > 0)
		text_append(&text, " (%s)", units_percent(first, successes / attempts));
	if (attempts > 0 && successes > 0 && attempts / successes < 100)
		text_append(&text, ", %.1f tries each", attempts / successes);
	else if (attempts > 0 && successes > 0)
		text_append(&text, ", %s tries each", units_number(first, attempts / successes));
	grid_text(block->grid, text);
	free(text);
}

static void add_lines(const struct block *block, const json_t *row, bool under_heading)
{
	size_t skipped = under_heading ? subtree_length(row) + 1 : 0, i;
	char *labels = row_labels(row);
	json_t *horizon;

	json_array_foreach(block->view->horizons, i, horizon) {
		grid_row(block->grid);
		row_owner_cells(block->grid, block->owner_columns, row);
		grid_textf(block->grid, "%s%.*s%s", under_heading ? "  " : "",
			   (int)(stem_length(row) - skipped), row_text(row, "name") + skipped,
			   labels);
		grid_text(block->grid, json_array_size(block->view->horizons) > 1
					       ? json_string_value(horizon)
					       : "");
		add_outcome(block, row_over(row, json_string_value(horizon)));
		grid_text(block->grid, i == 0 && row_is_disabled(row) ? "disabled" : NULL);
	}
	free(labels);
}

static int compare_subtrees(const json_t *a, const json_t *b, const void *unused)
{
	size_t length_a = subtree_length(a), length_b = subtree_length(b);
	int order = row_compare_owners(a, b);

	(void)unused;
	if (order == 0)
		order = strncmp(row_text(a, "name"), row_text(b, "name"),
				length_a < length_b ? length_a : length_b);
	return order ? order : (length_a > length_b) - (length_a < length_b);
}

static bool share_subtree(const json_t *a, const json_t *b)
{
	return a && b && subtree_length(a) > 0 && compare_subtrees(a, b, NULL) == 0;
}

static int widest_success(const json_t *ratios, const json_t *horizons)
{
	size_t widest = 0, i, j;
	json_t *row, *horizon;

	json_array_foreach(ratios, i, row) {
		json_array_foreach(horizons, j, horizon) {
			char text[UNITS_SIZE];
			size_t width = strlen(format_side(
				text, row_over(row, json_string_value(horizon)), "numerator"));

			widest = width > widest ? width : widest;
		}
	}
	return (int)widest;
}

void attempts_print(FILE *out, const json_t *ratios, const json_t *all_rows,
		    const struct figures_view *view)
{
	struct block block = { grid_new(GRID_ALIGNED), 0, view,
			       widest_success(ratios, view->horizons) };
	json_t *rows = json_copy((json_t *)ratios), *row;
	size_t i;

	if (!view->sorted)
		rows_sort(rows, compare_subtrees, NULL);
	block.owner_columns = row_owner_columns(block.grid, all_rows);
	grid_column(block.grid, "ATTEMPT", GRID_DITTO);
	grid_column(block.grid, "OVER", GRID_OPTIONAL);
	grid_column(block.grid, "SUCCEEDED", GRID_LEFT);
	grid_column(block.grid, "", GRID_OPTIONAL);
	json_array_foreach(rows, i, row) {
		bool follows = !view->sorted && share_subtree(row, json_array_get(rows, i - 1));
		bool leads = !view->sorted && share_subtree(row, json_array_get(rows, i + 1));

		if (leads && !follows) {
			grid_row(block.grid);
			row_owner_cells(block.grid, block.owner_columns, row);
			grid_textf(block.grid, "%.*s", (int)subtree_length(row),
				   row_text(row, "name"));
		}
		add_lines(&block, row, leads || follows);
	}
	grid_print(block.grid, out);
	grid_free(block.grid);
	json_decref(rows);
}
