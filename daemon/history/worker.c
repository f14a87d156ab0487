/* daemon/history/worker.c: the history's thread, and the order in which it does its work. */
#include "daemon/core/worker.h"

#include "daemon/core/drops.h"
#include "daemon/history/state.h"
#include "daemon/history/write.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define REST_NS UINT64_C(10000000000)
#define IN_MEMORY_MAX (64u << 20)
#define LARGE_MINUTE (1u << 20)
#define TOPIC "history"

static const char *path_in(const struct history *history, const char *name, char path[PATH_MAX])
{
	const char *dir = history->core->state_dir;

	/* "./" keeps a directory called "file:..." from being read as a URI. */
	(void)snprintf(path, PATH_MAX, "%s%s/%s", dir[0] == '/' ? "" : "./", dir, name);
	return path;
}

static int open_file(struct history *history)
{
	char path[PATH_MAX];
	int fd;

	if (!history->core->state_dir)
		return database_open(&history->database, NULL);
	/* SQLite would let everybody read it. */
	fd = open(path_in(history, HISTORY_FILE, path), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
		  0600);
	if (fd < 0) {
		database_fail(&history->database, -errno, strerror(errno));
		return database_take_error(&history->database);
	}
	(void)close(fd);
	return database_open(&history->database, path);
}

