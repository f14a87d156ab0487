/* daemon/serve/connection.c: reads a caller's requests and writes the replies. */
#include "daemon/serve/connection.h"

#include "daemon/core/drops.h"
#include "daemon/query/job.h"
#include "daemon/serve/lines.h"
#include "daemon/serve/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE ((size_t)16 << 10)
#define WRITE_SIZE ((size_t)32 << 10) /* Gathered before it is sent; no more is made meanwhile. */
#define STREAM_SOCKET_BUFFER (4 << 20)
#define LONG_REQUESTS_PER_USER 64 /* Half-sent at one time. */

struct stream {
	struct socket_connection *connection;
	struct evbuffer *output;
	bool has_begun;
	bool has_ended;
};

struct socket_connection {
	TAILQ_ENTRY(socket_connection) link;
	struct socket_user *user;
	struct job_host host;
	struct task task;
	int fd;
	struct event *event;
	struct request_lines input;
	struct stream stream;
	struct job *job;

	/* The event is edge-triggered, so these stay set until a call says EAGAIN. That is what
	 * shows a caller's end after it has shut down its sending side. */
	bool can_read, can_write;
	bool is_gone; /* Nobody will read a reply. */
	bool is_broken;
	bool is_winding_down;

	/* What the user's sums hold of this connection. */
	size_t counted_size;
	bool counted_cursor;
};

static void wake(struct socket_connection *c)
{
	task_wake(c->host.backend->core->scheduler, &c->task);
}

static size_t unsent(const struct socket_connection *c)
{
	return evbuffer_get_length(c->stream.output);
}

static void mark_active(struct socket_connection *c)
{
	TAILQ_REMOVE(&c->user->connections, c, link);
	TAILQ_INSERT_TAIL(&c->user->connections, c, link);
}

static void count_drop(const struct socket_connection *c, const char *cause)
{
	drops_add(c->host.backend->core->drops, cause, c->user->uid, NULL, 1);
}

static void update_user(struct socket_connection *c)
{
	bool has_cursor = c->job && job_has_cursor(c->job);

	c->user->unread_size += c->input.bytes.capacity - c->counted_size;
	c->counted_size = c->input.bytes.capacity;
	c->user->n_cursors += (size_t)has_cursor - (size_t)c->counted_cursor;
	c->counted_cursor = has_cursor;
}

static void end_job(struct socket_connection *c)
{
	job_free(c->job);
	c->job = NULL;
	update_user(c);
}

