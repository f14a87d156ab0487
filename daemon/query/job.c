/* The life of a request: check, harvest, open, wait out `for`, rows, tail. */
#include "daemon/query/job.h"

#include "base/table.h"
#include "daemon/source/harvest.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef enum job_status step_function(struct job *job);

struct job {
	struct job_host host;
	struct request parsed; /* Of a job that was made from a line. */
	struct op_call call;
	const struct op *op;
	struct emit *out;    /* The JSON reply, if there is one. */
	step_function *step; /* What comes next. */
	int error;	     /* For step_error(). */
	bool is_interrupted;

	bool is_waiting;
	struct harvest_wait harvest;
	struct event *interval;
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
	(void)stale;
	resume(context);
}

static void on_woken(struct op_call *call)
{
	resume(CONTAINER_OF(call, struct job, call));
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
		.threads = job->call.request->by == REQUEST_BY_THREAD || job->op->reads_threads,
	};
	harvest_fresh(job->host.backend->harvest, &job->harvest);
	return then(job, step);
}

static enum job_status step_done(struct job *job)
{
	return job->out && emit_failed(job->out) ? JOB_BROKEN : JOB_DONE;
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
	return then(job, job->out ? step_error : step_done);
}

static enum job_status step_stream(struct job *job)
{
	(void)job;
	return JOB_STREAMING;
}

static enum job_status step_tail(struct job *job)
{
	if (job->call.op->tail)
		job->call.op->tail(&job->call, job->out);
	emit_end(job->out);
	if (emit_failed(job->out))
		return fail(job, -ENOMEM);
	job->step = job->op->takes_over ? step_stream : step_done;
	return job->step(job);
}

static enum job_status step_rows(struct job *job)
{
	int r = op_next(&job->call);

	job->is_waiting = r == OP_WAITS;
	if (r != 0)
		return r < 0 ? fail(job, r) : then(job, step_rows);
	if (!job->out)
		return then(job, step_done);
	emit_end(job->out);
	return then(job, step_tail);
}

void job_emit_head(const struct op_call *call, struct emit *out)
{
	const struct harvest *harvest = call->backend->harvest;
	struct timespec wall;
	int64_t ms;

	(void)clock_gettime(CLOCK_REALTIME, &wall);
	ms = (int64_t)wall.tv_sec * 1000 + wall.tv_nsec / 1000000;
	emit_object(out, NULL);
	emit_bool(out, "ok", true);
	emit_real(out, "time", (double)ms / 1000);
	emit_int(out, "stale", call->request->fresh || !harvest ? 0 : harvest_unread(harvest));
}

static enum job_status step_head(struct job *job)
{
	bool has_rows = job->op->rows;

	if (!job->out)
		return then(job, has_rows ? step_rows : step_done);
	job_emit_head(&job->call, job->out);
	if (!has_rows)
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
	uint64_t length = job->is_interrupted ? 0 : job->call.request->for_ns;

	job->interval = evtimer_new(job->host.backend->core->base, on_interval_end, job);
	if (!job->interval || daemon_set_timer(job->interval, length) < 0)
		return fail(job, -ENOMEM);
	job->is_waiting = true;
	return then(job, step_end_interval);
}

static bool has_interval(const struct job *job)
{
	return job->call.request->for_ns > 0 && !job->op->takes_over;
}

static enum job_status step_open(struct job *job)
{
	const struct op *op = job->op;
	bool has_cursor = op->rows || op->takes_over;
	int r;

	if (has_cursor && job->host.admit && !job->host.admit(job->host.task->context))
		return fail(job,
			    op_fail(&job->call, -EBUSY,
				    "too many of this user's requests are being answered at once; "
				    "try again, or raise limits.queries_per_user"));
	r = op_open(&job->call, op);
	if (r < 0)
		return fail(job, r);
	/* With no step between, so that a stream's first line is written before any tick runs. */
	return has_interval(job) ? start_interval(job) : step_head(job);
}

static enum job_status step_begin(struct job *job)
{
	if (job->call.request->fresh || job->op->always_fresh || has_interval(job))
		return after_harvest(job, step_open);
	return then(job, step_open);
}

/* It has done its work by arriving. One that comes late must not get a reply of its own. */
static enum job_status stop(struct job *job)
{
	const char *key;
	json_t *value;

	json_object_foreach(job->parsed.json, key, value)
		if (strcmp(key, "op") != 0 && !json_is_null(value))
			return fail(job,
				    op_fail(&job->call, -EINVAL,
					    "%.64s: not a key of \"stop\", which takes none", key));
	return then(job, step_done);
}

static enum job_status step_check(struct job *job)
{
	int r;

	if (strcmp(job->parsed.op, "stop") == 0)
		return stop(job);
	job->op = op_find(job->host.backend, job->parsed.op);
	if (!job->op)
		return fail(job, op_fail_unknown(&job->call));
	if (job->op->takes_over && !job->host.stream)
		return fail(job, op_fail(&job->call, -EINVAL, "op: only for the socket"));
	r = request_check_keys(&job->parsed, job->op->keys, job->call.why);
	if (r < 0)
		return fail(job, r);
	if (job->op->takes_over)
		job->call.stream = job->host.stream;
	return step_begin(job);
}

struct job *job_for_sink(const struct job_host *host, const struct op *op,
			 const struct request *request, struct row_sink sink)
{
	struct job *job = malloc(sizeof(*job));

	if (job)
		*job = (struct job){
			.host = *host,
			.call = { host->backend, request, host->caller, .sink = sink,
				  .wake = on_woken },
			.op = op,
			.step = step_begin,
		};
	return job;
}

static struct job *json_job_new(const struct job_host *host)
{
	struct emit *out = emit_new_text();
	struct job *job = out ? job_for_sink(host, NULL, NULL, op_json_sink(out)) : NULL;

	if (!job) {
		emit_free(out);
		return NULL;
	}
	job->out = out;
	job->call.request = &job->parsed;
	return job;
}

struct job *job_from_line(const struct job_host *host, const char *line, size_t size)
{
	struct job *job = json_job_new(host);

	if (!job)
		return NULL;
	job->error = request_parse(line, size, &job->parsed, job->call.why);
	job->step = job->error < 0 ? step_error : step_check;
	return job;
}

struct job *job_refusal(const struct job_host *host, int error, const char *why)
{
	struct job *job = json_job_new(host);

	if (job)
		(void)fail(job, op_fail(&job->call, error, "%s", why));
	return job;
}

void job_free(struct job *job)
{
	if (!job)
		return;
	harvest_cancel(&job->harvest);
	if (job->interval)
		event_free(job->interval);
	op_close(&job->call);
	request_done(&job->parsed);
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

struct op_call *job_call(struct job *job)
{
	return &job->call;
}

int job_error(const struct job *job)
{
	return job->error;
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
	return job->call.op;
}

bool job_changes(const struct job *job)
{
	return job->step == step_check || (job->op && job->op->changes);
}
