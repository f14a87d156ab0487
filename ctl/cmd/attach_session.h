/* ctl/cmd/attach_session.h: what attach and follow share: the daemon that they feed, and their end.
 */
#pragma once

#include "ctl/cli/command.h"
#include "runtimes/target.h"

struct bridge_session {
	const struct invocation *invocation;
	struct private_daemon *private_daemon; /* NULL if a daemon was running. */
	char dir[PATH_MAX];
	char *app;
	int64_t start_ns, deadline_ns;
};

/* These return 0, or explain and return the exit status. */

/* The app is --app or else `name`. Whatever it returns, bridge_session_end() must follow. */
int bridge_session_start(struct bridge_session *session, const struct invocation *invocation,
			 const char *name);
/* Fails if another statctl gives these figures of the process to the same app. The claim lasts
 * until the target is closed. */
int bridge_session_claim(const struct bridge_session *session, const struct target *target,
			 const char *figures);
/* From now on the library writes as `pid`, or with 0 as ourselves. */
int bridge_session_write_for(const struct bridge_session *session, pid_t pid);
/* With a private daemon, prints the report, unless `status` is a failure. */
int bridge_session_end(struct bridge_session *session, int status);
/* Waits for `ns`, or until `fd` (which may be -1) can be read, or the target (which may be NULL)
 * ends. Returns false once the target or --for has ended, or after Ctrl-C. */
bool bridge_session_wait(const struct bridge_session *session, const struct target *target, int fd,
			 int64_t ns);
