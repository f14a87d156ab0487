#include "ctl/render/figures.h"

#include "ctl/cli/command.h"
#include "ctl/client/row.h"
#include "ctl/render/attempts.h"
#include "ctl/render/field.h"
#include "ctl/render/outline.h"
#include "ctl/render/owner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define RECENT "10s"
#define SECTION_FIELDS 8

enum {
	SECTION_COUNTERS,
	SECTION_LEVELS,
	SECTION_SAMPLERS,
	SECTION_PHASES,
	SECTION_RATIOS,
	SECTION_ATTEMPTS,
	SECTIONS
};

static const struct {
	unsigned kind;
	const char *heading; /* Of the names. NULL: that of the kinds at hand. */
	const char *fields[SECTION_FIELDS + 1];
} layouts[SECTIONS] = {
	{ KINDS_COUNTER, "COUNTER", { "sum", "rate", "rate_max" } },
	{ KINDS_LEVEL, NULL, { "value", "min", "avg", "max" } },
	{ KINDS_SAMPLER, "SAMPLER", { "count", "rate", "min", "avg", "p50", "p99", "max", "sum" } },
	{ KINDS_PHASE, "PHASE", { "count", "rate", "avg", "p50", "p99", "max", "sum" } },
	{ KINDS_RATIO, "RATIO", { "value", "numerator", "denominator" } },
	{ KINDS_RATIO, NULL, { "numerator", "denominator" } },
};

/* An entry's values are these fields for each horizon, and then the recent rate. */
struct section {
	unsigned kind;
	const char *heading;
	const struct field *fields[SECTION_FIELDS];
	size_t n_fields;
	struct buffer entries; /* Pointers. */
};

struct figures {
	const struct figures_view *view;
	struct section sections[SECTIONS];
	size_t n_rows;
	json_t *owners; /* By key. */
};

struct sheet {
	struct grid *grid;
	unsigned owner_columns;
	const struct section *section;
	const struct figures_view *view;
};

struct figures *figures_new(const struct figures_view *view)
{
	struct figures *figures = must(calloc(1, sizeof(*figures)));

	figures->view = view;
	figures->owners = json_object();
	for (size_t i = 0; i < SECTIONS; i++) {
		struct section *section = &figures->sections[i];

		section->kind = layouts[i].kind;
		section->heading = layouts[i].heading;
		for (const char *const *name = layouts[i].fields; *name; name++)
			section->fields[section->n_fields++] = field_find(*name);
	}
	return figures;
}

static struct entries entries_of(const struct section *section)
{
	return (struct entries){ (void *)section->entries.data,
				 section->entries.size / sizeof(struct entry *) };
}

void figures_free(struct figures *figures)
{
	if (!figures)
		return;
	for (size_t i = 0; i < SECTIONS; i++) {
		struct entries entries = entries_of(&figures->sections[i]);

		for (size_t j = 0; j < entries.n; j++)
			entry_free(entries.items[j]);
		free(entries.items);
	}
	json_decref(figures->owners);
	free(figures);
}

static const json_t *share_owner(struct figures *figures, const json_t *row)
{
	struct buffer key = { 0 };
	json_t *owner;

	/* A thread that has ended may have left its number to another. */
	owner_add_key(&key, row);
	buffer_add_text(&key, json_is_false(json_object_get(row, "alive")) ? "-" : "+");
	buffer_add_text(&key, row_text(row, "thread"));
	owner = json_object_get(figures->owners, key.data);
	if (!owner)
		(void)json_object_set_new_nocheck(figures->owners, key.data,
						  owner = owner_copy(row));
	free(key.data);
	return owner;
}

static struct section *section_for(struct figures *figures, const json_t *row)
{
	unsigned kind = row_kind(row);

	if (kind == KINDS_RATIO && attempts_is_ratio(row))
		return &figures->sections[SECTION_ATTEMPTS];
	for (size_t i = 0; i < SECTIONS; i++)
		if (figures->sections[i].kind == kind)
			return &figures->sections[i];
	return NULL;
}

