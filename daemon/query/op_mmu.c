/* The op "mmu". */
#include "daemon/model/mmu/pause_list.h"
#include "daemon/model/owner.h"
#include "daemon/query/op.h"
#include "proto/mmu_curve.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define OWNERS_SKIPPED_A_STEP 1000
#define PAUSES_LISTED_A_STEP 2000

struct cursor {
	struct mmu *mmu;
	enum request_by by;
	uint64_t windows[MMU_WINDOWS_MAX];
	size_t n_windows;
	struct mmu_range ranges[HORIZONS];
	size_t n_ranges;
	bool wants_pauses;
	int64_t pause_limit;
	bool is_watching;
	struct mmu_watch watch;

	struct owner_cursor *owners;
	struct mmu_figures *figures;
	enum {
		STAGE_BETWEEN_ROWS,
		STAGE_WORKING,
		STAGE_LISTING
	} stage;
	struct mmu_subject subject;
	struct emit *identity; /* The owner may go while its row is worked out. */
	struct mmu_list list;
	size_t n_listed;
};

static int read_windows(struct op_call *call, struct cursor *cursor)
{
	const json_t *list = json_object_get(call->request->json, "windows");
	const struct mmu_kept *kept = &cursor->mmu->kept;
	size_t n = 0;

	if (!list || json_is_null(list)) {
		for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
			if (kept->window[slot])
				cursor->windows[n++] = (uint64_t)kept->window[slot];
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
		cursor->windows[n++] =
			json_is_integer(item) ? (uint64_t)json_integer_value(item) : (uint64_t)ns;
	}
	cursor->n_windows = mmu_windows_sort(cursor->windows, n);
	return 0;
}

static int read_horizons(struct op_call *call, struct cursor *cursor)
{
	bool has_all = cursor->by == REQUEST_BY_APP || cursor->by == REQUEST_BY_PROCESS;
	uint32_t kept = has_all ? HORIZONS_ALL : HORIZONS_BELOW_APP;
	uint32_t wanted = call->request->over ? call->request->over : kept;

	if (wanted & ~kept)
		return op_fail(call, -EINVAL,
			       "over: by %s there are 1s, 10s and total; the others are by process "
			       "or app",
			       request_by_name(cursor->by));
	for (unsigned horizon = 0; horizon < HORIZONS; horizon++)
		if (wanted & 1u << horizon)
			cursor->ranges[cursor->n_ranges++] =
				mmu_history_range(horizon, cursor->mmu->calendar.now);
	return 0;
}

static int read_request(struct op_call *call, struct cursor *cursor)
{
	const struct request *request = call->request;
	int r = request_bool(request, "pauses", &cursor->wants_pauses, call->why);

	cursor->by = request->by == REQUEST_BY_DEFAULT ? REQUEST_BY_PROCESS : request->by;
	cursor->pause_limit = MMU_LIST_MAX;
	if (r >= 0)
		r = request_integer(request, "pause_limit", 1, MMU_LIST_MAX, &cursor->pause_limit,
				    call->why);
	if (r < 0)
		return r;
	if (cursor->wants_pauses && cursor->by != REQUEST_BY_PROCESS &&
	    cursor->by != REQUEST_BY_THREAD)
		return op_fail(call, -EINVAL, "pauses: they are listed by process or by thread");
	r = read_windows(call, cursor);
	return r < 0 || request->for_ns ? r : read_horizons(call, cursor);
}

/* With a pid, an app's row is that process's. */
static int open_owners(struct op_call *call, struct cursor *cursor)
{
	bool is_narrowed = cursor->by == REQUEST_BY_APP && call->request->pid;

	return owner_cursor_open(call, is_narrowed ? REQUEST_BY_PROCESS : cursor->by,
				 &cursor->owners);
}

static int start_rows(struct op_call *call, struct cursor *cursor)
{
	owner_cursor_close(cursor->owners);
	cursor->owners = NULL;
	if (mmu_figures_new(cursor->mmu, cursor->windows, cursor->n_windows, cursor->ranges,
			    cursor->n_ranges, &cursor->figures) < 0)
		return op_fail(call, -ENOMEM, "out of memory");
	return open_owners(call, cursor);
}

static void close_mmu(struct op_call *call)
{
	struct cursor *cursor = call->cursor;

	if (cursor->is_watching)
		mmu_watch_close(&cursor->watch);
	owner_cursor_close(cursor->owners);
	mmu_figures_free(cursor->figures);
	emit_free(cursor->identity);
	free(cursor->list.items);
	free(cursor);
	call->cursor = NULL;
}

