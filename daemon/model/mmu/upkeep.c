/* The work of a tick: folds what has become old, and keeps memory within its bounds. */
#include "daemon/model/mmu/fold.h"

#include <stdlib.h>

#define ROUND MMU_SECOND /* From one round of folding a process to the next. */
/* A round takes this many threads a tick, or a thirty-second of them if that is more. */
#define THREADS_A_TICK 128
/* Threads and processes without a row keep their pauses, for windows that are not kept. */
#define ROWLESS_THREADS_KEPT 1024
#define RELEASED_PROCESSES_KEPT 256
#define RELEASED_PROCESSES_MAX 16384 /* Even if they have only just ended. */
#define SQUEEZES_A_TICK 8

static uint64_t count_after(struct mmu_log *const *logs, size_t n_logs, int64_t time)
{
	uint64_t count = 0;

	for (size_t i = 0; i < n_logs; i++)
		count += logs[i]->n_settled - mmu_log_pause_after(logs[i], time);
	return count;
}

int64_t mmu_newest_since(struct mmu_log *const *logs, size_t n_logs, uint64_t n)
{
	int64_t low = MMU_LATEST, high = 0;

	for (size_t i = 0; i < n_logs; i++) {
		mmu_log_settle(logs[i]);
		if (!logs[i]->n_pauses)
			continue;
		low = mmu_min(low, logs[i]->pauses[0].start);
		high = mmu_max(high, logs[i]->pauses[logs[i]->n_pauses - 1].start);
	}
	if (count_after(logs, n_logs, 0) <= n)
		return 0;
	while (low < high) {
		int64_t middle = low + (high - low) / 2;

		if (count_after(logs, n_logs, middle) <= n)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Every kept window that needs a pause of before `time` is folded first, even one that holds a
 * pause in progress. Those that have yet to end cannot be, and are in doubt. */
static void trim_track(struct mmu_folder *folder, struct mmu_track *track, int64_t time)
{
	struct mmu_process *process = folder->process;
	int64_t now = folder->mmu->calendar.now, longest = folder->mmu->kept.longest;
	int64_t needed = mmu_min(time + longest, now);
	struct mmu_thread *thread;

	if (!track->log.n_pauses || track->log.pauses[0].start > time)
		return;
	mmu_fold(folder, track, needed);
	if (track == &process->track) {
		TAILQ_FOREACH(thread, &process->stallers, link)
			mmu_fold(folder, &thread->track, needed);
		process->version++;
	}
	track->cut = mmu_max(track->cut, mmu_log_trim(&track->log, mmu_min(time, now)));
	if (track->cut && track->cut + longest > now)
		track->doubt = mmu_max(track->doubt, track->cut);
}

/* The time before which these logs can go, to leave the newest `n` and all that is after `recent`;
 * 0 if too little would go to be worth a pass over them. */
static int64_t trim_time(struct mmu_log *const *logs, size_t n_logs, uint64_t n, int64_t recent)
{
	uint64_t all = 0, n_recent;

	for (size_t i = 0; i < n_logs; i++) {
		mmu_log_settle(logs[i]);
		all += logs[i]->n_pauses;
	}
	n_recent = count_after(logs, n_logs, recent);
	if (all - all / 8 <= n || all - all / 8 <= n_recent)
		return 0;
	return n_recent > n ? recent : mmu_newest_since(logs, n_logs, n) - 1;
}

static size_t count_stalls(const struct mmu_process *process)
{
	const struct mmu_thread *thread;
	size_t n = 0;

	TAILQ_FOREACH(thread, &process->stallers, link)
		n += thread->track.log.n_pauses;
	return n;
}

static void trim_stalls(struct mmu_folder *folder, uint64_t n, int64_t recent)
{
	struct mmu_process *process = folder->process;
	struct mmu_thread *thread;
	struct mmu_log **logs;
	size_t n_logs = 0;
	int64_t time;

	if (count_stalls(process) <= n)
		return;
	logs = reallocarray(NULL, process->n_stallers, sizeof(struct mmu_log *));
	if (!logs)
		return;
	TAILQ_FOREACH(thread, &process->stallers, link)
		logs[n_logs++] = &thread->track.log;
	time = trim_time(logs, n_logs, n, recent);
	free(logs);
	TAILQ_FOREACH(thread, &process->stallers, link)
		trim_track(folder, &thread->track, time);
}

static void trim(struct mmu_folder *folder, uint64_t n_pauses, uint64_t n_stalls, int64_t recent)
{
	struct mmu_track *track = &folder->process->track;
	struct mmu_log *log = &track->log;

	trim_stalls(folder, n_stalls, recent);
	trim_track(folder, track, trim_time(&log, 1, n_pauses, recent));
	mmu_process_charge(folder->process);
}

static void fold_to_the_end(struct mmu_folder *folder, struct mmu_track *track)
{
	mmu_fold(folder, track, track->last_end + folder->mmu->kept.longest);
}

static void bequeath(struct mmu *mmu, const struct mmu_track *track, struct mmu_track *remains)
{
	remains->cut = mmu_max(remains->cut, mmu_max(track->cut, track->last_end));
	remains->doubt = mmu_max(remains->doubt, track->doubt);
	if (mmu_history_merge(&remains->history, &track->history) < 0)
		remains->doubt = mmu_max(remains->doubt, track->last_end);
	mmu_history_expire(&remains->history, &mmu->calendar);
}

static void retire_thread(struct mmu_folder *folder, struct mmu_thread *thread)
{
	struct mmu_process *process = folder->process;
	struct mmu_set *sets[] = { mmu_set_find(folder->mmu, process->entry.id, thread->type),
				   mmu_set_find(folder->mmu, process->entry.id, thread->group) };

	fold_to_the_end(folder, &thread->track);
	for (size_t i = 0; i < sizeof(sets) / sizeof(sets[0]); i++)
		if (sets[i])
			bequeath(folder->mmu, &thread->track, &sets[i]->remains);
	process->retired = mmu_max(process->retired, thread->track.last_end);
	if (thread->state == THREAD_UNSEEN)
		process->stray = mmu_max(process->stray, thread->track.last_end);
	mmu_thread_free(folder->mmu, process, thread);
}

static void retire_threads(struct mmu_folder *folder)
{
	struct mmu_process *process = folder->process;
	int64_t old = mmu_fold_limit(folder->mmu, process) - folder->mmu->kept.longest;
	struct mmu_thread *next;

	for (struct mmu_thread *thread = TAILQ_FIRST(&process->stallers);
	     thread && process->n_rowless; thread = next) {
		const struct mmu_track *track = &thread->track;

		next = TAILQ_NEXT(thread, link);
		if (thread->state != THREAD_SHOWN && track->last_end <= old &&
		    mmu_track_open_since(track) == MMU_LATEST &&
		    (!track->log.n_pauses || process->n_rowless > ROWLESS_THREADS_KEPT))
			retire_thread(folder, thread);
	}
}

static bool is_busy(const struct mmu *mmu, const struct mmu_process *process)
{
	const struct mmu_thread *thread;

	TAILQ_FOREACH(thread, &process->stallers, link)
		if (mmu_track_is_busy(mmu, &thread->track))
			return true;
	return mmu_track_is_busy(mmu, &process->track);
}

/* Processes that started together would otherwise have their rounds in the same tick. */
static int64_t next_due(const struct mmu_process *process, int64_t now)
{
	int64_t offset = (int64_t)(process->entry.id * UINT64_C(0x9e3779b97f4a7c15) >> 32) % ROUND;

	return now + ROUND - (now + offset) % ROUND;
}

static void begin_round(struct mmu_folder *folder)
{
	struct mmu_process *process = folder->process;

	process->round = folder->mmu->calendar.now;
	process->due = next_due(process, process->round);
	process->n_to_fold = process->n_stallers;
	mmu_fold(folder, &process->track, mmu_fold_limit(folder->mmu, process));
}

static void fold_some_threads(struct mmu_folder *folder)
{
	struct mmu_process *process = folder->process;
	int64_t to = mmu_fold_limit(folder->mmu, process);
	size_t n = process->n_stallers / 32 > THREADS_A_TICK ? process->n_stallers / 32
							     : THREADS_A_TICK;

	if (process->n_to_fold > process->n_stallers)
		process->n_to_fold = process->n_stallers;
	for (; n && process->n_to_fold; n--, process->n_to_fold--) {
		struct mmu_thread *thread = TAILQ_FIRST(&process->stallers);

		TAILQ_REMOVE(&process->stallers, thread, link);
		TAILQ_INSERT_TAIL(&process->stallers, thread, link);
		mmu_fold(folder, &thread->track,
			 mmu_min(to, mmu_track_open_since(&thread->track) - 1));
	}
}

static void end_round(struct mmu_folder *folder)
{
	struct mmu_process *process = folder->process;
	struct mmu *mmu = folder->mmu;

	retire_threads(folder);
	/* By the round's start, to which all tracks have been folded: none need be again. */
	trim(folder, mmu->pauses_kept, mmu->pauses_kept,
	     process->round - MMU_LAG - mmu->kept.longest);
	process->round = 0;
	if (!is_busy(mmu, process))
		mmu_process_deactivate(process);
}

/* A round's end has a tick to itself, as it can take as long as the folding. */
static void tend(struct mmu *mmu, struct mmu_process *process)
{
	struct mmu_folder folder = { .mmu = mmu, .process = process };

	if (process->round && !process->n_to_fold) {
		end_round(&folder);
	} else {
		if (!process->round)
			begin_round(&folder);
		fold_some_threads(&folder);
	}
	mmu_folder_done(&folder);
}

static void bequeath_to_set(struct mmu *mmu, const struct mmu_process *process,
			    const struct mmu_set *part)
{
	struct mmu_set *set = mmu_set_find(mmu, 0, part->entry.id);

	if (!set)
		return;
	set->has_declared = true;
	bequeath(mmu, &process->track, &set->remains);
	bequeath(mmu, &part->remains, &set->remains);
	set->remains.doubt =
		mmu_max(set->remains.doubt, mmu_max(process->stall_doubt, process->stray));
}

static void retire_process(struct mmu *mmu, struct mmu_process *process)
{
	struct mmu_folder folder = { .mmu = mmu, .process = process };
	const struct mmu_set *part;

	for (struct mmu_thread *thread = TAILQ_FIRST(&process->stallers), *next; thread;
	     thread = next) {
		next = TAILQ_NEXT(thread, link);
		retire_thread(&folder, thread);
	}
	fold_to_the_end(&folder, &process->track);
	mmu_folder_done(&folder);
	bequeath(mmu, &process->track, &process->app->remains);
	LIST_FOREACH(part, &process->sets, link)
		bequeath_to_set(mmu, process, part);
	mmu_process_free(mmu, process);
}

void mmu_app_tidy(struct mmu *mmu, struct mmu_app *app)
{
	/* Twice the size of as many pauses as one process keeps, for the room that logs leave. */
	uint64_t allowed =
		2 * mmu->pauses_kept * (sizeof(struct mmu_pause) + sizeof(struct mmu_span));
	struct mmu_process *process, *next;
	uint64_t newer = 0;

	TAILQ_FOREACH(process, &app->released, link)
		newer += process->bytes;
	for (process = TAILQ_FIRST(&app->released); process; process = next) {
		next = TAILQ_NEXT(process, link);
		newer -= process->bytes;
		if (process->bytes && app->n_released <= RELEASED_PROCESSES_KEPT && newer < allowed)
			continue;
		/* A `for` that starts now has windows that reach back to a pause so recent. */
		if ((process->track.last_end || process->n_stallers) &&
		    process->end + mmu->kept.longest > mmu->calendar.now) {
			if (app->n_released <= RELEASED_PROCESSES_MAX)
				continue;
			process->track.doubt = mmu_max(process->track.doubt, process->end);
		}
		retire_process(mmu, process);
	}
}

static struct mmu_process *largest_of(struct mmu_processes *list, struct mmu_process *largest)
{
	struct mmu_process *process;

	TAILQ_FOREACH(process, list, link)
		if (!largest || process->bytes > largest->bytes)
			largest = process;
	return largest;
}

/* Halves the pauses of the user's process that has most, however recent they are. */
static void squeeze(struct mmu *mmu, struct mmu_user *user)
{
	struct mmu_folder folder = { .mmu = mmu };
	struct mmu_app *app;

	LIST_FOREACH(app, &user->apps, link)
		folder.process =
			largest_of(&app->released, largest_of(&app->processes, folder.process));
	if (!folder.process)
		return;
	trim(&folder, folder.process->track.log.n_pauses / 2, count_stalls(folder.process) / 2,
	     mmu->calendar.now);
	mmu_folder_done(&folder);
}

void mmu_tick(struct mmu *mmu, uint64_t now)
{
	int64_t time = mmu_time(mmu, now);
	struct mmu_process *process, *next;
	struct mmu_user *user;

	if (time <= mmu->calendar.now)
		return;
	/* As of the last tick, whose batches are all in. */
	for (process = LIST_FIRST(&mmu->active); process; process = next) {
		next = LIST_NEXT(process, active_link);
		if (process->round || process->due <= mmu->calendar.now)
			tend(mmu, process);
	}
	LIST_FOREACH(user, &mmu->users, link)
		for (int i = 0; i < SQUEEZES_A_TICK && user->bytes > mmu->bytes_per_user; i++)
			squeeze(mmu, user);
	mmu->tick_before = mmu->calendar.now;
	mmu->calendar.now = time;
}
