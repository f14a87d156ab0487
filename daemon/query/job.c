#include "daemon/query/job.h"

#include "daemon/source/harvest.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef enum job_status step_function(struct job *job);

struct job {
	struct job_host host;
	struct request request;
	struct op_call call;
	const struct op *op;
	struct emit *out;
	step_function *step; /* What comes next. */
	int error;	     /* For step_error(). */
	bool is_open;
	bool is_interrupted;

	bool is_waiting;
	struct harvest_wait harvest;
	struct event *interval;
	uint32_t stale;
};

static enum job_status then(struct job *job, step_function *step)
{
	job->step = step;
	return job->is_waiting ? JOB_WAITING : JOB_BUSY;
}

static void resume(struct job *job)
{
	job->is_waiting = false;
	task_wake(job->host.backend->core->scheduler, job->host.task);
}

static void on_harvested(void *context, uint32_t stale)
{
	struct job *job = context;

	job->stale = stale;
	resume(job);
}

static void on_interval_end(evutil_socket_t fd, short what, void *job)
{
	(void)fd, (void)what;
	resume(job);
}

static enum job_status after_harvest(struct job *job, step_function *step)
{
	job->is_waiting = true;
	job->harvest = (struct harvest_wait){
		.done = on_harvested,
		.context = job,
		.threads = job->request.by == REQUEST_BY_THREAD || op_shows_threads(job->op),
	};
	harvest_fresh(job->host.backend->harvest, &job->harvest);
	return then(job, step);
}

static enum job_status step_done(struct job *job)
{
	return emit_failed(job->out) ? JOB_BROKEN : JOB_DONE;
}

static enum job_status step_error(struct job *job)
{
	if (!emit_restart(job->out))
		return JOB_BROKEN;
	op_emit_error(job->out, job->error, *job->call.why ? job->call.why : strerror(-job->error));
	job->step = step_done;
	return step_done(job);
}

static enum job_status fail(struct job *job, int error)
{
	job->error = error;
	return then(job, step_error);
}

static enum job_status step_stream(struct job *job)
{
	(void)job;
	return JOB_STREAMING;
}

static enum job_status step_tail(struct job *job)
{
	if (job->op->tail)
		job->op->tail(&job->call, job->out);
	emit_end(job->out);
	if (emit_failed(job->out))
		return fail(job, -ENOMEM);
	job->step = job->op->takes_over ? step_stream : step_done;
	return job->step(job);
}

static enum job_status step_rows(struct job *job)
{
	int r = op_next(&job->call);

	if (r < 0 || emit_failed(job->out))
		return fail(job, r < 0 ? r : -ENOMEM);
	if (r > 0)
		return JOB_BUSY;
	emit_end(job->out);
	return then(job, step_tail);
}

static enum job_status step_head(struct job *job)
{
	struct timespec wall;
	int64_t ms;

	(void)clock_gettime(CLOCK_REALTIME, &wall);
	ms = (int64_t)wall.tv_sec * 1000 + wall.tv_nsec / 1000000;
	emit_object(job->out, NULL);
	emit_bool(job->out, "ok", true);
	emit_real(job->out, "time", (double)ms / 1000);
	emit_int(job->out, "stale", job->stale);
	if (!(job->op->next || job->op->rows) || job->op->takes_over)
		return step_tail(job);
	emit_list(job->out, "rows");
	return then(job, step_rows);
}

static enum job_status step_finish(struct job *job)
{
	int r = op_finish(&job->call);

	return r < 0 ? fail(job, r) : step_head(job);
}

static enum job_status step_end_interval(struct job *job)
{
	return after_harvest(job, step_finish);
}

static enum job_status start_interval(struct job *job)
{
	uint64_t length = job->is_interrupted ? 0 : job->request.for_ns;

	job->interval = evtimer_new(job->host.backend->core->base, on_interval_end, job);
	if (!job->interval || daemon_set_timer(job->interval, length) < 0)
		return fail(job, -ENOMEM);
	job->is_waiting = true;
	return then(job, step_end_interval);
}

static bool has_interval(const struct job *job)
{
	return job->request.for_ns > 0 && !job->op->takes_over;
}