/* Sets the file aside, and opens a new one. */
static int start_anew(struct history *history, const char *why, char aside[FILE_ASIDE_SIZE])
{
	int dir_fd = open(history->core->state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char log[FILE_ASIDE_SIZE + sizeof("-wal")];
	int r;

	database_close(&history->database);
	history->compaction.n_inputs = 0;
	r = dir_fd < 0 ? -errno : file_set_aside(dir_fd, HISTORY_FILE, why, aside);
	if (r == 0) {
		(void)snprintf(log, sizeof(log), "%s-wal", aside);
		(void)renameat(dir_fd, HISTORY_FILE "-wal", dir_fd, log);
	}
	file_close(&dir_fd);
	return r < 0 && r != -ENOENT ? r : open_file(history);
}

/* Damage costs what cannot be read, and no more. */
static int repair(struct history *history)
{
	char path[PATH_MAX];
	int r = history->core->state_dir ? start_anew(history, "damaged", history->set_aside)
					 : -EBADMSG;

	if (r == 0)
		(void)database_salvage(&history->database,
				       path_in(history, history->set_aside, path));
	return r;
}

int history_restore(struct history *history, const char *path)
{
	char aside[FILE_ASIDE_SIZE];
	int r = database_holds_history(path) ? start_anew(history, "replaced", aside) : -ENOENT;

	return r < 0 ? r : database_salvage(&history->database, path);
}

static int work(struct history *history)
{
	struct database *database = &history->database;
	int r = database->db ? 0 : open_file(history);

	if (history->work == HISTORY_READING) {
		if (history->job->cancelled)
			return -ECANCELED;
		/* What waits in memory can be read with no file. */
		if (r < 0 && r != -EBADMSG && database_open(database, NULL) == 0) {
			history->is_file_missing = true;
			r = history->job->run(history, history->job);
			history->is_file_missing = false;
			database_close(database);
			return r;
		}
		return r < 0 ? r : history->job->run(history, history->job);
	}
	if (r < 0)
		return r;
	if (history->work == HISTORY_WRITING)
		return write_minute(database, history->writing);
	r = maintain_step(database, &history->limits, &history->compaction);
	if (r == 0)
		maintain_measure(database, &history->new_reaches);
	return r;
}

/* A large minute lies among the series that it was made with. If they have gone, it was all that
 * kept their pages from the kernel. */
static void free_spent(struct history *history)
{
	size_t before = history->spent_size;

	history->spent_size = history->spent->size;
	pending_free(history->spent);
	history->spent = NULL;
	if (before > 2 * history->spent_size + LARGE_MINUTE)
		daemon_trim_heap();
}

static void run(void *context)
{
	struct history *history = context;

	if (history->spent)
		free_spent(history);
	history->result = work(history);
	if (history->result == -EBADMSG && repair(history) == 0)
		history->result = work(history);
}

static void forget_oldest(struct history *history)
{
	struct pending *minute = STAILQ_FIRST(&history->minutes);

	STAILQ_REMOVE_HEAD(&history->minutes, next);
	history->waiting_size -= minute->size;
	history->spent = minute;
}

static void count_step(void *count, const struct step *step)
{
	(void)step;
	++*(uint64_t *)count;
}

static void drop_oldest(struct history *history)
{
	const struct pending_series *series;
	const struct pending_user *user;

	STAILQ_FOREACH(user, &STAILQ_FIRST(&history->minutes)->users, next) {
		uint64_t count = 0;

		STAILQ_FOREACH(series, &user->series, next)
			(void)step_list_each(series->steps.bytes.data, series->steps.bytes.size,
					     series->shape, count_step, &count);
		drops_add(history->core->drops, HISTORY_DROP, user->uid, NULL, count);
	}
	forget_oldest(history);
}

static void report(struct history *history)
{
	struct drops *drops = history->core->drops;

	if (history->set_aside[0])
		drops_problem(drops, DROPS_DAEMON, history->set_aside,
			      "the history was damaged, and is set aside under this name; what "
			      "could be read of it is kept");
	history->set_aside[0] = '\0';
	if (history->database.damaged_blocks > 0)
		drops_add(drops, HISTORY_DAMAGE, DROPS_DAEMON, NULL,
			  history->database.damaged_blocks);
	history->database.damaged_blocks = 0;
	if (history->work != HISTORY_READING && history->result < 0) {
		drops_warn(drops, TOPIC,
			   "cannot write " HISTORY_FILE ": %s; new steps wait in memory",
			   history->database.why);
		history->rest_until = daemon_now() + REST_NS;
	} else if (history->work == HISTORY_WRITING) {
		drops_warn_clear(drops, TOPIC);
	}
}

static void done(void *context)
{
	struct history *history = context;
	struct history_job *job = history->job;

	report(history);
	history->job = NULL;
	if (job) {
		job->error = history->result;
		job->done(job);
	} else if (history->work == HISTORY_WRITING && history->result == 0) {
		forget_oldest(history);
		history->needs_maintaining = true;
	} else if (history->work == HISTORY_WRITING) {
		history->needs_maintaining = true; /* That may make room. */
		if (history->waiting_size > WAITING_MAX) {
			drop_oldest(history);
			history->rest_until = 0;
		}
	} else if (history->result < 0) {
		history->needs_maintaining = false;
	} else if (history->result == 0) {
		history->needs_maintaining = false;
		buffer_done(&history->reaches);
		history->reaches = history->new_reaches;
		history->new_reaches = (struct buffer){ 0 };
	}
	history_kick(history);
}

int history_worker_new(struct history *history)
{
	return worker_new(history->core->base,
			  &(struct worker_job){ "statd-history", run, done, history },
			  &history->worker);
}

/* Readers take turns with the rest, so that neither can starve the other. */
static bool choose_work(struct history *history)
{
	struct pending *oldest = STAILQ_FIRST(&history->minutes);
	bool may_write = oldest != history->open && daemon_now() >= history->rest_until;
	bool has_own_work = history->is_started && (may_write || history->needs_maintaining);

	if (history->jobs && (history->work != HISTORY_READING || !has_own_work)) {
		history->work = HISTORY_READING;
		history->job = history->jobs;
		history->jobs = history->job->next;
		if (!history->jobs)
			history->jobs_end = &history->jobs;
		return true;
	}
	if (has_own_work) {
		history->work = history->needs_maintaining ? HISTORY_MAINTAINING : HISTORY_WRITING;
		history->writing = oldest;
	}
	return has_own_work;
}

void history_kick(struct history *history)
{
	const struct config *config = &history->core->config;

	if (worker_is_busy(history->worker) || !choose_work(history))
		return;
	history->limits = (struct history_limits){
		{ config->history.seconds, config->history.minutes, config->history.hours },
		history->core->state_dir ? config->history.size
					 : MIN(config->history.size, IN_MEMORY_MAX),
	};
	worker_start(history->worker);
}

void history_submit(struct history *history, struct history_job *job,
		    int (*run_job)(struct history *history, struct history_job *job))
{
	job->run = run_job;
	job->next = NULL;
	*history->jobs_end = job;
	history->jobs_end = &job->next;
	history_kick(history);
}

void history_finish(struct history *history)
{
	history_kick(history);
	while (worker_is_busy(history->worker))
		worker_finish(history->worker);
}

void history_unwritten(struct history *history, struct buffer *minutes)
{
	struct pending *minute;
	size_t n = 0;

	(void)pthread_mutex_lock(&history->lock);
	STAILQ_FOREACH(minute, &history->minutes, next)
		buffer_add(minutes, &minute, sizeof(struct pending *));
	(void)pthread_mutex_unlock(&history->lock);
	for (size_t i = 0; i < BUFFER_COUNT(minutes, struct pending *); i++) {
		minute = BUFFER_ITEMS(minutes, struct pending *)[i];
		if (!write_has(&history->database, minute))
			BUFFER_ITEMS(minutes, struct pending *)[n++] = minute;
	}
	minutes->size = n * sizeof(struct pending *);
}

static int run_copy(struct history *history, struct history_job *job)
{
	if (history->is_file_missing)
		return -EIO;
	DATABASE_RUN(&history->database, "VACUUM INTO ?", "t",
		     CONTAINER_OF(job, struct history_copy, job)->path);
	/* A path that is taken gives the same error as damage. */
	return database_take_error(&history->database) < 0 ? -EIO : 0;
}

void history_copy(struct history *history, struct history_copy *copy)
{
	history_submit(history, &copy->job, run_copy);
}
