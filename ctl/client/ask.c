#include "ctl/client/ask.h"

#include <errno.h>
#include <stdlib.h>

int ask_open(const struct invocation *invocation, struct connection **ret)
{
	char why[CONNECTION_WHY_SIZE];

	return connection_open(invocation->dir, ret, why) < 0 ? fail("%s", why) : 0;
}

int ask_status(const struct connection *connection, int r)
{
	if (r >= 0)
		return 0;
	notice("%s", connection_error(connection));
	return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}

int ask_on(struct connection *connection, const json_t *request, json_t **ret)
{
	return ask_status(connection, connection_call(connection, request, ret));
}

int ask_end(struct stream *stream)
{
	int status = ask_status(stream->connection, stream_close(stream));

	connection_close(stream->connection);
	return status;
}

int ask_rows(const struct invocation *invocation, const json_t *request, struct stream *ret)
{
	struct connection *connection;
	int r, status = ask_open(invocation, &connection);

	if (status)
		return status;
	r = stream_open(ret, connection, request);
	if (invocation->json && ret->head && (r == -EINVAL || r == -EREMOTEIO))
		(void)puts(ret->head);
	return r < 0 ? ask_end(ret) : 0;
}

int ask_json(const struct invocation *invocation, const json_t *request)
{
	struct stream stream;
	int status = ask_rows(invocation, request, &stream);

	if (status)
		return status;
	(void)fputs(stream.head, stdout);
	while (stream_next_text(&stream)) {
		(void)fputs(stream.n_rows > 1 ? "," : "", stdout);
		(void)fwrite(stream.text, 1, stream.length, stdout);
	}
	(void)puts(stream.tail ? stream.tail : "");
	return ask_end(&stream);
}

int ask(const struct invocation *invocation, const json_t *request, json_t **ret)
{
	struct connection *connection;
	int status;

	*ret = NULL;
	if (invocation->json)
		return ask_json(invocation, request);
	status = ask_open(invocation, &connection);
	if (status)
		return status;
	status = ask_on(connection, request, ret);
	connection_close(connection);
	return status;
}
