/* daemon/source/watch.c: watches clients/ with inotify, and lists it. */
#include "daemon/source/watch.h"

#include "daemon/core/drops.h"
#include "daemon/core/file.h"
#include "daemon/source/run_dir.h"

#include <dirent.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#define EVENTS_THERE (IN_CREATE | IN_MOVED_TO)
#define EVENTS_GONE (IN_DELETE | IN_MOVED_FROM)
/* Takes in a full queue of the usual size, and ends even if changes come faster than we read. */
#define READS_AT_ONCE 256
#define READ_SIZE 8192

struct watch {
	struct core *core;
	struct watcher watcher;
	char path[sizeof(struct shm_dir) + sizeof(SHM_CLIENTS)];
	DIR *dir;
	struct file_id file;
	int inotify_fd;
	int wd; /* -1 while inotify cannot be had. */
	struct event *event;
};

int watch_new(struct core *core, const struct watcher *watcher, struct watch **ret)
{
	struct watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	*watch = (struct watch){ .core = core, .watcher = *watcher, .inotify_fd = -1, .wd = -1 };
	(void)snprintf(watch->path, sizeof(watch->path), "%s/" SHM_CLIENTS, core->dir.path);
	*ret = watch;
	return 0;
}

static void stop_inotify(struct watch *watch)
{
	if (watch->event)
		event_free(watch->event);
	watch->event = NULL;
	file_close(&watch->inotify_fd);
	watch->wd = -1;
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	stop_inotify(watch);
	if (watch->dir)
		(void)closedir(watch->dir);
	free(watch);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct watch *watch = context;

	(void)fd;
	(void)what;
	watch->watcher.ready(watch->watcher.context);
}

static int start_inotify(struct watch *watch)
{
	if (watch->wd >= 0)
		(void)inotify_rm_watch(watch->inotify_fd, watch->wd);
	if (watch->inotify_fd < 0)
		watch->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (watch->inotify_fd < 0)
		return -errno;
	watch->wd = inotify_add_watch(watch->inotify_fd, watch->path,
				      EVENTS_THERE | EVENTS_GONE | IN_CLOSE_WRITE | IN_ONLYDIR);
	if (watch->wd < 0)
		return -errno;
	if (!watch->event)
		watch->event = event_new(watch->core->base, watch->inotify_fd, EV_READ | EV_PERSIST,
					 on_readable, watch);
	return watch->event && event_add(watch->event, NULL) == 0 ? 0 : -ENOMEM;
}

static void warn(struct watch *watch, int inotify_error)
{
	struct drops *drops = watch->core->drops;

	if (inotify_error < 0)
		drops_warn(drops, "inotify",
			   "cannot watch %s: %s; it is listed at each harvest instead; see "
			   "fs.inotify.max_user_instances",
			   watch->path, strerror(-inotify_error));
	else
		drops_warn_clear(drops, "inotify");
	if (run_dir_is_in_memory(watch_fd(watch)))
		drops_warn_clear(drops, "disk");
	else
		drops_warn(drops, "disk",
			   "%s is not on tmpfs: a client's write can wait for the disk; use a "
			   "directory under /dev/shm or /run",
			   watch->path);
}

int watch_open(struct watch *watch)
{
	struct stat st;
	DIR *dir;
	int r;

	if (watch->dir && file_is_at(watch->file, AT_FDCWD, watch->path, 0))
		return 0;
	r = shm_dir_check(&watch->core->dir);
	if (r < 0)
		return r;
	dir = opendir(watch->path);
	if (!dir)
		return -errno;
	if (watch->dir)
		(void)closedir(watch->dir);
	watch->dir = dir;
	if (fstat(dirfd(dir), &st) == 0)
		watch->file = file_id_of(&st);
	r = start_inotify(watch);
	if (r < 0)
		stop_inotify(watch);
	warn(watch, r);
	return 1;
}

int watch_fd(const struct watch *watch)
{
	return watch->dir ? dirfd(watch->dir) : -1;
}

/* Returns false if the kernel has left events out. */
static bool report(struct watch *watch, const char *events, size_t size)
{
	const struct inotify_event *event;
	bool is_complete = true;

	for (size_t at = 0; at < size; at += sizeof(*event) + event->len) {
		enum watch_change change = WATCH_CLOSED;

		event = (const struct inotify_event *)(const void *)(events + at);
		if (event->mask & IN_Q_OVERFLOW)
			is_complete = false;
		if (event->wd != watch->wd || event->len == 0)
			continue;
		if (event->mask & (EVENTS_THERE | EVENTS_GONE))
			change = event->mask & EVENTS_THERE ? WATCH_THERE : WATCH_GONE;
		watch->watcher.change(watch->watcher.context, change, event->name, 0);
	}
	return is_complete;
}

bool watch_read(struct watch *watch)
{
	_Alignas(struct inotify_event) char events[READ_SIZE];
	bool is_complete = watch->wd >= 0;

	for (size_t n = 0; n < READS_AT_ONCE && watch->wd >= 0; n++) {
		ssize_t size = read(watch->inotify_fd, events, sizeof(events));

		if (size <= 0)
			return is_complete;
		is_complete &= report(watch, events, (size_t)size);
	}
	return false;
}

int watch_list(struct watch *watch)
{
	const struct dirent *file;

	if (!watch->dir)
		return -EBADF;
	rewinddir(watch->dir);
	for (errno = 0; (file = readdir(watch->dir)); errno = 0)
		if (strcmp(file->d_name, ".") != 0 && strcmp(file->d_name, "..") != 0)
			watch->watcher.change(watch->watcher.context, WATCH_THERE, file->d_name,
					      file->d_ino);
	return -errno;
}
