/*
 * A row is the worst of its parts, and its sums are theirs. The parts are tracks: those of its
 * processes, those of its threads, and the remains of those that are gone.
 */
#include "daemon/mmu/figures.h"

#include "daemon/mmu/fold.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* In spans of pause looked at, roughly; a stall or a look-up costs some more. */
#define WORK_A_STEP 150000
#define WORK_A_STALL 12
#define WORK_A_SEARCH 40

/* Names a part, which may go between two steps. */
struct part_name {
	uint64_t process;
	uint64_t thread;
	bool is_thread;
};

/* Figures for each range. */
struct sheet {
	struct mmu_range_figures ranges[HORIZONS];
};

struct mmu_figures {
	struct mmu *mmu;
	int64_t *windows;
	struct mmu_lens *lenses; /* One for each window. */
	size_t n_windows;
	struct mmu_range ranges[HORIZONS];
	size_t n_ranges;

	/* A process's own part, which the rows of all its threads start from. */
	struct sheet base;
	uint64_t base_process;
	size_t base_windows_done;

	struct mmu_subject subject;
	struct mmu_row row;
	struct sheet part;
	bool needs_base;
	struct part_name *parts;
	size_t n_parts, parts_capacity;
	size_t parts_done, part_windows_done;
	double worst_score;
	int64_t work;
};

static bool reaches(int64_t until, int64_t from)
{
	return until && until > from;
}

static void sheet_clear(const struct mmu_figures *figures, struct mmu_range_figures *ranges)
{
	for (size_t r = 0; r < figures->n_ranges; r++) {
		ranges[r].pauses = ranges[r].paused = 0;
		for (size_t w = 0; w < figures->n_windows; w++)
			ranges[r].windows[w] = (struct mmu_window_figures){ .exact = true };
	}
}

static void keep_worse(struct mmu_worst *worst, const struct mmu_worst *other)
{
	if (other->paused > worst->paused)
		*worst = *other;
}

static void add_to_row(struct mmu_figures *figures, const struct sheet *sheet)
{
	for (size_t r = 0; r < figures->n_ranges; r++) {
		struct mmu_range_figures *sum = &figures->row.ranges[r];

		sum->pauses += sheet->ranges[r].pauses;
		sum->paused += sheet->ranges[r].paused;
		for (size_t w = 0; w < figures->n_windows; w++) {
			keep_worse(&sum->windows[w].worst, &sheet->ranges[r].windows[w].worst);
			sum->windows[w].exact &= sheet->ranges[r].windows[w].exact;
		}
	}
}

static void doubt_row(struct mmu_figures *figures, int64_t until)
{
	for (size_t r = 0; r < figures->n_ranges; r++)
		for (size_t w = 0; w < figures->n_windows; w++)
			if (reaches(until, figures->ranges[r].from - figures->windows[w]))
				figures->row.ranges[r].windows[w].exact = false;
}

/* `process` is NULL for remains. */
struct part {
	struct mmu_process *process;
	struct mmu_track *track;
	size_t first_range; /* Those before it are not wanted. */
};

static void count_part(struct part part, const struct mmu_range *range,
		       struct mmu_range_figures *out)
{
	int64_t from = range->from;

	if (mmu_history_serves(&part.track->history, range)) {
		struct mmu_sum sum = mmu_history_sum(&part.track->history, range);

		out->pauses = sum.pauses;
		out->paused = sum.paused;
		from = mmu_max(from, part.track->frontier);
	}
	if (!part.process || from > range->to)
		return;
	out->paused += (uint64_t)mmu_track_paused(part.process, part.track, from, range->to);
	out->pauses += mmu_log_count(&part.track->log, from, range->to, true);
}

/* Takes what the history knows of the window. Returns whether that is all up to the frontier. */
static bool recall(const struct mmu_figures *figures, const struct mmu_history *history,
		   const struct mmu_range *range, int64_t window, struct mmu_worst *worst)
{
	const struct mmu_kept *kept = &figures->mmu->kept;
	int slot = mmu_kept_slot(kept, window);
	struct mmu_sum sum;

	if (slot < 0 || !mmu_history_serves(history, range))
		return false;
	sum = mmu_history_sum(history, range);
	keep_worse(worst, &sum.worst[slot]);
	return !history->cells || kept->since[slot] <= mmu_max(range->from, history->since);
}

