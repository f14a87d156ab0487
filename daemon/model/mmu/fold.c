#include "daemon/model/mmu/fold.h"

#include <errno.h>

static struct mmu_timeline timeline_of(struct mmu_process *process, struct mmu_track *track)
{
	mmu_log_settle(&process->track.log);
	mmu_log_settle(&track->log);
	return (struct mmu_timeline){ &process->track.log,
				      track == &process->track ? NULL : &track->log };
}

static int focus(struct mmu_lens *lens, const struct mmu_process *process, int64_t window,
		 int64_t from, int64_t to)
{
	if (lens->process == process->entry.id && lens->version == process->version &&
	    lens->index.window == window) {
		if (lens->from <= from && lens->to >= to)
			return 0;
		/* Widen it well, or threads that each want a little more would each build it. */
		if (from < lens->from)
			from = mmu_max(from - (lens->to - from), 0);
		from = mmu_min(from, lens->from);
		to = mmu_max(to, lens->to);
	}
	lens->process = 0;
	if (mmu_index_build(&lens->index, &process->track.log, window, from, to) < 0)
		return -ENOMEM;
	*lens = (struct mmu_lens){ lens->index, process->entry.id, process->version, from, to };
	return 0;
}

int mmu_track_search(struct mmu_process *process, struct mmu_track *track, struct mmu_lens *lens,
		     int64_t window, int64_t from, int64_t to, struct mmu_worst *worst)
{
	struct mmu_timeline timeline = timeline_of(process, track);

	/* A thread's windows with no stall in them are its process's. */
	if (from > to || !mmu_log_paused(&track->log, from - window, to))
		return 0;
	if (focus(lens, process, window, from, to) < 0)
		return -ENOMEM;
	return mmu_search(timeline, &lens->index, from, to, worst);
}

void mmu_track_name(struct mmu_process *process, struct mmu_track *track, int64_t window,
		    struct mmu_worst *worst)
{
	worst->phase = mmu_main_phase(timeline_of(process, track), worst->end - window, worst->end);
}

int64_t mmu_track_paused(struct mmu_process *process, struct mmu_track *track, int64_t from,
			 int64_t to)
{
	struct mmu_timeline timeline = timeline_of(process, track);

	return timeline.stalls ? mmu_stalled(timeline, from, to)
			       : mmu_log_paused(timeline.pauses, from, to);
}

bool mmu_track_is_busy(const struct mmu *mmu, const struct mmu_track *track)
{
	return (track->last_end && track->frontier < track->last_end + mmu->kept.longest) ||
	       mmu_track_open_since(track) < MMU_LATEST;
}

int64_t mmu_fold_limit(const struct mmu *mmu, const struct mmu_process *process)
{
	return mmu_min(mmu->calendar.now - MMU_LAG, mmu_track_open_since(&process->track) - 1);
}

void mmu_folder_done(struct mmu_folder *folder)
{
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		mmu_index_done(&folder->lenses[slot].index);
}

static int fold_slice(struct mmu_folder *folder, struct mmu_track *track, int64_t from, int64_t to)
{
	const struct mmu_kept *kept = &folder->mmu->kept;
	int64_t paused = mmu_track_paused(folder->process, track, from, to);
	uint64_t pauses = mmu_log_count(&track->log, from, to, false);
	struct mmu_sum sum;
	int r;

	if (!pauses && !mmu_log_paused(&track->log, from - kept->longest, to))
		return 0;
	r = mmu_history_open(&track->history, &folder->mmu->calendar, from, &sum);
	sum.pauses = pauses;
	sum.paused = (uint64_t)paused;
	for (size_t slot = 0; r >= 0 && slot < MMU_KEPT_MAX; slot++) {
		int64_t window = kept->window[slot];

		r = window ? mmu_track_search(folder->process, track, &folder->lenses[slot], window,
					      from, to, &sum.worst[slot])
			   : 0;
		if (r > 0)
			mmu_track_name(folder->process, track, window, &sum.worst[slot]);
	}
	mmu_history_add(&track->history, &sum);
	return r;
}

static int64_t slice_end(const struct mmu *mmu, const struct mmu_track *track, int64_t from,
			 int64_t to)
{
	return mmu_min(mmu_history_slice_end(&track->history, &mmu->calendar, from), to);
}

void mmu_fold(struct mmu_folder *folder, struct mmu_track *track, int64_t to)
{
	while (track->frontier < to && mmu_track_is_busy(folder->mmu, track)) {
		int64_t end = slice_end(folder->mmu, track, track->frontier, to);

		if (fold_slice(folder, track, track->frontier, end) < 0)
			track->doubt = mmu_max(track->doubt, end);
		track->frontier = end;
		track->folded = mmu_max(track->folded, end);
		folder->process->track.folded = mmu_max(folder->process->track.folded, end);
		folder->process->farthest = mmu_max(folder->process->farthest, end);
	}
}

static void unfold_track(struct mmu *mmu, struct mmu_process *process, struct mmu_track *track,
			 int64_t time)
{
	/* What the logs no longer hold cannot be taken out, nor folded again. */
	int64_t frontier = mmu_max(time - 1, mmu_max(track->cut, process->track.cut));

	if (time > track->frontier)
		return;
	if (track->cut && time - mmu->kept.longest < track->cut)
		track->doubt = mmu_max(track->doubt, track->cut);
	for (int64_t from = frontier, to; from < track->frontier; from = to) {
		struct mmu_sum sum;
		uint64_t paused, pauses;

		to = slice_end(mmu, track, from, track->frontier);
		paused = (uint64_t)mmu_track_paused(process, track, from, to);
		pauses = mmu_log_count(&track->log, from, to, false);
		if (!paused && !pauses)
			continue;
		if (mmu_history_open(&track->history, &mmu->calendar, from, &sum) < 0)
			track->doubt = mmu_max(track->doubt, to);
		mmu_history_add(&track->history,
				&(struct mmu_sum){ .pauses = -pauses, .paused = -paused });
	}
	track->frontier = mmu_min(track->frontier, frontier);
}

void mmu_unfold(struct mmu *mmu, struct mmu_process *process, struct mmu_track *track, int64_t time)
{
	struct mmu_thread *thread;

	unfold_track(mmu, process, track, time);
	/* Threads that are gone cannot be folded again. */
	if (track == &process->track && time - mmu->kept.longest < process->retired)
		process->stray = mmu_max(process->stray, process->retired);
	if (track != &process->track || time > process->farthest)
		return;
	process->farthest = track->frontier;
	TAILQ_FOREACH(thread, &process->stallers, link) {
		unfold_track(mmu, process, &thread->track, time);
		process->farthest = mmu_max(process->farthest, thread->track.frontier);
	}
}
