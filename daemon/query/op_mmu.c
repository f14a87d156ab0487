/* The op `mmu`. */
#include "daemon/query/op_mmu.h"

#include "daemon/model/mmu/figures.h"
#include "daemon/model/process.h"
#include "daemon/query/mmu_owners.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define OWNERS_SKIPPED_A_STEP 1000

struct mmu_cursor {
	struct model *model;
	enum request_by by;
	struct mmu_question question;
	bool wants_pauses;
	int64_t pause_limit;
	bool has_interval;
	struct mmu_interval interval;

	struct owner_walk owners;
	struct mmu_figures *figures;
	bool is_in_row, is_in_part, has_result;
	size_t next_part; /* A row has one for each of the walk's apps. */
	struct mmu_result result;
	struct mmu_row row;
};

static int read_windows(struct op_call *call, struct mmu_cursor *cursor)
{
	const json_t *list = json_object_get(call->request->json, "windows");
	const struct mmu_kept *kept = &cursor->model->mmu.kept;
	uint64_t windows[MMU_WINDOWS_MAX];
	size_t n = 0;

	if (!list || json_is_null(list)) {
		for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
			if (kept->window[slot])
				windows[n++] = (uint64_t)kept->window[slot];
	} else if (!json_array_size(list) || json_array_size(list) > MMU_WINDOWS_MAX) {
		return op_fail(call, -EINVAL, "windows: expected a list of 1 to %d lengths in ns",
			       MMU_WINDOWS_MAX);
	}
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		double ns = json_number_value(item);

		if (ns < 1 || ns > (double)MMU_WINDOW_MAX_NS || ns != (double)(int64_t)ns)
			return op_fail(
				call, -EINVAL,
				"windows: expected whole numbers of ns, from 1 ns to 365 days");
		windows[n++] =
			json_is_integer(item) ? (uint64_t)json_integer_value(item) : (uint64_t)ns;
	}
	cursor->question.n_windows = mmu_windows_sort(windows, n);
	for (size_t w = 0; w < cursor->question.n_windows; w++)
		cursor->question.windows[w] = (int64_t)windows[w];
	return 0;
}

static int read_horizons(struct op_call *call, struct mmu_cursor *cursor)
{
	uint32_t kept = cursor->by >= REQUEST_BY_PROCESS ? HORIZONS_ALL : HORIZONS_BELOW_APP;
	uint32_t wanted = call->request->over ? call->request->over : kept;
	struct mmu_question *question = &cursor->question;

	if (wanted & ~kept)
		return op_fail(call, -EINVAL,
			       "over: by %s there are 1s, 10s and total; the others are by process "
			       "or app",
			       request_by_name(cursor->by));
	for (enum horizon horizon = 0; horizon < HORIZONS; horizon++)
		if (wanted & 1u << horizon)
			question->ranges[question->n_ranges++] =
				mmu_history_range(horizon, cursor->model->mmu.clock.now);
	return 0;
}

/* A type or a group chooses rows, and cannot narrow one that holds other threads too. */
static int check_filter(struct op_call *call, enum request_by by, enum request_by level,
			const char *value)
{
	if (!value || by == level || by == REQUEST_BY_THREAD)
		return 0;
	return op_fail(call, -EINVAL,
		       "%s: it chooses rows of the MMU by %s or by thread, not by %s",
		       request_by_name(level), request_by_name(level), request_by_name(by));
}

static int read_request(struct op_call *call, struct mmu_cursor *cursor)
{
	const struct request *request = call->request;

	cursor->by = request->by == REQUEST_BY_DEFAULT ? REQUEST_BY_PROCESS : request->by;
	cursor->pause_limit = MMU_LIST_MAX;
	if (request_bool(request, "pauses", &cursor->wants_pauses, call->why) < 0 ||
	    request_integer(request, "pause_limit", 1, MMU_LIST_MAX, &cursor->pause_limit,
			    call->why) < 0 ||
	    check_filter(call, cursor->by, REQUEST_BY_TYPE, request->type) < 0 ||
	    check_filter(call, cursor->by, REQUEST_BY_GROUP, request->group) < 0 ||
	    read_windows(call, cursor) < 0)
		return -EINVAL;
	if (cursor->wants_pauses && cursor->by != REQUEST_BY_PROCESS &&
	    cursor->by != REQUEST_BY_THREAD)
		return op_fail(call, -EINVAL, "pauses: they are listed by process or by thread");
	return request->for_ns ? 0 : read_horizons(call, cursor);
}

static void close_mmu(struct op_call *call)
{
	struct mmu_cursor *cursor = call->cursor;

	if (cursor->has_interval)
		mmu_interval_close(&cursor->interval);
	owner_walk_done(&cursor->owners);
	mmu_figures_free(cursor->figures);
	free(cursor);
	call->cursor = NULL;
}

