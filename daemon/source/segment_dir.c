/* daemon/source/segment_dir.c: follows each file in clients/ from its arrival to its removal. */
#include "daemon/source/segment_dir.h"

#include "daemon/core/drops.h"
#include "daemon/source/internal.h"
#include "daemon/source/watch.h"
#include "daemon/store/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define RESCAN_EVERY (30 * NS_PER_S)
#define KEEP_DAMAGED (600 * NS_PER_S) /* For `statctl dump`. */
#define UNFINISHED_SECONDS 10
#define OFFERS_AT_ONCE 256

enum file_state {
	FILE_QUEUED,
	FILE_WAITING,
	FILE_LISTS, /* The states before this have a list each. */
	FILE_OPEN,
	FILE_BAD,	 /* Until the file changes. */
	FILE_UNFINISHED, /* Its client has yet to rename it. */
	FILE_FINISHED,	 /* To be unlinked. */
};

struct dir_file {
	struct table_link link;
	TAILQ_ENTRY(dir_file) in_list;
	enum file_state state;
	uint64_t arrival;	       /* Orders those that have been queued. */
	struct open_segment *segment;  /* If it is open. */
	struct segment_record *record; /* If it is finished. */
	uint64_t keep_until;	       /* The same. */

	/* As of the last look at the file. */
	struct file_id file;
	uid_t uid;
	uint64_t version;

	uint64_t scan; /* The last that saw it. */
	bool counted_bad, counted_waiting, is_named;
	char name[];
};

struct segment_dir {
	struct harvest *harvest;
	struct watch *watch;
	struct table entries;
	TAILQ_HEAD(, dir_file) lists[FILE_LISTS];
	uint64_t arrivals;
	uint64_t scan, scanned_at;
};

static struct dir_file *find(const struct segment_dir *dir, const char *name)
{
	uint64_t hash = table_hash_string(&dir->entries, 0, name);

	for (struct table_link *l = table_first(&dir->entries, hash); l; l = table_next(l))
		if (strcmp(CONTAINER_OF(l, struct dir_file, link)->name, name) == 0)
			return CONTAINER_OF(l, struct dir_file, link);
	return NULL;
}

static void set_state(struct segment_dir *dir, struct dir_file *entry, enum file_state state)
{
	if (entry->state == state)
		return;
	if (entry->state < FILE_LISTS)
		TAILQ_REMOVE(&dir->lists[entry->state], entry, in_list);
	if (entry->segment)
		entry->segment->dir_file = NULL;
	if (entry->record)
		segment_record_free(&dir->harvest->journal.segments, entry->record);
	entry->segment = NULL;
	entry->record = NULL;
	entry->state = state;
	if (state == FILE_QUEUED)
		entry->arrival = ++dir->arrivals;
	if (state < FILE_LISTS)
		TAILQ_INSERT_TAIL(&dir->lists[state], entry, in_list);
}

static void path_of(const struct dir_file *entry, char path[PATH_MAX])
{
	(void)snprintf(path, PATH_MAX, SHM_CLIENTS "/%s", entry->name);
}

static void clear_problem(struct segment_dir *dir, struct dir_file *entry)
{
	char path[PATH_MAX];

	if (!entry->is_named)
		return;
	path_of(entry, path);
	drops_problem_clear(dir->harvest->core->drops, entry->uid, path);
	entry->is_named = false;
}

static void name_problem(struct segment_dir *dir, struct dir_file *entry, const char *outcome,
			 const char *why)
{
	char path[PATH_MAX];

	path_of(entry, path);
	drops_problem(dir->harvest->core->drops, entry->uid, path, "%s: %s", outcome, why);
	entry->is_named = true;
}

static void count_once(struct segment_dir *dir, struct dir_file *entry, const char *cause,
		       bool *counted)
{
	if (*counted)
		return;
	drops_add(dir->harvest->core->drops, cause, entry->uid, NULL, 1);
	model_user_dropped(dir->harvest->model, entry->uid, cause);
	*counted = true;
}

