#include "ctl/render/attempts.h"

#include "base/units.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/render/owner.h"

#include <stdlib.h>
#include <string.h>

struct block {
	struct grid *grid;
	unsigned columns;
	const struct figures_view *view;
	int success_width;
};

/* The length of X in the name X.ratio, or 0. */
static size_t stem_length(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && strcmp(dot, ".ratio") == 0 ? (size_t)(dot - name) : 0;
}

/* The length of A in the name A.B.ratio, or 0. */
static size_t subtree_length(const char *name)
{
	const char *dot = memrchr(name, '.', stem_length(name));

	return dot ? (size_t)(dot - name) : 0;
}

static bool side_is(const char *ratio, const char *side, const char *suffix)
{
	size_t length = stem_length(ratio);

	return length > 0 && strncmp(side, ratio, length) == 0 &&
	       strcmp(side + length, suffix) == 0;
}

bool attempts_is_ratio(const json_t *row)
{
	return side_is(row_text(row, "name"), row_text(row, "numerator_name"), ".success") &&
	       side_is(row_text(row, "name"), row_text(row, "denominator_name"), ".attempt");
}

static void fold_side(struct entries index, const struct entry *ratio, const char *suffix)
{
	char *name = text_format("%.*s%s", (int)stem_length(ratio->name), ratio->name, suffix);
	struct entry *counter = entries_find(index, ratio, name, ratio->labels);

	if (counter)
		counter->folded = true;
	free(name);
}

void attempts_fold(struct entries ratios, struct entries counters)
{
	struct entries index;

	if (ratios.n == 0)
		return;
	index = entries_index(counters);
	for (size_t i = 0; i < ratios.n; i++) {
		fold_side(index, ratios.items[i], ".success");
		fold_side(index, ratios.items[i], ".attempt");
	}
	free(index.items);
}

static const char *format_side(char out[UNITS_SIZE], const json_t *value)
{
	return json_is_integer(value) ? units_integer(out, json_integer_value(value))
				      : units_number(out, (double)row_exact(value));
}

/* "1,204 of 9,877 (12.2 %), 8.2 tries each" */
static void add_outcome(const struct block *block, json_t *const sides[2])
{
	double successes = (double)row_exact(sides[0]), attempts = (double)row_exact(sides[1]);
	char first[UNITS_SIZE], second[UNITS_SIZE];
	char *text = text_format("%*s of %s", block->success_width, format_side(first, sides[0]),
				 format_side(second, sides[1]));

	if (attempts > 0)
		text_append(&text, " (%s)", units_percent(first, successes / attempts));
	if (attempts > 0 && successes > 0 && attempts / successes < 100)
		text_append(&text, ", %.1f tries each", attempts / successes);
	else if (attempts > 0 && successes > 0)
		text_append(&text, ", %s tries each", units_number(first, attempts / successes));
	grid_text(block->grid, text);
	free(text);
}

static void add_lines(const struct block *block, const struct entry *ratio, bool under_heading)
{
	size_t skipped = under_heading ? subtree_length(ratio->name) + 1 : 0, i;
	const json_t *horizons = block->view->horizons, *horizon;

	json_array_foreach(horizons, i, horizon) {
		grid_row(block->grid);
		owner_cells(block->grid, block->columns, ratio->owner);
		grid_textf(block->grid, "%s%.*s%s", under_heading ? "  " : "",
			   (int)(stem_length(ratio->name) - skipped), ratio->name + skipped,
			   ratio->labels);
		grid_text(block->grid,
			  json_array_size(horizons) > 1 ? json_string_value(horizon) : NULL);
		add_outcome(block, &ratio->values[2 * i]);
		grid_text(block->grid, i == 0 && ratio->disabled ? "disabled" : NULL);
	}
}

static int compare_subtrees(const struct entry *a, const struct entry *b)
{
	size_t length_a = subtree_length(a->name), length_b = subtree_length(b->name);
	int order = entry_compare_owners(a, b);

	if (order == 0)
		order = strncmp(a->name, b->name, length_a < length_b ? length_a : length_b);
	return order ? order : (length_a > length_b) - (length_a < length_b);
}

/* Whether this ratio and the next are of one subtree. */
static bool leads_next(struct entries ratios, size_t i)
{
	return i + 1 < ratios.n && subtree_length(ratios.items[i]->name) > 0 &&
	       compare_subtrees(ratios.items[i], ratios.items[i + 1]) == 0;
}

static int widest_success(struct entries ratios, size_t n_horizons)
{
	size_t widest = 0;

	for (size_t i = 0; i < ratios.n; i++) {
		for (size_t j = 0; j < n_horizons; j++) {
			char text[UNITS_SIZE];
			size_t width = strlen(format_side(text, ratios.items[i]->values[2 * j]));

			widest = width > widest ? width : widest;
		}
	}
	return (int)widest;
}

void attempts_fill(struct grid *grid, unsigned columns, struct entries ratios,
		   const struct figures_view *view)
{
	struct block block = { grid, columns, view,
			       widest_success(ratios, json_array_size(view->horizons)) };
	bool follows = false;

	if (!view->sorted)
		entries_sort(ratios, compare_subtrees);
	grid_column(grid, "ATTEMPT", GRID_DITTO);
	grid_column(grid, "OVER", GRID_OPTIONAL);
	grid_column(grid, "SUCCEEDED", GRID_LEFT);
	grid_column(grid, "", GRID_OPTIONAL);
	for (size_t i = 0; i < ratios.n; i++) {
		const struct entry *ratio = ratios.items[i];
		bool leads = !view->sorted && leads_next(ratios, i);

		if (leads && !follows) {
			grid_row(grid);
			owner_cells(grid, columns, ratio->owner);
			grid_textf(grid, "%.*s", (int)subtree_length(ratio->name), ratio->name);
		}
		add_lines(&block, ratio, leads || follows);
		follows = leads;
	}
}
