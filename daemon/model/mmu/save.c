/* Saves and loads all but the watches, whose requests end with the daemon. */
#include "daemon/model/mmu/state.h"
#include "proto/mmu_curve.h"

#include <errno.h>
#include <stdlib.h>

#define SAVE_VERSION 1

/* Lists have this before each item, and its opposite at the end. */
#define MORE true

struct loader {
	struct mmu *mmu;
	struct decoder *in;
	struct mmu_app *app;
};

static void save_time(struct encoder *out, int64_t time)
{
	encode_uint(out, (uint64_t)time);
}

static int64_t load_time(struct decoder *in)
{
	return (int64_t)decode_below(in, MMU_TIME_MAX + 2 * MMU_WINDOW_MAX_NS);
}

/* Returns `made`, and fails the load if that is NULL. */
static void *need(struct decoder *in, void *made)
{
	if (!made)
		decoder_fail(in, -ENOMEM);
	return made;
}

static void check(struct decoder *in, bool holds)
{
	if (!holds)
		decoder_fail(in, -EBADMSG);
}

/* Starts are saved as steps from the one before, which are short. */
static void save_pause(struct encoder *out, const struct mmu_pause *pause, int64_t before)
{
	encode_int(out, pause->start - before);
	encode_int(out, pause->end - pause->start);
	encode_uint(out, pause->phase);
}

static int64_t load_step(struct decoder *in, int64_t from, int64_t limit)
{
	int64_t step = decode_int(in);

	check(in, step >= -from && step <= limit - from);
	return in->error ? 0 : from + step;
}

static struct mmu_pause load_pause(const struct loader *loader, int64_t before)
{
	struct mmu_pause pause;

	pause.start = load_step(loader->in, before, MMU_TIME_MAX);
	pause.end = load_step(loader->in, pause.start, MMU_OPEN);
	pause.phase = (uint32_t)decode_below(loader->in, loader->app->phases.n + 1);
	check(loader->in, pause.start > 0 && (pause.end <= MMU_TIME_MAX || pause.end == MMU_OPEN));
	return pause;
}

static void save_history(struct encoder *out, const struct mmu_history *history)
{
	save_time(out, history->since);
	for (const struct mmu_cell *cell = history->cells; cell; cell = cell->next) {
		if (cell->tier == MMU_TIER_WATCH)
			continue;
		encode_bool(out, MORE);
		encode_uint(out, cell->tier);
		save_time(out, cell->key);
		encode_uint(out, cell->sum.pauses);
		encode_uint(out, cell->sum.paused);
		for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++) {
			const struct mmu_worst *worst = &cell->sum.worst[slot];

			save_time(out, worst->paused);
			if (!worst->paused)
				continue;
			save_time(out, worst->end);
			encode_uint(out, worst->phase);
		}
	}
	encode_bool(out, !MORE);
}

static void load_history(const struct loader *loader, struct mmu_history *history)
{
	struct decoder *in = loader->in;
	size_t n_cells = 0;

	history->since = load_time(in);
	while (decode_bool(in) == MORE) {
		unsigned tier = (unsigned)decode_below(in, HORIZONS);
		struct mmu_cell *cell = need(in, mmu_history_cell(history, tier, load_time(in)));

		check(in, ++n_cells <= UINT16_MAX);
		if (!cell)
			return;
		cell->sum.pauses = decode_uint(in);
		cell->sum.paused = decode_uint(in);
		for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++) {
			struct mmu_worst *worst = &cell->sum.worst[slot];

			worst->paused = load_time(in);
			check(in, worst->paused <= loader->mmu->kept.window[slot]);
			if (!worst->paused)
				continue;
			worst->end = load_time(in);
			worst->phase = decode_u32(in);
		}
	}
}

static void save_track(struct encoder *out, const struct mmu_track *track)
{
	const struct mmu_log *log = &track->log;

	save_time(out, track->frontier);
	save_time(out, track->folded);
	save_time(out, track->last_end);
	save_time(out, track->cut);
	save_time(out, track->doubt);
	save_history(out, &track->history);
	encode_uint(out, log->n_pauses);
	for (size_t i = 0; i < log->n_pauses; i++)
		save_pause(out, &log->pauses[i], i ? log->pauses[i - 1].start : 0);
	encode_uint(out, track->n_halves);
	for (size_t i = 0; i < track->n_halves; i++) {
		const struct mmu_half *half = &track->halves[i];

		encode_uint(out, half->state);
		encode_uint(out, half->series);
		encode_uint(out, half->thread);
		save_time(out, half->start);
		save_pause(out, &half->logged, half->start);
	}
}

