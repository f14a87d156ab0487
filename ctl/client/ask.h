/* ctl/client/ask.h: a command's requests. Each function returns 0, or explains and returns the exit
 * status. */
#pragma once

#include "ctl/client/connection.h"
#include "ctl/client/stream.h"

/* The saved run that answers in place of the daemon, or NULL. See SELECT_FILE. */
const char *ask_file(const struct invocation *invocation);

/* Connects, calls, and closes. With --json it prints the reply as ask_json() does and sets *ret to
 * NULL: the command has nothing left to do. */
int ask(const struct invocation *invocation, const json_t *request, json_t **ret);
/* Prints the reply as it comes, even a refusal. */
int ask_json(const struct invocation *invocation, const json_t *request);

/* For a reply that may be long. If this succeeds, ask_end() must follow. */
int ask_rows(const struct invocation *invocation, const json_t *request, struct stream *ret);
/* Closes the stream and its connection. */
int ask_end(struct stream *stream);

/* connection_open() and connection_call(), for several requests on one connection. */
int ask_open(const struct invocation *invocation, struct connection **ret);
int ask_on(struct connection *connection, const json_t *request, json_t **ret);
/* The exit status for what a function of the connection returned. */
int ask_status(const struct connection *connection, int r);
