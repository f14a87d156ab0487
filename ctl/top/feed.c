/* ctl/top/feed.c: sends top's requests, and collects the replies as they come. */
#include "ctl/top/feed.h"

#include "ctl/cli/interrupt.h"

#include <errno.h>
#include <stdio.h>

void feed_close(struct feed *feed)
{
	connection_close(feed->connection);
	feed->connection = NULL;
	json_decref(feed->replies);
	feed->replies = NULL;
}

static void give_up(struct feed *feed, const char *why)
{
	snprintf(feed->why, sizeof(feed->why), "%s", why);
	feed_close(feed);
}

void feed_ask(struct feed *feed, const json_t *requests)
{
	const json_t *request;
	size_t i;

	if (!feed->connection && connection_open(feed->dir, &feed->connection, feed->why) < 0)
		return;
	feed->replies = json_array();
	feed->n_asked = json_array_size(requests);
	feed->asked_ns = monotonic_ns();
	json_array_foreach(requests, i, request) {
		if (connection_send(feed->connection, request) < 0) {
			give_up(feed, connection_error(feed->connection));
			return;
		}
	}
}

json_t *feed_read(struct feed *feed)
{
	json_t *replies = feed->replies;

	if (!replies)
		return NULL;
	while (json_array_size(replies) < feed->n_asked) {
		const char *line;
		size_t length;
		int r = connection_read_line(feed->connection, 0, &line, &length);

		if (r == -ETIMEDOUT || r == -EINTR)
			return NULL;
		if (r < 0) {
			give_up(feed, connection_error(feed->connection));
			return NULL;
		}
		if (json_array_append_new(replies, json_loadb(line, length, 0, NULL)) < 0) {
			give_up(feed, "the daemon's reply is not JSON");
			return NULL;
		}
	}
	feed->replies = NULL;
	return replies;
}
