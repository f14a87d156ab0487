/* daemon/source/internal.h: what the harvest's own files share. */
#pragma once

#include "daemon/source/cgroup.h"
#include "daemon/source/harvest.h"
#include "daemon/source/proc.h"
#include "daemon/source/readings.h"
#include "daemon/source/run_dir.h"
#include "daemon/source/segment_dir.h"
#include "daemon/store/backup.h"
#include "daemon/store/checkpointer.h"
#include "proto/horizon.h"

#include <sys/queue.h>

/* How often a client's threads are looked up in /proc. */
enum pace {
	PACE_SLOW,
	PACE_FAST, /* Its time on CPU is shown: beside its states, or by `statctl run`. */
	PACES,
	PACE_NEVER = PACES /* Its pid is not known. */
};

struct open_segment {
	struct harvest_client shown;
	struct harvest *harvest;
	struct shm_reader *reader;
	struct segment_record *record;
	struct dir_file *dir_file; /* NULL once the file has lost its name. */
	TAILQ_ENTRY(open_segment) link;
	int fd;
	struct file_id file;
	uint64_t arrival; /* As segment_dir numbers its files; 0 if systemd passed it. */

	bool is_counted;   /* Its client was alive when it was found, so the limits apply. */
	bool is_announced; /* To the model and the observers, by this daemon. */
	bool is_in_fdstore;
	bool is_new;	  /* No harvest has seen it. */
	bool needs_drain; /* Whatever its reader says: it is new, or the last drain failed. */
	bool is_dead;
	uint64_t found_at;
	uint64_t checked_at; /* Its lock last showed that its client lived. */
	uint64_t alive_at;   /* The same, or inotify had not told of its death by then. */
	uint64_t closed_at;  /* Its file was closed, so its client may have died; or 0. */
	bool close_is_timely;

	bool pid_confirmed, needs_pid_lookup;
	char *unit; /* Until the record has it. */

	struct {
		enum pace pace;
		TAILQ_ENTRY(open_segment) link;
		/* The harvest and time of the last full pass, and the harvest of one under way. */
		uint64_t read_in, read_at, pass_in;
		size_t pass_done; /* Threads that it has covered. */
		uint64_t names_at, newest_serial;
		struct buffer tids; /* See tid_map_update(). */
		uint64_t tids_in;
	} threads;

	struct readings readings;

	struct {
		struct buffer thread_waits;
		char *cgroups; /* The text of /proc/PID/cgroup. */
		struct cgroup_ids cgroup_ids;
		uint64_t renew_at;
	} os;
};

TAILQ_HEAD(open_segment_list, open_segment);

struct harvest {
	struct core *core;
	struct model *model;
	struct journal journal;
	struct run_dir run_dir;
	struct proc proc;
	struct segment_dir *segment_dir;
	struct checkpointer *checkpointer; /* NULL for a private daemon. */
	struct backup *backup;
	struct pid_lookup *pid_lookup;
	struct harvest_observer observers[HARVEST_OBSERVERS];
	size_t n_observers;
	uint64_t resumed_from; /* The last tick of the daemon before this one, or 0. */

	struct {
		struct open_segment_list all; /* In the order of their arrival. */
		size_t n, n_counted, n_new;
		struct table users;
		size_t descriptors; /* How many the counted ones may take. */
		bool has_orphans;
		bool may_have_missed; /* A death, of which inotify would have told. */
	} open;
	struct open_segment_list paces[PACES]; /* Least recently read first. */

	/* What every client is told. */
	uint64_t rules_serial;
	int clock_is_counter; /* Negative if that is not known. */

	struct {
		struct event *timer;
		uint64_t next_tick;
		bool is_running, is_hurried, is_stopping;
		struct harvest_wait *waits;

		/* Of the last harvest that was begun. */
		uint64_t number, time;
		uint64_t last_arrival;	   /* Later files are left to the next. */
		struct open_segment *next; /* The first that it has not seen, or NULL. */
		bool is_asked;		   /* A request or the daemon's exit waits for it. */
		bool checks_all_lives;
		uint32_t held; /* Threads in the middle of a record. */
	} cycle;

	struct {
		bool is_round; /* The harvest that is running is one. */
		struct table seen;
		uint64_t second;	      /* The wall clock's, at the last harvest. */
		uint64_t last_round, cost_ns; /* Its time, and the CPU time that it took. */
		uint64_t minute, crashes_logged;
	} os;

