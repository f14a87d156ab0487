/* ctl/trace/session.h: one trace, from the daemon's frames to the output. */
#pragma once

#include "ctl/cli/command.h"
#include "proto/trace/merge.h"

#include <jansson.h>

struct trace_session;

struct session_options {
	const char *dir;
	const char *format_option; /* The names of these options in the invocation. */
	const char *path_option;
	int fd;	     /* Gets the output if no path is given. */
	bool json;   /* No other format may be chosen. */
	bool advise; /* Print the daemon's warnings. */
};

/* Sends the request, to which it adds the format, and opens the output once the daemon has agreed.
 * Returns 0, or explains and returns the exit status. */
int session_open(const struct invocation *invocation, const struct session_options *options,
		 json_t *request, struct trace_session **ret);

/* These two print nothing, and may be called from another thread than the rest. */
int session_fd(const struct trace_session *session); /* For poll(). */
/* Handles what has come. Returns false once the trace has ended or failed. */
bool session_step(struct trace_session *session);

/* Asks for the end, which comes after all that has been written by now. */
void session_stop(struct trace_session *session);

struct session_state {
	uint64_t started_ns; /* 0 until the clients have been switched on. */
	uint64_t ended_ns;   /* 0 until the daemon has sent all. */
	const char *path;    /* Or NULL. */
	const struct merge_totals *totals;
};

const struct session_state *session_state(const struct trace_session *session);

/* Completes the output, says how much was traced and lost, and frees the session. With `quiet` it
 * speaks only of losses and failures. Returns the exit status. */
int session_close(struct trace_session *session, bool quiet);