static void load_halves(const struct loader *loader, struct mmu_track *track)
{
	struct decoder *in = loader->in;
	size_t n = decode_count(in);

	if (!n || !(track->halves = need(in, calloc(n, sizeof(*track->halves)))))
		return;
	while (track->n_halves < n && !in->error) {
		struct mmu_half *half = &track->halves[track->n_halves++];

		half->state = (enum mmu_half_state)decode_below(in, HALF_STATES);
		half->series = decode_u32(in);
		half->thread = decode_uint(in);
		half->start = load_time(in);
		half->logged = load_pause(loader, half->start);
	}
}

static void load_track(const struct loader *loader, struct mmu_track *track)
{
	struct decoder *in = loader->in;
	struct mmu_pause pause = { 0 };
	int64_t ahead = loader->mmu->calendar.now + 2 * MMU_LATE;

	track->frontier = load_time(in);
	track->folded = load_time(in);
	track->last_end = load_time(in);
	track->cut = load_time(in);
	track->doubt = load_time(in);
	/* Else folding, or unfolding, would step through the years between. */
	check(in, track->last_end <= ahead && track->frontier <= ahead + MMU_KEPT_WINDOW_MAX);
	load_history(loader, &track->history);
	for (size_t n = decode_count(in); n && !in->error; n--) {
		pause = load_pause(loader, pause.start);
		check(in, pause.end >= pause.start);
		if (!in->error && mmu_log_add(&track->log, pause) < 0)
			decoder_fail(in, -ENOMEM);
	}
	load_halves(loader, track);
}

static void save_threads(struct encoder *out, const struct mmu_threads *list)
{
	const struct mmu_thread *thread;

	TAILQ_FOREACH(thread, list, link) {
		encode_bool(out, MORE);
		encode_uint(out, thread->entry.id);
		encode_uint(out, thread->state);
		encode_uint(out, thread->type);
		encode_uint(out, thread->group);
		save_time(out, thread->end);
		encode_bool(out, thread->has_stalled);
		if (thread->has_stalled)
			save_track(out, &thread->track);
	}
}

static void load_thread(const struct loader *loader, struct mmu_process *process)
{
	struct decoder *in = loader->in;
	uint64_t id = decode_uint(in);
	struct mmu_thread *thread;

	check(in, !mmu_thread_find(loader->mmu, process->entry.id, id));
	if (in->error || !(thread = need(in, mmu_thread_obtain(loader->mmu, process, id))))
		return;
	thread->state = (enum mmu_thread_state)decode_below(in, THREAD_STATES);
	thread->type = decode_uint(in);
	thread->group = decode_uint(in);
	thread->end = load_time(in);
	if (!decode_bool(in))
		return;
	mmu_thread_set_stalled(process, thread);
	load_track(loader, &thread->track);
	process->farthest = mmu_max(process->farthest, thread->track.frontier);
}

static void save_sets(struct encoder *out, const struct mmu_sets *list)
{
	const struct mmu_set *set;

	LIST_FOREACH(set, list, link) {
		encode_bool(out, MORE);
		encode_uint(out, set->entry.id);
		encode_bool(out, set->has_declared);
		save_track(out, &set->remains);
	}
	encode_bool(out, !MORE);
}

/* The app's if `process` is NULL. */
static void load_sets(const struct loader *loader, struct mmu_process *process)
{
	struct decoder *in = loader->in;

	while (decode_bool(in) == MORE) {
		uint64_t id = decode_uint(in);
		struct mmu_set *set;

		check(in, id && !mmu_set_find(loader->mmu, process ? process->entry.id : 0, id));
		if (in->error ||
		    !(set = need(in, mmu_set_obtain(loader->mmu, loader->app, process, id))))
			return;
		set->has_declared = decode_bool(in);
		load_track(loader, &set->remains);
	}
}

/* The order of these two lists is that of the saved fields. */
#define PROCESS_FLAGS(p)                                                                   \
	{                                                                                  \
		&(p)->has_declared, &(p)->clock_unsure, &(p)->pauses_off, &(p)->stalls_off \
	}
#define PROCESS_TIMES(p)                                                                         \
	{                                                                                        \
		&(p)->start, &(p)->since, &(p)->end, &(p)->found, &(p)->lost, &(p)->stall_doubt, \
			&(p)->stray, &(p)->retired                                               \
	}

static void save_process(struct encoder *out, const struct mmu_process *process)
{
	const bool *flags[] = PROCESS_FLAGS(process);
	const int64_t *times[] = PROCESS_TIMES(process);

	encode_bool(out, MORE);
	encode_uint(out, process->entry.id);
	for (size_t i = 0; i < sizeof(flags) / sizeof(flags[0]); i++)
		encode_bool(out, *flags[i]);
	for (size_t i = 0; i < sizeof(times) / sizeof(times[0]); i++)
		save_time(out, *times[i]);
	save_track(out, &process->track);
	save_sets(out, &process->sets);
	save_threads(out, &process->threads);
	save_threads(out, &process->stallers);
	encode_bool(out, !MORE);
	encode_bool(out, process->is_released);
}

