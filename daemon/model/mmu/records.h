/*
 * daemon/model/mmu/records.h: the pauses that hang on the owner tree.
 *
 * A process has a record of its pauses, and each of its threads one of its stalls. A record's
 * frontier divides time: the windows that end before it have been folded into its history, and
 * those after it are worked out from the log when someone asks. The frontier trails by more than a
 * pause may be late, and waits at a pause in progress, which may yet be cancelled. Should a pause
 * still start behind it, it goes back: the sums are taken out again, and the worst windows can
 * stay, because one more pause makes no window better.
 *
 * A record outlives its owner for a while, since windows that are not kept need its log. Then it is
 * retired: its history is merged into those of the owners above it, which have no log.
 *
 * Times are positive, and run on across reboots. 0 means "never".
 */
#pragma once

#include "daemon/model/mmu/history.h"
#include "daemon/model/structures.h"
#include "stats/mmu_phases.h"

#define MMU_SECOND ((int64_t)NS_PER_S)
/* Ten seconds, and some for a thread that is harvested late. */
#define MMU_LATE (10 * MMU_SECOND + MMU_SECOND / 2)
#define MMU_LAG (11 * MMU_SECOND) /* Of the frontier. */
#define MMU_TIME_MAX (MMU_LATEST / 2)

/* A pause that is harvested in two steps, of which one has come. */
struct unmatched_pause {
	enum unmatched_state {
		UNMATCHED_OPEN,
		UNMATCHED_CUT, /* Open, but its thread or process has ended, and so has `logged`. */
		UNMATCHED_EARLY, /* The second step came first, at logged.end. */
		UNMATCHED_STATES
	} state;
	uint32_t series; /* With thread and start, what the two steps have in common. */
	uint64_t thread;
	int64_t start;
	struct mmu_pause logged;
};

struct pause_record {
	struct process_pauses *process; /* NULL if it has only a history. */
	struct mmu_log log;
	struct mmu_history history; /* A thread's sums are what its stalls add to its process's. */
	int64_t frontier;
	int64_t folded;		 /* The farthest that a fold has ever looked into its log. */
	int64_t last_end;	 /* Of the pauses that have one. */
	int64_t forgotten_until; /* The log lacks pauses up to here, but the history has them. */
	int64_t inexact_until;	 /* Both may lack pauses up to here. */
	struct unmatched_pause *unmatched;
	size_t n_unmatched;
};

struct thread_stalls {
	struct tree_node node;
	uint64_t id;		 /* The thread's. */
	bool has_row;		 /* Not before the thread is seen, nor after it has expired. */
	struct owner *groups[2]; /* The app groups of its type and group; NULL until it is seen. */
	int64_t end;
	struct pause_record record;
};

struct process_pauses {
	struct tree_node node;
	uint64_t id;	       /* The process's. */
	struct process *owner; /* NULL once that has expired. */
	struct app *app;
	struct mmu *mmu;
	struct owner **groups; /* The app groups in which it has had threads. */
	size_t n_groups;
	bool clock_unsure;
	bool pauses_off;
	bool stalls_off;
	int64_t since; /* Its start, or that of its first pause if that is earlier. */
	int64_t end;
	int64_t lost_until;	      /* The end of a pause may have been lost. */
	int64_t stalls_inexact_until; /* Any thread may lack stalls. */
	int64_t groups_inexact_until; /* Its types and groups may lack stalls that threads have. */

	struct pause_record record;
	uint64_t version; /* Changes with record.log. */
	struct tree threads;
	size_t n_threads;
	size_t n_rowless;
	/* The worst windows of all its threads, retired ones too. Its sums mean nothing. */
	struct pause_record any_thread;
	int64_t farthest; /* No frontier of its records is later. */

	int64_t fed_until;  /* The history has its paused time up to here, */
	int64_t unfed_from; /* and its windows up to here. While it is not active, it lacks nothing.
			     */

	TAILQ_ENTRY(process_pauses) of_expired;
	LIST_ENTRY(process_pauses) of_active;
	bool is_active;
	int64_t round;	       /* When its present round of folding began, or 0. */
	int64_t due;	       /* When the next does. */
	uint64_t next_to_fold; /* The id of a thread; UINT64_MAX once the round has had all. */
	size_t bytes;	       /* As charged to its user. */
};

