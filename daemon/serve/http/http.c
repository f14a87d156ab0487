/* daemon/serve/http/http.c: listens on http.listen, as soon as that can be done. */
#include "daemon/serve/http/http.h"

#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"
#include "daemon/serve/http/audience.h"
#include "daemon/serve/http/site.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ADDRESS_SIZE (NI_MAXHOST + NI_MAXSERV + 4)
#define BACKLOG 128

struct http {
	const struct backend *backend;
	json_t *audience;
	struct site *site;	    /* NULL while HTTP is off. */
	char asked[ADDRESS_SIZE];   /* The address of the site, as the settings spell it. */
	char address[ADDRESS_SIZE]; /* In numbers, with the real port. */

	/* An address that cannot be had is tried again each second. That is on a thread, because a
	 * name may take long to resolve. */
	struct worker *worker;
	char wanted[ADDRESS_SIZE]; /* Or "". */
	int retried;		   /* What listen_on() gave. */
};

/* Splits "HOST:PORT" or "[HOST]:PORT", which the config has checked. The host may be empty. */
static const char *split_address(const char *address, char host[NI_MAXHOST])
{
	const char *colon = strrchr(address, ':');
	int bracket = *address == '[';

	snprintf(host, NI_MAXHOST, "%.*s", (int)(colon - address) - 2 * bracket, address + bracket);
	return colon + 1;
}

static int listen_at(const struct addrinfo *at)
{
	int fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1, r;

	if (fd < 0)
		return -errno;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
	    bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0)
		return fd;
	r = -errno;
	close(fd);
	return r;
}

/* Returns a listening socket, or a negative errno with the cause in why. */
static int listen_on(const char *address, const char **why)
{
	struct addrinfo hints = { .ai_flags = AI_PASSIVE | AI_NUMERICSERV,
				  .ai_socktype = SOCK_STREAM };
	char host[NI_MAXHOST];
	const char *port = split_address(address, host);
	struct addrinfo *found;
	int r = getaddrinfo(*host ? host : NULL, port, &hints, &found);

	if (r != 0) {
		*why = gai_strerror(r);
		return -EADDRNOTAVAIL;
	}
	/* A name's other address will do if this host lacks one, but not if the port is taken. */
	r = -EADDRNOTAVAIL;
	for (struct addrinfo *at = found; at && r < 0 && r != -EADDRINUSE; at = at->ai_next)
		r = listen_at(at);
	freeaddrinfo(found);
	if (r < 0)
		*why = strerror(-r);
	return r;
}

