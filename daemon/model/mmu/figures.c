/*
 * Works out a row of MMU. It is the worst of its records, and its sums are theirs: those of its
 * processes, those of its threads, and the history of those that are retired.
 */
#include "daemon/model/mmu/figures.h"

#include "daemon/model/mmu/fold.h"

#include <errno.h>
#include <stdlib.h>

/* In spans of pause looked at, roughly; a stall or a look-up costs some more. */
#define WORK_A_STEP 150000
#define WORK_A_STALL 12
#define WORK_A_SEARCH 40

/* The figures of one record, which are filled window by window. */
struct record_figures {
	struct mmu_range_figures ranges[HORIZONS];
	size_t n_done;
};

struct mmu_figures {
	const struct model *model;
	const struct mmu_question *question;
	struct mmu_cached_index indexes[MMU_WINDOWS_MAX];
	int64_t work;

	/* The row's owner, which may be freed between two steps. */
	struct app *app;
	enum tier tier;
	const struct owner *app_group; /* Only to be compared. */
	uint64_t last_process, first_thread, last_thread;
	int64_t end;
	uint64_t retirements;

	struct mmu_result row;

	struct mmu_thread_name next; /* The first that is not in the row yet. */
	bool has_added_process;	     /* But for its threads. */

	/* They are kept from row to row, since all the threads of a process start from them. */
	struct record_figures of_process;
	uint64_t of_process_id;
	struct record_figures of_thread;
};

static bool reaches(int64_t until, int64_t from)
{
	return until && until > from;
}

static void keep_worse(struct mmu_worst *worst, const struct mmu_worst *other)
{
	if (other->paused > worst->paused)
		*worst = *other;
}

static void clear(const struct mmu_question *question, struct mmu_range_figures *ranges)
{
	for (size_t r = 0; r < question->n_ranges; r++) {
		ranges[r].pauses = ranges[r].paused = ranges[r].stalled = 0;
		for (size_t w = 0; w < question->n_windows; w++)
			ranges[r].windows[w] = (struct mmu_window_figures){ .exact = true };
	}
}

static void add(const struct mmu_question *question, struct mmu_range_figures *ranges,
		const struct mmu_range_figures *more)
{
	for (size_t r = 0; r < question->n_ranges; r++) {
		ranges[r].pauses += more[r].pauses;
		ranges[r].paused += more[r].paused;
		ranges[r].stalled += more[r].stalled;
		for (size_t w = 0; w < question->n_windows; w++) {
			struct mmu_window_figures *window = &ranges[r].windows[w];
			bool exact = window->exact && more[r].windows[w].exact;

			if (more[r].windows[w].worst.paused > window->worst.paused)
				*window = more[r].windows[w];
			window->exact = exact;
		}
	}
}

/* Each window that can reach back to `until`. */
static void make_inexact(const struct mmu_question *question, struct mmu_range_figures *ranges,
			 int64_t until)
{
	for (size_t r = 0; r < question->n_ranges; r++)
		for (size_t w = 0; w < question->n_windows; w++)
			if (reaches(until, question->ranges[r].from - question->windows[w]))
				ranges[r].windows[w].exact = false;
}

static int64_t inexact_until(const struct pause_record *record)
{
	const struct process_pauses *process = record->process;

	if (process &&
	    (process->pauses_off || process->clock_unsure || record_may_have_missed_end(record)))
		return MMU_LATEST;
	return record->inexact_until;
}

static int64_t stalls_inexact_until(const struct process_pauses *process)
{
	return process->stalls_off ? MMU_LATEST : process->stalls_inexact_until;
}

/* Whether a history has all that has been folded of this window. */
static bool history_has(const struct mmu_kept *kept, const struct mmu_history *history,
			const struct mmu_range *range, int slot)
{
	return slot >= 0 && mmu_history_serves(history, range) &&
	       (!history->periods || kept->since[slot] <= mmu_max(range->from, history->since));
}

/* Adds what the record's history has, and marks what the record lacks. */
static void add_history(const struct mmu_figures *figures, const struct pause_record *record,
			struct mmu_range_figures *ranges, size_t first_window, size_t end_window)
{
	const struct mmu_question *question = figures->question;
	const struct mmu_kept *kept = &figures->model->mmu.kept;

