/* ctl/cmd/attach_session.c: what attach and follow share: the daemon that they feed, and their end.
 */
#include "ctl/cmd/attach_session.h"

#include "ctl/cli/interrupt.h"
#include "ctl/cli/text.h"
#include "ctl/run/private.h"
#include "ctl/run/summary.h"
#include "libclient/statclient.h"
#include "proto/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

static int choose_daemon(struct bridge_session *session)
{
	const struct invocation *invocation = session->invocation;
	char why[CONNECTION_WHY_SIZE];
	struct connection *connection;
	struct shm_dir dir;
	int r = connection_open(invocation->dir, &connection, why);

	if (r == 0) {
		connection_close(connection);
		if (invocation->json)
			return fail_usage(invocation,
					  "--json is for the report, and a daemon is running: ask "
					  "that with 'statctl get --json'");
		if (connection_find_dir(invocation->dir, &dir, why) < 0)
			return fail("%s", why);
		(void)snprintf(session->dir, sizeof(session->dir), "%s", dir.path);
		return 0;
	}
	if (r != -ENOENT && r != -ECONNREFUSED)
		return fail("%s", why);
	r = private_daemon_start(invocation->dir, &session->private_daemon);
	if (r)
		return r;
	(void)snprintf(session->dir, sizeof(session->dir), "%s",
		       private_daemon_dir(session->private_daemon));
	notice("no daemon is running, so there will be a report at the end; Ctrl-C gives it now");
	return 0;
}

/* Such as a closed terminal, which must not leave a JVM logging. */
static void interrupt_instead(int number)
{
	(void)number;
	(void)raise(SIGTERM);
}

int bridge_session_start(struct bridge_session *session, const struct invocation *invocation,
			 const char *name)
{
	struct sigaction hangup;
	int64_t length = 0;
	int status;

	*session = (struct bridge_session){ .invocation = invocation,
					    .app = must(strdup(option_value(invocation, "app")
								       ?: name)) };
	status = option_duration(invocation, "for", &length) ?: choose_daemon(session);
	if (status)
		return status;
	interrupt_catch();
	(void)signal(SIGPIPE, SIG_IGN);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		(void)sigaction(SIGHUP,
				&(struct sigaction){ .sa_handler = interrupt_instead,
						     .sa_flags = SA_RESTART },
				NULL);
	session->start_ns = monotonic_ns();
	session->deadline_ns = length && length < INT64_MAX - session->start_ns
				       ? session->start_ns + length
				       : INT64_MAX;
	return 0;
}

/* Each claim is a lock on one byte of /proc/PID, which goes when we do, however we end. */
int bridge_session_claim(const struct bridge_session *session, const struct target *target,
			 const char *figures)
{
	char *dir = realpath(session->dir, NULL);
	char *key = text_format("%s\n%u\n%s\n%s", dir ?: "", geteuid(), session->app, figures);
	struct flock lock = { .l_type = F_RDLCK,
			      .l_start = (off_t)(XXH3_64bits(key, strlen(key)) >> 2),
			      .l_len = 1 };

	free(dir);
	free(key);
	(void)fcntl(target->dir, F_OFD_SETLK, &lock);
	lock.l_type = F_WRLCK;
	if (fcntl(target->dir, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
		return fail("process %d: another statctl gives its %s to the app %s", target->pid,
			    figures, session->app);
	return 0;
}

int bridge_session_write_for(const struct bridge_session *session, pid_t pid)
{
	if (setenv("STATD_DIR", session->dir, 1) < 0 || unsetenv("STATD_APP") < 0)
		return fail("cannot set STATD_DIR: %m");
	if (statd_bridge_init(session->app, pid) < 0)
		return fail("cannot write to the daemon: %s", statd_error());
	return 0;
}

bool bridge_session_wait(const struct bridge_session *session, const struct target *target, int fd,
			 int64_t ns)
{
	struct pollfd fds[] = { { .fd = fd, .events = POLLIN },
				{ .fd = target ? target->pidfd : -1, .events = POLLIN } };
	int64_t until = monotonic_ns() + ns;

	if (!interrupted())
		(void)interrupt_poll(
			fds, 2,
			ms_until(until < session->deadline_ns ? until : session->deadline_ns));
	return !interrupted() && monotonic_ns() < session->deadline_ns &&
	       (!target || target_is_alive(target));
}

static int report(const struct bridge_session *session)
{
	json_t *selection = must(json_pack("{sssbsb}", "op", "get", "final", true, "fresh", true));
	struct summary summary = { .invocation = session->invocation,
				   .title = session->app,
				   .selection = selection,
				   .n_runs = 1,
				   .ending = { .elapsed_ns = monotonic_ns() - session->start_ns,
					       .no_usage = true } };
	char why[CONNECTION_WHY_SIZE];
	struct connection *connection;
	int status;

	if (!session->invocation->json)
		(void)json_object_set_new(selection, "over", json_pack("[s]", "total"));
	if (connection_open(session->dir, &connection, why) < 0) {
		status = fail("there is no report: the private daemon has ended");
	} else {
		status = (session->invocation->json ? summary_save
						    : summary_print)(&summary, connection, stdout);
		if (session->invocation->json)
			(void)putchar('\n');
		connection_close(connection);
	}
	json_decref(selection);
	return status;
}

int bridge_session_end(struct bridge_session *session, int status)
{
	if (status == 0 && session->private_daemon)
		status = report(session);
	private_daemon_stop(session->private_daemon);
	free(session->app);
	return status;
}
