/* ctl/check/compare.c: turns two sides into a ranked list of changes. */
#include "ctl/check/compare.h"

#include "base/memory.h"
#include "ctl/check/doubt.h"

#include <stdlib.h>
#include <string.h>

/* With this many expected beyond a percentile, the chance of none is e^-3, or 5 %. */
#define SAMPLES_BEYOND 3

/* What is compared unasked, for runs and for ranges of time. A level's last value says little about
 * a range. */
static const struct {
	enum field_id field;
	unsigned in_runs, in_ranges; /* For which kinds. */
} usual[] = {
	{ FIELD_SUM, KIND_BIT(SHM_COUNTER), 0 },
	{ FIELD_VALUE, KINDS_VALUED | KIND_BIT(SHM_RATIO), KIND_BIT(SHM_RATIO) },
	{ FIELD_COUNT, KINDS_SAMPLED, 0 },
	{ FIELD_RATE, 0, KIND_BIT(SHM_COUNTER) | KINDS_SAMPLED },
	{ FIELD_AVG, KINDS_SAMPLED, KINDS_SAMPLED | KINDS_VALUED },
	{ FIELD_P50, KINDS_SAMPLED, KINDS_SAMPLED },
	{ FIELD_P99, KINDS_SAMPLED, KINDS_SAMPLED },
	{ FIELD_MAX, KINDS_SAMPLED, KINDS_SAMPLED | KINDS_VALUED },
};

#define USUAL (sizeof(usual) / sizeof(*usual))

const struct side_series *change_series(const struct change *change)
{
	return change->b ? change->b : change->a;
}

const char *change_field_name(const struct change *change)
{
	const struct side_series *series = change_series(change);

	if (series->subject != SUBJECT_STATE)
		return change->field->name;
	return strcmp(series->unit, "ns") == 0 ? "ns" : "share";
}

const char *change_unit(const struct change *change)
{
	const struct side_series *series = change_series(change);

	return field_unit_of(change->field, series->kind, *series->unit ? series->unit : NULL);
}

const char *change_doubt(const struct change *change)
{
	return change->a && change->a->doubt ? change->a->doubt
	       : change->b		     ? change->b->doubt
					     : NULL;
}

bool change_is_named(const struct change *change, const struct condition *condition)
{
	const struct side_series *series = change_series(change);

	if (series->subject != condition->subject)
		return false;
	if (series->subject == SUBJECT_MMU)
		return series->window_ns == condition->window_ns;
	if (series->subject == SUBJECT_STATE)
		return strcmp(series->name + strlen("state:"), condition->name) == 0;
	return strcmp(change->field->name, condition->field.name) == 0 &&
	       side_matches(series, &condition->name, 1) &&
	       !condition_leaves_out(condition, series->name);
}

double samples_needed(const struct field *field)
{
	double beyond = fmin(field->percentile, PERCENTILE_PARTS - field->percentile);

	return beyond > 0 ? ceil(SAMPLES_BEYOND * (double)PERCENTILE_PARTS / beyond) : 0;
}

bool change_has_few_samples(const struct change *change)
{
	double needed = samples_needed(change->field);

	return (change->a && change->a->least_count < needed) ||
	       (change->b && change->b->least_count < needed);
}

static const long double *values_of(const struct side *side, const struct side_series *series,
				    const struct field *field)
{
	return series->values + (size_t)(field - side->fields.items) * side->n_runs;
}

/* Copies the values that are known to `room`. */
static struct sample sample_of(const struct side *side, const struct side_series *series,
			       const struct field *field, long double *room)
{
	size_t n = 0;

	for (size_t run = 0; series && run < side->n_runs; run++)
		if (isfinite(values_of(side, series, field)[run]))
			room[n++] = values_of(side, series, field)[run];
	return (struct sample){ room, n };
}

struct estimate change_estimate(const struct comparison *comparison, const struct change *change,
				size_t runs[2])
{
	struct sample a = sample_of(&comparison->a, change->a, change->field, comparison->scratch);
	struct sample b =
		sample_of(&comparison->b, change->b, change->field, comparison->scratch + a.n);
	/* Each side may be off by that much. */
	double resolution =
		change->field->percentile && a.n ? 2 * percentile_error(a.values[0]) : 0;

	runs[0] = a.n;
	runs[1] = b.n;
	return estimate_change(a, b, resolution);
}

static void classify(const struct comparison *comparison, struct change *change)
{
	size_t runs[2];
	struct estimate estimate = change_estimate(comparison, change, runs);
	long double a = estimate.a, b = estimate.b;

	if (a == b || (change->a && change->b && runs[0] + runs[1] == 0))
		change->class = CHANGE_SAME;
	else if (isnan(a) || isnan(b))
		change->class = CHANGE_NO_VALUE;
	else if (change_has_few_samples(change))
		change->class = CHANGE_FEW_SAMPLES;
	else if (isnan(estimate.low99) || estimate_is_significant(&estimate))
		change->class = CHANGE_REAL;
	else
		change->class = CHANGE_NOISE;
	if (change->class != CHANGE_SAME && change->class != CHANGE_NO_VALUE)
		change->factor = a * b > 0 ? (double)fmaxl(a / b, b / a) : INFINITY;
}