static void name_socket(int fd, char address[ADDRESS_SIZE])
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	struct sockaddr_storage name;
	socklen_t size = sizeof(name);

	if (getsockname(fd, (struct sockaddr *)&name, &size) == 0)
		(void)getnameinfo((struct sockaddr *)&name, size, host, sizeof(host), port,
				  sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(address, ADDRESS_SIZE, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

static void close_site(struct http *http)
{
	site_free(http->site);
	http->site = NULL;
}

/* Takes over a listening socket, in place of any that it had. */
static int serve_on(struct http *http, int fd, const char *address)
{
	close_site(http);
	name_socket(fd, http->address);
	if (site_new(http->backend, fd, &http->audience, &http->site) < 0)
		return -ENOMEM;
	snprintf(http->asked, sizeof(http->asked), "%s", address);
	log_info("serving http://%s/metrics", http->address);
	return 0;
}

static int open_site(struct http *http, const char *address, const char **why)
{
	int fd = listen_on(address, why);

	if (fd < 0)
		return fd;
	*why = "out of memory";
	return serve_on(http, fd, address);
}

static void start_retrying(struct http *http, const char *address, const char *why)
{
	snprintf(http->wanted, sizeof(http->wanted), "%s", address);
	drops_warn(http->backend->core->drops, "http",
		   "cannot serve HTTP on \"%s\": %s; trying again each second", address, why);
}

static void stop_retrying(struct http *http)
{
	*http->wanted = '\0';
	drops_warn_clear(http->backend->core->drops, "http");
}

static void retry(void *self)
{
	struct http *http = self;
	const char *why;

	http->retried = listen_on(http->wanted, &why);
}

static void on_retried(void *self)
{
	struct http *http = self;

	if (http->retried >= 0 && serve_on(http, http->retried, http->wanted) == 0)
		stop_retrying(http);
}

/* Whether other users can be its clients, as they are the system service's. */
static bool serves_others(const struct backend *backend)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/" SHM_CLIENTS, backend->core->dir.path);
	return stat(path, &status) == 0 && (status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Returns whether there was the memory. If not it sees nobody, which is the safe side. */
static bool set_audience(struct http *http)
{
	const struct backend *backend = http->backend;
	const struct config *config = &backend->core->config;
	const char *unknown = NULL;

	json_decref(http->audience);
	http->audience = audience_new(&config->http.users, &unknown);
	if (unknown)
		drops_warn(backend->core->drops, "http users",
			   "users in [http]: there is no user \"%s\"", unknown);
	else if (*config->http.listen && config->http.users.n == 0 && serves_others(backend))
		drops_warn(backend->core->drops, "http users",
			   "HTTP shows only the programs of the daemon's own user; for others, set "
			   "users in [http] to their names, or to all");
	else
		drops_warn_clear(backend->core->drops, "http users");
	return http->audience;
}

static void http_stop(void *self)
{
	struct http *http = self;

	worker_finish(http->worker);
	close_site(http);
}

static int http_start(void *self)
{
	struct http *http = self;
	const char *address = http->backend->core->config.http.listen, *why = "";
	int r;

	if (!set_audience(http))
		return log_error(-ENOMEM, "out of memory");
	r = *address ? open_site(http, address, &why) : 0;
	/* Whoever typed --http is there to choose another port. A service must go on harvesting. */
	if (r < 0 && r != -EADDRNOTAVAIL && http->backend->core->config.http.listen_is_option)
		return log_error(r, "cannot serve HTTP on \"%s\": %s", address, why);
	if (r < 0)
		start_retrying(http, address, why);
	return 0;
}

static void http_reload(void *self)
{
	struct http *http = self;
	const char *address = http->backend->core->config.http.listen, *why = "";
	char old[ADDRESS_SIZE];

	(void)set_audience(http);
	worker_finish(http->worker);
	stop_retrying(http);
	snprintf(old, sizeof(old), "%s", http->site ? http->asked : "");
	if (strcmp(old, address) == 0)
		return;
	/* The old socket goes first, since the new address may have the same port. */
	close_site(http);
	if (!*address || open_site(http, address, &why) == 0)
		return;
	start_retrying(http, address, why);
	if (*old)
		(void)open_site(http, old, &why);
}

static void http_maintain(void *self)
{
	struct http *http = self;

	if (http->site)
		site_resume(http->site);
	if (*http->wanted && !worker_is_busy(http->worker))
		worker_start(http->worker);
}

static void http_status(void *self, const struct caller *caller, struct emit *out)
{
	struct http *http = self;

	(void)caller;
	emit_string(out, "http", http->site ? http->address : NULL);
}

static void http_destroy(void *self)
{
	struct http *http = self;

	worker_free(http->worker);
	json_decref(http->audience);
	free(http);
}

static const struct module module = {
	.start = http_start,
	.reload = http_reload,
	.maintain = http_maintain,
	.status = http_status,
	.stop = http_stop,
	.destroy = http_destroy,
};

int http_add(const struct backend *backend)
{
	struct http *http = calloc(1, sizeof(*http));
	const struct worker_job job = { "http-listen", retry, on_retried, http };

	if (!http || worker_new(backend->core->base, &job, &http->worker) < 0) {
		free(http);
		return log_error(-ENOMEM, "out of memory");
	}
	http->backend = backend;
	core_add(backend->core, &module, http);
	return 0;
}
