/* ctl/check/change_output.c: writes a line or a JSON row for each change. */
#include "ctl/check/change_output.h"

#include "base/emit.h"
#include "base/memory.h"
#include "ctl/check/gate.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/client/saved_scanner.h"
#include "ctl/render/owner.h"

#include <stdlib.h>
#include <string.h>

static void add_mean(struct grid *grid, const struct change *change, bool present, long double mean)
{
	const struct side_series *series = change_series(change);
	bool is_share = series->subject != SUBJECT_SERIES && strcmp(series->unit, "%") == 0;
	enum figure figure = is_share			 ? FIGURE_PERCENT
			     : change->field->per_second ? FIGURE_RATE
							 : FIGURE_VALUE;
	json_t *value = present ? row_json_number(mean) : NULL;

	grid_json(grid, figure, value, change_unit(change));
	json_decref(value);
}

static const char *change_word(char out[UNITS_SIZE], const struct change *change, double fraction)
{
	if (!change->a || !change->b)
		return change->b ? "new" : "gone";
	if (change->class == CHANGE_SAME)
		return "same";
	return isinf(fraction) ? "from 0" : isnan(fraction) ? "-" : change_text(out, fraction);
}

static void add_remarks(struct grid *grid, const struct comparison *comparison,
			const struct change *change, const size_t runs[2])
{
	char *text = NULL;

	if (change->class == CHANGE_NOISE || change->class == CHANGE_FEW_SAMPLES)
		text_append(&text, change->class == CHANGE_NOISE ? "noise" : "too few samples");
	if ((runs[0] && runs[0] < comparison->a.n_runs) ||
	    (runs[1] && runs[1] < comparison->b.n_runs))
		text_append(&text, "%snot in every run", text ? ", " : "");
	if (change_doubt(change))
		text_append(&text, "%sinexact", text ? ", " : "");
	grid_text(grid, text);
	free(text);
}

static void add_line(struct grid *grid, const struct comparison *comparison,
		     const struct change *change)
{
	size_t runs[2];
	struct estimate estimate = change_estimate(comparison, change, runs);
	char low[UNITS_SIZE], high[UNITS_SIZE];

	grid_text(grid, change_series(change)->text);
	grid_text(grid, change_field_name(change));
	add_mean(grid, change, change->a, estimate.a);
	add_mean(grid, change, change->b, estimate.b);
	grid_text(grid, change_word(low, change, estimate.change));
	if (isfinite(estimate.low95) && isfinite(estimate.high95))
		grid_textf(grid, "%s to %s", change_text(low, estimate.low95),
			   change_text(high, estimate.high95));
	else
		grid_text(grid, NULL);
	add_remarks(grid, comparison, change, runs);
}

void changes_print_table(const struct comparison *comparison, size_t n, enum grid_style style)
{
	struct grid *grid = grid_new(style);
	json_t *owners = json_array();
	const json_t *last = NULL;
	unsigned columns;

	for (size_t i = 0; i < n; i++) {
		const json_t *owner = change_series(&comparison->changes[i])->owner;

		if (owner != last)
			(void)json_array_append(owners, (json_t *)(last = owner));
	}
	columns = owner_columns(grid, owners);
	grid_column(grid, "NAME", GRID_LEFT);
	grid_column(grid, "FIELD", GRID_LEFT);
	grid_column(grid, "A", GRID_RIGHT);
	grid_column(grid, "B", GRID_RIGHT);
	grid_column(grid, "CHANGE", GRID_RIGHT);
	grid_column(grid, "95 % INTERVAL", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(grid, "", GRID_OPTIONAL);
	for (const struct change *change = comparison->changes; n-- > 0; change++) {
		grid_row(grid);
		owner_cells(grid, columns, change_series(change)->owner);
		add_line(grid, comparison, change);
	}
	grid_print(grid, stdout);
	grid_free(grid);
	json_decref(owners);
}

/* The change as a row of the JSON. */
static json_t *row_of(const struct comparison *comparison, const struct change *change)
{
	const struct side_series *series = change_series(change);
	json_t *row = json_copy((json_t *)series->owner);
	const char *unit = change_unit(change);
	size_t runs[2];
	struct estimate estimate = change_estimate(comparison, change, runs);
	const struct {
		const char *key;
		json_t *value; /* NULL leaves it out. */
	} members[] = {
		{ "name", json_string_nocheck(series->name) },
		{ "labels",
		  scanner_load(&(struct scanner){ .text = series->labels, .at = series->labels }) },
		{ "field", json_string_nocheck(change_field_name(change)) },
		{ "unit", unit ? json_string_nocheck(unit) : json_null() },
		{ "a", change->a ? row_json_number(estimate.a) : NULL },
		{ "b", change->b ? row_json_number(estimate.b) : NULL },
		{ "change", row_json_number(estimate.change) },
		{ "low", row_json_number(estimate.low95) },
		{ "high", row_json_number(estimate.high95) },
		{ "noise", isnan(estimate.low99)
				   ? json_null()
				   : json_boolean(!estimate_is_significant(&estimate)) },
		{ "few_samples", json_boolean(change_has_few_samples(change)) },
		{ "exact", change_doubt(change) ? json_false() : NULL },
	};

	if (!comparison->by_user)
		(void)json_object_del(row, "user");
	for (size_t i = 0; i < sizeof(members) / sizeof(*members); i++)
		if (members[i].value)
			(void)json_object_set_new_nocheck(row, members[i].key, members[i].value);
	return row;
}

void changes_print_csv(const struct comparison *comparison, size_t n)
{
	static const char *const keys[] = { "field", "a",    "b",     "change",
					    "low",   "high", "noise", "few_samples" };
	struct grid *grid = grid_new(GRID_CSV);
	struct listing listing;

	listing_init(&listing, grid);
	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
		grid_column(grid, keys[i], 0);
	for (const struct change *change = comparison->changes; n-- > 0; change++) {
		json_t *row = row_of(comparison, change);

		grid_row(grid);
		listing_cells(&listing, row);
		for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
			grid_json(grid, FIGURE_VALUE, json_object_get(row, keys[i]), NULL);
		json_decref(row);
	}
	grid_print(grid, stdout);
	listing_done(&listing);
}

static void flush(struct emit *out)
{
	size_t size;
	const char *text = emit_text(out, &size);

	(void)fwrite(text, 1, size, stdout);
	emit_clear(out);
}

void changes_print_json(const struct comparison *comparison, size_t n, json_t *members)
{
	struct emit *out = must(emit_new_text());
	const char *key;
	json_t *member;

	emit_object(out, NULL);
	emit_bool(out, "ok", true);
	emit_uint(out, "runs_a", comparison->a.n_runs);
	emit_uint(out, "runs_b", comparison->b.n_runs);
	emit_list(out, "rows");
	for (const struct change *change = comparison->changes; n-- > 0; change++) {
		emit_json(out, NULL, row_of(comparison, change));
		flush(out);
	}
	emit_end(out);
	json_object_foreach(members, key, member)
		emit_json(out, key, json_incref(member));
	emit_end(out);
	flush(out);
	emit_free(out);
}
