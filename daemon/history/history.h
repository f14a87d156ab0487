/*
 * daemon/history/history.h: the past of every app, by second, minute and hour, in a SQLite file.
 *
 * The steps of the present minute wait in memory, and are saved with the rest of the daemon's
 * state. A thread then writes them to the file, and does all else that touches it, so no call here
 * waits for the disk. Event-loop thread only. Times are seconds since 1970, unless they say ns.
 */
#pragma once

#include "daemon/core/codec.h"
#include "daemon/core/core.h"
#include "daemon/history/series.h"

#define HISTORY_FILE "history.db"

struct history;

/* Borrows the core. Until the history starts it takes steps, and touches no file. With no state
 * directory it is all in memory. Returns 0 or a negative errno. */
int history_new(struct core *core, struct history **ret);
void history_free(struct history *history); /* Accepts NULL. */
/* Its `self` is the history. It must start after the state has been loaded. */
extern const struct module history_module;

/* Writing. */

/* Spares the search for a series. All zero at first, and never saved. */
struct history_cache {
	struct pending_series *series;
	uint64_t generation;
};

/* Describes a series. What *ret points to need last only until history_add() returns. */
typedef void history_describer(void *context, struct history_series *ret);

/*
 * Adds a step. A series may get several for one second, and at any time: they add up. With `step`
 * NULL this only says that the series exists, which it should at its start and once an hour.
 * `cache` may be NULL. What finds no room is counted in the drops.
 */
void history_add(struct history *history, struct history_cache *cache, history_describer *describe,
		 void *context, const struct step *step);

/*
 * Call it at the first tick, and at each one that ends a second, after that second's steps.
 * `clock_ns` is never set, and ages the history. A replay of the journal must make these same calls
 * with the same steps between them: that is how none is counted twice.
 */
void history_advance(struct history *history, uint64_t wall_ns, uint64_t clock_ns);

/* What the file does not have yet. Saving may run in a forked child. With `in` NULL, or on failure,
 * loading empties it. It returns 0 or a negative errno. */
void history_save(const struct history *history, struct buffer *out);
int history_load(struct history *history, struct decoder *in);

/* The memory of what the file does not have yet. A save grows and shrinks with it. */
size_t history_pending_size(const struct history *history);

/* Reading. */

/* The caller's own memory, as part of one of the jobs below. Once begun, it and all that it points
 * to must stay until `done` is called, which it always is, from the event loop. */
struct history_job {
	void (*done)(struct history_job *job);
	_Atomic bool cancelled; /* Set it to have `done` come sooner. */
	int error;		/* 0 or a negative errno. */

	/* Private. */
	int (*run)(struct history *history, struct history_job *job);
	struct history_job *next;
};

/* Finds the series that existed in [since, until), by app, user, name and labels. */
struct history_search {
	struct history_job job;
	int64_t since, until;
	const char *app; /* Or NULL. */
	/* Runs on the history's thread. */
	bool (*wants)(void *context, const struct history_series *series);
	void *context;

	struct history_series **found; /* history_search_done() frees them. */
	size_t n_found;
};

void history_search(struct history *history, struct history_search *search);
void history_search_done(struct history_search *search);

#define HISTORY_POINTS_MAX 200000

struct history_point {
	int64_t from, to;
	bool has_gap;	     /* Part of it was written while the daemon was away. */
	struct app_step app; /* With ns 0, and no process counted, the point is a hole. */
	unsigned app_flags;
};

/*
 * Adds up series of one app from `since` to `until`. The bounds move inwards to the app's life, and
 * outwards to take whole each step or gap that they touch. Points end at multiples of `step`, where
 * the history is that fine; with `step` 0 there is one. More than HISTORY_POINTS_MAX give -E2BIG.
 */
struct history_read {
	struct history_job job;
	const struct history_series *const *series; /* At least one. */
	size_t n_series;
	int64_t since, until, step;
	struct worst_filter worst;
	size_t sums_max; /* Unless 0: past so many sums in all, further series are left for later.
			  */

	struct history_point *points;
	size_t n_points;
	size_t n_read;	       /* Of the series. */
	struct step_sum *sums; /* n_points for each. A value's cover all of their points. */
	bool is_damaged;       /* Steps could not be read, and are missing. */
};

void history_read(struct history *history, struct history_read *read);
void history_read_done(struct history_read *read); /* Frees the results. It may be used again. */

/* Writes a consistent copy of the file to `path`, which must not exist. */
struct history_copy {
	struct history_job job;
	const char *path;
};

void history_copy(struct history *history, struct history_copy *copy);
/* Before it starts: replaces the file with the history in such a copy. Returns 0, -ENOENT if that
 * holds none, or another negative errno. */
int history_restore(struct history *history, const char *path);

/* Waits until all that is due has been done, for a test or a benchmark. */
void history_finish(struct history *history);
