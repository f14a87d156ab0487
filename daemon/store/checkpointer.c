/* daemon/store/checkpointer.c: takes snapshots and checkpoints when they are due. */
#include "daemon/store/checkpointer.h"

#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"
#include "daemon/history/history.h"
#include "daemon/model/structures.h"
#include "daemon/store/fault.h"
#include "daemon/store/recover.h"
#include "proto/horizon.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* A snapshot is due when the journal is large beside it, or would take long to replay. */
#define JOURNAL_SIZE_LEAST (64u << 20)
#define JOURNAL_SIZE_FACTOR 4
#define REPLAY_TIME_LEAST (3 * NS_PER_S)
#define REPLAY_TIME_FACTOR 8
#define SMALL_FILE (256u << 10) /* No snapshot is taken to win back less room than this. */
#define RETRY_AFTER (2 * NS_PER_S)

struct checkpointer {
	struct core *core;
	struct journal *journal;
	int dir_fd;
	struct snapshot_id id; /* Of the last snapshot that was begun. */

	/* The snapshot that the journal follows, while no other is being written. */
	struct checkpoint base;
	uint64_t base_ns;    /* To write it. */
	uint64_t most_bytes; /* The most that state_bytes() has given since it was begun. */
	uint64_t work_ns;    /* On harvests since. */
	bool lacks_room;     /* The journal is using up its file system. */
	uint64_t retry_at;

	struct {
		struct snapshot_child child; /* pid is 0 if none is being written. */
		struct event *exited;
		int fd;
		bool in_memory; /* It is only for the store: the directory has no room. */
		uint64_t began;
	} next;

	struct worker *worker;
	/* The worker's while it is busy. */
	struct store store; /* dir is NULL if there is none. */
	struct checkpoint storing;
	int result;

	bool is_stopping;
	bool wants_checkpoint; /* At once, whatever the interval. */
	uint64_t tried_at;     /* The instant whose state the last attempt had. */
	uint64_t stored_at;    /* The same for the last success; 0 before the first. */
};

/* Writing to the store. */

static void warn_of_store(struct checkpointer *self, const char *why)
{
	drops_warn(
		self->core->drops, "store",
		"cannot save checkpoints in %s: %s; a reboot would lose what came after the last",
		self->store.dir, why);
}

static void write_store(void *context)
{
	struct checkpointer *self = context;

	self->result = store_write(&self->store, &self->storing);
	file_close(&self->storing.snapshot_fd);
	file_close(&self->storing.journal_fd);
}

static void remove_journal(const struct checkpointer *self)
{
	static const char *const names[] = { SNAPSHOT_FILE, SNAPSHOT_NEXT, JOURNAL_FILE,
					     JOURNAL_NEXT };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		(void)unlinkat(self->dir_fd, names[i], 0);
		fault_point("journal-removing");
	}
}

static void on_stored(void *context)
{
	struct checkpointer *self = context;

	recover_report_store(self->core->drops, &self->store);
	if (self->result < 0) {
		warn_of_store(self, self->store.why);
		return;
	}
	self->stored_at = self->tried_at;
	drops_warn_clear(self->core->drops, "store");
	/* A journal that has stopped is now of no use, and its room may be what is lacking. */
	if (self->storing.journal_size == 0 && !self->journal->file && !self->next.child.pid)
		remove_journal(self);
}

/* Takes over the descriptors, which hold the state as of `time`. */
static void begin_checkpoint(struct checkpointer *self, struct checkpoint files, uint64_t time)
{
	self->tried_at = time;
	self->wants_checkpoint = false;
	self->storing = files;
	self->storing.is_final = self->is_stopping;
	worker_start(self->worker);
}

/* A little early, so that the store is no older than the setting once it has been written. */
static bool checkpoint_is_due(const struct checkpointer *self)
{
	uint64_t interval = self->core->config.daemon.checkpoint;

	return self->store.dir && !worker_is_busy(self->worker) &&
	       (self->wants_checkpoint ||
		daemon_now() - self->tried_at >= interval - interval / 16);
}

