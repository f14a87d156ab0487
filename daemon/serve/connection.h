/* daemon/serve/connection.h: one caller on the socket, whose requests are answered in order. */
#pragma once

#include "daemon/query/op.h"

#include <sys/queue.h>

struct socket_connection;

/* What one user's connections share. */
struct socket_user {
	LIST_ENTRY(socket_user) link;
	struct server *server;
	uid_t uid;
	TAILQ_HEAD(, socket_connection)
	connections; /* The one that has been quiet longest is first. */
	size_t n_connections;
	size_t n_cursors;
	size_t unread_size; /* Memory that holds requests not yet begun. */
};

/* Takes over fd, even if it fails with -ENOMEM. The connection frees itself when it ends, and then
 * calls server_closed(). */
int connection_open(const struct backend *backend, struct socket_user *user,
		    const struct caller *caller, int fd);

/* Sends a `busy` error, if that can be done at once, and closes fd. */
void connection_refuse(int fd, const char *why);

/* Closes the connection that has been quiet longest, of those that are idle or whose caller is not
 * reading; failing that, with even_if_busy, of all. Returns whether there was one. */
bool socket_user_evict(struct socket_user *user, bool even_if_busy, const char *why);
/* Has each connection finish what it was asked, with intervals and streams cut short, and end. */
void socket_user_wind_down(struct socket_user *user);
void socket_user_close_all(struct socket_user *user);