static void send_refusal(int fd, const char *why)
{
	struct emit *out = emit_new_text();
	const char *text;
	size_t size;

	if (!out)
		return;
	op_emit_error(out, -EBUSY, why);
	text = emit_text(out, &size);
	(void)send(fd, text, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	emit_free(out);
}

void connection_refuse(int fd, const char *why)
{
	send_refusal(fd, why);
	(void)close(fd);
}

static void connection_free(struct socket_connection *c)
{
	lines_done(&c->input);
	end_job(c);
	if (c->stream.output)
		evbuffer_free(c->stream.output);
	if (c->event)
		event_free(c->event);
	task_cancel(c->host.backend->core->scheduler, &c->task);
	/* A child that is writing a snapshot holds the socket too, and would keep it open. */
	(void)shutdown(c->fd, SHUT_RDWR);
	(void)close(c->fd);
	TAILQ_REMOVE(&c->user->connections, c, link);
	c->user->n_connections--;
	free(c);
}

static void connection_close(struct socket_connection *c)
{
	struct server *server = c->user->server;

	connection_free(c);
	server_closed(server);
}

static bool is_idle(const struct socket_connection *c)
{
	return !c->job && unsent(c) == 0 && !c->task.is_awake;
}

static bool is_stalled(const struct socket_connection *c)
{
	return unsent(c) > 0 && !c->can_write;
}

bool socket_user_evict(struct socket_user *user, bool even_if_busy, const char *why)
{
	struct socket_connection *c;

	TAILQ_FOREACH(c, &user->connections, link)
		if (is_idle(c) || is_stalled(c))
			break;
	if (!c && even_if_busy)
		c = TAILQ_FIRST(&user->connections);
	if (!c)
		return false;
	if (!c->job && unsent(c) == 0)
		send_refusal(c->fd, why);
	count_drop(c, "connections");
	connection_close(c);
	return true;
}

/* Requests that are never read must not keep their user's later ones out. */
static bool admit(void *context)
{
	struct socket_connection *c = context, *other;

	if (c->user->n_cursors < c->host.backend->core->config.limits.queries_per_user)
		return true;
	count_drop(c, "queries");
	TAILQ_FOREACH(other, &c->user->connections, link) {
		if (other->counted_cursor && is_stalled(other)) {
			connection_close(other);
			return true;
		}
	}
	return false;
}

static struct request_line first_line(struct socket_connection *c)
{
	return lines_peek(&c->input, (size_t)c->host.backend->core->config.limits.request_size);
}

/* This, answer() and transmit() each return whether they got anywhere. */
static bool receive(struct socket_connection *c)
{
	char data[READ_SIZE];
	ssize_t size;

	if (!c->can_read || c->input.has_ended || first_line(c).kind != LINE_NONE)
		return false;
	size = read(c->fd, data, sizeof(data));
	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return c->can_read = errno == EINTR;
	if (lines_add(&c->input, data, size > 0 ? (size_t)size : 0) < 0)
		c->is_broken = true;
	mark_active(c);
	return true;
}

static bool transmit(struct socket_connection *c)
{
	if (unsent(c) == 0 || !(c->can_write || c->is_gone))
		return false;
	if (c->is_gone) {
		(void)evbuffer_drain(c->stream.output, unsent(c));
		return true;
	}
	if (evbuffer_write(c->stream.output, c->fd) < 0) {
		c->can_write = errno != EAGAIN;
		c->is_gone = errno != EAGAIN && errno != EINTR;
		return c->can_write;
	}
	mark_active(c);
	if (unsent(c) == 0 && c->job)
		job_drained(c->job);
	return true;
}

static bool holds_too_much(const struct socket_connection *c)
{
	return c->input.bytes.size - c->input.start > READ_SIZE &&
	       c->user->unread_size >
		       LONG_REQUESTS_PER_USER * c->host.backend->core->config.limits.request_size;
}

static bool begin_job(struct socket_connection *c, const struct request_line *line)
{
	char why[REQUEST_WHY_SIZE];

	if (line->kind == LINE_TEXT) {
		c->job = job_from_line(&c->host, line->text, line->size);
	} else if (line->kind == LINE_TOO_LONG) {
		(void)snprintf(why, sizeof(why),
			       "the request is longer than %" PRIu64 " bytes (limits.request_size)",
			       c->host.backend->core->config.limits.request_size);
		c->job = job_refusal(&c->host, -E2BIG, why);
		count_drop(c, "long_requests");
	} else if (holds_too_much(c)) {
		c->job = job_refusal(&c->host, -EBUSY,
				     "too many of this user's long requests are half-sent");
		count_drop(c, "long_requests");
	} else {
		return false;
	}
	c->is_broken |= !c->job;
	lines_drop(&c->input, line);
	return true;
}

static void on_stream_written(struct evbuffer *buffer, const struct evbuffer_cb_info *info,
			      void *connection)
{
	(void)buffer;
	if (info->n_added > 0)
		wake(connection);
}

static void begin_stream(struct socket_connection *c)
{
	int size = STREAM_SOCKET_BUFFER;

	c->stream.has_begun = true;
	(void)setsockopt(c->fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	c->is_broken |= !evbuffer_add_cb(c->stream.output, on_stream_written, c);
}

/* The buffer is empty when a job steps, so all that is in it now was written by an op that has
 * taken over, and belongs after the first line. */
static void take_output(struct socket_connection *c, enum job_status status)
{
	struct emit *out = job_output(c->job);
	size_t size;
	const char *text = emit_text(out, &size);

	if (size == 0 || (status == JOB_BUSY && size < WRITE_SIZE))
		return;
	c->is_broken |= evbuffer_prepend(c->stream.output, text, size) < 0;
	emit_clear(out);
}

static bool answer(struct socket_connection *c)
{
	struct request_line line = first_line(c);
	enum job_status status;

	if (line.kind == LINE_BLANK) {
		lines_drop(&c->input, &line);
		return true;
	}
	if (c->job && c->is_gone && (c->stream.has_begun || !job_changes(c->job))) {
		c->is_broken |= c->stream.has_begun;
		end_job(c);
		return true;
	}
	if (c->job && (c->is_winding_down || line.kind != LINE_NONE))
		job_interrupt(c->job);
	if (unsent(c) > 0 || c->stream.has_begun)
		return false;
	if (!c->job)
		return begin_job(c, &line);

	status = job_step(c->job);
	if (status == JOB_BROKEN) {
		c->is_broken = true;
		return false;
	}
	take_output(c, status);
	if (status == JOB_STREAMING)
		begin_stream(c);
	if (status == JOB_DONE)
		end_job(c);
	return status != JOB_WAITING;
}

static bool is_finished(const struct socket_connection *c)
{
	if (unsent(c) > 0)
		return false;
	if (c->stream.has_begun)
		return c->stream.has_ended;
	return !c->job && (c->input.has_ended || c->is_winding_down);
}

static void run(void *context, uint64_t deadline)
{
	struct socket_connection *c = context;
	bool is_moving;

	do {
		is_moving = receive(c);
		is_moving |= answer(c);
		is_moving |= transmit(c);
		update_user(c);
	} while (is_moving && !c->is_broken && daemon_now() < deadline);

	if (c->is_broken || (!is_moving && is_finished(c)))
		connection_close(c);
	else if (is_moving)
		wake(c);
}

static bool has_hung_up(int fd)
{
	struct pollfd watched = { .fd = fd };

	return poll(&watched, 1, 0) == 1;
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
	struct socket_connection *c = context;

	c->can_read |= (what & EV_READ) != 0;
	c->can_write |= (what & EV_WRITE) != 0;
	if (what & EV_READ)
		c->is_gone |= has_hung_up(fd);
	wake(c);
}

int connection_open(const struct backend *backend, struct socket_user *user,
		    const struct caller *caller, int fd)
{
	struct socket_connection *c = calloc(1, sizeof(*c));

	if (!c) {
		(void)close(fd);
		return -ENOMEM;
	}
	c->user = user;
	c->fd = fd;
	c->can_read = c->can_write = true;
	c->task = (struct task){ .run = run, .context = c, .uid = user->uid };
	c->stream = (struct stream){ .connection = c, .output = evbuffer_new() };
	c->host = (struct job_host){ backend, *caller, &c->task, &c->stream, admit };
	c->event = event_new(backend->core->base, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST,
			     on_ready, c);
	TAILQ_INSERT_TAIL(&user->connections, c, link);
	user->n_connections++;
	if (!c->stream.output || !c->event || event_add(c->event, NULL) < 0) {
		connection_free(c);
		return -ENOMEM;
	}
	wake(c);
	return 0;
}

void socket_user_wind_down(struct socket_user *user)
{
	struct socket_connection *c;

	TAILQ_FOREACH(c, &user->connections, link) {
		c->is_winding_down = c->can_read = true;
		wake(c);
	}
}

void socket_user_close_all(struct socket_user *user)
{
	for (struct socket_connection *c = TAILQ_FIRST(&user->connections), *next; c; c = next) {
		next = TAILQ_NEXT(c, link);
		connection_close(c);
	}
}

struct evbuffer *stream_output(struct stream *stream)
{
	return stream->output;
}

void stream_end(struct stream *stream)
{
	stream->has_ended = true;
	wake(stream->connection);
}
