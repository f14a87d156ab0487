/* ctl/render/columns.c: the table of columns for the figures of a series. */
#include "ctl/render/columns.h"

#include "ctl/cli/selection.h"
#include "ctl/client/row.h"

#define ALL (~0u)
#define FIELD(name) &field_table[FIELD_##name]

/* clang-format off */
const struct series_column series_columns[] = {
	/*                    get                   watch          top */
	{ FIELD(VALUE),       ALL,                  ALL,           0,  0 },
	{ FIELD(COUNT),       ALL,                  0,             0,  0 },
	{ FIELD(SUM),         ~KINDS_SAMPLED,       0,             0,  0 },
	{ FIELD(RATE),        ALL,                  ALL,           10, 7 },
	{ FIELD(RATE_MAX),    ALL,                  0,             0,  0 },
	{ FIELD(MIN),         ~KIND_BIT(SHM_PHASE), 0,             0,  0 },
	{ FIELD(AVG),         ALL,                  ~KINDS_VALUED, 8,  2 },
	{ FIELD(P50),         ALL,                  0,             7,  5 },
	{ FIELD(P90),         0,                    0,             7,  0 },
	{ FIELD(P99),         ALL,                  ALL,           7,  6 },
	{ FIELD(P999),        0,                    0,             7,  1 },
	{ FIELD(MAX),         ALL,                  0,             8,  3 },
	{ FIELD(SUM),         KINDS_SAMPLED,        0,             0,  0 },
	{ FIELD(OPEN),        ALL,                  0,             4,  8 },
	{ FIELD(OLDEST),      ALL,                  0,             7,  8 },
	{ FIELD(NUMERATOR),   ALL,                  0,             0,  0 },
	{ FIELD(DENOMINATOR), ALL,                  0,             0,  0 },
	{ 0 },
};
/* clang-format on */

_Static_assert(sizeof(series_columns) / sizeof(*series_columns) <= FIELD_LIST_MAX,
	       "a set of columns is an unsigned");

/* Percentiles stand together, in rising order. */
static double place_of(const struct field *field)
{
	return field->percentile ? FIELD_P50 + (double)field->percentile / PERCENTILE_PARTS
				 : (double)field->id;
}

static int add_field(const struct invocation *invocation, json_t *request, struct field_list *list,
		     const char *name)
{
	struct field field, *place = list->items, *end = place + list->n;

	if (field_parse(name, &field) < 0)
		return field_refuse(invocation, "--fields: expected ", name);
	while (place < end && place_of(place) < place_of(&field))
		place++;
	if (place < end && place_of(place) == place_of(&field))
		return 0;
	if (list->n == FIELD_LIST_MAX)
		return fail_usage(invocation, "--fields: at most %d can be given", FIELD_LIST_MAX);
	memmove(place + 1, place, (size_t)(end - place) * sizeof(field));
	*place = field;
	list->n++;
	field_request(request, &field);
	return 0;
}

int field_list_read(const struct invocation *invocation, json_t *request, struct field_list *list)
{
	json_t *names = selection_items(invocation, "fields");
	int status = 0;

	if (json_array_size(names) == 0 && option_given(invocation, "fields"))
		status = add_field(invocation, request, list, "");
	for (size_t i = 0; status == 0 && i < json_array_size(names); i++)
		status = add_field(invocation, request, list,
				   json_string_value(json_array_get(names, i)));
	json_decref(names);
	return status;
}

bool field_is_quiet(const json_t *row, const struct field *field)
{
	return (field->id == FIELD_OPEN || field->id == FIELD_OLDEST) &&
	       !(row_number(row, "open") > 0);
}

const struct field *field_trend(enum shm_kind kind)
{
	if (field_applies(FIELD(RATE), kind))
		return FIELD(RATE);
	return field_applies(FIELD(AVG), kind) ? FIELD(AVG) : FIELD(VALUE);
}

void field_cell(struct grid *grid, const struct field *field, const json_t *value, const char *unit)
{
	grid_under(grid, field->name, field->heading, GRID_RIGHT | GRID_OPTIONAL);
	grid_json(grid, field_figure(field), value, unit);
}
