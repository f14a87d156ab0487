#include "daemon/store/recover.h"

#include "daemon/core/drops.h"
#include "daemon/core/log.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define NEWER \
	"was written by a newer statd, and is left as it is; run that one, or move the file away"

enum {
	IN_DIR,
	IN_DIR_NEXT, /* Only a journal. */
	IN_STORE,
	SOURCES
};

struct source {
	struct contents snapshot, journal; /* data is NULL if there is no sound one. */
	struct snapshot_mark mark;
	struct journal_cursor start;
	size_t sound_size; /* Of the journal, up to its end or its first damage. */
	bool is_cut;
};

struct recovery {
	struct ledger *ledger;
	const struct place *place;
	struct store *store;
	struct source sources[SOURCES];
};

static const char *const journal_names[] = {
	[IN_DIR] = JOURNAL_FILE, [IN_DIR_NEXT] = JOURNAL_NEXT
};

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
static int judge_file(struct recovery *recovery, const char *name, int error)
{
	char path[PATH_MAX], aside[FILE_ASIDE_SIZE];

	if (error == 0 || error == -ENOENT)
		return 0;
	(void)snprintf(path, sizeof(path), "%s/" PLACE_JOURNAL "/%s", recovery->place->dir->path,
		       name);
	if (error == -EPROTONOSUPPORT)
		return log_error(error, "%s " NEWER, path);
	if (error == -EBADMSG || error == -EBADFD)
		error = file_set_aside(recovery->place->journal_fd, name, aside);
	if (error < 0)
		return log_error(error, "cannot read %s: %s", path, strerror(-error));
	drops_problem(recovery->ledger->drops, DROPS_DAEMON, path,
		      "it is damaged, and was set aside as %s; recent writes may be lost", aside);
	return 0;
}

static int judge_store(struct recovery *recovery, int error)
{
	struct store *store = recovery->store;

	if (error == -EPROTONOSUPPORT)
		return log_error(error, "the store %s/" STORE_FILE " " NEWER, store->dir);
	if (error == -EBADMSG) {
		(void)snprintf(store->why, sizeof(store->why), "its contents make no sense");
		error = store_set_aside(store);
	} else if (error < 0) {
		(void)snprintf(store->why, sizeof(store->why), "%s", strerror(-error));
	}
	if (error < 0)
		return log_error(error, "cannot load %s/" STORE_FILE ": %s", store->dir,
				 store->why);
	return 0;
}

static int check_snapshot(struct source *source)
{
	int r = snapshot_check(&source->snapshot, &source->mark);

	if (r < 0)
		contents_free(&source->snapshot);
	return r;
}

static int check_journal(struct source *source)
{
	struct journal_cursor cursor;
	struct decoder record;
	int r = journal_read(&source->journal, &cursor);

	if (r < 0) {
		/* An empty one was killed as it was made. */
		r = source->journal.size > 0 ? r : 0;
		contents_free(&source->journal);
		return r;
	}
	source->start = cursor;
	do
		r = journal_next(&cursor, &record);
	while (r > 0);
	source->sound_size = cursor.offset;
	source->is_cut = r < 0;
	return r;
}

static int read_store(struct recovery *recovery)
{
	struct source *source = &recovery->sources[IN_STORE];
	struct store *store = recovery->store;
	int r = store_read(store, &source->snapshot, &source->journal);

	if (r == -EROFS)
		drops_warn(recovery->ledger->drops, "store",
			   "cannot save checkpoints in %s: %s; a reboot would lose the history",
			   store->dir, store->why);
	if (r == -ENOENT || r == -EROFS)
		return 0;
	if (r < 0 && r != -EPROTONOSUPPORT)
		return log_error(r, "cannot use the state directory %s: %s", store->dir,
				 store->why);
	if (r == 0)
		r = check_snapshot(source);
	if (r == 0)
		r = check_journal(source);
	return judge_store(recovery, r);
}

