/* ctl/render/field.h: the figures in a row of `get`, for the commands that show, sort and check
 * them. */
#pragma once

#include "ctl/client/row.h"
#include "ctl/render/grid.h"

/* Until its users have moved to proto/field.h. */
#undef KINDS_SAMPLED
#define field_names old_field_names

/* A set of kinds. */
enum {
	KINDS_COUNTER = 1 << 0,
	KINDS_LEVEL = 1 << 1, /* And gauges. */
	KINDS_SAMPLER = 1 << 2,
	KINDS_PHASE = 1 << 3,
	KINDS_RATIO = 1 << 4,

	KINDS_SAMPLED = KINDS_SAMPLER | KINDS_PHASE,
};

struct field {
	const char *name; /* As in the JSON. NULL ends the list. */
	const char *heading;
	unsigned kinds; /* That have it. */
	enum figure figure;
	unsigned in_unit; /* The kinds for which it is in the series' unit, and no plain number. */
	bool in_trend;
};

extern const struct field fields[];

/* Ignores case. NULL if there is none. */
const struct field *field_find(const char *name);
/* The names of the fields that any of these kinds has, as "a, b or c". To be freed. */
char *field_names(unsigned kinds);

/* One of the KINDS_*, or 0 for a kind that has no figures. */
unsigned row_kind(const json_t *row);

/* A row's value of the field, given its figures over some horizon. NULL if it has none. */
json_t *field_value(const struct field *field, const json_t *row, const json_t *over);
/* The unit of that value, or NULL. */
const char *field_unit(const struct field *field, const json_t *row);
/* The same by a series' kind and its "unit". */
const char *field_unit_in(const struct field *field, unsigned kind, const json_t *unit);
