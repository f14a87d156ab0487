/* ctl/trace/session.c: asks for a trace, and hands the records of the daemon's frames to the
 * output. */
#include "ctl/trace/session.h"

#include "base/units.h"
#include "ctl/client/connection.h"
#include "ctl/trace/output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#define READ_SIZE (256u << 10)
#define REPLY_TIMEOUT_MS 30000

static const struct trace_format *const formats[] = { &format_json, &format_perfetto, &format_ctf };
#define FORMATS (sizeof(formats) / sizeof(formats[0]))

struct trace_session {
	struct connection *connection;
	struct buffer input; /* Starts with a frame, so that it is aligned. */
	struct merge *merge;
	struct trace_output output;
	struct session_state state;
	uint64_t last_ns; /* Of the latest record. */
	int error;	  /* In reading. */
};

static bool has_ending(const char *path, const char *endings)
{
	for (const char *space; (space = strchr(endings, ' ')); endings = space + 1) {
		size_t length = (size_t)(space - endings);

		if (strlen(path) >= length &&
		    memcmp(path + strlen(path) - length, endings, length) == 0)
			return true;
	}
	return false;
}

static int choose_output(const struct invocation *invocation, const struct session_options *options,
			 struct trace_output *ret)
{
	const char *path = option_value(invocation, options->path_option);
	const char *names[FORMATS + 1] = { NULL };
	int chosen = 0, status;

	*ret = (struct trace_output){ .path = path, .fd = options->fd };
	if (path && strcmp(path, "-") == 0)
		*ret = (struct trace_output){ .fd = fileno(stdout) };
	for (size_t i = 0; i < FORMATS; i++) {
		names[i] = formats[i]->name;
		if (path && has_ending(path, formats[i]->endings))
			chosen = (int)i;
	}
	status = option_choice(invocation, options->format_option, names, &chosen);
	ret->format = formats[chosen];
	if (status == 0 && options->json && ret->format != &format_json)
		return fail_usage(invocation, "the ending of %s asks for %s, not for --json", path,
				  ret->format->name);
	if (status == 0 && ret->format->open && !ret->path)
		return fail_usage(invocation, "a %s trace is a directory: name it with --%s",
				  ret->format->name, options->path_option);
	return status;
}

static int accept_reply(struct trace_session *session, const json_t *reply, bool advise)
{
	const json_t *warning;
	size_t i;

	if (json_integer_value(json_object_get(reply, "frame_version")) != FRAME_VERSION)
		return fail("the daemon is of another version than statctl: restart it");
	session->output.from_ns = (uint64_t)json_integer_value(json_object_get(reply, "from_ns"));
	json_array_foreach(json_object_get(reply, "warnings"), i, warning)
		if (advise && json_is_string(warning))
			notice("%s", json_string_value(warning));
	return 0;
}

/* Not by ask_on(), which would take "for" as the time until the first line. */
static int begin(struct trace_session *session, const struct invocation *invocation,
		 const json_t *request, bool advise)
{
	const char *line = NULL, *code = "", *message = "the daemon's reply makes no sense";
	int r = connection_send(session->connection, request), status;
	json_t *reply;
	size_t length = 0;

	if (r == 0)
		r = connection_read_line(session->connection, REPLY_TIMEOUT_MS, &line, &length);
	if (r < 0)
		return fail("%s", connection_error(session->connection));
	reply = json_loadb(line, length, 0, NULL);
	(void)json_unpack(reply, "{s:{s:s,s:s}}", "error", "code", &code, "message", &message);
	if (json_is_true(json_object_get(reply, "ok")))
		status = accept_reply(session, reply, advise);
	else if (strcmp(code, "bad_request") == 0)
		status = fail_usage(invocation, "%s", message);
	else
		status = fail("%s", message);
	json_decref(reply);
	return status;
}

static void session_free(struct trace_session *session)
{
	connection_close(session->connection);
	merge_free(session->merge);
	buffer_done(&session->input);
	free(session);
}

static int open_output(struct trace_session *session)
{
	const char *buffered;
	size_t size = connection_take_buffered(session->connection, &buffered);
	int r = output_open(&session->output);

	if (r == -ENOTEMPTY)
		return fail("cannot write to %s: it holds other files than a trace of ours",
			    session->output.path);
	if (r < 0)
		return fail("cannot write to %s: %s", session->output.path, strerror(-r));
	if (size > 0)
		buffer_add(&session->input, buffered, size);
	return 0;
}