static void forget(struct segment_dir *dir, struct dir_file *entry)
{
	clear_problem(dir, entry);
	set_state(dir, entry, FILE_BAD);
	table_remove(&dir->entries, &entry->link);
	free(entry);
}

static void skip(struct segment_dir *dir, struct dir_file *entry, const char *why)
{
	set_state(dir, entry, FILE_BAD);
	count_once(dir, entry, CAUSE_BAD_FILE, &entry->counted_bad);
	name_problem(dir, entry, "skipped", why);
}

static void keep_waiting(struct segment_dir *dir, struct dir_file *entry, const char *why)
{
	set_state(dir, entry, FILE_WAITING);
	if (!entry->counted_waiting)
		name_problem(dir, entry, "not read yet; its writes wait in it", why);
	count_once(dir, entry, CAUSE_PROCESSES, &entry->counted_waiting);
}

/* Returns 0 if the file no longer has the entry's name. */
static int remove_file(struct segment_dir *dir, const struct dir_file *entry)
{
	int dir_fd = watch_fd(dir->watch);

	if (!file_is_at(entry->file, dir_fd, entry->name, AT_SYMLINK_NOFOLLOW))
		return 0;
	return unlinkat(dir_fd, entry->name, 0) == 0 || errno == ENOENT ? 0 : -errno;
}

void segment_dir_finish(struct segment_dir *dir, struct dir_file *entry,
			struct segment_record *record, const char *damage)
{
	int r = damage ? 0 : remove_file(dir, entry);

	fault_point("segment-unlinked");
	set_state(dir, entry, FILE_FINISHED);
	entry->record = record;
	record->awaits_unlink = true;
	if (damage) {
		entry->keep_until = daemon_now() + KEEP_DAMAGED;
		count_once(dir, entry, CAUSE_BAD_FILE, &entry->counted_bad);
		name_problem(dir, entry, "set aside", damage);
	} else if (r < 0) {
		name_problem(dir, entry, "read to its end, but cannot be removed", strerror(-r));
	} else {
		forget(dir, entry);
	}
}

/* Changes when the file is written, cut, linked or given other permissions. */
static uint64_t version_of(const struct stat *st)
{
	int64_t marks[] = { (int64_t)st->st_ino, st->st_size, st->st_ctim.tv_sec,
			    st->st_ctim.tv_nsec };

	return XXH3_64bits(marks, sizeof(marks));
}

static const char *why_unusable(const struct stat *st)
{
	if (S_ISLNK(st->st_mode))
		return "it is a symbolic link";
	if (S_ISDIR(st->st_mode))
		return "it is a directory";
	if (S_ISFIFO(st->st_mode))
		return "it is a FIFO";
	if (!S_ISREG(st->st_mode))
		return "it is not a regular file";
	/* Whoever made the link need not be the owner, and we would write to the file. */
	if (st->st_nlink > 1)
		return "it has another hard link";
	return st->st_size == 0 ? "it is empty" : NULL;
}

static bool is_alive(struct segment_dir *dir, const struct dir_file *entry)
{
	struct stat st;
	int fd = file_open(watch_fd(dir->watch), entry->name, O_RDONLY, 0, &st);
	bool alive = fd < 0 || shm_is_alive(fd);

	file_close(&fd);
	return alive;
}

static void offer(struct segment_dir *dir, struct dir_file *entry, int fd, const struct stat *st)
{
	struct offer offer;

	switch (open_segments_offer(dir->harvest, fd, st, entry->arrival, &offer)) {
	case OFFER_OPEN:
		/* It may have been renamed, and the old name not yet be reported gone. */
		if (offer.segment->dir_file)
			forget(dir, offer.segment->dir_file);
		set_state(dir, entry, FILE_OPEN);
		entry->segment = offer.segment;
		offer.segment->dir_file = entry;
		clear_problem(dir, entry);
		break;
	case OFFER_FINISHED:
		segment_dir_finish(dir, entry, offer.record,
				   is_alive(dir, entry) ? "it was found damaged earlier" : NULL);
		break;
	case OFFER_WAIT:
		keep_waiting(dir, entry, offer.why);
		break;
	case OFFER_BAD:
		skip(dir, entry, offer.why);
		break;
	}
}

