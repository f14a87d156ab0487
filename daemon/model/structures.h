/*
 * daemon/model/structures.h: the owner tree, on which sums, states and pauses all hang.
 *
 *     user - app -+- series ------------------------------+
 *                 +- app group                            +- cell: one series' figures in one owner
 *                 +- process -+- process group, thread ---+
 *                             +- client - binding (what a handle stands for)
 *
 * Apps, processes, threads and their groups are owners. A process group is the threads of one type,
 * or of one group, in one process. An app group joins the process groups of one name in an app, and
 * takes over their figures when their process expires.
 *
 * Times are the timeline's: CLOCK_MONOTONIC plus an offset that carries it across reboots.
 */
#pragma once

#include "base/table.h"
#include "base/tree.h"
#include "daemon/history/history.h"
#include "daemon/model/handle_map.h"
#include "daemon/model/kind_rules.h"
#include "daemon/model/mmu.h"
#include "daemon/model/model.h"
#include "daemon/model/recent_counters.h"
#include "daemon/model/wall_clock.h"
#include "stats/histogram.h"
#include "stats/number.h"
#include "stats/window.h"

#include <sys/queue.h>

/* As enum request_by, less one. Stored in files. */
enum tier {
	TIER_THREAD,
	TIER_TYPE,
	TIER_GROUP,
	TIER_PROCESS,
	TIER_APP,
	TIERS
};

#define ABOVE_THREAD (TIERS - 1)
#define USER_NAME_SIZE 64
#define LOSS_CAUSE_SIZE 24
#define STEM_BITS 8192

/* When something began, by its client's word, and the tick that first showed it. */
struct birth {
	uint64_t start;
	uint64_t seen;
};

/* A place in a queue of things that expire. */
struct expiry {
	struct tree_node node;
	uint64_t since;
	bool queued;
};

struct user {
	struct table_link link;
	uid_t uid;
	LIST_HEAD(, app) apps;
	size_t n_series;
	size_t bytes; /* Its apps', as charged: see room.h. */
	struct app *largest;
	TAILQ_HEAD(, waiting_binding) waiting; /* For room: see binding.c. */
	size_t pause_bytes; /* Those of the logs of pauses, which have a limit of their own. */
	struct tree ended;  /* Threads and processes. */
	struct tree unheld; /* Series that no live client holds. */
	/* A sum over series would fall when one is freed, which Prometheus takes for a restart. So
	 * once a scraper sums them, expired series are only hidden, until all are freed at one cut.
	 */
	bool keeps_expired;
	struct tree expired;
	size_t n_expired;
	uint64_t summed_since; /* That cut. */
	LIST_ENTRY(user) sibling;
	char name[USER_NAME_SIZE];
};

struct owner {
	enum tier tier;
	uint64_t id; /* A thread's is unique only in its process. */
	/* Those that it is part of, and itself; NULL where there is none. */
	struct owner *in[TIERS];
	struct owner *app_group; /* Of a process group; an app group's is itself. */
	char *name;		 /* NULL for threads of no type or group, and for a process. */
	struct birth birth;
	uint64_t end;		   /* 0 while it lives. Process groups go by their process. */
	uint32_t n_process_groups; /* Of an app group. */
	uint32_t n_threads;	   /* Of a type or a group: the live ones, */
	uint64_t last_thread_end;  /* and when the last of the others ended. */
	struct pause_record *retired_pauses; /* Of a type or a group, or NULL: see mmu/records.h. */
	LIST_HEAD(, cell) cells;
	uint64_t last_series; /* No series with a higher id has had a cell in it. */
	/* An app's processes and groups; a process's groups and threads. */
	LIST_HEAD(, owner) children;
	LIST_ENTRY(owner) sibling;
	struct table_link link;
	struct expiry expiry;
};

/* What the history has yet to hear of an app's life. */
struct app_changes {
	uint64_t
		since; /* If it had no process at the last feed: when the first since then began. */
	uint64_t started, exited, crashed;
};

struct app {
	struct owner owner;
	struct tree_node node;
	struct user *user;
	LIST_ENTRY(app) of_user;
	struct app_pauses *pauses; /* NULL until it declares a pause or a stall. */
	char *systemd_unit; /* Of its newest process. Under a dynamic UID, part of its identity. */
	/* An app is kept apart for each systemd service that runs it, and for each STATD_LABELS. */
	const char *service;	 /* NULL if its unit is not one. */
	const char *labels_text; /* As in struct model_client; "" if none. */
	const struct shm_label *labels;
	size_t n_labels;
	char user_name[USER_NAME_SIZE];
	struct tree series;
	uint64_t stems[STEM_BITS / 64]; /* See series_may_have(). */
	LIST_HEAD(, series) states;
	size_t n_series;
	size_t bytes; /* Windows count as if they were full. */
	size_t bytes_charged;
	bool has_new_cells; /* Some thread has. */
	uint64_t
		last_merged; /* The last tick at which a thread's row was refused or freed early. */
	size_t n_processes;  /* Live ones. */
	uint64_t last_end;
	struct app_changes unfed;
	int64_t pauses_announced; /* To the history, in Unix seconds. */
	uint64_t states_reset;
	struct gaps gaps; /* Each was brought by the first batch of a client that was found late. */
	uint64_t last_loss;		  /* The last tick that lost writes, */
	char loss_cause[LOSS_CAUSE_SIZE]; /* and the name of that drop. */
	uint64_t last_rowless; /* Up to here, its threads' rows may not add up to its own. */
	unsigned readers;      /* Cursors that stand on it: it is not freed under them. */
};