static int64_t doubt_of(struct part part)
{
	const struct mmu_process *process = part.process;

	if (process && (process->pauses_off || process->clock_unsure ||
			mmu_track_may_have_missed_end(process, part.track)))
		return MMU_LATEST;
	return part.track->doubt;
}

static int search_part(struct mmu_figures *figures, struct part part, size_t r, size_t w,
		       struct mmu_window_figures *out)
{
	const struct mmu_range *range = &figures->ranges[r];
	struct mmu_track *track = part.track;
	int64_t window = figures->windows[w], from = range->from;
	size_t n_spans;

	if (recall(figures, &track->history, range, window, &out->worst))
		from = mmu_max(from, track->frontier);
	else if (reaches(track->cut, range->from - window))
		out->exact = false;
	if (reaches(doubt_of(part), range->from - window))
		out->exact = false;
	figures->work += WORK_A_SEARCH;
	if (!part.process)
		return 0;
	mmu_log_settle(&track->log);
	n_spans = track->log.n_spans - mmu_log_span_after(&track->log, from - window, 0);
	figures->work += (int64_t)n_spans * (track == &part.process->track ? 1 : WORK_A_STALL);
	return mmu_track_search(part.process, track, &figures->lenses[w], window, from, range->to,
				&out->worst);
}

/* Fills the sheet, going on from *windows_done. Only windows worse than the row's so far are
 * sought, but for the base, which other rows use too. Returns 1 if it has to stop short, 0 or
 * -ENOMEM. */
