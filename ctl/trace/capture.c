/* ctl/trace/capture.c: copies a trace to its output in a thread, while `statctl run` waits. */
#include "ctl/trace/capture.h"

#include "ctl/cli/selection.h"
#include "ctl/trace/session.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct capture {
	struct trace_session *session;
	pthread_t thread;
};

static void *copy_trace(void *session)
{
	while (session_step(session))
		(void)poll(&(struct pollfd){ .fd = session_fd(session), .events = POLLIN }, 1, -1);
	/* If the output has failed, the program need not go on writing for it. */
	(void)shutdown(session_fd(session), SHUT_RDWR);
	return NULL;
}

static int start_thread(struct capture *capture)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&capture->thread, NULL, copy_trace, capture->session);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error ? fail("cannot start a thread for the trace: %s", strerror(error)) : 0;
}

static int make_request(const struct invocation *invocation, json_t *request)
{
	const char *pattern, *where = option_value(invocation, "trace-where");
	json_t *match = json_array();
	size_t position = 0;

	json_object_set_new(request, "match", match);
	while ((pattern = option_next(invocation, "trace", &position)))
		if (json_array_append_new(match, json_string(pattern)) < 0)
			return fail_usage(invocation, "--trace is not UTF-8");
	if (where && json_object_set_new(request, "where", json_string(where)) < 0)
		return fail_usage(invocation, "--trace-where is not UTF-8");
	return 0;
}

static int open_session(const struct invocation *invocation, const char *dir,
			struct trace_session **ret)
{
	const struct session_options options = { .dir = dir,
						 .format_option = "trace-format",
						 .path_option = "trace-output",
						 .fd = STDERR_FILENO };
	json_t *request = request_for("trace");
	int status = make_request(invocation, request);

	if (status == 0)
		status = session_open(invocation, &options, request, ret);
	json_decref(request);
	return status;
}

int capture_start(const struct invocation *invocation, const char *dir, struct capture **ret)
{
	struct capture *capture;
	int status;

	*ret = NULL;
	if (!option_given(invocation, "trace"))
		return 0;
	capture = must(calloc(1, sizeof(*capture)));
	status = open_session(invocation, dir, &capture->session);
	if (status == 0)
		status = start_thread(capture);
	if (status == 0) {
		*ret = capture;
		return 0;
	}
	if (capture->session)
		(void)session_close(capture->session, true);
	free(capture);
	return status;
}

int capture_finish(struct capture *capture)
{
	int status;

	if (!capture)
		return 0;
	session_stop(capture->session);
	pthread_join(capture->thread, NULL);
	status = session_close(capture->session, false);
	free(capture);
	return status;
}
