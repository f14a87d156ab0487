/*
 * ctl/render/columns.h: which figures of a series `get`, `watch`, `top` and the summaries show.
 *
 * It goes by field, so a new kind gets the columns of its fields with no change here.
 */
#pragma once

#include "ctl/render/grid.h"
#include "proto/field.h"

struct series_column {
	const struct field *field; /* NULL ends the list. */
	/* The kinds for which each shows it, of those that have it. */
	unsigned in_get, in_watch;
	int top_width;	  /* 0 if `top` does not show it. */
	int top_priority; /* On a narrow screen, the lowest goes first. */
};

/* From left to right. There are fewer than FIELD_LIST_MAX. */
extern const struct series_column series_columns[];

#define FIELD_LIST_MAX 32

/* In the order of field_table[], each once. */
struct field_list {
	struct field items[FIELD_LIST_MAX];
	size_t n;
};

struct invocation;

/* Adds those that --fields names, and has the request ask for them. Returns 0, or explains and
 * returns the exit status. */
int field_list_read(const struct invocation *invocation, json_t *request, struct field_list *list);

static inline enum figure field_figure(const struct field *field)
{
	return field->per_second ? FIGURE_RATE : FIGURE_VALUE;
}

/* Whether a table leaves the figure blank unless it was asked for: OPEN and OLDEST, with none open.
 */
bool field_is_quiet(const json_t *row, const struct field *field);
/* What shows best how a series of that kind goes: its rate, or failing that its mean or value. */
const struct field *field_trend(enum shm_kind kind);
/* Adds a value under the field's column. */
void field_cell(struct grid *grid, const struct field *field, const json_t *value,
		const char *unit);
