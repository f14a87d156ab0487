/* ctl/render/figures.c: sorts the rows of `get` into a table for each kind, and prints those. */
#include "base/memory.h"
#include "ctl/cli/text.h"
#include "ctl/render/kind_table.h"
#include "ctl/render/outline.h"
#include "ctl/render/owner.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#define RECENT "10s"
#define ATTEMPTS SHM_KINDS /* The table after those of the kinds. */

struct figures {
	const struct figures_view *view;
	struct kind_table tables[ATTEMPTS + 1];
	struct buffer rows[ATTEMPTS + 1]; /* Of each table. */
	uint32_t n_rows;
	json_t *owners;	  /* By key. */
	json_t *words;	  /* Units and remarks, each kept once. */
	json_t *attempts; /* The keys of the pairs whose ratio has come. */
};

/* The series_columns that a kind has, as bits. */
static unsigned columns_of(enum shm_kind kind)
{
	unsigned columns = 0;

	for (unsigned i = 0; series_columns[i].field; i++)
		if (series_columns[i].in_get & series_columns[i].field->kinds & KIND_BIT(kind))
			columns |= 1u << i;
	return columns;
}

struct figures *figures_new(const struct figures_view *view)
{
	struct figures *figures = must(calloc(1, sizeof(*figures)));

	figures->view = view;
	figures->owners = json_object();
	figures->words = json_object();
	figures->attempts = json_object();
	for (enum shm_kind kind = 0; kind <= ATTEMPTS; kind++) {
		struct kind_table *table = &figures->tables[kind];
		unsigned columns = columns_of(kind == ATTEMPTS ? SHM_RATIO : kind);

		table->view = view;
		for (size_t i = 0; view->fields && i < view->fields->n; i++)
			if (field_applies(&view->fields->items[i], kind))
				table->fields[table->n_fields++] = &view->fields->items[i];
		for (unsigned i = 0; !view->fields && series_columns[i].field; i++)
			if (columns & 1u << i)
				table->fields[table->n_fields++] = series_columns[i].field;
	}
	return figures;
}

static size_t count_values(const struct kind_table *table)
{
	return json_array_size(table->view->horizons) * table->n_fields + 1;
}

void figures_free(struct figures *figures)
{
	if (!figures)
		return;
	for (struct kind_table *table = figures->tables; table <= figures->tables + ATTEMPTS;
	     table++) {
		for (size_t i = 0; i < table->n_rows; i++) {
			for (size_t j = 0; j < count_values(table); j++)
				json_decref(table->rows[i]->values[j]);
			free(table->rows[i]->name);
			free(table->rows[i]);
		}
		free(table->rows);
	}
	json_decref(figures->owners);
	json_decref(figures->words);
	json_decref(figures->attempts);
	free(figures);
}

static const json_t *keep_owner(struct figures *figures, const json_t *row)
{
	struct buffer key = { 0 };
	json_t *owner;

	/* A thread that has ended may have left its number to another. */
	owner_add_key(&key, row);
	buffer_add_text(&key, json_is_false(json_object_get(row, "alive")) ? "-" : "+");
	buffer_add_text(&key, row_text(row, "thread"));
	owner = json_object_get(figures->owners, key.data);
	if (!owner) {
		owner = owner_copy(row);
		(void)json_object_set_new(owner, "key", json_string_nocheck(key.data));
		(void)json_object_set_new_nocheck(figures->owners, key.data, owner);
	}
	buffer_done(&key);
	return owner;
}

static const char *keep_word(struct figures *figures, const char *word)
{
	if (!json_object_get(figures->words, word))
		(void)json_object_set_new(figures->words, word, json_string(word));
	return row_text(figures->words, word);
}

/* What X.attempt, X.success and X.ratio have in common. To be freed. */
static char *attempt_key(const struct kept_row *row, size_t stem)
{
	return text_format("%p %.*s%s", (const void *)row->owner, (int)stem, row->name,
			   row->labels);
}

/* Kinds that have the same columns share the table of the first. */
static size_t table_for(const struct figures_view *view, const json_t *row)
{
	enum shm_kind kind = row_series_kind(row);

	if (kind == SHM_RATIO && !view->fields && attempts_is_ratio(row))
		return ATTEMPTS;
	while (kind > 0 && columns_of(kind - 1) == columns_of(kind))
		kind--;
	return kind;
}

