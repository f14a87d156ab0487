/* daemon/history/history.c: takes steps on the event loop, a minute at a time. */
#include "daemon/core/drops.h"
#include "daemon/core/worker.h"
#include "daemon/history/state.h"
#include "proto/horizon.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#define SAVED_VERSION 1
#define MINUTE_NS (60 * NS_PER_S)
#define USER_MINUTE_MAX (512u << 20) /* The memory of one user's steps in one minute. */

int history_new(struct core *core, struct history **ret)
{
	struct history *history = calloc(1, sizeof(*history));
	int r;

	if (!history)
		return -ENOMEM;
	history->core = core;
	history->generation = 1;
	history->jobs_end = &history->jobs;
	STAILQ_INIT(&history->minutes);
	(void)pthread_mutex_init(&history->lock, NULL);
	r = history_worker_new(history);
	if (r < 0) {
		history_free(history);
		return r;
	}
	drops_declare(core->drops, HISTORY_DROP);
	drops_declare(core->drops, HISTORY_DAMAGE);
	*ret = history;
	return 0;
}

static void forget_minutes(struct history *history)
{
	for (struct pending *minute = STAILQ_FIRST(&history->minutes), *next; minute;
	     minute = next) {
		next = STAILQ_NEXT(minute, next);
		pending_free(minute);
	}
	STAILQ_INIT(&history->minutes);
	history->open = NULL;
	history->generation++;
	history->waiting_size = 0;
	history->wall_ns = history->clock_ns = 0;
}

void history_free(struct history *history)
{
	if (!history)
		return;
	history->is_started = false;
	for (struct history_job *job = history->jobs; job; job = job->next)
		job->cancelled = true;
	if (history->worker)
		history_finish(history);
	worker_free(history->worker);
	database_close(&history->database);
	forget_minutes(history);
	if (history->spent)
		pending_free(history->spent);
	buffer_done(&history->key);
	buffer_done(&history->reaches);
	buffer_done(&history->new_reaches);
	(void)pthread_mutex_destroy(&history->lock);
	free(history);
}

static struct pending_series *find_series(struct history *history,
					  const struct history_series *series)
{
	history->key.failed = false;
	history_series_key(series, &history->key);
	if (history->key.failed || !history->open || history->waiting_size > 2 * WAITING_MAX)
		return NULL;
	return pending_get(history->open,
			   &(struct series_bytes){ history->key.data, history->key.size,
						   series->help ? series->help : "",
						   series->merge });
}

void history_add(struct history *history, struct history_cache *cache, history_describer *describe,
		 void *context, const struct step *step)
{
	struct pending_series *series =
		cache && cache->generation == history->generation ? cache->series : NULL;
	struct history_series described = { 0 };
	/* Only a job reads the open minute. To unlock waits for each store that missed the cache.
	 */
	bool is_shared = history->job, is_kept;

	if (!series)
		describe(context, &described);
	if (is_shared)
		(void)pthread_mutex_lock(&history->lock);
	if (!series) {
		series = find_series(history, &described);
		if (series)
			pending_touch(series,
				      step ? step->second : (int64_t)(history->wall_ns / NS_PER_S));
		if (cache)
			*cache = (struct history_cache){ series, history->generation };
	}
	is_kept = !step || (series && series->user->size < USER_MINUTE_MAX &&
			    pending_add(history->open, series, step));
	if (is_shared)
		(void)pthread_mutex_unlock(&history->lock);
	if (!is_kept)
		drops_add(history->core->drops, HISTORY_DROP,
			  series ? series->user->uid : described.uid, NULL, 1);
}

static void append(struct history *history, struct pending *minute)
{
	(void)pthread_mutex_lock(&history->lock);
	if (history->open)
		history->waiting_size += history->open->size;
	STAILQ_INSERT_TAIL(&history->minutes, minute, next);
	history->open = minute;
	history->generation++;
	(void)pthread_mutex_unlock(&history->lock);
}

