/*
 * daemon/core/drops.h: what `status` reports as wrong: counts of what was dropped, files and
 * clients that were set aside, and conditions to be warned of. Event-loop thread only. No call
 * fails, and memory is bounded for each user. A caller is shown the daemon's own entries and those
 * of its user.
 */
#pragma once

#include "base/emit.h"
#include "daemon/core/caller.h"

#define DROPS_DAEMON ((uid_t)-1) /* In place of a UID: it concerns no one user. */

struct drops;

int drops_new(struct drops **ret);    /* Returns 0 or -ENOMEM. */
void drops_free(struct drops *drops); /* Accepts NULL. */

/* A cause is a word of lower-case letters and '_', such as shm_drop_name() gives. Declaring one
 * only makes `status` show it while it is 0. */
void drops_declare(struct drops *drops, const char *cause);
/* app is NULL if the drop is no one app's. Strings are copied. */
void drops_add(struct drops *drops, const char *cause, uid_t uid, const char *app, uint64_t count);
/* The same, if it is known which systemd unit's it is; `unit` may be NULL. A caller with a dynamic
 * UID is shown only these counts of its own unit: any other may be an earlier holder's. */
void drops_add_of_unit(struct drops *drops, const char *cause, uid_t uid, const char *unit,
		       const char *app, uint64_t count);
/* Moves an app's counts to its user, once nothing else is left of the app. */
void drops_forget_app(struct drops *drops, uid_t uid, const char *app);
/* The counts may be behind what a scraper has seen, so those of exports start again from 0. */
void drops_count_afresh(struct drops *drops);

/* Visits each count, by user, app (NULL first) and cause. To save them, keep what this gives; to
 * load them, drops_add() it. */
void drops_each(const struct drops *drops,
		void (*visit)(void *context, const char *cause, uid_t uid, const char *app,
			      uint64_t count),
		void *context);

/* Names something in status.problems, and logs it at a bounded rate. A second call with the same
 * uid and `what` replaces the first. Each user's newest 100 are kept. */
void drops_problem(struct drops *drops, uid_t uid, const char *what, const char *why_format, ...)
	__attribute__((format(printf, 4, 5)));
void drops_problem_clear(struct drops *drops, uid_t uid, const char *what);

/* Sets the text in status.warnings that goes by `topic`, and logs it if it is new. */
void drops_warn(struct drops *drops, const char *topic, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void drops_warn_clear(struct drops *drops, const char *topic);

/* These give what a caller may see, by cause. */
typedef void drops_visitor(void *context, const char *cause, uint64_t count);
void drops_each_total(const struct drops *drops, const struct caller *caller, drops_visitor *visit,
		      void *context);
void drops_each_of_app(const struct drops *drops, const struct caller *caller, uid_t uid,
		       const char *app, drops_visitor *visit, void *context);
/* Only what was dropped since drops_count_afresh(): by that app, or with NULL by all. */
void drops_each_exported(const struct drops *drops, const struct caller *caller, uid_t uid,
			 const char *app, drops_visitor *visit, void *context);
size_t drops_count_problems(const struct drops *drops, const struct caller *caller);
size_t drops_count_warnings(const struct drops *drops);

/* Writes the members "dropped", "problems" and "warnings" of a reply. */
void drops_emit(const struct drops *drops, const struct caller *caller, struct emit *out);
