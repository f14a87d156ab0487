/*
 * A row is the worst of its parts, and its sums are theirs. The parts are tracks: those of its
 * processes, those of its threads, and the remains of those that are gone.
 */
#include "daemon/model/mmu/figures.h"

#include "daemon/model/mmu/sheet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
	part.is_only_ranked = figures->subject.by == REQUEST_BY_PROCESS;
	return part;
}

static int add_parts(struct mmu_figures *figures)
{
	for (; figures->parts_done < figures->n_parts; figures->parts_done++) {
		struct part_name name = figures->parts[figures->parts_done];
		struct part part = find_part(figures, name);
		int r = part.track ? mmu_sheet_fill(figures, part, &figures->part,
						    &figures->part_windows_done)
				   : 0;

		if (r)
			return r;
		figures->part_windows_done = 0;
		if (part.track && figures->subject.by == REQUEST_BY_PROCESS)
			rank_thread(figures, name.thread);
		else if (part.track)
			mmu_row_add(figures, &figures->part);
		else if (figures->subject.by != REQUEST_BY_PROCESS) /* It went into the remains. */
			mmu_row_doubt(figures, figures->mmu->calendar.now);
	}
	return 0;
}

static int add_base(struct mmu_figures *figures, struct mmu_process *process)
{
	int r;

	if (figures->base_process != process->entry.id)
		figures->base_windows_done = 0;
	figures->base_process = process->entry.id;
	r = mmu_sheet_fill(figures, (struct part){ process, &process->track, false },
			   &figures->base, &figures->base_windows_done);
	if (r)
		return r;
	mmu_row_add(figures, &figures->base);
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
	while (mmu_sheet_fill(figures, (struct part){ .track = remains }, &figures->part,
			      &windows_done) > 0);
	mmu_row_add(figures, &figures->part);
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
	mmu_row_doubt(figures, process->stalls_off ? MMU_LATEST : process->stall_doubt);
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
	mmu_row_doubt(figures, stray);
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
			mmu_row_doubt(figures, app->reset);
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
	mmu_sheet_clear(figures, figures->row.ranges);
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
