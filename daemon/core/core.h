/*
 * daemon/core/core.h: what every module of the daemon is handed: the event loop, the settings and
 * the drop counts. It leads to no other module: daemon/run.c hands each the ones that it needs.
 */
#pragma once

#include "base/emit.h"
#include "daemon/core/caller.h"
#include "daemon/core/config.h"
#include "proto/dir.h"

struct event;
struct event_base;

/* A timer of DAEMON_PRIORITY_TICK runs before any waiting event of the usual priority. */
enum daemon_priority {
	DAEMON_PRIORITY_TICK,
	DAEMON_PRIORITY_USUAL, /* libevent's default. */
	DAEMON_PRIORITIES
};

/*
 * The steps of a module's life. Any may be NULL. All modules are added before any starts. They
 * start in that order, and stop and are destroyed in the opposite one. The harvest takes the
 * directory's lock as it starts: until then nothing may touch the directory.
 */
struct module {
	int (*start)(void *self);     /* On failure, logs the cause and returns a negative errno. */
	void (*reload)(void *self);   /* core->config has been replaced. */
	void (*maintain)(void *self); /* See core_maintain(). */
	/* Writes the module's members of the reply to `status`. */
	void (*status)(void *self, const struct caller *caller, struct emit *out);
	void (*stop)(void *self); /* Only if it started. The event loop has ended. */
	void (*destroy)(void *self);
};

#define CORE_MODULES_MAX 16

struct core {
	struct event_base *base;
	struct config config; /* A reload replaces it: keep no pointer to its strings or lists. */
	struct shm_dir dir;
	const char *state_dir; /* NULL: keep no store. It may not exist yet. */
	/* --private, for `statctl run`: nothing has to survive this daemon, and nothing expires
	 * (config.retention is UINT64_MAX). */
	bool is_private;
	uint64_t started; /* CLOCK_MONOTONIC ns */
	struct drops *drops;
	struct fdstore *fdstore;
	struct scheduler *scheduler;
	int exit_status;

	/* Private. */
	struct {
		const struct module *steps;
		void *self;
	} modules[CORE_MODULES_MAX];
	size_t n_modules, n_started;
};

/* The core owns `self` from now on, and frees it by steps->destroy. */
void core_add(struct core *core, const struct module *steps, void *self);
/* Returns 0, or the error of the first module that failed. */
int core_start(struct core *core);
void core_reload(struct core *core);
/* The harvest calls this about once a second, and after it has made the directory again, while it
 * holds the lock. Modules then put back their files if these have gone. */
void core_maintain(struct core *core);
/* Has each module write its members of the reply to `status`. */
void core_emit_status(struct core *core, const struct caller *caller, struct emit *out);
/* Ends the event loop. The program exits with `status`. */
void core_quit(struct core *core, int status);
/* Stops the modules that started, and destroys all. */
void core_stop(struct core *core);

uint64_t daemon_now(void); /* CLOCK_MONOTONIC ns */
/* event_add() with its timeout in ns. */
int daemon_set_timer(struct event *timer, uint64_t ns);
/* Gives the free pages of the heap back to the kernel. Any thread. */
void daemon_trim_heap(void);
