#include "daemon/harvest/archive.h"

#include "daemon/drops.h"
#include "daemon/harvest/fault.h"
#include "daemon/harvest/recover.h"
#include "daemon/harvest/worker.h"
#include "daemon/log.h"
#include "stats/horizon.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

/* A snapshot is due when the journal is large beside it, or would take long to replay. */
#define JOURNAL_SIZE_LEAST (16u << 20)
#define JOURNAL_SIZE_FACTOR 4
#define REPLAY_TIME_LEAST (3 * NS_PER_S)
#define REPLAY_TIME_FACTOR 8
#define TIGHT_SIZE_LEAST (256u << 10)
#define RETRY_AFTER (2 * NS_PER_S)

struct archive {
	struct daemon *daemon;
	struct ledger *ledger;
	const struct place *place;
	struct snapshot_mark mark; /* Of the last snapshot that was begun. */

	/* The snapshot that the ledger's journal follows, while none is being written. */
	struct checkpoint base;
	uint64_t took; /* To write it. */
	uint64_t work; /* On harvests since. */
	bool is_tight; /* The journal is using up its file system. */
	uint64_t retry_at;

	struct {
		struct snapshot_child child; /* pid is 0 if none is being written. */
		struct event *exited;
		int fd;
		bool in_memory; /* It is only for the store: the directory takes none. */
		uint64_t began;
	} next;

	struct store store;    /* dir is NULL if there is none. */
	struct worker *worker; /* While it is busy, `store` and `job` are its own. */
	struct {
		struct checkpoint files;
		uint64_t began;
		int result;
	} job;
	uint64_t checkpoint_began; /* The last attempt. */
	bool checkpoint_now;
	uint64_t saved_at;
};

static uint64_t new_token(void)
{
	uint64_t token;

	if (getrandom(&token, sizeof(token), GRND_NONBLOCK) != sizeof(token))
		token = file_checksum(daemon_now(), &(pid_t){ getpid() }, sizeof(pid_t));
	return token | 1;
}

static struct snapshot_mark next_mark(const struct archive *archive)
{
	return (struct snapshot_mark){ archive->mark.lineage, archive->mark.generation + 1,
				       new_token() };
}

static struct checkpoint snapshot_alone(int fd, uint64_t token)
{
	return (struct checkpoint){ .token = token,
				    .snapshot_fd = fd,
				    .snapshot_size = (uint64_t)lseek(fd, 0, SEEK_END),
				    .journal_fd = -1 };
}

static void warn_of_journal(struct archive *archive, int error)
{
	drops_warn(archive->daemon->drops, "journal",
		   "cannot write the journal in %s/" PLACE_JOURNAL ": %s; killing statd now would "
		   "lose what it has read since the last checkpoint",
		   archive->place->dir->path, strerror(-error));
}

static void warn_of_store(struct archive *archive, const char *why)
{
	drops_warn(
		archive->daemon->drops, "store",
		"cannot save checkpoints in %s: %s; a reboot would lose what came after the last",
		archive->store.dir, why);
}

static void remove_journal(const struct archive *archive)
{
	static const char *const names[] = { SNAPSHOT_FILE, SNAPSHOT_NEXT, JOURNAL_FILE,
					     JOURNAL_NEXT };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		(void)unlinkat(archive->place->journal_fd, names[i], 0);
		fault_point("journal-removing");
	}
}

static int rename_next(const struct archive *archive, const char *next, const char *name)
{
	int dir_fd = archive->place->journal_fd;
	int r = renameat(dir_fd, next, dir_fd, name) < 0 ? -errno : 0;

	fault_point("file-renamed");
	return r;
}

static void write_store(void *context)
{
	struct archive *archive = context;

	archive->job.result = store_write(&archive->store, &archive->job.files);
	file_close(&archive->job.files.snapshot_fd);
	file_close(&archive->job.files.journal_fd);
}

