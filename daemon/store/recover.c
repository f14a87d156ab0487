/* daemon/store/recover.c: picks the best of the saved files, loads it and replays its journal. */
#include "daemon/store/recover.h"

#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/history/history.h"
#include "daemon/model/structures.h"
#include "daemon/store/migrate.h"

#include <errno.h>
#include <stdio.h>

#define NEWER \
	"was written by a newer statd, and is left as it is; run that one, or move the file away"

enum {
	IN_DIR,
	IN_DIR_NEXT, /* Only a journal. */
	IN_STORE,
	COPIES
};

struct saved_copy {
	struct buffer snapshot, journal; /* Empty if there is no sound one. */
	struct snapshot_id id;
	struct journal_cursor start;
	size_t sound_size; /* Of the journal, up to its end or its first damage. */
	bool is_cut;	   /* Its journal is damaged. */
};

struct recovery {
	struct journal *journal;
	const char *dir;
	int dir_fd;
	struct store *store;
	struct saved_copy copies[COPIES];
	bool found_damage;
	bool is_whole; /* What is loaded has all that the last daemon had read. */
};

static const char *const journal_names[COPIES] = { JOURNAL_FILE, JOURNAL_NEXT };

void recover_report_store(struct drops *drops, const struct store *store)
{
	char path[PATH_MAX];

	if (!store->aside[0])
		return;
	(void)snprintf(path, sizeof(path), "%s/" STORE_FILE, store->dir);
	drops_problem(drops, DROPS_DAEMON, path,
		      "the store is damaged (%s), and was set aside as %s", store->why,
		      store->aside);
}

/* Each of these two returns 0 if the daemon can do without the file. */
static int on_file_error(struct recovery *recovery, const char *name, int error)
{
	char path[PATH_MAX], aside[FILE_ASIDE_SIZE];

	if (error == 0 || error == -ENOENT)
		return 0;
	(void)snprintf(path, sizeof(path), "%s/" JOURNAL_DIR "/%s", recovery->dir, name);
	if (error == -EPROTONOSUPPORT)
		return log_error(error, "%s " NEWER, path);
	if (error == -EBADMSG || error == -EBADFD)
		error = file_set_aside(recovery->dir_fd, name, "damaged", aside);
	if (error < 0)
		return log_error(error, "cannot read %s: %s", path, strerror(-error));
	drops_problem(recovery->journal->drops, DROPS_DAEMON, path,
		      "it is damaged, and was set aside as %s; recent writes may be lost", aside);
	recovery->found_damage = true;
	return 0;
}

static int on_store_error(struct recovery *recovery, int error)
{
	struct store *store = recovery->store;

	if (error == 0)
		return 0;
	if (error == -EPROTONOSUPPORT)
		return log_error(error, "the store %s/" STORE_FILE " " NEWER, store->dir);
	(void)snprintf(store->why, sizeof(store->why), "%s",
		       error == -EBADMSG ? "its contents make no sense" : strerror(-error));
	if (error == -EBADMSG)
		error = store_set_aside(store);
	if (error < 0)
		return log_error(error, "cannot load %s/" STORE_FILE ": %s", store->dir,
				 store->why);
	return 0;
}

static int on_error(struct recovery *recovery, size_t copy, const char *name, int error)
{
	return copy == IN_STORE ? on_store_error(recovery, error)
				: on_file_error(recovery, name, error);
}

static int check_snapshot(struct saved_copy *copy)
{
	int r = migrate_snapshot(&copy->snapshot);

	r = r < 0 ? r : snapshot_check(&copy->snapshot, &copy->id);
	if (r < 0)
		buffer_done(&copy->snapshot);
	return r;
}

/* A damaged journal is kept, to be replayed as far as it is sound. */
static int check_journal(struct saved_copy *copy)
{
	int r, migrated = migrate_journal(&copy->journal);
	struct journal_cursor cursor;
	struct decoder record;

	if (copy->journal.size == 0)
		return migrated; /* The daemon was killed as it made the file. */
	r = journal_file_read(&copy->journal, &copy->start);
	if (r < 0) {
		buffer_done(&copy->journal);
	} else {
		cursor = copy->start;
		do
			r = journal_file_next(&cursor, &record);
		while (r > 0);
		copy->sound_size = cursor.offset;
	}
	r = migrated < 0 ? migrated : r;
	copy->is_cut = r < 0;
	return r;
}

static int read_store(struct recovery *recovery)
{
	struct saved_copy *copy = &recovery->copies[IN_STORE];
	struct store *store = recovery->store;
	int r = store_read(store, &copy->snapshot, &copy->journal);

	if (r == -EROFS)
		drops_warn(recovery->journal->drops, "store",
			   "cannot save checkpoints in %s: %s; a reboot would lose the history",
			   store->dir, store->why);
	if (r == -ENOENT || r == -EROFS)
		return 0;
	if (r < 0 && r != -EPROTONOSUPPORT)
		return log_error(r, "cannot use the state directory %s: %s", store->dir,
				 store->why);
	r = r < 0 ? r : check_snapshot(copy);
	r = r < 0 ? r : check_journal(copy);
	/* A journal in the directory has room after its last record. That in the store has none. */
	if (r == 0 && copy->sound_size < copy->journal.size)
		r = -EBADMSG;
	return on_store_error(recovery, r);
}

