/* daemon/source/client.c: takes what one segment has to the journal and the observers. */
#include "daemon/source/internal.h"
#include "daemon/store/fault.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The kernel reports that a file is closed a moment before it lets go of its lock. */
#define CLOSE_SETTLES NS_PER_S
/* Once a process is in the model, its pauses may come at most 10 s late. */
#define YOUNG (5 * NS_PER_S)

/* One client's drain. */
struct client_drain {
	struct open_segment *client;
	uint64_t now;
	bool is_first;	 /* No earlier one has had a batch. */
	uint64_t latest; /* The last instant at which its batches show it alive, if it is dead. */
};

void client_closed(struct open_segment *client)
{
	client->closed_at = daemon_now();
	/* If the daemon has been standing still, the news may be old. */
	client->close_is_timely =
		client->closed_at < client->harvest->cycle.next_tick + HOLD_PATIENCE;
}

void client_check_life(struct open_segment *client, uint64_t now)
{
	if (client->is_dead)
		return;
	client->is_dead = !shm_is_alive(client->fd);
	if (client->is_dead)
		return;
	client->alive_at = now;
	if (now > client->closed_at + CLOSE_SETTLES)
		client->closed_at = 0;
}

/* Its first writes can be dated from its start. Later ones would show in the wrong tick. */
bool client_can_wait(const struct open_segment *client, uint64_t now)
{
	return !client->may_have_written &&
	       (!client->record->in_model || now - client->found_at < YOUNG);
}

static void introduce(struct open_segment *client, const struct shm_identity *identity)
{
	const struct segment_record *record = client->record;
	struct model_client introduction = {
		.pid = client->shown.pid,
		.pid_confirmed = client->pid_confirmed,
		.clock_unsure = identity->clock_unsure,
		.start = identity->start,
		.app = identity->app,
		.systemd_unit = client->unit ? client->unit : record->unit,
	};

	journal_client(&client->harvest->journal, record, &introduction);
}

/* Comes before whatever else is said of a client, since its app may have changed. */
static void announce(struct open_segment *client)
{
	const struct segment_record *record = client->record;
	const struct shm_identity *identity = shm_reader_identity(record->reader);
	bool has_changed = !record->in_model || strcmp(record->app, identity->app) != 0;

	if (has_changed)
		introduce(client, identity);
	if (client->put_off_in)
		journal_late(&client->harvest->journal, record);
	client->put_off_in = 0;
	if (client->is_announced && !has_changed)
		return;
	client->shown.app = record->app ? record->app : "";
	client->shown.systemd_unit = record->unit ? record->unit : "";
	if (!client->is_announced && !client->is_dead) {
		open_segments_keep(client);
		threads_set_pace(client, client->pid_confirmed ? PACE_SLOW : PACE_NEVER);
	}
	client->is_announced = true;
	free(client->unit);
	client->unit = NULL;
	TELL_OBSERVERS(client->harvest, client, &client->shown);
}