	struct harvest_health health;
	struct event *maintain;
	bool is_run_dir_missing, is_run_dir_lost;
	char thread_name[PROC_NAME_SIZE];
};

#define TELL_OBSERVERS(harvest, callback, ...)                         \
	for (const struct harvest_observer *o_ = (harvest)->observers; \
	     o_ < (harvest)->observers + (harvest)->n_observers; o_++) \
		if (o_->callback)                                      \
	o_->callback(o_->context, __VA_ARGS__)

/* open_segments.c: which segments are open. */

enum offer_result {
	OFFER_OPEN,	/* It is `segment`, new or not. */
	OFFER_FINISHED, /* It is `record`, of which an earlier daemon read all that it could. */
	OFFER_WAIT,	/* A limit or a shortage stands in the way. */
	OFFER_BAD,
};

struct offer {
	struct open_segment *segment;
	struct segment_record *record;
	char why[SHM_WHY_SIZE];
};

void open_segments_init(struct harvest *harvest);
void open_segments_done(struct harvest *harvest);
void open_segments_set_limit(struct harvest *harvest); /* From that on descriptors. */
/* Whether a file could be offered now. If not, there is room once the new ones are drained. */
bool open_segments_has_room(const struct harvest *harvest);
/* Takes over fd, which is a regular file open for writing. */
enum offer_result open_segments_offer(struct harvest *harvest, int fd, const struct stat *st,
				      uint64_t arrival, struct offer *ret);
void open_segments_take_from_fdstore(struct harvest *harvest);
void open_segments_put_in_fdstore(struct open_segment *segment);
/* Ends the processes whose segments did not turn up after a restart. */
void open_segments_end_orphans(struct harvest *harvest);
/* Frees a segment whose client has ended, or that is damaged. */
void open_segments_remove(struct open_segment *segment, const char *damage);

/* drain.c: one segment's part in a harvest. */

void segment_closed(struct open_segment *segment);
/* Brings the model up to date with it, and may end and free it. Returns whether that took any work.
 */
bool segment_harvest(struct open_segment *segment, uint64_t now);

/* pid_lookup.c: finds the pids of clients in other PID namespaces, on a thread. */

int pid_lookup_new(struct harvest *harvest, void (*done)(void *harvest), struct pid_lookup **ret);
void pid_lookup_free(struct pid_lookup *lookup); /* Accepts NULL. */
/* For each from `first` on that needs it. None may be freed until the event loop calls done(). */
void pid_lookup_start(struct pid_lookup *lookup, struct open_segment *first);
void pid_lookup_finish(struct pid_lookup *lookup); /* Waits here instead, if it has started. */

/* thread_times.c: the kernel's view of each thread. */

void threads_set_pace(struct open_segment *segment, enum pace pace);
void threads_batch(struct open_segment *segment, const struct batch *batch);
/* Reads what is due; and, as far as time allows, all that was last read before harvest `since`. */
void threads_read(struct harvest *harvest, uint64_t since);
bool threads_are_read(const struct harvest *harvest, uint64_t since);

/* os_readings.c: the kernel's view of each process. */

void os_round_begin(struct harvest *harvest, uint64_t wall); /* As each harvest begins. */
void os_round_end(struct harvest *harvest);
void os_done(struct harvest *harvest);
bool os_read(struct open_segment *segment); /* Returns false if it is not due. */
/* Counts the exit of a dead segment's process, if that has ended too. Returns how the segment did.
 */
enum ending os_count_exit(struct open_segment *segment, struct folded folded);

/* cycle.c: one harvest after another. */

int cycle_init(struct harvest *harvest);
void cycle_done(struct harvest *harvest);
void cycle_start(struct harvest *harvest);
void cycle_hurry(struct harvest *harvest); /* Begins a harvest soon, unless one is running. */
void cycle_reload(struct harvest *harvest);
void cycle_stop(struct harvest *harvest); /* Harvests until all that was written is in. */

/* fresh.c: the requests that wait for a harvest. */

uint64_t fresh_threads_since(const struct harvest *harvest); /* For threads_read(). */
void fresh_answer(struct harvest *harvest);		     /* A harvest has ended. */