static void on_stored(void *context)
{
	struct archive *archive = context;

	recover_report_store(archive->daemon->drops, &archive->store);
	if (archive->job.result < 0) {
		warn_of_store(archive, archive->store.why);
		return;
	}
	archive->saved_at = archive->job.began;
	drops_warn_clear(archive->daemon->drops, "store");
	/* A journal that has stopped is now of no use, and its room may be what is lacking. */
	if (archive->job.files.journal_size == 0 && !archive->ledger->journal &&
	    !archive->next.child.pid)
		remove_journal(archive);
}

/* Takes over the descriptors. `time` is the instant whose state they hold. */
static void begin_checkpoint(struct archive *archive, struct checkpoint files, uint64_t time)
{
	archive->checkpoint_began = time;
	archive->checkpoint_now = false;
	archive->job.files = files;
	archive->job.began = time;
	worker_start(archive->worker);
}

static void checkpoint_journal(struct archive *archive, uint64_t now)
{
	struct checkpoint files = archive->base;

	files.snapshot_fd = fcntl(files.snapshot_fd, F_DUPFD_CLOEXEC, 0);
	files.journal_fd = fcntl(journal_fd(archive->ledger->journal), F_DUPFD_CLOEXEC, 0);
	files.journal_size = journal_size(archive->ledger->journal);
	if (files.snapshot_fd >= 0 && files.journal_fd >= 0) {
		begin_checkpoint(archive, files, now);
		return;
	}
	warn_of_store(archive, strerror(errno));
	file_close(&files.snapshot_fd);
	file_close(&files.journal_fd);
}

/* A little early, so that the store is no older than the setting once it has been written. */
static bool checkpoint_is_due(const struct archive *archive, uint64_t now)
{
	uint64_t interval = archive->daemon->config.daemon.checkpoint;

	return archive->store.dir && !worker_is_busy(archive->worker) &&
	       (archive->checkpoint_now ||
		now - archive->checkpoint_began >= interval - interval / 16);
}

static void adopt_snapshot(struct archive *archive)
{
	file_close(&archive->base.snapshot_fd);
	archive->base = snapshot_alone(archive->next.fd, archive->mark.token);
	archive->next.fd = -1;
	archive->took = daemon_now() - archive->next.began;
	archive->is_tight = false;
	if (archive->ledger->journal)
		drops_warn_clear(archive->daemon->drops, "journal");
}

static void drop_snapshot(struct archive *archive, int error)
{
	file_close(&archive->next.fd);
	if (archive->next.in_memory) {
		archive->checkpoint_began = daemon_now();
		archive->checkpoint_now = false;
		warn_of_store(archive, strerror(-error));
		return;
	}
	(void)unlinkat(archive->place->journal_fd, SNAPSHOT_NEXT, 0);
	archive->retry_at = daemon_now() + MAX(RETRY_AFTER, REPLAY_TIME_FACTOR * archive->took);
	if (!archive->ledger->journal)
		warn_of_journal(archive, error);
}

static void end_snapshot(struct archive *archive, int r)
{
	fault_point("snapshot-written");
	if (archive->next.in_memory && r == 0) {
		begin_checkpoint(archive, snapshot_alone(archive->next.fd, archive->mark.token),
				 archive->next.began);
		archive->next.fd = -1;
		return;
	}
	if (r == 0)
		r = rename_next(archive, SNAPSHOT_NEXT, SNAPSHOT_FILE);
	if (r == 0)
		r = rename_next(archive, JOURNAL_NEXT, JOURNAL_FILE);
	if (r < 0) {
		/* The next attempt needs the name of the journal that this one began. */
		ledger_use_journal(archive->ledger, NULL);
		drop_snapshot(archive, r);
		return;
	}
	adopt_snapshot(archive);
	if (archive->ledger->journal && checkpoint_is_due(archive, daemon_now()))
		checkpoint_journal(archive, daemon_now());
}

static int reap(struct archive *archive, bool kill_it)
{
	if (archive->next.exited)
		event_free(archive->next.exited);
	archive->next.exited = NULL;
	return snapshot_reap(&archive->next.child, kill_it);
}