	for (size_t r = 0; r < question->n_ranges; r++) {
		const struct mmu_range *range = &question->ranges[r];
		struct mmu_sum sum = mmu_history_sum(&record->history, range);

		if (first_window == 0) {
			ranges[r].pauses += sum.pauses;
			ranges[r].paused += sum.paused;
		}
		for (size_t w = first_window; w < end_window; w++) {
			int slot = mmu_kept_slot(kept, question->windows[w]);
			int64_t reach = range->from - question->windows[w];

			if (slot >= 0)
				keep_worse(&ranges[r].windows[w].worst, &sum.worst[slot]);
			if (reaches(inexact_until(record), reach) ||
			    (reaches(record->forgotten_until, reach) &&
			     !history_has(kept, &record->history, range, slot)))
				ranges[r].windows[w].exact = false;
		}
	}
}

static void add_retired(const struct mmu_figures *figures, const struct pause_record *record,
			struct mmu_range_figures *ranges)
{
	if (record)
		add_history(figures, record, ranges, 0, figures->question->n_windows);
}

static void count_log(const struct mmu_question *question, struct pause_record *record,
		      struct mmu_range_figures *ranges)
{
	for (size_t r = 0; r < question->n_ranges; r++) {
		const struct mmu_range *range = &question->ranges[r];
		int64_t from = range->from;

		if (mmu_history_serves(&record->history, range))
			mmu_extend(&from, record->frontier);
		else if (range->horizon > HORIZON_10S && r < question->n_ranges - 1)
			continue; /* A thread's, which nobody asks for. */
		if (from > range->to)
			continue;
		ranges[r].paused += (uint64_t)record_paused(record, from, range->to);
		ranges[r].pauses += mmu_log_count(&record->log, from, range->to, true);
	}
}

/* Where the windows begin to end that no history has. Over the long horizons, a thread's are among
 * those of any thread; but the last range needs its own, to rank it. */
static int64_t search_start(const struct mmu_figures *figures, const struct pause_record *record,
			    size_t r, int slot)
{
	const struct mmu_range *range = &figures->question->ranges[r];
	const struct mmu_kept *kept = &figures->model->mmu.kept;

	if (history_has(kept, &record->history, range, slot) ||
	    (record_is_of_thread(record) && figures->tier >= TIER_PROCESS &&
	     r < figures->question->n_ranges - 1 &&
	     history_has(kept, &record->process->any_thread.history, range, slot)))
		return mmu_max(range->from, record->frontier);
	return range->from;
}

/* The longest range first: the worst window of one search is often that of the next. */
static int search_log(struct mmu_figures *figures, struct pause_record *record,
		      struct mmu_range_figures *ranges, size_t w)
{
	const struct mmu_question *question = figures->question;
	int64_t window = question->windows[w], searched_from = MMU_LATEST;
	int slot = mmu_kept_slot(&figures->model->mmu.kept, window);
	struct mmu_worst found = { 0 };

	mmu_log_settle(&record->log);
	for (size_t r = question->n_ranges; r-- > 0;) {
		int64_t from = search_start(figures, record, r, slot);
		struct mmu_worst *worst = &ranges[r].windows[w].worst;

		figures->work += WORK_A_SEARCH;
		if (from < searched_from || (found.paused > worst->paused && found.end < from)) {
			size_t first = mmu_log_span_after(&record->log, from - window, 0);

			figures->work += (int64_t)(record->log.n_spans - first) *
					 (record_is_of_thread(record) ? WORK_A_STALL : 1);
			found = (struct mmu_worst){ 0 };
			searched_from = from;
			if (record_search(record, &figures->indexes[w], window, from,
					  question->ranges[r].to, &found) < 0)
				return -ENOMEM;
		}
		if (found.paused > worst->paused && found.phase == MMU_NO_PHASE)
			record_name(record, window, &found);
		keep_worse(worst, &found);
	}
	return 0;
}

/* Goes on with a record's figures. Returns 1 if it has to stop short, 0 or -ENOMEM. */
static int fill(struct mmu_figures *figures, struct pause_record *record,
		struct record_figures *out)
{
	for (; out->n_done < figures->question->n_windows; out->n_done++) {
		if (figures->work >= WORK_A_STEP)
			return 1;
		if (out->n_done == 0) {
			clear(figures->question, out->ranges);
			count_log(figures->question, record, out->ranges);
		}
		add_history(figures, record, out->ranges, out->n_done, out->n_done + 1);
		if (search_log(figures, record, out->ranges, out->n_done) < 0)
			return -ENOMEM;
	}
	return 0;
}

