/* Saves and loads the records of pauses. */
#include "daemon/model/mmu/save.h"

#include "daemon/model/process.h"
#include "daemon/model/saved.h"
#include "proto/mmu_curve.h"

#include <errno.h>
#include <stdlib.h>

static void save_time(struct buffer *out, int64_t time)
{
	encode_uint(out, (uint64_t)time);
}

int64_t mmu_load_time(struct decoder *in)
{
	return (int64_t)decode_below(in, MMU_TIME_MAX + 2 * MMU_WINDOW_MAX_NS);
}

/* Starts are saved as steps from the one before, which are short. */
static void save_pause(struct buffer *out, const struct mmu_pause *pause, int64_t before)
{
	encode_int(out, pause->start - before);
	encode_int(out, pause->end - pause->start);
	encode_uint(out, pause->phase);
}

static int64_t load_step(struct decoder *in, int64_t from, int64_t limit)
{
	int64_t step = decode_int(in);

	(void)load_check(in, step >= -from && step <= limit - from);
	return in->error ? 0 : from + step;
}

static struct mmu_pause load_pause(const struct app *app, struct decoder *in, int64_t before)
{
	struct mmu_pause pause;

	pause.start = load_step(in, before, MMU_TIME_MAX);
	pause.end = load_step(in, pause.start, MMU_OPEN);
	pause.phase = (uint32_t)decode_below(in, app->pauses->phases.n + 1);
	(void)load_check(in,
			 pause.start > 0 && (pause.end <= MMU_TIME_MAX || pause.end == MMU_OPEN));
	return pause;
}

static void save_history(struct buffer *out, const struct mmu_history *history)
{
	save_time(out, history->since);
	for (const struct mmu_period *period = history->periods; period; period = period->next) {
		if (period->horizon == MMU_INTERVAL)
			continue;
		encode_bool(out, true);
		encode_uint(out, period->horizon);
		save_time(out, period->key);
		encode_uint(out, period->sum.pauses);
		encode_uint(out, period->sum.paused);
		for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++) {
			const struct mmu_worst *worst = &period->sum.worst[slot];

			save_time(out, worst->paused);
			if (!worst->paused)
				continue;
			save_time(out, worst->end);
			encode_uint(out, worst->phase);
		}
	}
	encode_bool(out, false);
}

static void load_history(const struct mmu *mmu, struct decoder *in, struct mmu_history *history)
{
	size_t n_periods = 0;

	history->since = mmu_load_time(in);
	while (decode_bool(in)) {
		unsigned horizon = (unsigned)decode_below(in, HORIZONS);
		struct mmu_period *period = mmu_history_period(history, horizon, mmu_load_time(in));

		if (!load_made(in, period) || !load_check(in, ++n_periods <= UINT16_MAX))
			return;
		period->sum.pauses = decode_uint(in);
		period->sum.paused = decode_uint(in);
		for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++) {
			struct mmu_worst *worst = &period->sum.worst[slot];

			worst->paused = mmu_load_time(in);
			(void)load_check(in, worst->paused <= mmu->kept.window[slot]);
			if (!worst->paused)
				continue;
			worst->end = mmu_load_time(in);
			worst->phase = decode_u32(in);
		}
	}
}

static void save_record(struct buffer *out, const struct pause_record *record)
{
	const struct mmu_log *log = &record->log;

	save_time(out, record->frontier);
	save_time(out, record->folded);
	save_time(out, record->last_end);
	save_time(out, record->forgotten_until);
	save_time(out, record->inexact_until);
	save_history(out, &record->history);
	encode_uint(out, log->n_pauses);
	for (size_t i = 0; i < log->n_pauses; i++)
		save_pause(out, &log->pauses[i], i ? log->pauses[i - 1].start : 0);
	encode_uint(out, record->n_unmatched);
	for (size_t i = 0; i < record->n_unmatched; i++) {
		const struct unmatched_pause *step = &record->unmatched[i];

		encode_uint(out, step->state);
		encode_uint(out, step->series);
		encode_uint(out, step->thread);
		save_time(out, step->start);
		save_pause(out, &step->logged, step->start);
	}
}

static void load_unmatched(const struct app *app, struct decoder *in, struct pause_record *record)
{
	size_t n = decode_count(in);

	if (!n || !load_made(in, record->unmatched = calloc(n, sizeof(*record->unmatched))))
		return;
	while (record->n_unmatched < n && !in->error) {
		struct unmatched_pause *step = &record->unmatched[record->n_unmatched++];

		step->state = (enum unmatched_state)decode_below(in, UNMATCHED_STATES);
		step->series = decode_u32(in);
		step->thread = decode_uint(in);
		step->start = mmu_load_time(in);
		step->logged = load_pause(app, in, step->start);
	}
}

