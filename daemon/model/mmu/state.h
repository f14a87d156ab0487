/*
 * daemon/model/mmu/state.h: the inside of struct mmu.
 *
 * A process has a track of its pauses, and each of its threads a track of its stalls. A track's
 * frontier divides time: the windows that end before it have been folded into its history, and
 * those after it are worked out from the pauses when someone asks. The frontier trails by more than
 * a pause may be late, and waits at a pause in progress, which may yet be cancelled. Should a pause
 * still start behind it, it goes back: the sums are taken out again, and the worst windows can
 * stay, because one more pause makes no window better.
 *
 * Times here run on across reboots (see mmu_time()). They are positive, and 0 means "never".
 */
#pragma once

#include "base/table.h"
#include "daemon/model/mmu/history.h"
#include "stats/mmu_phases.h"

#define MMU_SECOND ((int64_t)NS_PER_S)
/* Ten seconds, and some for a slot that is harvested late. */
#define MMU_LATE (10 * MMU_SECOND + MMU_SECOND / 2)
#define MMU_LAG (11 * MMU_SECOND) /* Of the frontier. */
#define MMU_TIME_MAX (MMU_LATEST / 2)

/* A pause that was harvested in two steps, of which one has come. */
struct mmu_half {
	enum mmu_half_state {
		HALF_OPEN,
		HALF_CUT,   /* Open, but its thread or process has ended, and so has `logged`. */
		HALF_EARLY, /* The second step came first, at logged.end. */
		HALF_STATES
	} state;
	uint32_t series; /* With thread and start, what the two steps have in common. */
	uint64_t thread;
	int64_t start;
	struct mmu_pause logged;
};

struct mmu_track {
	struct mmu_log log;
	struct mmu_history history; /* A thread's sums are what its stalls add to its process's. */
	int64_t frontier;
	int64_t folded;	  /* The farthest that a fold has ever looked into its log. */
	int64_t last_end; /* Of the pauses that have one. */
	int64_t cut;	  /* The log lacks pauses up to here, but the history has them. */
	int64_t doubt;	  /* Both may lack pauses up to here. */
	struct mmu_half *halves;
	size_t n_halves;
};

/* The head of whatever is found by number. */
struct mmu_entry {
	struct table_link link;
	uint64_t parent; /* The process that it is part of, or 0. */
	uint64_t id;
};

struct mmu_thread {
	struct mmu_entry entry;
	TAILQ_ENTRY(mmu_thread) link; /* In `stallers` if has_stalled, else in `threads`. */
	enum mmu_thread_state {
		THREAD_UNSEEN, /* Known only from its stalls. */
		THREAD_SHOWN,
		THREAD_RELEASED,
		THREAD_STATES
	} state;
	bool has_stalled;
	uint64_t type;
	uint64_t group;
	int64_t end;
	struct mmu_track track;
};

/* A type or a group of an app; or, with a parent, the part of it that is in one process. */
struct mmu_set {
	struct mmu_entry entry;
	LIST_ENTRY(mmu_set) link;
	struct mmu_app *app;	  /* NULL in a part. */
	bool has_declared;	  /* A process that is gone had a row, and a thread in it. */
	struct mmu_track remains; /* Of its processes, or threads, that are gone. It has no log. */
};

LIST_HEAD(mmu_sets, mmu_set);
TAILQ_HEAD(mmu_threads, mmu_thread);
TAILQ_HEAD(mmu_processes, mmu_process);

struct mmu_process {
	struct mmu_entry entry;
	struct mmu_app *app;
	TAILQ_ENTRY(mmu_process) link; /* In its app's `released` if it is, else in `processes`. */
	LIST_ENTRY(mmu_process) active_link;
	bool is_active;
	bool is_released;
	bool has_declared;
	bool clock_unsure;
	bool pauses_off;
	bool stalls_off;
	int64_t start;
	int64_t since; /* Its start, or that of its first pause if that is earlier. */
	int64_t end;
	int64_t found;	     /* The tick that first showed it. */
	int64_t lost;	     /* Up to here the end of a pause may have been lost. */
	int64_t stall_doubt; /* The doubt of all its threads. */
	int64_t stray;	     /* Up to here, its types and groups may lack stalls. */
	int64_t retired;     /* The last stall of a thread that has gone into the remains. */
	int64_t farthest;    /* No frontier of its tracks is later. */

	struct mmu_track track;
	uint64_t version; /* Changes with track.log. */
	struct mmu_threads threads;
	struct mmu_threads stallers;
	size_t n_stallers;
	size_t n_rowless; /* Those of them that are not THREAD_SHOWN. */
	struct mmu_sets sets;

	int64_t round;	  /* When its present round of folding began, or 0. */
	int64_t due;	  /* When the next does. */
	size_t n_to_fold; /* Stallers left in this round. */
	size_t bytes;	  /* As charged to its user. */
};

