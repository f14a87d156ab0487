/* daemon/serve/http/response_route.h: what the answer to one path has to work with. */
#pragma once

#include "daemon/query/query.h"
#include "daemon/serve/http/response.h"
#include "daemon/serve/http/response_body.h"

/* Puts a parameter of the URL into `selection`. Returns NULL, or what is wrong with it. */
typedef const char *response_parameter(json_t *selection, const char *key, const char *value);

struct response_route {
	const char *path;		   /* A glob. */
	response_parameter *add_parameter; /* NULL: it takes those of /metrics. */
	/* Sets the Content-Type. It comes first, and is all that HEAD gets. */
	void (*describe)(struct response *response);
	/* Calls response_ask(), and returns as that does; or puts the whole body, and returns 1. */
	int (*start)(struct response *response);
	void (*close)(void *state); /* Optional. */
};

struct response {
	const struct backend *backend;
	const struct response_route *route;
	struct evhttp_request *http; /* NULL once libevent has it back. */
	json_t *audience;
	json_t *selection; /* The parameters of the URL, as the keys of a request. */
	response_ended *ended;
	void *context;

	struct response_body *body;
	const struct metric_format *format;
	struct request request;
	struct query *query;
	char why[REQUEST_WHY_SIZE];
	void *state; /* The route's. */
};

extern const struct response_route page_route, api_route;

void response_set_type(struct evhttp_request *http, const char *content_type);
/* Runs an op for the audience, in place of any before it. Takes over `request`, which may be NULL
 * for want of memory. Returns 0, or a negative errno with the cause in response->why. */
int response_ask(struct response *response, const struct op *op, json_t *request,
		 struct query_reader reader);
/* Adds to the body, and holds up the op while the peer is behind. Returns 0 or -ENOMEM. */
int response_put(struct response *response, const void *data, size_t size);
/* With 0, or a negative errno and maybe its cause. It frees the response. */
void response_end(struct response *response, int error, const char *why);
