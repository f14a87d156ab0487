/* Takes pauses in, whole or in two steps. */
#include "daemon/model/mmu/feed.h"
#include "daemon/model/mmu/fold.h"
#include "daemon/model/process.h"

#include <errno.h>
#include <stdlib.h>

#define UNMATCHED_MAX 4096 /* In one record. */
#define ROWLESS_MAX 65536  /* Threads of one process that are known only for their stalls. */
/* A second step waits this long for its first, which may have been lost. */
#define EARLY_WAIT (60 * MMU_SECOND)

static int64_t now_of(const struct pause_record *record)
{
	return record->process->mmu->clock.now;
}

static void make_inexact(struct pause_record *record, int64_t until)
{
	mmu_extend(&record->inexact_until, mmu_min(until, now_of(record) + MMU_LATE));
}

/* Readies the record for a change from `time` on. */
static void prepare(struct pause_record *record, int64_t time)
{
	struct process_pauses *process = record->process;

	record_unfold(record, time);
	/* An idle record's frontier stood still, with nothing to fold between there and here. */
	if (!record_is_busy(record))
		mmu_extend(&record->frontier, mmu_min(time - 1, mmu_fold_limit(process)));
	mmu_extend(&process->farthest, record->frontier);
	process->version += !record_is_of_thread(record);
	process_pauses_touch(process, time);
}

/* The windows that hold time newly paused at `time` need what came before it, too. */
static void check_reach(struct pause_record *record, int64_t time)
{
	int64_t forgotten =
		mmu_max(record->forgotten_until, record->process->record.forgotten_until);

	if (forgotten && time - record->process->mmu->kept.longest < forgotten)
		make_inexact(record, mmu_max(time, forgotten));
}

static int log_pause(struct pause_record *record, struct mmu_pause pause)
{
	mmu_feed_late(record, pause);
	if (mmu_log_add(&record->log, pause) < 0) {
		make_inexact(record, pause.end);
		return -ENOSPC;
	}
	if (pause.end != MMU_OPEN)
		mmu_extend(&record->last_end, pause.end);
	return 0;
}

static int add(struct pause_record *record, struct mmu_pause pause)
{
	struct process_pauses *process = record->process;

	if (pause.end < pause.start)
		return 0; /* It was over before the last reset. */
	check_reach(record, pause.start);
	if (pause.end <= record->forgotten_until)
		return -ETIME;
	process->since = mmu_min(process->since, pause.start);
	process->app->pauses->since = mmu_min(process->app->pauses->since, pause.start);
	prepare(record, pause.start);
	return log_pause(record, pause);
}

/* Gives a logged pause another end; one before its start takes it out. */
static int set_end(struct pause_record *record, struct mmu_pause *logged, int64_t end)
{
	int64_t changed = mmu_max(mmu_min(end, logged->end), logged->start);

	if (end > logged->end)
		check_reach(record, changed);
	prepare(record, changed);
	process_pauses_touch(record->process, logged->start);
	/* The worst windows of the history cannot be made better again. */
	if (end < logged->end && changed < record->folded)
		make_inexact(record, mmu_min(logged->end, now_of(record)));
	mmu_log_remove(&record->log, *logged);
	logged->end = end;
	return end < logged->start ? 0 : log_pause(record, *logged);
}

bool record_may_have_missed_end(const struct pause_record *record)
{
	for (size_t i = 0; i < record->n_unmatched; i++)
		if (record->unmatched[i].state == UNMATCHED_OPEN &&
		    record->unmatched[i].start <= record->process->lost_until)
			return true;
	return false;
}

int64_t record_open_since(const struct pause_record *record)
{
	int64_t since = MMU_LATEST;

	for (size_t i = 0; i < record->n_unmatched; i++)
		if (record->unmatched[i].state == UNMATCHED_OPEN)
			since = mmu_min(since, record->unmatched[i].logged.start);
	return since;
}

static void remove_step(struct pause_record *record, struct unmatched_pause *step)
{
	*step = record->unmatched[--record->n_unmatched];
}

static int keep_step(struct pause_record *record, struct unmatched_pause step)
{
	struct unmatched_pause *steps = record->unmatched;
	int64_t now = now_of(record);

	for (size_t i = record->n_unmatched; i-- > 0;)
		if (steps[i].state == UNMATCHED_EARLY && steps[i].logged.end < now - EARLY_WAIT)
			remove_step(record, &steps[i]);
	steps = record->n_unmatched < UNMATCHED_MAX
			? reallocarray(steps, record->n_unmatched + 1, sizeof(*steps))
			: NULL;
	if (!steps) {
		/* Its other step may now be misread, as if this one had been lost. */
		record->process->lost_until = now + MMU_LATE;
		make_inexact(record, now);
		return -ENOSPC;
	}
	record->unmatched = steps;
	steps[record->n_unmatched++] = step;
	return 0;
}

/* The step that pairs with this one, if it has come. */
static struct unmatched_pause *find_match(struct pause_record *record,
					  const struct unmatched_pause *step)
{
	for (size_t i = 0; i < record->n_unmatched; i++) {
		struct unmatched_pause *other = &record->unmatched[i];

		if (other->start == step->start && other->thread == step->thread &&
		    other->series == step->series &&
		    (other->state == UNMATCHED_EARLY) != (step->state == UNMATCHED_EARLY))
			return other;
	}
	return NULL;
}

