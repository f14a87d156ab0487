#include "daemon/serve/http/response.h"

#include "daemon/query/query.h"
#include "daemon/serve/http/audience.h"
#include "web/page.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define CHUNK_SIZE 16384
/* With this much unsent, the query waits for the peer. */
#define BACKLOG_SIZE 262144
/* A row is written in one step, which must be short. */
#define PAUSES_MAX 2000

struct route {
	const char *path;
	const char *content_type;
	int (*start)(struct response *response);
};

struct response {
	const struct backend *backend;
	const struct route *route;
	struct evhttp_request *request; /* NULL once libevent has it back. */
	json_t *audience;
	json_t *selection;
	response_ended *ended;
	void *context;

	struct query *query;
	struct evbuffer *chunk;
	bool begun; /* The status line has been sent. */
	struct page page;
	const struct page_query *page_query;
};

static void add_headers(struct evhttp_request *request, const char *content_type)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", content_type);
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
	add_headers(request, "text/plain; charset=utf-8");
	evhttp_send_reply(request, status, NULL, NULL);
}

void response_free(struct response *response)
{
	if (!response)
		return;
	/* When a peer goes away, libevent leaves its unanswered request to us. */
	if (response->request && !evhttp_request_get_connection(response->request))
		evhttp_request_free(response->request);
	query_free(response->query);
	if (response->chunk)
		evbuffer_free(response->chunk);
	json_decref(response->audience);
	json_decref(response->selection);
	free(response);
}

static void on_drained(struct evhttp_connection *connection, void *context)
{
	struct response *response = context;

	(void)connection;
	query_pause(response->query, false);
}

static void send_chunk(struct response *response)
{
	struct evhttp_request *request = response->request;
	struct bufferevent *socket =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));

	if (!response->begun) {
		response->begun = true;
		add_headers(request, response->route->content_type);
		evhttp_send_reply_start(request, HTTP_OK, NULL);
	}
	evhttp_send_reply_chunk_with_cb(request, response->chunk, on_drained, response);
	if (evbuffer_get_length(bufferevent_get_output(socket)) > BACKLOG_SIZE)
		query_pause(response->query, true);
}

static int put(const char *text, size_t size, void *context)
{
	struct response *response = context;

	return evbuffer_add(response->chunk, text, size);
}

static void send_if_full(struct response *response)
{
	if (evbuffer_get_length(response->chunk) >= CHUNK_SIZE)
		send_chunk(response);
}

/* ended() comes first: ending the reply can close the connection, or start its next request. */
static void succeed(struct response *response)
{
	struct evhttp_request *request = response->request;

	send_chunk(response);
	response->request = NULL;
	response->ended(response->context, true);
	evhttp_send_reply_end(request);
}

/* `reply` is the query's, or NULL if memory ran out. */
static void fail(struct response *response, json_t *reply)
{
	struct evhttp_request *request = response->request;
	const char *code = "failed", *message = "out of memory";
	char why[REQUEST_WHY_SIZE];
	int status;

	if (response->begun) {
		response->ended(response->context, false);
		return;
	}
	(void)json_unpack(reply, "{s{ssss}}", "error", "code", &code, "message", &message);
	status = strcmp(code, "bad_request") == 0 ? HTTP_BADREQUEST : HTTP_SERVUNAVAIL;
	snprintf(why, sizeof(why), "%s", message);
	response->request = NULL;
	response->ended(response->context, true);
	response_refuse(request, status, "%s", why);
}

static bool is_ok(const json_t *reply)
{
	return json_is_true(json_object_get(reply, "ok"));
}

/* Takes over `request`. The audience is applied to the rows, so the caller sees all. */
static int ask(struct response *response, json_t *request, int (*row)(void *, json_t *),
	       void (*done)(void *, json_t *))
{
	struct query_reader reader = { row, done, response };
	struct caller caller = { .uid = geteuid(), .sees_all = true };
	int r = -ENOMEM;

	query_free(response->query);
	response->query = NULL;
	if (request)
		r = query_start(response->backend, &caller, request, &reader, &response->query);
	json_decref(request);
	return r;
}

static int on_metrics_row(void *context, json_t *row)
{
	const json_t *text = json_object_get(row, "text");

	if (put(json_string_value(text), json_string_length(text), context) < 0)
		return -ENOMEM;
	send_if_full(context);
	return 0;
}

static void on_metrics_done(void *context, json_t *reply)
{
	if (is_ok(reply))
		succeed(context);
	else
		fail(context, reply);
}

