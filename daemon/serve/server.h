/* daemon/serve/server.h: accepts callers on the Unix socket, and shares the connections among
 * users. */
#pragma once

#include "daemon/daemon.h"

extern const struct module server_module;

/* A connection has ended. */
void server_closed(struct server *server);
