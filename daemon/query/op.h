/*
 * daemon/query/op.h: what the daemon can be asked. Event-loop thread only.
 *
 * A request runs as
 *
 *     [a fresh harvest]  open  [`for` passes, a fresh harvest, finish]  rows ... rows  tail  close
 *
 * Ticks and other requests run between any two of these calls, so a cursor must outlive whatever
 * they free, and no one call may take more than about a millisecond. An op yields rows as
 * structures that its header declares, and whoever asked decides how they are written.
 */
#pragma once

#include "base/emit.h"
#include "daemon/core/core.h"
#include "proto/request.h"

struct evbuffer;
struct op;
struct op_call;
struct stream;

/* What ops work on. It outlives every request. */
struct backend {
	struct core *core;
	struct model *model;
	struct harvest *harvest;
	struct trace *trace;
	struct profiles *profiles;   /* May be NULL, if no one can ask for op_profile. */
	const struct op *const *ops; /* Those that a request may name. Ends with NULL. */
};

/* Takes the rows of a call, which are borrowed and of the type that its op names. */
struct row_sink {
	int (*row)(void *context, const struct op_call *call, const void *row); /* 0 or -errno */
	void *context;
};

/* One request being answered. It stays in place, with all it points to, until close(). */
struct op_call {
	const struct backend *backend;
	const struct request *request;
	struct caller caller;
	uint64_t now;	       /* CLOCK_MONOTONIC ns as open() or finish() was called. */
	void *cursor;	       /* The op's own; NULL at first. */
	struct stream *stream; /* Only for an op that takes over the connection. */
	char why[REQUEST_WHY_SIZE];
	struct row_sink sink;
	void (*wake)(struct op_call *call); /* Needed only for an op that waits. */

	/* The driver's. */
	const struct op *op; /* NULL unless it is open. */
	int sink_error;
};

/* From rows(): it is not to be called again until the op has called op_wake(). */
#define OP_WAITS 2

static inline void op_wake(struct op_call *call)
{
	call->wake(call);
}

/* Hands a row to whoever asked. If that fails, the call ends once rows() has returned. */
void op_yield(struct op_call *call, const void *row);

/*
 * Sets call->why and returns `error`, which also gives the reply's code: -EINVAL "bad_request",
 * -EPERM "denied", -ENOENT "not_found", -E2BIG "too_large", -EBUSY "busy", else "failed".
 */
int op_fail(struct op_call *call, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The keys that select series, for op.keys. */
#define OP_SELECT_KEYS "match exclude app user pid type group"

struct op {
	const char *name;
	const struct op *of_range; /* Answers in its place if the request is for a range. */
	const char *keys;  /* Those it accepts beside "op" and "fresh", separated by spaces. */
	bool always_fresh; /* As if every request said "fresh". */
	bool takes_over;   /* See struct stream. */
	bool changes; /* It changes something, and is carried out even if its caller has gone. */
	bool reads_threads; /* Its rows are of threads whatever "by" says: /proc is read afresh. */

	/* Returns 0, or a negative errno as op_fail() does; close() is then not called. If
	 * request->for_ns is set, the interval starts here. */
	int (*open)(struct op_call *call);
	/* The interval of `for` ends, maybe early. Optional. Returns as open(), but close()
	 * follows. */
	int (*finish)(struct op_call *call);
	/* Yields any number of rows. Returns 1 to be called again, 0 when done, OP_WAITS, or
	 * a negative errno. Without it, the reply has no "rows". */
	int (*rows)(struct op_call *call);
	/* Writes one as a JSON object. A long row may come in pieces, of which the first opens the
	 * object and the last closes it. */
	void (*emit_row)(const void *row, struct emit *out);
	/* Writes further members of the reply itself, such as "now_ns". Optional. */
	void (*tail)(struct op_call *call, struct emit *out);
	/* Frees the cursor, at any point after open(): the caller may have gone. Optional. */
	void (*close)(struct op_call *call);

	/* With takes_over, and optional: all that was written to the stream has been sent. */
	void (*drained)(struct op_call *call);
	/* With takes_over: the caller has sent a further line, such as {"op":"stop"}, or the daemon
	 * is about to exit. Write what is left, now or soon, then call stream_end(). */
	void (*stop)(struct op_call *call);
};

/*
 * An op with takes_over gets the same first line as any other, with its tail() and no rows. From
 * its return to the event loop after open(), it writes whole lines of its own to the stream;
 * what it writes in open() follows that first line too. The server does not bound the buffer: look
 * at evbuffer_get_length(). A caller that only shuts down its sending side is still served; one
 * that closes or dies causes close().
 */
struct evbuffer *stream_output(struct stream *stream);
/* Sends what is buffered, then closes the connection. close() follows, never from inside this. */
void stream_end(struct stream *stream);

/* The driver. The call needs its backend, request, caller and sink. Each returns as the op's step.
 */
int op_open(struct op_call *call, const struct op *op);
int op_finish(struct op_call *call);
int op_next(struct op_call *call);
void op_close(struct op_call *call); /* Does nothing unless the call is open. */
/* Writes each row to `out`, which is inside a list. */
struct row_sink op_json_sink(struct emit *out);

extern const struct op op_status, op_list, op_get, op_history, op_states, op_mmu, op_reset,
	op_forget, op_enable, op_disable, op_record, op_trace, op_worst, op_profile, op_backup;
extern const struct op op_get_range, op_history_range, op_states_range, op_mmu_range;

/* NULL if there is no such op. */
const struct op *op_find(const struct backend *backend, const char *name);
/* Says in call->why that its request names no op, and which there are. Returns -EINVAL. */
int op_fail_unknown(struct op_call *call);
/* Writes a whole reply that reports `error`, with its code as op_fail() has it. */
void op_emit_error(struct emit *out, int error, const char *message);
