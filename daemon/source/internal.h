/* daemon/source/internal.h: what the harvest's own files share. */
#pragma once

#include "daemon/source/harvest.h"
#include "daemon/source/proc.h"
#include "daemon/source/readings.h"
#include "daemon/source/run_dir.h"
#include "daemon/source/segment_dir.h"
#include "daemon/store/checkpointer.h"
#include "proto/horizon.h"

#include <sys/queue.h>

/* How long a writer that is caught in mid-write is waited for. */
#define HOLD_PATIENCE (100 * NS_PER_MS)

/* How often a client's threads are looked up in /proc. */
enum pace {
	PACE_SLOW,
	PACE_FAST, /* It has states, beside which its time on CPU is shown. */
	PACES,
	PACE_NEVER = PACES /* Its pid is not known. */
};

/* A segment that is open. */
struct open_segment {
	struct harvest_client shown;
	struct harvest *harvest;
	struct segment_record *record;
	struct dir_file *entry; /* NULL once its file has lost its name. */
	TAILQ_ENTRY(open_segment) link;
	int fd;
	struct file_id file;

	bool is_counted;   /* It came alive, so it counts against the limits. */
	bool is_announced; /* To the model and the observers, by this daemon. */
	bool is_in_fdstore;
	bool is_dead;
	uint64_t found_at;
	uint64_t alive_at;  /* It was last known to live. */
	uint64_t quiet_at;  /* inotify had not told of its death by then. */
	uint64_t closed_at; /* Its file was closed, so it may have died; or 0. */
	bool close_is_timely;

	uint64_t harvest_number; /* Of the last one that it took part in. */
	uint64_t put_off_in;	 /* The first that had no time for it, until one has; or 0. */
	bool may_have_written;	 /* The model may have had a batch of it. */
	bool has_news;
	bool fences;   /* Its writers are known to. */
	uint32_t held; /* Slots with older writes in them, carried ones too. */
	bool has_carried;
	uint64_t behind_in, behind_since; /* The harvest and time from which a slot is; or 0. */

	bool pid_confirmed, needs_lookup;
	char *unit; /* Until the record has it. */

	struct {
		enum pace pace;
		TAILQ_ENTRY(open_segment) link;
		/* The harvest and time of the last full pass, and the harvest of one under way. */
		uint64_t read_in, read_at, pass_in;
		size_t pass_done; /* Threads that it has covered. */
		uint64_t names_at, newest_serial;
		struct tid_map tids;
		uint64_t tids_in;
	} threads;

	struct readings readings;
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
	struct barrier *barrier;
	struct harvest_observer observers[HARVEST_OBSERVERS];
	size_t n_observers;
	uint64_t resumed_from; /* The last tick of the daemon before this one, or 0. */

	struct {
		struct open_segment_list all; /* Oldest first. */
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
	bool fencing;

	struct {
		struct event *begin, *again;
		uint64_t number; /* Of the last one begun. */
		bool is_running, is_hurried, is_stopping;
		uint64_t time, wall; /* Of its flip. */
		uint64_t setup;	     /* Series announced, and cells of first batches. */
		uint64_t put_off_in; /* The earliest of any client, or 0. */
		uint64_t admitted;   /* As segment_dir_admit() said before the flip. */
		uint64_t next_tick;
		uint64_t patience; /* How long to leave a held slot before the next look. */
		struct harvest_wait *waits;
	} cycle;

	struct harvest_health health;
	uint32_t held;

	struct event *maintain;
	bool is_run_dir_in_doubt, is_run_dir_lost;
	char thread_name[PROC_NAME_SIZE];
};

#define TELL_OBSERVERS(harvest, callback, ...)                         \
	for (const struct harvest_observer *o_ = (harvest)->observers; \
	     o_ < (harvest)->observers + (harvest)->n_observers; o_++) \
		if (o_->callback)                                      \
	o_->callback(o_->context, __VA_ARGS__)

/* roster.c: which segments are open. */

enum verdict {
	VERDICT_OPEN,	  /* It is `client`, new or not. */
	VERDICT_FINISHED, /* It is `record`, of which an earlier daemon read all that it could. */
	VERDICT_WAIT,	  /* A limit or a shortage stands in the way. */
	VERDICT_BAD,
};

struct offer {
	struct open_segment *client;
	struct segment_record *record;
	char why[SHM_WHY_SIZE];
};

void open_segments_init(struct harvest *harvest);
void open_segments_done(struct harvest *harvest);
void open_segments_set_limit(struct harvest *harvest);
/* Whether a file could be offered now. If not, there will be room after the next harvest. */
bool open_segments_has_room(const struct harvest *harvest);
/* Takes over fd, which is a regular file open for writing. */
enum verdict open_segments_offer(struct harvest *harvest, int fd, const struct stat *st,
				 struct offer *ret);
void open_segments_adopt_kept(struct harvest *harvest); /* Those in systemd's descriptor store. */
void open_segments_keep(struct open_segment *client);	/* Puts it there. */
/* Ends the segments whose segments did not turn up after a restart. */
void open_segments_end_orphans(struct harvest *harvest);
/* Frees a client that has ended, or is damaged. */
void open_segments_remove(struct open_segment *client, const char *damage);

/* client.c: one segment's part in a harvest. */

void client_closed(struct open_segment *client);
void client_check_life(struct open_segment *client, uint64_t now);
/* Whether it can be left for a later harvest with no figure the worse for it. */
bool client_can_wait(const struct open_segment *client, uint64_t now);
/* Brings the model up to date with it. May end and free the client, and then returns false. */
bool client_drain(struct open_segment *client, uint64_t now);

/* barrier.c: what has to wait between the flip and the drain. */

int barrier_new(struct harvest *harvest, void (*passed)(void *harvest), struct barrier **ret);
void barrier_free(struct barrier *barrier); /* Accepts NULL. */
void barrier_configure(struct barrier *barrier);
void barrier_flip(struct barrier *barrier, struct open_segment *client);
/* Returns false if there is nothing to wait for. If true, the event loop will call passed(). */
bool barrier_begin(struct barrier *barrier);
void barrier_finish(struct barrier *barrier); /* Waits here instead, if it has begun. */

/* threads.c: the kernel's view of each thread. */

void threads_set_pace(struct open_segment *client, enum pace pace);
void threads_batch(struct open_segment *client, const struct batch *batch);
/* Reads what is due; and, as far as time allows, all that was last read before harvest `since`. */
void threads_read(struct harvest *harvest, uint64_t since);
bool threads_are_read(const struct harvest *harvest, uint64_t since);

/* cycle.c: the harvest itself. */

int cycle_init(struct harvest *harvest);
void cycle_done(struct harvest *harvest);
void cycle_start(struct harvest *harvest);
void cycle_hurry(struct harvest *harvest);
void cycle_reload(struct harvest *harvest);
void cycle_stop(struct harvest *harvest); /* Harvests until all that was written is in. */

/* fresh.c: those who wait for it. */

struct demand {
	bool harvest;	  /* Another one has to begin. */
	uint64_t threads; /* For threads_read(). */
};

/* A harvest begins, and segment_dir_look() has returned `arrivals`. */
void fresh_begin(struct harvest *harvest, uint64_t arrivals);
struct demand fresh_demand(const struct harvest *harvest);
/* The model has all from before harvest `behind_in`, whose writers are not all done yet; but for
 * what has been carried into the current epoch. */
void fresh_answer(struct harvest *harvest, uint64_t behind_in, bool has_carried);
