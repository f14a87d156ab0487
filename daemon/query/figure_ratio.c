/* The fields of ratios. */
#include "daemon/model/cell.h"
#include "daemon/query/row.h"

/* A level or a gauge counts with its mean. */
static void add_span(struct row *row, const struct part *part, size_t i)
{
	const struct step_type *type = cell_step_type(part->cell->kind);
	struct span own = row_since_reset(row, part, row->spans[i]);
	struct number *means = &row->sums[i].sides[part->role].means;
	struct wide *sum = &row->sums[i].sides[part->role].sum;
	struct samples_step more = { 0 };

	if (type == &count_type)
		more.sum = count_part_sum(row->view->selection.model, part, own);
	else if (type == &samples_type)
		(void)samples_read(&cell_data(part->cell)->window, own, &more, NULL);
	else
		*means = number_add(*means,
				    number_of_real(track_part_mean(row, part, row->spans[i])));
	*sum = wide_add(*sum, more.sum);
}

static int add(struct row *row, const struct part *part)
{
	for (size_t i = 0; i < row->n_spans && part->role != SIDE_NEITHER; i++)
		add_span(row, part, i);
	return SELECTION_PART_COST * (int)(1 + row->n_spans / 2);
}

static struct number side_of(const struct sums *sums, enum side side)
{
	return number_add(number_of_wide(sums->sides[side].sum), sums->sides[side].means);
}

static void emit_span(const struct row *row, size_t i, double seconds, struct emit *out)
{
	struct number numerator = side_of(&row->sums[i], SIDE_NUMERATOR);
	struct number denominator = side_of(&row->sums[i], SIDE_DENOMINATOR);

	(void)seconds;
	emit_number(out, "numerator", numerator);
	emit_number(out, "denominator", denominator);
	emit_real(out, "value", divide(number_to_double(numerator), number_to_double(denominator)));
}

static bool is_zero(const struct sums *sums)
{
	return number_to_double(side_of(sums, SIDE_NUMERATOR)) == 0 &&
	       number_to_double(side_of(sums, SIDE_DENOMINATOR)) == 0;
}

const struct figure ratio_figure = { .add = add, .emit_span = emit_span, .is_zero = is_zero };
