/* Routes an HTTP request, reads its parameters and headers, and answers /metrics and /healthz. */
#include "daemon/model/model.h"
#include "daemon/serve/export.h"
#include "daemon/serve/http/response_route.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/queue.h>

/* The daemon is unhealthy once a tick is this late. */
#define HEALTHY_DELAY_NS (10 * NS_PER_SECOND)

void response_set_type(struct evhttp_request *http, const char *content_type)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(http);

	evhttp_remove_header(headers, "Content-Type");
	evhttp_add_header(headers, "Content-Type", content_type);
	if (evhttp_find_header(headers, "Cache-Control"))
		return;
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
}

void response_refuse(struct evhttp_request *request, int status, const char *format, ...)
{
	struct evbuffer *body = evhttp_request_get_output_buffer(request);
	va_list args;

	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
		va_start(args, format);
		evbuffer_add_vprintf(body, format, args);
		va_end(args);
		evbuffer_add(body, "\n", 1);
	}
	response_set_type(request, "text/plain; charset=utf-8");
	evhttp_send_reply(request, status, NULL, NULL);
}

static void refuse_with_error(struct evhttp_request *http, int error, const char *why)
{
	response_refuse(http,
			error == -EINVAL || error == -E2BIG ? HTTP_BADREQUEST
			: error == -ENOENT		    ? HTTP_NOTFOUND
							    : HTTP_SERVUNAVAIL,
			"%s", *why ? why : strerror(-error));
}

void response_free(struct response *response)
{
	if (!response)
		return;
	/* When a peer goes away, libevent leaves its unanswered request to us. */
	if (response->http && !evhttp_request_get_connection(response->http))
		evhttp_request_free(response->http);
	query_free(response->query);
	request_done(&response->request);
	if (response->state)
		response->route->close(response->state);
	response_body_free(response->body);
	json_decref(response->audience);
	json_decref(response->selection);
	free(response);
}

static void on_drained(struct evhttp_connection *connection, void *context)
{
	struct response *response = context;

	(void)connection;
	if (response->query)
		query_pause(response->query, false);
}

int response_put(struct response *response, const void *data, size_t size)
{
	int r = response_body_add(response->body, data, size);

	if (response->query && response_body_is_behind(response->body))
		query_pause(response->query, true);
	return r;
}

/* ended() comes first: ending the reply can close the connection, or start its next request. */
void response_end(struct response *response, int error, const char *why)
{
	struct evhttp_request *http = response->http;
	char cause[REQUEST_WHY_SIZE];

	(void)snprintf(cause, sizeof(cause), "%s", why);
	if (error == 0)
		error = response_body_flush(response->body);
	if (error < 0 && response_body_has_begun(response->body)) {
		response->ended(response->context, false);
		return;
	}
	response->http = NULL;
	response->ended(response->context, true);
	if (error < 0)
		refuse_with_error(http, error, cause);
	else
		evhttp_send_reply_end(http);
}

int response_ask(struct response *response, const struct op *op, json_t *request,
		 struct query_reader reader)
{
	int r = -ENOMEM;

	query_free(response->query);
	response->query = NULL;
	request_done(&response->request);
	if (json_object_set(request, "uids", response->audience) == 0)
		r = request_from_json(request, &response->request, response->why);
	json_decref(request);
	if (r < 0)
		return r;
	response->request.format = response->format;
	response->query = query_start(response->backend, op, &response->request, reader);
	return response->query ? 0 : -ENOMEM;
}

/* Whether one choice of a header, such as "text/plain; q=0.5", has all these parts. Sets *ret to
 * its q. */
static bool read_choice(const char *at, const char *const *parts, double *ret)
{
	size_t n_parts = 0, n_found = 0;

	while (parts[n_parts])
		n_parts++;
	*ret = 1;
	for (; *at && *at != ','; at += strcspn(at, ";,")) {
		size_t length;

		at += strspn(at, "; \t");
		length = strcspn(at, ";, \t");
		if (strncasecmp(at, "q=", 2) == 0)
			*ret = strtod(at + 2, NULL);
		for (size_t i = 0; i < n_parts; i++)
			n_found += length == strlen(parts[i]) &&
				   strncasecmp(at, parts[i], length) == 0;
	}
	return n_found == n_parts;
}