void history_advance(struct history *history, uint64_t wall_ns, uint64_t clock_ns)
{
	struct pending *next;

	if (history->open && history->clock_ns > 0 && clock_ns > history->clock_ns)
		history->open->elapsed_ns += clock_ns - history->clock_ns;
	if (!history->open || wall_ns / MINUTE_NS != history->open->id / MINUTE_NS ||
	    wall_ns < history->wall_ns) {
		next = pending_new(wall_ns);
		if (next)
			append(history, next);
	}
	history->wall_ns = wall_ns;
	history->clock_ns = clock_ns;
	history_kick(history);
}

void history_save(const struct history *history, struct buffer *out)
{
	const struct pending *minute;

	encode_uint(out, SAVED_VERSION);
	encode_uint(out, history->wall_ns);
	encode_uint(out, history->clock_ns);
	STAILQ_FOREACH(minute, &history->minutes, next) {
		encode_bool(out, true);
		pending_save(minute, out);
	}
	encode_bool(out, false);
}

int history_load(struct history *history, struct decoder *in)
{
	struct pending *minute;

	forget_minutes(history);
	if (!in)
		return 0;
	(void)decode_version(in, SAVED_VERSION);
	history->wall_ns = decode_uint(in);
	history->clock_ns = decode_uint(in);
	while (decode_bool(in) && (minute = pending_load(in)))
		append(history, minute);
	if (in->error)
		forget_minutes(history);
	return in->error;
}

static void reload(void *self)
{
	struct history *history = self;

	history->rest_until = 0;
	/* A daemon with nothing to keep opens no file. */
	history->needs_maintaining = history->core->state_dir;
	history_kick(history);
}

static int start(void *self)
{
	((struct history *)self)->is_started = true;
	reload(self);
	return 0;
}

static void stop(void *self)
{
	((struct history *)self)->is_started = false;
}

static void destroy(void *self)
{
	history_free(self);
}

/* The first second that waits in memory, of those that the caller may see. */
static int64_t first_waiting(const struct history *history, const struct caller *caller)
{
	const struct pending_user *user;
	const struct pending *minute;
	int64_t first = INT64_MAX;

	STAILQ_FOREACH(minute, &history->minutes, next)
		STAILQ_FOREACH(user, &minute->users, next)
			if (caller_sees_unit(caller, user->uid, NULL) &&
			    !STAILQ_EMPTY(&user->series))
				first = MIN(first, STAILQ_FIRST(&user->series)->from);
	return first;
}

/* Of the users that the caller sees, that of the one who reaches furthest. */
static void status(void *self, const struct caller *caller, struct emit *out)
{
	static const char *const names[RESOLUTIONS] = { "seconds", "minutes", "hours" };
	const struct history *history = self;
	const struct history_reach *reaches = BUFFER_ITEMS(&history->reaches, struct history_reach);
	int64_t since[RESOLUTIONS], bytes = 0;

	since[SECONDS] = since[MINUTES] = since[HOURS] = first_waiting(history, caller);
	for (size_t i = 0; i < BUFFER_COUNT(&history->reaches, struct history_reach); i++) {
		if (!caller_sees_unit(caller, reaches[i].uid, NULL))
			continue;
		bytes += reaches[i].bytes;
		for (size_t k = 0; k < RESOLUTIONS; k++)
			since[k] = MIN(since[k], reaches[i].since[k]);
	}
	emit_object(out, "history");
	emit_int(out, "bytes", bytes);
	emit_object(out, "since");
	for (size_t k = 0; k < RESOLUTIONS; k++)
		if (since[k] == INT64_MAX)
			emit_null(out, names[k]);
		else
			emit_int(out, names[k], since[k]);
	emit_end(out);
	emit_end(out);
}

const struct module history_module = {
	.start = start, .reload = reload, .status = status, .stop = stop, .destroy = destroy
};

size_t history_pending_size(const struct history *history)
{
	return history->waiting_size + (history->open ? history->open->size : 0);
}
