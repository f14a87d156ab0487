/* daemon/source/open_segments.c: opens and closes segments, within the limits. */
#include "daemon/core/drops.h"
#include "daemon/core/fdstore.h"
#include "daemon/source/internal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

/* So many new segments take a harvest a few ms. */
#define NEW_AT_ONCE 256
/* Left for connections and the daemon's own files, or an eighth of all if that is more. */
#define DESCRIPTORS_SPARED 48
/* Of those, for the dead, who are gone after one harvest. */
#define DESCRIPTORS_LENT 8

struct user_clients {
	struct table_link link; /* Its hash is the UID. */
	size_t clients;
};

void open_segments_init(struct harvest *harvest)
{
	TAILQ_INIT(&harvest->open.all);
	table_init(&harvest->open.users);
	harvest->open.has_orphans = true;
	for (size_t pace = 0; pace < PACES; pace++)
		TAILQ_INIT(&harvest->paces[pace]);
}

void open_segments_set_limit(struct harvest *harvest)
{
	struct rlimit limit = { .rlim_cur = 1024 };
	size_t all;

	(void)getrlimit(RLIMIT_NOFILE, &limit);
	all = (size_t)MIN(limit.rlim_cur, INT_MAX);
	harvest->open.descriptors = all - MIN(all, MAX(all / 8, DESCRIPTORS_SPARED));
}

bool open_segments_has_room(const struct harvest *harvest)
{
	/* The first harvest should have all that an earlier daemon knew. */
	bool is_crowded = harvest->cycle.number > 1 && harvest->open.n_new >= NEW_AT_ONCE;
	size_t dead = harvest->open.n - harvest->open.n_counted;

	return !is_crowded &&
	       (dead < DESCRIPTORS_LENT || harvest->open.n < harvest->open.descriptors);
}

static struct user_clients *user_of(const struct harvest *harvest, uid_t uid)
{
	struct table_link *link = table_first(&harvest->open.users, uid);

	return link ? CONTAINER_OF(link, struct user_clients, link) : NULL;
}

static bool count(struct open_segment *client)
{
	struct harvest *harvest = client->harvest;
	struct user_clients *user = user_of(harvest, client->shown.uid);

	if (!user) {
		user = calloc(1, sizeof(*user));
		if (!user)
			return false;
		table_insert(&harvest->open.users, &user->link, client->shown.uid);
	}
	user->clients++;
	harvest->open.n_counted++;
	return true;
}

static void uncount(struct open_segment *client)
{
	struct harvest *harvest = client->harvest;
	struct user_clients *user = user_of(harvest, client->shown.uid);

	harvest->open.n_counted--;
	if (--user->clients > 0)
		return;
	table_remove(&harvest->open.users, &user->link);
	free(user);
}

/* A process that the model has already is not turned away by a limit that has been lowered. */
static bool is_over_limit(const struct harvest *harvest, uid_t uid, bool is_known,
			  char why[SHM_WHY_SIZE])
{
	const struct config *config = &harvest->core->config;
	const struct user_clients *user = user_of(harvest, uid);

	if (harvest->open.n_counted >= harvest->open.descriptors)
		(void)snprintf(why, SHM_WHY_SIZE,
			       "statd has descriptors for only %zu processes; raise its "
			       "RLIMIT_NOFILE (ulimit -Hn, LimitNOFILE=)",
			       harvest->open.descriptors);
	else if (!is_known && harvest->open.n_counted >= config->limits.processes)
		(void)snprintf(why, SHM_WHY_SIZE, "limits.processes is %" PRIu64,
			       config->limits.processes);
	else if (!is_known && user && user->clients >= config->limits.processes_per_user)
		(void)snprintf(why, SHM_WHY_SIZE, "limits.processes_per_user is %" PRIu64,
			       config->limits.processes_per_user);
	else
		return false;
	return true;
}

