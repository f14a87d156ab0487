/*
 * daemon/model/model.h: the daemon's model: apps, processes, threads, series and their figures.
 *
 * This is the side that the harvest feeds. It has no I/O and no clock: the same calls give the
 * same figures, so a journal can be replayed through them. Event-loop thread only. Times are
 * CLOCK_MONOTONIC ns. A harvest is
 *
 *     model_tick()  then any of  model_series, model_batch, model_client_end  then  model_settle()
 *
 * with a tick even when nothing was written: that is how the model knows a zero from a gap. A long
 * harvest may come in parts, each of which ends with model_settle().
 *
 * A client is a segment, named by its id. A call that names an unknown client, handle or thread
 * does nothing. What a limit or a lack of memory turns away is counted in the drops.
 */
#pragma once

#include "daemon/core/codec.h"
#include "daemon/core/core.h"
#include "shm/reader.h"

struct history;
struct model;

/* Makes the model, as a module of the core. Returns 0, or logs and returns a negative errno. */
int model_add(struct core *core, struct model **ret);

/* Borrows both; config is read at each use. Returns 0 or -ENOMEM. */
int model_new(const struct config *config, struct drops *drops, struct model **ret);
void model_free(struct model *model); /* Accepts NULL. */
/* Before a load or a tick. The model feeds it, and saves and loads what it has not written yet. */
void model_set_history(struct model *model, struct history *history);
/* Gives the history the unfinished second, for a query of a range. */
void model_feed_now(struct model *model);

/* `time` is when the harvest began, and `wall` CLOCK_REALTIME ns then. The batches that follow hold
 * what was written since the tick before; those of a new client, since its start. */
void model_tick(struct model *model, uint64_t time, uint64_t wall);
/* Just before a tick: the last harvest was cut short, so the coming one goes on with it. */
void model_tick_unfinished(struct model *model);
void model_settle(struct model *model);
uint64_t model_time(const struct model *model); /* Of the last tick in this boot, or 0. */
/* The memory that all users are charged for. It falls with the size of a save. */
uint64_t model_reserved_bytes(const struct model *model);

struct model_client {
	uint64_t id; /* Not 0. */
	uid_t uid;
	pid_t pid;
	bool pid_confirmed; /* Two live clients with one confirmed pid and app are one process. */
	bool clock_unsure;
	uint64_t start;
	const char *app;
	const char *systemd_unit; /* NULL or "" if none is known. */
	const char *labels; /* Its STATD_LABELS, checked, as "key=value,key=value" by key; NULL or
			       "". */
};

/* A client is new, or has changed. Its app can change until its first batch, and the series that
 * it has announced go with it. Strings are copied. */
void model_client(struct model *model, const struct model_client *client);
/* After its last batch. `time` is when it ended, or 0 if that is not known. The id is then free. */
void model_client_end(struct model *model, uint64_t client, uint64_t time);
/* Just before its end: its process did not exit, but was killed. */
void model_client_crashed(struct model *model, uint64_t client);
/* Just before its end: it stands for n processes, so many of which crashed. */
void model_client_folded(struct model *model, uint64_t client, uint32_t n, uint32_t crashed);

/* Announcing a series again, unchanged, does no harm. */
void model_series(struct model *model, uint64_t client, const struct shm_series *series);
void model_batch(struct model *model, uint64_t client, const struct batch *batch);

/* Whether the parts of a BATCH_WORST with this value would be kept. */
bool model_wants_worst(const struct model *model, uint64_t client, uint32_t handle, uint64_t value);

/* Adds to a series that the daemon measures for the client's process, and that is of no thread. Its
 * handle is one of the top 16 indexes. A counter has risen by `value` since that time, or with 0 in
 * this tick; a gauge has that value. */
void model_measure(struct model *model, uint64_t client, const struct shm_series *series,
		   int64_t value, uint64_t since);

/* A series is enabled or disabled from now on. */
void model_switch(struct model *model, uint64_t client, uint32_t handle, bool enabled);
/* Since the tick before, the client has dropped writes for want of space or of a slot. */
void model_lost(struct model *model, uint64_t client);
/* Writes of the client, or of some client of the user, are lost, so its figures may lack them.
 * `cause` is the name under which the caller has counted that in the drops. */
void model_dropped(struct model *model, uint64_t client, const char *cause);
void model_user_dropped(struct model *model, uid_t uid, const char *cause);

/* For the history: a drop of any kind that the caller has counted for the client. */
void model_count_drop(struct model *model, uint64_t client, const char *cause, uint64_t count);

/* What /proc says of a live thread, as of the last tick. */
struct model_kernel {
	pid_t tid;	  /* As the daemon sees it; 0 leaves it as it is. */
	const char *name; /* Valid UTF-8; NULL leaves it as it is. */
	bool has_schedstat;
	uint64_t cpu_ns; /* Since the thread was made. */
	uint64_t wait_ns;
};

void model_kernel(struct model *model, uint64_t client, uint64_t serial,
		  const struct model_kernel *kernel);
/* Visits a client's live threads. `visit` may call model_kernel(). */
void model_each_thread(struct model *model, uint64_t client,
		       void (*visit)(void *context, uint64_t serial, pid_t own_tid), void *context);

/* A counter's figures in the client's process, for statd_read(). Returns 0 or -ENOENT. */
int model_reading(struct model *model, uint64_t client, uint32_t handle, struct shm_reading *ret);

/* Does again a `reset` or `forget` that was given to harvest_record() as PART_MODEL. */
void model_replay(struct model *model, struct decoder *command);

/* The totals may be behind what a scraper has seen, so those of exports start again from 0. */
void model_count_afresh(struct model *model);

/* Changes nothing and allocates nothing. Call it between harvests. */
void model_save(const struct model *model, struct buffer *out);
/* Replaces the whole state; with `in` NULL, or on failure, empties it. Returns 0 or a negative
 * errno: -EBADMSG, or -EPROTONOSUPPORT for a later version. */
int model_load(struct model *model, struct decoder *in);
/* What was loaded is from another boot: ends every client, and lets the clock start anew. Call it
 * before the first tick. The time that the machine was off counts in no figure. */
void model_rebooted(struct model *model);
