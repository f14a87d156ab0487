/* daemon/store/backup.h: writes checkpoints to the store, on a thread, and warns if it cannot. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/store/store.h"

struct backup {
	struct store store; /* dir is NULL if there is none. The thread's while it is busy. */
	bool is_wanted;	    /* At once, whatever the interval. */
	uint64_t tried_at;
	uint64_t saved_at; /* The instant whose state the store has; 0 before the first. */

	/* Private. */
	struct core *core;
	void (*stored)(void *context, const struct checkpoint *files);
	void *context;
	struct worker *worker;
	struct checkpoint files;
	uint64_t time;
	int result;
};

/* The backup must stay where it is. stored() is called on the event loop after each success.
 * Returns 0 or a negative errno. */
int backup_init(struct backup *backup, struct core *core,
		void (*stored)(void *context, const struct checkpoint *files), void *context);
void backup_done(struct backup *backup);

bool backup_is_busy(const struct backup *backup);
bool backup_is_due(const struct backup *backup, uint64_t now);
/* Takes over the descriptors. `time` is the instant whose state they hold. */
void backup_begin(struct backup *backup, struct checkpoint files, uint64_t time);
void backup_finish(struct backup *backup); /* Waits for the one that has begun, if any. */
void backup_warn(const struct backup *backup, const char *why);