void mmu_load_record(const struct mmu *mmu, const struct app *app, struct pause_record *record,
		     struct decoder *in)
{
	struct mmu_pause pause = { 0 };
	int64_t ahead = mmu->clock.now + 2 * MMU_LATE;

	record->frontier = mmu_load_time(in);
	record->folded = mmu_load_time(in);
	record->last_end = mmu_load_time(in);
	record->forgotten_until = mmu_load_time(in);
	record->inexact_until = mmu_load_time(in);
	/* Else folding, or unfolding, would step through the years between. */
	(void)load_check(in, record->last_end <= ahead &&
				     record->frontier <= ahead + MMU_KEPT_WINDOW_MAX);
	load_history(mmu, in, &record->history);
	for (size_t n = decode_count(in); n && !in->error; n--) {
		pause = load_pause(app, in, pause.start);
		(void)load_check(in, pause.end >= pause.start);
		if (!in->error && mmu_log_add(&record->log, pause) < 0)
			decoder_fail(in, -ENOMEM);
	}
	load_unmatched(app, in, record);
}

void mmu_save_clock(const struct mmu *mmu, struct buffer *out)
{
	save_time(out, mmu->clock.now);
	save_time(out, mmu->tick_before);
	save_time(out, mmu->boot);
	for (size_t slot = MMU_USUAL_WINDOWS; slot < MMU_KEPT_MAX; slot++) {
		save_time(out, mmu->kept.window[slot]);
		save_time(out, mmu->kept.since[slot]);
	}
}

void mmu_load_clock(struct mmu *mmu, struct decoder *in)
{
	mmu->clock.now = (int64_t)decode_below(in, MMU_TIME_MAX + 1);
	mmu->tick_before = mmu_load_time(in);
	mmu->boot = (int64_t)decode_uint(in);
	if (mmu->boot > mmu->clock.now || mmu->boot < -MMU_TIME_MAX)
		(void)decoder_fail(in, -EBADMSG);
	for (size_t slot = MMU_USUAL_WINDOWS; slot < MMU_KEPT_MAX; slot++) {
		mmu->kept.window[slot] = (int64_t)decode_below(in, MMU_KEPT_WINDOW_MAX + 1);
		mmu->kept.since[slot] = mmu_load_time(in);
	}
}

void mmu_save_app(const struct app *app, struct buffer *out)
{
	const struct app_pauses *pauses = app->pauses;

	if (!save_more(out, pauses))
		return;
	save_time(out, pauses->since);
	save_time(out, pauses->reset);
	encode_uint(out, pauses->phases.n);
	for (uint32_t number = 1; number <= pauses->phases.n; number++)
		encode_string(out, mmu_phases_name(&pauses->phases, number));
	save_record(out, &pauses->retired);
	save_record(out, &pauses->any_thread);
	save_time(out, pauses->retired_end);
}

void mmu_load_app_fields(const struct mmu *mmu, struct app *app, struct decoder *in)
{
	struct app_pauses *pauses = app->pauses;

	pauses->since = mmu_load_time(in);
	pauses->reset = mmu_load_time(in);
	for (size_t n = decode_count(in), number = 1; number <= n && !in->error; number++)
		(void)load_check(in,
				 mmu_phases_number(&pauses->phases, decode_string(in)) == number);
	mmu_load_record(mmu, app, &pauses->retired, in);
}

void mmu_load_app(struct model *model, struct app *app, struct decoder *in)
{
	if (!decode_bool(in) || !load_made(in, app_pauses_get(app)))
		return;
	mmu_load_app_fields(&model->mmu, app, in);
	mmu_load_record(&model->mmu, app, &app->pauses->any_thread, in);
	app->pauses->retired_end = mmu_load_time(in);
}

void mmu_save_group(const struct owner *group, struct buffer *out)
{
	if (save_more(out, group->retired_pauses))
		save_record(out, group->retired_pauses);
}

void mmu_load_group(struct model *model, struct owner *group, struct decoder *in)
{
	if (decode_bool(in) && load_check(in, app_of(group)->pauses && !group->retired_pauses) &&
	    load_made(in, group_retired_get(group)))
		mmu_load_record(&model->mmu, app_of(group), group->retired_pauses, in);
}

static void save_group_name(struct buffer *out, const struct owner *app_group)
{
	if (!save_more(out, app_group))
		return;
	encode_bool(out, app_group->tier == TIER_GROUP);
	save_optional(out, app_group->name);
}

static struct owner *load_group_name(const struct model *model, const struct app *app,
				     struct decoder *in)
{
	struct owner *group;
	enum tier tier;

	if (!decode_bool(in))
		return NULL;
	tier = decode_bool(in) ? TIER_GROUP : TIER_TYPE;
	group = thread_group_find(model, &app->owner, tier, load_optional(in));
	return load_check(in, group) ? group : NULL;
}

