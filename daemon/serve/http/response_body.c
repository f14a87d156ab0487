/* Chunks, and gzip by zlib. */
#include "daemon/serve/http/response_body.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#define CHUNK_SIZE 16384
#define BACKLOG_SIZE 262144
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
/* The last of zlib's quick levels. The default one takes twice the time. */
#define GZIP_LEVEL 3

struct response_body {
	struct evhttp_request *request;
	void (*drained)(struct evhttp_connection *, void *);
	void *context;
	struct evbuffer *chunk;
	bool has_begun;
	bool is_gzip;
	z_stream gzip;
};

struct response_body *response_body_new(struct evhttp_request *request, bool gzip,
					void (*drained)(struct evhttp_connection *, void *),
					void *context)
{
	struct response_body *body = malloc(sizeof(*body));

	if (!body)
		return NULL;
	*body = (struct response_body){ request, drained, context, .chunk = evbuffer_new() };
	body->is_gzip = gzip && deflateInit2(&body->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
					     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
	if (body->chunk && body->is_gzip == gzip)
		return body;
	response_body_free(body);
	return NULL;
}

void response_body_free(struct response_body *body)
{
	if (!body)
		return;
	if (body->is_gzip)
		(void)deflateEnd(&body->gzip);
	if (body->chunk)
		evbuffer_free(body->chunk);
	free(body);
}

static void send_chunk(struct response_body *body)
{
	if (!body->has_begun && body->is_gzip)
		evhttp_add_header(evhttp_request_get_output_headers(body->request),
				  "Content-Encoding", "gzip");
	if (!body->has_begun)
		evhttp_send_reply_start(body->request, HTTP_OK, NULL);
	body->has_begun = true;
	evhttp_send_reply_chunk_with_cb(body->request, body->chunk, body->drained, body->context);
}

static int add_compressed(struct response_body *body, const void *data, size_t size, int flush)
{
	unsigned char out[CHUNK_SIZE];

	body->gzip.next_in = data;
	body->gzip.avail_in = (uInt)size;
	do {
		body->gzip.next_out = out;
		body->gzip.avail_out = sizeof(out);
		(void)deflate(&body->gzip, flush);
		if (evbuffer_add(body->chunk, out, sizeof(out) - body->gzip.avail_out) < 0)
			return -ENOMEM;
	} while (body->gzip.avail_out == 0);
	return 0;
}

int response_body_add(struct response_body *body, const void *data, size_t size)
{
	if ((body->is_gzip ? add_compressed(body, data, size, Z_NO_FLUSH)
			   : evbuffer_add(body->chunk, data, size)) < 0)
		return -ENOMEM;
	if (evbuffer_get_length(body->chunk) >= CHUNK_SIZE)
		send_chunk(body);
	return 0;
}

int response_body_flush(struct response_body *body)
{
	if (body->is_gzip && add_compressed(body, NULL, 0, Z_FINISH) < 0)
		return -ENOMEM;
	send_chunk(body);
	return 0;
}

bool response_body_has_begun(const struct response_body *body)
{
	return body->has_begun;
}

bool response_body_is_behind(const struct response_body *body)
{
	struct bufferevent *socket =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(body->request));

	return evbuffer_get_length(bufferevent_get_output(socket)) > BACKLOG_SIZE;
}