void figures_add(struct figures *figures, const json_t *row)
{
	const json_t *horizons = figures->view->horizons, *horizon;
	struct section *section = section_for(figures, row);
	struct entry *entry;
	size_t i, n = 0;

	if (!section)
		return;
	entry = entry_new(row, share_owner(figures, row), figures->n_rows++,
			  json_array_size(horizons) * section->n_fields + 1);
	json_array_foreach(horizons, i, horizon) {
		const json_t *over = row_over(row, json_string_value(horizon));

		for (size_t j = 0; j < section->n_fields; j++)
			entry->values[n++] =
				json_incref(field_value(section->fields[j], row, over));
	}
	if (figures->view->recent)
		entry->values[n] = json_incref(json_object_get(row_over(row, RECENT), "rate"));
	buffer_add(&section->entries, &entry, sizeof(struct entry *));
}

static const char *levels_heading(struct entries entries)
{
	for (size_t i = 1; i < entries.n; i++)
		if (entries.items[i]->is_gauge != entries.items[0]->is_gauge)
			return "LEVEL/GAUGE";
	return entries.items[0]->is_gauge ? "GAUGE" : "LEVEL";
}

static bool shows_recent(const struct sheet *sheet, const struct field *field)
{
	return sheet->view->recent && strcmp(field->name, "rate") == 0;
}

static void add_columns(const struct sheet *sheet)
{
	const struct section *section = sheet->section;

	grid_column(sheet->grid,
		    section->heading ? section->heading : levels_heading(entries_of(section)),
		    GRID_DITTO);
	grid_column(sheet->grid, "OVER", GRID_OPTIONAL);
	for (size_t i = 0; i < section->n_fields; i++) {
		grid_column(sheet->grid, section->fields[i]->heading, GRID_RIGHT | GRID_OPTIONAL);
		if (shows_recent(sheet, section->fields[i]))
			grid_column(sheet->grid, "LAST " RECENT, GRID_RIGHT | GRID_OPTIONAL);
	}
	grid_column(sheet->grid, section->kind == KINDS_RATIO ? "PERCENT" : "OF PARENT",
		    GRID_RIGHT | GRID_OPTIONAL);
	grid_column(sheet->grid, "", GRID_OPTIONAL);
	grid_column(sheet->grid, "", GRID_OPTIONAL);
}

static double figure_of(const struct section *section, const struct entry *entry, size_t horizon,
			const char *name)
{
	for (size_t i = 0; i < section->n_fields; i++)
		if (strcmp(section->fields[i]->name, name) == 0)
			return (double)row_exact(entry->values[horizon * section->n_fields + i]);
	return NAN;
}

static void add_share(const struct sheet *sheet, const struct entry *entry,
		      const struct entry *parent, size_t horizon)
{
	const struct section *section = sheet->section;
	double share = NAN;

	if (parent && figure_of(section, parent, horizon, "sum") > 0)
		share = figure_of(section, entry, horizon, "sum") /
			figure_of(section, parent, horizon, "sum");
	/* A ratio above 1 is an average, such as entries per call, and no share. */
	if (section->kind == KINDS_RATIO && figure_of(section, entry, horizon, "value") <= 1)
		share = figure_of(section, entry, horizon, "value");
	if (isnan(share))
		grid_text(sheet->grid, NULL);
	else
		grid_number(sheet->grid, FIGURE_PERCENT, share, NULL);
}

static void add_figures(const struct sheet *sheet, const struct entry *entry, size_t horizon)
{
	const struct section *section = sheet->section;

	for (size_t i = 0; i < section->n_fields; i++) {
		const struct field *field = section->fields[i];
		const char *unit = field_unit_in(field, section->kind, entry->unit);

		grid_json(sheet->grid, field->figure,
			  entry->values[horizon * section->n_fields + i], unit);
		if (shows_recent(sheet, field))
			grid_json(sheet->grid, field->figure, entry->values[entry->n_values - 1],
				  unit);
	}
}

