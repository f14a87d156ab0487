/* The ops `get` and `history` for a range: the rows of series, from their stored steps. */
#include "base/pattern.h"
#include "daemon/model/value.h"
#include "daemon/query/range.h"
#include "daemon/query/sum.h"

#include <stdlib.h>

static bool is_moving(const struct step *step)
{
	return step->flags & (STEP_NO_EXTREMES | STEP_NO_MAX) ||
	       !number_equal(step->value.min, step->value.max);
}

/* Each series knows only its own extremes and mean, as in sum_value.c. */
static void add_value(struct step *all, enum shm_merge merge, const struct step *own)
{
	struct number (*join)(struct number, struct number) = merge == SHM_MERGE_SUM   ? number_add
							      : merge == SHM_MERGE_MAX ? number_max
										       : number_min;
	bool times_differ = all->value.known_ms != own->value.known_ms;

	if (own->value.known_ms == 0 || all->value.known_ms == 0) {
		unsigned flags = all->flags | own->flags;

		if (all->value.known_ms == 0 && own->value.known_ms > 0)
			*all = *own;
		all->flags = flags;
		return;
	}
	if (times_differ || (is_moving(all) && is_moving(own)))
		all->flags |= value_step_flags(value_unknown_of_several(merge));
	if (times_differ || (merge != SHM_MERGE_SUM && (is_moving(all) || is_moving(own))))
		all->flags |= STEP_NO_MEAN;
	all->flags |= own->flags;
	all->value.min = join(all->value.min, own->value.min);
	all->value.max = join(all->value.max, own->value.max);
	all->value.last = join(all->value.last, own->value.last);
	all->value.mean = number_to_double(
		join(number_of_real(all->value.mean), number_of_real(own->value.mean)));
}

static struct number mean_of(const struct step *step)
{
	return number_of_real(
		step->value.known_ms > 0 && !(step->flags & STEP_NO_MEAN) ? step->value.mean : NAN);
}

/* A side is kept as a value's `last`. A level or a gauge counts with its mean. */
static void add_side(struct step_sum *sum, enum step_shape shape, const struct step *own)
{
	struct number more =
		shape == STEP_VALUE
			? mean_of(own)
			: number_of_wide(shape == STEP_COUNT ? own->count.sum : own->samples.sum);

	sum->any = true;
	sum->step.flags |= own->flags;
	sum->step.value.last = number_add(sum->step.value.last, more);
}

static void add(struct step_sum *sum, const struct range_member *member,
		const struct step_sum *more)
{
	enum step_shape shape = member->series->shape;
	/* The peaks of two series need not coincide. */
	bool loses_peak =
		shape == STEP_COUNT && sum->step.count.peak != 0 && more->step.count.peak > 0;

	if (member->head->kind == SHM_RATIO) {
		add_side(sum, shape, &more->step);
	} else if (shape == STEP_VALUE && sum->any) {
		add_value(&sum->step, member->head->merge, &more->step);
	} else {
		step_add(sum, shape, &more->step, NULL);
		sum->step.flags |= loses_peak ? STEP_NO_EXTREMES : 0;
	}
}

static void read_samples(const struct range_row *row, const struct step *step,
			 struct get_figures *ret)
{
	const struct sampled_step *own = &step->samples;
	struct samples_step samples = {
		.count = own->count, .min = own->min, .max = own->max, .sum = own->sum
	};
	struct histogram *histogram = NULL;
	size_t heap = 0;

	spread_clear(row->histogram);
	if (step->size > 0 && histogram_add(&histogram, step->bytes, step->size, &heap) == 0)
		spread_add(row->histogram, histogram);
	histogram_free(&histogram, &heap);
	samples_figures(&samples, row->histogram, row->call->request, ret);
	ret->wants_buckets = row->call->request->buckets != 0;
}

static struct number side_of(const struct range_piece *piece, enum ratio_side side)
{
	const struct step *step = &range_sum(piece, side)->step;

	return step->flags & STEP_NO_MEAN ? (struct number){ 0 }
					  : number_add(number_of_int(0), step->value.last);
}

static void read_figures(const struct range_piece *piece, struct get_row *ret)
{
	const struct history_series *head = piece->row->first->head;
	const struct step *step = &range_sum(piece, 0)->step;
	struct get_figures *figures = ret->figures;

	ret->request = piece->row->call->request;
	ret->series.kind = head->kind;
	*figures = (struct get_figures){ .seconds = range_seconds(piece) };
	if (head->kind == SHM_RATIO) {
		ratio_figures(side_of(piece, SIDE_NUMERATOR), side_of(piece, SIDE_DENOMINATOR),
			      head->automatic, figures);
	} else if (head->shape == STEP_COUNT) {
		counter_figures(step->count.sum,
				step->flags & STEP_NO_EXTREMES ? NAN : step->count.peak, figures);
	} else if (head->shape == STEP_SAMPLES) {
		read_samples(piece->row, step, figures);
	} else {
		if (!(step->flags & STEP_NO_EXTREMES))
			figures->values[FIELD_MIN] = step->value.min;
		if (!(step->flags & STEP_NO_MAX))
			figures->values[FIELD_MAX] = step->value.max;
		figures->values[FIELD_AVG] = mean_of(step);
		ret->present[FIELD_VALUE] = step->value.last;
	}
}

