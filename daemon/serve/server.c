/* daemon/serve/server.c: accepts callers on the socket, within limits. */
#include "daemon/serve/server.h"

#include "daemon/core/drops.h"
#include "daemon/core/fdstore.h"
#include "daemon/core/log.h"
#include "daemon/serve/connection.h"
#include "daemon/serve/credentials.h"
#include "daemon/serve/listener.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 16
#define SPARE_FDS 4 /* Held back, so that `status` can still say that descriptors have run out. */
#define WIND_DOWN_NS 1000000000

static const struct timeval accept_pause = { .tv_usec = 20000 };

struct server {
	const struct backend *backend;
	struct listener listener;
	struct event *accepting;
	struct event *paused;
	gid_t admin_group;
	LIST_HEAD(, socket_user) users;
	size_t n_connections;
	int spares[SPARE_FDS];
	size_t n_spares;
};

static void refill_spares(struct server *server)
{
	while (server->n_spares < SPARE_FDS) {
		int fd = open("/", O_PATH | O_CLOEXEC);

		if (fd < 0)
			break;
		server->spares[server->n_spares++] = fd;
	}
}

void server_closed(struct server *server)
{
	server->n_connections--;
	refill_spares(server);
}

static struct socket_user *get_user(struct server *server, uid_t uid)
{
	struct socket_user *user;

	LIST_FOREACH(user, &server->users, link)
		if (user->uid == uid)
			return user;
	user = calloc(1, sizeof(*user));
	if (user) {
		user->server = server;
		user->uid = uid;
		TAILQ_INIT(&user->connections);
		LIST_INSERT_HEAD(&server->users, user, link);
	}
	return user;
}

static void free_unused_users(struct server *server)
{
	for (struct socket_user *user = LIST_FIRST(&server->users), *next; user; user = next) {
		next = LIST_NEXT(user, link);
		if (user->n_connections == 0) {
			LIST_REMOVE(user, link);
			free(user);
		}
	}
}

/* The user with the most connections: `unless`, if no other has more. */
static struct socket_user *largest_user(const struct server *server, struct socket_user *unless)
{
	struct socket_user *user, *largest = unless;

	LIST_FOREACH(user, &server->users, link)
		if (!largest || user->n_connections > largest->n_connections)
			largest = user;
	return largest;
}

/* Callers get at most half of the descriptors, so that they cannot keep clients out. */
static uint64_t connection_limit(const struct server *server)
{
	uint64_t limit = server->backend->core->config.limits.connections;
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur / 2 < limit)
		return files.rlim_cur / 2;
	return limit;
}

/* At a limit, the user who holds the most gives one up. Returns NULL, or why there is no room. */
static const char *make_room(struct server *server, struct socket_user *user)
{
	const char *why;
	struct socket_user *largest;

	if (user->n_connections >= server->backend->core->config.limits.connections_per_user) {
		why = "this user has too many connections (limits.connections_per_user)";
		largest = user;
	} else if (server->n_connections >= connection_limit(server)) {
		why = "the daemon has too many connections (limits.connections, or ulimit -n)";
		largest = largest_user(server, user);
	} else {
		return NULL;
	}
	return socket_user_evict(largest, largest->n_connections > user->n_connections + 1, why)
		       ? NULL
		       : why;
}

static void open_connection(struct server *server, int fd)
{
	struct caller caller;
	struct socket_user *user;
	const char *why;

	if (credentials_of(fd, server->admin_group, &caller) < 0) {
		connection_refuse(fd, "cannot tell who is calling");
		return;
	}
	user = get_user(server, caller.uid);
	why = user ? make_room(server, user) : "out of memory";
	if (why) {
		drops_add(server->backend->core->drops, "connections", caller.uid, NULL, 1);
		connection_refuse(fd, why);
		return;
	}
	if (connection_open(server->backend, user, &caller, fd) == 0)
		server->n_connections++;
}

static bool free_a_descriptor(struct server *server)
{
	struct socket_user *largest = largest_user(server, NULL);

	drops_warn(server->backend->core->drops, "descriptors",
		   "out of file descriptors; raise the daemon's limit (ulimit -n, LimitNOFILE=)");
	if (server->n_spares == 0 && largest)
		(void)socket_user_evict(largest, false, "the daemon is out of file descriptors");
	if (server->n_spares == 0)
		return false;
	(void)close(server->spares[--server->n_spares]);
	return true;
}