static int open_mmu(struct op_call *call)
{
	struct cursor *cursor = calloc(1, sizeof(*cursor));
	int r;

	if (!cursor)
		return op_fail(call, -ENOMEM, "out of memory");
	call->cursor = cursor;
	cursor->mmu = model_mmu(call->backend->model);
	r = read_request(call, cursor);
	if (r == 0 && call->request->for_ns) {
		mmu_watch_open(cursor->mmu, &cursor->watch, mmu_time(cursor->mmu, call->now));
		cursor->is_watching = true;
		/* Only so that a bad selection is refused now, and not after the wait. */
		r = open_owners(call, cursor);
	} else if (r == 0) {
		r = start_rows(call, cursor);
	}
	if (r < 0)
		close_mmu(call);
	return r;
}

static int finish_mmu(struct op_call *call)
{
	struct cursor *cursor = call->cursor;

	mmu_watch_end(cursor->mmu, &cursor->watch);
	cursor->ranges[cursor->n_ranges++] = cursor->watch.range;
	return start_rows(call, cursor);
}

/* As CLOCK_MONOTONIC, on which a time of an earlier boot has no place. */
static void emit_time(struct emit *out, const char *key, const struct mmu *mmu, int64_t time,
		      bool is_known)
{
	if (is_known)
		emit_int(out, key, time - mmu->boot);
	else
		emit_null(out, key);
}

static void emit_windows(struct emit *out, const struct cursor *cursor, const struct mmu_row *row,
			 const struct mmu_range_figures *figures)
{
	double values[MMU_WINDOWS_MAX] = { 0 }, bounded[MMU_WINDOWS_MAX];

	for (size_t w = 0; w < cursor->n_windows; w++)
		values[w] =
			mmu_value(figures->windows[w].worst.paused, (int64_t)cursor->windows[w]);
	mmu_envelope(values, cursor->n_windows, bounded);
	emit_list(out, "mmu");
	for (size_t w = 0; w < cursor->n_windows; w++) {
		const struct mmu_worst *worst = &figures->windows[w].worst;

		emit_object(out, NULL);
		emit_uint(out, "window_ns", cursor->windows[w]);
		emit_real(out, "value", values[w]);
		emit_real(out, "bmu", bounded[w]);
		emit_time(out, "worst_at", cursor->mmu, worst->end - (int64_t)cursor->windows[w],
			  worst->paused && worst->end > cursor->mmu->boot);
		emit_string(out, "worst_phase",
			    worst->paused ? mmu_phases_name(&row->app->phases, worst->phase)
					  : NULL);
		emit_bool(out, "exact", figures->windows[w].exact);
		emit_end(out);
	}
	emit_end(out);
}

static void emit_horizons(struct emit *out, const struct cursor *cursor, const struct mmu_row *row)
{
	emit_object(out, "over");
	for (size_t r = 0; r < cursor->n_ranges; r++) {
		const struct mmu_range_figures *figures = &row->ranges[r];
		unsigned tier = cursor->ranges[r].tier;
		bool exact = true;

		for (size_t w = 0; w < cursor->n_windows; w++)
			exact &= figures->windows[w].exact;
		emit_object(out, tier == MMU_TIER_WATCH ? "for" : request_horizon_name(tier));
		emit_real(out, "seconds", (double)figures->covered / MMU_SECOND);
		emit_uint(out, "pauses", figures->pauses);
		emit_uint(out, "paused_ns", figures->paused);
		emit_bool(out, "exact", exact);
		emit_windows(out, cursor, row, figures);
		emit_end(out);
	}
	emit_end(out);
}

static void emit_worst_thread(struct emit *out, const struct op_call *call,
			      const struct mmu_row *row)
{
	const struct cursor *cursor = call->cursor;
	const struct owner *thread = NULL;

	if (row->has_worst_thread)
		thread = owner_find_thread(call->backend->model, cursor->subject.process,
					   row->worst_thread);
	if (!thread) {
		emit_null(out, "worst_thread");
		return;
	}
	emit_object(out, "worst_thread");
	owner_emit(thread, out);
	emit_uint(out, "stalled_ns", row->worst_thread_stalled);
	emit_end(out);
}

static void emit_listed(struct emit *out, const struct op_call *call, const struct mmu_listed *item)
{
	const struct cursor *cursor = call->cursor;
	const struct mmu_process *process = mmu_process_find(cursor->mmu, cursor->subject.process);
	const struct model *model = call->backend->model;
	const struct owner *thread =
		item->is_stall ? owner_find_thread(model, cursor->subject.process, item->thread)
			       : NULL;

	emit_object(out, NULL);
	emit_time(out, "start", cursor->mmu, item->pause.start, true);
	emit_time(out, "end", cursor->mmu, item->pause.end, true);
	emit_string(out, "phase",
		    process ? mmu_phases_name(&process->app->phases, item->pause.phase) : NULL);
	if (item->is_stall)
		emit_int(out, "tid", thread ? owner_facts(model, thread).tid : 0);
	else
		emit_null(out, "tid");
	emit_end(out);
}

