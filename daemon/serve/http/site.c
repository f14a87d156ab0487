/* daemon/serve/http/site.c: limits the number and the time of HTTP connections. */
#include "daemon/serve/http/site.h"

#include "daemon/core/drops.h"
#include "daemon/serve/http/response.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define HEADERS_SIZE_MAX 16384
#define BODY_SIZE_MAX 1024
/* libevent goes on reading during a response, to notice a close. */
#define UNREAD_SIZE_MAX 65536
/* Each can hold a compact copy of every series. */
#define RESPONSES_MAX 8

struct http_peer {
	TAILQ_ENTRY(http_peer) link;
	struct site *site;
	struct bufferevent *socket;	      /* Ours too, until the peer is adopted. */
	struct evhttp_connection *connection; /* NULL until then. */
	struct event *timer;
	struct response *response;
};

struct site {
	const struct backend *backend;
	json_t *const *audience;
	struct evhttp *evhttp;
	struct evconnlistener *listener;
	TAILQ_HEAD(, http_peer) peers; /* The longest idle first. */
	size_t n_adopted;
	size_t n_responses;
};

static void count_drop(struct site *site, const char *cause)
{
	drops_add(site->backend->core->drops, cause, DROPS_DAEMON, NULL, 1);
}

static void end_response(struct http_peer *peer)
{
	if (peer->response)
		peer->site->n_responses--;
	response_free(peer->response);
	peer->response = NULL;
}

static void peer_free(struct http_peer *peer)
{
	end_response(peer);
	TAILQ_REMOVE(&peer->site->peers, peer, link);
	if (peer->connection)
		peer->site->n_adopted--;
	else
		bufferevent_decref(peer->socket);
	event_free(peer->timer);
	free(peer);
}

static void on_close(struct evhttp_connection *connection, void *context)
{
	(void)connection;
	peer_free(context);
}

/* Frees the peer too, through on_close(). */
static void hang_up(struct http_peer *peer)
{
	evhttp_connection_free(peer->connection);
}

/* libevent's own timeout starts again with every byte, so a trickle would never reach it. */
static void restart_timeout(struct http_peer *peer)
{
	daemon_set_timer(peer->timer, peer->site->backend->core->config.http.timeout);
	TAILQ_REMOVE(&peer->site->peers, peer, link);
	TAILQ_INSERT_TAIL(&peer->site->peers, peer, link);
}

/* Closes the longest idle connection, so that idle ones cannot keep Prometheus out. That is the
 * newcomer itself if all the others are being answered. */
static void make_room(struct site *site)
{
	struct http_peer *peer;

	TAILQ_FOREACH(peer, &site->peers, link) {
		if (peer->connection && !peer->response) {
			count_drop(site, "http_refused");
			hang_up(peer);
			return;
		}
	}
}

/* libevent 2.1 announces a connection only by asking for its bufferevent, and then makes the
 * connection that bufferevent's callback argument. */
static void adopt(struct http_peer *peer)
{
	struct site *site = peer->site;
	void *connection = NULL;

	bufferevent_getcb(peer->socket, NULL, NULL, NULL, &connection);
	if (!connection) {
		peer_free(peer);
		return;
	}
	bufferevent_setwatermark(peer->socket, EV_READ, 0, UNREAD_SIZE_MAX);
	bufferevent_decref(peer->socket);
	peer->connection = connection;
	evhttp_connection_set_closecb(connection, on_close, peer);
	restart_timeout(peer);
	if (++site->n_adopted > site->backend->core->config.http.connections)
		make_room(site);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct http_peer *peer = context;

	(void)fd;
	(void)what;
	if (!peer->connection) {
		adopt(peer);
		return;
	}
	if (peer->response)
		count_drop(peer->site, "http_timeout");
	hang_up(peer);
}

static struct bufferevent *on_accept(struct event_base *base, void *context)
{
	struct http_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	peer->site = context;
	peer->timer = evtimer_new(base, on_timer, peer);
	peer->socket = peer->timer ? bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE) : NULL;
	if (!peer->socket) {
		if (peer->timer)
			event_free(peer->timer);
		free(peer);
		return NULL;
	}
	bufferevent_incref(peer->socket);
	TAILQ_INSERT_TAIL(&peer->site->peers, peer, link);
	event_active(peer->timer, EV_TIMEOUT, 0); /* Runs before the socket is first polled. */
	return peer->socket;
}

static void on_response_ended(void *context, bool whole)
{
	struct http_peer *peer = context;

	if (!whole) {
		hang_up(peer);
		return;
	}
	end_response(peer);
	restart_timeout(peer);
}

/* It is answered at once, and a busy daemon must not seem dead. */
static bool is_health_check(struct evhttp_request *request)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));

	return path && strcmp(path, "/healthz") == 0;
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct site *site = context;
	struct http_peer *peer;

	TAILQ_FOREACH(peer, &site->peers, link)
		if (peer->connection == evhttp_request_get_connection(request))
			break;
	if (!peer || (site->n_responses == RESPONSES_MAX && !is_health_check(request))) {
		count_drop(site, "http_refused");
		evhttp_add_header(evhttp_request_get_output_headers(request), "Retry-After", "1");
		response_refuse(request, HTTP_SERVUNAVAIL, "statd answers %d requests at a time",
				RESPONSES_MAX);
		return;
	}
	restart_timeout(peer);
	peer->response =
		response_start(site->backend, *site->audience, request, on_response_ended, peer);
	if (peer->response)
		site->n_responses++;
}

/* Out of descriptors, the socket stays readable, and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
	(void)context;
	evconnlistener_disable(listener);
}

void site_resume(struct site *site)
{
	evconnlistener_enable(site->listener);
}

int site_new(const struct backend *backend, int fd, json_t *const *audience, struct site **ret)
{
	struct site *site = calloc(1, sizeof(*site));
	struct evconnlistener *listener =
		evconnlistener_new(backend->core->base, NULL, NULL,
				   LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
	struct evhttp *evhttp = evhttp_new(backend->core->base);

	if (!site || !listener || !evhttp || !evhttp_bind_listener(evhttp, listener)) {
		if (evhttp)
			evhttp_free(evhttp);
		if (listener)
			evconnlistener_free(listener);
		else
			close(fd);
		free(site);
		return -ENOMEM;
	}
	*site = (struct site){
		.backend = backend, .audience = audience, .evhttp = evhttp, .listener = listener
	};
	TAILQ_INIT(&site->peers);
	evconnlistener_set_error_cb(listener, on_accept_error);
	evhttp_set_max_headers_size(evhttp, HEADERS_SIZE_MAX);
	evhttp_set_max_body_size(evhttp, BODY_SIZE_MAX);
	evhttp_set_bevcb(evhttp, on_accept, site);
	evhttp_set_gencb(evhttp, on_request, site);
	drops_declare(backend->core->drops, "http_refused");
	drops_declare(backend->core->drops, "http_timeout");
	*ret = site;
	return 0;
}

void site_free(struct site *site)
{
	struct http_peer *peer, *next;

	if (!site)
		return;
	evhttp_free(site->evhttp);
	for (peer = TAILQ_FIRST(&site->peers); peer; peer = next) {
		next = TAILQ_NEXT(peer, link);
		peer_free(peer);
	}
	free(site);
}
