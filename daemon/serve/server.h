/* daemon/serve/server.h: accepts callers on the Unix socket, and shares the connections among
 * users. */
#pragma once

#include "daemon/query/op.h"

struct server;

int server_add(const struct backend *backend);

/* A connection has ended. */
void server_closed(struct server *server);