static void on_exited(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	end_snapshot(context, reap(context, false));
}

static void cancel_snapshot(struct archive *archive)
{
	if (!archive->next.child.pid)
		return;
	(void)reap(archive, true);
	file_close(&archive->next.fd);
}

static int open_snapshot(struct archive *archive, bool in_memory)
{
	int dir_fd = archive->place->journal_fd;

	archive->next.in_memory = in_memory;
	archive->next.began = daemon_now();
	if (in_memory) {
		archive->next.fd = memfd_create("statd-snapshot", MFD_CLOEXEC);
		return archive->next.fd < 0 ? -errno : 0;
	}
	if (!journal_has_room(dir_fd, archive->base.snapshot_size))
		return -ENOSPC;
	archive->next.fd = file_create(dir_fd, SNAPSHOT_NEXT);
	return MIN(archive->next.fd, 0);
}

static int begin_journal(struct archive *archive, uint64_t token)
{
	uint64_t previous = archive->ledger->journal ? archive->base.token : 0;
	struct journal *journal;
	int r = journal_create(archive->place->journal_fd, JOURNAL_NEXT, token, previous, &journal);

	if (r < 0)
		return r;
	ledger_use_journal(archive->ledger, journal);
	archive->work = 0;
	fault_point("journal-begun");
	return 0;
}

static void begin_snapshot(struct archive *archive, bool in_memory)
{
	const struct harvest_part *parts = archive->ledger->parts;
	struct snapshot_mark mark = next_mark(archive);
	int r = open_snapshot(archive, in_memory);

	if (r == 0 && !in_memory)
		r = begin_journal(archive, mark.token);
	if (r < 0) {
		drop_snapshot(archive, r);
		return;
	}
	archive->mark = mark;
	if (snapshot_fork(archive->next.fd, &mark, parts, &archive->next.child) < 0) {
		/* A late tick is better than a journal without end. */
		end_snapshot(archive, snapshot_write(archive->next.fd, &mark, parts));
		return;
	}
	archive->next.exited = event_new(archive->daemon->base, archive->next.child.fd, EV_READ,
					 on_exited, archive);
	if (!archive->next.exited || event_add(archive->next.exited, NULL) < 0)
		end_snapshot(archive, reap(archive, false));
}

/* While the journal is short, a checkpoint only adds its new records to the store. */
static bool snapshot_is_due(const struct archive *archive, bool for_checkpoint)
{
	uint64_t size = journal_size(archive->ledger->journal), base = archive->base.snapshot_size;
	/* The store's thread may be reading the files that a snapshot would replace. */
	uint64_t slack = worker_is_busy(archive->worker) ? 2 : 1;

	return size > slack * MAX(JOURNAL_SIZE_LEAST, JOURNAL_SIZE_FACTOR * base) ||
	       archive->work > slack * MAX(REPLAY_TIME_LEAST, REPLAY_TIME_FACTOR * archive->took) ||
	       archive->is_tight || (for_checkpoint && size > base / 2);
}

void archive_step(struct archive *archive, uint64_t now, uint64_t work_ns)
{
	struct ledger *ledger = archive->ledger;
	bool checkpoint;

	archive->work += work_ns;
	if (ledger->error < 0) {
		warn_of_journal(archive, ledger->error);
		ledger->error = 0;
	}
	if (archive->next.child.pid)
		return;
	checkpoint = checkpoint_is_due(archive, now);
	if (now >= archive->retry_at && (!ledger->journal || snapshot_is_due(archive, checkpoint)))
		begin_snapshot(archive, false);
	else if (checkpoint && ledger->journal)
		checkpoint_journal(archive, now);
	else if (checkpoint)
		begin_snapshot(archive, true);
}

static bool is_unlinked(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 && st.st_nlink == 0;
}