static void on_series(void *context, const struct shm_series *series)
{
	struct client_drain *drain = context;
	struct open_segment *client = drain->client;
	struct harvest *harvest = client->harvest;

	announce(client);
	harvest->cycle.setup++;
	journal_series(&harvest->journal, client->record, series);
	readings_series(&client->readings, series, drain->now);
	if (series->kind == SHM_STATE && client->threads.pace == PACE_SLOW)
		threads_set_pace(client, PACE_FAST);
	TELL_OBSERVERS(harvest, series, &client->shown, series);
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

static void on_batch(void *context, const struct batch *batch, const struct shm_traces *traces)
{
	struct client_drain *drain = context;
	struct open_segment *client = drain->client;
	struct harvest *harvest = client->harvest;

	fault_point("bank-copied");
	journal_batch(&harvest->journal, client->record, batch);
	fault_point("batch-committed");
	if (drain->is_first)
		harvest->cycle.setup += batch->size / sizeof(struct batch_add);
	client->may_have_written = true;
	TELL_OBSERVERS(harvest, batch, &client->shown, batch, traces);
	if (client->is_dead) {
		drain->latest = MAX(drain->latest, latest_in(batch));
		return;
	}
	readings_batch(&client->readings, client->record, batch, drain->now);
	threads_batch(client, batch);
}

static enum shm_drain mode_of(const struct open_segment *client, uint64_t now)
{
	if (client->is_dead)
		return SHM_DRAIN_DEAD;
	if (client->behind_in && now >= client->behind_since + HOLD_PATIENCE)
		return SHM_DRAIN_OVERDUE;
	return SHM_DRAIN_LIVE;
}

static void note_held(struct open_segment *client, const struct shm_drained *drained,
		      bool was_overdue)
{
	const struct harvest *harvest = client->harvest;

	client->held = drained->held + drained->carried;
	client->has_carried = drained->carried > 0;
	if (drained->behind == 0) {
		client->behind_in = 0;
	} else if (client->behind_in == 0 || was_overdue) {
		client->behind_in = harvest->cycle.number;
		client->behind_since = was_overdue ? daemon_now() : harvest->cycle.time;
	}
}

static int take(struct client_drain *drain)
{
	struct open_segment *client = drain->client;
	struct segment_record *record = client->record;
	struct journal *journal = &client->harvest->journal;
	struct shm_sink sink = { on_series, on_batch, drain };
	enum shm_drain mode = mode_of(client, drain->now);
	struct shm_drained drained;
	int r = shm_reader_names(record->reader, &sink);

	if (r < 0)
		return r;
	announce(client);
	fault_point("names-read");
	r = record->in_model ? shm_reader_drain(record->reader, mode, &sink, &drained) : -ENOMEM;
	if (r < 0)
		return r;
	fault_point("banks-returned");
	note_held(client, &drained, mode == SHM_DRAIN_OVERDUE);
	if (drained.stray > 0)
		journal_stray(journal, record, drained.stray);
	journal_drops(journal, record, shm_reader_identity(record->reader)->drops);
	return 0;
}

/*
 * A process that called exit() has said when. One that was killed ended as its file was closed. If
 * nobody saw that, the last sign of life stands for it; and with no such sign, the time at which it
 * was found, since a life that is taken too short would show as a spike in its rates.
 */
static uint64_t end_of(const struct client_drain *drain)
{
	const struct open_segment *client = drain->client;
	uint64_t end = shm_reader_identity(client->record->reader)->end;

	if (!client->is_dead)
		return client->harvest->cycle.time;
	if (end == 0 && client->closed_at && client->close_is_timely)
		end = client->closed_at;
	if (end == 0)
		end = MAX(client->alive_at, client->quiet_at);
	end = MAX(end, drain->latest);
	return MIN(end ? end : client->found_at, drain->now);
}

static void finish(const struct client_drain *drain, int error)
{
	struct open_segment *client = drain->client;
	char damage[SHM_WHY_SIZE];

	if (error < 0)
		(void)snprintf(damage, sizeof(damage), "%s",
			       error == -EBADMSG ? shm_reader_error(client->record->reader)
						 : strerror(-error));
	client->shown.ended_at = end_of(drain);
	journal_end(&client->harvest->journal, client->record, client->shown.ended_at, true);
	fault_point("client-ended");
	if (client->is_announced)
		TELL_OBSERVERS(client->harvest, gone, &client->shown, true);
	open_segments_remove(client, error < 0 ? damage : NULL);
}

bool client_drain(struct open_segment *client, uint64_t now)
{
	struct client_drain drain = { .client = client,
				      .now = now,
				      .is_first = !client->may_have_written };
	int r = take(&drain);

	/* With no memory, its writes wait for the next harvest. */
	client->has_news = r == -ENOMEM;
	if (r == -ENOMEM)
		client->behind_in = 0;
	if (r == -ENOMEM || (r == 0 && !client->is_dead))
		return true;
	finish(&drain, r);
	return false;
}

void harvest_switch(struct harvest_client *shown, uint32_t handle, bool enabled, bool traced)
{
	struct open_segment *client = CONTAINER_OF(shown, struct open_segment, shown);

	shm_reader_switch(client->record->reader, handle, enabled, traced);
	journal_switch(&client->harvest->journal, client->record, handle, enabled);
}
