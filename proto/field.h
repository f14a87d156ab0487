/*
 * proto/field.h: the figures that a series has, such as "sum" and "p99": which kinds have each, and
 * in what unit. Replies, tables, CSV and `check` all go by this table.
 */
#pragma once

#include "proto/kind.h"

#include <stdbool.h>

/* In the order in which they are shown. */
enum field_id {
	FIELD_VALUE,
	FIELD_COUNT,
	FIELD_SUM,
	FIELD_RATE,
	FIELD_RATE_MAX,
	FIELD_MIN,
	FIELD_AVG,
	FIELD_P50,
	FIELD_P90,
	FIELD_P99,
	FIELD_P999,
	FIELD_MAX,
	FIELD_NUMERATOR,
	FIELD_DENOMINATOR,
	FIELD_PREDICTED,
	FIELD_OPEN,
	FIELD_OLDEST,
	FIELDS,
	FIELD_PERCENTILE = FIELDS /* Any other percentile. A reply has it only on request. */
};

#define FIELD_NAME_SIZE 16
/* A percentile is a whole number of these parts of the samples: p99.9 is 999,000,000. */
#define PERCENTILE_PARTS 1000000000u

/* It holds no pointers, and may be copied. Sets of kinds are made with KIND_BIT(). */
struct field {
	enum field_id id;
	char name[FIELD_NAME_SIZE];    /* In JSON and CSV: "rate_max". */
	char heading[FIELD_NAME_SIZE]; /* In a table: "MAX RATE". */
	unsigned kinds;		       /* That have it. */
	unsigned in_unit; /* Those for which it is in the series' unit, and not a plain number. */
	unsigned on_row;  /* Those for which it is of the present, and so in no horizon. */
	bool in_trend;	  /* It stands in the row's "trend". */
	bool per_second;
	uint32_t percentile; /* 0 if it is none. */
};

extern const struct field field_table[FIELDS];

/* By name or heading, ignoring case; "p95" and "p99.99" are fields too. Returns 0 or -ENOENT. */
int field_parse(const char *text, struct field *ret);
/* The field of a percentile, such as "p99.99" for 99.99. Returns 0, or -ERANGE unless it is above
 * 0, at most 100, and has at most seven decimals. */
int field_of_percent(double percent, struct field *ret);
/* The reverse, for the request key "percentiles". */
double field_percent(const struct field *field);

/* The one figure to show or sort by, if there is room for no more. NULL for a kind that has none.
 */
const struct field *field_main(enum shm_kind kind);
/* The unit of a field in a series that declares `unit`. Either may be NULL, for a plain number. */
const char *field_unit_of(const struct field *field, enum shm_kind kind, const char *unit);

static inline bool field_applies(const struct field *field, enum shm_kind kind)
{
	return field->kinds & KIND_BIT(kind);
}
