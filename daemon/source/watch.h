/* daemon/source/watch.h: reports what happens to the names in clients/. */
#pragma once

#include "daemon/core/core.h"

enum watch_change {
	WATCH_THERE,
	WATCH_GONE,
	WATCH_CLOSED, /* Someone who could write to it has let go of it. */
};

struct watcher {
	/* inode is 0 if it is not known. */
	void (*change)(void *context, enum watch_change change, const char *name, uint64_t inode);
	void (*ready)(void *context); /* From the event loop: watch_read() has something. */
	void *context;
};

struct watch;

int watch_new(struct core *core, const struct watcher *watcher, struct watch **ret);
void watch_free(struct watch *watch); /* Accepts NULL. */

/* Turns to the directory that has the name now. Returns 1 if that is another, 0 if it is the same,
 * or a negative errno. */
int watch_open(struct watch *watch);
int watch_fd(const struct watch *watch); /* Of the directory. */

/* Reports the changes up to now. Returns false if some may be missing: the kernel's queue has
 * overflowed, or there is no inotify. */
bool watch_read(struct watch *watch);
/* Reports every name as WATCH_THERE. Returns 0 or a negative errno. */
int watch_list(struct watch *watch);