static int accept_one(const struct server *server)
{
	return accept4(server->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

static void on_caller(evutil_socket_t listening, short what, void *context)
{
	struct server *server = context;
	int fd = accept_one(server);

	(void)listening, (void)what;
	/* accept() says EMFILE even if nobody is waiting, so only the first call is believed. */
	if (fd < 0 && (errno == EMFILE || errno == ENFILE) && free_a_descriptor(server))
		fd = accept_one(server);
	if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		(void)event_del(server->accepting);
		(void)evtimer_add(server->paused, &accept_pause);
	}
	for (int n = 1; fd >= 0; n++) {
		open_connection(server, fd);
		fd = n < ACCEPTS_PER_TURN ? accept_one(server) : -1;
	}
}

static void on_pause_end(evutil_socket_t fd, short what, void *context)
{
	struct server *server = context;

	(void)fd, (void)what;
	(void)event_add(server->accepting, NULL);
}

static void stop_listening(struct server *server)
{
	(void)evtimer_del(server->paused);
	if (server->accepting)
		event_free(server->accepting);
	server->accepting = NULL;
	listener_close(&server->listener, server->backend->core->dir.path);
}

/* `passed` is the socket that systemd made, or negative. */
static int start_listening(struct server *server, int passed)
{
	const char *dir = server->backend->core->dir.path;
	int r = 0;

	if (passed < 0 || listener_adopt(dir, passed, &server->listener) < 0)
		r = listener_bind(dir, &server->listener);
	if (r < 0)
		return r;
	server->accepting = event_new(server->backend->core->base, server->listener.fd,
				      EV_READ | EV_PERSIST, on_caller, server);
	if (server->accepting && event_add(server->accepting, NULL) == 0)
		return 0;
	stop_listening(server);
	return -ENOMEM;
}

static void restore_socket(struct server *server)
{
	const struct backend *backend = server->backend;
	int r;

	stop_listening(server);
	r = start_listening(server, -1);
	if (r < 0) {
		drops_warn(backend->core->drops, "socket", "cannot make %s/%s again: %s",
			   backend->core->dir.path, SHM_SOCKET, strerror(-r));
		return;
	}
	drops_warn_clear(backend->core->drops, "socket");
	log_info("%s/%s had gone, and is there again", backend->core->dir.path, SHM_SOCKET);
}

static void maintain(void *self)
{
	struct server *server = self;
	int fd;

	if (!listener_is_in_place(&server->listener, server->backend->core->dir.path))
		restore_socket(server);
	free_unused_users(server);
	refill_spares(server);
	fd = open("/", O_PATH | O_CLOEXEC);
	if (fd >= 0) {
		drops_warn_clear(server->backend->core->drops, "descriptors");
		(void)close(fd);
	}
}

static void reload(void *self)
{
	struct server *server = self;
	const char *name = server->backend->core->config.daemon.admin_group;

	server->admin_group = credentials_find_group(name);
	/* The default is there only where the service is installed. */
	if (server->admin_group == NO_GROUP && *name && strcmp(name, "_statd") != 0)
		drops_warn(server->backend->core->drops, "admin_group",
			   "admin_group: there is no group \"%s\"", name);
	else
		drops_warn_clear(server->backend->core->drops, "admin_group");
}

static int start(void *self)
{
	struct server *server = self;
	int r = start_listening(server, fdstore_take_socket(server->backend->core->fdstore));

	if (r < 0)
		return log_error(r, "cannot make the socket %s/%s: %s",
				 server->backend->core->dir.path, SHM_SOCKET, strerror(-r));
	drops_declare(server->backend->core->drops, "connections");
	drops_declare(server->backend->core->drops, "queries");
	drops_declare(server->backend->core->drops, "long_requests");
	return 0;
}

static void status(void *self, const struct caller *caller, struct emit *out)
{
	struct server *server = self;
	const struct socket_user *user;
	size_t n = 0;

	LIST_FOREACH(user, &server->users, link)
		n += caller_sees(caller, user->uid) ? user->n_connections : 0;
	emit_uint(out, "connections", n);
}

/* What has been asked is still answered, so that a restart breaks no reply. */
static void stop(void *self)
{
	struct server *server = self;
	uint64_t deadline = daemon_now() + WIND_DOWN_NS;
	struct socket_user *user;

	stop_listening(server);
	LIST_FOREACH(user, &server->users, link)
		socket_user_wind_down(user);
	while (server->n_connections > 0 && daemon_now() < deadline) {
		(void)event_base_loopexit(server->backend->core->base,
					  &(struct timeval){ .tv_usec = 2000 });
		(void)event_base_dispatch(server->backend->core->base);
	}
	LIST_FOREACH(user, &server->users, link)
		socket_user_close_all(user);
}

static void destroy(void *self)
{
	struct server *server = self;

	free_unused_users(server);
	while (server->n_spares > 0)
		(void)close(server->spares[--server->n_spares]);
	event_free(server->paused);
	free(server);
}

static const struct module module = {
	.start = start,
	.reload = reload,
	.maintain = maintain,
	.status = status,
	.stop = stop,
	.destroy = destroy,
};

int server_add(const struct backend *backend)
{
	struct server *server = calloc(1, sizeof(*server));

	if (server)
		server->paused = evtimer_new(backend->core->base, on_pause_end, server);
	if (!server || !server->paused) {
		free(server);
		return log_error(-ENOMEM, "out of memory");
	}
	server->backend = backend;
	server->listener.fd = -1;
	refill_spares(server);
	reload(server);
	core_add(backend->core, &module, server);
	return 0;
}