static void add_open_pause(struct mmu_result *row, const struct mmu_listed *open)
{
	size_t place = row->n_open;

	row->n_open += row->n_open < MMU_OPEN_LISTED;
	for (; place > 0 && row->open[place - 1].pause.start > open->pause.start; place--)
		if (place < MMU_OPEN_LISTED)
			row->open[place] = row->open[place - 1];
	if (place < MMU_OPEN_LISTED)
		row->open[place] = *open;
}

static void list_open_pauses(struct mmu_result *row, const struct pause_record *record)
{
	const struct process_pauses *process = record->process;

	for (size_t i = 0; i < record->n_unmatched && process->owner; i++) {
		const struct unmatched_pause *step = &record->unmatched[i];

		if (step->state == UNMATCHED_OPEN)
			add_open_pause(row, &(struct mmu_listed){
						    { step->start, MMU_OPEN, 0 },
						    mmu_phases_name(&process->app->pauses->phases,
								    step->logged.phase),
						    record_is_of_thread(record),
						    process->owner->pid,
						    process->id,
						    step->thread });
	}
}

static void widen_life(struct mmu_result *row, size_t r, int64_t from, int64_t to)
{
	if (from >= to)
		return;
	row->lived[r].from = mmu_min(row->lived[r].from, from);
	mmu_extend(&row->lived[r].to, to);
}

static void add_life(struct mmu_figures *figures, int64_t since, int64_t end)
{
	for (size_t r = 0; r < figures->question->n_ranges; r++) {
		const struct mmu_range *range = &figures->question->ranges[r];

		widen_life(&figures->row, r,
			   mmu_max(range->from, mmu_max(since, figures->app->pauses->reset)),
			   mmu_min(range->to, mmu_min(end, figures->end)));
	}
}

static void offer_worst_thread(struct mmu_result *row, struct mmu_thread_name name,
			       const struct mmu_range_figures *figures, double score)
{
	if (row->worst_thread.process && (score < row->worst_thread_score ||
					  (score == row->worst_thread_score &&
					   figures->paused <= row->worst_thread_figures.paused)))
		return;
	row->worst_thread = name;
	row->worst_thread_figures = *figures;
	row->worst_thread_score = score;
}

/* The worst thread is the one whose windows, taken together, hold the most pause. */
static void rank_thread(struct mmu_figures *figures, const struct thread_stalls *thread)
{
	const struct mmu_question *question = figures->question;
	struct mmu_range_figures *own = &figures->of_thread.ranges[question->n_ranges - 1];
	const struct mmu_range_figures *shared =
		&figures->of_process.ranges[question->n_ranges - 1];
	double score = 0;

	if (!thread->has_row || !own->pauses)
		return;
	for (size_t w = 0; w < question->n_windows; w++) {
		keep_worse(&own->windows[w].worst, &shared->windows[w].worst);
		own->windows[w].exact &= shared->windows[w].exact &&
					 !reaches(stalls_inexact_until(thread->record.process),
						  question->ranges[question->n_ranges - 1].from -
							  question->windows[w]);
		score += 1 - mmu_value(own->windows[w].worst.paused, question->windows[w]);
	}
	offer_worst_thread(&figures->row,
			   (struct mmu_thread_name){ thread->record.process->id, thread->id }, own,
			   score);
}

static int add_thread(struct mmu_figures *figures, struct thread_stalls *thread)
{
	const struct mmu_question *question = figures->question;
	const struct mmu_range_figures *own = figures->of_thread.ranges;
	struct mmu_result *row = &figures->row;
	int more;

	figures->work++;
	if (figures->app_group && thread->groups[figures->tier - TIER_TYPE] != figures->app_group) {
		/* One that was never seen may be of any. */
		if (!thread->groups[0])
			make_inexact(question, row->ranges, thread->record.last_end);
		return 0;
	}
	more = fill(figures, &thread->record, &figures->of_thread);
	if (more)
		return more;
	list_open_pauses(row, &thread->record);
	if (figures->tier < TIER_PROCESS) {
		add(question, row->ranges, own);
		for (size_t r = 0; r < question->n_ranges; r++)
			row->ranges[r].stalled += own[r].paused;
		return 0;
	}
	for (size_t r = 0; r < question->n_ranges; r++)
		for (size_t w = 0; w < question->n_windows; w++)
			keep_worse(&row->any_thread[r].windows[w].worst, &own[r].windows[w].worst);
	rank_thread(figures, thread);
	return 0;
}

