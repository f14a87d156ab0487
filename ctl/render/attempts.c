/* ctl/render/attempts.c: a line for each pair of attempts and successes, under its subtree. */
#include "base/units.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/render/kind_table.h"

#include <stdlib.h>

size_t attempts_stem(const char *name, const char *ending)
{
	const char *dot = strrchr(name, '.');

	return dot && strcmp(dot + 1, ending) == 0 ? (size_t)(dot - name) : 0;
}

static bool has_side(const json_t *row, const char *key, const char *ending)
{
	const char *name = row_text(row, "name"), *side = row_text(row, key);
	size_t length = attempts_stem(name, "ratio");

	return length > 0 && attempts_stem(side, ending) == length && !strncmp(side, name, length);
}

bool attempts_is_ratio(const json_t *row)
{
	return has_side(row, "numerator_name", "success") &&
	       has_side(row, "denominator_name", "attempt");
}

/* The length of A in the name A.B.ratio, or 0. */
static size_t subtree_length(const struct kept_row *ratio)
{
	const char *dot = memrchr(ratio->name, '.', attempts_stem(ratio->name, "ratio"));

	return dot ? (size_t)(dot - ratio->name) : 0;
}

static int compare_subtrees(const struct kept_row *a, const struct kept_row *b)
{
	size_t length_a = subtree_length(a), length_b = subtree_length(b);
	int order = (a->owner_rank > b->owner_rank) - (a->owner_rank < b->owner_rank);

	if (order == 0)
		order = strncmp(a->name, b->name, length_a < length_b ? length_a : length_b);
	return order ? order : (length_a > length_b) - (length_a < length_b);
}

static int compare_ratios(const void *first, const void *second)
{
	const struct kept_row *a = *(void *const *)first, *b = *(void *const *)second;
	int order = compare_subtrees(a, b);

	return order ? order : (a->position > b->position) - (a->position < b->position);
}

static const char *format_side(char out[UNITS_SIZE], const json_t *value)
{
	return format_member(out, FIGURE_VALUE, value ? value : json_null(), NULL);
}

/* "1,204 of 9,877 (12.2 %), 8.2 tries each" */
static void add_outcome(struct grid *grid, const json_t *numerator, const json_t *denominator,
			int width)
{
	double successes = (double)row_exact(numerator), attempts = (double)row_exact(denominator);
	char first[UNITS_SIZE], second[UNITS_SIZE];
	char *text = text_format("%*s of %s", width, format_side(first, numerator),
				 format_side(second, denominator));

	if (attempts > 0)
		text_append(&text, " (%s)", units_percent(first, successes / attempts));
	if (attempts > 0 && successes > 0 && attempts / successes < 100)
		text_append(&text, ", %.1f tries each", attempts / successes);
	else if (attempts > 0 && successes > 0)
		text_append(&text, ", %s tries each", units_number(first, attempts / successes));
	grid_text(grid_under(grid, NULL, "SUCCEEDED", GRID_LEFT), text);
	free(text);
}

static void add_lines(const struct kind_table *table, const struct kept_row *ratio, bool indented,
		      int width)
{
	size_t skipped = indented ? subtree_length(ratio) + 1 : 0, i;
	int length = (int)(attempts_stem(ratio->name, "ratio") - skipped);
	const json_t *horizon;

	json_array_foreach(table->view->horizons, i, horizon) {
		kind_table_start_line(table, ratio, "ATTEMPT",
				      text_format("%s%.*s%s", indented ? "  " : "", length,
						  ratio->name + skipped, ratio->labels),
				      json_string_value(horizon));
		add_outcome(table->grid, kind_table_value(table, ratio, i, FIELD_NUMERATOR),
			    kind_table_value(table, ratio, i, FIELD_DENOMINATOR), width);
		grid_remark(table->grid, i == 0 && ratio->disabled ? "disabled" : NULL);
	}
}

static int widest_success(const struct kind_table *table)
{
	char text[UNITS_SIZE];
	size_t widest = 0;

	for (size_t i = 0; i < table->n_rows; i++) {
		for (size_t j = 0; j < json_array_size(table->view->horizons); j++) {
			size_t width = strlen(format_side(
				text, kind_table_value(table, table->rows[i], j, FIELD_NUMERATOR)));

			widest = width > widest ? width : widest;
		}
	}
	return (int)widest;
}

void attempts_fill(const struct kind_table *table)
{
	bool grouped = !table->view->sorted, follows = false;
	int width = widest_success(table);

	if (grouped)
		qsort(table->rows, table->n_rows, sizeof(void *), compare_ratios);
	for (size_t i = 0; i < table->n_rows; i++) {
		const struct kept_row *ratio = table->rows[i];
		int length = (int)subtree_length(ratio);
		bool leads = grouped && length > 0 && i + 1 < table->n_rows &&
			     compare_subtrees(ratio, table->rows[i + 1]) == 0;

		if (leads && !follows)
			kind_table_start_line(table, ratio, "ATTEMPT",
					      text_format("%.*s", length, ratio->name), NULL);
		add_lines(table, ratio, leads || follows, width);
		follows = leads;
	}
}