struct process {
	struct owner owner;
	pid_t pid;
	bool pid_confirmed;
	bool has_writes;
	bool has_crashed;
	char *systemd_unit;
	LIST_HEAD(, client) clients;
	uint32_t clients_made;
	uint64_t cache_generation;     /* Changes with the cells that its threads' writes go to. */
	struct process_pauses *pauses; /* NULL until it declares a pause or a stall. */
	uint32_t n_disabled;	       /* As in a series, for all of its own. */
	uint64_t last_disabled;
	uint32_t n_off[2]; /* Disabled pauses, and stalls. */
	uint64_t last_end;
};

/* One with serial 0 stands for merged threads, which have no rows of their own. It is never alive.
 */
struct thread {
	struct owner owner;
	struct client *client; /* NULL once that has ended. */
	/* Only caches: column_cache.h for its counters, and its other cells by handle. */
	struct handle_map column_pages;
	struct handle_map cells;
	uint64_t serial;
	pid_t tid;
	pid_t own_tid;
	int32_t type_id;
	uint64_t tags; /* The handles of its type and group as last announced; UINT64_MAX at first.
			*/
	uint64_t name_hash; /* Of its name as last announced; 0 at first. */
	bool has_new_cells; /* Since room_reclaim() last looked. */
	struct cell *stay;  /* Of the state that it is in, */
	uint64_t since;	    /* and since when. */
	/* schedstat: the last reading, and the past, with CPU time as `ns` and waiting time as
	 * `entries` of stats/stays.h. */
	uint64_t cpu_ns;
	uint64_t wait_ns;
	uint64_t read_at;
	struct window kernel;
	struct gaps unread; /* Much happened between two readings. */
	/* For the state "other_wait": its time in "running" at the last reading, how much of that
	 * the kernel has not accounted for, and whether it has gained nothing else. */
	uint64_t running_ns;
	int64_t unexplained_ns;
	bool is_blocked;
};

/* What tells one series of an app from another. No string is NULL. */
struct series_key {
	const struct shm_label *labels;
	size_t n_labels;
	enum shm_kind kind;
	enum shm_phase_kind phase_kind;
	bool automatic; /* The ratio of X.success to X.attempt. */
	const char *unit;
	const char *numerator;
	const char *denominator;
	const char *fields;
	const char *name; /* Last, so that in a series it lies by the node. */
};

struct series {
	bool forgotten;	    /* Not shown until it is written or announced again. */
	bool is_expired;    /* It is in its user's queue of those, and not of the unheld. */
	bool unsettled;	    /* A level or gauge whose value in the app is out of date. */
	bool lacks_entries; /* A state whose time comes in sums. */
	enum shm_merge merge;
	uint32_t holders;	/* Bindings that are not released. */
	uint32_t n_disabled;	/* Bindings that are disabled, */
	uint64_t last_disabled; /* and the last tick at which one was. */
	struct {
		bool is_noted;
		struct history_cache cache;
		int64_t announced; /* In Unix seconds. */
		uint64_t value_until;
		LIST_ENTRY(series) of_noted;
		TAILQ_ENTRY(series) of_all;
	} feed;		  /* See feed.h. */
	unsigned readers; /* As in an app. */
	uint64_t id;
	uint64_t reset;	  /* Horizons begin no earlier. */
	uint64_t command; /* The last reset or forget that matched it. */
	size_t bytes;
	char *help;
	struct worst_samples *worst;	/* Or NULL: see worst.h. */
	struct exported_time *exported; /* Of a state, or NULL: see exported.h. */
	struct app *app;
	TAILQ_HEAD(cell_queue, cell)
	cells[TIERS]; /* A level or gauge has those of live processes first. */
	LIST_HEAD(, binding) bindings;
	LIST_ENTRY(series) sibling; /* Among an app's states, or the unsettled series. */
	struct expiry expiry;
	/* All that a search reads lies together. */
	struct series_key key;
	struct tree_node node;
	struct shm_label labels[]; /* The strings follow, the name first. */
};

struct cell {
	struct window window;
	uint8_t kind; /* Its series'. */
	union {
		uint32_t handle;  /* A thread's: the one that it was last cached under. */
		uint32_t holders; /* A process's: its bindings that are not released. */
	};
	uint32_t column; /* Among the recent counters: a counter's, once it is written. */
	struct owner *owner;
	struct series *series;
	/* If set, this holds its window, column and level: see share.h. */
	struct cell *lender;
	/* By tier less one: the cells above a thread's, or those that borrow from any other. */
	struct cell *ties[ABOVE_THREAD];
	union {
		struct wide level;
		struct wide unfed; /* A state's: what the history is to take back. */
	};
	struct birth birth;
	struct table_link link;
	LIST_ENTRY(cell) of_owner;
	TAILQ_ENTRY(cell) of_series;
};

