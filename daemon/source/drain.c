/* daemon/source/drain.c: takes what one segment has to the journal and the observers. */
#include "daemon/source/internal.h"
#include "daemon/store/fault.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* inotify tells of a death at once, so checking is only a safeguard; unless the file has no name.
 */
#define LIFE_CHECK_EVERY (UINT64_C(1) << 34) /* 17 s */
#define LIFE_CHECK_UNNAMED (UINT64_C(1) << 29)
/* The kernel reports that a file is closed a moment before it lets go of its lock. */
#define CLOSE_SETTLES NS_PER_S
/* If the daemon is this late for its tick, it has stood still, and what it hears may be old. */
#define STOOD_STILL (100 * NS_PER_MS)

struct segment_drain {
	struct open_segment *segment;
	uint64_t now;
	uint64_t latest; /* The last instant at which its batches show it alive, if it is dead. */
};

void segment_closed(struct open_segment *segment)
{
	segment->closed_at = daemon_now();
	segment->close_is_timely =
		segment->closed_at < segment->harvest->cycle.next_tick + STOOD_STILL;
}

static bool life_check_is_due(const struct open_segment *segment, uint64_t now)
{
	/* The clients are spread over the interval, so that no tick has them all. */
	uint64_t every = segment->dir_file ? LIFE_CHECK_EVERY : LIFE_CHECK_UNNAMED;
	uint64_t shift = segment->shown.id % 64 * (every / 64);

	return segment->harvest->cycle.checks_all_lives || segment->closed_at ||
	       !segment->is_announced || ((now + shift) ^ (segment->checked_at + shift)) >= every;
}

static void check_life(struct open_segment *segment, uint64_t now)
{
	if (!life_check_is_due(segment, now)) {
		if (segment->dir_file)
			segment->alive_at = segment->harvest->cycle.time;
		return;
	}
	segment->is_dead = !shm_is_alive(segment->fd);
	if (segment->is_dead)
		return;
	segment->alive_at = segment->checked_at = now;
	if (now > segment->closed_at + CLOSE_SETTLES)
		segment->closed_at = 0;
}

/* A process may live on long after exit() has noted the time, as when its last output waits for a
 * reader. The model counts it as alive meanwhile, so that must stay true once it has ended. */
static void check_exiting(struct open_segment *segment, uint64_t now)
{
	if (!segment->is_dead && shm_reader_identity(segment->reader)->end != 0 &&
	    shm_is_alive(segment->fd))
		segment->checked_at = now;
}

static void tell_model(struct open_segment *segment, const struct shm_identity *identity)
{
	struct model_client client = {
		.pid = segment->shown.pid,
		.pid_confirmed = segment->pid_confirmed,
		.clock_unsure = identity->clock_unsure,
		.start = identity->start,
		.app = identity->app,
		.labels = identity->labels,
		.systemd_unit = segment->unit ? segment->unit : segment->record->unit,
	};

	journal_client(&segment->harvest->journal, segment->record, &client);
}

/* Comes before whatever else is said of a client, since its app may have changed. */
static void announce(struct open_segment *segment)
{
	const struct segment_record *record = segment->record;
	const struct shm_identity *identity = shm_reader_identity(segment->reader);

	if (!record->in_model || strcmp(record->app, identity->app) != 0)
		tell_model(segment, identity);
	else if (segment->is_announced)
		return;
	segment->shown.app = record->app ? record->app : "";
	segment->shown.systemd_unit = record->unit ? record->unit : "";
	if (!segment->is_announced && !segment->is_dead) {
		open_segments_put_in_fdstore(segment);
		if (segment->pid_confirmed)
			threads_set_pace(segment, segment->harvest->core->is_private ? PACE_FAST
										     : PACE_SLOW);
	}
	segment->is_announced = true;
	free(segment->unit);
	segment->unit = NULL;
	TELL_OBSERVERS(segment->harvest, client, &segment->shown);
}

static void on_series(void *context, const struct shm_series *series)
{
	struct segment_drain *drain = context;
	struct open_segment *segment = drain->segment;

	announce(segment);
	journal_series(&segment->harvest->journal, segment->record, series);
	readings_series(&segment->readings, series, drain->now);
	if (series->kind == SHM_STATE && segment->threads.pace == PACE_SLOW)
		threads_set_pace(segment, PACE_FAST);
	TELL_OBSERVERS(segment->harvest, series, &segment->shown, series);
}

static uint64_t latest_in(const struct batch *batch)
{
	uint64_t latest = 0;

	for (const struct batch_item *item = NULL; (item = batch_next(batch, item));) {
		const struct batch_thread *thread = (const struct batch_thread *)item;
		const struct batch_pause *pause = (const struct batch_pause *)item;

		if (item->type == BATCH_THREAD)
			latest = MAX(latest, MAX(thread->state ? thread->since : 0, thread->end));
		else if (item->type == BATCH_PAUSE)
			latest = MAX(latest, MAX(pause->start, pause->end));
	}
	return latest;
}

