/* For the history: the pauses and worst windows of each second, and the pauses in a slow sample. */
#include "daemon/model/mmu/feed.h"

#include "daemon/model/app.h"
#include "daemon/model/feed.h"
#include "daemon/model/mmu/fold.h"
#include "daemon/model/process.h"
#include "daemon/model/worst_details.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define SECONDS_AT_ONCE 4096 /* For one process, after a gap. */
#define PAST_SECONDS_MAX 1000000

/* Unix ns. It is the same at every call until the clock is set. */
static int64_t wall_of(const struct model *model, int64_t time)
{
	uint64_t on_timeline = (uint64_t)(time - model->mmu.boot + model->offset);

	return (int64_t)((model_wall_at(model, model->timeline.now) + on_timeline -
			  model->timeline.now) %
			 MMU_LATEST);
}

static int64_t end_of_second(const struct model *model, int64_t from)
{
	return from + MMU_SECOND - wall_of(model, from) % MMU_SECOND;
}

/* Adds to the second that `time` is in. */
static void add_pauses(struct model *model, const struct app *app, int64_t time,
		       struct time_step pauses)
{
	struct history_series series = feed_describe_app(app, HISTORY_PAUSES, STEP_TIME);
	struct step step = { .second = wall_of(model, time) / MMU_SECOND, .time = pauses };

	feed_add(model, &series, &step);
	feed_cover(model, app, (uint64_t)mmu_max(time - model->mmu.boot + model->offset, 0),
		   step.second);
}

static void add_window(struct model *model, const struct app *app, int64_t window,
		       const struct step *step)
{
	struct history_series series = feed_describe_app(app, HISTORY_MMU, STEP_WINDOW);
	char name[24];

	(void)snprintf(name, sizeof(name), "%" PRId64, window);
	series.name = name;
	feed_add(model, &series, step);
}

void mmu_feed_announce(struct model *model, const struct app *app)
{
	struct history_series series = feed_describe_app(app, HISTORY_PAUSES, STEP_TIME);

	feed_add(model, &series, NULL);
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		if (model->mmu.kept.window[slot])
			add_window(model, app, model->mmu.kept.window[slot], NULL);
}

static struct step step_of_window(const struct model *model, const struct app *app, int64_t window,
				  int64_t from, struct mmu_worst worst)
{
	const char *phase =
		worst.paused ? mmu_phases_name(&app->pauses->phases, worst.phase) : NULL;

	return (struct step){
		.second = wall_of(model, from) / MMU_SECOND,
		.window = { (uint64_t)worst.paused,
			    worst.paused ? (uint64_t)wall_of(model, worst.end - window) : 0,
			    (uint64_t)worst.paused },
		.bytes = (const uint8_t *)phase,
		.size = phase ? strlen(phase) : 0,
	};
}

static bool may_lack(const struct pause_record *record, int64_t since)
{
	return record->inexact_until > since || record->forgotten_until > since;
}

static void feed_window(struct model *model, struct process_pauses *process,
			struct mmu_cached_index *index, int64_t window, int64_t from, int64_t to)
{
	struct mmu_worst worst = { 0 };
	struct step step;

	/* A window that ends just as the second begins is the last one's. */
	if (record_search(&process->record, index, window, from + 1, to, &worst) > 0)
		record_name(&process->record, window, &worst);
	step = step_of_window(model, process->app, window, from, worst);
	if (process->pauses_off || process->clock_unsure ||
	    may_lack(&process->record, from - window))
		step.flags = STEP_INCOMPLETE | STEP_THREAD_INCOMPLETE;
	if (process->stalls_off || process->stalls_inexact_until > from - window)
		step.flags |= STEP_THREAD_INCOMPLETE;
	EACH_THREAD_STALLS(thread, process) {
		struct pause_record *record = &thread->record;

		if (may_lack(record, from - window))
			step.flags |= STEP_THREAD_INCOMPLETE;
		if (record->last_end > from - window)
			(void)record_search(record, index, window, from + 1,
					    mmu_min(to, record_open_since(record) - 1), &worst);
	}
	step.window.thread_paused = (uint64_t)worst.paused;
	if (worst.paused > 0 || step.flags)
		add_window(model, process->app, window, &step);
}