static int fill(struct mmu_figures *figures, struct part part, struct sheet *sheet,
		size_t *windows_done)
{
	for (; *windows_done < figures->n_windows; ++*windows_done) {
		size_t w = *windows_done;

		if (figures->work >= WORK_A_STEP)
			return 1;
		if (w == 0)
			sheet_clear(figures, sheet->ranges);
		/* The longest first, so that the index is built once. */
		for (size_t r = figures->n_ranges; r-- > part.first_range;) {
			struct mmu_window_figures *out = &sheet->ranges[r].windows[w];

			if (w == 0)
				count_part(part, &figures->ranges[r], &sheet->ranges[r]);
			if (sheet != &figures->base)
				out->worst = figures->row.ranges[r].windows[w].worst;
			if (search_part(figures, part, r, w, out) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

/* A process's worst thread is the one whose windows, taken together, hold the most pause. */
static void rank_thread(struct mmu_figures *figures, uint64_t thread)
{
	const struct mmu_range_figures *part = &figures->part.ranges[figures->n_ranges - 1];
	struct mmu_row *row = &figures->row;
	double score = 0;

	if (!part->pauses)
		return;
	for (size_t w = 0; w < figures->n_windows; w++)
		score += 1 - mmu_value(part->windows[w].worst.paused, figures->windows[w]);
	if (row->has_worst_thread &&
	    (score < figures->worst_score ||
	     (score == figures->worst_score && part->paused <= row->worst_thread_stalled)))
		return;
	row->has_worst_thread = true;
	row->worst_thread = thread;
	row->worst_thread_stalled = part->paused;
	figures->worst_score = score;
}

/* Its track is NULL if it has gone. */
static struct part find_part(const struct mmu_figures *figures, struct part_name name)
{
	struct part part = { .process = mmu_process_find(figures->mmu, name.process) };
	struct mmu_thread *thread;

	if (!name.is_thread) {
		part.track = part.process ? &part.process->track : NULL;
		return part;
	}
	thread = mmu_thread_find(figures->mmu, name.process, name.thread);
	part.track = thread ? &thread->track : NULL;
	if (figures->subject.by == REQUEST_BY_PROCESS)
		part.first_range = figures->n_ranges - 1;
	return part;
}

static int add_parts(struct mmu_figures *figures)
{
	for (; figures->parts_done < figures->n_parts; figures->parts_done++) {
		struct part_name name = figures->parts[figures->parts_done];
		struct part part = find_part(figures, name);
		int r = part.track
				? fill(figures, part, &figures->part, &figures->part_windows_done)
				: 0;

		if (r)
			return r;
		figures->part_windows_done = 0;
		if (part.track && figures->subject.by == REQUEST_BY_PROCESS)
			rank_thread(figures, name.thread);
		else if (part.track)
			add_to_row(figures, &figures->part);
		else if (figures->subject.by != REQUEST_BY_PROCESS)
			doubt_row(figures,
				  figures->mmu->calendar.now); /* It went into the remains. */
	}
	return 0;
}

static int add_base(struct mmu_figures *figures, struct mmu_process *process)
{
	int r;

	if (figures->base_process != process->entry.id)
		figures->base_windows_done = 0;
	figures->base_process = process->entry.id;
	r = fill(figures, (struct part){ process, &process->track, 0 }, &figures->base,
		 &figures->base_windows_done);
	if (r)
		return r;
	add_to_row(figures, &figures->base);
	figures->needs_base = false;
	return 0;
}

/* At once, as the parts are listed: one that goes later must not count twice. */
static void add_remains(struct mmu_figures *figures, struct mmu_track *remains)
{
	size_t windows_done = 0;

	if (!remains->cut && !remains->doubt)
		return;
	/* With no log to search, this needs no memory, and stops only for the step's work. */
	do
		figures->work = 0;
	while (fill(figures, (struct part){ .track = remains }, &figures->part, &windows_done) > 0);
	add_to_row(figures, &figures->part);
}

static int list_part(struct mmu_figures *figures, struct part_name name)
{
	if (figures->n_parts == figures->parts_capacity) {
		size_t capacity = 2 * figures->parts_capacity + 16;
		struct part_name *parts = reallocarray(figures->parts, capacity, sizeof(*parts));

		if (!parts)
			return -ENOMEM;
		figures->parts = parts;
		figures->parts_capacity = capacity;
	}
	figures->parts[figures->n_parts++] = name;
	return 0;
}

static int list_thread(struct mmu_figures *figures, const struct mmu_thread *thread)
{
	return list_part(figures,
			 (struct part_name){ thread->entry.parent, thread->entry.id, true });
}

static void doubt_stalls(struct mmu_figures *figures, const struct mmu_process *process)
{
	doubt_row(figures, process->stalls_off ? MMU_LATEST : process->stall_doubt);
}

/* What a process has of an app, a type or a group. Returns 1 if it has any, 0 or -ENOMEM. */
static int list_share(struct mmu_figures *figures, const struct mmu_process *process)
{
	uint64_t id = figures->subject.id;
	struct mmu_set *set = mmu_set_find(figures->mmu, process->entry.id, id);
	const struct mmu_thread *thread;
	int64_t stray = process->stray;

	if (!process->has_declared || (!set && figures->subject.by != REQUEST_BY_APP))
		return 0;
	if (list_part(figures, (struct part_name){ .process = process->entry.id }) < 0)
		return -ENOMEM;
	if (!set)
		return 1;
	TAILQ_FOREACH(thread, &process->stallers, link) {
		if ((thread->type == id || thread->group == id) && list_thread(figures, thread) < 0)
			return -ENOMEM;
		if (thread->state == THREAD_UNSEEN)
			stray = mmu_max(stray, thread->track.last_end);
	}
	doubt_row(figures, stray);
	doubt_stalls(figures, process);
	add_remains(figures, &set->remains);
	return 1;
}

/* Returns as list_share(). */
static int list_app(struct mmu_figures *figures, struct mmu_app *app)
{
	const struct mmu_processes *lists[] = { &app->released, &app->processes };
	struct mmu_set *set = mmu_set_find(figures->mmu, 0, figures->subject.id);
	int has_row = set ? set->has_declared : app->has_declared;
	const struct mmu_process *process;

	add_remains(figures, set ? &set->remains : &app->remains);
	for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++) {
		TAILQ_FOREACH(process, lists[i], link) {
			int r = list_share(figures, process);

			if (r < 0)
				return r;
			has_row |= r;
		}
	}
	return has_row;
}

/* Returns as list_share(). */
static int list_process(struct mmu_figures *figures, const struct mmu_process *process)
{
	struct mmu_subject subject = figures->subject;
	const struct mmu_thread *thread;

	if (subject.by != REQUEST_BY_PROCESS && subject.by != REQUEST_BY_THREAD)
		return list_share(figures, process);
	figures->needs_base = true;
	if (subject.by == REQUEST_BY_THREAD) {
		doubt_stalls(figures, process);
		thread = mmu_thread_find(figures->mmu, subject.process, subject.id);
		return thread && thread->has_stalled && list_thread(figures, thread) < 0 ? -ENOMEM
											 : 1;
	}
	TAILQ_FOREACH(thread, &process->stallers, link)
		if (thread->state == THREAD_SHOWN && list_thread(figures, thread) < 0)
			return -ENOMEM;
	return 1;
}

/* NULL if the subject has gone. *ret_process is NULL unless it lies within one. */
static struct mmu_app *find_subject(const struct mmu_figures *figures,
				    struct mmu_process **ret_process)
{
	struct mmu_subject subject = figures->subject;
	struct mmu_process *process = mmu_process_find(figures->mmu, subject.process);
	const struct mmu_set *set;

	*ret_process = process;
	if (subject.process)
		return process && process->has_declared && !process->is_released ? process->app
										 : NULL;
	set = mmu_set_find(figures->mmu, 0, subject.id);
	return set ? set->app : mmu_app_find(figures->mmu, subject.id);
}

static void set_covered(struct mmu_figures *figures, const struct mmu_app *app,
			const struct mmu_process *process)
{
	int64_t since = mmu_max(process ? process->since : app->since, app->reset);
	int64_t end = process && process->end ? process->end : MMU_LATEST;

	for (size_t r = 0; r < figures->n_ranges; r++) {
		const struct mmu_range *range = &figures->ranges[r];

		figures->row.ranges[r].covered =
			mmu_max(mmu_min(range->to, end) - mmu_max(range->from, since), 0);
		/* A reset has taken away part of what was being watched. */
		if (range->tier == MMU_TIER_WATCH && app->reset > range->from)
			doubt_row(figures, app->reset);
	}
}

int mmu_figures_begin(struct mmu_figures *figures, struct mmu_subject subject)
{
	struct mmu_process *process;
	struct mmu_app *app;
	int r;

	figures->subject = subject;
	app = find_subject(figures, &process);
	if (!app)
		return -ENOENT;
	sheet_clear(figures, figures->row.ranges);
	figures->row.has_worst_thread = figures->needs_base = false;
	figures->n_parts = figures->parts_done = figures->part_windows_done = 0;
	set_covered(figures, app, process);
	r = process ? list_process(figures, process) : list_app(figures, app);
	return r < 0 ? r : r ? 0 : -ENOENT;
}

int mmu_figures_step(struct mmu_figures *figures, const struct mmu_row **ret)
{
	struct mmu_process *process;
	const struct mmu_app *app = find_subject(figures, &process);
	int r = app ? 0 : -ENOENT;

	figures->work = 0;
	if (r == 0 && process && figures->needs_base)
		r = add_base(figures, process);
	if (r == 0)
		r = add_parts(figures);
	if (r != 0)
		return r;
	figures->row.app = app;
	*ret = &figures->row;
	return 0;
}

static bool sheet_init(const struct mmu_figures *figures, struct mmu_range_figures *ranges)
{
	struct mmu_window_figures *windows =
		calloc(HORIZONS * figures->n_windows, sizeof(*windows));

	for (size_t r = 0; windows && r < HORIZONS; r++)
		ranges[r].windows = windows + r * figures->n_windows;
	return windows;
}

int mmu_figures_new(struct mmu *mmu, const uint64_t *windows, size_t n_windows,
		    const struct mmu_range *ranges, size_t n_ranges, struct mmu_figures **ret)
{
	struct mmu_figures *figures = calloc(1, sizeof(*figures));

	if (!figures)
		return -ENOMEM;
	figures->mmu = mmu;
	figures->n_windows = n_windows;
	figures->n_ranges = n_ranges;
	memcpy(figures->ranges, ranges, n_ranges * sizeof(*ranges));
	figures->windows = calloc(n_windows, sizeof(*figures->windows));
	figures->lenses = calloc(n_windows, sizeof(*figures->lenses));
	if (!figures->windows || !figures->lenses || !sheet_init(figures, figures->row.ranges) ||
	    !sheet_init(figures, figures->base.ranges) ||
	    !sheet_init(figures, figures->part.ranges)) {
		mmu_figures_free(figures);
		return -ENOMEM;
	}
	for (size_t w = 0; w < n_windows; w++)
		figures->windows[w] = (int64_t)windows[w];
	*ret = figures;
	return 0;
}

void mmu_figures_free(struct mmu_figures *figures)
{
	if (!figures)
		return;
	for (size_t w = 0; figures->lenses && w < figures->n_windows; w++)
		mmu_index_done(&figures->lenses[w].index);
	free(figures->row.ranges[0].windows);
	free(figures->base.ranges[0].windows);
	free(figures->part.ranges[0].windows);
	free(figures->windows);
	free(figures->lenses);
	free(figures->parts);
	free(figures);
}
