/* The op `mmu` for a range. Role 0 is an app's pauses, and each further one a window. */
#include "daemon/model/structures.h"
#include "daemon/query/range.h"
#include "proto/mmu_curve.h"
#include "stats/mmu.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static int64_t window_of(const struct history_series *series)
{
	return series->subject == HISTORY_MMU ? strtoll(series->name, NULL, 10) : 0;
}

/* 100 % needs evidence: time in which pauses would have been seen. */
static double value_of(uint64_t paused, int64_t window, bool exact)
{
	return exact || paused > 0 ? mmu_value((int64_t)(paused % INT64_MAX), window) : NAN;
}

static struct mmu_unfed unfed_in(const struct range_piece *piece)
{
	const struct history_point *point = &piece->row->points[piece->point];
	const struct model *model = piece->row->call->backend->model;
	struct mmu_unfed unfed = { 0 };

	for (const struct app *app = NULL;
	     (app = range_next_app(model, piece->row->first->series, app));)
		mmu_add_unfed(model, app, point->from, point->to, &unfed);
	return unfed;
}

/* A window's stored step, with what is in progress. If that is shorter than the window, earlier
 * pauses may share a window with it, so the figure is only a bound. */
static struct step window_step_of(const struct range_piece *piece, size_t role,
				  const struct mmu_unfed *unfed)
{
	uint64_t window = (uint64_t)window_of(piece->row->of_role[role]);
	uint64_t of_thread = MAX(unfed->longest, unfed->longest_stall);
	struct step step = range_sum(piece, role)->step;

	if (MIN(unfed->longest, window) > step.window.paused) {
		step.window.paused = MIN(unfed->longest, window);
		step.window.at = unfed->end - window;
		step.bytes = (const uint8_t *)unfed->phase;
		step.size = unfed->phase ? strlen(unfed->phase) : 0;
	}
	step.window.thread_paused = MAX(step.window.thread_paused, MIN(of_thread, window));
	if (piece->row->is_damaged || (unfed->longest > 0 && step.window.paused < window))
		step.flags |= STEP_INCOMPLETE;
	if (piece->row->is_damaged || (of_thread > 0 && step.window.thread_paused < window))
		step.flags |= STEP_THREAD_INCOMPLETE;
	return step;
}

static double window_value(const struct range_piece *piece, size_t role,
			   const struct mmu_unfed *unfed)
{
	struct step step = window_step_of(piece, role, unfed);

	return value_of(step.window.paused, window_of(piece->row->of_role[role]),
			!(step.flags & STEP_INCOMPLETE));
}

/* Returns whether it is exact. */
static bool emit_window(const struct range_piece *piece, size_t role, const struct mmu_unfed *unfed,
			struct emit *out)
{
	struct step step = window_step_of(piece, role, unfed);
	int64_t window = window_of(piece->row->of_role[role]);
	bool thread_exact = !(step.flags & STEP_THREAD_INCOMPLETE);
	double value = window_value(piece, role, unfed), least = value;
	uint64_t microseconds = step.window.at / 1000;
	uint64_t instant =
		step.window.paused > 0
			? model_mono_of_wall(piece->row->call->backend->model, step.window.at)
			: 0;
	char phase[SHM_NAME_MAX + 1] = "";

	for (size_t longer = role + 1; longer < piece->row->n_roles; longer++) {
		double other = window_value(piece, longer, unfed);

		least = other < least ? other : least;
	}
	if (step.size > 0)
		memcpy(phase, step.bytes, MIN(step.size, SHM_NAME_MAX));
	emit_object(out, NULL);
	emit_int(out, "window_ns", window);
	emit_real(out, "value", value);
	emit_real(out, "bmu", least);
	if (instant != 0)
		emit_uint(out, "worst_at", instant);
	else
		emit_null(out, "worst_at");
	emit_real(out, "worst_time", step.window.paused > 0 ? (double)microseconds / 1e6 : NAN);
	emit_string(out, "worst_phase", phase[0] ? phase : NULL);
	emit_bool(out, "exact", !(step.flags & STEP_INCOMPLETE));
	emit_real(out, "thread_value", value_of(step.window.thread_paused, window, thread_exact));
	emit_bool(out, "thread_exact", thread_exact);
	emit_end(out);
	return !(step.flags & STEP_INCOMPLETE);
}

static void emit_figures(const struct range_piece *piece, struct emit *out)
{
	const struct time_step *pauses = &range_sum(piece, 0)->step.time;
	struct mmu_unfed unfed = unfed_in(piece);
	bool exact = true;

	emit_uint(out, "pauses", pauses->times + unfed.pauses);
	emit_uint(out, "paused_ns", pauses->ns + unfed.paused_ns);
	emit_list(out, "mmu");
	for (size_t role = 1; role < piece->row->n_roles && piece->row->of_role[role]; role++)
		exact &= emit_window(piece, role, &unfed, out);
	emit_end(out);
	emit_bool(out, "exact", exact);
}

static bool wants(const struct request *request, const struct history_series *series)
{
	const json_t *windows = json_object_get(request->json, "windows"), *window;
	size_t i;

	if (series->subject != HISTORY_MMU || window_of(series) <= 0)
		return series->subject == HISTORY_PAUSES;
	json_array_foreach(windows, i, window)
		if (json_number_value(window) == (double)window_of(series))
			return true;
	return json_array_size(windows) == 0;
}

static int compare_windows(const void *first, const void *second)
{
	const struct range_member *a = first, *b = second;

	return COMPARE(window_of(a->series), window_of(b->series));
}

static size_t plan(struct range_cursor *range, struct series_slice app, size_t next)
{
	static const struct range_writer writer = { .emit_figures = emit_figures };
	struct range_member *members = calloc(app.n, sizeof(*members));

	(void)next;
	for (size_t i = 0; members && i < app.n; i++)
		members[i].series = members[i].head = app.items[i];
	if (members) {
		qsort(members, app.n, sizeof(*members), compare_windows);
		for (size_t i = 0; i < app.n; i++)
			members[i].role =
				(unsigned)i + (members->series->subject != HISTORY_PAUSES);
		members->writer = &writer;
	}
	range_add(range, members, app.n);
	free(members);
	return app.n;
}

static int open_mmu(struct op_call *call)
{
	static const struct range_planner planner = { .wants = wants, .plan = plan };
	const json_t *windows = json_object_get(call->request->json, "windows"), *window;
	const struct mmu_kept *kept = &call->backend->model->mmu.kept;
	bool are_kept = !request_has(call->request, "windows") || json_is_array(windows);
	size_t i;

	json_array_foreach(windows, i, window) {
		bool is_kept = false;

		for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
			is_kept |= kept->window[slot] &&
				   json_number_value(window) == (double)kept->window[slot];
		are_kept &= is_kept;
	}
	if (!are_kept)
		return op_fail(call, -EINVAL,
			       "windows: the past has only those of mmu.windows in statd.conf");
	return range_open(call, &planner);
}

const struct op op_mmu_range = {
	.name = "mmu",
	.open = open_mmu,
	.rows = range_rows,
	.emit_row = range_piece_emit,
	.close = range_close,
};