static bool has_field(const struct side *side, const struct side_series *series,
		      const struct field *field)
{
	for (size_t run = 0; series && run < side->n_runs; run++)
		if (values_of(side, series, field)[run] != SIDE_ABSENT)
			return true;
	return false;
}

/* The usual fields are the first of a side's. */
static bool is_usual(const struct side_series *series, size_t field, bool per_second)
{
	return series->subject != SUBJECT_SERIES ||
	       (field < USUAL && KIND_BIT(series->kind) & (per_second ? usual[field].in_ranges
								      : usual[field].in_runs));
}

struct pairing {
	struct comparison *comparison;
	const struct condition *conditions;
	size_t n_conditions;
	struct buffer changes;
};

static void add_pair(struct pairing *pairing, const struct side_series *a,
		     const struct side_series *b)
{
	struct comparison *comparison = pairing->comparison;

	for (size_t i = 0; i < comparison->a.fields.n; i++) {
		struct change change = { .a = a, .b = b, .field = &comparison->a.fields.items[i] };
		bool wanted;

		if (!has_field(&comparison->a, a, change.field) &&
		    !has_field(&comparison->b, b, change.field))
			continue;
		wanted = is_usual(change_series(&change), i, comparison->a.fields.per_second);
		for (size_t j = 0; j < pairing->n_conditions && !wanted; j++)
			wanted = change_is_named(&change, &pairing->conditions[j]);
		if (!wanted)
			continue;
		change.position = (unsigned)comparison->n_changes++;
		classify(comparison, &change);
		buffer_add(&pairing->changes, &change, sizeof(change));
	}
}

static int by_rank(const void *first, const void *second)
{
	const struct change *x = first, *y = second;

	if (x->class != y->class)
		return x->class < y->class ? -1 : 1;
	if (x->factor != y->factor)
		return x->factor > y->factor ? -1 : 1;
	return (x->position > y->position) - (x->position < y->position);
}

static void pair_sides(struct pairing *pairing)
{
	struct comparison *comparison = pairing->comparison;
	const struct side *a = &comparison->a, *b = &comparison->b;
	bool by_app = a->has_several_apps || b->has_several_apps;

	comparison->by_user = a->has_several_users || b->has_several_users;
	comparison->scratch = must(calloc(a->n_runs + b->n_runs, sizeof(long double)));
	for (size_t i = 0; i < side_size(a); i++) {
		struct side_series *partner =
			side_find(b, side_at(a, i), by_app, comparison->by_user);

		if (partner)
			partner->is_paired = true;
		add_pair(pairing, side_at(a, i), partner);
	}
	for (size_t i = 0; i < side_size(b); i++)
		if (!side_at(b, i)->is_paired)
			add_pair(pairing, NULL, side_at(b, i));
	comparison->changes = BUFFER_ITEMS(&pairing->changes, struct change);
	if (comparison->changes)
		qsort(comparison->changes, comparison->n_changes, sizeof(struct change), by_rank);
}

static void add_field(struct buffer *list, const struct field *field)
{
	for (size_t i = 0; i < BUFFER_COUNT(list, struct field); i++)
		if (strcmp(BUFFER_ITEMS(list, struct field)[i].name, field->name) == 0)
			return;
	buffer_add(list, field, sizeof(*field));
}

static int read_side(const struct comparison_source *source, size_t index,
		     struct side_fields fields, struct side *ret)
{
	struct saved saved = { 0 };
	int status = source->open(source->context, index, &saved);

	if (status == 0)
		status = side_read(&saved, source->horizon, fields, ret);
	saved_close(&saved);
	return status;
}

int comparison_read(const struct comparison_source *source, const struct condition *conditions,
		    size_t n_conditions, struct comparison *ret)
{
	struct side_fields fields;
	int status;

	*ret = (struct comparison){ 0 };
	for (size_t i = 0; i < USUAL; i++)
		buffer_add(&ret->fields, &field_table[usual[i].field], sizeof(struct field));
	for (size_t i = 0; i < n_conditions; i++)
		if (conditions[i].subject == SUBJECT_SERIES)
			add_field(&ret->fields, &conditions[i].field);
	fields = (struct side_fields){ BUFFER_ITEMS(&ret->fields, struct field),
				       BUFFER_COUNT(&ret->fields, struct field),
				       source->per_second };
	status = read_side(source, 0, fields, &ret->a);
	if (status == 0)
		status = read_side(source, 1, fields, &ret->b);
	if (status == 0)
		pair_sides(&(struct pairing){ ret, conditions, n_conditions, { 0 } });
	return status;
}

void comparison_done(struct comparison *comparison)
{
	side_done(&comparison->a);
	side_done(&comparison->b);
	buffer_done(&comparison->fields);
	free(comparison->changes);
	free(comparison->scratch);
}
