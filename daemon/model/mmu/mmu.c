/* Follows the settings, and the lives of apps, processes and threads. */
#include "daemon/model/app.h"
#include "daemon/model/client.h"
#include "daemon/model/mmu/records.h"
#include "proto/mmu_curve.h"

#include <errno.h>
#include <stdlib.h>

#define UNWATCHED (2 * MMU_SECOND) /* Far longer than from one tick to the next. */

static void clear_slot(struct pause_record *record, void *slot)
{
	mmu_history_clear_slot(&record->history, *(size_t *)slot);
}

static bool is_listed(const struct config_numbers *windows, int64_t window)
{
	for (size_t i = 0; i < windows->n; i++)
		if (windows->items[i] == (uint64_t)window)
			return true;
	return false;
}

/* A window that stays keeps its slot, and so its past. */
int mmu_configure(struct model *model)
{
	const struct config_numbers *windows = &model->config->mmu.windows;
	struct mmu *mmu = &model->mmu;
	struct mmu_kept kept = mmu->kept;
	int r = 0;

	mmu->pauses_kept = model->config->mmu.pauses;
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		if (slot < MMU_USUAL_WINDOWS)
			kept.window[slot] = (int64_t)mmu_usual_windows[slot];
		else if (!is_listed(windows, kept.window[slot]))
			kept.window[slot] = 0;
	for (size_t i = 0; i < windows->n; i++) {
		int free_slot = mmu_kept_slot(&kept, 0);

		if (mmu_kept_slot(&kept, (int64_t)windows->items[i]) >= 0)
			continue;
		if (free_slot < 0) {
			r = -E2BIG;
			break;
		}
		kept.window[free_slot] = (int64_t)windows->items[i];
		kept.since[free_slot] = mmu->clock.now;
	}
	kept.longest = 0;
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++) {
		mmu_extend(&kept.longest, kept.window[slot]);
		if (kept.window[slot] != mmu->kept.window[slot])
			for (struct app *app = app_seek(model, ""); app; app = app_next(app))
				records_each(app, clear_slot, &slot);
	}
	mmu->kept = kept;
	return r;
}

void mmu_skip(struct mmu *mmu, uint64_t ns)
{
	/* A wall clock that is wrong by decades must not use up the range of times. */
	mmu->boot += (int64_t)(ns < MMU_WINDOW_MAX_NS ? ns : MMU_WINDOW_MAX_NS);
}

void mmu_process_declare(struct model *model, struct process *process, bool clock_unsure)
{
	struct app *app = app_of(&process->owner);

	if (!process->pauses) {
		if (!app_pauses_get(app) ||
		    !process_pauses_new(&model->mmu, app, process->owner.id, process))
			return;
		process->pauses->since =
			mmu_time(&model->mmu, model_mono(model, process->owner.birth.start));
		app->pauses->since = mmu_min(app->pauses->since, process->pauses->since);
	}
	process->pauses->clock_unsure |= clock_unsure;
	if (clock_unsure)
		process_pauses_set_active(process->pauses, true);
}

static void set_switches(struct process_pauses *process, bool pauses_off, bool stalls_off,
			 int64_t time)
{
	if (process->pauses_off)
		mmu_extend(&process->record.inexact_until, time);
	if (process->stalls_off)
		mmu_extend(&process->stalls_inexact_until, time);
	process->pauses_off = pauses_off;
	process->stalls_off = stalls_off;
}

void mmu_process_switch(struct process *process, bool pauses_off, bool stalls_off)
{
	struct process_pauses *pauses = process->pauses;

	if (!pauses || pauses->end)
		return;
	set_switches(pauses, pauses_off, stalls_off, pauses->mmu->clock.now);
	process_pauses_set_active(pauses, true);
}

void mmu_process_join(struct process *process, struct owner *app_group)
{
	if (process->pauses)
		process_pauses_add_group(process->pauses, app_group);
}

/* An end that is not known, or is claimed for the future, is the tick that showed it. */
static int64_t end_time(const struct mmu *mmu, uint64_t time)
{
	int64_t now = mmu_max(mmu->clock.now, 1), end = mmu_time(mmu, time);

	return time && end <= now + MMU_LATE ? end : now;
}

static void end_record(struct pause_record *record, int64_t time)
{
	int64_t now = record->process->mmu->clock.now;

	/* Of a process that was killed while nobody looked, we have only the last sign of life. */
	if (time < now - UNWATCHED && record_open_since(record) < MMU_LATEST)
		mmu_extend(&record->inexact_until, now);
	record_cut_short(record, time);
}

void mmu_process_end(struct process *process, uint64_t time)
{
	struct process_pauses *pauses = process->pauses;

	if (!pauses || pauses->end)
		return;
	pauses->end = end_time(pauses->mmu, time);
	set_switches(pauses, false, false, pauses->end);
	if (pauses->clock_unsure)
		pauses->record.inexact_until =
			mmu_max(pauses->mmu->clock.now, pauses->record.last_end);
	pauses->clock_unsure = false;
	end_record(&pauses->record, pauses->end);
	EACH_THREAD_STALLS(thread, pauses)
		end_record(&thread->record, pauses->end);
}

