#include "daemon/store/backup.h"

#include "daemon/core/drops.h"
#include "daemon/core/worker.h"
#include "daemon/store/recover.h"

void backup_warn(const struct backup *backup, const char *why)
{
	drops_warn(
		backup->core->drops, "store",
		"cannot save checkpoints in %s: %s; a reboot would lose what came after the last",
		backup->store.dir, why);
}

static void write_store(void *context)
{
	struct backup *backup = context;

	backup->result = store_write(&backup->store, &backup->files);
	file_close(&backup->files.snapshot_fd);
	file_close(&backup->files.journal_fd);
}

static void on_written(void *context)
{
	struct backup *backup = context;

	recover_report_store(backup->core->drops, &backup->store);
	if (backup->result < 0) {
		backup_warn(backup, backup->store.why);
		return;
	}
	backup->saved_at = backup->time;
	drops_warn_clear(backup->core->drops, "store");
	backup->stored(backup->context, &backup->files);
}

int backup_init(struct backup *backup, struct core *core,
		void (*stored)(void *context, const struct checkpoint *files), void *context)
{
	struct worker_job job = { "statd-store", write_store, on_written, backup };

	*backup = (struct backup){
		.store.dir = core->state_dir,
		.core = core,
		.stored = stored,
		.context = context,
	};
	return worker_new(core->base, &job, &backup->worker);
}

void backup_done(struct backup *backup)
{
	worker_free(backup->worker);
	lock_release(&backup->store.lock);
}

bool backup_is_busy(const struct backup *backup)
{
	return worker_is_busy(backup->worker);
}

/* A little early, so that the store is no older than the setting once it has been written. */
bool backup_is_due(const struct backup *backup, uint64_t now)
{
	uint64_t interval = backup->core->config.daemon.checkpoint;

	return backup->store.dir && !backup_is_busy(backup) &&
	       (backup->is_wanted || now - backup->tried_at >= interval - interval / 16);
}

void backup_begin(struct backup *backup, struct checkpoint files, uint64_t time)
{
	backup->tried_at = backup->time = time;
	backup->is_wanted = false;
	backup->files = files;
	worker_start(backup->worker);
}

void backup_finish(struct backup *backup)
{
	worker_finish(backup->worker);
}