static void checkpoint_journal(struct checkpointer *self)
{
	struct checkpoint files = self->base;

	files.snapshot_fd = fcntl(files.snapshot_fd, F_DUPFD_CLOEXEC, 0);
	files.journal_fd = fcntl(journal_file_fd(self->journal->file), F_DUPFD_CLOEXEC, 0);
	files.journal_size = journal_file_size(self->journal->file);
	if (files.snapshot_fd >= 0 && files.journal_fd >= 0) {
		begin_checkpoint(self, files, daemon_now());
		return;
	}
	warn_of_store(self, strerror(errno));
	file_close(&files.snapshot_fd);
	file_close(&files.journal_fd);
}

/* Taking a snapshot. */

static void warn_of_journal(struct checkpointer *self, int error)
{
	drops_warn(self->core->drops, "journal",
		   "cannot write the journal in %s/" JOURNAL_DIR ": %s; killing statd now would "
		   "lose what it has read since the last checkpoint",
		   self->core->dir.path, strerror(-error));
}

/* The memory of what a snapshot would hold. */
static uint64_t state_bytes(const struct checkpointer *self)
{
	const struct model *model = self->journal->model;

	return model_reserved_bytes(model) +
	       (model->history ? history_pending_size(model->history) : 0);
}

static int open_snapshot(struct checkpointer *self, bool in_memory)
{
	self->id.generation++;
	self->id.token = snapshot_new_token();
	self->next.in_memory = in_memory;
	self->next.began = daemon_now();
	self->most_bytes = state_bytes(self);
	if (in_memory) {
		self->next.fd = memfd_create("statd-snapshot", MFD_CLOEXEC);
		return self->next.fd < 0 ? -errno : 0;
	}
	if (!journal_file_has_room(self->dir_fd, self->base.snapshot_size))
		return -ENOSPC;
	self->next.fd = file_create(self->dir_fd, SNAPSHOT_NEXT);
	return MIN(self->next.fd, 0);
}

static int write_snapshot_here(struct checkpointer *self)
{
	return snapshot_write(self->next.fd, &self->id, self->journal->parts);
}

static int begin_journal(struct checkpointer *self)
{
	uint64_t previous = self->journal->file ? self->base.token : 0;
	struct journal_file *file;
	int r = journal_file_create(self->dir_fd, JOURNAL_NEXT, self->id.token, previous, &file);

	if (r < 0)
		return r;
	journal_use_file(self->journal, file);
	self->work_ns = 0;
	fault_point("journal-begun");
	return 0;
}

static int rename_next(const struct checkpointer *self, const char *next, const char *name)
{
	int r = renameat(self->dir_fd, next, self->dir_fd, name) < 0 ? -errno : 0;

	fault_point("file-renamed");
	return r;
}

static struct checkpoint take_snapshot_file(struct checkpointer *self)
{
	int fd = self->next.fd;

	self->next.fd = -1;
	return (struct checkpoint){ .token = self->id.token,
				    .snapshot_fd = fd,
				    .snapshot_size = (uint64_t)lseek(fd, 0, SEEK_END),
				    .journal_fd = -1 };
}

static void drop_snapshot(struct checkpointer *self, int error)
{
	file_close(&self->next.fd);
	if (self->next.in_memory) {
		self->tried_at = daemon_now();
		self->wants_checkpoint = false;
		warn_of_store(self, strerror(-error));
		return;
	}
	(void)unlinkat(self->dir_fd, SNAPSHOT_NEXT, 0);
	self->retry_at = daemon_now() + MAX(RETRY_AFTER, REPLAY_TIME_FACTOR * self->base_ns);
	if (!self->journal->file)
		warn_of_journal(self, error);
}

