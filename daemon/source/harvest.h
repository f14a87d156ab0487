/*
 * daemon/source/harvest.h: finds the clients' segments, drains them each tick, and gives each
 * write to the model exactly once, whenever the daemon is killed. Event-loop thread only.
 *
 * Call harvest_keep() and harvest_observe() before the core starts. Times are CLOCK_MONOTONIC ns.
 */
#pragma once

#include "daemon/core/core.h"
#include "daemon/store/snapshot.h"
#include "shm/reader.h"

#include <sys/types.h>

struct harvest;
struct model;

/* start() takes the directory's lock, or fails with nothing touched; then it loads the saved state
 * and opens the segments. stop() harvests once more and saves. destroy() calls nobody. */
int harvest_add(struct core *core, struct model *model, struct harvest **ret);

/* Since the daemon's start. */
struct harvest_health {
	uint64_t harvests, busy_ns;
	uint64_t ticks, ticks_late, late_max_ns;
	uint64_t checkpoint_age_ns; /* UINT64_MAX before the first checkpoint. */
};

struct harvest_health harvest_health(const struct harvest *harvest);

/* Waiting for a harvest. */

/* The caller's own memory, zeroed before its first use. */
struct harvest_wait {
	/* Called once, from the event loop and never from within harvest_fresh(), with `stale` 0.
	 * It may free the wait, or start or cancel others. */
	void (*done)(void *context, uint32_t stale);
	void *context;
	bool threads; /* The reply shows threads' names or times on CPU: read those anew too. */

	/* Private. */
	struct harvest_wait *next, **link;
	uint64_t harvest, since;
};

/* Calls wait->done when the model holds every write that has ended by now. Waits that overlap share
 * their harvests. */
void harvest_fresh(struct harvest *harvest, struct harvest_wait *wait);
void harvest_cancel(struct harvest_wait *wait); /* Harmless if it is not waiting. */

/* How many segments a long harvest, which has paused for requests, has yet to read. */
uint32_t harvest_unread(const struct harvest *harvest);

/* NULL if the daemon has no state directory. */
struct backup *harvest_backup(const struct harvest *harvest);

/* State that outlives the daemon. */

/* The harvest itself keeps the model and the drops. */
void harvest_keep(struct harvest *harvest, enum part_id id,
		  const struct saved_part *part); /* Copies it. */

/* Journals a command, which the caller then carries out itself as of the time returned. Call it
 * before replying. With no room for it, the harvest warns and saves the state as soon as it can. */
uint64_t harvest_record(struct harvest *harvest, enum part_id id, const struct buffer *command);

/* Watching the clients. */

struct harvest_client {
	uint64_t id; /* The same across restarts of the daemon. */
	uid_t uid;
	pid_t pid;		  /* As the daemon sees it, where it can. */
	pid_t own_pid;		  /* As the client does. */
	const char *app;	  /* May change until its first batch. */
	const char *systemd_unit; /* "" if none is known. */
	uint64_t ended_at;	  /* Set before `gone`, if it has ended. */
	void *observed;		  /* For the observer's own use; starts as NULL. */
};

/* Nothing here is journalled or replayed: a new daemon announces every client and series anew.
 * Any callback may be NULL. */
struct harvest_observer {
	/* A client is new, or has changed its app. It stays valid until `gone` returns. */
	void (*client)(void *context, struct harvest_client *client);
	void (*series)(void *context, struct harvest_client *client,
		       const struct shm_series *series);
	/* Each batch, with its trace records, which may be none. */
	void (*batch)(void *context, struct harvest_client *client, const struct batch *batch,
		      const struct shm_traces *traces);
	/* After its last batch; also for every client at stop(), with `ended` false. */
	void (*gone)(void *context, struct harvest_client *client, bool ended);
	/* All that was stamped before `time` has been given, but for what `held` threads were in
	 * the middle of. */
	void (*harvested)(void *context, uint64_t time, uint32_t held);
	void *context;
};

#define HARVEST_OBSERVERS 4
void harvest_observe(struct harvest *harvest,
		     const struct harvest_observer *observer); /* Copies it. */

/* As shm_reader_apply_switches(): after harvest_switch(), unless in an observer's callback. */
void harvest_apply_switches(struct harvest_client *shown);

/* These may be called from an observer's callbacks. */

/* As shm_reader_switch(). */
void harvest_switch(struct harvest_client *shown, uint32_t handle, bool enabled, bool traced);
/* Tells every client, also those found later, that the rules file has changed. */
void harvest_set_rules_serial(struct harvest *harvest, uint64_t serial);
/* A thread's id as the daemon sees it, or `own_tid` where it cannot. */
pid_t harvest_tid(struct harvest_client *shown, pid_t own_tid);
/* The name that the kernel has for a thread, or NULL. Valid until the next call to the harvest. */
const char *harvest_thread_name(struct harvest_client *shown, pid_t own_tid);