static struct kept_row *keep_row(struct figures *figures, const struct kind_table *table,
				 const json_t *row)
{
	struct kept_row *kept =
		must(calloc(1, sizeof(*kept) + count_values(table) * sizeof(json_t *)));
	enum shm_kind kind = row_series_kind(row);
	const char *phase_kind = row_text(row, "phase_kind");
	char *labels = row_labels(row), *compared = kind == SHM_PHASE ? outline_labels(row) : NULL;
	const json_t *horizon;
	size_t i, n = 0;

	kept->owner = keep_owner(figures, row);
	kept->position = figures->n_rows++;
	kept->name = text_format("%s%c%s%c%s", row_text(row, "name"), '\0', labels, '\0',
				 compared ? compared : "");
	kept->labels = kept->name + strlen(kept->name) + 1;
	kept->outline_labels = kept->labels + strlen(labels) + 1;
	kept->unit = keep_word(figures, row_text(row, "unit"));
	kept->remark = strcmp(phase_kind, "concurrent") ? keep_word(figures, phase_kind) : NULL;
	kept->kind = kind;
	kept->disabled = row_is_disabled(row);
	json_array_foreach(table->view->horizons, i, horizon) {
		const json_t *over = row_over(row, json_string_value(horizon));

		for (size_t j = 0; j < table->n_fields; j++, n++)
			if (table->view->fields || !field_is_quiet(row, table->fields[j]))
				kept->values[n] =
					json_incref(row_field(row, over, table->fields[j]));
	}
	if (table->view->recent)
		kept->values[n] = json_incref(json_object_get(row_over(row, RECENT), "rate"));
	free(compared);
	free(labels);
	return kept;
}

void figures_add(struct figures *figures, const json_t *row)
{
	size_t number = table_for(figures->view, row);
	struct kind_table *table = &figures->tables[number];
	struct kept_row *kept;

	if (table->n_fields == 0)
		return;
	kept = keep_row(figures, table, row);
	buffer_add(&figures->rows[number], &kept, sizeof(void *));
	table->rows = (void *)figures->rows[number].data;
	table->n_rows++;
	table->kinds |= KIND_BIT(kept->kind);
	if (number == ATTEMPTS) {
		char *key = attempt_key(kept, attempts_stem(kept->name, "ratio"));

		(void)json_object_set_new(figures->attempts, key, json_true());
		free(key);
	}
}

/* Whether a line of the table of attempts stands for the row. */
static bool is_folded(const struct figures *figures, const struct kept_row *row)
{
	size_t stem = attempts_stem(row->name, "attempt") + attempts_stem(row->name, "success");
	char *key = stem && row->kind == SHM_COUNTER ? attempt_key(row, stem) : NULL;
	bool folded = key && !figures->view->sorted && json_object_get(figures->attempts, key);

	free(key);
	return folded;
}

void kind_table_start_line(const struct kind_table *table, const struct kept_row *row,
			   const char *heading, char *name, const char *horizon)
{
	grid_row(table->grid);
	owner_cells(table->grid, table->owner_columns, row->owner);
	grid_text(grid_under(table->grid, NULL, heading, GRID_DITTO), name);
	grid_text(grid_under(table->grid, NULL, "OVER", GRID_OPTIONAL),
		  json_array_size(table->view->horizons) > 1 ? horizon : NULL);
	free(name);
}

/* A table of figures, while its lines are added. */
struct table_lines {
	const struct kind_table *table;
	char *heading;
	struct outline_node
		*nodes; /* For a tree, a node for each row; so again for each horizon. */
};

static void add_figures(const struct kind_table *table, const struct kept_row *row, size_t horizon)
{
	for (size_t i = 0; i < table->n_fields; i++) {
		const struct field *field = table->fields[i];
		const char *unit = field_unit_of(field, row->kind, row->unit);

		field_cell(table->grid, field, row->values[horizon * table->n_fields + i], unit);
		if (field->id != FIELD_RATE)
			continue;
		grid_under(table->grid, NULL, "LAST " RECENT, GRID_RIGHT | GRID_OPTIONAL);
		grid_json(table->grid, FIGURE_RATE, row->values[count_values(table) - 1], unit);
	}
}

static void add_share(struct grid *grid, const char *heading, double share)
{
	grid_under(grid, NULL, heading, GRID_RIGHT | GRID_OPTIONAL);
	if (isnan(share))
		grid_text(grid, NULL);
	else
		grid_number(grid, FIGURE_PERCENT, share, NULL);
}