struct mmu_user {
	LIST_ENTRY(mmu_user) link;
	uint32_t uid;
	LIST_HEAD(, mmu_app) apps;
	uint64_t bytes;
};

struct mmu_app {
	struct mmu_entry entry;
	struct mmu_user *user;
	LIST_ENTRY(mmu_app) link;
	bool has_declared;
	int64_t since;
	int64_t reset;
	struct mmu_phases phases;
	struct mmu_processes processes;
	struct mmu_processes released; /* Oldest first. */
	size_t n_released;
	struct mmu_sets sets;
	struct mmu_track remains; /* Of its processes that are gone. */
};

struct mmu {
	struct mmu_calendar calendar;
	struct mmu_kept kept;
	int64_t tick_before;
	int64_t boot; /* When CLOCK_MONOTONIC was 0. */
	int64_t n_watches_ever;
	uint64_t pauses_kept;
	uint64_t bytes_per_user;
	struct table apps, sets, processes, threads;
	LIST_HEAD(, mmu_user) users;
	LIST_HEAD(, mmu_process) active; /* Those with something left to fold. */
};

/* From CLOCK_MONOTONIC. */
static inline int64_t mmu_time(const struct mmu *mmu, uint64_t ns)
{
	int64_t time = ns < MMU_TIME_MAX ? (int64_t)ns : MMU_TIME_MAX;

	return mmu_max(mmu_min(mmu->boot + time, MMU_TIME_MAX), 1);
}

/* mmu.c. Has the kept windows remembered from `from` on, for a range that outlasts the pauses kept.
 * The watch stays in place until it is closed. Times are as mmu_time() gives them. */
void mmu_watch_open(struct mmu *mmu, struct mmu_watch *watch, int64_t from);
void mmu_watch_end(const struct mmu *mmu, struct mmu_watch *watch); /* At the last tick. */
void mmu_watch_close(struct mmu_watch *watch);

/* owners.c. Each gives NULL if there is none, or no memory for a new one. */
struct mmu_app *mmu_app_find(const struct mmu *mmu, uint64_t id);
struct mmu_app *mmu_app_obtain(struct mmu *mmu, uint64_t id, uint32_t uid);
void mmu_app_free(struct mmu *mmu, struct mmu_app *app);
struct mmu_process *mmu_process_find(const struct mmu *mmu, uint64_t id);
struct mmu_process *mmu_process_new(struct mmu *mmu, struct mmu_app *app, uint64_t id);
void mmu_process_unrow(struct mmu *mmu, struct mmu_process *process); /* Makes it released. */
void mmu_process_free(struct mmu *mmu, struct mmu_process *process);
struct mmu_set *mmu_set_find(const struct mmu *mmu, uint64_t process, uint64_t id);
/* That of the whole app if `process` is NULL. */
struct mmu_set *mmu_set_obtain(struct mmu *mmu, struct mmu_app *app, struct mmu_process *process,
			       uint64_t id);
void mmu_set_free(struct mmu *mmu, struct mmu_set *set);
struct mmu_thread *mmu_thread_find(const struct mmu *mmu, uint64_t process, uint64_t id);
struct mmu_thread *mmu_thread_obtain(struct mmu *mmu, struct mmu_process *process, uint64_t id);
void mmu_thread_set_state(struct mmu_process *process, struct mmu_thread *thread,
			  enum mmu_thread_state state);
void mmu_thread_set_stalled(struct mmu_process *process, struct mmu_thread *thread);
void mmu_thread_free(struct mmu *mmu, struct mmu_process *process, struct mmu_thread *thread);
void mmu_process_activate(struct mmu *mmu, struct mmu_process *process);
void mmu_process_deactivate(struct mmu_process *process);
/* Brings what its user is charged for it up to date. */
void mmu_process_charge(struct mmu_process *process);

/* pause.c */
/* Ends the track's pauses in progress at `time`. */
void mmu_track_cut_short(struct mmu *mmu, struct mmu_process *process, struct mmu_track *track,
			 int64_t time);
/* Forgets all before its app's reset; pauses in progress go on. */
void mmu_track_reset(struct mmu *mmu, struct mmu_process *process, struct mmu_track *track);
/* Whether a pause that seems to be in progress may have had its end lost. */
bool mmu_track_may_have_missed_end(const struct mmu_process *process,
				   const struct mmu_track *track);
/* The start of its earliest pause in progress, or MMU_LATEST. */
int64_t mmu_track_open_since(const struct mmu_track *track);

/* upkeep.c */
/* Lets the app's oldest released processes go, as far as its limits ask. */
void mmu_app_tidy(struct mmu *mmu, struct mmu_app *app);
/* The earliest time after which no more than `n` pauses start in these logs, which are settled. */
int64_t mmu_newest_since(struct mmu_log *const *logs, size_t n_logs, uint64_t n);