static int start_metrics(struct response *response)
{
	json_t *request =
		json_pack("{sssbsO}", "op", "prometheus", "fresh", 1, "uids", response->audience);

	if (json_object_update(request, response->selection) < 0) {
		json_decref(request);
		return -ENOMEM;
	}
	return ask(response, request, on_metrics_row, on_metrics_done);
}

static int on_page_row(void *context, json_t *row)
{
	struct response *response = context;

	if (!audience_sees(response->audience, row))
		return 0;
	if (!page_row(&response->page, row))
		return -E2BIG;
	send_if_full(response);
	return 0;
}

static void on_page_done(void *context, json_t *reply);

static int ask_for_section(struct response *response)
{
	json_t *request = page_request(response->page_query, response->selection);

	/* The daemon would count rows that the audience does not see. */
	json_object_del(request, "limit");
	if (json_object_get(request, "pauses"))
		json_object_set_new(request, "pause_limit", json_integer(PAUSES_MAX));
	page_section(&response->page, response->page_query);
	return ask(response, request, on_page_row, on_page_done);
}

static void on_page_done(void *context, json_t *reply)
{
	struct response *response = context;

	if (!is_ok(reply) && !response->page.cut) {
		fail(response, reply);
		return;
	}
	page_section_end(&response->page, reply);
	if ((++response->page_query)->key) {
		if (ask_for_section(response) < 0)
			fail(response, NULL);
	} else if (page_end(&response->page)) {
		succeed(response);
	} else {
		fail(response, NULL);
	}
}

static int start_page(struct response *response)
{
	char host[256] = "";

	(void)gethostname(host, sizeof(host) - 1);
	response->page = (struct page){ .put = put, .context = response };
	response->page_query = page_queries;
	page_begin(&response->page, host, true);
	return ask_for_section(response);
}

static const struct route routes[] = {
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", start_metrics },
	{ "/", "text/html; charset=utf-8", start_page },
};

static const struct route *find_route(const char *path)
{
	for (size_t i = 0; path && i < sizeof(routes) / sizeof(routes[0]); i++)
		if (strcmp(routes[i].path, path) == 0)
			return &routes[i];
	return NULL;
}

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

/* Answers the request itself if it returns false. */
static bool read_selection(struct evhttp_request *request, json_t *selection)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
	struct evkeyvalq parameters;
	struct evkeyval *parameter;
	const char *fault = NULL;

	if (evhttp_parse_query_str(query ? query : "", &parameters) < 0) {
		response_refuse(request, HTTP_BADREQUEST, "expected a query of the form KEY=VALUE");
		return false;
	}
	TAILQ_FOREACH(parameter, &parameters, next) {
		char *key = evhttp_uridecode(parameter->key, 1, NULL);

		fault = add_parameter(selection, key ? key : parameter->key, parameter->value);
		free(key);
		if (fault) {
			response_refuse(request, HTTP_BADREQUEST, "%s %s", parameter->key, fault);
			break;
		}
	}
	evhttp_clear_headers(&parameters);
	return !fault;
}

/* Returns NULL if it has answered the request. */
static const struct route *route_request(struct evhttp_request *request)
{
	const struct route *route =
		find_route(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)));
	enum evhttp_cmd_type method = evhttp_request_get_command(request);

	if (!route) {
		response_refuse(request, HTTP_NOTFOUND, "statd serves /metrics and /");
	} else if (method == EVHTTP_REQ_GET) {
		return route;
	} else if (method == EVHTTP_REQ_HEAD) {
		add_headers(request, route->content_type);
		evhttp_send_reply(request, HTTP_OK, NULL, NULL);
	} else {
		evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
		response_refuse(request, HTTP_BADMETHOD, "statd takes only GET and HEAD");
	}
	return NULL;
}

struct response *response_start(const struct backend *backend, json_t *audience,
				struct evhttp_request *request, response_ended *ended,
				void *context)
{
	const struct route *route = route_request(request);
	struct response *response;

	if (!route)
		return NULL;
	response = malloc(sizeof(*response));
	if (!response) {
		response_refuse(request, HTTP_SERVUNAVAIL, "out of memory");
		return NULL;
	}
	*response = (struct response){ .backend = backend,
				       .route = route,
				       .audience = json_incref(audience),
				       .selection = json_object(),
				       .ended = ended,
				       .context = context,
				       .chunk = evbuffer_new() };
	if (read_selection(request, response->selection)) {
		if (response->chunk && route->start(response) == 0) {
			response->request = request;
			return response;
		}
		response_refuse(request, HTTP_SERVUNAVAIL, "out of memory");
	}
	response_free(response);
	return NULL;
}
