/* What every row of a range has in JSON: its bounds or its points, and what it may lack. */
#include "daemon/query/range.h"

static bool is_zero(const struct step_sum *sum, enum step_shape shape)
{
	const struct step *step = &sum->step;

	switch (shape) {
	case STEP_APP:
		return step->app.started + step->app.exited + step->app.crashed == 0;
	case STEP_COUNT:
		return wide_to_double(step->count.sum) == 0;
	case STEP_SAMPLES:
		return step->samples.count == 0;
	case STEP_VALUE:
		return !(number_to_double(step->value.min) < 0 ||
			 number_to_double(step->value.max) > 0 ||
			 number_to_double(step->value.last) < 0 ||
			 number_to_double(step->value.last) > 0);
	case STEP_TIME:
		return step->time.ns == 0 && step->time.times == 0;
	default:
		return !sum->any;
	}
}

bool range_is_zero(const struct range_piece *piece)
{
	const struct range_row *row = piece->row;

	for (size_t role = 0; role < row->n_roles; role++) {
		bool is_its_own = !row->first->writer->row_for_each_role || role == piece->role;

		/* The sides of a ratio are added up as values. */
		if (is_its_own && row->of_role[role] &&
		    !is_zero(range_sum(piece, role), row->first->head->kind == SHM_RATIO
							     ? STEP_VALUE
							     : row->of_role[role]->shape))
			return false;
	}
	return true;
}

const char *range_missing(const struct range_piece *piece)
{
	unsigned flags = piece->row->points[piece->point].app_flags;

	for (size_t role = 0; role < piece->row->n_roles; role++)
		flags |= range_sum(piece, role)->step.flags;
	return piece->row->is_damaged ? "damaged" : flags & STEP_INCOMPLETE ? "incomplete" : NULL;
}

/* Time in which the app did not live is a hole, and so is a gap that brought nothing. */
static bool is_hole(const struct range_piece *piece)
{
	const struct history_point *point = &piece->row->points[piece->point];
	bool is_all_gap =
		point->has_gap && point->to - point->from > piece->row->call->request->step;

	return (point->app.ns == 0 || is_all_gap) && range_is_zero(piece);
}

static void emit_span(const struct range_piece *piece, bool is_point, struct emit *out)
{
	const struct history_point *point = &piece->row->points[piece->point];
	const struct range_writer *writer = piece->row->first->writer;
	const char *missing = range_missing(piece);

	emit_object(out, is_point ? NULL : "range");
	emit_int(out, "from", point->from);
	emit_int(out, is_point ? "time" : "to", point->to);
	emit_real(out, "seconds", range_seconds(piece));
	writer->emit_figures(piece, out);
	if (missing)
		emit_string(out, "missing", missing);
	if (point->has_gap && writer->has_peaks)
		emit_bool(out, "gap", true);
	emit_end(out);
}

void range_piece_emit(const void *range_piece, struct emit *out)
{
	const struct range_piece *piece = range_piece;
	const struct range_row *row = piece->row;
	bool has_points = row->call->request->step || row->call->op == &op_history_range;

	if (piece->point == 0) {
		emit_object(out, NULL);
		row_owner_emit(&row->owner, out);
		if (row->first->writer->emit_head)
			row->first->writer->emit_head(piece, out);
		if (has_points)
			emit_list(out, "points");
		else
			emit_object(out, "over");
	}
	if (!has_points || !is_hole(piece))
		emit_span(piece, has_points, out);
	if (piece->point == row->n_points - 1) {
		emit_end(out);
		emit_end(out);
	}
}
