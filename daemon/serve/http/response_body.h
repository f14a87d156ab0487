/* daemon/serve/http/response_body.h: sends the body of a reply in chunks, compressed if asked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct evhttp_connection;
struct evhttp_request;
struct response_body;

/* `drained` is called whenever all that was sent has left. NULL if there is no memory. */
struct response_body *response_body_new(struct evhttp_request *request, bool gzip,
					void (*drained)(struct evhttp_connection *, void *),
					void *context);
void response_body_free(struct response_body *body); /* Accepts NULL. */

/* The first chunk brings the status 200 and the request's output headers. Returns 0 or -ENOMEM. */
int response_body_add(struct response_body *body, const void *data, size_t size);
int response_body_flush(struct response_body *body); /* After the last add. */

bool response_body_has_begun(const struct response_body *body);
/* Whether so much is unsent that the writer should wait for `drained`. */
bool response_body_is_behind(const struct response_body *body);
