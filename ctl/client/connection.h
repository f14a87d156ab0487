/* ctl/client/connection.h: a connection to the daemon. Nothing here prints an error: see
 * ctl/client/ask.h. */
#pragma once

#include "base/buffer.h"
#include "ctl/cli/command.h"

#include <jansson.h>

#define CONNECTION_WHY_SIZE 2048

struct connection;
struct shm_dir;

/* Finds the directory, and refuses one that another user could have planted. It need not exist.
 * Returns 0, or a negative errno with the cause in `why`. */
int connection_find_dir(const char *given, struct shm_dir *ret, char why[CONNECTION_WHY_SIZE]);

/* `dir` is --dir, or NULL. Returns 0, or a negative errno and in `why` where it looked and what to
 * do, on up to three lines. */
int connection_open(const char *dir, struct connection **ret, char why[CONNECTION_WHY_SIZE]);

/* Stands in for the daemon. */
struct responder {
	/* Adds the reply and its newline. */
	void (*answer)(void *context, const json_t *request, struct buffer *out);
	void (*release)(void *context); /* When the connection is closed. May be NULL. */
	void *context;
};

struct connection *connection_open_local(const struct responder *responder);
void connection_close(struct connection *connection); /* Accepts NULL. */
/* For poll(). Lines may be waiting in our buffer: read until -ETIMEDOUT before polling. */
int connection_fd(const struct connection *connection);
/* The cause of the last failure, as a message for the user. */
const char *connection_error(const struct connection *connection);

/* Returns 0 or a negative errno. */
int connection_send(struct connection *connection, const json_t *request);
/*
 * The next line, NUL-terminated, without its '\n', valid until the next read. Waits until the
 * daemon has been silent for timeout_ms (0: not at all; -1: for ever). Returns 0, -ETIMEDOUT,
 * -EINTR (see ctl/cli/interrupt.h), -ECONNRESET once the daemon has closed, or another negative
 * errno. After the first two it can be called again.
 */
int connection_read_line(struct connection *connection, int timeout_ms, const char **ret,
			 size_t *ret_length);
/* Hands over the bytes that were read past the last line, valid until the next read, and returns
 * their number. For a caller that goes on to read connection_fd() itself. */
size_t connection_take_buffered(struct connection *connection, const char **ret);

/*
 * Sends a request and waits for its reply, which the caller must json_decref(). With "for" in the
 * request it shows progress, and Ctrl-C gives the result so far. Returns 0; -EINVAL if the daemon
 * calls it a bad request, -EREMOTEIO for its other refusals; -ENOENT if a saved run lacks
 * the figures; or as connection_read_line().
 */
int connection_call(struct connection *connection, const json_t *request, json_t **ret);
/* Its second half, for a request that has been sent. */
int connection_receive(struct connection *connection, const json_t *request, json_t **ret);
/* How long a call bears a silent daemon, beyond "for". 30 s at first. */
void connection_set_patience(struct connection *connection, int64_t ns);

/* The steps of a call, for ctl/client/stream.h. Those that can fail return as connection_call(). */

/* Waits out the "for" of a request that has been sent. */
int connection_await(struct connection *connection, const json_t *request);
/* Waits for `least` bytes, which is above 0, and gives all that have come, valid until the next
 * read. They stay until they are skipped. */
int connection_peek(struct connection *connection, size_t least, const char **ret,
		    size_t *ret_size);
void connection_skip(struct connection *connection, size_t size);
int connection_parse(struct connection *connection, const char *line, size_t length, json_t **ret);
/* Records that the answer makes no sense, and returns -EBADMSG. */
int connection_reject(struct connection *connection, const char *why);