/* After the threads' logs, from which more may have been folded meanwhile. */
static void add_any_thread(struct mmu_figures *figures, const struct process_pauses *process)
{
	struct pause_record any = process->any_thread;

	mmu_extend(&any.inexact_until, stalls_inexact_until(process));
	EACH_THREAD_STALLS(thread, process) {
		mmu_extend(&any.forgotten_until, thread->record.forgotten_until);
		mmu_extend(&any.inexact_until, inexact_until(&thread->record));
	}
	add_retired(figures, &any, figures->row.any_thread);
}

static int add_own_pauses(struct mmu_figures *figures, struct process_pauses *process)
{
	struct mmu_result *row = &figures->row;
	int more;

	if (figures->of_process_id != process->id)
		figures->of_process.n_done = 0;
	figures->of_process_id = process->id;
	more = fill(figures, &process->record, &figures->of_process);
	if (more)
		return more;
	add(figures->question, row->ranges, figures->of_process.ranges);
	add_life(figures, process->since, process->end ? process->end : MMU_LATEST);
	list_open_pauses(row, &process->record);
	if (figures->tier < TIER_PROCESS)
		make_inexact(figures->question, row->ranges, stalls_inexact_until(process));
	if (figures->app_group)
		make_inexact(figures->question, row->ranges, process->groups_inexact_until);
	return 0;
}

static int add_process(struct mmu_figures *figures, struct process_pauses *process)
{
	int more = figures->has_added_process ? 0 : add_own_pauses(figures, process);

	if (more)
		return more;
	figures->has_added_process = true;
	for (struct thread_stalls *thread = thread_stalls_from(process, figures->next.thread);
	     thread && thread->id <= figures->last_thread; thread = thread_stalls_next(thread)) {
		if (figures->next.thread != thread->id)
			figures->of_thread.n_done = 0;
		figures->next.thread = thread->id;
		more = add_thread(figures, thread);
		if (more)
			return more;
	}
	if (figures->tier >= TIER_PROCESS)
		add_any_thread(figures, process);
	return 0;
}

static bool is_in_row(const struct mmu_figures *figures, const struct process_pauses *process)
{
	for (size_t i = 0; figures->app_group && i < process->n_groups; i++)
		if (process->groups[i] == figures->app_group)
			return true;
	return !figures->app_group;
}

static void go_to_process(struct mmu_figures *figures, uint64_t id)
{
	figures->next = (struct mmu_thread_name){ id, figures->first_thread };
	figures->has_added_process = false;
	figures->of_thread.n_done = 0;
}

static void name_phases(const struct mmu_figures *figures, struct mmu_range_figures *range)
{
	for (size_t w = 0; w < figures->question->n_windows; w++)
		range->windows[w].phase = mmu_phases_name(&figures->app->pauses->phases,
							  range->windows[w].worst.phase);
}

int mmu_figures_step(struct mmu_figures *figures, const struct mmu_result **ret)
{
	const struct mmu_question *question = figures->question;
	const struct app_pauses *app = figures->app->pauses;
	struct mmu_result *row = &figures->row;
	struct process_pauses *process;

	figures->work = 0;
	while ((process = process_pauses_from(figures->app, figures->next.process)) &&
	       process->id <= figures->last_process) {
		int more;

		if (process->id != figures->next.process)
			go_to_process(figures, process->id);
		more = is_in_row(figures, process) ? add_process(figures, process) : 0;
		if (more)
			return more;
		go_to_process(figures, process->id + 1);
	}
	/* A record that was retired meanwhile may have been missed. */
	if (app->retirements != figures->retirements && figures->tier != TIER_PROCESS &&
	    figures->tier != TIER_THREAD)
		make_inexact(question, row->ranges, MMU_LATEST);
	/* A reset has taken away part of what was being measured. */
	if (question->ranges[0].horizon == MMU_INTERVAL && app->reset > question->ranges[0].from)
		make_inexact(question, row->ranges, app->reset);
	add(question, row->any_thread, row->ranges);
	for (size_t r = 0; r < question->n_ranges; r++)
		name_phases(figures, &row->ranges[r]);
	name_phases(figures, &row->worst_thread_figures);
	*ret = row;
	return 0;
}

