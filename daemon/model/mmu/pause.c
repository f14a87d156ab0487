/* Takes pauses in, whole or in two steps. */
#include "daemon/model/mmu/fold.h"

#include <errno.h>
#include <stdlib.h>

#define HALVES_MAX 4096	  /* In one track. */
#define ROWLESS_MAX 65536 /* Threads of one process that are known only for their stalls. */
/* A second step waits this long for its first, which may have been lost. */
#define EARLY_WAIT (60 * MMU_SECOND)

/* A track, and whose it is. */
struct place {
	struct mmu *mmu;
	struct mmu_process *process;
	struct mmu_track *track;
};

static void doubt(const struct place *place, int64_t until)
{
	place->track->doubt =
		mmu_max(place->track->doubt, mmu_min(until, place->mmu->calendar.now + MMU_LATE));
}

/* Readies the track for a change from `time` on. */
static void prepare(const struct place *place, int64_t time)
{
	struct mmu_track *track = place->track;
	struct mmu_process *process = place->process;

	mmu_unfold(place->mmu, process, track, time);
	/* An idle track's frontier stood still, with nothing to fold between there and here. */
	if (!mmu_track_is_busy(place->mmu, track))
		track->frontier = mmu_max(track->frontier,
					  mmu_min(time - 1, mmu_fold_limit(place->mmu, process)));
	process->farthest = mmu_max(process->farthest, track->frontier);
	process->version += track == &process->track;
	mmu_process_activate(place->mmu, process);
}

/* The windows that hold time newly paused at `time` need what came before it, too. */
static void check_reach(const struct place *place, int64_t time)
{
	int64_t cut = mmu_max(place->track->cut, place->process->track.cut);

	if (cut && time - place->mmu->kept.longest < cut)
		doubt(place, mmu_max(time, cut));
}

static int log_pause(const struct place *place, struct mmu_pause pause)
{
	if (mmu_log_add(&place->track->log, pause) < 0) {
		doubt(place, pause.end);
		return -ENOSPC;
	}
	if (pause.end != MMU_OPEN)
		place->track->last_end = mmu_max(place->track->last_end, pause.end);
	return 0;
}

static int add(const struct place *place, struct mmu_pause pause)
{
	struct mmu_process *process = place->process;

	if (pause.end < pause.start)
		return 0; /* It was over before the last reset. */
	check_reach(place, pause.start);
	if (pause.end <= place->track->cut)
		return -ETIME;
	process->since = mmu_min(process->since, pause.start);
	process->app->since = mmu_min(process->app->since, pause.start);
	prepare(place, pause.start);
	return log_pause(place, pause);
}

/* Gives a logged pause another end; one before its start takes it out. */
static int set_end(const struct place *place, struct mmu_pause *logged, int64_t end)
{
	int64_t changed = mmu_max(mmu_min(end, logged->end), logged->start);

	if (end > logged->end)
		check_reach(place, changed);
	prepare(place, changed);
	/* The worst windows of the history cannot be made better again. */
	if (end < logged->end && changed < place->track->folded)
		doubt(place, mmu_min(logged->end, place->mmu->calendar.now));
	mmu_log_remove(&place->track->log, *logged);
	logged->end = end;
	return end < logged->start ? 0 : log_pause(place, *logged);
}

bool mmu_track_may_have_missed_end(const struct mmu_process *process, const struct mmu_track *track)
{
	for (size_t i = 0; i < track->n_halves; i++)
		if (track->halves[i].state == HALF_OPEN && track->halves[i].start <= process->lost)
			return true;
	return false;
}

int64_t mmu_track_open_since(const struct mmu_track *track)
{
	int64_t since = MMU_LATEST;

	for (size_t i = 0; i < track->n_halves; i++)
		if (track->halves[i].state == HALF_OPEN)
			since = mmu_min(since, track->halves[i].logged.start);
	return since;
}

static void half_remove(struct mmu_track *track, struct mmu_half *half)
{
	*half = track->halves[--track->n_halves];
}

static int half_add(const struct place *place, struct mmu_half half)
{
	struct mmu_track *track = place->track;
	int64_t stale = place->mmu->calendar.now - EARLY_WAIT;
	struct mmu_half *halves;

	for (size_t i = track->n_halves; i-- > 0;)
		if (track->halves[i].state == HALF_EARLY && track->halves[i].logged.end < stale)
			half_remove(track, &track->halves[i]);
	halves = track->n_halves < HALVES_MAX
			 ? reallocarray(track->halves, track->n_halves + 1, sizeof(*halves))
			 : NULL;
	if (!halves) {
		/* Its other step may now be misread, as if this one had been lost. */
		place->process->lost = place->mmu->calendar.now + MMU_LATE;
		doubt(place, place->mmu->calendar.now);
		return -ENOSPC;
	}
	track->halves = halves;
	halves[track->n_halves++] = half;
	return 0;
}

/* The step that pairs with this one, if it has come. */
static struct mmu_half *half_find(struct mmu_track *track, const struct mmu_half *step)
{
	for (size_t i = 0; i < track->n_halves; i++) {
		struct mmu_half *half = &track->halves[i];

		if (half->start == step->start && half->thread == step->thread &&
		    half->series == step->series &&
		    (half->state == HALF_EARLY) != (step->state == HALF_EARLY))
			return half;
	}
	return NULL;
}

