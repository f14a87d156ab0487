/* Writes the rows of `get` and `history` as JSON, by the table of fields. */
#include "daemon/query/op_get.h"

void emit_number(struct emit *out, const char *key, struct number number)
{
	if (number.type == NUMBER_INT)
		emit_int(out, key, number.integer);
	else
		emit_real(out, key, number_to_double(number));
}

static void emit_buckets(const struct spread *histogram, struct emit *out)
{
	if (!histogram) {
		emit_null(out, "buckets");
		return;
	}
	emit_list(out, "buckets");
	for (uint32_t bucket = histogram->low; bucket < histogram->high; bucket++) {
		if (histogram->counts[bucket] == 0)
			continue;
		emit_list(out, NULL);
		emit_uint(out, NULL, shm_bucket_low(bucket));
		emit_uint(out, NULL, shm_bucket_high(bucket));
		emit_uint(out, NULL, histogram->counts[bucket]);
		emit_end(out);
	}
	emit_end(out);
}

void get_fields_emit(const struct get_row *row, const struct get_figures *figures, struct emit *out)
{
	unsigned kind = KIND_BIT(row->series.kind);

	for (const struct field *field = field_table; field < field_table + FIELDS; field++)
		if (field->kinds & ~field->on_row & kind)
			emit_number(out, field->name, figures->values[field->id]);
	for (size_t i = 0; (kind & KINDS_SAMPLED) && i < row->request->n_percentiles; i++) {
		const struct field *field = &row->request->percentiles[i];

		if (field->id == FIELD_PERCENTILE)
			emit_number(out, field->name, figures->percentiles[i]);
	}
	if (figures->wants_buckets)
		emit_buckets(figures->histogram, out);
}

static void emit_figures(const struct get_row *row, const struct get_figures *figures,
			 struct emit *out)
{
	emit_object(out, figures->horizon);
	if (!figures->horizon) {
		emit_real(out, "from", figures->from);
		emit_real(out, "time", figures->to);
	} else if (request_is_range(row->request)) {
		emit_int(out, "from", (int64_t)figures->from);
		emit_int(out, "to", (int64_t)figures->to);
	}
	emit_real(out, "seconds", figures->seconds);
	get_fields_emit(row, figures, out);
	if (figures->missing)
		emit_string(out, "missing", figures->missing);
	if (figures->gap)
		emit_bool(out, "gap", true);
	emit_end(out);
}

static void emit_trend(const struct trend *trend, struct emit *out)
{
	emit_object(out, "trend");
	emit_real(out, "avg", trend->avg);
	emit_real(out, "avg_of_avg", trend->avg_of_avg);
	emit_real(out, "sd", trend->sd);
	emit_real(out, "predicted", trend->predicted);
	emit_end(out);
}

static void open_row(const struct get_row *row, struct emit *out)
{
	emit_object(out, NULL);
	row_owner_emit(&row->owner, out);
	row_series_emit(&row->series, out);
}

void get_row_emit(const void *get_row, struct emit *out)
{
	const struct get_row *row = get_row;

	open_row(row, out);
	for (const struct field *field = field_table; field < field_table + FIELDS; field++)
		if (field->on_row & KIND_BIT(row->series.kind) && !field->in_trend)
			emit_number(out, field->name, row->present[field->id]);
	if (field_applies(&field_table[FIELD_PREDICTED], row->series.kind) &&
	    !request_is_range(row->request))
		emit_trend(&row->trend, out);
	emit_object(out, "over");
	for (size_t i = 0; i < row->n_figures; i++)
		emit_figures(row, &row->figures[i], out);
	emit_end(out);
	emit_end(out);
}

void history_piece_emit(const void *history_piece, struct emit *out)
{
	const struct history_piece *piece = history_piece;

	if (piece->is_first) {
		open_row(piece->row, out);
		emit_list(out, "points");
	}
	if (piece->row->n_figures > 0)
		emit_figures(piece->row, piece->row->figures, out);
	if (piece->is_last) {
		emit_end(out);
		emit_end(out);
	}
}