static enum job_status step_open(struct job *job)
{
	const struct op *op = job->op;
	bool has_cursor = op->next || op->rows || op->takes_over;
	int r;

	if (has_cursor && job->host.admit && !job->host.admit(job->host.task->context))
		return fail(job,
			    op_fail(&job->call, -EBUSY,
				    "too many of this user's requests are being answered at once; "
				    "try again, or raise limits.queries_per_user"));
	r = op_open(&job->call, op);
	if (r < 0)
		return fail(job, r);
	job->is_open = true;
	/* With no step between, so that a stream's first line is written before any tick runs. */
	return has_interval(job) ? start_interval(job) : step_head(job);
}

static enum job_status step_begin(struct job *job)
{
	int r;

	/* It has done its work by arriving. One that comes late must not get a reply of its own. */
	if (job->host.stream && strcmp(job->request.op, "stop") == 0)
		return then(job, step_done);
	job->op = op_find(job->request.op);
	if (!job->op)
		return fail(job, op_fail_unknown(&job->call));
	if (job->op->takes_over && !job->host.stream)
		return fail(job, op_fail(&job->call, -EINVAL, "op: only for the socket"));
	r = request_check_keys(&job->request, job->op->keys ? job->op->keys : "", job->call.why);
	if (r < 0)
		return fail(job, r);
	if (job->op->takes_over)
		job->call.stream = job->host.stream;
	if (job->request.fresh || job->op->always_fresh || has_interval(job))
		return after_harvest(job, step_open);
	return then(job, step_open);
}

static struct job *job_new(const struct job_host *host)
{
	struct job *job = calloc(1, sizeof(*job));

	if (job)
		job->out = host->stream ? emit_new_text() : emit_new_tree();
	if (!job || !job->out) {
		free(job);
		return NULL;
	}
	job->host = *host;
	job->call.backend = host->backend;
	job->call.caller = host->caller;
	job->call.request = &job->request;
	job->call.sink = op_json_sink(job->out);
	return job;
}

static struct job *begin_unless(struct job *job, int error)
{
	job->error = error;
	job->step = error < 0 ? step_error : step_begin;
	return job;
}

struct job *job_from_line(const struct job_host *host, const char *line, size_t size)
{
	struct job *job = job_new(host);

	return job ? begin_unless(job, request_parse(line, size, &job->request, job->call.why))
		   : NULL;
}

struct job *job_from_json(const struct job_host *host, json_t *request)
{
	struct job *job = job_new(host);

	return job ? begin_unless(job, request_from_json(request, &job->request, job->call.why))
		   : NULL;
}

struct job *job_refusal(const struct job_host *host, int error, const char *why)
{
	struct job *job = job_new(host);

	return job ? begin_unless(job, op_fail(&job->call, error, "%s", why)) : NULL;
}

void job_free(struct job *job)
{
	if (!job)
		return;
	harvest_cancel(&job->harvest);
	if (job->interval)
		event_free(job->interval);
	op_close(&job->call);
	request_done(&job->request);
	emit_free(job->out);
	free(job);
}

enum job_status job_step(struct job *job)
{
	return job->is_waiting ? JOB_WAITING : job->step(job);
}

struct emit *job_output(const struct job *job)
{
	return job->out;
}

void job_interrupt(struct job *job)
{
	bool is_stream = job->step == step_stream;

	if (job->is_interrupted || !job->op || (job->op->takes_over && !is_stream))
		return;
	job->is_interrupted = true;
	if (is_stream && job->op->stop) {
		job->op->stop(&job->call);
	} else if (is_stream) {
		stream_end(job->call.stream);
	} else if (job->step == step_end_interval) {
		(void)evtimer_del(job->interval);
		resume(job);
	}
}

void job_drained(struct job *job)
{
	if (job->step == step_stream && job->op->drained)
		job->op->drained(&job->call);
}

bool job_has_cursor(const struct job *job)
{
	return job->is_open;
}

bool job_changes(const struct job *job)
{
	return job->step == step_begin || (job->op && op_changes(job->op));
}
