/* Steps a job as a task of the scheduler, for a reader that is not a connection. */
#include "daemon/query/query.h"

#include "daemon/query/job.h"

#include <stdlib.h>
#include <unistd.h>

struct query {
	struct scheduler *scheduler;
	struct task task;
	struct job *job;
	struct query_reader reader;
	bool is_paused, is_done;
};

static void run(void *context, uint64_t deadline)
{
	struct query *query = context;
	enum job_status status = JOB_BUSY;

	while (status == JOB_BUSY && !query->is_paused && !query->is_done) {
		status = job_step(query->job);
		if (status == JOB_BUSY && daemon_now() >= deadline) {
			task_wake(query->scheduler, &query->task);
			return;
		}
	}
	if (status == JOB_DONE) {
		query->is_done = true;
		query->reader.done(query->reader.sink.context, job_call(query->job),
				   job_error(query->job));
	}
}

struct query *query_start(const struct backend *backend, const struct op *op,
			  const struct request *request, struct query_reader reader)
{
	struct query *query = calloc(1, sizeof(*query));
	struct job_host host = { .backend = backend,
				 .caller = { .uid = geteuid(), .sees_all = true } };

	if (!query)
		return NULL;
	query->scheduler = backend->core->scheduler;
	query->task = (struct task){ .run = run, .context = query, .uid = host.caller.uid };
	query->reader = reader;
	host.task = &query->task;
	query->job = job_for_sink(&host, op, request, reader.sink);
	if (!query->job) {
		free(query);
		return NULL;
	}
	task_wake(query->scheduler, &query->task);
	return query;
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
