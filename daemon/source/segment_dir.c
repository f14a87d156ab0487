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

#define RESCAN_EVERY (30 * NS_PER_S)
#define KEEP_DAMAGED (600 * NS_PER_S) /* For `statctl dump`. */
#define UNFINISHED_SECONDS 10
#define OFFERS_AT_ONCE 2048

enum entry_state {
	ENTRY_QUEUED,
	ENTRY_WAITING,
	ENTRY_LISTS, /* The states before this have a list each. */
	ENTRY_OPEN,
	ENTRY_BAD,	  /* Until the file changes. */
	ENTRY_UNFINISHED, /* Its client has yet to rename it. */
	ENTRY_RETIRED,	  /* To be unlinked. */
};

struct entry {
	struct table_link link;
	TAILQ_ENTRY(entry) in_list;
	enum entry_state state;
	struct client *client;	 /* If it is open. */
	struct account *account; /* If it is retired. */
	uint64_t keep_until;	 /* The same. */

	/* As of the last look at the file. */
	struct file_id file;
	uid_t uid;
	uint64_t version;

	uint64_t scan; /* The last that saw it. */
	bool counted_bad, counted_waiting, is_named;
	char name[];
};

struct inbox {
	struct harvest *harvest;
	struct watch *watch;
	struct table entries;
	TAILQ_HEAD(, entry) lists[ENTRY_LISTS];
	uint64_t queued, dequeued;
	bool has_backlog;
	uint64_t scan, scanned_at;
};

static struct entry *find(const struct inbox *inbox, const char *name)
{
	uint64_t hash = table_hash_string(&inbox->entries, 0, name);

	for (struct table_link *l = table_first(&inbox->entries, hash); l; l = table_next(l))
		if (strcmp(CONTAINER_OF(l, struct entry, link)->name, name) == 0)
			return CONTAINER_OF(l, struct entry, link);
	return NULL;
}

static void set_state(struct inbox *inbox, struct entry *entry, enum entry_state state)
{
	if (entry->state == state)
		return;
	if (entry->state < ENTRY_LISTS)
		TAILQ_REMOVE(&inbox->lists[entry->state], entry, in_list);
	inbox->dequeued += entry->state == ENTRY_QUEUED;
	if (entry->client)
		entry->client->entry = NULL;
	if (entry->account)
		account_free(&inbox->harvest->ledger.accounts, entry->account);
	entry->client = NULL;
	entry->account = NULL;
	entry->state = state;
	inbox->queued += state == ENTRY_QUEUED;
	if (state < ENTRY_LISTS)
		TAILQ_INSERT_TAIL(&inbox->lists[state], entry, in_list);
}

static void path_of(const struct entry *entry, char path[PATH_MAX])
{
	(void)snprintf(path, PATH_MAX, SHM_CLIENTS "/%s", entry->name);
}

static void unname(struct inbox *inbox, struct entry *entry)
{
	char path[PATH_MAX];

	if (!entry->is_named)
		return;
	path_of(entry, path);
	drops_problem_clear(inbox->harvest->core->drops, entry->uid, path);
	entry->is_named = false;
}

static void name_problem(struct inbox *inbox, struct entry *entry, const char *outcome,
			 const char *why)
{
	char path[PATH_MAX];

	path_of(entry, path);
	drops_problem(inbox->harvest->core->drops, entry->uid, path, "%s: %s", outcome, why);
	entry->is_named = true;
}

static void count_once(struct inbox *inbox, struct entry *entry, const char *cause, bool *counted)
{
	if (!*counted)
		drops_add(inbox->harvest->core->drops, cause, entry->uid, NULL, 1);
	*counted = true;
}

static void forget(struct inbox *inbox, struct entry *entry)
{
	unname(inbox, entry);
	set_state(inbox, entry, ENTRY_BAD);
	table_remove(&inbox->entries, &entry->link);
	free(entry);
}

static void set_aside(struct inbox *inbox, struct entry *entry, const char *why)
{
	set_state(inbox, entry, ENTRY_BAD);
	count_once(inbox, entry, CAUSE_BAD_FILE, &entry->counted_bad);
	name_problem(inbox, entry, "skipped", why);
}

static void keep_waiting(struct inbox *inbox, struct entry *entry, const char *why)
{
	set_state(inbox, entry, ENTRY_WAITING);
	if (!entry->counted_waiting)
		name_problem(inbox, entry, "not read yet; its writes wait in it", why);
	count_once(inbox, entry, CAUSE_PROCESSES, &entry->counted_waiting);
}

/* Returns 0 if the file no longer has the entry's name. */
static int remove_file(struct inbox *inbox, const struct entry *entry)
{
	int dir_fd = watch_fd(inbox->watch);

	if (!file_is_at(entry->file, dir_fd, entry->name, AT_SYMLINK_NOFOLLOW))
		return 0;
	return unlinkat(dir_fd, entry->name, 0) == 0 || errno == ENOENT ? 0 : -errno;
}

