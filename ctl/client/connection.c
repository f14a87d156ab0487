/* ctl/client/connection.c: finds the daemon's socket, sends requests and reads lines. */
#include "ctl/client/connection.h"

#include "base/units.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/progress.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "proto/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE_NS (30 * NS_PER_SECOND)
#define SEND_SECONDS 5
#define READ_SIZE ((size_t)256 * 1024)
#define PROGRESS_MS 100

struct connection {
	int fd; /* -1 with a responder. */
	struct responder responder;
	int64_t patience_ns;
	bool measures; /* The request has "for", so Ctrl-C only hastens its reply. */
	struct buffer input;
	size_t start;	 /* Of the next line. */
	size_t searched; /* No '\n' lies between start and here. */
	char why[CONNECTION_WHY_SIZE];
};

__attribute__((format(printf, 3, 4))) static int explain(char why[CONNECTION_WHY_SIZE], int r,
							 const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(why, CONNECTION_WHY_SIZE, format, args);
	va_end(args);
	return r;
}

int connection_find_dir(const char *given, struct shm_dir *ret, char why[CONNECTION_WHY_SIZE])
{
	int r = shm_dir_find(given, ret);

	if (r < 0)
		return explain(why, r, "the directory's name is over %zu bytes",
			       sizeof(ret->path) - 1);
	r = shm_dir_check(ret);
	if (r == -EPERM)
		return explain(why, r,
			       "refusing %s: it must be a directory of your own, closed to others "
			       "(mode 700), and no symlink\n"
			       "remove it, or name another with --dir or STATD_DIR",
			       ret->path);
	if (r < 0 && r != -ENOENT)
		return explain(why, r, "cannot use %s: %s", ret->path, strerror(-r));
	return 0;
}

static int explain_no_daemon(const struct shm_dir *dir, int r, char why[CONNECTION_WHY_SIZE])
{
	static const char *const starts[] = {
		[SHM_DIR_GIVEN] = "statd --dir ",
		[SHM_DIR_SYSTEM] = "sudo systemctl start statd",
		[SHM_DIR_USER] = "statd",
	};

	if (r == -EAGAIN)
		return explain(why, r, "the daemon at %s/" SHM_SOCKET " accepts no connection",
			       dir->path);
	if (r != -ENOENT && r != -ECONNREFUSED)
		return explain(why, r, "cannot connect to %s/" SHM_SOCKET ": %s\n%s", dir->path,
			       strerror(-r),
			       r == -EACCES
				       ? "run as a user who may write to that socket"
				       : "name the daemon's directory with --dir or STATD_DIR");
	return explain(why, r,
		       "no daemon is running at %s/" SHM_SOCKET "\n"
		       "start one with '%s%s', or name another directory with --dir\n"
		       "to measure one program, 'statctl run -- PROGRAM' starts its own",
		       dir->path, starts[dir->source],
		       dir->source == SHM_DIR_GIVEN ? dir->path : "");
}

static int connect_in(int fd, const char *dir)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t room = sizeof(address.sun_path);
	int dir_fd = -1, r = 0;

	/* A path that is too long for an address is reached through a descriptor. */
	if ((size_t)snprintf(address.sun_path, room, "%s/" SHM_SOCKET, dir) >= room) {
		dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (dir_fd < 0)
			return -errno;
		(void)snprintf(address.sun_path, room, "/proc/self/fd/%d/" SHM_SOCKET, dir_fd);
	}
	if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0)
		r = -errno;
	if (dir_fd >= 0)
		(void)close(dir_fd);
	return r;
}