static void add_lines(const void *context, const struct entry *entry, const struct entry *parent,
		      const char *branch)
{
	const char *phase_kind = json_string_value(entry->phase_kind);
	const struct sheet *sheet = context;
	const json_t *horizons = sheet->view->horizons, *horizon;
	size_t i;

	if (phase_kind && strcmp(phase_kind, "concurrent") == 0)
		phase_kind = NULL;
	json_array_foreach(horizons, i, horizon) {
		grid_row(sheet->grid);
		owner_cells(sheet->grid, sheet->owner_columns, entry->owner);
		grid_textf(sheet->grid, "%s%s%s", branch, entry->name, entry->labels);
		grid_text(sheet->grid,
			  json_array_size(horizons) > 1 ? json_string_value(horizon) : NULL);
		add_figures(sheet, entry, i);
		add_share(sheet, entry, parent, i);
		grid_text(sheet->grid, i == 0 ? phase_kind : NULL);
		grid_text(sheet->grid, i == 0 && entry->disabled ? "disabled" : NULL);
	}
}

static void fill_sheet(const struct sheet *sheet)
{
	struct entries entries = entries_of(sheet->section);

	add_columns(sheet);
	if (sheet->section->kind == KINDS_PHASE && !sheet->view->sorted) {
		outline_walk(entries, add_lines, sheet);
		return;
	}
	for (size_t i = 0; i < entries.n; i++)
		if (!entries.items[i]->folded)
			add_lines(sheet, entries.items[i], NULL, "");
}

/* Sorts the entries by their owners, and folds those that need no line of their own. */
static void arrange(struct figures *figures, json_t *owners)
{
	json_t *owner;
	size_t i;

	owner_sort(owners);
	json_array_foreach(owners, i, owner)
		(void)json_object_set_new(owner, "rank", json_integer((json_int_t)i));
	for (i = 0; i < SECTIONS; i++) {
		struct entries entries = entries_of(&figures->sections[i]);

		for (size_t j = 0; j < entries.n; j++)
			entries.items[j]->owner_rank =
				(size_t)row_number(entries.items[j]->owner, "rank");
		entries_sort(entries, entry_compare_owners);
	}
	attempts_fold(entries_of(&figures->sections[SECTION_ATTEMPTS]),
		      entries_of(&figures->sections[SECTION_COUNTERS]));
}

void figures_print(struct figures *figures, FILE *out)
{
	json_t *owners = json_array(), *owner;
	const char *gap = "", *key;

	json_object_foreach(figures->owners, key, owner)
		(void)json_array_append(owners, owner);
	if (!figures->view->sorted)
		arrange(figures, owners);
	for (size_t i = 0; i < SECTIONS; i++) {
		struct sheet sheet = { NULL, 0, &figures->sections[i], figures->view };

		if (sheet.section->entries.size == 0)
			continue;
		sheet.grid = grid_new(GRID_ALIGNED);
		sheet.owner_columns = owner_columns(sheet.grid, owners);
		if (i == SECTION_ATTEMPTS)
			attempts_fill(sheet.grid, sheet.owner_columns, entries_of(sheet.section),
				      sheet.view);
		else
			fill_sheet(&sheet);
		if (grid_rows(sheet.grid) > 0) {
			(void)fputs(gap, out);
			gap = "\n";
		}
		grid_print(sheet.grid, out);
		grid_free(sheet.grid);
	}
	json_decref(owners);
}

void figures_print_rows(FILE *out, const json_t *rows, const struct figures_view *view)
{
	struct figures *figures = figures_new(view);

	for (size_t i = 0; i < json_array_size(rows); i++)
		figures_add(figures, json_array_get(rows, i));
	figures_print(figures, out);
	figures_free(figures);
}
