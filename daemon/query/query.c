#include "daemon/query/query.h"

#include "daemon/query/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH_OF_ROWS 2 /* The reply, and its list. */

struct query {
	struct scheduler *scheduler;
	struct task task;
	struct job *job; /* NULL when it is done. */
	struct query_reader reader;
	bool is_paused;
};

/* Hands over the rows that are whole. */
static int give_rows(const struct query *query)
{
	const struct emit *out = job_output(query->job);
	json_t *rows = json_object_get(emit_tree(out), "rows");
	size_t unfinished = emit_depth(out) > DEPTH_OF_ROWS ? 1 : 0;
	int r = 0;

	while (query->reader.row && r >= 0 && json_array_size(rows) > unfinished) {
		r = query->reader.row(query->reader.context, json_array_get(rows, 0));
		(void)json_array_remove(rows, 0);
	}
	return r;
}

static void finish(struct query *query, int error)
{
	struct emit *out = job_output(query->job);
	json_t *reply;

	if (error < 0 && emit_restart(out))
		op_emit_error(out, error, strerror(-error));
	reply = emit_failed(out) ? NULL : json_incref(emit_tree(out));
	job_free(query->job);
	query->job = NULL;
	query->reader.done(query->reader.context, reply);
	json_decref(reply);
}

static void run(void *context, uint64_t deadline)
{
	struct query *query = context;

	while (query->job && !query->is_paused) {
		enum job_status status = job_step(query->job);
		int r = status == JOB_BROKEN ? -ENOMEM : give_rows(query);

		if (r < 0 || status == JOB_DONE) {
			finish(query, r);
			return;
		}
		if (status != JOB_BUSY)
			return;
		if (daemon_now() >= deadline) {
			task_wake(query->scheduler, &query->task);
			return;
		}
	}
}

int query_start(const struct backend *backend, const struct caller *caller, json_t *request,
		const struct query_reader *reader, struct query **ret)
{
	struct query *query = calloc(1, sizeof(*query));
	struct job_host host = { .backend = backend, .caller = *caller };

	if (!query)
		return -ENOMEM;
	query->scheduler = backend->core->scheduler;
	query->task = (struct task){ .run = run, .context = query, .uid = caller->uid };
	query->reader = *reader;
	host.task = &query->task;
	query->job = job_from_json(&host, request);
	if (!query->job) {
		free(query);
		return -ENOMEM;
	}
	task_wake(query->scheduler, &query->task);
	*ret = query;
	return 0;
}

void query_pause(struct query *query, bool paused)
{
	query->is_paused = paused;
	if (!paused)
		task_wake(query->scheduler, &query->task);
}

void query_free(struct query *query)
{
	if (!query)
		return;
	task_cancel(query->scheduler, &query->task);
	job_free(query->job);
	free(query);
}