/* The snapshot has its name, unless `r` is an error. Its journal follows. */
static void adopt_snapshot(struct checkpointer *self, int r)
{
	r = r < 0 ? r : rename_next(self, JOURNAL_NEXT, JOURNAL_FILE);
	if (r < 0) {
		/* The next attempt needs the name of the journal that this one began. */
		journal_use_file(self->journal, NULL);
		drop_snapshot(self, r);
		return;
	}
	file_close(&self->base.snapshot_fd);
	self->base = take_snapshot_file(self);
	self->base_ns = daemon_now() - self->next.began;
	self->lacks_room = false;
	if (self->journal->file)
		drops_warn_clear(self->core->drops, "journal");
}

static void end_snapshot(struct checkpointer *self, int r)
{
	fault_point("snapshot-written");
	if (self->next.in_memory && r == 0) {
		begin_checkpoint(self, take_snapshot_file(self), self->next.began);
		return;
	}
	adopt_snapshot(self, r < 0 ? r : rename_next(self, SNAPSHOT_NEXT, SNAPSHOT_FILE));
	if (self->journal->file && checkpoint_is_due(self))
		checkpoint_journal(self);
}

static int reap(struct checkpointer *self, bool kill_it)
{
	if (self->next.exited)
		event_free(self->next.exited);
	self->next.exited = NULL;
	return snapshot_reap(&self->next.child, kill_it);
}

static void on_exited(evutil_socket_t fd, short what, void *self)
{
	(void)fd, (void)what;
	end_snapshot(self, reap(self, false));
}

static void cancel_snapshot(struct checkpointer *self)
{
	if (!self->next.child.pid)
		return;
	(void)reap(self, true);
	file_close(&self->next.fd);
}

static void begin_snapshot(struct checkpointer *self, bool in_memory)
{
	int r = open_snapshot(self, in_memory);

	if (r == 0 && !in_memory)
		r = begin_journal(self);
	if (r < 0) {
		drop_snapshot(self, r);
		return;
	}
	if (snapshot_fork(self->next.fd, &self->id, self->journal->parts, &self->next.child) < 0) {
		/* A late tick is better than a journal without end. */
		end_snapshot(self, write_snapshot_here(self));
		return;
	}
	self->next.exited =
		event_new(self->core->base, self->next.child.fd, EV_READ, on_exited, self);
	if (!self->next.exited || event_add(self->next.exited, NULL) < 0)
		end_snapshot(self, reap(self, false));
}

/* Deciding when. */

/* While the journal is short, a checkpoint only adds its new records to the store. */
static bool snapshot_is_due(const struct checkpointer *self)
{
	uint64_t size = journal_file_size(self->journal->file), base = self->base.snapshot_size;
	/* The worker may be reading the files that a snapshot would replace. */
	uint64_t slack = worker_is_busy(self->worker) ? 2 : 1;

	return size > slack * MAX(JOURNAL_SIZE_LEAST, JOURNAL_SIZE_FACTOR * base) ||
	       self->work_ns > slack * MAX(REPLAY_TIME_LEAST, REPLAY_TIME_FACTOR * self->base_ns) ||
	       self->lacks_room || (checkpoint_is_due(self) && size > base / 2);
}

/* Series have expired or been forgotten, and the files should give their room back. */
static bool has_shrunk(struct checkpointer *self)
{
	uint64_t bytes = state_bytes(self);

	self->most_bytes = MAX(self->most_bytes, bytes);
	return bytes < self->most_bytes / 2 &&
	       self->base.snapshot_size + journal_file_size(self->journal->file) > SMALL_FILE;
}

void checkpointer_step(struct checkpointer *self, uint64_t work_ns)
{
	bool shrinks;

	if (!self)
		return;
	self->work_ns += work_ns;
	if (self->journal->error < 0)
		warn_of_journal(self, self->journal->error);
	self->journal->error = 0;
	if (self->next.child.pid)
		return;
	shrinks = self->journal->file && has_shrunk(self);
	if (daemon_now() >= self->retry_at &&
	    (!self->journal->file || shrinks || snapshot_is_due(self))) {
		self->wants_checkpoint |= shrinks;
		begin_snapshot(self, false);
	} else if (checkpoint_is_due(self) && self->journal->file) {
		checkpoint_journal(self);
	} else if (checkpoint_is_due(self)) {
		begin_snapshot(self, true);
	}
}