static void add_lines(void *context, size_t index, const char *branch)
{
	const struct table_lines *lines = context;
	const struct kind_table *table = lines->table;
	const struct kept_row *row = table->rows[index];
	size_t n_parents = lines->nodes ? lines->nodes[index].n_parents : 0, i;
	char *of_several = n_parents > 1 ? text_format("of %zu parents together", n_parents) : NULL;
	const json_t *horizon;

	json_array_foreach(table->view->horizons, i, horizon) {
		double value = (double)row_exact(kind_table_value(table, row, i, FIELD_VALUE));

		kind_table_start_line(table, row, lines->heading,
				      text_format("%s%s%s", branch, row->name, row->labels),
				      json_string_value(horizon));
		add_figures(table, row, i);
		/* A ratio above 1 is an average, such as entries per call, and no share. */
		add_share(table->grid, "PERCENT",
			  row->kind == SHM_RATIO && value <= 1 ? value : NAN);
		add_share(table->grid, "OF PARENT",
			  lines->nodes ? lines->nodes[i * table->n_rows + index].share : NAN);
		grid_remark(table->grid, i == 0 ? of_several : NULL);
		grid_remark(table->grid, i == 0 ? row->remark : NULL);
		grid_remark(table->grid, i == 0 && row->disabled ? "disabled" : NULL);
	}
	free(of_several);
}

static void fill_tree(struct table_lines *lines)
{
	const struct kind_table *table = lines->table;
	size_t n_horizons = json_array_size(table->view->horizons);
	struct outline_node *first = NULL;

	lines->nodes = must(calloc(n_horizons * table->n_rows + 1, sizeof(*lines->nodes)));
	for (size_t horizon = n_horizons; horizon-- > 0;) {
		struct outline_node *nodes = lines->nodes + horizon * table->n_rows;

		for (size_t i = 0; i < table->n_rows; i++) {
			const struct kept_row *row = table->rows[i];
			const json_t *sum = kind_table_value(table, row, horizon, FIELD_SUM);

			nodes[i] = (struct outline_node){ row_text(row->owner, "key"), row->name,
							  row->outline_labels,
							  .sum = (double)row_exact(sum) };
		}
		first = outline_link(nodes, table->n_rows);
	}
	outline_walk(lines->nodes, first, add_lines, lines);
	free(lines->nodes);
}

static void fill_table(const struct figures *figures, const struct kind_table *table)
{
	struct table_lines lines = { .table = table };

	for (enum shm_kind kind = 0; kind < SHM_KINDS; kind++)
		if (table->kinds & KIND_BIT(kind))
			text_append(&lines.heading, "%s%s", lines.heading ? "/" : "",
				    shm_kind_name(kind));
	for (char *at = lines.heading; at && *at; at++)
		*at = (char)toupper((unsigned char)*at);
	if (table->kinds == KIND_BIT(SHM_PHASE) && !figures->view->sorted)
		fill_tree(&lines);
	else
		for (size_t i = 0; i < table->n_rows; i++)
			if (!is_folded(figures, table->rows[i]))
				add_lines(&lines, i, "");
	free(lines.heading);
}

static int compare_owners(const void *first, const void *second)
{
	const struct kept_row *a = *(void *const *)first, *b = *(void *const *)second;

	if (a->owner_rank != b->owner_rank)
		return a->owner_rank < b->owner_rank ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

static json_t *rank_owners(const struct figures *figures)
{
	json_t *owners = json_array(), *owner;
	const char *key;
	size_t i;

	json_object_foreach(figures->owners, key, owner)
		(void)json_array_append(owners, owner);
	owner_sort(owners);
	json_array_foreach(owners, i, owner)
		(void)json_object_set_new(owner, "rank", json_integer((json_int_t)i));
	return owners;
}

bool figures_print(struct figures *figures, FILE *out)
{
	json_t *owners = rank_owners(figures);
	const char *gap = "";

	for (size_t number = 0; number <= ATTEMPTS; number++) {
		struct kind_table *table = &figures->tables[number];

		if (table->n_rows == 0)
			continue;
		for (size_t i = 0; i < table->n_rows && !figures->view->sorted; i++)
			table->rows[i]->owner_rank =
				(uint32_t)row_number(table->rows[i]->owner, "rank");
		qsort(table->rows, table->n_rows, sizeof(void *), compare_owners);
		table->grid = grid_new(GRID_ALIGNED);
		table->owner_columns = owner_columns(table->grid, owners);
		if (number == ATTEMPTS)
			attempts_fill(table);
		else
			fill_table(figures, table);
		if (grid_rows(table->grid) > 0) {
			(void)fputs(gap, out);
			gap = "\n";
		}
		grid_print(table->grid, out);
		grid_free(table->grid);
	}
	json_decref(owners);
	return *gap != '\0';
}

void figures_print_rows(FILE *out, const json_t *rows, const struct figures_view *view)
{
	struct figures *figures = figures_new(view);

	for (size_t i = 0; i < json_array_size(rows); i++)
		figures_add(figures, json_array_get(rows, i));
	figures_print(figures, out);
	figures_free(figures);
}