static size_t kept_labels(const struct range_member *member, struct shm_label ret[SHM_LABELS_MAX])
{
	size_t n = 0;

	for (size_t i = 0; i < member->series->n_labels; i++)
		if (member->labels >> i & 1)
			ret[n++] = member->series->labels[i];
	return n;
}

void range_series_of(const struct range_member *first, struct row_series *ret)
{
	const struct history_series *head = first->head;

	*ret = (struct row_series){
		.name = head->name,
		.kind = head->kind,
		.unit = head->kind == SHM_PHASE ? "ns"
			: head->unit[0]		? head->unit
						: NULL,
		.help = head->help[0] ? head->help : NULL,
		.phase_kind = head->phase_kind,
		.merge = head->merge,
		.numerator = head->numerator,
		.denominator = head->denominator,
	};
	ret->n_labels = kept_labels(first, ret->labels);
	/* It says how things stood in the range, which `missing` does in more detail. */
	ret->enabled = true;
}

/* Open timers are of the present, so only a range that has no end has them; or one that a pause or
 * stall reaches back into. */
static void read_open(const struct range_row *row, struct get_row *ret)
{
	const struct model *model = row->call->backend->model;
	struct open_sum open = { 0 };
	bool reaches_back;

	for (size_t i = 0; i < row->n_members; i++)
		for (const struct app *app = NULL;
		     (app = range_next_app(model, row->first[i].series, app));) {
			const struct series *live = range_live_series(app, row->first[i].series);

			if (live && !TAILQ_EMPTY(&live->cells[TIER_APP]))
				open_timers_sum(model, TAILQ_FIRST(&live->cells[TIER_APP]), &open);
		}
	reaches_back = open.count > 0 && row->first->head->phase_kind != SHM_CONCURRENT &&
		       (open.lacks_ages ||
			(int64_t)(model_wall_at(model, open.oldest) / NS_PER_S) < row->points->to);
	open.lacks_count |= row->call->request->has_until && !reaches_back;
	open_figures(&open, model->timeline.now, ret);
}

static void yield_get_row(struct op_call *call, const struct range_piece *piece)
{
	const struct history_point *point = piece->row->points;
	struct get_row *row = piece->row->scratch;

	row->owner = piece->row->owner;
	row->n_figures = 1;
	range_series_of(piece->row->first, &row->series);
	read_figures(piece, row);
	if (row->series.kind == SHM_PHASE)
		read_open(piece->row, row);
	row->figures->horizon = "range";
	row->figures->from = (double)point->from;
	row->figures->to = (double)point->to;
	row->figures->missing = range_missing(piece);
	row->figures->gap = point->has_gap && adder_of(row->series.kind)->has_peaks;
	op_yield(call, row);
}

static void emit_head(const struct range_piece *piece, struct emit *out)
{
	struct row_series series;

	range_series_of(piece->row->first, &series);
	row_series_emit(&series, out);
}

static void emit_figures(const struct range_piece *piece, struct emit *out)
{
	read_figures(piece, piece->row->scratch);
	get_fields_emit(piece->row->scratch, piece->row->scratch->figures, out);
}

static const struct range_writer *writer_for(const struct request *request, enum shm_kind kind)
{
	static const struct range_writer whole = { .add = add, .yield = yield_get_row };
	static const struct range_writer points[] = {
		{ .add = add, .emit_head = emit_head, .emit_figures = emit_figures },
		{ .add = add,
		  .emit_head = emit_head,
		  .emit_figures = emit_figures,
		  .has_peaks = true },
	};

	return strcmp(request->op, "get") == 0 ? &whole : &points[adder_of(kind)->has_peaks];
}

static int compare_rows(const void *first, const void *second)
{
	const struct range_member *a = first, *b = second;
	int order = labels_compare(a->series->labels, a->labels, b->series->labels, b->labels);

	order = order ? order : COMPARE(a->head->kind, b->head->kind);
	order = order ? order : COMPARE(a->head->phase_kind, b->head->phase_kind);
	return order ? order : strcmp(a->head->unit, b->head->unit);
}

/* Members of one name, of which those that compare equal make a row. Frees them. */
static void add_rows(struct range_cursor *range, struct buffer *list)
{
	struct range_member *members = BUFFER_ITEMS(list, struct range_member);
	size_t n = BUFFER_COUNT(list, struct range_member), sorted = 1;

	while (sorted < n && compare_rows(&members[sorted - 1], &members[sorted]) <= 0)
		sorted++;
	if (sorted < n)
		qsort(members, n, sizeof(*members), compare_rows);
	for (size_t i = 0; i < n; i++)
		if (i == 0 || compare_rows(&members[i - 1], &members[i]) != 0)
			members[i].writer = writer_for(range_request(range), members[i].head->kind);
	if (n > 0 || list->failed)
		range_add(range, list->failed ? NULL : members, n);
	buffer_done(list);
}

