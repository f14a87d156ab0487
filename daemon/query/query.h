/* daemon/query/query.h: runs an op for a reader inside the daemon, in slices between ticks. */
#pragma once

#include "daemon/query/op.h"

struct query;

struct query_reader {
	struct row_sink sink;
	/* Called once, from the event loop, with the sink's context. `error` is 0, and the call is
	 * still open; or a negative errno, and call->why may say more. It may call query_free(). */
	void (*done)(void *context, struct op_call *call, int error);
};

/* The query sees every user that the request's `uids` admits. It borrows the request until it is
 * freed. Returns NULL if there is no memory. */
struct query *query_start(const struct backend *backend, const struct op *op,
			  const struct request *request, struct query_reader reader);
/* For a reader that is behind: few rows follow a pause. May be called from the sink. */
void query_pause(struct query *query, bool paused);
/* Needed after done(), and cancels before it, but not from the sink. Accepts NULL. */
void query_free(struct query *query);