/* Returns 1 if the store is a backup, which has been put there to replace all else. */
static int restore_history(struct recovery *recovery)
{
	struct history *history = recovery->journal->model->history;
	char path[PATH_MAX];
	int r;

	if (!history || recovery->copies[IN_STORE].snapshot.size == 0)
		return 0;
	(void)snprintf(path, sizeof(path), "%s/" STORE_FILE, recovery->store->dir);
	r = history_restore(history, path);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return log_error(r, "cannot restore the history from the backup %s: %s", path,
				 strerror(-r));
	log_info("restoring the backup %s", path);
	return 1;
}

static int read_dir(struct recovery *recovery)
{
	struct saved_copy *copies = recovery->copies;
	int r = file_read_all(recovery->dir_fd, SNAPSHOT_FILE, &copies[IN_DIR].snapshot);

	r = on_file_error(recovery, SNAPSHOT_FILE, r < 0 ? r : check_snapshot(&copies[IN_DIR]));
	for (size_t i = IN_DIR; i <= IN_DIR_NEXT && r == 0; i++) {
		r = file_read_all(recovery->dir_fd, journal_names[i], &copies[i].journal);
		r = on_file_error(recovery, journal_names[i],
				  r < 0 ? r : check_journal(&copies[i]));
	}
	return r;
}

/* Only the directory's state knows what was taken from its segments, so it wins unless the store
 * has a descendant of it. Returns COPIES if there is none. */
static size_t latest_snapshot(const struct recovery *recovery)
{
	const struct saved_copy *dir = &recovery->copies[IN_DIR],
				*store = &recovery->copies[IN_STORE];

	if (store->snapshot.size == 0)
		return dir->snapshot.size > 0 ? IN_DIR : COPIES;
	if (dir->snapshot.size == 0 ||
	    (store->id.lineage == dir->id.lineage && store->id.generation > dir->id.generation))
		return IN_STORE;
	return IN_DIR;
}

static int load_snapshot(struct recovery *recovery, struct snapshot_id *ret)
{
	for (size_t i; (i = latest_snapshot(recovery)) < COPIES;) {
		struct saved_copy *copy = &recovery->copies[i];
		int r = snapshot_load(&copy->snapshot, recovery->journal->parts);

		buffer_done(&copy->snapshot);
		if (r == 0) {
			*ret = copy->id;
			recovery->is_whole = !recovery->found_damage &&
					     (i == IN_DIR || recovery->store->is_final);
			return 1;
		}
		r = on_error(recovery, i, SNAPSHOT_FILE, r);
		if (r < 0)
			return r;
	}
	recovery->is_whole =
		!recovery->found_damage && !(recovery->store && recovery->store->aside[0]);
	return 0;
}

static int replay(struct recovery *recovery, size_t i)
{
	struct saved_copy *copy = &recovery->copies[i];
	struct journal_cursor cursor = copy->start;
	struct decoder record, last = decoder_of(NULL, 0);
	int r = 0;

	while (r == 0 && journal_file_next(&cursor, &record) > 0) {
		last = record;
		r = journal_replay(recovery->journal, &record);
	}
	if (r == 0 && !copy->is_cut)
		r = journal_replay_trailer(recovery->journal, &last, &record);
	copy->is_cut |= r < 0;
	recovery->is_whole = i != IN_STORE && !copy->is_cut && !cursor.is_abandoned;
	return on_error(recovery, i, journal_names[i], r);
}

/* The longest copy of the snapshot's journal, and then the one that was begun where that ends. */
static int replay_journals(struct recovery *recovery, uint64_t token)
{
	const struct saved_copy *copies = recovery->copies, *next = &copies[IN_DIR_NEXT];
	size_t best = COPIES;
	int r;

	for (size_t i = 0; i < COPIES; i++)
		if (copies[i].journal.size > 0 && copies[i].start.token == token &&
		    (best == COPIES || copies[i].sound_size > copies[best].sound_size))
			best = i;
	if (best == COPIES)
		return 0;
	r = replay(recovery, best);
	if (r == 0 && best == IN_DIR && !copies[best].is_cut && next->journal.size > 0 &&
	    next->start.previous == token)
		r = replay(recovery, IN_DIR_NEXT);
	model_settle(recovery->journal->model);
	return r;
}

int recover(struct journal *journal, const char *dir, int dir_fd, struct store *store,
	    struct snapshot_id *ret)
{
	struct recovery recovery = {
		.journal = journal, .dir = dir, .dir_fd = dir_fd, .store = store
	};
	int r = store ? read_store(&recovery) : 0;

	r = r < 0 ? r : restore_history(&recovery);
	r = r != 0 ? r : read_dir(&recovery);
	r = r < 0 ? r : load_snapshot(&recovery, ret);
	if (r > 0) {
		int replayed = replay_journals(&recovery, ret->token);

		r = replayed < 0 ? replayed : r;
	}
	if (r >= 0 && !recovery.is_whole)
		journal_note_loss(journal);
	if (store)
		recover_report_store(journal->drops, store);
	for (size_t i = 0; i < COPIES; i++) {
		buffer_done(&recovery.copies[i].snapshot);
		buffer_done(&recovery.copies[i].journal);
	}
	return r;
}
