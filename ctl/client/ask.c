/* ctl/client/ask.c: sends a command's requests to the daemon or a saved run, and explains failures.
 */
#include "ctl/client/ask.h"

#include "ctl/cli/selection.h"
#include "ctl/client/saved_replay.h"

#include <errno.h>
#include <stdlib.h>

const char *ask_file(const struct invocation *invocation)
{
	return invocation->command->selection & SELECT_FILE ? option_value(invocation, "file")
							    : NULL;
}

static int open_file(const struct invocation *invocation, struct connection **ret)
{
	struct saved *saved = must(malloc(sizeof(*saved)));
	int status = saved_open(ask_file(invocation), saved);
	int64_t n_runs = (int64_t)json_array_size(saved->runs), run = n_runs == 1;

	if (status == 0)
		status = option_integer(invocation, "run", 1, n_runs, &run);
	if (status == 0 && run == 0)
		status = fail_usage(invocation, "%s has %zu runs: choose one with --run",
				    saved->path, (size_t)n_runs);
	if (status == 0) {
		*ret = replay_connect(saved, (size_t)run - 1, true);
		return 0;
	}
	saved_close(saved);
	free(saved);
	return status;
}

int ask_open(const struct invocation *invocation, struct connection **ret)
{
	char why[CONNECTION_WHY_SIZE];

	if (ask_file(invocation))
		return open_file(invocation, ret);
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
	if (invocation->json && ret->head && (r == -EINVAL || r == -EREMOTEIO || r == -ENOENT))
		(void)puts(ret->head);
	return r < 0 ? ask_end(ret) : 0;
}

int ask_json(const struct invocation *invocation, const json_t *request)
{
	struct stream stream;
	int status = ask_rows(invocation, request, &stream);

	if (status)
		return status;
	stream_copy(&stream, stdout);
	(void)putchar('\n');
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
