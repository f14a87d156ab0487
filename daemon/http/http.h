/* daemon/http/http.h: serves /metrics and the live report. Event-loop thread only. */
#pragma once

struct config;
struct event_base;
struct http;
struct op;
struct op_context;

/* The text of /metrics for a caller on the socket: each row's "text" is its next piece. */
extern const struct op op_prometheus;

/* Listens on `address` (ADDR:PORT, [V6]:PORT; port 0 takes a free one, which is logged). Borrows
 * base and context. Returns 0, or logs the cause and returns a negative errno. */
int http_new(struct event_base *base, struct op_context *context, const char *address,
	     struct http **ret);
void http_free(struct http *http); /* Accepts NULL. */

/* Where it listens, as ADDR:PORT with the real port. */
const char *http_address(const struct http *http);