static void feed_second(struct model *model, struct process_pauses *process,
			struct mmu_indexes *indexes, int64_t from, int64_t to)
{
	int64_t unfed = mmu_max(from, process->fed_until);
	struct time_step pauses = { (uint64_t)record_paused(&process->record, unfed, to),
				    mmu_log_count(&process->record.log, unfed, to, false) };

	if (pauses.ns > 0 || pauses.times > 0)
		add_pauses(model, process->app, from, pauses);
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		if (model->mmu.kept.window[slot])
			feed_window(model, process, &indexes->of_slot[slot],
				    model->mmu.kept.window[slot], from, to);
}

/* Lets a long quiet be passed over: the next time from `from` on that a step can have anything. */
static int64_t next_pause(const struct process_pauses *process, int64_t from)
{
	const struct mmu_log *log = &process->record.log;
	int64_t since = from - process->mmu->kept.longest;
	size_t next = mmu_log_pause_near(log, since);

	if (process->n_threads > 0 || process->pauses_off || process->stalls_off ||
	    process->clock_unsure || may_lack(&process->record, since))
		return from;
	return next < log->n_pauses ? log->pauses[next].start - 1 : MMU_LATEST;
}

static void feed_process(struct model *model, struct process_pauses *process, size_t most_seconds)
{
	int64_t limit = mmu_min(model->mmu.clock.now, record_open_since(&process->record) - 1);
	struct mmu_indexes indexes = { 0 };

	for (; process->unfed_from < limit && most_seconds > 0; most_seconds--) {
		int64_t to = mmu_min(end_of_second(model, process->unfed_from), limit);

		feed_second(model, process, &indexes, process->unfed_from, to);
		to = mmu_max(to, mmu_min(next_pause(process, to), limit));
		process->unfed_from = to;
		mmu_extend(&process->fed_until, to);
	}
	mmu_indexes_done(&indexes);
}

void mmu_feed(struct model *model)
{
	struct process_pauses *process;

	if (model->history)
		LIST_FOREACH(process, &model->mmu.active, of_active)
			feed_process(model, process, SECONDS_AT_ONCE);
}

/* For how long its oldest pause in progress had lasted by `end`. */
static uint64_t open_age(const struct model *model, const struct pause_record *record, int64_t end)
{
	int64_t since = record_open_since(record);

	return since == MMU_LATEST ? 0 : (uint64_t)mmu_max(end - wall_of(model, since), 0);
}

static const char *open_phase(const struct pause_record *record)
{
	const struct unmatched_pause *open = record->unmatched;

	while (open->state != UNMATCHED_OPEN || open->logged.start != record_open_since(record))
		open++;
	return mmu_phases_name(&record->process->app->pauses->phases, open->logged.phase);
}

void mmu_add_unfed(const struct model *model, const struct app *app, int64_t from, int64_t to,
		   struct mmu_unfed *sum)
{
	int64_t now = wall_of(model, model->mmu.clock.now);
	int64_t end = to > now / MMU_SECOND ? now : to * MMU_SECOND;

	if (!app->pauses || from > now / MMU_SECOND)
		return;
	sum->end = (uint64_t)end;
	EACH_PROCESS_PAUSES(process, app) {
		uint64_t age = open_age(model, &process->record, end);

		sum->pauses += age > 0 && end == now;
		sum->paused_ns += MIN(age, (uint64_t)(end - from * MMU_SECOND));
		if (age > sum->longest) {
			sum->longest = age;
			sum->phase = open_phase(&process->record);
		}
		EACH_THREAD_STALLS(thread, process) {
			sum->longest_stall =
				MAX(sum->longest_stall, open_age(model, &thread->record, end));
		}
	}
}