/* How much a header such as Accept wants something, from 0 to 1. */
static double preference(struct evhttp_request *http, const char *header, const char *const *parts)
{
	struct evkeyval *line;
	double q;

	TAILQ_FOREACH(line, evhttp_request_get_input_headers(http), next) {
		const char *at = strcasecmp(line->key, header) == 0 ? line->value : "";

		for (; *at; at += strcspn(at, ","), at += *at == ',')
			if (read_choice(at, parts, &q))
				return q;
	}
	return 0;
}

static void describe_metrics(struct response *response)
{
	double best = preference(response->http, "Accept", export_formats[0]->accepted_as);

	response->format = export_formats[0];
	for (const struct metric_format *const *format = export_formats + 1; *format; format++) {
		double q = preference(response->http, "Accept", (*format)->accepted_as);

		if (q > best) {
			best = q;
			response->format = *format;
		}
	}
	response_set_type(response->http, response->format->content_type);
}

static int on_piece(void *response, const struct op_call *call, const void *row)
{
	const struct export_piece *piece = row;

	(void)call;
	return response_put(response, piece->data, piece->size);
}

static void on_metrics_done(void *response, struct op_call *call, int error)
{
	response_end(response, error, call->why);
}

static int start_metrics(struct response *response)
{
	return response_ask(response, &op_prometheus, json_incref(response->selection),
			    (struct query_reader){ { on_piece, response }, on_metrics_done });
}

static const struct response_route metrics_route = { .path = "/metrics",
						     .describe = describe_metrics,
						     .start = start_metrics };
static const struct response_route *const routes[] = { &metrics_route, &page_route, &api_route,
						       NULL };

/* Returns NULL, or what is wrong with the parameter. */
static const char *add_parameter(json_t *selection, const char *key, const char *value)
{
	static const struct {
		const char *name, *key;
		bool is_list;
	} parameters[] = {
		{ "match", "match", true },	{ "match[]", "match", true },
		{ "exclude", "exclude", true }, { "without", "without", true },
		{ "app", "app", false },	{ "user", "user", false },
	};

	for (size_t i = 0; i < sizeof(parameters) / sizeof(parameters[0]); i++) {
		const char *name = parameters[i].key;
		json_t *old = json_object_get(selection, name);
		int r;

		if (strcmp(parameters[i].name, key) != 0)
			continue;
		if (!*value)
			return "has no value";
		if (!parameters[i].is_list && old)
			return "may be given only once";
		if (!parameters[i].is_list)
			r = json_object_set_new(selection, name, json_string(value));
		else if (old)
			r = json_array_append_new(old, json_string(value));
		else
			r = json_object_set_new(selection, name, json_pack("[s]", value));
		return r < 0 ? "is not UTF-8" : NULL;
	}
	return "is no parameter: expected match, exclude, without, app or user";
}

static const char *query_of(struct evhttp_request *http)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(http));

	return query ? query : "";
}

/* Fills in response->selection, and checks it before any of the body is sent. */
static int read_selection(struct response *response)
{
	const char *query = query_of(response->http), *fault = NULL;
	response_parameter *add =
		response->route->add_parameter ? response->route->add_parameter : add_parameter;
	struct evkeyvalq parameters;
	struct evkeyval *parameter;

	if (strstr(query, "%00") || evhttp_parse_query_str(query, &parameters) < 0) {
		(void)stpcpy(response->why, "expected a query of the form KEY=VALUE");
		return -EINVAL;
	}
	for (parameter = TAILQ_FIRST(&parameters); parameter && !fault;
	     parameter = TAILQ_NEXT(parameter, next)) {
		char *key = evhttp_uridecode(parameter->key, 1, NULL);

		fault = add(response->selection, key ? key : parameter->key, parameter->value);
		free(key);
		if (fault)
			(void)snprintf(response->why, sizeof(response->why), "%.64s %s",
				       parameter->key, fault);
	}
	evhttp_clear_headers(&parameters);
	if (fault)
		return -EINVAL;
	return response->route->add_parameter
		       ? 0
		       : request_from_json(response->selection, &response->request, response->why);
}