static int open_mmu(struct op_call *call)
{
	struct mmu_cursor *cursor = calloc(1, sizeof(*cursor));
	struct model *model = call->backend->model;
	enum tier tier;
	int r;

	if (!cursor)
		return op_fail(call, -ENOMEM, "out of memory");
	call->cursor = cursor;
	cursor->model = model;
	cursor->figures = mmu_figures_new(model, &cursor->question);
	r = cursor->figures ? read_request(call, cursor) : op_fail(call, -ENOMEM, "out of memory");
	if (r < 0) {
		close_mmu(call);
		return r;
	}
	tier = cursor->by == REQUEST_BY_SERVICE ? TIER_APP
						: (enum tier)(cursor->by - REQUEST_BY_THREAD);
	/* With a pid, an app's row is that process's. */
	owner_walk_init(&cursor->owners, call,
			tier == TIER_APP && call->request->pid ? TIER_PROCESS : tier);
	cursor->has_interval = call->request->for_ns != 0;
	if (cursor->has_interval)
		mmu_interval_open(&model->mmu, &cursor->interval, mmu_time(&model->mmu, call->now));
	return 0;
}

static int finish_mmu(struct op_call *call)
{
	struct mmu_cursor *cursor = call->cursor;

	mmu_interval_end(&cursor->model->mmu, &cursor->interval);
	cursor->question.ranges[0] = cursor->interval.range;
	cursor->question.n_ranges = 1;
	return 0;
}

/* Counted back from the last tick, so that a clock that was stepped cannot reorder times. */
static double wall_seconds(const struct model *model, int64_t time)
{
	int64_t microseconds =
		((int64_t)(model->wall % MMU_LATEST) - (model->mmu.clock.now - time)) / 1000;

	return (double)microseconds / 1e6;
}

/* 100 % needs evidence: time in which pauses would have been seen. */
static double value_of(const struct mmu_window_figures *figures, int64_t window, int64_t lived)
{
	return lived > 0 && (figures->exact || figures->worst.paused > 0)
		       ? mmu_value(figures->worst.paused, window)
		       : NAN;
}

static void fill_horizon(const struct mmu_cursor *cursor, const struct mmu_result *result, size_t r,
			 const struct mmu_range_figures *figures, struct mmu_row_horizon *out)
{
	const struct mmu_question *question = &cursor->question;
	int64_t boot = cursor->model->mmu.boot, lived = mmu_result_lived(result, r);
	int64_t resumed = boot + (int64_t)cursor->model->booted - cursor->model->offset;
	unsigned horizon = question->ranges[r].horizon;
	double least = 1;

	out->name = horizon == MMU_INTERVAL ? "for" : horizon_name(horizon);
	out->seconds = (double)lived / MMU_SECOND;
	out->pauses = figures->pauses;
	out->paused_ns = figures->paused;
	out->stalled_ns = figures->stalled;
	for (size_t w = question->n_windows; w-- > 0;) {
		const struct mmu_window_figures *any = &result->any_thread[r].windows[w];
		const struct mmu_worst *worst = &figures->windows[w].worst;
		double value = value_of(&figures->windows[w], question->windows[w], lived);
		bool has_pause = lived > 0 && worst->paused > 0;

		least = value < least ? value : least;
		out->windows[w] = (struct mmu_row_window){
			.window_ns = (uint64_t)question->windows[w],
			.value = value,
			.bmu = isnan(value) ? NAN : least,
			.exact = lived > 0 && figures->windows[w].exact,
			/* A time of an earlier boot has no place on CLOCK_MONOTONIC. */
			.has_worst_at = has_pause && worst->end > resumed,
			.worst_at = worst->end - question->windows[w] - boot,
			.worst_time = has_pause ? wall_seconds(cursor->model,
							       worst->end - question->windows[w])
						: NAN,
			.worst_phase = has_pause ? figures->windows[w].phase : NULL,
			.thread_value = value_of(any, question->windows[w], lived),
			.thread_exact = lived > 0 && any->exact,
		};
	}
}

static struct mmu_row_pause row_pause(const struct mmu_cursor *cursor,
				      const struct mmu_listed *item)
{
	const struct thread *thread = thread_find(cursor->model, item->process, item->thread);
	const struct mmu *mmu = &cursor->model->mmu;

	return (struct mmu_row_pause){
		.start = item->pause.start - mmu->boot,
		.end = (item->pause.end == MMU_OPEN ? mmu_max(mmu->clock.now, item->pause.start)
						    : item->pause.end) -
		       mmu->boot,
		.phase = item->phase,
		.is_stall = item->is_stall,
		.pid = item->pid,
		.tid = thread ? thread->tid : 0,
		.thread = thread ? thread->owner.name : NULL,
	};
}

