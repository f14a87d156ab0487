/* Folds old pauses into histories, and takes them out again for one that comes late. */
#include "daemon/model/mmu/fold.h"

#include <errno.h>

static struct mmu_timeline timeline_of(struct pause_record *record)
{
	mmu_log_settle(&record->process->record.log);
	mmu_log_settle(&record->log);
	return (struct mmu_timeline){ &record->process->record.log,
				      record_is_of_thread(record) ? &record->log : NULL };
}

static int build_index(struct mmu_cached_index *cache, const struct process_pauses *process,
		       int64_t window, int64_t from, int64_t to)
{
	if (cache->process == process->id && cache->version == process->version &&
	    cache->index.window == window) {
		if (cache->from <= from && cache->to >= to)
			return 0;
		/* Widen it well, or threads that each want a little more would each build it. */
		if (from < cache->from)
			from = mmu_max(from - (cache->to - from), 0);
		from = mmu_min(from, cache->from);
		to = mmu_max(to, cache->to);
	}
	cache->process = 0;
	if (mmu_index_build(&cache->index, &process->record.log, window, from, to) < 0)
		return -ENOMEM;
	*cache = (struct mmu_cached_index){ cache->index, process->id, process->version, from, to };
	return 0;
}

int record_search(struct pause_record *record, struct mmu_cached_index *cache, int64_t window,
		  int64_t from, int64_t to, struct mmu_worst *worst)
{
	struct mmu_timeline timeline = timeline_of(record);

	/* A thread's windows with no stall in them are its process's. */
	if (from > to || !mmu_log_paused(&record->log, from - window, to))
		return 0;
	if (build_index(cache, record->process, window, from, to) < 0)
		return -ENOMEM;
	return mmu_search(timeline, &cache->index, from, to, worst);
}

void record_name(struct pause_record *record, int64_t window, struct mmu_worst *worst)
{
	worst->phase = mmu_main_phase(timeline_of(record), worst->end - window, worst->end);
}

int64_t record_paused(struct pause_record *record, int64_t from, int64_t to)
{
	struct mmu_timeline timeline = timeline_of(record);

	return timeline.stalls ? mmu_stalled(timeline, from, to)
			       : mmu_log_paused(timeline.pauses, from, to);
}

bool record_is_busy(const struct pause_record *record)
{
	return (record->last_end &&
		record->frontier < record->last_end + record->process->mmu->kept.longest) ||
	       record_open_since(record) < MMU_LATEST;
}

int64_t mmu_fold_limit(const struct process_pauses *process)
{
	return mmu_min(process->mmu->clock.now - MMU_LAG, record_open_since(&process->record) - 1);
}

void mmu_indexes_done(struct mmu_indexes *indexes)
{
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		mmu_index_done(&indexes->of_slot[slot].index);
}

/* A thread's worst windows also go into those of any thread, so it must seek what beats either. */
static int open_histories(struct pause_record *record, int64_t from, struct mmu_sum *ret)
{
	struct process_pauses *process = record->process;
	int r = mmu_history_open(&record->history, &process->mmu->clock, from, ret);
	struct mmu_sum any;

	if (r < 0 || !record_is_of_thread(record))
		return r;
	r = mmu_history_open(&process->any_thread.history, &process->mmu->clock, from, &any);
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		if (any.worst[slot].paused < ret->worst[slot].paused)
			ret->worst[slot] = any.worst[slot];
	return r;
}

static int fold_slice(struct pause_record *record, struct mmu_indexes *indexes, int64_t from,
		      int64_t to)
{
	const struct mmu_kept *kept = &record->process->mmu->kept;
	int64_t paused = record_paused(record, from, to);
	uint64_t pauses = mmu_log_count(&record->log, from, to, false);
	struct mmu_sum sum;
	int r;

	if (!pauses && !mmu_log_paused(&record->log, from - kept->longest, to))
		return 0;
	r = open_histories(record, from, &sum);
	if (r < 0)
		return r;
	sum.pauses = pauses;
	sum.paused = (uint64_t)paused;
	for (size_t slot = 0; r >= 0 && slot < MMU_KEPT_MAX; slot++) {
		int64_t window = kept->window[slot];

		r = window ? record_search(record, &indexes->of_slot[slot], window, from, to,
					   &sum.worst[slot])
			   : 0;
		if (r > 0)
			record_name(record, window, &sum.worst[slot]);
	}
	mmu_history_add(&record->history, &sum);
	if (record_is_of_thread(record))
		mmu_history_add(&record->process->any_thread.history, &sum);
	return r;
}

void record_fold(struct pause_record *record, struct mmu_indexes *indexes, int64_t to)
{
	struct process_pauses *process = record->process;

	while (record->frontier < to && record_is_busy(record)) {
		int64_t end =
			mmu_min(mmu_clock_slice_end(&process->mmu->clock, record->frontier), to);

		if (fold_slice(record, indexes, record->frontier, end) < 0)
			mmu_extend(&record->inexact_until, end);
		record->frontier = end;
		mmu_extend(&record->folded, end);
		mmu_extend(&process->record.folded, end);
		mmu_extend(&process->farthest, end);
	}
}

static void unfold(struct pause_record *record, int64_t time)
{
	const struct mmu *mmu = record->process->mmu;
	/* What the logs no longer hold cannot be taken out, nor folded again. */
	int64_t frontier = mmu_max(time - 1, mmu_max(record->forgotten_until,
						     record->process->record.forgotten_until));

	if (time > record->frontier)
		return;
	if (time - mmu->kept.longest < record->forgotten_until)
		mmu_extend(&record->inexact_until, record->forgotten_until);
	for (int64_t from = frontier, to; from < record->frontier; from = to) {
		struct mmu_sum sum;
		uint64_t paused, pauses;

		to = mmu_min(mmu_clock_slice_end(&mmu->clock, from), record->frontier);
		paused = (uint64_t)record_paused(record, from, to);
		pauses = mmu_log_count(&record->log, from, to, false);
		if (!paused && !pauses)
			continue;
		if (mmu_history_open(&record->history, &mmu->clock, from, &sum) < 0)
			mmu_extend(&record->inexact_until, to);
		mmu_history_add(&record->history,
				&(struct mmu_sum){ .pauses = -pauses, .paused = -paused });
	}
	record->frontier = mmu_min(record->frontier, frontier);
}

void record_unfold(struct pause_record *record, int64_t time)
{
	struct process_pauses *process = record->process;
	int64_t last_retired = process->any_thread.forgotten_until;

	unfold(record, time);
	if (record_is_of_thread(record))
		return;
	/* Retired threads cannot be folded again. */
	if (time - process->mmu->kept.longest < last_retired) {
		mmu_extend(&process->groups_inexact_until, last_retired);
		mmu_extend(&process->any_thread.inexact_until, last_retired);
	}
	if (time > process->farthest)
		return;
	process->farthest = record->frontier;
	EACH_THREAD_STALLS(thread, process) {
		unfold(&thread->record, time);
		mmu_extend(&process->farthest, thread->record.frontier);
	}
}
