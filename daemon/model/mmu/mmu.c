/* The settings, and the lives of apps, processes and threads. */
#include "daemon/model/mmu/state.h"
#include "proto/mmu_curve.h"

#include <errno.h>
#include <stdlib.h>

#define USUAL_PAUSES_KEPT 65536
#define UNWATCHED (2 * MMU_SECOND) /* Far longer than from one tick to the next. */

int mmu_new(struct mmu **ret)
{
	struct mmu *mmu = calloc(1, sizeof(*mmu));

	if (!mmu)
		return -ENOMEM;
	table_init(&mmu->apps);
	table_init(&mmu->sets);
	table_init(&mmu->processes);
	table_init(&mmu->threads);
	for (size_t slot = 0; slot < MMU_USUAL_WINDOWS; slot++)
		mmu->kept.longest = mmu->kept.window[slot] = (int64_t)mmu_usual_windows[slot];
	mmu_limit(mmu, USUAL_PAUSES_KEPT, UINT64_MAX);
	*ret = mmu;
	return 0;
}

void mmu_free(struct mmu *mmu)
{
	if (!mmu)
		return;
	for (struct table_link *l = table_walk(&mmu->apps, NULL), *next; l; l = next) {
		next = table_walk(&mmu->apps, l);
		mmu_app_free(mmu, CONTAINER_OF(l, struct mmu_app, entry.link));
	}
	table_done(&mmu->apps);
	table_done(&mmu->sets);
	table_done(&mmu->processes);
	table_done(&mmu->threads);
	free(mmu);
}

void mmu_limit(struct mmu *mmu, uint64_t pauses, uint64_t bytes_per_user)
{
	mmu->pauses_kept = pauses;
	mmu->bytes_per_user = bytes_per_user;
}

/* `track` is the offset of the track in each of the table's entries. */
static void clear_slot(const struct table *table, size_t track, size_t slot)
{
	for (struct table_link *l = table_walk(table, NULL); l; l = table_walk(table, l)) {
		char *entry = (char *)CONTAINER_OF(l, struct mmu_entry, link);
		const struct mmu_history *history = &((struct mmu_track *)(entry + track))->history;

		for (struct mmu_cell *cell = history->cells; cell; cell = cell->next)
			cell->sum.worst[slot] = (struct mmu_worst){ 0 };
	}
}

static bool is_listed(const uint64_t *windows, size_t n_windows, int64_t window)
{
	for (size_t i = 0; i < n_windows; i++)
		if (windows[i] == (uint64_t)window)
			return true;
	return false;
}

int mmu_keep(struct mmu *mmu, const uint64_t *windows, size_t n_windows)
{
	struct mmu_kept kept = mmu->kept;

	for (size_t slot = MMU_USUAL_WINDOWS; slot < MMU_KEPT_MAX; slot++)
		if (!is_listed(windows, n_windows, kept.window[slot]))
			kept.window[slot] = 0;
	for (size_t i = 0; i < n_windows; i++) {
		int free_slot = mmu_kept_slot(&kept, 0);

		if (!windows[i] || windows[i] > MMU_KEPT_WINDOW_MAX)
			return -ERANGE;
		if (mmu_kept_slot(&kept, (int64_t)windows[i]) >= 0)
			continue;
		if (free_slot < 0)
			return -E2BIG;
		kept.window[free_slot] = (int64_t)windows[i];
		kept.since[free_slot] = mmu->calendar.now;
	}
	kept.longest = 0;
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++) {
		kept.longest = mmu_max(kept.longest, kept.window[slot]);
		if (kept.window[slot] == mmu->kept.window[slot])
			continue;
		clear_slot(&mmu->apps, offsetof(struct mmu_app, remains), slot);
		clear_slot(&mmu->sets, offsetof(struct mmu_set, remains), slot);
		clear_slot(&mmu->processes, offsetof(struct mmu_process, track), slot);
		clear_slot(&mmu->threads, offsetof(struct mmu_thread, track), slot);
	}
	mmu->kept = kept;
	return 0;
}

void mmu_rebooted(struct mmu *mmu)
{
	mmu->boot = mmu->calendar.now;
}

static void declare(struct mmu_process *process)
{
	process->has_declared = process->app->has_declared = true;
	process->app->since = mmu_min(process->app->since, process->since);
}

/* Only before its first pause, whose phase is numbered by the app. */
static void move_process(struct mmu_process *process, struct mmu_app *app)
{
	struct mmu_app *old = process->app;
	const struct mmu_process *other;

	TAILQ_REMOVE(&old->processes, process, link);
	TAILQ_INSERT_TAIL(&app->processes, process, link);
	old->user->bytes -= process->bytes;
	app->user->bytes += process->bytes;
	process->app = app;
	if (!process->has_declared)
		return;
	declare(process);
	old->has_declared = old->n_released || old->remains.cut;
	TAILQ_FOREACH(other, &old->processes, link)
		old->has_declared |= other->has_declared;
}

