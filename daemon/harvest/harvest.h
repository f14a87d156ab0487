/*
 * daemon/harvest/harvest.h: finds the clients' segments, drains them each tick, and gives each
 * write to the tally exactly once, whenever the daemon is killed. Event-loop thread only.
 *
 * The order at start is harvest_new(), harvest_keep() and harvest_observe(), harvest_start(), and
 * only then the socket. Times are CLOCK_MONOTONIC ns.
 */
#pragma once

#include "daemon/codec.h"
#include "shm/dir.h"
#include "shm/reader.h"

#include <sys/types.h>

struct config;
struct drops;
struct event_base;
struct harvest;
struct tally;

/* All is borrowed, and must outlive the harvest. */
struct harvest_setup {
	struct event_base *base;
	const struct shm_dir *dir;
	const char *state_dir;
	const struct config *config; /* Read at each use, so a reload may rewrite it in place. */
	struct drops *drops;
	struct tally *tally;
};

/* Makes the directory and takes its lock. Logs the cause of a failure, and returns a negative
 * errno: -EBUSY, with nothing touched, if another daemon is there. */
int harvest_new(const struct harvest_setup *setup, struct harvest **ret);

/* Hands over a descriptor from systemd's store, before harvest_start(). */
void harvest_adopt(struct harvest *harvest, int fd, const char *name);

/* Loads the saved state, opens the segments and starts the tick. Logs the cause of a failure. */
int harvest_start(struct harvest *harvest);

/* Harvests once more and saves the state. It blocks; call it when the event loop has ended, while
 * the tally, parts and observers are still there. */
void harvest_stop(struct harvest *harvest);
void harvest_free(struct harvest *harvest); /* Accepts NULL. Calls nobody. */

struct harvest_health {
	uint64_t clients; /* Segments that are being read. */
	uint64_t harvests;
	uint64_t last_ns;  /* The time that the last one took on the event loop. */
	uint64_t total_ns; /* And all of them. */
	uint64_t late_ns;  /* The most that a tick has come late. */
	uint64_t saved_at; /* The store's last checkpoint, or 0. */
	uint32_t held;	   /* Slots that the last harvest found in mid-write. */
	bool fencing;	   /* There is no membarrier, so writers fence. */
};

struct harvest_health harvest_health(const struct harvest *harvest);

/* Waiting for a harvest. */

/* The caller's own memory, zeroed before its first use. */
struct harvest_wait {
	/* Called once, from the event loop and never from within harvest_fresh(). `stale` counts
	 * the slots still held in mid-write. It may free the wait, or start or cancel others. */
	void (*done)(void *context, uint32_t stale);
	void *context;

	/* Private. */
	struct harvest_wait *next, **link;
	uint64_t harvest, deadline;
};

/* Calls wait->done when the tally holds every write that has ended by now, or when a writer that is
 * caught in mid-write has had 100 ms. Waits that overlap share their harvests. */
void harvest_fresh(struct harvest *harvest, struct harvest_wait *wait);
void harvest_cancel(struct harvest_wait *wait); /* Harmless if it is not waiting. */

/* State that outlives the daemon. */

/* These numbers are stored. The harvest itself keeps the tally. */
enum harvest_part_id {
	HARVEST_PART_TALLY = 1,
	HARVEST_PART_TRACE,
	HARVEST_PART_SERVER,
	HARVEST_PARTS
};

struct harvest_part {
	/* May run in a forked child: change nothing, and use no lock, descriptor or log. */
	void (*save)(void *context, struct encoder *out);
	/* Replaces the whole state. With `in` NULL, empties it: a load has failed. Returns 0 or a
	 * negative errno. */
	int (*load)(void *context, struct decoder *in);
	/* Does again what harvest_record() was told, after a load. May be NULL. */
	void (*replay)(void *context, uint64_t time, struct decoder *command);
	void *context;
};

void harvest_keep(struct harvest *harvest, enum harvest_part_id id,
		  const struct harvest_part *part); /* Copies it. */

/* Journals a command, which the caller then carries out itself as of the time returned. Call it
 * before replying. With no room for it, the harvest warns and saves the state as soon as it can. */
uint64_t harvest_record(struct harvest *harvest, enum harvest_part_id id,
			const struct encoder *command);

/* Watching the clients. */

struct harvest_client {
	uint64_t id; /* The same across restarts of the daemon. */
	uid_t uid;
	pid_t pid;	 /* As the daemon sees it, where it can. */
	pid_t own_pid;	 /* As the client does. */
	const char *app; /* May change until its first batch. */
	void *observed;	 /* For the observer's own use; starts as NULL. */
};

/* Nothing here is journalled or replayed: a new daemon announces every client and series anew.
 * Any callback may be NULL. */
struct harvest_observer {
	/* A client is new, or has changed its app. It stays valid until `gone` returns. */
	void (*client)(void *context, struct harvest_client *client);
	void (*series)(void *context, struct harvest_client *client,
		       const struct shm_series *series);
	/* Each bank, with its trace records, which may be none. */
	void (*batch)(void *context, struct harvest_client *client, const struct batch *batch,
		      const struct shm_traces *traces);
	/* After its last batch; also for every client in harvest_stop(), with `ended` false. */
	void (*gone)(void *context, struct harvest_client *client, bool ended);
	/* All that was stamped before flip_time has been given, but for that of `held` slots. */
	void (*harvested)(void *context, uint64_t flip_time, uint32_t held);
	/* The directory had been wiped or replaced, and is there again: put your files back. */
	void (*dir_restored)(void *context);
	void *context;
};

#define HARVEST_OBSERVERS 4
void harvest_observe(struct harvest *harvest,
		     const struct harvest_observer *observer); /* Copies it. */

/* These may be called from an observer's callbacks. */

/* As shm_reader_switch(). */
void harvest_switch(struct harvest_client *client, uint32_t handle, bool enabled, bool traced);
/* Tells every client, also those found later, that the rules file has changed. */
void harvest_set_rules_serial(struct harvest *harvest, uint64_t serial);
/* A thread's id as the daemon sees it, or `own_tid` where it cannot. */
pid_t harvest_tid(struct harvest_client *client, pid_t own_tid);