static void load_process_fields(struct decoder *in, struct mmu_process *process)
{
	bool *flags[] = PROCESS_FLAGS(process);
	int64_t *times[] = PROCESS_TIMES(process);

	for (size_t i = 0; i < sizeof(flags) / sizeof(flags[0]); i++)
		*flags[i] = decode_bool(in);
	for (size_t i = 0; i < sizeof(times) / sizeof(times[0]); i++)
		*times[i] = load_time(in);
}

static void load_process(const struct loader *loader)
{
	struct decoder *in = loader->in;
	struct mmu *mmu = loader->mmu;
	uint64_t id = decode_uint(in);
	struct mmu_process *process;

	check(in, id && !mmu_process_find(mmu, id));
	if (in->error || !(process = need(in, mmu_process_new(mmu, loader->app, id))))
		return;
	load_process_fields(in, process);
	load_track(loader, &process->track);
	process->version = process->track.log.n_pauses || process->track.cut;
	process->farthest = process->track.frontier;
	load_sets(loader, process);
	while (decode_bool(in) == MORE)
		load_thread(loader, process);
	if (decode_bool(in))
		mmu_process_unrow(mmu, process);
	mmu_process_charge(process);
	if (process->version || process->n_stallers)
		mmu_process_activate(mmu, process);
}

static void save_app(struct encoder *out, const struct mmu_app *app)
{
	const struct mmu_process *process;

	encode_bool(out, MORE);
	encode_uint(out, app->entry.id);
	encode_uint(out, app->user->uid);
	encode_bool(out, app->has_declared);
	save_time(out, app->since);
	save_time(out, app->reset);
	encode_uint(out, app->phases.n);
	for (uint32_t number = 1; number <= app->phases.n; number++)
		encode_string(out, mmu_phases_name(&app->phases, number));
	save_track(out, &app->remains);
	save_sets(out, &app->sets);
	TAILQ_FOREACH(process, &app->processes, link)
		save_process(out, process);
	TAILQ_FOREACH(process, &app->released, link)
		save_process(out, process);
	encode_bool(out, !MORE);
}

static void load_app(struct mmu *mmu, struct decoder *in)
{
	uint64_t id = decode_uint(in);
	uint32_t uid = decode_u32(in);
	struct mmu_app *app;

	check(in, !mmu_app_find(mmu, id));
	if (in->error || !(app = need(in, mmu_app_obtain(mmu, id, uid))))
		return;
	app->has_declared = decode_bool(in);
	app->since = load_time(in);
	app->reset = load_time(in);
	for (size_t n = decode_count(in), number = 1; number <= n && !in->error; number++)
		check(in, mmu_phases_number(&app->phases, decode_string(in)) == number);
	load_track(&(struct loader){ mmu, in, app }, &app->remains);
	load_sets(&(struct loader){ mmu, in, app }, NULL);
	while (decode_bool(in) == MORE)
		load_process(&(struct loader){ mmu, in, app });
}

void mmu_save(const struct mmu *mmu, struct encoder *encoder)
{
	const struct mmu_user *user;
	const struct mmu_app *app;

	encode_uint(encoder, SAVE_VERSION);
	save_time(encoder, mmu->calendar.now);
	save_time(encoder, mmu->tick_before);
	save_time(encoder, mmu->boot);
	for (size_t slot = MMU_USUAL_WINDOWS; slot < MMU_KEPT_MAX; slot++) {
		save_time(encoder, mmu->kept.window[slot]);
		save_time(encoder, mmu->kept.since[slot]);
	}
	LIST_FOREACH(user, &mmu->users, link)
		LIST_FOREACH(app, &user->apps, link)
			save_app(encoder, app);
	encode_bool(encoder, !MORE);
}

void mmu_load(struct mmu *mmu, struct decoder *decoder)
{
	uint64_t wanted[MMU_KEPT_MAX];
	size_t n_wanted = 0;

	decode_version(decoder, SAVE_VERSION);
	mmu->calendar.now = (int64_t)decode_below(decoder, MMU_TIME_MAX + 1);
	mmu->tick_before = load_time(decoder);
	mmu->boot = (int64_t)decode_below(decoder, (uint64_t)mmu->calendar.now + 1);
	for (size_t slot = MMU_USUAL_WINDOWS; slot < MMU_KEPT_MAX; slot++) {
		if (mmu->kept.window[slot])
			wanted[n_wanted++] = (uint64_t)mmu->kept.window[slot];
		mmu->kept.window[slot] = (int64_t)decode_below(decoder, MMU_KEPT_WINDOW_MAX + 1);
		mmu->kept.since[slot] = load_time(decoder);
	}
	while (decode_bool(decoder) == MORE)
		load_app(mmu, decoder);
	/* The settings may have changed since. They fitted before, so this cannot fail. */
	(void)mmu_keep(mmu, wanted, n_wanted);
}