static int read_dir(struct recovery *recovery)
{
	struct source *sources = recovery->sources;
	int dir_fd = recovery->place->journal_fd;
	int r = file_read_all(dir_fd, SNAPSHOT_FILE, &sources[IN_DIR].snapshot);

	r = judge_file(recovery, SNAPSHOT_FILE, r < 0 ? r : check_snapshot(&sources[IN_DIR]));
	for (size_t i = IN_DIR; i <= IN_DIR_NEXT && r == 0; i++) {
		r = file_read_all(dir_fd, journal_names[i], &sources[i].journal);
		r = judge_file(recovery, journal_names[i], r < 0 ? r : check_journal(&sources[i]));
	}
	return r;
}

/* Only the directory's state knows what was taken from its segments, so it wins unless the store
 * has a descendant of it. */
static struct source *latest_snapshot(struct recovery *recovery)
{
	struct source *dir = &recovery->sources[IN_DIR], *store = &recovery->sources[IN_STORE];

	if (!dir->snapshot.data || !store->snapshot.data)
		return dir->snapshot.data ? dir : store->snapshot.data ? store : NULL;
	if (store->mark.lineage == dir->mark.lineage &&
	    store->mark.generation > dir->mark.generation)
		return store;
	return dir;
}

static int load(struct recovery *recovery, struct snapshot_mark *ret)
{
	struct source *source;

	while ((source = latest_snapshot(recovery))) {
		int r = snapshot_load(&source->snapshot, recovery->ledger->parts);

		contents_free(&source->snapshot);
		if (r == 0) {
			*ret = source->mark;
			return 1;
		}
		if (source == &recovery->sources[IN_STORE])
			r = judge_store(recovery, r);
		else
			r = judge_file(recovery, SNAPSHOT_FILE, r);
		if (r < 0)
			return r;
	}
	return 0;
}

static int replay(struct recovery *recovery, size_t which)
{
	struct source *source = &recovery->sources[which];
	struct journal_cursor cursor = source->start;
	struct decoder record;
	int r = 0;

	while (r == 0 && journal_next(&cursor, &record) > 0)
		r = ledger_replay(recovery->ledger, &record);
	if (r == 0)
		return 0;
	source->is_cut = true;
	return which == IN_STORE ? judge_store(recovery, r)
				 : judge_file(recovery, journal_names[which], r);
}

/* The longest copy of the snapshot's journal, and then the one that was begun where that ends. */
static int replay_journals(struct recovery *recovery, uint64_t token)
{
	const struct source *sources = recovery->sources, *next = &sources[IN_DIR_NEXT];
	size_t best = SOURCES;
	int r;

	for (size_t i = 0; i < SOURCES; i++)
		if (sources[i].journal.data && sources[i].start.token == token &&
		    (best == SOURCES || sources[i].sound_size > sources[best].sound_size))
			best = i;
	if (best == SOURCES)
		return 0;
	r = replay(recovery, best);
	if (r == 0 && best == IN_DIR && !sources[best].is_cut && next->journal.data &&
	    next->start.previous == token)
		r = replay(recovery, IN_DIR_NEXT);
	model_settle(recovery->ledger->model);
	return r;
}

int recover(struct ledger *ledger, const struct place *place, struct store *store,
	    struct snapshot_mark *ret)
{
	struct recovery recovery = { .ledger = ledger, .place = place, .store = store };
	int r = store ? read_store(&recovery) : 0;

	if (r == 0)
		r = read_dir(&recovery);
	if (r == 0)
		r = load(&recovery, ret);
	if (r > 0) {
		int replayed = replay_journals(&recovery, ret->token);

		r = replayed < 0 ? replayed : r;
	}
	if (store)
		recover_report_store(ledger->drops, store);
	for (size_t i = 0; i < SOURCES; i++) {
		contents_free(&recovery.sources[i].snapshot);
		contents_free(&recovery.sources[i].journal);
	}
	return r;
}
