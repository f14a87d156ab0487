/* Adds up the cells of ratios. */
#include "daemon/model/cell.h"
#include "daemon/query/sum.h"

/* A level or a gauge counts with its mean. */
static void add_span(struct row_sum *row, const struct row_part *part, size_t i)
{
	const struct step_type *type = kind_rules[part->cell->kind].steps;
	struct span own = sum_since_reset(row, part, row->spans[i]);
	struct number *means = &row->sums[i].sides[part->role].means;
	struct wide *sum = &row->sums[i].sides[part->role].sum;
	struct samples_step more = { 0 };

	if (type == &count_type)
		more.sum = counter_part_sum(row->walk->selection.model, part, own);
	else if (type == &samples_type)
		(void)samples_read(&cell_data(part->cell)->window, own, &more, NULL);
	else
		*means = number_add(*means,
				    number_of_real(value_part_mean(row, part, row->spans[i])));
	*sum = wide_add(*sum, more.sum);
}

static int add(struct row_sum *row, const struct row_part *part)
{
	for (size_t i = 0; i < row->n_spans && part->role != SIDE_NEITHER; i++)
		add_span(row, part, i);
	return SELECTION_PART_COST * (int)(1 + row->n_spans / 2);
}

static struct number side_of(const struct span_sum *sums, enum ratio_side side)
{
	return number_add(number_of_wide(sums->sides[side].sum), sums->sides[side].means);
}

void ratio_figures(struct number numerator, struct number denominator, bool is_automatic,
		   struct get_figures *ret)
{
	double value = divide(number_to_double(numerator), number_to_double(denominator));

	/* A harvest may have read a success and not yet its attempt. */
	if (is_automatic && value > 1)
		value = 1;
	ret->values[FIELD_NUMERATOR] = numerator;
	ret->values[FIELD_DENOMINATOR] = denominator;
	ret->values[FIELD_VALUE] = number_of_real(value);
}

static void read_span(const struct row_sum *row, size_t i, struct get_figures *ret)
{
	ratio_figures(side_of(&row->sums[i], SIDE_NUMERATOR),
		      side_of(&row->sums[i], SIDE_DENOMINATOR), row->series->key.automatic, ret);
}

static bool is_zero(const struct span_sum *sums)
{
	return number_to_double(side_of(sums, SIDE_NUMERATOR)) == 0 &&
	       number_to_double(side_of(sums, SIDE_DENOMINATOR)) == 0;
}

const struct adder ratio_adder = { .add = add, .read_span = read_span, .is_zero = is_zero };
