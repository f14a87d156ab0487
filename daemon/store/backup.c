/* daemon/store/backup.c: takes a snapshot, has the history copied, and adds the one to the other.
 */
#include "daemon/store/backup.h"

#include "daemon/core/worker.h"
#include "daemon/history/history.h"
#include "daemon/model/structures.h"
#include "daemon/store/store.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define BACKUP_FILE "backup.next"

struct backup {
	struct core *core;
	const struct journal *journal;
	char path[PATH_MAX];

	bool is_busy;
	backup_done *done; /* NULL once it has been cancelled. */
	void *context;
	struct checkpoint checkpoint;
	struct snapshot_child child;
	struct history_copy copy;
	struct worker *worker;
	struct store store; /* The worker's, as is `result`. */
	int result;
};

static void finish(struct backup *backup, int error, const char *why)
{
	int fd = error < 0 ? -1 : open(backup->path, O_RDONLY | O_CLOEXEC);

	if (!why || error == 0)
		why = strerror(error < 0 ? -error : errno);
	(void)unlink(backup->path);
	file_close(&backup->checkpoint.snapshot_fd);
	backup->is_busy = false;
	if (backup->done)
		backup->done(backup->context, fd, why);
	else
		file_close(&fd);
}

static void add_checkpoint(void *context)
{
	struct backup *backup = context;

	backup->result = store_add_to(&backup->store, BACKUP_FILE, &backup->checkpoint);
}

static void on_checkpoint_added(void *context)
{
	struct backup *backup = context;

	finish(backup, backup->result, backup->store.why);
}

static void on_history_copied(struct history_job *job)
{
	struct backup *backup = CONTAINER_OF(job, struct backup, copy.job);

	if (job->error < 0 || !backup->done)
		finish(backup, -EIO,
		       "the history cannot be copied; is there room for it in the state "
		       "directory?");
	else
		worker_start(backup->worker);
}

static void on_snapshot_written(evutil_socket_t fd, short what, void *context)
{
	struct backup *backup = context;
	int r = snapshot_reap(&backup->child, false);

	(void)fd, (void)what;
	if (r < 0 || !backup->done) {
		finish(backup, r < 0 ? r : -ECANCELED, NULL);
		return;
	}
	backup->checkpoint.snapshot_size =
		(uint64_t)lseek(backup->checkpoint.snapshot_fd, 0, SEEK_END);
	backup->copy = (struct history_copy){ .job.done = on_history_copied, .path = backup->path };
	history_copy(backup->journal->model->history, &backup->copy);
}

int backup_start(struct backup *backup, backup_done *done, void *context)
{
	struct snapshot_id id = { .lineage = snapshot_new_token(), .token = snapshot_new_token() };
	int r, fd;

	if (backup->is_busy)
		return -EBUSY;
	fd = memfd_create("statd-backup", MFD_CLOEXEC);
	r = fd < 0 ? -errno : snapshot_fork(fd, &id, backup->journal->parts, &backup->child);
	if (r == 0 && event_base_once(backup->core->base, backup->child.fd, EV_READ,
				      on_snapshot_written, backup, NULL) < 0) {
		(void)snapshot_reap(&backup->child, true);
		r = -ENOMEM;
	}
	if (r < 0) {
		file_close(&fd);
		return r;
	}
	backup->checkpoint = (struct checkpoint){ .token = id.token, .snapshot_fd = fd };
	backup->is_busy = true;
	backup->done = done;
	backup->context = context;
	return 0;
}

void backup_cancel(struct backup *backup)
{
	backup->done = NULL;
	backup->copy.job.cancelled = true;
}

int backup_new(struct core *core, const struct journal *journal, struct backup **ret)
{
	struct backup *backup = calloc(1, sizeof(*backup));
	struct worker_job job = { "statd-backup", add_checkpoint, on_checkpoint_added, backup };
	int r = backup ? worker_new(core->base, &job, &backup->worker) : -ENOMEM;

	if (r < 0) {
		free(backup);
		return r;
	}
	backup->core = core;
	backup->journal = journal;
	backup->store.dir = core->state_dir;
	(void)snprintf(backup->path, sizeof(backup->path), "%s%s/" BACKUP_FILE,
		       core->state_dir[0] == '/' ? "" : "./", core->state_dir);
	(void)unlink(backup->path); /* A killed daemon may have left one. */
	*ret = backup;
	return 0;
}

void backup_free(struct backup *backup)
{
	if (!backup)
		return;
	if (backup->child.pid)
		(void)snapshot_reap(&backup->child, true);
	worker_free(backup->worker);
	backup->done = NULL;
	if (backup->is_busy)
		finish(backup, -ECANCELED, NULL);
	free(backup);
}
