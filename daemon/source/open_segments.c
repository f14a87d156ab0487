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

/* So many are opened ahead of the harvest, which takes a few ms. */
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
	size_t dead = harvest->open.n - harvest->open.n_counted;

	return harvest->open.n_new < NEW_AT_ONCE &&
	       (dead < DESCRIPTORS_LENT || harvest->open.n < harvest->open.descriptors);
}

static struct user_clients *user_of(const struct harvest *harvest, uid_t uid)
{
	struct table_link *link = table_first(&harvest->open.users, uid);

	return link ? CONTAINER_OF(link, struct user_clients, link) : NULL;
}

static bool count(struct open_segment *segment)
{
	struct harvest *harvest = segment->harvest;
	struct user_clients *user = user_of(harvest, segment->shown.uid);

	if (!user) {
		user = calloc(1, sizeof(*user));
		if (!user)
			return false;
		table_insert(&harvest->open.users, &user->link, segment->shown.uid);
	}
	user->clients++;
	harvest->open.n_counted++;
	return true;
}

static void uncount(struct open_segment *segment)
{
	struct harvest *harvest = segment->harvest;
	struct user_clients *user = user_of(harvest, segment->shown.uid);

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
static void identify(struct open_segment *segment, const struct shm_identity *identity)
{
	const struct proc *proc = &segment->harvest->proc;
	const struct segment_record *record = segment->record;
	char unit[PROC_UNIT_SIZE];

	segment->shown.own_pid = segment->shown.pid = identity->pid;
	if (record->in_model) {
		segment->shown.pid = record->pid;
		segment->pid_confirmed = record->pid_confirmed;
	} else if (segment->is_dead || proc->fd < 0) {
		return;
	} else if (identity->pid_ns == proc->pid_ns &&
		   proc_confirm(proc, identity->pid, identity->pid, record->uid)) {
		segment->pid_confirmed = true;
		proc_unit(proc, identity->pid, unit);
		segment->unit = strdup(unit);
	} else {
		segment->needs_pid_lookup = !identity->is_bridged;
	}
}

static void add_segment(struct open_segment *segment)
{
	struct harvest *harvest = segment->harvest;
	struct shm_reader *reader = segment->reader;

	segment->record->open = segment;
	segment->is_new = segment->needs_drain = true;
	segment->threads.pace = PACE_NEVER;
	readings_init(&segment->readings, reader, segment->record);
	identify(segment, shm_reader_identity(reader));
	if (harvest->rules_serial)
		shm_reader_set_rules_serial(reader, harvest->rules_serial);
	if (harvest->clock_is_counter >= 0)
		shm_reader_set_clock_trusted(reader, harvest->clock_is_counter);
	TAILQ_INSERT_TAIL(&harvest->open.all, segment, link);
	if (!harvest->cycle.next)
		harvest->cycle.next = segment;
	harvest->open.n++;
	harvest->open.n_new++;
}

static enum offer_result refuse(struct offer *offer, enum offer_result result, const char *why)
{
	(void)snprintf(offer->why, sizeof(offer->why), "%s", why);
	return result;
}

static enum offer_result result_of(int error)
{
	return error == -ENOMEM || error == -EAGAIN || error == -ENOSPC ? OFFER_WAIT : OFFER_BAD;
}

static enum offer_result admit(struct open_segment *segment, struct offer *offer)
{
	struct segment_records *segments = &segment->harvest->journal.segments;
	struct segment_record *record = offer->record;
	struct shm_receipt receipt = { 0 };

	segment->is_dead = !shm_is_alive(segment->fd);
	if (!segment->is_dead &&
	    is_over_limit(segment->harvest, segment->shown.uid, record != NULL, offer->why))
		return OFFER_WAIT;
	if (record)
		receipt = (struct shm_receipt){ record->receipt.data, record->receipt.size };
	else
		record = segment_record_new(segments, 0, segment->shown.uid,
					    shm_reader_identity(segment->reader)->id);
	if (!record)
		return refuse(offer, OFFER_WAIT, strerror(ENOMEM));
	if (receipt.size > 0 && shm_reader_committed(segment->reader, &receipt) < 0)
		return refuse(offer, OFFER_BAD, shm_reader_error(segment->reader));
	segment->is_counted = !segment->is_dead && count(segment);
	segment->record = record;
	segment->shown.id = record->id;
	segment->found_at = daemon_now();
	if (!segment->is_dead)
		segment->alive_at = segment->found_at;
	else if (record->in_model)
		segment->alive_at = segment->harvest->resumed_from;
	add_segment(segment);
	offer->segment = segment;
	return OFFER_OPEN;
}

static enum offer_result match_record(struct open_segment *segment, struct offer *offer)
{
	struct segment_record *record =
		segment_record_by_segment(&segment->harvest->journal.segments, segment->shown.uid,
					  shm_reader_identity(segment->reader)->id);

	offer->record = record;
	if (record && record->open && file_id_equal(record->open->file, segment->file)) {
		offer->segment = record->open;
		return OFFER_OPEN;
	}
	if (record && (record->open || record->awaits_unlink))
		return refuse(offer, OFFER_BAD, "it is a copy of another segment");
	if (record && record->finished)
		return OFFER_FINISHED;
	return admit(segment, offer);
}

enum offer_result open_segments_offer(struct harvest *harvest, int fd, const struct stat *st,
				      uint64_t arrival, struct offer *ret)
{
	struct open_segment *segment = calloc(1, sizeof(*segment));
	enum offer_result result;
	int r;

	*ret = (struct offer){ 0 };
	if (!segment) {
		(void)close(fd);
		return refuse(ret, OFFER_WAIT, strerror(ENOMEM));
	}
	segment->harvest = harvest;
	segment->fd = fd;
	segment->file = file_id_of(st);
	segment->shown.uid = st->st_uid;
	segment->arrival = arrival;
	r = shm_reader_open(fd, SHM_HARVEST, &segment->reader, ret->why);
	result = r < 0 ? result_of(r) : match_record(segment, ret);
	if (ret->segment != segment) {
		shm_reader_close(segment->reader);
		(void)close(fd);
		free(segment);
	}
	return result;
}

/* No two open files share it, and a later daemon can work it out again. */
static uint64_t fdstore_id(struct file_id file)
{
	return XXH3_64bits(&file, sizeof(file));
}

void open_segments_put_in_fdstore(struct open_segment *segment)
{
	if (!segment->is_in_fdstore)
		fdstore_keep(segment->harvest->core->fdstore, fdstore_id(segment->file),
			     segment->fd);
	segment->is_in_fdstore = true;
}

void open_segments_take_from_fdstore(struct harvest *harvest)
{
	struct fdstore *store = harvest->core->fdstore;
	struct offer offer;
	struct stat st;
	uint64_t id;

	for (int fd; (fd = fdstore_take(store, &id)) >= 0;) {
		if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
		    id != fdstore_id(file_id_of(&st))) {
			(void)close(fd);
		} else if (open_segments_offer(harvest, fd, &st, 0, &offer) == OFFER_OPEN) {
			offer.segment->is_in_fdstore = true;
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

	if (!harvest->open.has_orphans)
		return;
	for (struct segment_record *next, *record = segment_record_next(segments, NULL); record;
	     record = next) {
		next = segment_record_next(segments, record);
		if (record->open || record->awaits_unlink)
			continue;
		if (record->in_model)
			journal_end(&harvest->journal, record, harvest->resumed_from,
				    ENDING_VANISHED, (struct folded){ 0 });
		if (!keep)
			segment_record_free(segments, record);
	}
	harvest->open.has_orphans = keep;
}

static void free_segment(struct open_segment *segment)
{
	struct harvest *harvest = segment->harvest;

	threads_set_pace(segment, PACE_NEVER);
	buffer_done(&segment->threads.tids);
	buffer_done(&segment->os.thread_waits);
	free(segment->os.cgroups);
	readings_done(&segment->readings);
	TAILQ_REMOVE(&harvest->open.all, segment, link);
	harvest->open.n--;
	if (segment->is_counted)
		uncount(segment);
	shm_reader_close(segment->reader);
	(void)close(segment->fd);
	free(segment->unit);
	free(segment);
}

static void name_unlinked(const struct open_segment *segment, const char *damage)
{
	struct drops *drops = segment->harvest->core->drops;
	char what[64];

	(void)snprintf(what, sizeof(what), "the unlinked segment of process %d",
		       segment->shown.pid);
	drops_add_of_unit(drops, CAUSE_BAD_FILE, segment->shown.uid, segment->record->unit, NULL,
			  1);
	model_user_dropped(segment->harvest->model, segment->shown.uid, CAUSE_BAD_FILE);
	drops_problem(drops, segment->shown.uid, what, "set aside: %s", damage);
}

void open_segments_remove(struct open_segment *segment, const char *damage)
{
	struct harvest *harvest = segment->harvest;
	struct segment_record *record = segment->record;

	if (segment->is_in_fdstore)
		fdstore_drop(harvest->core->fdstore, fdstore_id(segment->file));
	if (segment->is_counted)
		segment_dir_retry(harvest->segment_dir);
	record->open = NULL;
	if (segment->dir_file) {
		segment_dir_finish(harvest->segment_dir, segment->dir_file, record, damage);
	} else {
		if (damage)
			name_unlinked(segment, damage);
		segment_record_free(&harvest->journal.segments, record);
	}
	free_segment(segment);
}

void open_segments_done(struct harvest *harvest)
{
	for (struct open_segment *next, *segment = TAILQ_FIRST(&harvest->open.all); segment;
	     segment = next) {
		next = TAILQ_NEXT(segment, link);
		free_segment(segment);
	}
	table_done(&harvest->open.users);
}
