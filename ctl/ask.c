#include "ctl/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define REPLY_OK "{\"ok\":true,"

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

static int print_reply(struct connection *connection, const json_t *request)
{
	json_t *reply = NULL;
	const char *line = "";
	size_t length = 0;
	int r = connection_send(connection, request);

	if (r == 0)
		r = connection_receive_line(connection, request, &line, &length);
	if (r < 0)
		return r;
	/* Parsing a large reply would take far longer than all the rest. */
	if (strncmp(line, REPLY_OK, strlen(REPLY_OK)) != 0)
		r = connection_parse(connection, line, length, &reply);
	if (r != -EBADMSG)
		(void)puts(line);
	json_decref(reply);
	return r;
}

int ask(const struct invocation *invocation, const json_t *request, json_t **ret)
{
	struct connection *connection;
	int status = ask_open(invocation, &connection);

	*ret = NULL;
	if (status)
		return status;
	if (invocation->json)
		status = ask_status(connection, print_reply(connection, request));
	else
		status = ask_on(connection, request, ret);
	connection_close(connection);
	return status;
}
