/* The work of a tick: folds what has become old, and keeps memory within its bounds. */
#include "base/search.h"
#include "daemon/model/mmu/fold.h"
#include "daemon/model/process.h"

#include <stdlib.h>

#define ROUND MMU_SECOND /* From one round of folding a process to the next. */
/* A round takes this many threads a tick, or a thirty-second of them if that is more. */
#define THREADS_A_TICK 128
/* Threads and processes without a row keep their pauses, for windows that are not kept. */
#define ROWLESS_THREADS_KEPT 1024
#define EXPIRED_PROCESSES_KEPT 256
#define EXPIRED_PROCESSES_MAX 16384 /* Even if they have only just ended. */
#define HALVINGS_A_TICK 8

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
	SEARCH_PAST(low, high, time, count_after(logs, n_logs, time) > n);
	return low;
}

/* Every kept window that needs a pause of before `time` is folded first, even one that holds a
 * pause in progress. Those that have yet to end cannot be, and become inexact. */
static void trim_record(struct pause_record *record, struct mmu_indexes *indexes, int64_t time)
{
	struct process_pauses *process = record->process;
	int64_t now = process->mmu->clock.now, longest = process->mmu->kept.longest;
	int64_t needed = mmu_min(time + longest, now);

	if (!record->log.n_pauses || record->log.pauses[0].start > time)
		return;
	record_fold(record, indexes, needed);
	if (!record_is_of_thread(record)) {
		EACH_THREAD_STALLS(thread, process)
			record_fold(&thread->record, indexes, needed);
		process->version++;
	}
	mmu_extend(&record->forgotten_until, mmu_log_trim(&record->log, mmu_min(time, now)));
	if (record->forgotten_until + longest > now)
		mmu_extend(&record->inexact_until, record->forgotten_until);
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

static size_t count_stalls(const struct process_pauses *process)
{
	size_t n = 0;

	EACH_THREAD_STALLS(thread, process)
		n += thread->record.log.n_pauses;
	return n;
}

static void trim_stalls(struct process_pauses *process, struct mmu_indexes *indexes, uint64_t n,
			int64_t recent)
{
	struct mmu_log **logs;
	size_t n_logs = 0;
	int64_t time;

	if (count_stalls(process) <= n)
		return;
	logs = reallocarray(NULL, process->n_threads, sizeof(struct mmu_log *));
	if (!logs)
		return;
	EACH_THREAD_STALLS(thread, process)
		logs[n_logs++] = &thread->record.log;
	time = trim_time(logs, n_logs, n, recent);
	free(logs);
	EACH_THREAD_STALLS(thread, process)
		trim_record(&thread->record, indexes, time);
}

static void trim(struct process_pauses *process, uint64_t n_pauses, uint64_t n_stalls,
		 int64_t recent)
{
	struct mmu_log *log = &process->record.log;
	struct mmu_indexes indexes = { 0 };

	trim_stalls(process, &indexes, n_stalls, recent);
	trim_record(&process->record, &indexes, trim_time(&log, 1, n_pauses, recent));
	mmu_indexes_done(&indexes);
	process_pauses_charge(process);
}

static void fold_to_the_end(struct pause_record *record, struct mmu_indexes *indexes)
{
	record_fold(record, indexes, record->last_end + record->process->mmu->kept.longest);
}

static void merge_into_group(const struct pause_record *record, struct owner *group)
{
	struct pause_record *retired = group ? group_retired_get(group) : NULL;

	if (retired)
		record_merge_up(record->process->mmu, record, retired);
	else
		mmu_extend(&record->process->groups_inexact_until, record->last_end);
}

static void retire_thread(struct thread_stalls *thread, struct mmu_indexes *indexes)
{
	struct pause_record *record = &thread->record;
	struct process_pauses *process = record->process;
	const struct model *model = CONTAINER_OF(process->mmu, struct model, mmu);

	fold_to_the_end(record, indexes);
	for (size_t i = 0; i < 2; i++) {
		struct owner *group = thread->groups[i];

		merge_into_group(record, group);
		if (group && process->owner)
			merge_into_group(record, thread_group_find(model, &process->owner->owner,
								   group->tier, group->name));
	}
	mmu_extend(&process->any_thread.forgotten_until, record->last_end);
	mmu_extend(&process->any_thread.inexact_until, record->inexact_until);
	process->app->pauses->retirements++;
	thread_stalls_free(thread);
}

/* A row that is being worked out would become inexact, so while there is room this waits. */
static bool may_retire(const struct app *app, size_t n, size_t kept)
{
	return app->readers == 0 || n > 2 * kept;
}

static void retire_threads(struct process_pauses *process)
{
	int64_t old = mmu_fold_limit(process) - process->mmu->kept.longest;
	struct mmu_indexes indexes = { 0 };

	if (!may_retire(process->app, process->n_rowless, ROWLESS_THREADS_KEPT))
		return;
	for (struct thread_stalls *thread = thread_stalls_from(process, 0), *next;
	     thread && process->n_rowless; thread = next) {
		const struct pause_record *record = &thread->record;

		next = thread_stalls_next(thread);
		if (!thread->has_row && record->last_end <= old &&
		    record_open_since(record) == MMU_LATEST &&
		    (!record->log.n_pauses || process->n_rowless > ROWLESS_THREADS_KEPT))
			retire_thread(thread, &indexes);
	}
	mmu_indexes_done(&indexes);
}

static bool is_busy(const struct process_pauses *process)
{
	const struct model *model = CONTAINER_OF(process->mmu, struct model, mmu);

	/* The history is told each second that pauses may be missing. */
	if (model->history &&
	    (process->pauses_off || process->stalls_off || process->clock_unsure ||
	     process->unfed_from <
		     mmu_max(process->record.inexact_until, process->record.last_end) +
			     process->mmu->kept.longest))
		return true;
	EACH_THREAD_STALLS(thread, process)
		if (record_is_busy(&thread->record))
			return true;
	return record_is_busy(&process->record);
}

/* Processes that started together would otherwise have their rounds in the same tick. */
static int64_t next_due(const struct process_pauses *process, int64_t now)
{
	int64_t offset = (int64_t)(process->id * UINT64_C(0x9e3779b97f4a7c15) >> 32) % ROUND;

	return now + ROUND - (now + offset) % ROUND;
}

/* A round folds the process's own record, and then its threads' over some ticks. */
static void go_on_folding(struct process_pauses *process)
{
	size_t n =
		process->n_threads / 32 > THREADS_A_TICK ? process->n_threads / 32 : THREADS_A_TICK;
	int64_t to = mmu_fold_limit(process);
	struct mmu_indexes indexes = { 0 };
	struct thread_stalls *thread;

	if (!process->round) {
		process->round = process->mmu->clock.now;
		process->due = next_due(process, process->round);
		process->next_to_fold = 0;
		record_fold(&process->record, &indexes, to);
	}
	for (thread = thread_stalls_from(process, process->next_to_fold); thread && n > 0; n--) {
		record_fold(&thread->record, &indexes,
			    mmu_min(to, record_open_since(&thread->record) - 1));
		thread = thread_stalls_next(thread);
	}
	process->next_to_fold = thread ? thread->id : UINT64_MAX;
	mmu_indexes_done(&indexes);
}

/* It has a tick to itself, as it can take as long as the folding. */
static void end_round(struct process_pauses *process)
{
	const struct mmu *mmu = process->mmu;

	retire_threads(process);
	/* By the round's start, to which all records have been folded: none need be again. */
	trim(process, mmu->pauses_kept, mmu->pauses_kept,
	     process->round - MMU_LAG - mmu->kept.longest);
	process->round = 0;
	process_pauses_set_active(process, is_busy(process));
}

static void retire_process(struct process_pauses *process)
{
	struct app_pauses *app = process->app->pauses;
	struct pause_record *record = &process->record;
	struct mmu_indexes indexes = { 0 };
	struct thread_stalls *thread;

	while ((thread = thread_stalls_from(process, 0)))
		retire_thread(thread, &indexes);
	fold_to_the_end(record, &indexes);
	mmu_indexes_done(&indexes);
	record_merge_up(process->mmu, record, &app->retired);
	mmu_extend(&process->any_thread.inexact_until, process->stalls_inexact_until);
	record_merge_up(process->mmu, &process->any_thread, &app->any_thread);
	mmu_extend(&record->inexact_until,
		   mmu_max(process->stalls_inexact_until, process->groups_inexact_until));
	for (size_t i = 0; i < process->n_groups; i++)
		merge_into_group(record, process->groups[i]);
	mmu_extend(&app->retired_end, process->end);
	app->retirements++;
	process_pauses_free(process);
}

/* A `for` that starts now has windows that reach back to a pause so recent. */
static bool has_just_paused(const struct process_pauses *process)
{
	return (process->record.last_end || process->n_threads) &&
	       process->end + process->mmu->kept.longest > process->mmu->clock.now;
}

/* `newer` is the size of the logs of those that expired after it. */
static bool is_due(const struct process_pauses *process, uint64_t newer)
{
	const struct mmu *mmu = process->mmu;
	size_t n_expired = process->app->pauses->n_expired;
	/* Twice the size of as many pauses as one process keeps, for the room that logs leave. */
	uint64_t allowed =
		2 * mmu->pauses_kept * (sizeof(struct mmu_pause) + sizeof(struct mmu_span));

	if (!may_retire(process->app, n_expired, EXPIRED_PROCESSES_KEPT) ||
	    (process->bytes && n_expired <= EXPIRED_PROCESSES_KEPT && newer < allowed))
		return false;
	return n_expired > EXPIRED_PROCESSES_MAX || !has_just_paused(process);
}

void mmu_retire_processes(struct app *app, bool all)
{
	struct process_pauses *process, *next;
	uint64_t newer = 0;

	TAILQ_FOREACH(process, &app->pauses->expired, of_expired)
		newer += process->bytes;
	for (process = TAILQ_FIRST(&app->pauses->expired); process; process = next) {
		next = TAILQ_NEXT(process, of_expired);
		newer -= process->bytes;
		if (!all && !is_due(process, newer))
			continue;
		if (has_just_paused(process))
			mmu_extend(&process->record.inexact_until, process->end);
		retire_process(process);
	}
}

/* Halves the pauses of the user's process that has most, however recent they are. */
static void halve_largest(const struct user *user)
{
	struct process_pauses *largest = NULL;
	const struct app *app;

	LIST_FOREACH(app, &user->apps, of_user) {
		if (!app->pauses)
			continue;
		EACH_PROCESS_PAUSES(process, app)
			if (!largest || process->bytes > largest->bytes)
				largest = process;
	}
	if (largest)
		trim(largest, largest->record.log.n_pauses / 2, count_stalls(largest) / 2,
		     largest->mmu->clock.now);
}

void mmu_tick(struct model *model, bool extends_last)
{
	uint64_t bytes_per_user = model->config->limits.memory_per_user / 4;
	struct mmu *mmu = &model->mmu;
	int64_t time = mmu_time(mmu, model->mono);
	const struct user *user;

	if (time <= mmu->clock.now)
		return;
	if (extends_last) {
		mmu->clock.now = time;
		return;
	}
	/* As of the last tick, whose batches are all in. */
	for (struct process_pauses *process = LIST_FIRST(&mmu->active), *next; process;
	     process = next) {
		next = LIST_NEXT(process, of_active);
		if (process->round && process->next_to_fold == UINT64_MAX)
			end_round(process);
		else if (process->round || process->due <= mmu->clock.now)
			go_on_folding(process);
	}
	LIST_FOREACH(user, &model->all_users, sibling)
		for (int i = 0; i < HALVINGS_A_TICK && user->pause_bytes > bytes_per_user; i++)
			halve_largest(user);
	mmu->tick_before = mmu->clock.now;
	mmu->clock.now = time;
}