static void examine(struct segment_dir *dir, struct dir_file *entry)
{
	int fd, dir_fd = watch_fd(dir->watch);
	struct stat st;

	if (fstatat(dir_fd, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
		if (errno == ENOENT)
			forget(dir, entry);
		else
			keep_waiting(dir, entry, strerror(errno));
		return;
	}
	if (entry->uid != st.st_uid)
		clear_problem(dir, entry);
	entry->file = file_id_of(&st);
	entry->uid = st.st_uid;
	entry->version = version_of(&st);
	if (why_unusable(&st)) {
		skip(dir, entry, why_unusable(&st));
		return;
	}
	fd = file_open(dir_fd, entry->name, O_RDWR, 0, &st);
	if (fd >= 0 && file_id_equal(entry->file, file_id_of(&st))) {
		offer(dir, entry, fd, &st);
	} else if (fd >= 0 || fd == -ENOENT || fd == -EBADFD) {
		/* It has just been replaced, of which we will hear. */
		file_close(&fd);
		forget(dir, entry);
	} else if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM || fd == -EWOULDBLOCK) {
		keep_waiting(dir, entry, strerror(-fd));
	} else {
		skip(dir, entry, strerror(-fd));
	}
}

bool segment_dir_admit(struct segment_dir *dir, uint64_t last_arrival)
{
	size_t n = 0;

	for (; n < OFFERS_AT_ONCE && open_segments_has_room(dir->harvest); n++) {
		struct dir_file *entry = TAILQ_FIRST(&dir->lists[FILE_QUEUED]);

		if (!entry || entry->arrival > last_arrival)
			break;
		examine(dir, entry);
	}
	return n > 0;
}

uint32_t segment_dir_queued(const struct segment_dir *dir, uint64_t last_arrival)
{
	uint32_t n = 0;

	for (const struct dir_file *entry = TAILQ_FIRST(&dir->lists[FILE_QUEUED]);
	     entry && entry->arrival <= last_arrival; entry = TAILQ_NEXT(entry, in_list))
		n++;
	return n;
}

bool segment_dir_has_waiting(const struct segment_dir *dir)
{
	return !TAILQ_EMPTY(&dir->lists[FILE_WAITING]) || !TAILQ_EMPTY(&dir->lists[FILE_QUEUED]);
}

void segment_dir_retry(struct segment_dir *dir)
{
	while (!TAILQ_EMPTY(&dir->lists[FILE_WAITING]))
		set_state(dir, TAILQ_FIRST(&dir->lists[FILE_WAITING]), FILE_QUEUED);
}

static bool is_unfinished(const char *name)
{
	return strncmp(name, SHM_UNFINISHED_PREFIX, strlen(SHM_UNFINISHED_PREFIX)) == 0;
}

/* With no memory for it, the next scan tries again. */
static void add(struct segment_dir *dir, const char *name)
{
	size_t size = strlen(name) + 1;
	struct dir_file *entry = calloc(1, sizeof(*entry) + size);

	if (!entry)
		return;
	memcpy(entry->name, name, size);
	entry->uid = DROPS_DAEMON;
	entry->scan = dir->scan;
	entry->state = FILE_UNFINISHED;
	table_insert(&dir->entries, &entry->link, table_hash_string(&dir->entries, 0, name));
	if (!is_unfinished(name))
		set_state(dir, entry, FILE_QUEUED);
}