/* Returns the row's list, which is to be freed, or NULL if there is no memory. */
static struct mmu_row_pause *list_pauses(struct mmu_cursor *cursor, const struct owner *owner)
{
	const struct mmu_range *range = &cursor->question.ranges[cursor->question.n_ranges - 1];
	bool is_thread = owner->tier == TIER_THREAD;
	struct mmu_row *row = &cursor->row;
	struct mmu_row_pause *items;
	struct mmu_list list;

	if (mmu_list_make(process_of(owner)->pauses, is_thread ? owner->id : 0,
			  is_thread ? owner->id : UINT64_MAX, range, (size_t)cursor->pause_limit,
			  &list) < 0)
		return NULL;
	items = calloc(list.n + 1, sizeof(*items));
	for (size_t i = 0; items && i < list.n; i++)
		items[i] = row_pause(cursor, &list.items[i]);
	free(list.items);
	row->n_listed = list.n;
	row->list_start = list.from - cursor->model->mmu.boot;
	row->list_end = list.to - cursor->model->mmu.boot;
	row->list_omitted = list.omitted;
	return items;
}

static int yield_row(struct op_call *call, const struct owner *owner,
		     const struct mmu_result *result)
{
	struct mmu_cursor *cursor = call->cursor;
	const struct thread *worst = thread_find(cursor->model, result->worst_thread.process,
						 result->worst_thread.thread);
	struct mmu_row_pause open[MMU_OPEN_LISTED], *list = NULL;
	struct mmu_row *row = &cursor->row;

	if (cursor->wants_pauses && !(list = list_pauses(cursor, owner)))
		return -ENOMEM;
	row->list = list;
	row->owner = selection_owner(&cursor->owners.selection, owner);
	row->n_horizons = cursor->question.n_ranges;
	row->n_windows = cursor->question.n_windows;
	for (size_t r = 0; r < row->n_horizons; r++)
		fill_horizon(cursor, result, r, &result->ranges[r], &row->horizons[r]);
	row->has_threads = owner->tier >= TIER_PROCESS;
	row->has_worst_thread = worst != NULL;
	if (worst) {
		row->worst_thread = row_owner_of(&worst->owner);
		fill_horizon(cursor, result, row->n_horizons - 1, &result->worst_thread_figures,
			     &row->worst_thread_figures);
	}
	for (size_t i = 0; i < result->n_open; i++)
		open[i] = row_pause(cursor, &result->open[i]);
	row->open = open;
	row->n_open = result->n_open;
	op_yield(call, row);
	free(list);
	return 1;
}

/* Returns 1 if there is more to do, 0 once all its parts are in, or -ENOMEM. */
static int add_parts(struct mmu_cursor *cursor, const struct owner *owner)
{
	const struct mmu_result *result;
	int r;

	while (!cursor->is_in_part && cursor->next_part < cursor->owners.n_apps) {
		const struct owner *part =
			owner_walk_part(&cursor->owners, owner, cursor->next_part++);

		cursor->is_in_part = part && mmu_figures_begin(cursor->figures, part);
	}
	if (!cursor->is_in_part)
		return 0;
	r = mmu_figures_step(cursor->figures, &result);
	if (r != 0)
		return r;
	if (cursor->has_result)
		mmu_result_add(&cursor->question, &cursor->result, result);
	else
		cursor->result = *result;
	cursor->has_result = true;
	cursor->is_in_part = false;
	return cursor->next_part < cursor->owners.n_apps;
}

static int mmu_rows(struct op_call *call)
{
	struct mmu_cursor *cursor = call->cursor;

	for (int i = 0; i < OWNERS_SKIPPED_A_STEP; i++) {
		const struct owner *owner;
		int r = cursor->is_in_row ? owner_walk_again(&cursor->owners, &owner) : 0;

		if (r == 0) {
			cursor->is_in_part = cursor->has_result = false;
			cursor->next_part = 0;
			r = owner_walk_next(&cursor->owners, &owner);
		}
		if (r <= 0)
			return r;
		r = add_parts(cursor, owner);
		cursor->is_in_row = r > 0;
		if (r != 0)
			return r;
		if (cursor->has_result)
			return yield_row(call, owner, &cursor->result);
	}
	return 1;
}

static void tail_mmu(struct op_call *call, struct emit *out)
{
	const struct mmu_cursor *cursor = call->cursor;

	emit_int(out, "now_ns", cursor->question.ranges[0].to - cursor->model->mmu.boot);
}

/* Ended processes always count, which is all that `final` asks for. */
const struct op op_mmu = {
	.name = "mmu",
	.keys = "app user pid type group by over for final windows pauses pause_limit since until "
		"step",
	.of_range = &op_mmu_range,
	.open = open_mmu,
	.finish = finish_mmu,
	.rows = mmu_rows,
	.emit_row = mmu_row_emit,
	.tail = tail_mmu,
	.close = close_mmu,
};