/* A pid is taken at its word only in our own namespace, and only for the user's own processes. */
static void identify(struct open_segment *client, const struct shm_identity *identity)
{
	const struct proc *proc = &client->harvest->proc;
	const struct segment_record *record = client->record;
	char unit[PROC_UNIT_SIZE];

	client->shown.own_pid = client->shown.pid = identity->pid;
	if (record->in_model) {
		client->shown.pid = record->pid;
		client->pid_confirmed = record->pid_confirmed;
	} else if (client->is_dead || proc->fd < 0) {
		return;
	} else if (identity->pid_ns == proc->pid_ns &&
		   proc_confirm(proc, identity->pid, identity->pid, record->uid)) {
		client->pid_confirmed = true;
		proc_unit(proc, identity->pid, unit);
		client->unit = strdup(unit);
	} else {
		client->needs_lookup = true;
	}
}

static void enrol(struct open_segment *client)
{
	struct harvest *harvest = client->harvest;
	struct shm_reader *reader = client->record->reader;

	client->record->client = client;
	client->may_have_written = client->record->in_model;
	client->threads.pace = PACE_NEVER;
	readings_init(&client->readings);
	identify(client, shm_reader_identity(reader));
	shm_reader_set_fence(reader, harvest->fencing);
	if (harvest->rules_serial)
		shm_reader_set_rules_serial(reader, harvest->rules_serial);
	if (harvest->clock_is_counter >= 0)
		shm_reader_set_clock_trusted(reader, harvest->clock_is_counter);
	TAILQ_INSERT_TAIL(&harvest->open.all, client, link);
	harvest->open.n++;
	harvest->open.n_new++;
}

static enum verdict refuse(struct offer *offer, enum verdict verdict, const char *why)
{
	(void)snprintf(offer->why, sizeof(offer->why), "%s", why);
	return verdict;
}

static enum verdict verdict_of(int error)
{
	return error == -ENOMEM || error == -EAGAIN || error == -ENOSPC ? VERDICT_WAIT
									: VERDICT_BAD;
}

/* On VERDICT_OPEN, the client has taken over the descriptor and the reader. */
static enum verdict admit(struct open_segment *client, struct shm_reader *reader,
			  struct offer *offer)
{
	struct segment_records *segments = &client->harvest->journal.segments;
	struct segment_record *record = offer->record;
	int r = -ENOMEM;

	client->is_dead = !shm_is_alive(client->fd);
	if (!client->is_dead &&
	    is_over_limit(client->harvest, client->shown.uid, record != NULL, offer->why))
		return VERDICT_WAIT;
	client->is_counted = !client->is_dead && count(client);
	if (!record)
		record = segment_record_new(segments, 0, client->shown.uid,
					    shm_reader_identity(reader)->id);
	if (record)
		r = segment_record_resume(record, reader);
	if (r < 0) {
		if (client->is_counted)
			uncount(client);
		return refuse(offer, verdict_of(r),
			      r == -EBADMSG ? shm_reader_error(reader) : strerror(-r));
	}
	client->record = record;
	client->shown.id = record->id;
	client->found_at = daemon_now();
	if (!client->is_dead)
		client->alive_at = client->found_at;
	else if (record->in_model)
		client->alive_at = client->harvest->resumed_from;
	enrol(client);
	offer->client = client;
	return VERDICT_OPEN;
}

static enum verdict judge(struct open_segment *client, struct shm_reader *reader,
			  struct offer *offer)
{
	struct segment_record *record =
		segment_record_by_segment(&client->harvest->journal.segments, client->shown.uid,
					  shm_reader_identity(reader)->id);

	offer->record = record;
	if (record && record->client && file_id_equal(record->client->file, client->file)) {
		offer->client = record->client;
		return VERDICT_OPEN;
	}
	if (record && (record->client || record->awaits_unlink))
		return refuse(offer, VERDICT_BAD, "it is a copy of another segment");
	if (record && record->finished)
		return VERDICT_FINISHED;
	return admit(client, reader, offer);
}

enum verdict open_segments_offer(struct harvest *harvest, int fd, const struct stat *st,
				 struct offer *ret)
{
	struct open_segment *client = calloc(1, sizeof(*client));
	struct shm_reader *reader = NULL;
	enum verdict verdict;
	int r;

