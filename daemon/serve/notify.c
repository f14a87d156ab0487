/* Tells systemd the daemon's health, and feeds its watchdog. */
#include "daemon/serve/notify.h"

#include "base/units.h"
#include "daemon/core/fdstore.h"
#include "daemon/core/log.h"
#include "daemon/core/systemd.h"
#include "daemon/serve/summary.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

struct notify {
	const struct backend *backend;
	struct event *timer;
	bool has_watchdog;
	char status[SUMMARY_SIZE]; /* As last sent. */
};

/* From the event loop, so the watchdog bites if that ever hangs. */
static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct notify *notify = context;
	const struct backend *backend = notify->backend;
	char status[SUMMARY_SIZE];

	(void)fd, (void)what;
	if (notify->has_watchdog)
		systemd_tell(-1, "WATCHDOG=1");
	fdstore_flush(backend->core->fdstore, false);
	if (strcmp(summary_of_health(status, backend), notify->status) == 0)
		return;
	memcpy(notify->status, status, sizeof(status));
	systemd_tell(-1, "STATUS=%s", status);
}

static int start(void *self)
{
	struct notify *notify = self;

	fdstore_flush(notify->backend->core->fdstore, false);
	event_active(notify->timer, EV_TIMEOUT, 0);
	return 0;
}

static void stop(void *self)
{
	struct notify *notify = self;

	fdstore_flush(notify->backend->core->fdstore, true);
	(void)event_del(notify->timer);
}

static void destroy(void *self)
{
	struct notify *notify = self;

	event_free(notify->timer);
	free(notify);
}

static const struct module module = { .start = start, .stop = stop, .destroy = destroy };

int notify_add(const struct backend *backend)
{
	uint64_t watchdog = systemd_watchdog(), period = NS_PER_SECOND;
	struct notify *notify;

	if (!systemd_is_listening())
		return 0;
	notify = calloc(1, sizeof(*notify));
	if (notify)
		notify->timer = event_new(backend->core->base, -1, EV_PERSIST, on_timer, notify);
	if (!notify || !notify->timer) {
		free(notify);
		return log_error(-ENOMEM, "out of memory");
	}
	notify->has_watchdog = watchdog > 0;
	if (watchdog > 0 && watchdog / 2 < period)
		period = watchdog / 2;
	(void)event_priority_set(notify->timer, DAEMON_PRIORITY_TICK);
	(void)daemon_set_timer(notify->timer, period);
	notify->backend = backend;
	core_add(backend->core, &module, notify);
	return 0;
}