void inbox_retire(struct inbox *inbox, struct entry *entry, struct account *account,
		  const char *damage)
{
	int r = damage ? 0 : remove_file(inbox, entry);

	fault_point("segment-unlinked");
	set_state(inbox, entry, ENTRY_RETIRED);
	entry->account = account;
	account->awaits_unlink = true;
	if (damage) {
		entry->keep_until = daemon_now() + KEEP_DAMAGED;
		count_once(inbox, entry, CAUSE_BAD_FILE, &entry->counted_bad);
		name_problem(inbox, entry, "set aside", damage);
	} else if (r < 0) {
		name_problem(inbox, entry, "read to its end, but cannot be removed", strerror(-r));
	} else {
		forget(inbox, entry);
	}
}

/* Changes when the file is written, cut, linked or given other permissions. */
static uint64_t version_of(const struct stat *st)
{
	int64_t marks[] = { (int64_t)st->st_ino, st->st_size, st->st_ctim.tv_sec,
			    st->st_ctim.tv_nsec };

	return file_checksum(0, marks, sizeof(marks));
}

static const char *fault_of(const struct stat *st)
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

static bool is_alive(struct inbox *inbox, const struct entry *entry)
{
	struct stat st;
	int fd = file_open(watch_fd(inbox->watch), entry->name, O_RDONLY, 0, &st);
	bool alive = fd < 0 || shm_is_alive(fd);

	file_close(&fd);
	return alive;
}

static void offer(struct inbox *inbox, struct entry *entry, int fd, const struct stat *st)
{
	struct offer offer;

	switch (roster_offer(inbox->harvest, fd, st, &offer)) {
	case VERDICT_OPEN:
		/* It may have been renamed, and the old name not yet be reported gone. */
		if (offer.client->entry)
			forget(inbox, offer.client->entry);
		set_state(inbox, entry, ENTRY_OPEN);
		entry->client = offer.client;
		offer.client->entry = entry;
		unname(inbox, entry);
		break;
	case VERDICT_FINISHED:
		inbox_retire(inbox, entry, offer.account,
			     is_alive(inbox, entry) ? "it was found damaged earlier" : NULL);
		break;
	case VERDICT_WAIT:
		keep_waiting(inbox, entry, offer.why);
		break;
	case VERDICT_BAD:
		set_aside(inbox, entry, offer.why);
		break;
	}
}

static void examine(struct inbox *inbox, struct entry *entry)
{
	int fd, dir_fd = watch_fd(inbox->watch);
	struct stat st;

	if (fstatat(dir_fd, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
		if (errno == ENOENT)
			forget(inbox, entry);
		else
			keep_waiting(inbox, entry, strerror(errno));
		return;
	}
	if (entry->uid != st.st_uid)
		unname(inbox, entry);
	entry->file = file_id_of(&st);
	entry->uid = st.st_uid;
	entry->version = version_of(&st);
	if (fault_of(&st)) {
		set_aside(inbox, entry, fault_of(&st));
		return;
	}
	fd = file_open(dir_fd, entry->name, O_RDWR, 0, &st);
	if (fd >= 0 && file_id_equal(entry->file, file_id_of(&st))) {
		offer(inbox, entry, fd, &st);
	} else if (fd >= 0 || fd == -ENOENT || fd == -EBADFD) {
		/* It has just been replaced, of which we will hear. */
		file_close(&fd);
		forget(inbox, entry);
	} else if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM || fd == -EWOULDBLOCK) {
		keep_waiting(inbox, entry, strerror(-fd));
	} else {
		set_aside(inbox, entry, strerror(-fd));
	}
}

uint64_t inbox_admit(struct inbox *inbox)
{
	struct entry *entry;

	for (size_t n = 0; n < OFFERS_AT_ONCE && roster_has_room(inbox->harvest); n++) {
		entry = TAILQ_FIRST(&inbox->lists[ENTRY_QUEUED]);
		if (!entry)
			break;
		examine(inbox, entry);
	}
	inbox->has_backlog = !TAILQ_EMPTY(&inbox->lists[ENTRY_QUEUED]);
	return inbox->dequeued;
}

bool inbox_has_backlog(const struct inbox *inbox)
{
	return inbox->has_backlog;
}

bool inbox_has_waiting(const struct inbox *inbox)
{
	return !TAILQ_EMPTY(&inbox->lists[ENTRY_WAITING]) || inbox->queued > inbox->dequeued;
}

void inbox_retry(struct inbox *inbox)
{
	while (!TAILQ_EMPTY(&inbox->lists[ENTRY_WAITING]))
		set_state(inbox, TAILQ_FIRST(&inbox->lists[ENTRY_WAITING]), ENTRY_QUEUED);
}

static bool is_unfinished(const char *name)
{
	return strncmp(name, SHM_UNFINISHED_PREFIX, strlen(SHM_UNFINISHED_PREFIX)) == 0;
}