struct binding {
	uint32_t handle;
	bool released;
	bool disabled;
	bool per_thread; /* A level that is the sum of its adds. */
	bool is_base;	 /* As in struct shm_series. */
	enum shm_merge merge;
	struct wide level; /* Its part of its process's level. */
	struct wide added; /* The sum of its adds to that. */
	struct client *client;
	struct cell *process_cell;	 /* NULL for a tag, and for a series that was refused. */
	struct waiting_binding *waiting; /* If its own series found no room. */
	LIST_ENTRY(binding) sibling;
	char tag[];
};

struct client {
	struct table_link link;
	struct model_client identity; /* Owns its strings. */
	struct process *process;      /* NULL until it is first harvested. */
	uint32_t ordinal;	      /* In its process. */
	unsigned first_ticks;	      /* While above 0, a batch reaches back to its start. */
	bool has_writes;
	bool is_bridged; /* Another process writes for it, and declares each series at its first
			    event. */
	struct handle_map bindings;
	struct tree open_by_thread, open_by_handle; /* See open_timers.h. */
	LIST_ENTRY(client) sibling;
	LIST_ENTRY(client) newcomer; /* While it has no process, or first_ticks. */
};

/* The start or the end of a request's `for`. */
struct pin {
	uint64_t time;
	bool is_start;
	struct caller caller;
	LIST_ENTRY(pin) sibling;
};

/* One instant, on the timeline and on CLOCK_REALTIME. */
struct wall_time {
	uint64_t time, wall;
};

struct feed_state {
	uint64_t until;		 /* A cut: the history has all before it. */
	struct wall_time origin; /* The tick with which the present second began. */
	LIST_HEAD(, series) noted;
	TAILQ_HEAD(, series) all;
	struct spread spread; /* Empty between two uses. */
};

struct model {
	const struct config *config;
	struct history *history; /* Or NULL. */
	struct drops *drops;
	uint64_t mono; /* The last tick's clocks. */
	uint64_t wall;
	int64_t offset;
	uint64_t booted; /* No time of this boot is earlier. */
	uint64_t last_id;
	uint64_t commands;
	uint64_t last_reset;
	uint64_t counted_since; /* A cut: before it, totals may have gone back. */
	struct wall_clock wall_clock;
	bool is_purging;
	bool is_cut_in_harvest;
	bool is_tick_unfinished;
	uint64_t most_bytes_since_trim, bytes_at_last_trim_check;
	uint64_t cells_freed; /* With owners: tells a cursor that its pointers may be stale. */
	size_t n_series;
	struct tree apps;
	struct table users, processes, thread_groups, threads, cells, clients;
	LIST_HEAD(, user) all_users;
	LIST_HEAD(, client) newcomers;
	LIST_HEAD(, series) unsettled;
	LIST_HEAD(, pin) pins;
	struct timeline timeline;
	struct recent_counters recent;
	struct mmu mmu;
	struct feed_state feed;
};

#define CACHE_LINE 64u
/* GCC takes a function that only prefetches to have no effect, and drops the call. */
#define PREFETCHER static inline __attribute__((always_inline)) void

PREFETCHER prefetch_range(const void *start, size_t size)
{
	for (size_t i = 0; i < size + CACHE_LINE - 1; i += CACHE_LINE)
		__builtin_prefetch((const char *)start + i);
}

static inline struct app *app_of(const struct owner *owner)
{
	return (struct app *)owner->in[TIER_APP];
}

/* NULL for an app or an app group. */
static inline struct process *process_of(const struct owner *owner)
{
	return (struct process *)owner->in[TIER_PROCESS];
}

/* 0 while it lives. */
static inline uint64_t end_of(const struct owner *owner)
{
	return owner->app_group && process_of(owner) ? process_of(owner)->owner.end : owner->end;
}

/* An app lives while it has a live process; a type or a group, while it has a live thread. */
static inline bool owner_is_alive(const struct owner *owner)
{
	if (owner->tier == TIER_APP)
		return app_of(owner)->n_processes > 0;
	return owner->app_group ? owner->n_threads > 0 : owner->end == 0;
}

/* A client's time on the timeline; at most a second after the last tick. */
uint64_t model_at(const struct model *model, uint64_t mono);
/* And back. 0 if it is of an earlier boot. */
uint64_t model_mono(const struct model *model, uint64_t time);
/* CLOCK_REALTIME ns of a time on the timeline. It is the same at every call. */
uint64_t model_wall_at(const struct model *model, uint64_t time);
/* The CLOCK_MONOTONIC ns at which the wall clock read so; 0 unless that was since the boot, and it
 * has read so just once. */
uint64_t model_mono_of_wall(const struct model *model, uint64_t wall);
/* Empties it. */
void model_clear(struct model *model);
/* Passes on the settings that are not read at each use. */
void model_configure(struct model *model);
