#include "ctl/render/field.h"

#include "ctl/cli/text.h"
#include "ctl/client/row.h"

#include <string.h>
#include <strings.h>

#define SUMMED (KINDS_COUNTER | KINDS_SAMPLED)
#define RANGED (KINDS_LEVEL | KINDS_SAMPLED)

const struct field fields[] = {
	{ "value", "VALUE", KINDS_LEVEL | KINDS_RATIO, FIGURE_VALUE, KINDS_LEVEL, false },
	{ "count", "COUNT", KINDS_SAMPLED, FIGURE_VALUE, 0, false },
	{ "sum", "SUM", SUMMED, FIGURE_VALUE, SUMMED, false },
	{ "rate", "RATE", SUMMED, FIGURE_RATE, KINDS_COUNTER, false },
	{ "rate_max", "MAX RATE", KINDS_COUNTER, FIGURE_RATE, KINDS_COUNTER, false },
	{ "min", "MIN", RANGED, FIGURE_VALUE, RANGED, false },
	{ "avg", "AVG", RANGED, FIGURE_VALUE, RANGED, false },
	{ "p50", "P50", KINDS_SAMPLED, FIGURE_VALUE, KINDS_SAMPLED, false },
	{ "p90", "P90", KINDS_SAMPLED, FIGURE_VALUE, KINDS_SAMPLED, false },
	{ "p99", "P99", KINDS_SAMPLED, FIGURE_VALUE, KINDS_SAMPLED, false },
	{ "p999", "P99.9", KINDS_SAMPLED, FIGURE_VALUE, KINDS_SAMPLED, false },
	{ "max", "MAX", RANGED, FIGURE_VALUE, RANGED, false },
	{ "numerator", "NUMERATOR", KINDS_RATIO, FIGURE_VALUE, 0, false },
	{ "denominator", "DENOMINATOR", KINDS_RATIO, FIGURE_VALUE, 0, false },
	{ "predicted", "PREDICTED", KINDS_COUNTER, FIGURE_RATE, KINDS_COUNTER, true },
	{ 0 },
};

const struct field *field_find(const char *name)
{
	for (const struct field *field = fields; field->name; field++)
		if (strcasecmp(field->name, name) == 0 || strcasecmp(field->heading, name) == 0)
			return field;
	return NULL;
}

char *field_names(unsigned kinds)
{
	const char *names[sizeof(fields) / sizeof(*fields)] = { NULL };
	size_t n = 0;

	for (const struct field *field = fields; field->name; field++)
		if (field->kinds & kinds)
			names[n++] = field->name;
	return text_choices(names);
}

unsigned row_kind(const json_t *row)
{
	static const struct {
		const char *name;
		unsigned kind;
	} kinds[] = {
		{ "counter", KINDS_COUNTER }, { "level", KINDS_LEVEL }, { "gauge", KINDS_LEVEL },
		{ "sampler", KINDS_SAMPLER }, { "phase", KINDS_PHASE }, { "ratio", KINDS_RATIO },
	};
	const char *name = row_text(row, "kind");

	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		if (strcmp(kinds[i].name, name) == 0)
			return kinds[i].kind;
	return 0;
}

json_t *field_value(const struct field *field, const json_t *row, const json_t *over)
{
	json_t *value;

	if (!(field->kinds & row_kind(row)))
		return NULL;
	value = json_object_get(field->in_trend ? json_object_get(row, "trend") : over,
				field->name);
	/* A level's value belongs to no horizon. */
	return value ? value : json_object_get(row, field->name);
}

const char *field_unit_in(const struct field *field, unsigned kind, const json_t *unit)
{
	if (!(field->in_unit & kind))
		return NULL;
	return kind == KINDS_PHASE ? "ns" : json_string_value(unit);
}

const char *field_unit(const struct field *field, const json_t *row)
{
	return field_unit_in(field, row_kind(row), json_object_get(row, "unit"));
}