static void visit_unended(const struct pause_record *record, int64_t end,
			  mmu_unended_visitor *visit, void *context)
{
	for (size_t i = 0; i < record->n_unmatched; i++) {
		const struct unmatched_pause *step = &record->unmatched[i];

		if (step->state != UNMATCHED_EARLY && step->start > record->process->lost_until)
			visit(context, step->thread, step->series,
			      (uint64_t)mmu_max(mmu_min(step->logged.end, end) - step->start, 0));
	}
}

void mmu_each_unended(const struct process *process, uint64_t time, mmu_unended_visitor *visit,
		      void *context)
{
	const struct process_pauses *pauses = process->pauses;

	if (!pauses)
		return;
	visit_unended(&pauses->record, end_time(pauses->mmu, time), visit, context);
	EACH_THREAD_STALLS(thread, pauses) {
		visit_unended(&thread->record, end_time(pauses->mmu, time), visit, context);
	}
}

static uint64_t count_open(const struct pause_record *record, const struct client *client,
			   uint32_t handle, int64_t *oldest)
{
	uint64_t n = 0;

	for (size_t i = 0; i < record->n_unmatched; i++) {
		const struct unmatched_pause *step = &record->unmatched[i];

		if (step->state == UNMATCHED_OPEN && step->series == handle &&
		    step->thread == client_thread_id(client, step->thread) &&
		    step->start > record->process->lost_until) {
			*oldest = mmu_min(*oldest, step->start);
			n++;
		}
	}
	return n;
}

uint64_t mmu_count_open(const struct client *client, uint32_t handle, uint64_t *ret_oldest)
{
	const struct process_pauses *pauses = client->process->pauses;
	int64_t oldest = MMU_LATEST;
	uint64_t n;

	if (!pauses)
		return 0;
	n = count_open(&pauses->record, client, handle, &oldest);
	EACH_THREAD_STALLS(thread, pauses) {
		n += count_open(&thread->record, client, handle, &oldest);
	}
	if (n > 0)
		*ret_oldest = (uint64_t)(oldest - pauses->mmu->boot);
	return n;
}

void mmu_process_release(struct process *process)
{
	struct process_pauses *pauses = process->pauses;

	if (!pauses)
		return;
	mmu_process_end(process, 0);
	process_pauses_expire(pauses);
	process_pauses_charge(pauses);
	mmu_retire_processes(pauses->app, false);
}

static struct thread_stalls *stalls_of(const struct thread *thread)
{
	const struct process_pauses *process = process_of(&thread->owner)->pauses;

	return process ? thread_stalls_find(process, thread->owner.id) : NULL;
}

void mmu_thread_update(struct thread *thread)
{
	struct thread_stalls *stalls = stalls_of(thread);

	if (stalls)
		thread_stalls_set_owner(stalls, thread);
}

void mmu_thread_end(struct thread *thread, uint64_t time)
{
	struct thread_stalls *stalls = stalls_of(thread);

	if (!stalls || stalls->end)
		return;
	stalls->end = end_time(stalls->record.process->mmu, time);
	end_record(&stalls->record, stalls->end);
}

void mmu_thread_release(struct thread *thread)
{
	struct thread_stalls *stalls = stalls_of(thread);

	if (!stalls)
		return;
	thread_stalls_set_owner(stalls, NULL);
	process_pauses_set_active(stalls->record.process, true);
}

void mmu_group_release(struct owner *group)
{
	/* Expired processes may still point to it. */
	if (group->app_group == group && app_of(group)->pauses)
		mmu_retire_processes(app_of(group), true);
	if (group->retired_pauses)
		record_done(group->retired_pauses);
	free(group->retired_pauses);
}

void mmu_app_release(struct app *app)
{
	struct app_pauses *pauses = app->pauses;

	if (!pauses)
		return;
	mmu_retire_processes(app, true);
	record_done(&pauses->retired);
	record_done(&pauses->any_thread);
	mmu_phases_done(&pauses->phases);
	free(pauses);
	app->pauses = NULL;
}

void mmu_lost(struct process *process, uint64_t time)
{
	struct process_pauses *pauses = process->pauses;
	int64_t until = pauses ? end_time(pauses->mmu, time) : 0;

	if (!pauses || until < pauses->app->pauses->reset)
		return;
	process_pauses_touch(pauses, mmu_min(until, pauses->mmu->tick_before));
	mmu_extend(&pauses->lost_until, until);
	mmu_extend(&pauses->record.inexact_until, until);
}

static void reset_record(struct pause_record *record, void *context)
{
	(void)context;
	record_reset(record);
}

void mmu_reset(const struct mmu *mmu, struct app *app)
{
	if (!app->pauses)
		return;
	app->pauses->reset = mmu->clock.now;
	EACH_PROCESS_PAUSES(process, app)
		process->stalls_inexact_until = process->groups_inexact_until = process->farthest =
			0;
	records_each(app, reset_record, NULL);
	EACH_PROCESS_PAUSES(process, app)
		process_pauses_charge(process);
	mmu_retire_processes(app, false);
}
