/* daemon/query/job.h: takes one request through its op, a step at a time, with the waits between.
 */
#pragma once

#include "daemon/core/scheduler.h"
#include "daemon/query/op.h"

struct job;

/* What a job needs from whoever drives it. All is borrowed. */
struct job_host {
	const struct backend *backend;
	struct caller caller;
	struct task *task;     /* Woken when a wait is over. */
	struct stream *stream; /* NULL if no op may take over. */
	/* Optional: whether a cursor may be opened now. It gets the task's context. */
	bool (*admit)(void *context);
};

enum job_status {
	JOB_BUSY,      /* Step again. */
	JOB_WAITING,   /* Step again when the task is woken. */
	JOB_STREAMING, /* The op has the connection. */
	JOB_DONE,
	JOB_BROKEN, /* It failed after part of the reply had been taken, or memory ran out. */
};

/* Each returns NULL only if memory runs out. These two write a JSON reply to job_output(); a bad
 * request is a job too, whose reply says why. */
struct job *job_from_line(const struct job_host *host, const char *line, size_t size);
struct job *job_refusal(const struct job_host *host, int error, const char *why);
/* This one borrows the request, gives its rows to the sink, and leaves any error in job_error(). */
struct job *job_for_sink(const struct job_host *host, const struct op *op,
			 const struct request *request, struct row_sink sink);
void job_free(struct job *job); /* At any point. Accepts NULL. */

enum job_status job_step(struct job *job);
struct emit *job_output(const struct job *job);
struct op_call *job_call(struct job *job);
int job_error(const struct job *job);
/* Opens a JSON reply, and writes the members that every one has. */
void job_emit_head(const struct op_call *call, struct emit *out);

/* Ends the interval of `for`, or asks a stream to end. Any other job goes on. */
void job_interrupt(struct job *job);
/* Tells a stream that its buffer is empty. */
void job_drained(struct job *job);

bool job_has_cursor(const struct job *job);
/* Whether it must be carried out even if nobody will read the reply. */
bool job_changes(const struct job *job);
