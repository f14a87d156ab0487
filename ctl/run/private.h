/*
 * ctl/run/private.h: a daemon for one run, in a directory of its own.
 *
 * A keeper process, outside our session, starts the daemon and removes the directory after it. The
 * daemon ends when we do, so nothing is left behind even by kill -9.
 */
#pragma once

struct private_daemon;

/* Makes the directory inside `parent`, or on tmpfs if that is NULL, and returns once the
 * daemon serves. Call it before any thread is started. Returns 0, or explains and returns
 * the exit status. */
int private_daemon_start(const char *parent, struct private_daemon **ret);
const char *private_daemon_dir(const struct private_daemon *daemon);
/* Returns once the daemon and its directory are gone. Accepts NULL. */
void private_daemon_stop(struct private_daemon *daemon);