void mmu_feed_late(struct pause_record *record, struct mmu_pause pause)
{
	struct process_pauses *process = record->process;
	struct model *model = CONTAINER_OF(process->mmu, struct model, mmu);
	int64_t end = mmu_min(pause.end, process->fed_until), from;

	if (!model->history || record_is_of_thread(record) || pause.end == MMU_OPEN ||
	    pause.start > end)
		return;
	from = mmu_max(pause.start, end - SECONDS_AT_ONCE * MMU_SECOND) - (pause.start == end);
	for (int64_t to; from < end; from = to) {
		int64_t start = mmu_max(from, pause.start);

		to = mmu_min(end_of_second(model, from), end);
		add_pauses(model, process->app, from,
			   (struct time_step){
				   (uint64_t)(to - start - record_paused(record, start, to)),
				   to == pause.end });
	}
}

/* Of pauses that are no longer in a log, only the worst windows of some periods are known. */
static void feed_periods(struct model *model, const struct app *app,
			 const struct pause_record *record)
{
	for (const struct mmu_period *period = record->history.periods;
	     period && record->forgotten_until; period = period->next)
		for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++) {
			struct mmu_worst worst = period->sum.worst[slot];
			int64_t window = model->mmu.kept.window[slot];
			struct step step = step_of_window(model, app, window, worst.end - 1, worst);

			step.flags = STEP_INCOMPLETE | STEP_THREAD_INCOMPLETE;
			if (worst.paused > 0)
				add_window(model, app, window, &step);
		}
}

void mmu_feed_past(struct model *model)
{
	for (const struct app *app = app_seek(model, ""); app; app = app_next(app)) {
		if (!app->pauses)
			continue;
		feed_periods(model, app, &app->pauses->retired);
		EACH_PROCESS_PAUSES(process, app) {
			feed_periods(model, app, &process->record);
			mmu_log_settle(&process->record.log);
			process->unfed_from = process->record.log.n_pauses
						      ? process->record.log.pauses[0].start - 1
						      : model->mmu.clock.now;
			feed_process(model, process, PAST_SECONDS_MAX);
		}
	}
}

static bool encode_overlaps(struct pause_record *record, struct worst_part part, int64_t start,
			    int64_t end, struct buffer *out)
{
	const struct mmu_log *log = &record->log;
	size_t n = 0;

	mmu_log_settle(&record->log);
	for (size_t i = mmu_log_pause_near(log, start);
	     i < log->n_pauses && log->pauses[i].start < end; i++) {
		int64_t from = mmu_max(log->pauses[i].start, start),
			to = mmu_min(log->pauses[i].end, end);

		if (to <= from)
			continue;
		if (++n > WORST_PARTS_MAX)
			return false;
		part.name = mmu_phases_name(&record->process->app->pauses->phases,
					    log->pauses[i].phase);
		part.start_ns = (uint64_t)(from - start);
		part.ns = (uint64_t)(to - from);
		worst_part_encode(out, &part);
	}
	return !may_lack(record, start) && record->process->app->pauses->reset <= start;
}

bool mmu_encode_overlaps(const struct app *app, uint64_t process, const uint64_t *thread,
			 uint64_t start, uint64_t end, struct buffer *out)
{
	struct process_pauses *pauses = app->pauses ? process_pauses_from(app, process) : NULL;
	struct worst_part stall = { .kind = WORST_STALL };
	const struct thread *owner;
	struct thread_stalls *stalls;
	int64_t from, to;
	bool is_complete;

	if (!pauses || pauses->id != process)
		return true;
	from = mmu_time(pauses->mmu, start);
	to = mmu_time(pauses->mmu, end);
	is_complete = encode_overlaps(&pauses->record, (struct worst_part){ .kind = WORST_PAUSE },
				      from, to, out) &&
		      !pauses->pauses_off && !pauses->stalls_off &&
		      pauses->stalls_inexact_until <= from;
	stalls = thread ? thread_stalls_find(pauses, *thread) : NULL;
	if (!stalls)
		return is_complete;
	owner = thread_find(CONTAINER_OF(pauses->mmu, struct model, mmu), process, *thread);
	stall.tid = owner ? owner->tid : 0;
	stall.thread = owner ? owner->owner.name : NULL;
	return encode_overlaps(&stalls->record, stall, from, to, out) && is_complete;
}