static void go_on_listing(struct op_call *call, struct emit *out)
{
	struct cursor *cursor = call->cursor;

	for (size_t n = 0; n < PAUSES_LISTED_A_STEP && cursor->n_listed < cursor->list.n; n++)
		emit_listed(out, call, &cursor->list.items[cursor->n_listed++]);
	if (cursor->n_listed < cursor->list.n)
		return;
	emit_end(out); /* The list, */
	emit_end(out); /* and the row. */
	free(cursor->list.items);
	cursor->list.items = NULL;
	cursor->stage = STAGE_BETWEEN_ROWS;
}

static int begin_listing(struct cursor *cursor, struct emit *out)
{
	const struct mmu_range *range = &cursor->ranges[cursor->n_ranges - 1];
	int r = mmu_list_make(cursor->mmu, cursor->subject, range, (size_t)cursor->pause_limit,
			      &cursor->list);

	if (r < 0)
		return r;
	emit_time(out, "start", cursor->mmu, cursor->list.from, true);
	emit_time(out, "end", cursor->mmu, cursor->list.to, true);
	emit_uint(out, "pauses_omitted", cursor->list.omitted);
	emit_list(out, "pause_list");
	cursor->n_listed = 0;
	cursor->stage = STAGE_LISTING;
	return 1;
}

static int go_on_working(struct op_call *call, struct emit *out)
{
	struct cursor *cursor = call->cursor;
	const struct mmu_row *row;
	const char *key;
	json_t *value;
	int r = mmu_figures_step(cursor->figures, &row);

	if (r > 0)
		return r;
	cursor->stage = STAGE_BETWEEN_ROWS;
	if (r < 0)
		return r == -ENOENT ? 1 : r;
	emit_object(out, NULL);
	json_object_foreach(emit_tree(cursor->identity), key, value)
		emit_json(out, key, json_incref(value));
	emit_horizons(out, cursor, row);
	if (cursor->by == REQUEST_BY_PROCESS)
		emit_worst_thread(out, call, row);
	if (cursor->wants_pauses)
		return begin_listing(cursor, out);
	emit_end(out);
	return 1;
}

static int note_identity(struct cursor *cursor, const struct owner *owner)
{
	emit_free(cursor->identity);
	cursor->identity = emit_new_tree();
	if (!cursor->identity)
		return -ENOMEM;
	emit_object(cursor->identity, NULL);
	owner_emit(owner, cursor->identity);
	emit_end(cursor->identity);
	return emit_failed(cursor->identity) ? -ENOMEM : 0;
}

static int begin_row(struct op_call *call, struct emit *out)
{
	struct cursor *cursor = call->cursor;

	for (int i = 0; i < OWNERS_SKIPPED_A_STEP; i++) {
		const struct owner *owner = owner_cursor_next(cursor->owners);
		struct owner_facts facts;
		int r;

		if (!owner)
			return 0;
		facts = owner_facts(call->backend->model, owner);
		cursor->subject = (struct mmu_subject){ cursor->by, facts.id, facts.process };
		r = mmu_figures_begin(cursor->figures, cursor->subject);
		if (r == -ENOENT)
			continue;
		if (r == 0)
			r = note_identity(cursor, owner);
		cursor->stage = STAGE_WORKING;
		return r < 0 ? r : go_on_working(call, out);
	}
	return 1;
}

static int next_mmu(struct op_call *call, struct emit *out)
{
	const struct cursor *cursor = call->cursor;

	if (cursor->stage == STAGE_BETWEEN_ROWS)
		return begin_row(call, out);
	if (cursor->stage == STAGE_WORKING)
		return go_on_working(call, out);
	go_on_listing(call, out);
	return 1;
}

static void tail_mmu(struct op_call *call, struct emit *out)
{
	const struct cursor *cursor = call->cursor;

	emit_time(out, "now_ns", cursor->mmu, cursor->ranges[0].to, true);
}

const struct op op_mmu = {
	.name = "mmu",
	.keys = "app user pid type group by over for final windows pauses pause_limit",
	.open = open_mmu,
	.finish = finish_mmu,
	.next = next_mmu,
	.tail = tail_mmu,
	.close = close_mmu,
};