void archive_tend(struct archive *archive)
{
	struct journal *journal = archive->ledger->journal;
	uint64_t size;

	if (!journal || archive->next.child.pid)
		return;
	if (is_unlinked(journal_fd(journal)) || is_unlinked(archive->base.snapshot_fd)) {
		archive_moved(archive);
		return;
	}
	size = journal_size(journal);
	archive->is_tight =
		size > MAX(TIGHT_SIZE_LEAST, archive->base.snapshot_size / 2) &&
		!journal_has_room(journal_fd(journal), size + archive->base.snapshot_size);
}

void archive_moved(struct archive *archive)
{
	cancel_snapshot(archive);
	ledger_use_journal(archive->ledger, NULL);
	archive->retry_at = 0;
	archive->checkpoint_now = true; /* The store may have gone too. */
}

/* What was loaded may rest on either journal, so neither is replaced until the snapshot is. */
static void save_first(struct archive *archive)
{
	int r = open_snapshot(archive, false);

	archive->mark = next_mark(archive);
	if (r == 0)
		r = snapshot_write(archive->next.fd, &archive->mark, archive->ledger->parts);
	if (r == 0)
		r = rename_next(archive, SNAPSHOT_NEXT, SNAPSHOT_FILE);
	if (r == 0)
		r = begin_journal(archive, archive->mark.token);
	if (r == 0)
		r = rename_next(archive, JOURNAL_NEXT, JOURNAL_FILE);
	if (r == 0) {
		adopt_snapshot(archive);
		return;
	}
	ledger_use_journal(archive->ledger, NULL);
	drop_snapshot(archive, r);
}

int archive_open(struct daemon *daemon, struct ledger *ledger, const struct place *place,
		 struct archive **ret)
{
	struct archive *archive = calloc(1, sizeof(*archive));
	struct worker_job job = { "statd-store", write_store, on_stored, archive };
	int r = archive ? worker_new(daemon->base, &job, &archive->worker) : -ENOMEM;

	if (r < 0) {
		free(archive);
		return log_error(r, "cannot set up the checkpoints: %s", strerror(-r));
	}
	archive->daemon = daemon;
	archive->ledger = ledger;
	archive->place = place;
	archive->store.dir = daemon->state_dir;
	archive->base.snapshot_fd = archive->next.fd = -1;
	archive->mark.lineage = new_token();
	r = recover(ledger, place, daemon->state_dir ? &archive->store : NULL, &archive->mark);
	if (r < 0) {
		archive_free(archive);
		return r;
	}
	if (ledger_resume(ledger, daemon_now()))
		log_info("the saved state is from an earlier boot: its processes have ended");
	save_first(archive);
	/* A daemon that is killed again and again must get to save, too. */
	archive->checkpoint_now = r > 0;
	archive->checkpoint_began = daemon_now();
	*ret = archive;
	return 0;
}

void archive_finish(struct archive *archive)
{
	int r;

	cancel_snapshot(archive);
	worker_finish(archive->worker);
	if (!archive->store.dir)
		return;
	archive->mark = next_mark(archive);
	r = open_snapshot(archive, true);
	if (r == 0)
		r = snapshot_write(archive->next.fd, &archive->mark, archive->ledger->parts);
	/* So on_stored() removes the journal: after a clean stop the store is all there is. */
	ledger_use_journal(archive->ledger, NULL);
	end_snapshot(archive, r);
	worker_finish(archive->worker);
}

void archive_free(struct archive *archive)
{
	if (!archive)
		return;
	cancel_snapshot(archive);
	worker_free(archive->worker);
	file_close(&archive->base.snapshot_fd);
	lock_release(&archive->store.lock);
	free(archive);
}

void archive_status(const struct archive *archive, struct emit *out)
{
	const struct journal *journal = archive ? archive->ledger->journal : NULL;

	if (journal)
		emit_uint(out, "journal_bytes", journal_size(journal));
	else
		emit_null(out, "journal_bytes");
	if (archive && archive->saved_at)
		emit_uint(out, "checkpoint_age_ns", daemon_now() - archive->saved_at);
	else
		emit_null(out, "checkpoint_age_ns");
}
