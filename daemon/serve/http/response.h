/* daemon/serve/http/response.h: answers one HTTP request, in slices, as fast as its peer reads. */
#pragma once

#include "daemon/query/op.h"

struct evhttp_request;
struct response;

/* Called once, when the response is over; it must call response_free(). Unless `whole`, the body
 * was cut short, and the connection must be closed so that the peer can tell. */
typedef void response_ended(void *context, bool whole);

/* Returns the response under way, or NULL if the request has been answered at once. `audience` is
 * as in daemon/serve/http/audience.h. */
struct response *response_start(const struct backend *backend, json_t *audience,
				struct evhttp_request *request, response_ended *ended,
				void *context);
/* May come before the end, from the connection's close callback. Accepts NULL. */
void response_free(struct response *response);

/* Answers with a status and a line of plain text. */
void response_refuse(struct evhttp_request *request, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
