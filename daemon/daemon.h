/* daemon/daemon.h: the modules of a running daemon, and how they start, reload and stop. */
#pragma once

#include "daemon/core/config.h"
#include "daemon/query/op.h"
#include "proto/dir.h"

struct event;
struct event_base;
struct options;

/* A timer of DAEMON_PRIORITY_TICK runs before any waiting event of the usual priority. */
enum daemon_priority {
	DAEMON_PRIORITY_TICK,
	DAEMON_PRIORITY_USUAL, /* libevent's default. */
	DAEMON_PRIORITIES
};

struct daemon {
	struct event_base *base;
	const struct options *options;
	int exit_status;
	size_t n_created, n_started; /* Modules. */
	struct config config; /* A reload replaces it: keep no pointer to its strings or lists. */
	struct shm_dir dir;
	const char *state_dir; /* NULL: keep no store. It may not exist yet. */
	/* --private, for `statctl run`: nothing has to survive this daemon, and nothing expires
	 * (config.retention is UINT64_MAX). */
	bool is_private;
	uint64_t started; /* CLOCK_MONOTONIC ns */
	struct drops *drops;
	struct fdstore *fdstore;

	/* Each is set by its own module. */
	struct system_dir *system_dir;
	struct scheduler *scheduler;
	struct model *model;
	struct harvest *harvest;
	struct trace *trace;
	struct server *server;
	struct http *http;
	struct summary *summary;
	struct notify *notify;
};

/*
 * Every create() runs, in the order above, before any start(). The harvest starts first, as it
 * takes the lock: until then nothing may touch the directory. stop() runs in the opposite order,
 * with the harvest last; then each destroy(), opposite to create(). Any member may be NULL.
 * Those that can fail log the cause and return a negative errno.
 */
struct module {
	int (*create)(struct daemon *daemon);
	int (*start)(struct daemon *daemon);
	void (*reload)(struct daemon *daemon); /* daemon->config has been replaced. */
	void (*tend)(struct daemon *daemon);   /* See daemon_tend(). */
	/* Writes the module's members of the reply to `status`. */
	void (*status)(struct daemon *daemon, const struct caller *caller, struct emit *out);
	void (*stop)(struct daemon *daemon);	/* Only if it started. The event loop has ended. */
	void (*destroy)(struct daemon *daemon); /* Only if create() succeeded. */
};

uint64_t daemon_now(void); /* CLOCK_MONOTONIC ns */
/* event_add() with its timeout in ns. */
int daemon_set_timer(struct event *timer, uint64_t ns);

/* The harvest calls this about once a second, and after it has made the directory again, while it
 * holds the lock. Modules then put back their files if these have gone. */
void daemon_tend(struct daemon *daemon);

/* Ends the event loop. The program exits with `status`. */
void daemon_quit(struct daemon *daemon, int status);

/* Has each module write its members of the reply to `status`. */
void daemon_emit_status(struct daemon *daemon, const struct caller *caller, struct emit *out);

/* Runs the daemon until a signal, or options->exit_fd, ends it. Returns the exit status. */
int daemon_run(const struct options *options);