static void on_batch(void *context, const struct batch *batch, const struct shm_traces *traces,
		     const struct shm_receipt *receipt)
{
	struct segment_drain *drain = context;
	struct open_segment *segment = drain->segment;

	fault_point("batch-read");
	journal_batch(&segment->harvest->journal, segment->record, batch, receipt);
	fault_point("batch-committed");
	TELL_OBSERVERS(segment->harvest, batch, &segment->shown, batch, traces);
	if (segment->is_dead) {
		drain->latest = MAX(drain->latest, latest_in(batch));
		return;
	}
	readings_batch(&segment->readings, batch, drain->now);
	threads_batch(segment, batch);
}

static bool wants_parts(void *context, uint32_t series, uint64_t value)
{
	const struct open_segment *segment = ((struct segment_drain *)context)->segment;

	return model_wants_worst(segment->harvest->model, segment->record->id, series, value);
}

static int take_writes(struct segment_drain *drain)
{
	struct open_segment *segment = drain->segment;
	struct harvest *harvest = segment->harvest;
	struct shm_sink sink = { on_series, on_batch, drain };
	enum shm_drain mode = segment->is_dead		? SHM_DRAIN_DEAD
			      : harvest->cycle.is_asked ? SHM_DRAIN_THOROUGH
							: SHM_DRAIN_LIVE;
	struct shm_drained drained;
	int r = shm_reader_names(segment->reader, &sink);

	if (r < 0)
		return r;
	announce(segment);
	fault_point("names-read");
	shm_reader_choose_parts(segment->reader, wants_parts);
	r = segment->record->in_model
		    ? shm_reader_drain(segment->reader, mode, drain->now, &sink, &drained)
		    : -ENOMEM;
	if (r < 0)
		return r;
	fault_point("segment-drained");
	buffer_done(&segment->record->receipt);
	harvest->cycle.held += drained.held;
	if (drained.stray > 0)
		journal_stray(&harvest->journal, segment->record, drained.stray);
	journal_drops(&harvest->journal, segment->record,
		      shm_reader_identity(segment->reader)->drops);
	return 0;
}

/*
 * A process that called exit() has said when, unless it was seen alive later. One that was killed
 * ended as its file was closed. If nobody saw that, the last sign of life stands for it; and with
 * no such sign, the time at which it was found, since a life that is taken too short would show as
 * a spike in its rates.
 */
static uint64_t end_of(const struct segment_drain *drain)
{
	const struct open_segment *segment = drain->segment;
	uint64_t end = shm_reader_identity(segment->reader)->end;

	if (!segment->is_dead)
		return segment->harvest->cycle.time;
	if (end == 0)
		end = segment->closed_at && segment->close_is_timely ? segment->closed_at
								     : segment->alive_at;
	end = MAX(end, MAX(drain->latest, segment->checked_at));
	return MIN(end ? end : segment->found_at, drain->now);
}

static void finish(const struct segment_drain *drain, int error)
{
	struct open_segment *segment = drain->segment;
	const struct shm_identity *identity = shm_reader_identity(segment->reader);
	uint32_t n = (uint32_t)MIN(identity->n_folded, UINT32_MAX);
	struct folded folded = { n, (uint32_t)MIN(identity->n_crashed, n) };
	enum ending ending = error < 0 ? ENDING_PLAIN : os_count_exit(segment, folded);
	char damage[SHM_WHY_SIZE];

	(void)snprintf(damage, sizeof(damage), "%s",
		       error == -EBADMSG ? shm_reader_error(segment->reader) : strerror(-error));
	segment->shown.ended_at = end_of(drain);
	journal_end(&segment->harvest->journal, segment->record, segment->shown.ended_at, ending,
		    folded);
	fault_point("client-ended");
	if (segment->is_announced)
		TELL_OBSERVERS(segment->harvest, gone, &segment->shown, true);
	open_segments_remove(segment, error < 0 ? damage : NULL);
}

bool segment_harvest(struct open_segment *segment, uint64_t now)
{
	struct segment_drain drain = { .segment = segment, .now = now };
	int r;

	segment->harvest->open.n_new -= segment->is_new;
	segment->is_new = false;
	if (!segment->is_dead)
		check_life(segment, now);
	if (!segment->needs_drain && !segment->is_dead && !segment->harvest->cycle.is_asked &&
	    !shm_reader_has_news(segment->reader, now)) {
		check_exiting(segment, now);
		return os_read(segment);
	}
	r = take_writes(&drain);
	check_exiting(segment, now);
	/* With no memory, its writes wait for the next harvest. */
	segment->needs_drain = r == -ENOMEM;
	if (r != -ENOMEM && (r < 0 || segment->is_dead))
		finish(&drain, r);
	else
		(void)os_read(segment);
	return true;
}

void harvest_switch(struct harvest_client *shown, uint32_t handle, bool enabled, bool traced)
{
	struct open_segment *segment = CONTAINER_OF(shown, struct open_segment, shown);

	shm_reader_switch(segment->reader, handle, enabled, traced);
	journal_switch(&segment->harvest->journal, segment->record, handle, enabled);
}

void harvest_apply_switches(struct harvest_client *shown)
{
	shm_reader_apply_switches(CONTAINER_OF(shown, struct open_segment, shown)->reader);
}