/* `owner_end` is when its thread or process ended, or 0. */
static int take_open(struct pause_record *record, struct unmatched_pause step, int64_t owner_end)
{
	struct unmatched_pause *early = find_match(record, &step);
	int r;

	if (early) {
		remove_step(record, early);
		return 0;
	}
	if (owner_end) {
		step.state = UNMATCHED_CUT;
		step.logged.end = mmu_max(owner_end, step.logged.start);
	}
	/* First, so that prepare() still sees whether the record was idle. */
	prepare(record, step.logged.start);
	r = keep_step(record, step);
	return r < 0 ? r : add(record, step.logged);
}

/* step.logged is the whole pause, or ends at 0 if it is cancelled. */
static int take_end(struct pause_record *record, struct unmatched_pause step)
{
	struct mmu_pause whole = step.logged;
	struct unmatched_pause *open;
	int r;

	step.state = UNMATCHED_EARLY;
	open = find_match(record, &step);
	if (!open) {
		step.logged.end = now_of(record);
		(void)keep_step(record, step); /* A failure has made the record inexact. */
		return add(record, whole);
	}
	/* While it is still listed as open, the record counts as busy. */
	r = set_end(record, &open->logged, whole.end);
	remove_step(record, open);
	return r;
}

void record_cut_short(struct pause_record *record, int64_t time)
{
	if (record_may_have_missed_end(record))
		make_inexact(record, time);
	for (size_t i = 0; i < record->n_unmatched; i++) {
		struct unmatched_pause *step = &record->unmatched[i];

		if (step->state != UNMATCHED_OPEN)
			continue;
		(void)set_end(record, &step->logged, mmu_max(time, step->logged.start));
		step->state = UNMATCHED_CUT;
	}
}

void record_reset(struct pause_record *record)
{
	mmu_log_done(&record->log);
	mmu_history_clear(&record->history);
	record->frontier = record->folded = record->last_end = 0;
	record->forgotten_until = record->inexact_until = 0;
	if (!record->process)
		return;
	record->process->version++;
	for (size_t i = record->n_unmatched; i-- > 0;) {
		struct unmatched_pause *step = &record->unmatched[i];

		if (step->state == UNMATCHED_CUT) {
			remove_step(record, step);
		} else if (step->state == UNMATCHED_OPEN) {
			mmu_extend(&step->logged.start, record->process->app->pauses->reset);
			(void)add(record, step->logged);
		}
	}
}

/* The pause was written after `written`. */
static int take(struct pause_record *record, uint64_t kind_of_step, struct unmatched_pause step,
		int64_t written, int64_t owner_end)
{
	int64_t ahead = now_of(record) + MMU_LATE;
	int r;

	/* It ended at some time before that was noticed. */
	if (kind_of_step == BATCH_PAUSE_ABANDONED)
		make_inexact(record, step.logged.end);
	if (kind_of_step == BATCH_PAUSE_CANCEL || kind_of_step == BATCH_PAUSE_ABANDONED)
		step.logged.end = 0;
	else if (kind_of_step == BATCH_PAUSE_OPEN)
		step.logged.end = MMU_OPEN;
	/* Taken at its word, it would hold the MMU at 0 until that far time. */
	if (step.logged.start > ahead || (step.logged.end > ahead && step.logged.end != MMU_OPEN)) {
		make_inexact(record, now_of(record));
		step.logged.end = 0;
		if (kind_of_step == BATCH_PAUSE_CLOSE)
			(void)take_end(record, step);
		return -ETIME;
	}
	if (kind_of_step == BATCH_PAUSE_OPEN)
		return take_open(record, step, owner_end);
	if (kind_of_step != BATCH_PAUSE_WHOLE)
		return take_end(record, step);
	r = add(record, step.logged);
	if (step.logged.end + MMU_LATE >= written || step.logged.end < step.logged.start)
		return r;
	make_inexact(record, step.logged.end);
	return -ETIME;
}

/* NULL if there is no room. */
static struct thread_stalls *stalls_of(struct model *model, struct process_pauses *process,
				       uint64_t id)
{
	struct thread_stalls *stalls = thread_stalls_find(process, id);
	const struct thread *thread = stalls ? NULL : thread_find(model, process->id, id);

	if (stalls || (!thread && process->n_rowless >= ROWLESS_MAX))
		return stalls;
	stalls = thread_stalls_get(process, id);
	if (stalls && thread) {
		thread_stalls_set_owner(stalls, thread);
		if (thread->owner.end)
			stalls->end = mmu_time(process->mmu, model_mono(model, thread->owner.end));
	}
	return stalls;
}

int mmu_pause(struct model *model, struct process *process, uint64_t thread,
	      const struct batch_pause *item, const struct series *phase)
{
	struct unmatched_pause step = { .series = item->item.series, .thread = thread };
	struct app_pauses *app = app_of(&process->owner)->pauses;
	struct process_pauses *pauses = process->pauses;
	const struct mmu *mmu = &model->mmu;
	struct thread_stalls *stalls;
	int64_t written;

	if (!pauses)
		return -ENOSPC;
	/* A first batch holds all since the process's start. */
	written = process->owner.birth.seen < model->timeline.now
			  ? mmu->tick_before
			  : mmu_time(mmu, model_mono(model, process->owner.birth.start));
	step.start = mmu_time(mmu, item->start);
	step.logged = (struct mmu_pause){ mmu_max(step.start, app->reset), mmu_time(mmu, item->end),
					  mmu_phases_number(&app->phases, phase->key.name) };
	if (phase->key.phase_kind == SHM_PAUSE)
		return take(&pauses->record, item->step, step, written, pauses->end);
	stalls = stalls_of(model, pauses, thread);
	if (stalls)
		return take(&stalls->record, item->step, step, written,
			    stalls->end ? stalls->end : pauses->end);
	mmu_extend(&pauses->stalls_inexact_until, mmu->clock.now);
	return -ENOSPC;
}