int connection_open(const char *dir, struct connection **ret, char why[CONNECTION_WHY_SIZE])
{
	/* It bounds connect() too, which would wait for ever on a stopped daemon's full queue. */
	const struct timeval limit = { .tv_sec = SEND_SECONDS };
	struct shm_dir found;
	int fd, r;

	r = connection_find_dir(dir, &found, why);
	if (r < 0)
		return r;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return explain(why, -errno, "cannot make a socket: %m");
	(void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	r = connect_in(fd, found.path);
	if (r < 0) {
		(void)close(fd);
		return explain_no_daemon(&found, r, why);
	}
	*ret = must(malloc(sizeof(**ret)));
	**ret = (struct connection){ .fd = fd, .patience_ns = PATIENCE_NS };
	return 0;
}

struct connection *connection_open_local(const struct responder *responder)
{
	struct connection *connection = must(malloc(sizeof(*connection)));

	*connection = (struct connection){ .fd = -1, .responder = *responder };
	return connection;
}

void connection_close(struct connection *connection)
{
	if (!connection)
		return;
	if (connection->fd >= 0)
		(void)close(connection->fd);
	if (connection->responder.release)
		connection->responder.release(connection->responder.context);
	buffer_done(&connection->input);
	free(connection);
}

int connection_fd(const struct connection *connection)
{
	return connection->fd;
}

const char *connection_error(const struct connection *connection)
{
	return connection->why;
}

void connection_set_patience(struct connection *connection, int64_t ns)
{
	connection->patience_ns = ns;
}

static int send_line(struct connection *connection, const json_t *request)
{
	char *line = json_dumps(request, JSON_COMPACT);
	size_t length, sent = 0;
	int r = 0;

	if (!line)
		return explain(connection->why, -EINVAL, "the request has text that is not UTF-8");
	length = strlen(line) + 1;
	line[length - 1] = '\n';
	while (r == 0 && sent < length) {
		ssize_t n = send(connection->fd, line + sent, length - sent, MSG_NOSIGNAL);

		if (n >= 0)
			sent += (size_t)n;
		else if (errno == EPIPE || errno == ECONNRESET)
			break; /* The next read tells why: a refusal may be waiting there. */
		else if (errno != EINTR)
			r = explain(connection->why, -errno, "cannot write to the daemon: %m");
	}
	free(line);
	return r;
}

int connection_send(struct connection *connection, const json_t *request)
{
	if (!connection->responder.answer)
		return send_line(connection, request);
	connection->responder.answer(connection->responder.context, request, &connection->input);
	return 0;
}

static void drop_read_bytes(struct connection *connection)
{
	struct buffer *input = &connection->input;

	if (connection->start == 0)
		return;
	input->size -= connection->start;
	connection->searched -= connection->start;
	memmove(input->data, input->data + connection->start, input->size);
	connection->start = 0;
}

static int read_more(struct connection *connection, int timeout_ms)
{
	struct pollfd readable = { .fd = connection->fd, .events = POLLIN };
	int r = interrupt_poll(&readable, 1, timeout_ms);
	char *place;
	ssize_t n;

	if (r == 0)
		return explain(connection->why, -ETIMEDOUT, "the daemon does not answer");
	if (r < 0)
		return explain(connection->why, r, "waiting for the daemon: %s", strerror(-r));
	drop_read_bytes(connection);
	place = buffer_reserve(&connection->input, READ_SIZE);
	n = read(connection->fd, place, READ_SIZE);
	if (n == 0 || (n < 0 && errno == ECONNRESET))
		return explain(connection->why, -ECONNRESET,
			       "the daemon closed the connection: it has stopped or restarted");
	if (n < 0)
		return explain(connection->why, -errno, "cannot read from the daemon: %m");
	buffer_commit(&connection->input, place + n);
	return 0;
}

static bool take_line(struct connection *connection, const char **ret, size_t *ret_length)
{
	size_t unsearched = connection->input.size - connection->searched;
	char *newline =
		unsearched ? memchr(connection->input.data + connection->searched, '\n', unsearched)
			   : NULL;

	if (!newline) {
		connection->searched = connection->input.size;
		return false;
	}
	*newline = '\0';
	*ret = connection->input.data + connection->start;
	*ret_length = (size_t)(newline - *ret);
	connection_skip(connection, *ret_length + 1);
	return true;
}

int connection_read_line(struct connection *connection, int timeout_ms, const char **ret,
			 size_t *ret_length)
{
	int r = 0;

	while (r == 0 && !take_line(connection, ret, ret_length))
		r = read_more(connection, timeout_ms);
	return r;
}

/* Waits until the reply to a request with "for" is due, or has begun. */
static int await_interval(struct connection *connection, double seconds)
{
	struct pollfd readable = { .fd = connection->fd, .events = POLLIN };
	struct progress progress = { 0 };
	int64_t start = monotonic_ns();
	char length[UNITS_SIZE];
	double done = 0;
	json_t *stop;
	int r = 0;

	interrupt_catch();
	(void)units_duration(length, seconds * 1e9);
	while (r <= 0 && done < 1 && !interrupted()) {
		progress_show(&progress, done, "measuring for %s", length);
		r = interrupt_poll(&readable, 1, PROGRESS_MS);
		done = (double)(monotonic_ns() - start) / (seconds * 1e9);
	}
	progress_clear(&progress);
	if (!interrupted())
		return 0;
	stop = json_pack("{s:s}", "op", "stop");
	r = connection_send(connection, stop);
	json_decref(stop);
	return r;
}

int connection_await(struct connection *connection, const json_t *request)
{
	double seconds = row_number(request, "for");

	connection->measures = seconds > 0;
	return seconds > 0 ? await_interval(connection, seconds) : 0;
}

static int read_patiently(struct connection *connection)
{
	char waited[UNITS_SIZE];
	int r;

	do
		r = read_more(connection, ms_until(monotonic_ns() + connection->patience_ns));
	while (r == -EINTR && (connection->measures || !interrupted()));
	if (r == -ETIMEDOUT)
		return explain(connection->why, r,
			       "the daemon has not answered for %s: is it stopped?",
			       units_duration(waited, (double)connection->patience_ns));
	return r;
}

int connection_peek(struct connection *connection, size_t least, const char **ret, size_t *ret_size)
{
	while (connection->input.size - connection->start < least) {
		int r = read_patiently(connection);

		if (r < 0)
			return r;
	}
	*ret = connection->input.data + connection->start;
	*ret_size = connection->input.size - connection->start;
	return 0;
}

void connection_skip(struct connection *connection, size_t size)
{
	connection->start += size;
	connection->searched = connection->start;
}

int connection_reject(struct connection *connection, const char *why)
{
	return explain(connection->why, -EBADMSG, "the answer is not one of statd's: %s", why);
}

static int errno_of(const char *code)
{
	if (strcmp(code, "not_saved") == 0)
		return -ENOENT;
	return strcmp(code, "bad_request") == 0 ? -EINVAL : -EREMOTEIO;
}

int connection_parse(struct connection *connection, const char *line, size_t length, json_t **ret)
{
	json_error_t error;
	json_t *reply = json_loadb(line, length, 0, &error);
	const json_t *refusal = json_object_get(reply, "error");
	int r;

	if (json_is_true(json_object_get(reply, "ok"))) {
		*ret = reply;
		return 0;
	}
	if (json_is_object(refusal))
		r = explain(connection->why, errno_of(row_text(refusal, "code")), "%s",
			    row_text(refusal, "message"));
	else
		r = connection_reject(connection, reply ? "it has no \"ok\"" : error.text);
	json_decref(reply);
	return r;
}

int connection_receive(struct connection *connection, const json_t *request, json_t **ret)
{
	const char *line = "";
	size_t length = 0;
	int r = connection_await(connection, request);

	while (r == 0 && !take_line(connection, &line, &length))
		r = read_patiently(connection);
	return r < 0 ? r : connection_parse(connection, line, length, ret);
}

int connection_call(struct connection *connection, const json_t *request, json_t **ret)
{
	int r = connection_send(connection, request);

	return r < 0 ? r : connection_receive(connection, request, ret);
}

size_t connection_take_buffered(struct connection *connection, const char **ret)
{
	size_t length = connection->input.size - connection->start;

	*ret = length ? connection->input.data + connection->start : "";
	connection->start = connection->searched = connection->input.size;
	return length;
}