/* `owner_end` is when its thread or process ended, or 0. */
static int take_open(const struct place *place, struct mmu_half step, int64_t owner_end)
{
	struct mmu_half *early = half_find(place->track, &step);
	int r;

	if (early) {
		half_remove(place->track, early);
		return 0;
	}
	if (owner_end) {
		step.state = HALF_CUT;
		step.logged.end = mmu_max(owner_end, step.logged.start);
	}
	/* First, so that prepare() still sees whether the track was idle. */
	prepare(place, step.logged.start);
	r = half_add(place, step);
	return r < 0 ? r : add(place, step.logged);
}

/* step.logged is the whole pause, or ends at 0 if it is cancelled. */
static int take_end(const struct place *place, struct mmu_half step)
{
	struct mmu_pause whole = step.logged;
	struct mmu_half *open;
	int r;

	step.state = HALF_EARLY;
	open = half_find(place->track, &step);
	if (!open) {
		step.logged.end = place->mmu->calendar.now;
		(void)half_add(place, step); /* It has left a doubt if it failed. */
		return add(place, whole);
	}
	/* While it is still listed as open, the track counts as busy. */
	r = set_end(place, &open->logged, whole.end);
	half_remove(place->track, open);
	return r;
}

void mmu_track_cut_short(struct mmu *mmu, struct mmu_process *process, struct mmu_track *track,
			 int64_t time)
{
	struct place place = { mmu, process, track };

	if (mmu_track_may_have_missed_end(process, track))
		doubt(&place, time);
	for (size_t i = 0; i < track->n_halves; i++) {
		struct mmu_half *half = &track->halves[i];

		if (half->state != HALF_OPEN)
			continue;
		(void)set_end(&place, &half->logged, mmu_max(time, half->logged.start));
		half->state = HALF_CUT;
	}
}

void mmu_track_reset(struct mmu *mmu, struct mmu_process *process, struct mmu_track *track)
{
	struct place place = { mmu, process, track };
	int64_t reset = process->app->reset;

	mmu_log_done(&track->log);
	mmu_history_clear(&track->history);
	track->frontier = track->folded = track->last_end = track->cut = track->doubt = 0;
	process->version += process->version != 0;
	for (size_t i = track->n_halves; i-- > 0;) {
		struct mmu_half *half = &track->halves[i];

		if (half->state == HALF_CUT) {
			half_remove(track, half);
		} else if (half->state == HALF_OPEN) {
			half->logged.start = mmu_max(half->logged.start, reset);
			(void)add(&place, half->logged);
		}
	}
}

/* The pause was written after this. */
static int64_t written_after(const struct mmu *mmu, const struct mmu_process *process)
{
	if (process->found < mmu->calendar.now)
		return mmu->tick_before;
	return mmu_min(process->start, mmu->calendar.now);
}

static int take(const struct place *place, uint64_t kind_of_step, struct mmu_half step,
		int64_t owner_end)
{
	int64_t ahead = place->mmu->calendar.now + MMU_LATE;
	bool is_late = step.logged.end + MMU_LATE < written_after(place->mmu, place->process);
	int r;

	if (kind_of_step == BATCH_PAUSE_CANCEL)
		step.logged.end = 0;
	else if (kind_of_step == BATCH_PAUSE_OPEN)
		step.logged.end = MMU_OPEN;
	/* Taken at its word, it would hold the MMU at 0 until that far time. */
	if (step.logged.start > ahead || (step.logged.end > ahead && step.logged.end != MMU_OPEN)) {
		doubt(place, place->mmu->calendar.now);
		step.logged.end = 0;
		if (kind_of_step == BATCH_PAUSE_CLOSE)
			(void)take_end(place, step);
		return -ETIME;
	}
	if (kind_of_step == BATCH_PAUSE_OPEN)
		return take_open(place, step, owner_end);
	if (kind_of_step != BATCH_PAUSE_WHOLE)
		return take_end(place, step);
	r = add(place, step.logged);
	if (!is_late || step.logged.end < step.logged.start)
		return r;
	doubt(place, step.logged.end);
	return -ETIME;
}

static struct mmu_thread *staller(struct mmu *mmu, struct mmu_process *process, uint64_t id)
{
	struct mmu_thread *thread = process->n_rowless < ROWLESS_MAX
					    ? mmu_thread_obtain(mmu, process, id)
					    : mmu_thread_find(mmu, process->entry.id, id);

	if (thread)
		mmu_thread_set_stalled(process, thread);
	return thread;
}

int mmu_pause(struct mmu *mmu, uint64_t process_id, uint64_t thread_id,
	      const struct batch_pause *item, enum shm_phase_kind kind, const char *phase)
{
	struct mmu_process *process = mmu_process_find(mmu, process_id);
	struct mmu_half step = { .series = item->item.series, .thread = thread_id };
	struct place place = { .mmu = mmu, .process = process };
	int64_t owner_end;

	if (!process || process->is_released || kind == SHM_CONCURRENT)
		return 0;
	place.track = &process->track;
	owner_end = process->end;
	if (kind == SHM_STALL) {
		struct mmu_thread *thread = staller(mmu, process, thread_id);

		if (!thread) {
			process->stall_doubt = mmu_max(process->stall_doubt, mmu->calendar.now);
			return -ENOSPC;
		}
		place.track = &thread->track;
		owner_end = thread->end ? thread->end : owner_end;
	}
	step.start = mmu_time(mmu, item->start);
	step.logged = (struct mmu_pause){ mmu_max(step.start, process->app->reset),
					  mmu_time(mmu, item->end),
					  mmu_phases_number(&process->app->phases, phase) };
	return take(&place, item->step, step, owner_end);
}
