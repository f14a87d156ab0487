#include "daemon/store/archive.h"

#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/store/backup.h"
#include "daemon/store/fault.h"
#include "daemon/store/recover.h"
#include "proto/horizon.h"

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
#define JOURNAL_SIZE_LEAST (64u << 20)
#define JOURNAL_SIZE_FACTOR 4
#define REPLAY_TIME_LEAST (3 * NS_PER_S)
#define REPLAY_TIME_FACTOR 8
#define TIGHT_SIZE_LEAST (256u << 10)
#define RETRY_AFTER (2 * NS_PER_S)

struct archive {
	struct core *core;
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

	struct backup backup;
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
	drops_warn(archive->core->drops, "journal",
		   "cannot write the journal in %s/" PLACE_JOURNAL ": %s; killing statd now would "
		   "lose what it has read since the last checkpoint",
		   archive->place->dir->path, strerror(-error));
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

/* A journal that has stopped is now of no use, and its room may be what is lacking. */
static void on_stored(void *context, const struct checkpoint *files)
{
	struct archive *archive = context;

	if (files->journal_size == 0 && !archive->ledger->journal && !archive->next.child.pid)
		remove_journal(archive);
}

static void checkpoint_journal(struct archive *archive, uint64_t now)
{
	struct checkpoint files = archive->base;

	files.snapshot_fd = fcntl(files.snapshot_fd, F_DUPFD_CLOEXEC, 0);
	files.journal_fd = fcntl(journal_fd(archive->ledger->journal), F_DUPFD_CLOEXEC, 0);
	files.journal_size = journal_size(archive->ledger->journal);
	if (files.snapshot_fd >= 0 && files.journal_fd >= 0) {
		backup_begin(&archive->backup, files, now);
		return;
	}
	backup_warn(&archive->backup, strerror(errno));
	file_close(&files.snapshot_fd);
	file_close(&files.journal_fd);
}

static void adopt_snapshot(struct archive *archive)
{
	file_close(&archive->base.snapshot_fd);
	archive->base = snapshot_alone(archive->next.fd, archive->mark.token);
	archive->next.fd = -1;
	archive->took = daemon_now() - archive->next.began;
	archive->is_tight = false;
	if (archive->ledger->journal)
		drops_warn_clear(archive->core->drops, "journal");
}

static void drop_snapshot(struct archive *archive, int error)
{
	file_close(&archive->next.fd);
	if (archive->next.in_memory) {
		archive->backup.tried_at = daemon_now();
		archive->backup.is_wanted = false;
		backup_warn(&archive->backup, strerror(-error));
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
		backup_begin(&archive->backup,
			     snapshot_alone(archive->next.fd, archive->mark.token),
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
	if (archive->ledger->journal && backup_is_due(&archive->backup, daemon_now()))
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
	archive->next.exited =
		event_new(archive->core->base, archive->next.child.fd, EV_READ, on_exited, archive);
	if (!archive->next.exited || event_add(archive->next.exited, NULL) < 0)
		end_snapshot(archive, reap(archive, false));
}

/* While the journal is short, a checkpoint only adds its new records to the store. */
static bool snapshot_is_due(const struct archive *archive, bool for_checkpoint)
{
	uint64_t size = journal_size(archive->ledger->journal), base = archive->base.snapshot_size;
	/* The store's thread may be reading the files that a snapshot would replace. */
	uint64_t slack = backup_is_busy(&archive->backup) ? 2 : 1;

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
	checkpoint = backup_is_due(&archive->backup, now);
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
	archive->backup.is_wanted = true; /* The store may have gone too. */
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

int archive_open(struct core *core, struct ledger *ledger, const struct place *place,
		 struct archive **ret)
{
	struct archive *archive = calloc(1, sizeof(*archive));
	int r = archive ? backup_init(&archive->backup, core, on_stored, archive) : -ENOMEM;

	if (r < 0) {
		free(archive);
		return log_error(r, "cannot set up the checkpoints: %s", strerror(-r));
	}
	archive->core = core;
	archive->ledger = ledger;
	archive->place = place;
	archive->base.snapshot_fd = archive->next.fd = -1;
	archive->mark.lineage = new_token();
	r = recover(ledger, place, core->state_dir ? &archive->backup.store : NULL, &archive->mark);
	if (r < 0) {
		archive_free(archive);
		return r;
	}
	if (ledger_resume(ledger, daemon_now()))
		log_info("the saved state is from an earlier boot: its processes have ended");
	save_first(archive);
	/* A daemon that is killed again and again must get to save, too. */
	archive->backup.is_wanted = r > 0;
	archive->backup.tried_at = daemon_now();
	*ret = archive;
	return 0;
}

void archive_finish(struct archive *archive)
{
	int r;

	cancel_snapshot(archive);
	backup_finish(&archive->backup);
	if (!archive->backup.store.dir)
		return;
	archive->mark = next_mark(archive);
	r = open_snapshot(archive, true);
	if (r == 0)
		r = snapshot_write(archive->next.fd, &archive->mark, archive->ledger->parts);
	/* So on_stored() removes the journal: after a clean stop the store is all there is. */
	ledger_use_journal(archive->ledger, NULL);
	end_snapshot(archive, r);
	backup_finish(&archive->backup);
}

void archive_free(struct archive *archive)
{
	if (!archive)
		return;
	cancel_snapshot(archive);
	backup_done(&archive->backup);
	file_close(&archive->base.snapshot_fd);
	free(archive);
}

uint64_t archive_checkpoint_age(const struct archive *archive)
{
	return archive && archive->backup.saved_at ? daemon_now() - archive->backup.saved_at
						   : UINT64_MAX;
}

void archive_status(const struct archive *archive, struct emit *out)
{
	const struct journal *journal = archive ? archive->ledger->journal : NULL;

	if (journal)
		emit_uint(out, "journal_bytes", journal_size(journal));
	else
		emit_null(out, "journal_bytes");
	if (archive && archive->backup.saved_at)
		emit_uint(out, "checkpoint_age_ns", daemon_now() - archive->backup.saved_at);
	else
		emit_null(out, "checkpoint_age_ns");
}