int session_open(const struct invocation *invocation, const struct session_options *options,
		 json_t *request, struct trace_session **ret)
{
	struct trace_session *session = must(calloc(1, sizeof(*session)));
	char why[CONNECTION_WHY_SIZE];
	int status = choose_output(invocation, options, &session->output);

	json_object_set_new(request, "format", json_string("binary"));
	if (status == 0 && merge_new(&session->merge) < 0)
		status = fail("out of memory");
	if (status == 0 && connection_open(options->dir, &session->connection, why) < 0)
		status = fail("%s", why);
	if (status == 0)
		status = begin(session, invocation, request, options->advise);
	if (status == 0)
		status = open_output(session);
	if (status != 0) {
		session_free(session);
		return status;
	}
	session->state.path = session->output.path;
	session->state.totals = merge_totals(session->merge);
	*ret = session;
	return 0;
}

int session_fd(const struct trace_session *session)
{
	return connection_fd(session->connection);
}

const struct session_state *session_state(const struct trace_session *session)
{
	return &session->state;
}

static int take_frame(struct trace_session *session, const struct frame *frame)
{
	int r = merge_feed(session->merge, frame);
	const struct shm_trace *record;
	struct chunk_view *view;

	if (frame->type == FRAME_START)
		session->state.started_ns = frame->time ? frame->time : 1;
	if (frame->type == FRAME_END)
		session->state.ended_ns = frame->time;
	while (!session->output.error && (record = merge_next(session->merge, &view))) {
		output_add(&session->output, view, record);
		session->last_ns = record->time;
	}
	return r;
}

static int take_frames(struct trace_session *session)
{
	struct buffer *input = &session->input;
	size_t used = 0;
	int r = 0;

	while (r == 0 && input->size - used >= sizeof(struct frame)) {
		const struct frame *frame = (const struct frame *)(input->data + used);

		if (frame->size < sizeof(*frame) || frame->size > FRAME_SIZE_MAX || frame->size % 8)
			return -EBADMSG;
		if (frame->size > input->size - used)
			break;
		r = take_frame(session, frame);
		used += frame->size;
	}
	memmove(input->data, input->data + used, input->size - used);
	input->size -= used;
	return r;
}

static int receive(struct trace_session *session)
{
	struct buffer *input = &session->input;
	ssize_t size;
	int error, r;

	size = recv(session_fd(session), buffer_reserve(input, READ_SIZE), READ_SIZE, MSG_DONTWAIT);
	error = size < 0 ? errno : ECONNRESET;
	if (size > 0)
		input->size += (size_t)size;
	r = take_frames(session);
	if (r < 0 || size > 0 || session->state.ended_ns || error == EAGAIN || error == EINTR)
		return r;
	return -error;
}

bool session_step(struct trace_session *session)
{
	session->error = receive(session);
	output_flush(&session->output);
	return !session->error && !session->output.error && !session->state.ended_ns;
}

void session_stop(struct trace_session *session)
{
	static const char stop[] = "{\"op\":\"stop\"}\n";

	/* If the daemon has gone, the next step finds that out. */
	(void)send(session_fd(session), stop, sizeof(stop) - 1, MSG_NOSIGNAL);
}

static void report_losses(const struct merge_totals *totals)
{
	static const char *const reasons[LOSSES] = {
		[LOSS_WRITER] = "a thread wrote more between two harvests than it can hold",
		[LOSS_READER] =
			"the output was not taken fast enough; see reader_buffer in statd.conf",
		[LOSS_LATE] = "their thread was stopped while it wrote them, or its clock is off",
		[LOSS_DAMAGED] = "a client's memory was damaged",
	};
	char count[UNITS_SIZE];

	for (size_t i = 0; i < LOSSES; i++)
		if (totals->lost[i])
			notice("%s records were lost: %s",
			       units_integer(count, (int64_t)totals->lost[i]), reasons[i]);
}

int session_close(struct trace_session *session, bool quiet)
{
	const char *path = session->output.path;
	uint64_t delivered, ended_ns = session->state.ended_ns;
	char count[UNITS_SIZE];
	int r, status = 0;

	/* Even without its end, what has come is written, and the file is completed. */
	(void)take_frame(session, &(struct frame){ .type = FRAME_END });
	r = output_close(&session->output, ended_ns ? ended_ns : session->last_ns);
	delivered = session->state.totals->delivered;
	if (r == 0 && !quiet)
		notice("traced %s record%s%s%s", units_integer(count, (int64_t)delivered),
		       delivered == 1 ? "" : "s", path ? " to " : "", path ? path : "");
	report_losses(session->state.totals);
	if (r < 0 && r != -EPIPE)
		status = fail("cannot write the trace to %s: %s", path ? path : "the output",
			      strerror(-r));
	else if (session->error == -ECONNRESET)
		status = fail("the daemon has gone, so the trace lacks its end");
	else if (session->error)
		status = fail("cannot read the trace: %s", strerror(-session->error));
	else if (*session->state.totals->error)
		status = fail("%s", session->state.totals->error);
	session_free(session);
	return status;
}