/* NULL unless it has a row. */
static struct mmu_process *shown_process(const struct mmu *mmu, uint64_t id)
{
	struct mmu_process *process = mmu_process_find(mmu, id);

	return process && !process->is_released ? process : NULL;
}

void mmu_process_begin(struct mmu *mmu, uint64_t process_id, uint64_t app_id, uint32_t uid,
		       uint64_t start, bool clock_unsure)
{
	struct mmu_process *process = mmu_process_find(mmu, process_id);
	struct mmu_app *app = mmu_app_obtain(mmu, app_id, uid);

	if (!app || (process && process->is_released))
		return;
	if (!process) {
		process = mmu_process_new(mmu, app, process_id);
		if (!process)
			return;
		process->since = process->start = mmu_time(mmu, start);
		process->found = mmu->calendar.now;
	}
	process->clock_unsure |= clock_unsure;
	if (process->app != app && !process->version && !process->n_stallers)
		move_process(process, app);
}

void mmu_process_declare(struct mmu *mmu, uint64_t process_id)
{
	struct mmu_process *process = shown_process(mmu, process_id);

	if (process)
		declare(process);
}

static void set_switches(struct mmu_process *process, bool pauses_off, bool stalls_off,
			 int64_t time)
{
	if (process->pauses_off)
		process->track.doubt = mmu_max(process->track.doubt, time);
	if (process->stalls_off)
		process->stall_doubt = mmu_max(process->stall_doubt, time);
	process->pauses_off = pauses_off;
	process->stalls_off = stalls_off;
}

void mmu_process_switch(struct mmu *mmu, uint64_t process_id, bool pauses_off, bool stalls_off,
			uint64_t time)
{
	struct mmu_process *process = shown_process(mmu, process_id);

	if (process && !process->end)
		set_switches(process, pauses_off, stalls_off, mmu_time(mmu, time));
}

static void end_track(struct mmu *mmu, struct mmu_process *process, struct mmu_track *track,
		      int64_t time)
{
	/* Of a process that was killed while nobody looked, we have only the last sign of life. */
	if (time < mmu->calendar.now - UNWATCHED && mmu_track_open_since(track) < MMU_LATEST)
		track->doubt = mmu_max(track->doubt, mmu->calendar.now);
	mmu_track_cut_short(mmu, process, track, time);
}

static void end_process(struct mmu *mmu, struct mmu_process *process, int64_t time)
{
	struct mmu_thread *thread;

	if (process->end)
		return;
	process->end = time;
	set_switches(process, false, false, time);
	if (process->clock_unsure && process->has_declared)
		process->track.doubt = mmu_max(mmu->calendar.now, process->track.last_end);
	process->clock_unsure = false;
	end_track(mmu, process, &process->track, time);
	TAILQ_FOREACH(thread, &process->stallers, link)
		end_track(mmu, process, &thread->track, time);
}

/* An end that is not known, or is claimed for the future, is the tick that showed it. */
static int64_t end_time(const struct mmu *mmu, uint64_t time)
{
	int64_t now = mmu_max(mmu->calendar.now, 1), end = mmu_time(mmu, time);

	return time && end <= now + MMU_LATE ? end : now;
}

void mmu_process_end(struct mmu *mmu, uint64_t process_id, uint64_t time)
{
	struct mmu_process *process = shown_process(mmu, process_id);

	if (process)
		end_process(mmu, process, end_time(mmu, time));
}

void mmu_process_release(struct mmu *mmu, uint64_t process_id)
{
	struct mmu_process *process = shown_process(mmu, process_id);
	struct mmu_app *app;

	if (!process)
		return;
	if (!process->has_declared) {
		mmu_process_free(mmu, process);
		return;
	}
	app = process->app;
	end_process(mmu, process, end_time(mmu, 0));
	mmu_process_unrow(mmu, process);
	mmu_process_charge(process);
	mmu_app_tidy(mmu, app);
}

/* Returns false if there is no memory. */
static bool join(struct mmu *mmu, struct mmu_process *process, uint64_t set)
{
	return !set || (mmu_set_obtain(mmu, process->app, NULL, set) &&
			mmu_set_obtain(mmu, process->app, process, set));
}

