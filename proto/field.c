/* The table of fields. */
#include "proto/field.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define COUNTER KIND_BIT(SHM_COUNTER)
#define PHASE KIND_BIT(SHM_PHASE)
#define RATIO KIND_BIT(SHM_RATIO)
#define SUMMED (COUNTER | KINDS_SAMPLED)
#define RANGED (KINDS_VALUED | KINDS_SAMPLED)
#define PARTS_PER_PERCENT (PERCENTILE_PARTS / 100.0)

#define FIELD(id, ...) [id] = { id, __VA_ARGS__ }
#define PERCENTILE(id, name, heading, thousandths)             \
	FIELD(id, name, heading, KINDS_SAMPLED, KINDS_SAMPLED, \
	      .percentile = (thousandths) * (PERCENTILE_PARTS / 1000))

const struct field field_table[FIELDS] = {
	FIELD(FIELD_VALUE, "value", "VALUE", KINDS_VALUED | RATIO, KINDS_VALUED,
	      .on_row = KINDS_VALUED),
	FIELD(FIELD_COUNT, "count", "COUNT", KINDS_SAMPLED, .in_unit = 0),
	FIELD(FIELD_SUM, "sum", "SUM", SUMMED, .in_unit = SUMMED),
	FIELD(FIELD_RATE, "rate", "RATE", SUMMED, COUNTER, .per_second = true),
	FIELD(FIELD_RATE_MAX, "rate_max", "MAX RATE", COUNTER, COUNTER, .per_second = true),
	FIELD(FIELD_MIN, "min", "MIN", RANGED, .in_unit = RANGED),
	FIELD(FIELD_AVG, "avg", "AVG", RANGED, .in_unit = RANGED),
	PERCENTILE(FIELD_P50, "p50", "P50", 500),
	PERCENTILE(FIELD_P90, "p90", "P90", 900),
	PERCENTILE(FIELD_P99, "p99", "P99", 990),
	PERCENTILE(FIELD_P999, "p999", "P99.9", 999),
	FIELD(FIELD_MAX, "max", "MAX", RANGED, .in_unit = RANGED),
	FIELD(FIELD_NUMERATOR, "numerator", "NUMERATOR", RATIO, .in_unit = 0),
	FIELD(FIELD_DENOMINATOR, "denominator", "DENOMINATOR", RATIO, .in_unit = 0),
	FIELD(FIELD_PREDICTED, "predicted", "PREDICTED", COUNTER, COUNTER, .on_row = COUNTER,
	      .in_trend = true, .per_second = true),
	FIELD(FIELD_OPEN, "open", "OPEN", PHASE, .on_row = PHASE),
	FIELD(FIELD_OLDEST, "oldest_open_ns", "OLDEST", PHASE, PHASE, .on_row = PHASE),
};

double field_percent(const struct field *field)
{
	return field->percentile / PARTS_PER_PERCENT;
}

int field_of_percent(double percent, struct field *ret)
{
	double parts = round(percent * PARTS_PER_PERCENT);
	size_t length;

	if (!(parts > 0 && parts <= PERCENTILE_PARTS) || parts / PARTS_PER_PERCENT != percent)
		return -ERANGE;
	*ret = field_table[FIELD_P50];
	ret->id = FIELD_PERCENTILE;
	ret->percentile = (uint32_t)parts;
	/* From integers, since %f would follow the locale. */
	length = (size_t)snprintf(ret->name, sizeof(ret->name), "p%u.%07u",
				  ret->percentile / (PERCENTILE_PARTS / 100),
				  ret->percentile % (PERCENTILE_PARTS / 100));
	while (ret->name[length - 1] == '0')
		length--;
	ret->name[length - (ret->name[length - 1] == '.')] = '\0';
	memcpy(ret->heading, ret->name, sizeof(ret->heading));
	ret->heading[0] = 'P';
	for (size_t i = 0; i < FIELDS; i++)
		if (strcmp(field_table[i].name, ret->name) == 0)
			*ret = field_table[i];
	return 0;
}

static int parse_percentile(const char *digits, struct field *ret)
{
	char *end;
	double percent = strtod(digits, &end);

	if (*end || digits[strspn(digits, "0123456789.")] || field_of_percent(percent, ret) < 0)
		return -ENOENT;
	for (size_t i = 0; i < FIELDS; i++)
		if (field_table[i].percentile == ret->percentile)
			*ret = field_table[i];
	return 0;
}

int field_parse(const char *text, struct field *ret)
{
	for (size_t i = 0; i < FIELDS; i++) {
		if (strcasecmp(field_table[i].name, text) == 0 ||
		    strcasecmp(field_table[i].heading, text) == 0) {
			*ret = field_table[i];
			return 0;
		}
	}
	return *text == 'p' || *text == 'P' ? parse_percentile(text + 1, ret) : -ENOENT;
}

const struct field *field_main(enum shm_kind kind)
{
	/* The table starts with them. */
	for (size_t i = 0; i < FIELDS; i++)
		if (field_applies(&field_table[i], kind))
			return &field_table[i];
	return NULL;
}

const char *field_unit_of(const struct field *field, enum shm_kind kind, const char *unit)
{
	if (!(field->in_unit & KIND_BIT(kind)))
		return NULL;
	return kind == SHM_PHASE ? "ns" : unit;
}
