/* daemon/query/query.h: asks an op from inside the daemon, in slices, as the socket would. */
#pragma once

#include "daemon/query/op.h"

struct query;

struct query_reader {
	/* Gets each row, borrowed, and returns 0 to go on or a negative errno. If this is NULL, the
	 * rows are gathered in the reply. */
	int (*row)(void *context, json_t *row);
	/* Gets the reply, borrowed; it may be {"ok":false,...}, or NULL if memory ran out. Called
	 * once, from the event loop. It may call query_free(). */
	void (*done)(void *context, json_t *reply);
	void *context;
};

/* Borrows the request during the call. Returns 0 or -ENOMEM; other errors come as a reply. */
int query_start(const struct backend *backend, const struct caller *caller, json_t *request,
		const struct query_reader *reader, struct query **ret);
/* For a reader that is behind: few rows follow a pause. May be called from row(). */
void query_pause(struct query *query, bool paused);
/* Needed after done(), and cancels before it, but not from row(). Accepts NULL. */
void query_free(struct query *query);
