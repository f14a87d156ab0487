/* ctl/render/kind_table.h: one of the tables of `get`, and the little that it keeps of each row. */
#pragma once

#include "ctl/render/columns.h"
#include "ctl/render/figures.h"

struct kept_row {
	const json_t *owner; /* One object for all of an owner's rows, with a "key" and a "rank". */
	uint32_t owner_rank, position;	      /* It sorts by these. */
	char *name, *labels, *outline_labels; /* One allocation. */
	const char *unit, *remark;	      /* Or NULL. */
	enum shm_kind kind;
	bool disabled;
	/* The table's fields for each horizon, then the recent rate. NULL where it has none. */
	json_t *values[];
};

struct kind_table {
	const struct figures_view *view;
	const struct field *fields[FIELD_LIST_MAX];
	size_t n_fields;
	unsigned kinds; /* Of its rows. */
	struct kept_row **rows;
	size_t n_rows;

	struct grid *grid; /* While it is printed. */
	unsigned owner_columns;
};

static inline json_t *kind_table_value(const struct kind_table *table, const struct kept_row *row,
				       size_t horizon, enum field_id field)
{
	for (size_t i = 0; i < table->n_fields; i++)
		if (table->fields[i]->id == field)
			return row->values[horizon * table->n_fields + i];
	return NULL;
}

/* Starts a line with the owner, `name`, which it frees, and the horizon. */
void kind_table_start_line(const struct kind_table *table, const struct kept_row *row,
			   const char *heading, char *name, const char *horizon);

/* ctl/render/attempts.c shows X.attempt, X.success and X.ratio as one line. */

/* The length of X in the name X.`ending`, or 0. */
size_t attempts_stem(const char *name, const char *ending);
/* Whether a row is the ratio of such a pair. */
bool attempts_is_ratio(const json_t *row);
/* Fills the grid of a table of those. */
void attempts_fill(const struct kind_table *table);