/* With no memory for it, the next scan tries again. */
static void add(struct inbox *inbox, const char *name)
{
	size_t size = strlen(name) + 1;
	struct entry *entry = calloc(1, sizeof(*entry) + size);

	if (!entry)
		return;
	memcpy(entry->name, name, size);
	entry->uid = DROPS_DAEMON;
	entry->scan = inbox->scan;
	entry->state = ENTRY_UNFINISHED;
	table_insert(&inbox->entries, &entry->link, table_hash_string(&inbox->entries, 0, name));
	if (!is_unfinished(name))
		set_state(inbox, entry, ENTRY_QUEUED);
}

/* Takes up an entry again if its file is no longer what it was. */
static void review(struct inbox *inbox, struct entry *entry)
{
	struct stat st;

	if (entry->state < ENTRY_LISTS || entry->state == ENTRY_UNFINISHED ||
	    fstatat(watch_fd(inbox->watch), entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	if (entry->state == ENTRY_BAD ? entry->version != version_of(&st)
				      : !file_id_equal(entry->file, file_id_of(&st)))
		set_state(inbox, entry, ENTRY_QUEUED);
}

static void on_change(void *context, enum watch_change change, const char *name, uint64_t inode)
{
	struct inbox *inbox = context;
	struct entry *entry = find(inbox, name);

	if (!entry) {
		if (change == WATCH_THERE)
			add(inbox, name);
	} else if (change == WATCH_GONE) {
		forget(inbox, entry);
	} else if (change == WATCH_CLOSED && entry->state == ENTRY_OPEN) {
		client_closed(entry->client);
	} else if (change == WATCH_CLOSED && entry->state == ENTRY_WAITING) {
		/* The dead need no room. But we may have closed it ourselves, so look first. */
		if (!is_alive(inbox, entry))
			set_state(inbox, entry, ENTRY_QUEUED);
	} else {
		entry->scan = inbox->scan;
		if (entry->state != ENTRY_OPEN || inode != entry->file.inode)
			review(inbox, entry);
	}
}

static bool is_litter(struct inbox *inbox, struct entry *entry, uint64_t now)
{
	struct stat st;

	if (entry->state == ENTRY_RETIRED)
		return now >= entry->keep_until && !is_alive(inbox, entry);
	if (entry->state != ENTRY_UNFINISHED ||
	    fstatat(watch_fd(inbox->watch), entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	entry->file = file_id_of(&st);
	return S_ISREG(st.st_mode) && llabs(time(NULL) - st.st_mtime) > UNFINISHED_SECONDS &&
	       !is_alive(inbox, entry);
}

static void scan(struct inbox *inbox)
{
	uint64_t now = daemon_now();

	inbox->scan++;
	inbox->scanned_at = now;
	if (watch_list(inbox->watch) < 0)
		return;
	for (struct table_link *next, *l = table_walk(&inbox->entries, NULL); l; l = next) {
		struct entry *entry = CONTAINER_OF(l, struct entry, link);

		next = table_walk(&inbox->entries, l);
		if (entry->scan != inbox->scan ||
		    (is_litter(inbox, entry, now) && remove_file(inbox, entry) == 0))
			forget(inbox, entry);
	}
}

uint64_t inbox_look(struct inbox *inbox)
{
	if (!watch_read(inbox->watch)) {
		inbox->harvest->roster.may_have_missed = true;
		scan(inbox);
	}
	return inbox->queued;
}

/* A segment is opened as it appears, while its name and its process are still there. */
static void on_ready(void *context)
{
	struct inbox *inbox = context;

	inbox_look(inbox);
	inbox_admit(inbox);
	if (inbox->has_backlog)
		cycle_hurry(inbox->harvest);
}

void inbox_tend(struct inbox *inbox, uint64_t now)
{
	inbox_retry(inbox);
	if (now - inbox->scanned_at >= RESCAN_EVERY)
		scan(inbox);
}

int inbox_open(struct inbox *inbox)
{
	int r = watch_open(inbox->watch);

	if (r > 0)
		scan(inbox);
	return r < 0 ? r : 0;
}

int inbox_new(struct harvest *harvest, struct inbox **ret)
{
	struct inbox *inbox = calloc(1, sizeof(*inbox));
	struct watcher watcher = { on_change, on_ready, inbox };
	int r = inbox ? watch_new(harvest->core, &watcher, &inbox->watch) : -ENOMEM;

	if (r < 0) {
		free(inbox);
		return r;
	}
	inbox->harvest = harvest;
	table_init(&inbox->entries);
	for (size_t i = 0; i < ENTRY_LISTS; i++)
		TAILQ_INIT(&inbox->lists[i]);
	*ret = inbox;
	return 0;
}

void inbox_free(struct inbox *inbox)
{
	if (!inbox)
		return;
	for (struct table_link *next, *l = table_walk(&inbox->entries, NULL); l; l = next) {
		next = table_walk(&inbox->entries, l);
		forget(inbox, CONTAINER_OF(l, struct entry, link));
	}
	table_done(&inbox->entries);
	watch_free(inbox->watch);
	free(inbox);
}