struct app_pauses {
	int64_t since;
	int64_t reset;
	struct mmu_phases phases;
	struct tree processes;
	TAILQ_HEAD(, process_pauses) expired; /* Those with no owner, oldest first. */
	size_t n_expired;
	/* Of its retired processes: */
	struct pause_record retired;
	struct pause_record any_thread;
	int64_t retired_end;
	uint64_t retirements; /* Of processes and threads, ever. */
};

/* From CLOCK_MONOTONIC. */
static inline int64_t mmu_time(const struct mmu *mmu, uint64_t ns)
{
	int64_t time = ns < MMU_TIME_MAX ? (int64_t)ns : MMU_TIME_MAX;

	return mmu_max(mmu_min(mmu->boot + time, MMU_TIME_MAX), 1);
}

static inline void mmu_extend(int64_t *until, int64_t time)
{
	*until = mmu_max(*until, time);
}

static inline bool record_is_of_thread(const struct pause_record *record)
{
	return record->process && record != &record->process->record;
}

/* records.c. Each `get` finds or makes; NULL if there is no memory. Each `from` gives the one with
 * this id or the next; NULL at the end. */
struct app_pauses *app_pauses_get(struct app *app);
struct pause_record *group_retired_get(struct owner *group);

/* The app has its pauses. With `owner` NULL, it is the newest of the expired. */
struct process_pauses *process_pauses_new(struct mmu *mmu, struct app *app, uint64_t id,
					  struct process *owner);
struct process_pauses *process_pauses_from(const struct app *app, uint64_t id);
bool process_pauses_may_add(const struct app *app, uint64_t id); /* For an id from a file. */
void process_pauses_add_group(struct process_pauses *process, struct owner *app_group);
void process_pauses_expire(struct process_pauses *process); /* Parts it from its owner. */
void process_pauses_free(struct process_pauses *process);   /* It has expired. */
void process_pauses_set_active(struct process_pauses *process, bool is_active);
/* Makes it active, and has the history given its windows again from `time` on. */
void process_pauses_touch(struct process_pauses *process, int64_t time);
void process_pauses_charge(struct process_pauses *process); /* Tells its user its size. */

struct thread_stalls *thread_stalls_get(struct process_pauses *process, uint64_t id);
struct thread_stalls *thread_stalls_find(const struct process_pauses *process, uint64_t id);
struct thread_stalls *thread_stalls_from(const struct process_pauses *process, uint64_t id);
struct thread_stalls *thread_stalls_next(const struct thread_stalls *thread);
/* `owner` is NULL if the thread has no row any more. */
void thread_stalls_set_owner(struct thread_stalls *thread, const struct thread *owner);
void thread_stalls_free(struct thread_stalls *thread);

#define EACH_PROCESS_PAUSES(process, app)                                                \
	for (struct process_pauses * (process) = process_pauses_from(app, 0); (process); \
	     (process) = process_pauses_from(app, (process)->id + 1))
#define EACH_THREAD_STALLS(thread, process)                                              \
	for (struct thread_stalls * (thread) = thread_stalls_from(process, 0); (thread); \
	     (thread) = thread_stalls_next(thread))

void record_done(struct pause_record *record);
/* Adds its history, and what it may lack, to a record that has only a history. */
void record_merge_up(const struct mmu *mmu, const struct pause_record *record,
		     struct pause_record *above);
/* Visits every record of an app. */
void records_each(struct app *app, void (*visit)(struct pause_record *record, void *context),
		  void *context);

/* pause.c */
/* Ends the record's pauses in progress at `time`. */
void record_cut_short(struct pause_record *record, int64_t time);
/* Forgets all before its app's reset; pauses in progress go on. */
void record_reset(struct pause_record *record);
/* Whether a pause that seems to be in progress may have had its end lost. */
bool record_may_have_missed_end(const struct pause_record *record);
/* The start of its earliest pause in progress, or MMU_LATEST. */
int64_t record_open_since(const struct pause_record *record);

/* upkeep.c */
/* Retires the app's expired processes: all, or the oldest as far as the limits ask. */
void mmu_retire_processes(struct app *app, bool all);
/* The earliest time after which no more than `n` pauses start in these logs. */
int64_t mmu_newest_since(struct mmu_log *const *logs, size_t n_logs, uint64_t n);