	*ret = (struct offer){ 0 };
	if (!client) {
		(void)close(fd);
		return refuse(ret, VERDICT_WAIT, strerror(ENOMEM));
	}
	client->harvest = harvest;
	client->fd = fd;
	client->file = file_id_of(st);
	client->shown.uid = st->st_uid;
	r = shm_reader_open(fd, SHM_HARVEST, &reader, ret->why);
	verdict = r < 0 ? verdict_of(r) : judge(client, reader, ret);
	if (ret->client != client) {
		shm_reader_close(reader);
		(void)close(fd);
		free(client);
	}
	return verdict;
}

/* No two open files share it, and a later daemon can work it out again. */
static uint64_t fdstore_id(struct file_id file)
{
	return XXH3_64bits(&file, sizeof(file));
}

void open_segments_keep(struct open_segment *client)
{
	if (!client->is_in_fdstore)
		fdstore_keep(client->harvest->core->fdstore, fdstore_id(client->file), client->fd);
	client->is_in_fdstore = true;
}

void open_segments_adopt_kept(struct harvest *harvest)
{
	struct fdstore *store = harvest->core->fdstore;
	struct offer offer;
	struct stat st;
	uint64_t id;

	for (int fd; (fd = fdstore_take(store, &id)) >= 0;) {
		if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
		    id != fdstore_id(file_id_of(&st))) {
			(void)close(fd);
		} else if (open_segments_offer(harvest, fd, &st, &offer) == VERDICT_OPEN) {
			offer.client->is_in_fdstore = true;
			continue;
		}
		fdstore_drop(store, id);
	}
}

void open_segments_end_orphans(struct harvest *harvest)
{
	struct segment_records *segments = &harvest->journal.segments;
	/* A file that waits may be theirs, and then what was committed from it has to be known. */
	bool keep = segment_dir_has_waiting(harvest->segment_dir);

	if (!harvest->open.has_orphans || segment_dir_has_backlog(harvest->segment_dir))
		return;
	for (struct segment_record *next, *a = segment_record_next(segments, NULL); a; a = next) {
		next = segment_record_next(segments, a);
		if (a->client || a->awaits_unlink)
			continue;
		if (a->in_model)
			journal_end(&harvest->journal, a, harvest->resumed_from, false);
		if (!keep)
			segment_record_free(segments, a);
	}
	harvest->open.has_orphans = keep;
}

static void client_free(struct open_segment *client)
{
	struct harvest *harvest = client->harvest;

	threads_set_pace(client, PACE_NEVER);
	tid_map_done(&client->threads.tids);
	readings_done(&client->readings);
	TAILQ_REMOVE(&harvest->open.all, client, link);
	harvest->open.n--;
	if (client->is_counted)
		uncount(client);
	(void)close(client->fd);
	free(client->unit);
	free(client);
}

static void release_record(struct segment_record *record)
{
	shm_reader_close(record->reader);
	record->reader = NULL;
	record->client = NULL;
}

static void name_unlinked(const struct open_segment *client, const char *damage)
{
	struct drops *drops = client->harvest->core->drops;
	char what[64];

	(void)snprintf(what, sizeof(what), "the unlinked segment of process %d", client->shown.pid);
	drops_add_of_unit(drops, CAUSE_BAD_FILE, client->shown.uid, client->record->unit, NULL, 1);
	model_user_dropped(client->harvest->model, client->shown.uid, CAUSE_BAD_FILE);
	drops_problem(drops, client->shown.uid, what, "set aside: %s", damage);
}

void open_segments_remove(struct open_segment *client, const char *damage)
{
	struct harvest *harvest = client->harvest;
	struct segment_record *record = client->record;

	if (client->is_in_fdstore)
		fdstore_drop(harvest->core->fdstore, fdstore_id(client->file));
	release_record(record);
	if (client->entry) {
		segment_dir_retire(harvest->segment_dir, client->entry, record, damage);
	} else {
		if (damage)
			name_unlinked(client, damage);
		segment_record_free(&harvest->journal.segments, record);
	}
	client_free(client);
}

void open_segments_done(struct harvest *harvest)
{
	for (struct open_segment *next, *client = TAILQ_FIRST(&harvest->open.all); client;
	     client = next) {
		next = TAILQ_NEXT(client, link);
		release_record(client->record);
		client_free(client);
	}
	table_done(&harvest->open.users);
}