/* The order of these two lists is that of the saved fields. */
#define PROCESS_FLAGS(p)                                               \
	{                                                              \
		&(p)->clock_unsure, &(p)->pauses_off, &(p)->stalls_off \
	}
#define PROCESS_TIMES(p)                                                              \
	{                                                                             \
		&(p)->since, &(p)->end, &(p)->lost_until, &(p)->stalls_inexact_until, \
			&(p)->groups_inexact_until, &(p)->fed_until, &(p)->unfed_from \
	}

static void save_process(struct buffer *out, const struct process_pauses *process)
{
	const bool *flags[] = PROCESS_FLAGS(process);
	const int64_t *times[] = PROCESS_TIMES(process);

	for (size_t i = 0; i < sizeof(flags) / sizeof(flags[0]); i++)
		encode_bool(out, *flags[i]);
	for (size_t i = 0; i < sizeof(times) / sizeof(times[0]); i++)
		save_time(out, *times[i]);
	save_record(out, &process->record);
	save_record(out, &process->any_thread);
	for (const struct thread_stalls *thread = thread_stalls_from(process, 0);
	     save_more(out, thread); thread = thread_stalls_next(thread)) {
		encode_uint(out, thread->id);
		encode_bool(out, thread->has_row);
		save_group_name(out, thread->groups[0]);
		save_group_name(out, thread->groups[1]);
		save_time(out, thread->end);
		save_record(out, &thread->record);
	}
}

static void load_thread(const struct model *model, struct process_pauses *process,
			struct decoder *in)
{
	uint64_t id = decode_uint(in);
	struct thread_stalls *thread;

	if (!load_check(in, !thread_stalls_find(process, id)) ||
	    !load_made(in, thread = thread_stalls_get(process, id)))
		return;
	if (decode_bool(in))
		thread_stalls_set_owner(thread, thread_find(model, process->id, id));
	thread->groups[0] = load_group_name(model, process->app, in);
	thread->groups[1] = load_group_name(model, process->app, in);
	thread->end = mmu_load_time(in);
	mmu_load_record(&model->mmu, process->app, &thread->record, in);
}

void mmu_process_loaded(struct process_pauses *process)
{
	int64_t unfed_from = process->unfed_from;

	process->farthest = process->record.frontier;
	EACH_THREAD_STALLS(thread, process)
		mmu_extend(&process->farthest, thread->record.frontier);
	process_pauses_charge(process);
	/* Its first round finds out whether there is anything to do. */
	process_pauses_touch(process, unfed_from + 1);
}

static void load_process(const struct model *model, struct process_pauses *process,
			 struct decoder *in)
{
	bool *flags[] = PROCESS_FLAGS(process);
	int64_t *times[] = PROCESS_TIMES(process);

	for (size_t i = 0; i < sizeof(flags) / sizeof(flags[0]); i++)
		*flags[i] = decode_bool(in);
	for (size_t i = 0; i < sizeof(times) / sizeof(times[0]); i++)
		*times[i] = mmu_load_time(in);
	mmu_load_record(&model->mmu, process->app, &process->record, in);
	mmu_load_record(&model->mmu, process->app, &process->any_thread, in);
	while (decode_bool(in))
		load_thread(model, process, in);
	mmu_process_loaded(process);
}

void mmu_save_process(const struct process *process, struct buffer *out)
{
	if (save_more(out, process->pauses))
		save_process(out, process->pauses);
}

void mmu_load_process(struct model *model, struct process *process, struct decoder *in)
{
	struct app *app = app_of(&process->owner);

	if (decode_bool(in) &&
	    load_check(in, app->pauses && process_pauses_may_add(app, process->owner.id)) &&
	    load_made(in, process_pauses_new(&model->mmu, app, process->owner.id, process)))
		load_process(model, process->pauses, in);
}

void mmu_save_expired(const struct app *app, struct buffer *out)
{
	for (const struct process_pauses *process = app->pauses ? TAILQ_FIRST(&app->pauses->expired)
								: NULL;
	     save_more(out, process); process = TAILQ_NEXT(process, of_expired)) {
		encode_uint(out, process->id);
		for (size_t i = 0; i < process->n_groups; i++)
			save_group_name(out, process->groups[i]);
		save_group_name(out, NULL);
		save_process(out, process);
	}
}

void mmu_load_expired(struct model *model, struct app *app, struct decoder *in)
{
	while (decode_bool(in)) {
		uint64_t id = decode_uint(in);
		struct process_pauses *process;
		struct owner *group;

		if (!load_check(in, app->pauses && process_pauses_may_add(app, id)) ||
		    !load_made(in, process = process_pauses_new(&model->mmu, app, id, NULL)))
			return;
		while ((group = load_group_name(model, app, in)))
			process_pauses_add_group(process, group);
		load_process(model, process, in);
	}
}