static void answer_health(const struct backend *backend, struct evhttp_request *http)
{
	uint64_t age = daemon_now() - model_time(backend->model);

	if (*query_of(http))
		response_refuse(http, HTTP_BADREQUEST, "/healthz takes no parameters");
	else if (age > backend->core->config.daemon.tick + HEALTHY_DELAY_NS)
		response_refuse(http, HTTP_SERVUNAVAIL,
				"statd has stopped collecting; see its log");
	else
		response_refuse(http, HTTP_OK, "ok");
}

/* Returns NULL if it has answered the request. */
static const struct response_route *route_request(const struct backend *backend,
						  struct evhttp_request *http)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(http));
	enum evhttp_cmd_type method = evhttp_request_get_command(http);
	bool is_health = path && strcmp(path, "/healthz") == 0;
	const struct response_route *const *route = routes;

	while (*route && (!path || fnmatch((*route)->path, path, FNM_PATHNAME) != 0))
		route++;
	if (!*route && !is_health) {
		response_refuse(http, HTTP_NOTFOUND,
				"statd serves /metrics, /healthz, /api/OP and /");
	} else if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) {
		evhttp_add_header(evhttp_request_get_output_headers(http), "Allow", "GET, HEAD");
		response_refuse(http, HTTP_BADMETHOD, "statd takes only GET and HEAD");
	} else if (is_health) {
		answer_health(backend, http);
	} else {
		return *route;
	}
	return NULL;
}

/* Returns 1 if the response is under way, 0 if it has been answered, or a negative errno. */
static int begin(struct response *response)
{
	static const char *const gzip[] = { "gzip", NULL };
	struct evhttp_request *http = response->http;
	int r = response->selection ? read_selection(response) : -ENOMEM;

	if (r < 0)
		return r;
	response->route->describe(response);
	evhttp_add_header(evhttp_request_get_output_headers(http), "Vary",
			  "Accept, Accept-Encoding");
	if (evhttp_request_get_command(http) == EVHTTP_REQ_HEAD) {
		evhttp_send_reply(http, HTTP_OK, NULL, NULL);
		return 0;
	}
	response->body = response_body_new(http, preference(http, "Accept-Encoding", gzip) > 0,
					   on_drained, response);
	r = response->body ? response->route->start(response) : -ENOMEM;
	if (r <= 0)
		return r < 0 ? r : 1;
	r = response_body_flush(response->body);
	if (r == 0 || response_body_has_begun(response->body))
		evhttp_send_reply_end(http);
	return response_body_has_begun(response->body) ? 0 : r;
}

struct response *response_start(const struct backend *backend, json_t *audience,
				struct evhttp_request *request, response_ended *ended,
				void *context)
{
	const struct response_route *route = route_request(backend, request);
	struct response *response = route ? malloc(sizeof(*response)) : NULL;
	int r;

	if (route && !response)
		refuse_with_error(request, -ENOMEM, "");
	if (!response)
		return NULL;
	*response = (struct response){
		.backend = backend,
		.route = route,
		.http = request,
		.audience = json_incref(audience),
		.selection = route->add_parameter
				     ? json_object()
				     : json_pack("{sssb}", "op", "prometheus", "fresh", true),
		.ended = ended,
		.context = context,
	};
	r = begin(response);
	if (r > 0)
		return response;
	if (r < 0)
		refuse_with_error(request, r, response->why);
	response->http = NULL;
	response_free(response);
	return NULL;
}