void mmu_thread_begin(struct mmu *mmu, uint64_t process_id, uint64_t thread_id, uint64_t type,
		      uint64_t group)
{
	struct mmu_process *process = shown_process(mmu, process_id);
	struct mmu_thread *thread = process ? mmu_thread_obtain(mmu, process, thread_id) : NULL;

	if (!thread)
		return;
	mmu_thread_set_state(process, thread, THREAD_SHOWN);
	thread->type = type;
	thread->group = group;
	if (!join(mmu, process, type) || !join(mmu, process, group))
		process->stray = MMU_TIME_MAX;
}

void mmu_thread_end(struct mmu *mmu, uint64_t process_id, uint64_t thread_id, uint64_t time)
{
	struct mmu_thread *thread = mmu_thread_find(mmu, process_id, thread_id);

	if (!thread || thread->end)
		return;
	thread->end = end_time(mmu, time);
	end_track(mmu, mmu_process_find(mmu, process_id), &thread->track, thread->end);
}

void mmu_thread_release(struct mmu *mmu, uint64_t process_id, uint64_t thread_id)
{
	struct mmu_thread *thread = mmu_thread_find(mmu, process_id, thread_id);
	struct mmu_process *process = mmu_process_find(mmu, process_id);

	if (!thread)
		return;
	if (!thread->has_stalled) {
		mmu_thread_free(mmu, process, thread);
		return;
	}
	mmu_thread_end(mmu, process_id, thread_id, 0);
	mmu_thread_set_state(process, thread, THREAD_RELEASED);
	mmu_process_activate(mmu, process);
}

void mmu_lost(struct mmu *mmu, uint64_t process_id, uint64_t start, uint64_t end)
{
	struct mmu_process *process = shown_process(mmu, process_id);
	int64_t until = end_time(mmu, end > start ? end : start);

	if (!process || until < process->app->reset)
		return;
	process->lost = mmu_max(process->lost, until);
	process->track.doubt = mmu_max(process->track.doubt, until);
}

static void clear_remains(struct mmu_track *remains)
{
	mmu_history_clear(&remains->history);
	remains->cut = remains->doubt = 0;
}

static void reset_process(struct mmu *mmu, struct mmu_process *process)
{
	struct mmu_thread *thread;
	struct mmu_set *set;

	process->stall_doubt = process->stray = process->retired = process->farthest = 0;
	mmu_track_reset(mmu, process, &process->track);
	TAILQ_FOREACH(thread, &process->stallers, link)
		mmu_track_reset(mmu, process, &thread->track);
	LIST_FOREACH(set, &process->sets, link)
		clear_remains(&set->remains);
	mmu_process_charge(process);
}

void mmu_reset(struct mmu *mmu, uint64_t app_id, uint64_t time)
{
	struct mmu_app *app = mmu_app_find(mmu, app_id);
	struct mmu_process *process;
	struct mmu_set *set;

	if (!app)
		return;
	app->reset = mmu_time(mmu, time);
	clear_remains(&app->remains);
	LIST_FOREACH(set, &app->sets, link)
		clear_remains(&set->remains);
	TAILQ_FOREACH(process, &app->released, link)
		reset_process(mmu, process);
	TAILQ_FOREACH(process, &app->processes, link)
		reset_process(mmu, process);
	mmu_app_tidy(mmu, app);
}

static void free_parts(struct mmu *mmu, const struct mmu_processes *list, uint64_t set_id)
{
	const struct mmu_process *process;

	TAILQ_FOREACH(process, list, link) {
		struct mmu_set *part = mmu_set_find(mmu, process->entry.id, set_id);

		if (part)
			mmu_set_free(mmu, part);
	}
}

void mmu_set_release(struct mmu *mmu, uint64_t set_id)
{
	struct mmu_app *app = mmu_app_find(mmu, set_id);
	struct mmu_set *set = mmu_set_find(mmu, 0, set_id);

	if (app) {
		mmu_app_free(mmu, app);
	} else if (set) {
		free_parts(mmu, &set->app->processes, set_id);
		free_parts(mmu, &set->app->released, set_id);
		mmu_set_free(mmu, set);
	}
}

void mmu_watch_open(struct mmu *mmu, struct mmu_watch *watch, int64_t from)
{
	watch->range =
		(struct mmu_range){ from, MMU_LATEST, MMU_TIER_WATCH, ++mmu->n_watches_ever };
	LIST_INSERT_HEAD(&mmu->calendar.watches, watch, link);
}

void mmu_watch_end(const struct mmu *mmu, struct mmu_watch *watch)
{
	watch->range.to = mmu_max(watch->range.from, mmu->calendar.now);
}

void mmu_watch_close(struct mmu_watch *watch)
{
	LIST_REMOVE(watch, link);
}
