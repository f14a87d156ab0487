/* daemon/history/state.h: the inside of struct history, for the files of this folder. */
#pragma once

#include "daemon/core/file.h"
#include "daemon/history/history.h"
#include "daemon/history/maintain.h"
#include "daemon/history/pending.h"

#include <pthread.h>

/* Causes of drops. */
#define HISTORY_DROP "history_steps"
#define HISTORY_DAMAGE "history_damaged"

/* Of whole minutes that the file has not taken. Past this, a write that fails drops the oldest.
 * Past twice this, as when a write never ends, new steps are dropped. */
#define WAITING_MAX ((size_t)256 << 20)

/* What the thread is doing. */
enum history_work {
	HISTORY_WRITING,
	HISTORY_READING,
	HISTORY_MAINTAINING
};

struct history {
	struct core *core;
	struct worker *worker;
	bool is_started;

	/* While a job runs, the event loop holds the lock to change these, and the thread to read
	 * them. A minute is freed only while the thread rests. */
	pthread_mutex_t lock;
	struct pending_queue minutes; /* Oldest first. */
	struct pending *open;	      /* The last of them, if it takes steps. */

	uint64_t generation;	    /* Changes with `open`. */
	uint64_t wall_ns, clock_ns; /* Of the last history_advance(). */
	size_t waiting_size;	    /* Of the minutes that are not open. */
	struct buffer key;
	struct history_job *jobs, **jobs_end;
	bool needs_maintaining;
	uint64_t rest_until; /* After a failure, on daemon_now()'s clock. */
	struct buffer reaches;

	/* These are the thread's while it works. */
	enum history_work work;
	struct history_job *job;
	struct pending *writing;
	struct pending *spent; /* To be freed, which takes too long for the event loop. */
	size_t spent_size;     /* Of the last that was. */
	bool is_file_missing;  /* It cannot be opened, and an empty one stands in. */
	struct history_limits limits;
	int result;
	struct database database;
	struct compaction compaction;
	struct buffer new_reaches;
	char set_aside[FILE_ASIDE_SIZE]; /* The name of a damaged file. */
};

/* Has the thread take up what is due, unless it is busy. */
void history_kick(struct history *history);
void history_submit(struct history *history, struct history_job *job,
		    int (*run)(struct history *history, struct history_job *job));
int history_worker_new(struct history *history);

/* On the thread: appends a pointer to each minute that the file does not have. */
void history_unwritten(struct history *history, struct buffer *minutes);