static uint64_t labels_kept(const struct request *request, const struct history_series *series)
{
	return ~labels_among(series->labels, series->n_labels, request->without.items,
			     request->without.n) &
	       ((UINT64_C(1) << series->n_labels) - 1);
}

static void list_side(const struct range_cursor *range, const struct history_series *ratio,
		      enum ratio_side side, struct buffer *list, struct label_keys *keys)
{
	const char *names = side == SIDE_NUMERATOR ? ratio->numerator : ratio->denominator;
	char name[SHM_NAME_MAX + 1];

	while (ratio_next_name(&names, name)) {
		struct series_slice found = range_side(range, ratio, name);

		for (size_t i = 0; i < found.n; i++) {
			struct range_member member = { found.items[i], side, .head = ratio };

			buffer_add(list, &member, sizeof(member));
			label_keys_add(keys, member.series->labels, member.series->n_labels);
		}
	}
}

/* A row for each value of the labels that both sides have. */
static void plan_ratio(struct range_cursor *range, const struct history_series *ratio)
{
	const struct request *request = range_request(range);
	struct label_keys keys[SIDE_NEITHER] = { 0 };
	struct range_member *members;
	struct buffer list = { 0 };
	size_t n = 0;

	list_side(range, ratio, SIDE_NUMERATOR, &list, &keys[SIDE_NUMERATOR]);
	list_side(range, ratio, SIDE_DENOMINATOR, &list, &keys[SIDE_DENOMINATOR]);
	members = BUFFER_ITEMS(&list, struct range_member);
	for (size_t i = 0; i < BUFFER_COUNT(&list, struct range_member); i++) {
		struct range_member member = members[i];
		const struct label_keys *other = &keys[member.role == SIDE_NUMERATOR];
		struct shm_label shared[SHM_LABELS_MAX];

		member.labels = ratio->automatic ? UINT64_MAX
						 : labels_among(member.series->labels,
								member.series->n_labels,
								other->items, other->n);
		if (!request_matches(request, ratio->name, shared, kept_labels(&member, shared)))
			continue;
		member.labels &= labels_kept(request, member.series);
		members[n++] = member;
	}
	list.size = n * sizeof(*members);
	add_rows(range, &list);
}

static size_t plan(struct range_cursor *range, struct series_slice app, size_t next)
{
	const struct request *request = range_request(range);
	const char *name = app.items[next]->name;
	struct buffer list = { 0 };

	if (next == 0)
		range_plan_states(range, app, true, &state_history_writer);
	do {
		const struct history_series *series = app.items[next++];
		struct range_member member = { series, 0, series,
					       .labels = labels_kept(request, series) };

		/* A declared ratio takes the place of an automatic one, which comes just before it.
		 */
		if (series->automatic && next < app.n && app.items[next]->kind == SHM_RATIO &&
		    strcmp(app.items[next]->name, name) == 0)
			continue;
		if (series->kind == SHM_RATIO)
			plan_ratio(range, series);
		else if (series->kind != SHM_STATE)
			buffer_add(&list, &member, sizeof(member));
	} while (request->without.n > 0 && next < app.n &&
		 strcmp(app.items[next]->name, name) == 0);
	add_rows(range, &list);
	return next;
}

/* A ratio gets its labels from its sides, so only its name can be judged here. */
static bool may_match_ratio(const struct request *request, const char *name)
{
	for (size_t i = 0; i < request->match.n; i++)
		if (strchr(request->match.items[i], '{') ||
		    pattern_match(request->match.items[i], name, NULL, 0))
			return true;
	return request->match.n == 0;
}

static bool wants(const struct request *request, const struct history_series *series)
{
	if (series->subject != HISTORY_METRIC ||
	    (request->kinds && !(request->kinds & KIND_BIT(series->kind))))
		return false;
	/* A state's share needs all the others. */
	if (series->kind == SHM_STATE)
		return strcmp(request->op, "history") == 0;
	if (series->kind == SHM_RATIO)
		return may_match_ratio(request, series->name);
	return adder_of(series->kind) &&
	       request_matches(request, series->name, series->labels, series->n_labels);
}

static int open_series(struct op_call *call)
{
	static const struct range_planner planner = { .wants = wants, .plan = plan };

	return range_open(call, call->request->apps ? &apps_planner : &planner);
}

const struct op op_get_range = {
	.name = "get",
	.open = open_series,
	.rows = range_rows,
	.emit_row = get_row_emit,
	.close = range_close,
};

const struct op op_history_range = {
	.name = "history",
	.open = open_series,
	.rows = range_rows,
	.emit_row = range_piece_emit,
	.close = range_close,
};
