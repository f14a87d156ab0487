/* ctl/render/field.h: being replaced by proto/field.h and ctl/client/row.h. */
#pragma once

#include "ctl/client/row.h"
#include "ctl/render/grid.h"

#include <strings.h>

#define KINDS_COUNTER KIND_BIT(SHM_COUNTER)
#define KINDS_LEVEL KINDS_VALUED
#define KINDS_SAMPLER KIND_BIT(SHM_SAMPLER)
#define KINDS_PHASE KIND_BIT(SHM_PHASE)
#define KINDS_RATIO KIND_BIT(SHM_RATIO)

static inline const struct field *field_find(const char *name)
{
	struct field field;

	return field_parse(name, &field) == 0 && field.id < FIELDS ? &field_table[field.id] : NULL;
}

static inline unsigned row_kind(const json_t *row)
{
	unsigned kind = KIND_BIT(row_series_kind(row));

	return !field_main(row_series_kind(row)) ? 0 : kind & KINDS_VALUED ? KINDS_VALUED : kind;
}

static inline json_t *field_value(const struct field *field, const json_t *row, const json_t *over)
{
	return row_field(row, over, field);
}

static inline const char *field_unit(const struct field *field, const json_t *row)
{
	return row_field_unit(row, field);
}