static bool has_name(const struct checkpointer *self, int fd, const char *name)
{
	struct stat st;

	return fstat(fd, &st) == 0 && file_is_at(file_id_of(&st), self->dir_fd, name, 0);
}

void checkpointer_maintain(struct checkpointer *self)
{
	struct journal_file *file = self ? self->journal->file : NULL;
	uint64_t size;

	if (!file || self->next.child.pid)
		return;
	size = journal_file_size(file);
	self->lacks_room = size > MAX(SMALL_FILE, self->base.snapshot_size / 2) &&
			   !journal_file_has_room(self->dir_fd, size + self->base.snapshot_size);
	if (has_name(self, journal_file_fd(file), JOURNAL_FILE) &&
	    has_name(self, self->base.snapshot_fd, SNAPSHOT_FILE))
		return;
	journal_use_file(self->journal, NULL);
	self->retry_at = 0;
	self->wants_checkpoint = true; /* The store may have gone too. */
}

/* What was loaded may rest on either journal, so neither is replaced until the snapshot is. */
static void take_first_snapshot(struct checkpointer *self)
{
	int r = open_snapshot(self, false);

	r = r < 0 ? r : write_snapshot_here(self);
	r = r < 0 ? r : rename_next(self, SNAPSHOT_NEXT, SNAPSHOT_FILE);
	adopt_snapshot(self, r < 0 ? r : begin_journal(self));
}

int checkpointer_open(struct core *core, struct journal *journal, int dir_fd,
		      struct checkpointer **ret)
{
	struct checkpointer *self = calloc(1, sizeof(*self));
	struct worker_job job = { "statd-store", write_store, on_stored, self };
	int r = self ? worker_new(core->base, &job, &self->worker) : -ENOMEM;

	if (r < 0) {
		free(self);
		return log_error(r, "cannot set up the checkpoints: %s", strerror(-r));
	}
	self->core = core;
	self->journal = journal;
	self->dir_fd = dir_fd;
	self->store.dir = core->state_dir;
	self->base.snapshot_fd = self->next.fd = -1;
	self->id.lineage = snapshot_new_token();
	r = recover(journal, core->dir.path, dir_fd, core->state_dir ? &self->store : NULL,
		    &self->id);
	if (r < 0) {
		checkpointer_free(self);
		return r;
	}
	if (journal_resume(journal, daemon_now()))
		log_info("the saved state is from an earlier boot: its processes have ended");
	take_first_snapshot(self);
	if (self->store.is_final && store_resume(&self->store) < 0)
		warn_of_store(self, self->store.why);
	/* A daemon that is killed again and again must get to save, too. */
	self->wants_checkpoint = r > 0;
	self->tried_at = daemon_now();
	*ret = self;
	return 0;
}

void checkpointer_finish(struct checkpointer *self)
{
	int r;

	if (!self)
		return;
	cancel_snapshot(self);
	worker_finish(self->worker);
	if (!self->store.dir)
		return;
	self->is_stopping = true;
	r = open_snapshot(self, true);
	/* So on_stored() removes the journal: after a clean stop the store is all there is. */
	journal_file_close(self->journal->file);
	self->journal->file = NULL;
	end_snapshot(self, r < 0 ? r : write_snapshot_here(self));
	worker_finish(self->worker);
}

void checkpointer_free(struct checkpointer *self)
{
	if (!self)
		return;
	cancel_snapshot(self);
	worker_free(self->worker);
	lock_release(&self->store.lock);
	file_close(&self->base.snapshot_fd);
	free(self);
}

uint64_t checkpointer_age(const struct checkpointer *self)
{
	return self && self->stored_at ? daemon_now() - self->stored_at : UINT64_MAX;
}