void mmu_result_add(const struct mmu_question *question, struct mmu_result *result,
		    const struct mmu_result *more)
{
	add(question, result->ranges, more->ranges);
	add(question, result->any_thread, more->any_thread);
	for (size_t r = 0; r < question->n_ranges; r++)
		widen_life(result, r, more->lived[r].from, more->lived[r].to);
	for (size_t i = 0; i < more->n_open; i++)
		add_open_pause(result, &more->open[i]);
	if (more->worst_thread.process)
		offer_worst_thread(result, more->worst_thread, &more->worst_thread_figures,
				   more->worst_thread_score);
}

static bool has_row(const struct mmu_figures *figures, const struct owner *owner)
{
	if (process_of(owner))
		return process_of(owner)->pauses;
	if (!figures->app->pauses || owner->tier == TIER_APP || owner->retired_pauses)
		return figures->app->pauses;
	EACH_PROCESS_PAUSES(process, figures->app)
		if (is_in_row(figures, process))
			return true;
	return false;
}

bool mmu_figures_begin(struct mmu_figures *figures, const struct owner *owner)
{
	const struct process *process = process_of(owner);
	const struct model *model = figures->model;
	uint64_t end = owner->app_group ? owner->last_thread_end : owner->end;
	struct mmu_result *row = &figures->row;
	const struct app_pauses *app;

	figures->app = app_of(owner);
	figures->tier = owner->tier;
	figures->app_group = owner->app_group;
	if (!has_row(figures, owner))
		return false;
	app = figures->app->pauses;
	figures->last_process = process ? process->owner.id : UINT64_MAX - 1;
	figures->first_thread = owner->tier == TIER_THREAD ? owner->id : 0;
	figures->last_thread = owner->tier == TIER_THREAD ? owner->id : UINT64_MAX;
	figures->end = owner->tier < TIER_PROCESS && end && !owner_is_alive(owner)
			       ? mmu_time(&model->mmu, model_mono(model, end))
			       : MMU_LATEST;
	figures->retirements = app->retirements;
	go_to_process(figures, process ? process->owner.id : 0);
	for (size_t r = 0; r < HORIZONS; r++) {
		row->lived[r].from = MMU_LATEST;
		row->lived[r].to = 0;
	}
	clear(figures->question, row->ranges);
	clear(figures->question, row->any_thread);
	row->n_open = 0;
	row->worst_thread.process = 0;
	add_retired(figures, owner->tier == TIER_APP ? &app->retired : owner->retired_pauses,
		    row->ranges);
	if (owner->tier == TIER_APP)
		add_retired(figures, &app->any_thread, row->any_thread);
	if (owner->tier == TIER_APP || (!process && owner->retired_pauses))
		add_life(figures, app->since, app->retired_end);
	return true;
}

struct mmu_figures *mmu_figures_new(const struct model *model, const struct mmu_question *question)
{
	struct mmu_figures *figures = calloc(1, sizeof(*figures));

	if (figures) {
		figures->model = model;
		figures->question = question;
	}
	return figures;
}

void mmu_figures_free(struct mmu_figures *figures)
{
	for (size_t w = 0; figures && w < figures->question->n_windows; w++)
		mmu_index_done(&figures->indexes[w].index);
	free(figures);
}

void mmu_interval_open(struct mmu *mmu, struct mmu_interval *interval, int64_t from)
{
	interval->range =
		(struct mmu_range){ from, MMU_LATEST, MMU_INTERVAL, ++mmu->last_interval };
	LIST_INSERT_HEAD(&mmu->clock.intervals, interval, link);
}

void mmu_interval_end(const struct mmu *mmu, struct mmu_interval *interval)
{
	interval->range.to = mmu_max(interval->range.from, mmu->clock.now);
}

void mmu_interval_close(struct mmu_interval *interval)
{
	LIST_REMOVE(interval, link);
}
