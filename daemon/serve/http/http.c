#include "daemon/serve/http/http.h"

#include "daemon/core/drops.h"
#include "daemon/core/log.h"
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
	json_t *audience;
	struct site *site;	    /* NULL while HTTP is off. */
	char asked[ADDRESS_SIZE];   /* The address of the site, as the settings spell it. */
	char address[ADDRESS_SIZE]; /* In numbers, with the real port. */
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

static int open_site(struct daemon *daemon, const char *address, const char **why)
{
	struct http *http = daemon->http;
	int fd = listen_on(address, why);

	if (fd < 0)
		return fd;
	name_socket(fd, http->address);
	if (site_new(daemon, fd, &http->audience, &http->site) < 0) {
		*why = strerror(ENOMEM);
		return -ENOMEM;
	}
	snprintf(http->asked, sizeof(http->asked), "%s", address);
	log_info("serving http://%s/metrics", http->address);
	return 0;
}

/* Whether other users can be its clients, as they are the system service's. */
static bool serves_others(const struct daemon *daemon)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/" SHM_CLIENTS, daemon->dir.path);
	return stat(path, &status) == 0 && (status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Returns whether there was the memory. If not it sees nobody, which is the safe side. */
static bool set_audience(struct daemon *daemon)
{
	const struct config *config = &daemon->config;
	const char *unknown = NULL;

	json_decref(daemon->http->audience);
	daemon->http->audience = audience_new(&config->http.users, &unknown);
	if (unknown)
		drops_warn(daemon->drops, "http users", "users in [http]: there is no user \"%s\"",
			   unknown);
	else if (*config->http.listen && config->http.users.n == 0 && serves_others(daemon))
		drops_warn(daemon->drops, "http users",
			   "HTTP shows only the programs of the daemon's own user; for others, set "
			   "users in [http] to their names, or to all");
	else
		drops_warn_clear(daemon->drops, "http users");
	return daemon->http->audience;
}

static void http_stop(struct daemon *daemon)
{
	site_free(daemon->http->site);
	daemon->http->site = NULL;
}

static int http_start(struct daemon *daemon)
{
	const char *address = daemon->config.http.listen, *why = "";
	int r;

	if (!set_audience(daemon))
		return log_error(-ENOMEM, "out of memory");
	r = *address ? open_site(daemon, address, &why) : 0;
	return r < 0 ? log_error(r, "cannot serve HTTP on \"%s\": %s", address, why) : 0;
}

static void http_reload(struct daemon *daemon)
{
	const char *address = daemon->config.http.listen, *why = "";
	struct http *http = daemon->http;
	char old[ADDRESS_SIZE];

	(void)set_audience(daemon);
	drops_warn_clear(daemon->drops, "http");
	snprintf(old, sizeof(old), "%s", http->site ? http->asked : "");
	if (strcmp(old, address) == 0)
		return;
	/* The old socket goes first, since the new address may have the same port. */
	http_stop(daemon);
	if (!*address || open_site(daemon, address, &why) == 0)
		return;
	drops_warn(daemon->drops, "http", "cannot serve HTTP on \"%s\": %s", address, why);
	if (*old)
		(void)open_site(daemon, old, &why);
}

static void http_tend(struct daemon *daemon)
{
	if (daemon->http->site)
		site_resume(daemon->http->site);
}

static void http_status(struct daemon *daemon, const struct caller *caller, struct emit *out)
{
	(void)caller;
	emit_string(out, "http", daemon->http->site ? daemon->http->address : NULL);
}

static int http_create(struct daemon *daemon)
{
	daemon->http = calloc(1, sizeof(*daemon->http));
	return daemon->http ? 0 : log_error(-ENOMEM, "out of memory");
}

static void http_destroy(struct daemon *daemon)
{
	json_decref(daemon->http->audience);
	free(daemon->http);
	daemon->http = NULL;
}

const struct module http_module = {
	.create = http_create,
	.start = http_start,
	.reload = http_reload,
	.tend = http_tend,
	.status = http_status,
	.stop = http_stop,
	.destroy = http_destroy,
};