/* Takes up an entry again if its file is no longer what it was. */
static void review(struct segment_dir *dir, struct dir_file *entry)
{
	struct stat st;

	if (entry->state < FILE_LISTS || entry->state == FILE_UNFINISHED ||
	    fstatat(watch_fd(dir->watch), entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	if (entry->state == FILE_BAD ? entry->version != version_of(&st)
				     : !file_id_equal(entry->file, file_id_of(&st)))
		set_state(dir, entry, FILE_QUEUED);
}

static void on_change(void *context, enum watch_change change, const char *name, uint64_t inode)
{
	struct segment_dir *dir = context;
	struct dir_file *entry = find(dir, name);

	if (!entry) {
		if (change == WATCH_THERE)
			add(dir, name);
	} else if (change == WATCH_GONE) {
		forget(dir, entry);
	} else if (change == WATCH_CLOSED && entry->state == FILE_OPEN) {
		segment_closed(entry->segment);
	} else if (change == WATCH_CLOSED && entry->state == FILE_WAITING) {
		/* The dead need no room. But we may have closed it ourselves, so look first. */
		if (!is_alive(dir, entry))
			set_state(dir, entry, FILE_QUEUED);
	} else {
		entry->scan = dir->scan;
		if (entry->state != FILE_OPEN || inode != entry->file.inode)
			review(dir, entry);
	}
}

static bool can_be_removed(struct segment_dir *dir, struct dir_file *entry, uint64_t now)
{
	struct stat st;

	if (entry->state == FILE_FINISHED)
		return now >= entry->keep_until && !is_alive(dir, entry);
	if (entry->state != FILE_UNFINISHED ||
	    fstatat(watch_fd(dir->watch), entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	entry->file = file_id_of(&st);
	return S_ISREG(st.st_mode) && llabs(time(NULL) - st.st_mtime) > UNFINISHED_SECONDS &&
	       !is_alive(dir, entry);
}

static void scan(struct segment_dir *dir)
{
	uint64_t now = daemon_now();

	dir->scan++;
	dir->scanned_at = now;
	if (watch_list(dir->watch) < 0)
		return;
	for (struct table_link *next, *l = table_walk(&dir->entries, NULL); l; l = next) {
		struct dir_file *entry = CONTAINER_OF(l, struct dir_file, link);

		next = table_walk(&dir->entries, l);
		if (entry->scan != dir->scan ||
		    (can_be_removed(dir, entry, now) && remove_file(dir, entry) == 0))
			forget(dir, entry);
	}
}

uint64_t segment_dir_look(struct segment_dir *dir)
{
	if (!watch_read(dir->watch)) {
		dir->harvest->open.may_have_missed = true;
		scan(dir);
	}
	return dir->arrivals;
}

/* A segment is opened as it appears, while its name and its process are still there. */
static void on_ready(void *context)
{
	struct segment_dir *dir = context;

	(void)segment_dir_admit(dir, segment_dir_look(dir));
	if (!TAILQ_EMPTY(&dir->lists[FILE_QUEUED]))
		cycle_hurry(dir->harvest);
}

void segment_dir_maintain(struct segment_dir *dir, uint64_t now)
{
	segment_dir_retry(dir);
	if (now - dir->scanned_at >= RESCAN_EVERY)
		scan(dir);
}

int segment_dir_open(struct segment_dir *dir)
{
	int r = watch_open(dir->watch);

	if (r > 0)
		scan(dir);
	return r < 0 ? r : 0;
}

int segment_dir_new(struct harvest *harvest, struct segment_dir **ret)
{
	struct segment_dir *dir = calloc(1, sizeof(*dir));
	struct watcher watcher = { on_change, on_ready, dir };
	int r = dir ? watch_new(harvest->core, &watcher, &dir->watch) : -ENOMEM;

	if (r < 0) {
		free(dir);
		return r;
	}
	dir->harvest = harvest;
	table_init(&dir->entries);
	for (size_t i = 0; i < FILE_LISTS; i++)
		TAILQ_INIT(&dir->lists[i]);
	*ret = dir;
	return 0;
}

void segment_dir_free(struct segment_dir *dir)
{
	if (!dir)
		return;
	for (struct table_link *next, *l = table_walk(&dir->entries, NULL); l; l = next) {
		next = table_walk(&dir->entries, l);
		forget(dir, CONTAINER_OF(l, struct dir_file, link));
	}
	table_done(&dir->entries);
	watch_free(dir->watch);
	free(dir);
}
